//! The command among other people's SQLite files: their locks, their URIs and their disks.

use std::fs;
use std::process::Command;

use canary_tests::{Conn, Db, Engine, Ran, assert_fields, root};
use rusqlite::OpenFlags;

/// An application that locks with a directory, in a transaction that has spilled into the file.
fn amid_large_transaction(db: &Db, name: &str) -> Conn {
    let uri = format!("file:{}?vfs=unix-dotfile", db.beside(name).display());
    let mut app = Conn::sqlite(&uri, OpenFlags::default());
    app.exec(
        "CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500)
         SELECT i, zeroblob(1000) AS filler FROM n;
         PRAGMA cache_size = 5; BEGIN; UPDATE t SET i = -i",
    );
    app
}

#[test]
fn a_file_is_locked_as_its_uri_says() {
    let db = Db::new(Engine::Sqlite);
    let mut app = amid_large_transaction(&db, "b.db");
    db.write("up.sql", "CREATE TABLE u (a)");
    for dsn in [
        "file:b.db?vfs=unix-dotfile",
        "file:b%2Edb?mode=rwc&v%66s=unix%2Ddotfile#vfs=unix",
        "sqlite:///file:b.db?vfs=unix-dotfile&uri=true",
        "sqlite://b.db?vfs=unix-dotfile",
    ] {
        db.canary(&["migrate", "up.sql", "--apply", "--lock-timeout=20ms", "--db", dsn]).gave(3, "locked");
        db.canary(&["locks", "--db", dsn]).gave(0, "b.db.lock exists");
        assert!(db.beside("b.db-journal").exists(), "{dsn}");
    }
    app.exec("COMMIT");
    assert_eq!(app.text("PRAGMA integrity_check"), "ok");
    assert_eq!(app.text("SELECT count(*) FROM t WHERE i < 0"), "500");
    db.canary(&["migrate", "up.sql", "--apply", "--db=file:b.db?vfs=unix-dotfile"]).gave(0, "applied");
}

#[test]
fn an_attached_file_is_locked_as_its_uri_says() {
    let db = Db::new(Engine::Sqlite);
    db.connect().call("canary_define", &["T", "SELECT i FROM b.t WHERE i > 0"]);
    let mut app = amid_large_transaction(&db, "b.db");
    let check = || db.canary(&["check", "--attach", "b=file:b.db?vfs=unix-dotfile"]);
    check().gave(3, "--attach b: database is locked").gave(3, "b.db.lock exists");
    app.exec("COMMIT");
    check().gave(0, "1 pass");
    assert_eq!(app.text("PRAGMA integrity_check"), "ok");
}

#[test]
fn a_parameter_means_what_it_means_to_sqlite() {
    let db = Db::new(Engine::Sqlite);
    let _holder = db
        .with("PRAGMA journal_mode = delete; SELECT canary_define('T', 'SELECT 1 WHERE 0'); BEGIN EXCLUSIVE");
    for query in
        ["immutable=true", "immutable=ON&cache=private", "immutable=1#fragment", "nolock=1&mode=r%6F"]
    {
        let ran = db.canary(&["run", "--format=json", "--db", &format!("file:app.db?{query}")]).gave(0, "");
        assert_fields!(ran.json(), { "status": "pass", "cause": "read_only" });
    }
    for (query, refusal) in [("vfs=other&key=hush", "no such vfs: other"), ("mode=r", "no such access mode")]
    {
        let ran = db.canary(&["check", "--db", &format!("file:app.db?{query}")]).gave(2, refusal);
        assert!(!ran.err.contains("hush"), "{ran:?}");
    }
}

#[test]
fn a_uri_never_creates_a_file() {
    let db = Db::new(Engine::Sqlite);
    db.canary(&["install", "health", "--db=file:app.db?mode=rwc"]).gave(0, "installed");
    db.canary(&["install", "health", "--attach=canary=file:new.db?mode=rwc"]).gave(3, "No such file");
    assert!(!db.beside("new.db").exists());
}

#[test]
fn a_database_that_is_named_as_the_state_file_gets_no_lock_file() {
    let db = Db::new(Engine::Sqlite);
    db.with("SELECT canary_define('T', 'SELECT 1 WHERE 0')");
    db.canary(&["run", "--state=app.db"]).gave(0, "it holds something else");
    assert!(!db.beside("app.db.lock").exists());
}

/// The command, started by another program with these arguments before it.
fn under(db: &Db, wrapper: &[&str], args: &[&str]) -> Ran {
    let mut command = Command::new(wrapper[0]);
    command.args(&wrapper[1..]).arg(root().join("dist/canary")).args(args);
    command.env_clear().env("PATH", "/usr/bin:/bin").env("DATABASE_URL", db.dsn());
    Ran::of(command.current_dir(db.beside("")))
}

#[test]
fn a_disk_that_fails_is_not_bad_usage() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with(
        "PRAGMA journal_mode = delete; CREATE TABLE t (a INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)",
    );
    let on_a_full_disk =
        |args| under(&db, &["sh", "-c", r#"trap '' XFSZ; ulimit -f 0; exec "$@""#, "sh"], args);
    db.write("up.sql", "ALTER TABLE t ADD COLUMN b");
    on_a_full_disk(&["migrate", "up.sql", "--apply"]).gave(3, "disk");
    on_a_full_disk(&["install", "health"]).gave(3, "disk");
    on_a_full_disk(&["init", "pack.toml"]).gave(3, "too large");
    assert!(!db.beside("pack.toml").exists());
    assert_eq!(conn.probe(&fs::read_to_string(db.beside("up.sql")).unwrap()), "needed");
    db.canary(&["init", "up.sql"]).gave(2, "exists");
}

#[test]
fn a_holder_in_another_pid_namespace_is_not_taken_for_nobody() {
    let db = Db::new(Engine::Sqlite);
    let _holder = db.with("CREATE TABLE t (a); BEGIN IMMEDIATE");
    db.write("up.sql", "ALTER TABLE t ADD COLUMN b");
    let contained =
        |args| under(&db, &["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"], args);
    contained(&["locks"]).gave(0, "no holder is visible from here").gave(0, "PID namespace");
    assert_fields!(contained(&["locks", "--format=json"]).json(), { "0.lock": "unknown", "0.pid": null });
    contained(&["migrate", "up.sql", "--apply", "--lock-timeout=20ms"])
        .gave(3, "no holder is visible from here");
}
