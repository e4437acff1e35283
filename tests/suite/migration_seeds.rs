//! A run of one-row INSERTs is probed as one, and each of its statements still gets its own answer.

use canary_tests::{Conn, Db, Engine, json, on_every_engine};

on_every_engine!(
    each_seed_of_a_run_has_its_own_answer,
    a_seed_that_fails_is_named,
    upserts_that_undo_each_other_are_refused,
    a_trigger_that_would_fire_on_an_unchanged_seed_is_refused,
    a_run_of_seeds_sees_the_index_that_the_script_has_just_made,
);

const TABLE: &str = "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT NOT NULL)";
const APPLY: &str = r#"{"apply": true}"#;
const KEEP: &str = "ON CONFLICT DO NOTHING";
const OVERWRITE: &str = "ON CONFLICT (id) DO UPDATE SET v = excluded.v";

fn seeds(count: usize, conflict: &str) -> String {
    (0..count).map(|id| format!("INSERT INTO t VALUES ({id}, 'v{id}') {conflict};\n")).collect()
}

/// The places of the statements that have this field, and not 0 or false in it.
fn places_with(field: &str, conn: &mut Conn, args: &[&str]) -> Vec<usize> {
    let outcome = conn.call("migrate_if_needed", args);
    let lines = outcome["statements"].as_array().unwrap();
    (0..lines.len()).filter(|place| ![json!(0), json!(false)].contains(&lines[*place][field])).collect()
}

fn each_seed_of_a_run_has_its_own_answer(db: &Db) {
    for (conflict, expected) in [(KEEP, vec![3, 499, 500, 519]), (OVERWRITE, vec![3, 7, 499, 500, 519])] {
        let script = seeds(520, conflict);
        let mut conn = db.with(&format!("DROP TABLE IF EXISTS t; {TABLE}"));
        assert_eq!(conn.apply(&script), "applied");
        assert_eq!(conn.probe(&script), "up_to_date");
        let damage = "DELETE FROM t WHERE id IN (3, 499, 500, 519); UPDATE t SET v = 'V7' WHERE id = 7";
        conn.exec(damage);
        assert_eq!(places_with("needed", &mut conn, &[&script]), expected);
        assert_eq!(places_with("needed", &mut conn, &[&script, APPLY]), expected);
        conn.exec(damage);
        assert_eq!(places_with("changes", &mut conn, &[&script, APPLY]), expected);
        assert_eq!(conn.text("SELECT count(*) FROM t"), "520");
    }
}

fn a_seed_that_fails_is_named(db: &Db) {
    let mut conn = db.with(TABLE);
    let message = conn.refuses(&seeds(20, KEEP).replace("'v11'", "NULL"));
    assert!(message.contains("statement 12 on line 12"), "{message}");
    assert_eq!(conn.text("SELECT count(*) FROM t"), "0");
}

fn upserts_that_undo_each_other_are_refused(db: &Db) {
    let mut conn = db.with(&format!("{TABLE}; {}", seeds(20, KEEP)));
    let script = seeds(20, OVERWRITE).replace("(2, 'v2')", "(15, 'other')");
    let message = conn.refuses(&script);
    assert!(message.contains("statement 3 on line 3"), "{message}");
    assert!(message.contains("doesn't converge"), "{message}");
}

fn a_trigger_that_would_fire_on_an_unchanged_seed_is_refused(db: &Db) {
    let trigger = db.pick(
        "CREATE TRIGGER g AFTER UPDATE ON t BEGIN SELECT 1; END",
        "CREATE TRIGGER g BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
    );
    let mut conn = db.with(&format!("{TABLE}; {}; {trigger}", seeds(20, KEEP)));
    let message = conn.refuses(&seeds(20, OVERWRITE));
    assert!(message.contains("the trigger g would fire"), "{message}");
}

fn a_run_of_seeds_sees_the_index_that_the_script_has_just_made(db: &Db) {
    let mut conn = db.with("CREATE TABLE t (id INTEGER, v TEXT); INSERT INTO t VALUES (1, 'old')");
    let script =
        format!("DELETE FROM t WHERE id < 0; CREATE UNIQUE INDEX u ON t (id); {}", seeds(9, OVERWRITE));
    assert_eq!(conn.apply(&script), "applied");
    assert_eq!(conn.text("SELECT count(*), max(v), min(v) FROM t"), "9 v8 v0");
}

#[test]
fn a_postgres_key_with_equal_nulls_is_matched_in_each_of_its_parts() {
    if canary_tests::Cluster::major() < 15 {
        return;
    }
    let db = Db::new(Engine::Postgres);
    let table = "CREATE TYPE pair AS (x int);
        CREATE TABLE k (a int, b pair, c int, d int, e int, UNIQUE NULLS NOT DISTINCT (a, b, c, d, e))";
    let mut conn = db.with(table);
    let rows = [
        "NULL, NULL, NULL, NULL, NULL",
        "NULL, '()', NULL, NULL, NULL",
        "NULL, NULL, NULL, NULL, 1",
        "1, '(1)', 1, 1, 1",
    ];
    for row in rows {
        assert_eq!(conn.apply(&format!("INSERT INTO k VALUES ({row}) {KEEP}")), "applied", "{row}");
    }
    assert_eq!(conn.text("SELECT count(*) FROM k"), "4");
}
