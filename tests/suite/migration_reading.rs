//! Migrations whose statements only a grammar can tell apart.

use canary_tests::{Db, Engine, json, on_both_engines};

on_both_engines!(
    a_copy_is_done_only_once_all_its_sources_are_gone,
    a_backfill_is_done_only_once_all_its_columns_are_gone,
    a_misspelt_source_is_not_gone,
    a_source_is_gone_once_a_view_has_its_name_and_not_before,
    a_backfill_stays_done_when_the_script_grows,
    a_copy_from_a_view_that_the_script_drops_is_done,
    a_dropped_column_is_not_taken_for_anything_else,
    an_aggregate_beside_the_clock_still_gives_its_row,
    a_name_that_only_looks_like_a_call_is_not_volatile,
    an_upsert_sees_excluded_in_every_place,
    statements_that_run_together_are_refused_under_any_probe,
);

const MERGE: &str =
    "INSERT INTO merged SELECT id FROM old1 UNION SELECT id FROM old2 WHERE true ON CONFLICT DO NOTHING;
    DROP TABLE IF EXISTS old1; DROP TABLE IF EXISTS old2";

fn a_copy_is_done_only_once_all_its_sources_are_gone(first: &Db) {
    for (present, absent) in [("old1", "old2"), ("old2", "old1")] {
        let db = Db::new(first.engine);
        let mut conn = db.with(&format!(
            "CREATE TABLE merged (id INTEGER PRIMARY KEY); CREATE TABLE {present} (id INTEGER); INSERT INTO {present} VALUES (1)"
        ));
        let message = conn.refuses(MERGE);
        assert!(message.contains(absent), "{message}");
        assert_eq!(conn.text(&format!("SELECT id FROM {present}")), "1");

        conn.exec(&format!("CREATE TABLE {absent} (id INTEGER); INSERT INTO {absent} VALUES (2)"));
        assert_eq!(conn.apply(MERGE), "applied");
        assert_eq!(conn.apply(MERGE), "up_to_date");
        assert_eq!(conn.text("SELECT id FROM merged ORDER BY 1"), "1, 2");
    }
}

fn a_backfill_is_done_only_once_all_its_columns_are_gone(db: &Db) {
    let mut conn = db.with("CREATE TABLE u (whole TEXT, b TEXT); INSERT INTO u VALUES (NULL, 'kept')");
    for (a, b) in [("a", "b"), (r#""a""#, r#""b""#)] {
        conn.refuses(&format!("UPDATE u SET whole = {a} || {b}; ALTER TABLE u DROP a; ALTER TABLE u DROP b"));
        assert_eq!(conn.text("SELECT * FROM u"), "NULL kept");
    }
}

fn a_misspelt_source_is_not_gone(db: &Db) {
    let mut conn = db.with("CREATE TABLE merged (id INTEGER PRIMARY KEY); CREATE TABLE old2 (id INTEGER)");
    conn.refuses(&MERGE.replace("FROM old2", "FROM odl2"));
    conn.exec("SELECT * FROM old2");
}

fn a_source_is_gone_once_a_view_has_its_name_and_not_before(db: &Db) {
    let mut conn = db.with("CREATE TABLE merged (id INTEGER PRIMARY KEY); CREATE TABLE old1 (id INTEGER)");
    let script = format!("{MERGE}; CREATE VIEW old1 AS SELECT id FROM merged");
    conn.refuses(&script);
    conn.exec("CREATE TABLE old2 (id INTEGER)");
    assert_eq!(conn.apply(&script), "applied");
    assert_eq!(conn.apply(&script), "up_to_date");
}

fn a_backfill_stays_done_when_the_script_grows(db: &Db) {
    let mut conn = db.with("CREATE TABLE u (name TEXT, whole TEXT); INSERT INTO u VALUES ('a', NULL)");
    let mut script = "UPDATE u SET whole = name WHERE whole IS NULL; ALTER TABLE u DROP name".to_owned();
    for more in ["", "; ALTER TABLE u RENAME whole TO shown", "; ALTER TABLE u RENAME TO users"] {
        script += more;
        assert_eq!(conn.apply(&script), "applied", "{script}");
        assert_eq!(conn.apply(&script), "up_to_date", "{script}");
    }
    assert_eq!(conn.text("SELECT shown FROM users"), "a");
}

fn a_copy_from_a_view_that_the_script_drops_is_done(db: &Db) {
    let mut conn = db.with("CREATE TABLE t (id INTEGER PRIMARY KEY); CREATE VIEW v AS SELECT 1 AS id");
    let script = "INSERT INTO t SELECT id FROM v WHERE true ON CONFLICT DO NOTHING; DROP VIEW v";
    assert_eq!(conn.apply(script), "applied");
    assert_eq!(conn.text("SELECT id FROM t"), "1");
}

fn a_dropped_column_is_not_taken_for_anything_else(first: &Db) {
    for script in [
        r#"ALTER TABLE "u" ADD COLUMN "full_name" text; UPDATE "u" SET "full_name" = "name" WHERE "full_name" IS NULL;
           ALTER TABLE "u" DROP COLUMN "name""#,
        "ALTER TABLE u ADD full_name text; UPDATE u SET full_name = (SELECT name FROM s) WHERE full_name IS NULL;
         ALTER TABLE s DROP name",
    ] {
        let db = Db::new(first.engine);
        let mut conn = db.with(
            "CREATE TABLE u (id INTEGER, name TEXT DEFAULT 'own'); CREATE TABLE s (id INTEGER, name TEXT);
             INSERT INTO u VALUES (1, 'Ann'); INSERT INTO s VALUES (1, 'Ann')",
        );
        assert_eq!(conn.apply(script), "applied");
        conn.exec("INSERT INTO u (id) VALUES (2)");
        assert_eq!(conn.apply(script), "up_to_date");
        assert_eq!(conn.text("SELECT full_name FROM u ORDER BY id"), "Ann, NULL");
    }
}

fn an_aggregate_beside_the_clock_still_gives_its_row(db: &Db) {
    let mut conn = db.with(
        "CREATE TABLE events (at timestamptz); CREATE TABLE cursors (name TEXT PRIMARY KEY, at timestamptz)",
    );
    let script =
        "INSERT INTO cursors SELECT 'sync', coalesce(max(at), CURRENT_TIMESTAMP) FROM events WHERE true
                  ON CONFLICT DO NOTHING";
    assert_eq!(conn.apply(script), "applied");
    assert_eq!(conn.apply(script), "up_to_date");
    assert_eq!(conn.text("SELECT name FROM cursors"), "sync");
}

fn a_name_that_only_looks_like_a_call_is_not_volatile(db: &Db) {
    let mut conn = db.with("CREATE TABLE t (a INTEGER); INSERT INTO t VALUES (1)");
    assert_eq!(
        conn.apply("WITH random(a) AS (SELECT 1) DELETE FROM t WHERE a IN (SELECT a FROM random)"),
        "applied"
    );
}

fn an_upsert_sees_excluded_in_every_place(db: &Db) {
    let mut conn = db.with("CREATE TABLE t (k INTEGER PRIMARY KEY, v INTEGER); INSERT INTO t VALUES (1, 0)");
    let whole_row = db.pick("v = excluded.v", "v = excluded.v WHERE t.* IS DISTINCT FROM excluded.*");
    let sets = ["v = (SELECT \"excluded\" . v)", "(k, v) = (SELECT excluded.k, excluded.v)", whole_row];
    for (value, set) in (1..).zip(sets) {
        let script = format!("INSERT INTO t VALUES (1, {value}) ON CONFLICT (k) DO UPDATE SET {set}");
        assert_eq!(conn.apply(&script), "applied", "{script}");
        assert_eq!(conn.text("SELECT v FROM t"), value.to_string());
    }
}

#[test]
fn what_is_not_understood_is_refused_with_its_place_and_runs_under_a_probe() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with("CREATE TABLE t (a INTEGER[]); INSERT INTO t VALUES ('{1}')");
    let statement = "UPDATE t\nSET a[1] = NULL";
    let message = conn.refuses(statement);
    assert!(message.contains(r#"found "[" at line 2, column 6"#), "{message}");
    assert!(message.contains("-- canary:probe"), "{message}");

    let script = format!("-- canary:probe SELECT 1 FROM t WHERE a[1] = 1\n{statement}");
    let outcome = conn.call("migrate_if_needed", &[&script, r#"{"apply": true}"#]);
    assert_eq!(outcome["statements"][0]["changes"], 1);
    assert_eq!(conn.apply(&script), "up_to_date");
}

fn statements_that_run_together_are_refused_under_any_probe(db: &Db) {
    let mut conn = db.with("CREATE TABLE t (a INTEGER)");
    for script in [
        "BEGIN\nCREATE TABLE u (a INTEGER); DELETE FROM t; COMMIT",
        "BEGIN; DELETE FROM t; COMMIT\nDROP TABLE t",
        "CREATE TABLE IF NOT EXISTS t (a INTEGER)\nWITH x AS (SELECT 1) SELECT * FROM x",
        "DROP TABLE IF EXISTS u\nCREATE TABLE v (a INTEGER)",
        "DELETE FROM t\nDELETE FROM t",
    ] {
        for options in [json!({}), json!({ "probe": "SELECT 1 WHERE 1 = 0" })] {
            let message = conn.try_apply(script, options).expect_err(script).message;
            assert!(message.contains("Put a semicolon"), "{script}: {message}");
        }
    }
}

#[test]
fn a_sqlite_view_whose_alias_changes_its_case_is_replaced() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with("CREATE VIEW v AS SELECT 1 total");
    assert_eq!(conn.apply("DROP VIEW v; CREATE VIEW v AS SELECT 1 Total"), "applied");
    assert_eq!(conn.text("SELECT name FROM pragma_table_info('v')"), "Total");
}

#[test]
fn a_sqlite_string_in_double_quotes_stays_one_beside_a_backfill() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with("CREATE TABLE t (tag TEXT, old TEXT); INSERT INTO t VALUES (NULL, 'a')");
    let script = r#"UPDATE t SET tag = "was " || "old"; ALTER TABLE t DROP old"#;
    assert_eq!(conn.apply(script), "applied");
    assert_eq!(conn.text("SELECT tag FROM t"), "was a");
}

#[test]
fn postgres_forms_that_would_be_misjudged_get_no_probe() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with("CREATE TABLE u (a int); CREATE TABLE t (a int)");
    for (script, why) in [
        (r#"CREATE TABLE IF NOT EXISTS U&"d\0061t" (a int)"#, "Unicode escapes"),
        ("DELETE FROM t USING u TABLESAMPLE BERNOULLI (50)", "depends on a TABLESAMPLE"),
    ] {
        let message = conn.refuses(script);
        assert!(message.contains(why), "{message}");
    }
}

#[test]
fn a_sqlite_host_may_ask_for_full_column_names() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with(
        "CREATE TABLE t (a PRIMARY KEY); PRAGMA short_column_names = OFF; PRAGMA full_column_names = ON",
    );
    assert_eq!(conn.apply("PRAGMA foreign_keys = OFF; INSERT OR IGNORE INTO t VALUES (1)"), "applied");
}
