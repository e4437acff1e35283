//! Being a good guest in a process that embeds SQLite.

use std::process::Command;

use canary_core::api::{Body, CALLS};
use canary_tests::{Conn, Db, Engine, output, root, sqlite_library};
use rusqlite::functions::FunctionFlags;

#[test]
fn a_files_views_and_triggers_cannot_call_canary() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with("CREATE TABLE t (a)");
    for call in CALLS {
        for count in call.required..=call.parameters.len() {
            let star = if matches!(call.body, Body::Table(..)) { "* FROM " } else { "" };
            let select = format!("SELECT {star}{}({})", call.name, vec!["'x'"; count].join(", "));
            conn.exec(&format!(
                "CREATE VIEW v AS {select}; CREATE TRIGGER g AFTER INSERT ON t BEGIN {select}; END"
            ));
            for sql in ["SELECT * FROM v", "INSERT INTO t VALUES (1)"] {
                assert!(conn.fails(sql).message.contains("unsafe use"), "{select}");
            }
            conn.exec("DROP VIEW v; DROP TRIGGER g");
        }
    }
    // The helpers are harmless, even where the schema is not trusted.
    conn.exec("PRAGMA trusted_schema = OFF; CREATE INDEX i ON t (canary_epoch(a)); CREATE VIEW v AS SELECT canary_now() > 0");
    assert_eq!(conn.text("SELECT * FROM v"), "1");
}

#[test]
fn the_hosts_way_of_naming_columns_breaks_no_call() {
    for pragma in ["PRAGMA full_column_names = ON", "PRAGMA short_column_names = OFF"] {
        let db = Db::new(Engine::Sqlite);
        let mut conn = db.with(pragma);
        for sql in canary_tests::TOUR.lines() {
            let said = conn.text(sql);
            assert!(!said.contains(r#""status":"error""#), "{pragma}: {sql}: {said}");
        }
    }
}

#[test]
fn a_host_may_unload_its_sqlite_and_load_it_again() {
    let mut python = Command::new("/usr/bin/python3");
    python.args(["-c", include_str!("reload_host.py")]).arg(sqlite_library());
    assert_eq!(canary_tests::output(&mut python), "done");
}

#[test]
fn a_shared_cache_shows_a_check_no_uncommitted_row() {
    let db = Db::new(Engine::Sqlite);
    let connect = || Conn::sqlite(&format!("file:{}?cache=shared", db.name), Default::default());
    let mut reader = connect();
    reader.exec(
        "CREATE TABLE account (balance INTEGER); INSERT INTO account VALUES (0), (0);
         CREATE TABLE other (a); INSERT INTO other VALUES (1), (2);
         SELECT canary_define('C', 'SELECT 1 WHERE (SELECT sum(balance) FROM account) <> 0');
         PRAGMA read_uncommitted = ON",
    );
    let mut writer = connect();
    writer.exec("BEGIN; UPDATE account SET balance = 5 WHERE rowid = 1");
    assert_eq!(reader.outcome("C"), "error busy");
    assert_eq!(reader.text("SELECT canary_run() LIKE '%\"status\":\"fail\"%'"), "0");
    assert_eq!(reader.text("SELECT sum(balance) FROM account"), "5");

    writer.exec("UPDATE account SET balance = -5 WHERE rowid = 2; COMMIT");
    let under_a_cursor = "SELECT canary_ok('C'), (SELECT count(*) FROM account WHERE rowid <= a) FROM other";
    assert_eq!(reader.text(under_a_cursor), "1 1, 1 2");
}

#[test]
fn close_succeeds_after_any_call() {
    let db = Db::new(Engine::Sqlite);
    db.fleet();
    for call in CALLS {
        for argument in ["'B-01'", "'fleet'", "'{}'", "NULL", "x''", "1.5"] {
            let mut conn = db.connect();
            let star = if matches!(call.body, Body::Table(..)) { "* FROM " } else { "" };
            let _ = conn.try_rows(&format!(
                "SELECT {star}{}({})",
                call.name,
                vec![argument; call.required].join(", ")
            ));
            let Conn::Sqlite(raw) = conn else { unreachable!() };
            assert!(raw.is_autocommit());
            raw.close().unwrap();
        }
    }
}

#[test]
fn loading_and_checking_create_nothing() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with("SELECT canary_check('B-01'); SELECT * FROM canary_invariants");
    assert_eq!(conn.text("SELECT count(*) FROM sqlite_master"), "0");
}

#[test]
fn state_goes_to_an_attached_file_named_canary() {
    let db = Db::new(Engine::Sqlite);
    let mut writer = db.fleet();
    writer.exec("BEGIN IMMEDIATE");
    let mut conn = db.with(&format!("ATTACH '{}' AS canary", db.beside("state.db").display()));
    assert_eq!(conn.try_out("SELECT * FROM agent_ownership"), "fail null");
    assert_eq!(conn.text("SELECT count(*) FROM main.sqlite_master WHERE name LIKE '%canary%'"), "0");
    assert_eq!(conn.check("T")["database"]["name"], db.name);
}

#[test]
fn an_interrupt_stops_the_call_and_leaves_no_transaction() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with(
        "SELECT canary_define('A', 'SELECT stop() UNION ALL SELECT 1'), canary_define('B', 'SELECT 1')",
    );
    let handle = conn.raw_sqlite().get_interrupt_handle();
    let stop = move |_: &rusqlite::functions::Context| {
        handle.interrupt();
        Ok(1)
    };
    conn.raw_sqlite().create_scalar_function("stop", 0, FunctionFlags::SQLITE_UTF8, stop).unwrap();
    assert_eq!(conn.fails("SELECT * FROM canary_checks()").code, "9");
    assert!(conn.raw_sqlite().is_autocommit());
    assert_eq!(conn.outcome("B"), "fail null");
}

#[test]
fn a_call_leaves_the_hosts_cursor_and_progress_handler_alone() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with(
        "BEGIN; CREATE TABLE t AS VALUES (1), (2), (3); SELECT canary_define('T', 'SELECT * FROM nowhere')",
    );
    assert_eq!(conn.text("SELECT column1, canary_ok('T') FROM t"), "1 0, 2 0, 3 0");
    let mut steps = 0;
    let give_up = move || {
        steps += 1;
        steps > 1000
    };
    conn.raw_sqlite().progress_handler(1000, Some(give_up)).unwrap();
    conn.exec("SELECT canary_define('T', 'WITH RECURSIVE n AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT count(*) FROM n')");
    assert_eq!(conn.fails("SELECT canary_check('T')").code, "9");
}

#[test]
fn an_authorizers_denial_is_blind() {
    use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.fleet();
    let authorize = |context: AuthContext| match context.action {
        AuthAction::Read { table_name: "schedule_executions", .. } | AuthAction::Savepoint { .. } => {
            Authorization::Deny
        }
        _ => Authorization::Allow,
    };
    conn.raw_sqlite().authorizer(Some(authorize)).unwrap();
    assert_eq!(conn.outcome("B-01"), "blind permission_denied");
}

#[test]
fn odd_bytes_are_evidence_and_a_corrupt_file_is_an_error() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.connect();
    conn.try_out("SELECT x'' AS a, CAST(x'ff' AS TEXT) AS b, 'a' || char(0) AS c, 9e999 AS d");
    assert_eq!(
        canary_tests::pick(&conn.check("T"), "sample.0.evidence"),
        r#"{"a":"\\x","b":"\\xff","c":"a�","d":"Infinity"}"#
    );
    conn.exec("PRAGMA journal_mode = DELETE");
    std::fs::write(&db.name, [7; 8192]).unwrap();
    assert_eq!(conn.outcome("B-01"), "error corrupt");
}

fn shell(script: &str) -> String {
    let options = ["-bail", "-init", "/dev/null", ":memory:"];
    output(Command::new("sqlite3").current_dir(root()).args(options).args(script.lines()))
}

#[test]
fn the_shell_loads_it_twice_and_installs_from_a_file() {
    let library = sqlite_library();
    let script = format!(
        ".load dist/canary\nSELECT load_extension('{}')\nSELECT json_extract(canary_install(readfile('sql/packs/fleet.toml')), '$.status')",
        library.display()
    );
    assert_eq!(shell(&script), "installed");
}

#[test]
fn the_demo_ends_with_a_refused_commit() {
    let script = std::fs::File::open(canary_tests::root().join("sql/demo/ledger.sql")).unwrap();
    let mut sqlite = std::process::Command::new("sqlite3");
    let ran = canary_tests::Ran::of(sqlite.current_dir(canary_tests::root()).stdin(script))
        .gave(1, "FOREIGN KEY constraint failed");
    // Shells differ in how they align a number.
    let cells = ran.out.replace(' ', "");
    assert!(cells.contains("│ledger│7│") && cells.contains("│3│"), "{}", ran.out);
}

#[test]
fn the_demo_passes_and_then_catches_the_drift() {
    let output = shell(".read sql/demo/demo.sql");
    assert!(output.find("pass").unwrap() < output.find("fail").unwrap(), "{output}");
    assert!(output.contains("atlas"), "{output}");
    assert_eq!(output.matches("pass").count(), 19, "{output}");
}
