//! Where a script could pass for done, or do harm, through something outside its own text.

use canary_tests::{Db, Engine, eventually, json, on_every_engine, pick};

on_every_engine!(a_name_that_something_else_has_is_not_the_object);

fn a_name_that_something_else_has_is_not_the_object(db: &Db) {
    let mut conn = db.with(
        "CREATE TABLE deal (pair TEXT); CREATE UNIQUE INDEX one_pair ON deal (pair);
         ALTER TABLE deal RENAME TO old_deal; CREATE TABLE deal (pair TEXT); CREATE VIEW v AS SELECT 1 AS a",
    );
    let own_kind = db.pick(
        ("CREATE TRIGGER g AFTER INSERT ON deal BEGIN SELECT 1; END", "a trigger on old_deal"),
        ("CREATE INDEX v ON deal (pair)", "a view"),
    );
    conn.exec(db.pick("CREATE TRIGGER g AFTER INSERT ON old_deal BEGIN SELECT 1; END", ""));
    for (script, holder) in [
        ("CREATE UNIQUE INDEX one_pair ON deal (pair)", "an index on the table old_deal"),
        ("CREATE TABLE v (a INTEGER)", "a view"),
        ("CREATE VIEW deal AS SELECT 1", "a table"),
        own_kind,
    ] {
        let message = conn.refuses(script);
        assert!(message.contains(&format!("belongs to {holder}")), "{message}");
    }
    for _ in 0..2 {
        let outcome =
            conn.call("migrate_if_needed", &["CREATE UNIQUE INDEX IF NOT EXISTS one_pair ON deal (pair)"]);
        assert_eq!(outcome["status"], "up_to_date");
        assert!(pick(&outcome, "statements.0.note").contains("old_deal"), "{outcome}");
    }
    let script = "DROP TABLE IF EXISTS old_deal; CREATE UNIQUE INDEX one_pair ON deal (pair)";
    conn.converges(script);
}

#[test]
fn a_kept_postgres_probe_follows_the_clock() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with("CREATE TABLE s (expires timestamptz)");
    let script = "DELETE FROM s WHERE expires < 'now'";
    for _ in 0..3 {
        assert_eq!(conn.probe(script), "up_to_date");
    }
    conn.exec("INSERT INTO s VALUES (now())");
    assert_eq!(conn.probe(script), "needed");
}

#[test]
fn a_kept_postgres_probe_follows_the_settings() {
    let db = Db::new(Engine::Postgres);
    let table = "CREATE TABLE s (at timestamptz, n int); INSERT INTO s VALUES ('2020-02-01 12:00Z', NULL)";
    db.with(table);
    for (before, condition, after) in [
        ("TimeZone = 'UTC'", "at < '2020-02-01 11:00'", "TimeZone = 'America/Lima'"),
        ("DateStyle = 'ISO, MDY'", "at < '01/03/2020'", "DateStyle = 'ISO, DMY'"),
        ("transform_null_equals = off", "n = NULL", "transform_null_equals = on"),
    ] {
        let mut conn = db.with(&format!("SET {before}"));
        let script = format!("DELETE FROM s WHERE {condition}");
        for _ in 0..3 {
            assert_eq!(conn.probe(&script), "up_to_date");
        }
        conn.exec(&format!("SET {after}"));
        assert_eq!(conn.probe(&script), "needed", "{after}");
    }
}

const REBUILDS: [&str; 3] = [
    "CREATE TABLE next (id INTEGER PRIMARY KEY, n); INSERT INTO next (id) SELECT id FROM p; DROP TABLE p; ALTER TABLE next RENAME TO p",
    "ALTER TABLE p RENAME TO old; CREATE TABLE p (id INTEGER PRIMARY KEY, n); INSERT INTO p (id) SELECT id FROM old; DROP TABLE old",
    "CREATE TABLE kept AS SELECT * FROM p; DROP TABLE p; CREATE TABLE p (id INTEGER PRIMARY KEY, n); INSERT INTO p (id) SELECT id FROM kept",
];

fn family(action: &str) -> String {
    format!(
        "PRAGMA foreign_keys = ON; CREATE TABLE p (id INTEGER PRIMARY KEY); INSERT INTO p VALUES (1);
         CREATE TABLE Child (p REFERENCES P ON DELETE {action}); INSERT INTO child VALUES (1)"
    )
}

#[test]
fn a_sqlite_rebuild_changes_no_childs_row() {
    for action in ["CASCADE", "SET NULL", "SET DEFAULT"] {
        let db = Db::new(Engine::Sqlite);
        let mut conn = db.with(&family(action));
        for rebuild in REBUILDS {
            for script in [
                format!(
                    "-- canary:probe SELECT 1 FROM sqlite_master WHERE name = 'p' AND sql NOT LIKE '%n)'\nBEGIN; {rebuild}; COMMIT"
                ),
                format!("PRAGMA defer_foreign_keys = ON;\n-- canary:once rebuild\nBEGIN; {rebuild}; COMMIT"),
                rebuild.into(),
            ] {
                let message =
                    conn.try_apply(&script, json!({ "unprobed": "once" })).expect_err(&script).message;
                assert!(message.contains("rows of child"), "{message}");
                assert!(message.contains("PRAGMA foreign_keys = OFF"), "{message}");
                assert_eq!(conn.text("SELECT * FROM child, p"), "1 1");
            }
        }
        let script = format!("PRAGMA foreign_keys = OFF; {}", REBUILDS[0]);
        assert_eq!(conn.try_apply(&script, json!({ "unprobed": "once" })).unwrap(), "applied");
        assert_eq!(conn.text("SELECT * FROM child, p"), "1 1 NULL");
    }
}

#[test]
fn a_sqlite_drop_that_harms_no_kept_row_goes_through() {
    let rebuild = format!("-- canary:once rebuild\nBEGIN; {}; COMMIT", REBUILDS[0]);
    for (more, script) in [
        ("", "DROP TABLE p".to_owned()),
        ("UPDATE child SET p = NULL", rebuild.clone()),
        ("", format!("{rebuild}; DROP TABLE child")),
    ] {
        let db = Db::new(Engine::Sqlite);
        assert_eq!(db.with(&format!("{}; {more}", family("CASCADE"))).apply(&script), "applied", "{script}");
    }
}

const BUILD: &str = "CREATE INDEX CONCURRENTLY i ON t (a)";
const IS_VALID: &str = "SELECT indisvalid FROM pg_index WHERE indexrelid = 'i'::regclass";

fn until_waiting(db: &Db, lock: &str) {
    let sql = format!(
        "SELECT count(*) > 0 FROM pg_locks JOIN pg_stat_activity USING (pid)
         WHERE NOT granted AND locktype = '{lock}' AND datname = current_database()"
    );
    let mut watcher = db.connect();
    eventually("a session waits", || watcher.text(&sql) == "1");
}

#[test]
fn a_migration_gives_way_to_a_concurrent_build_by_the_holder_of_its_lock() {
    let db = Db::new(Engine::Postgres);
    let mut builder = db.with("CREATE TABLE t (a int); SELECT pg_advisory_lock(109270114857593)");
    let mut conn = db.connect();
    std::thread::scope(|scope| {
        let options = r#"{"apply": true, "lock_timeout_ms": 60000}"#;
        let call = scope.spawn(|| conn.try_call("migrate_if_needed", &["CREATE TABLE u ()", options]));
        until_waiting(&db, "advisory");
        builder.exec(BUILD);
        let failure = call.join().unwrap().unwrap_err();
        assert_eq!(failure.code, "55P03");
        assert!(failure.message.contains("gave way"), "{failure}");
    });
    assert_eq!(builder.text(IS_VALID), "1");
}

#[test]
fn the_command_gives_way_to_a_concurrent_build_on_its_table_and_tries_again() {
    let db = Db::new(Engine::Postgres);
    let mut builder = db.with("CREATE TABLE t (a int)");
    let mut writer = db.with("BEGIN; INSERT INTO t VALUES (1)");
    db.write("up.sql", "ALTER TABLE t ADD b int");
    std::thread::scope(|scope| {
        let build = scope.spawn(|| builder.exec(BUILD));
        until_waiting(&db, "virtualxid");
        let command = scope.spawn(|| db.canary(&["migrate", "up.sql", "--apply", "--lock-timeout=1m"]));
        until_waiting(&db, "relation");
        writer.exec("COMMIT");
        build.join().unwrap();
        let ran = command.join().unwrap();
        assert_eq!(ran.code, 0, "{}", ran.err);
    });
    assert_eq!(writer.text(IS_VALID), "1");
}

#[test]
fn a_table_that_is_named_after_canary_keeps_its_children_too() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with(
        "CREATE TABLE canary_birds (id INTEGER PRIMARY KEY); CREATE TABLE canary_eggs (bird REFERENCES canary_birds);
         INSERT INTO canary_birds VALUES (1); INSERT INTO canary_eggs VALUES (1)",
    );
    let failure =
        conn.try_apply("PRAGMA foreign_keys = OFF; DELETE FROM canary_birds", json!({})).unwrap_err();
    assert!(failure.message.contains("canary_eggs"), "{failure}");
}
