//! Naming a lock's holder, and switching SQLite's journal mode.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use canary_tests::{Db, Engine, assert_fields, eventually, pick};
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};

/// Another process that keeps the database open, under a name that says nothing about it.
struct Stranger(Child);

impl Stranger {
    fn new(db: &Db) -> Self {
        let link = db.beside("link");
        let _ = std::os::unix::fs::symlink(&db.name, &link);
        let mut command = Command::new("sqlite3");
        command.arg0("innocent --password hush").args(["-init", "/dev/null"]).arg(link);
        let mut stranger = Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        stranger.run("SELECT 1 FROM sqlite_master WHERE 0");
        stranger
    }

    fn run(&mut self, sql: &str) {
        writeln!(self.0.stdin.as_ref().unwrap(), "{sql};\n.print done").unwrap();
        assert!(BufReader::new(self.0.stdout.as_mut().unwrap()).lines().any(|line| line.unwrap() == "done"));
    }
}

impl Drop for Stranger {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn lock_of(conn: &mut canary_tests::Conn, stranger: &Stranger) -> String {
    let holders = conn.call("canary_lock_report", &[]);
    pick(holders.as_array().unwrap().iter().find(|holder| holder["pid"] == stranger.0.id()).unwrap(), "lock")
}

#[test]
fn each_kind_of_sqlite_holder_is_named_by_pid() {
    for (mode, exclusive) in [("WAL", "write"), ("DELETE", "exclusive")] {
        let db = Db::new(Engine::Sqlite);
        let mut conn = db.with(&format!("PRAGMA journal_mode = {mode}; CREATE TABLE t (a)"));
        let mut stranger = Stranger::new(&db);
        let row = format!(
            "SELECT lock, object, granted, is_self, substr(command, 1, 23) FROM canary_lock_holders WHERE pid = {}",
            stranger.0.id()
        );
        assert_eq!(conn.text(&row), format!("open {} 1 0 innocent --password ***", db.name));
        assert_eq!(
            conn.text("SELECT pid FROM canary_lock_holders WHERE is_self"),
            std::process::id().to_string()
        );
        for (sql, lock) in [
            ("BEGIN; SELECT * FROM t", "read"),
            ("INSERT INTO t VALUES (1)", "write"),
            ("ROLLBACK; BEGIN EXCLUSIVE", exclusive),
        ] {
            stranger.run(sql);
            assert_eq!(lock_of(&mut conn, &stranger), lock, "{mode}: {sql}");
        }
    }
}

#[test]
fn looking_for_holders_keeps_our_own_locks() {
    for mode in ["WAL", "DELETE"] {
        let db = Db::new(Engine::Sqlite);
        let mut conn = db.with(&format!("PRAGMA journal_mode = {mode}; CREATE TABLE t (a); BEGIN EXCLUSIVE"));
        assert_ne!(conn.text("SELECT lock FROM canary_lock_holders WHERE is_self"), "open");
        let output = db.shell("INSERT INTO t VALUES (1)").output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("database is locked"));
    }
}

#[test]
fn processes_that_cannot_be_inspected_are_admitted() {
    // The shell runs as a user who can't look into at least one process: pid 1, or this one.
    let db = Db::new(Engine::Sqlite);
    let dir = db.beside("");
    let library = db.beside("canary.so");
    std::fs::copy(canary_tests::sqlite_library(), &library).unwrap();
    assert!(Command::new("chmod").args(["-R", "a+rwX"]).arg(&dir).status().unwrap().success());
    let mut shell = canary_tests::Cluster::command_in(&dir, "sqlite3");
    shell.args([
        "-init",
        "/dev/null",
        &db.name,
        &format!(".load {}", library.display()),
        "SELECT lock, command FROM canary_lock_holders WHERE pid IS NULL",
    ]);
    let output = String::from_utf8(shell.output().unwrap().stdout).unwrap();
    assert!(output.starts_with("unknown|"), "{output}");
    assert!(output.contains("could not be inspected"), "{output}");
}

const BRIEFLY: &str = r#"{"lock_timeout_ms": 50}"#;

#[test]
fn the_journal_mode_is_read_first_and_a_refusal_names_the_idle_holder() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with("CREATE TABLE t (a); INSERT INTO t VALUES (1)");
    let mut stranger = Stranger::new(&db);
    stranger.run("BEGIN IMMEDIATE");
    assert_fields!(conn.call("canary_journal_mode", &["WAL", BRIEFLY]), {
        "status": "unchanged",
        "mode": "wal",
    });
    stranger.run("COMMIT");
    let failure = conn.try_call("canary_journal_mode", &["delete", BRIEFLY]).unwrap_err();
    assert_eq!(failure.code, "5");
    assert!(failure.message.contains(&format!("pid {} (open) on {}", stranger.0.id(), db.name)), "{failure}");
    assert!(!failure.message.contains("hush"), "{failure}");
    assert_eq!(conn.text("PRAGMA journal_mode"), "wal");
    drop(stranger);
    assert_fields!(conn.call("canary_journal_mode", &["delete"]), { "status": "switched", "mode": "delete" });

    // SQLite alone would give up at once here, whatever the busy timeout.
    let mut writer = db.with("BEGIN IMMEDIATE");
    let attempts = count_switches(&conn);
    std::thread::scope(|scope| {
        let call =
            scope.spawn(|| conn.call("canary_journal_mode", &["wal", r#"{"lock_timeout_ms": 60000}"#]));
        canary_tests::eventually("the switch has failed, and is tried again", || {
            assert!(!call.is_finished(), "the call did not wait");
            attempts.load(Ordering::SeqCst) >= 2
        });
        writer.exec("ROLLBACK");
        assert_eq!(call.join().unwrap()["status"], "switched");
    });
    assert_eq!(writer.call("canary_journal_mode", &["wal"])["status"], "unchanged");
}

/// Counts the connection's attempts to set its journal mode.
fn count_switches(conn: &canary_tests::Conn) -> Arc<AtomicUsize> {
    let attempts = Arc::new(AtomicUsize::new(0));
    let counter = attempts.clone();
    let count = move |context: AuthContext| {
        if let AuthAction::Pragma { pragma_name: "journal_mode", pragma_value: Some(_) } = context.action {
            counter.fetch_add(1, Ordering::SeqCst);
        }
        Authorization::Allow
    };
    conn.raw_sqlite().authorizer(Some(count)).unwrap();
    attempts
}

#[test]
fn a_switch_that_cannot_happen_is_never_reported_or_called_contention() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with("CREATE TABLE t AS SELECT 1; ATTACH ':memory:' AS m");
    for (sql, expected) in [
        ("SELECT canary_journal_mode('wall')", "did you mean \"wal\""),
        (r#"SELECT canary_journal_mode('wal', '{"schema": "m"}')"#, "kept the mode memory"),
        ("SELECT canary_journal_mode('delete') FROM t", "no FROM"),
        ("BEGIN; SELECT canary_journal_mode('delete')", "a transaction"),
    ] {
        assert!(conn.fails(sql).message.contains(expected), "{sql}");
    }
    drop(conn);
    std::fs::write(&db.name, [7; 8192]).unwrap();
    let failure = db.connect().fails("SELECT canary_journal_mode('wal')");
    assert_eq!(failure.code, "26", "{failure}");
    assert!(failure.message.contains("not a database"), "{failure}");
    assert!(!failure.message.contains("held by"), "{failure}");
    assert!(
        Db::new(Engine::Postgres)
            .connect()
            .fails("SELECT canary_journal_mode('wal')")
            .message
            .contains("only SQLite")
    );
}

#[test]
fn postgres_shows_who_blocks_whom() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with("CREATE TABLE t (a text)");
    let mut holder = db.connect();
    let mut waiter = db.connect();
    let [holding, waiting] = [&mut holder, &mut waiter].map(|conn| conn.text("SELECT pg_backend_pid()"));
    holder.exec("BEGIN; INSERT INTO t VALUES ('hush')");
    std::thread::scope(|scope| {
        scope.spawn(|| waiter.exec("ALTER TABLE t ADD b int"));
        eventually("the ALTER waits", || {
            conn.text("SELECT pid FROM canary_lock_holders WHERE NOT granted") == waiting
        });
        let rows = conn.text("SELECT pid, lock, is_self, blocked_by, command FROM canary_lock_holders WHERE object = 'public.t' ORDER BY granted DESC");
        holder.exec("ROLLBACK");
        let expected = format!(
            "{holding} RowExclusiveLock 0 [] [idle in transaction] BEGIN; INSERT INTO t VALUES ('***'), \
             {waiting} AccessExclusiveLock 0 [{holding}] [active] ALTER TABLE t ADD b int"
        );
        assert_eq!(rows, expected);
    });
}
