//! What the plan says of each statement, where one step's answer depends on the others.

use canary_tests::{Db, Engine, literal};

canary_tests::on_every_engine!(
    each_step_is_judged_in_the_light_of_the_others,
    a_step_that_an_earlier_one_has_done_is_not_run,
    probes_from_a_transaction_that_was_rolled_back_are_not_kept,
    a_kept_probe_fails_as_a_new_one_does
);

/// The engines, a script, and for each statement whether it is needed, or words of its note.
const PLANS: &[(&str, &str, &[&str])] = &[
    ("SP", "VACUUM", &["always has work to do"]),
    ("P", "ALTER TABLE t ADD c int, DROP c", &["one of its actions undoes another", "0"]),
    ("S", "PRAGMA side.user_version = 1", &["1"]),
    ("S", "PRAGMA user_version = 1; PRAGMA side.user_version = 0", &["1", "0"]),
    ("S", "PRAGMA journal_mode = delete; PRAGMA journal_mode = wal", &["0", "0"]),
    ("S", "PRAGMA journal_mode = delete; PRAGMA side.journal_mode = wal", &["1", "0"]),
    ("SP", "DROP VIEW v; CREATE VIEW v AS SELECT a FROM t", &["0", "0"]),
    ("SP", "DROP VIEW v; CREATE VIEW v AS SELECT 2 AS a", &["1", "1"]),
    ("SP", "DROP VIEW v; UPDATE t SET a = 2; CREATE VIEW v AS SELECT a FROM t", &["1", "1", "1"]),
    ("SP", "ALTER TABLE t RENAME COLUMN gone TO a; ALTER TABLE t RENAME COLUMN gone TO b", &["0", "1"]),
    ("P", "ALTER TABLE IF EXISTS gone RENAME TO other; ALTER TABLE gone RENAME TO another", &["0", "1"]),
    ("SP", "ALTER TABLE gone RENAME TO other", &["1"]),
    ("P", "ALTER TABLE IF EXISTS t RENAME COLUMN gone TO b", &["1"]),
    ("SP", "DROP TABLE v", &["1"]),
    ("SP", "ALTER TABLE gone DROP COLUMN a", &["1"]),
    ("P", "DROP TRIGGER IF EXISTS g ON gone", &["0"]),
    ("P", "ALTER TABLE t ALTER gone SET NOT NULL", &["1"]),
    ("P", "ALTER TABLE t ALTER gone SET NOT NULL; ALTER TABLE t DROP COLUMN gone", &["0", "0"]),
    ("SP", "ALTER TABLE gone ADD COLUMN a TEXT; DROP TABLE IF EXISTS gone", &["0", "0"]),
    ("SP", "UPDATE t SET a = typo; ALTER TABLE t DROP COLUMN gone", &["typo", "0"]),
    ("SP", "DELETE FROM t WHERE a < 0; UPDATE t SET a = typo", &["0", "typo"]),
    ("SP", "UPDATE t SET a = gone; ALTER TABLE other DROP COLUMN gone", &["gone", "1"]),
    ("SP", "UPDATE t SET a = gone; ALTER TABLE t DROP COLUMN gone", &["0", "0"]),
    ("SP", "UPDATE t SET a = gone_too; ALTER TABLE t DROP COLUMN gone", &["gone_too", "0"]),
    ("SP", r#"UPDATE t SET a = t."long gone"; ALTER TABLE t DROP COLUMN "long gone""#, &["0", "0"]),
    (
        "SP",
        "UPDATE t SET a = (SELECT v.a FROM (SELECT 1 AS b) v); ALTER TABLE t DROP COLUMN a",
        &["v.a", "1"],
    ),
];

fn each_step_is_judged_in_the_light_of_the_others(db: &Db) {
    let mut conn =
        db.with("CREATE TABLE t (a INTEGER); INSERT INTO t VALUES (1); CREATE VIEW v AS SELECT a FROM t");
    conn.exec(db.pick("ATTACH ':memory:' AS side", ""));
    for (_, script, expected) in PLANS.iter().filter(|plan| plan.0.contains(db.pick('S', 'P'))) {
        let plan = conn.rows(&format!("SELECT needed, note FROM canary_migration_plan({})", literal(script)));
        let agrees = |(row, expected): (&Vec<String>, &&str)| match *expected {
            "0" | "1" => row[0] == *expected,
            words => row[1].contains(words),
        };
        assert_eq!(plan.len(), expected.len(), "{script}: {plan:?}");
        assert!(plan.iter().zip(*expected).all(agrees), "{script}: {plan:?}");
    }
}

fn a_step_that_an_earlier_one_has_done_is_not_run(db: &Db) {
    let script = "CREATE TABLE IF NOT EXISTS n (a INTEGER, b TEXT); ALTER TABLE n ADD COLUMN b TEXT";
    assert_eq!(db.connect().apply(script), "applied");
}

/// On SQLite the schema's counter then reaches the same number again.
fn probes_from_a_transaction_that_was_rolled_back_are_not_kept(db: &Db) {
    let mut conn = db.with("CREATE TABLE t (a INTEGER); INSERT INTO t VALUES (1)");
    let script = "INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING";
    conn.exec("BEGIN; CREATE UNIQUE INDEX u ON t (a)");
    assert_eq!(conn.probe(script), "up_to_date");
    conn.exec("ROLLBACK; CREATE TABLE other (a INTEGER)");
    assert_eq!(conn.probe(script), "needed");
}

fn a_kept_probe_fails_as_a_new_one_does(db: &Db) {
    let mut conn = db.with("CREATE TABLE t (a BIGINT); INSERT INTO t VALUES (1)");
    let script = "DELETE FROM t WHERE a = 0; DELETE FROM t WHERE abs(a) = 2";
    assert_eq!(conn.probe(script), "up_to_date");
    conn.exec("UPDATE t SET a = -9223372036854775807 - 1");
    let [kept, new] = [conn, db.connect()]
        .map(|mut conn| conn.try_call("migrate_if_needed", &[script]).unwrap_err().message);
    assert_eq!(kept, new, "{kept}\n{new}");
    assert!(kept.contains("statement 2"), "{kept}\n{new}");
}

/// Other errors are passed over in both places: a kept probe is derived again, and a later step counts as needed.
#[test]
fn a_postgres_cancel_ends_the_call_in_a_kept_probe_and_after_a_needed_step() {
    let slow = "-- canary:probe SELECT 1 FROM t WHERE pg_sleep(a) IS NULL\nUPDATE t SET a = 0";
    for (before, status) in [("", "up_to_date"), ("CREATE TABLE n (a int);\n", "needed")] {
        let db = Db::new(Engine::Postgres);
        let script = format!("{before}{slow}");
        let mut conn = db.with("CREATE TABLE t (a int); INSERT INTO t VALUES (0)");
        assert_eq!([conn.probe(&script), conn.probe(&script)], [status; 2]);
        conn.exec("UPDATE t SET a = 10");
        conn.exec("SET statement_timeout = 500");
        assert_eq!(conn.try_call("migrate_if_needed", &[&script]).unwrap_err().code, "57014", "{script}");
    }
}
