//! Migrations whose statements only a grammar can tell apart.

use canary_tests::{Conn, Db, Engine, json, on_every_engine};

on_every_engine!(
    a_copy_is_done_only_once_all_its_sources_are_gone,
    a_backfill_is_done_only_once_all_its_columns_are_gone,
    a_copy_is_not_skipped_while_a_later_step_would_destroy_its_other_source,
    a_source_is_guarded_behind_views,
    a_backfill_is_not_skipped_while_a_column_that_it_reads_would_be_overwritten,
    a_finished_backfill_leaves_room_for_harmless_steps,
    a_later_release_may_change_what_a_finished_backfill_read,
    a_later_release_may_change_a_rebuilt_table,
    a_seed_of_many_statements_converges,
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
        conn.converges(MERGE);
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

/// `old` is gone, and `s` has a row that was never copied.
const HALF_GONE: &str = "CREATE TABLE archive (id INTEGER PRIMARY KEY); CREATE TABLE marks (id INTEGER);
    CREATE TABLE parent (id INTEGER PRIMARY KEY); INSERT INTO parent VALUES (1);
    CREATE TABLE s (k INTEGER PRIMARY KEY REFERENCES parent ON DELETE CASCADE ON UPDATE CASCADE,
        id INTEGER); INSERT INTO s VALUES (1, 7)";

fn copy_then(source: &str, later: &str) -> String {
    format!(
        "INSERT INTO archive SELECT id FROM {source} UNION SELECT id FROM old WHERE true ON CONFLICT DO NOTHING;
         {later}; DROP TABLE old"
    )
}

fn assert_row_is_kept(conn: &mut Conn, script: &str) {
    let message = conn.try_apply(script, json!({})).expect_err(script).message;
    assert!(message.contains("old"), "{script}: {message}");
    assert!(message.contains("could destroy"), "{script}: {message}");
    assert_eq!(conn.text("SELECT * FROM s"), "1 7", "{script}");
    assert_eq!(conn.text("SELECT count(*) FROM marks"), "0", "{script}");
}

fn a_copy_is_not_skipped_while_a_later_step_would_destroy_its_other_source(db: &Db) {
    let mut conn = db.with(HALF_GONE);
    if db.is_sqlite() {
        conn.exec("PRAGMA foreign_keys = ON");
    }
    for later in [
        "DELETE FROM s",
        "UPDATE s SET id = 0",
        "INSERT INTO s VALUES (1, 0) ON CONFLICT (k) DO UPDATE SET id = 0",
        "DELETE FROM parent",
        "UPDATE parent SET id = 2",
        "INSERT INTO marks SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM marks); DELETE FROM s WHERE k IN (SELECT id FROM marks)",
        "\n-- canary:probe SELECT 1 FROM s\nDELETE FROM s",
        "\n-- canary:probe SELECT 1 FROM s\nBEGIN; DROP TABLE s; CREATE TABLE s (id INTEGER); COMMIT",
        db.pick("REPLACE INTO s VALUES (1, 0)", "\n-- canary:probe SELECT 1 FROM s\nTRUNCATE s"),
    ] {
        assert_row_is_kept(&mut conn, &copy_then("s", later));
    }

    assert_row_is_kept(&mut conn, &(copy_then("s", "DELETE FROM marks") + "; DELETE FROM s"));

    let script = copy_then("s", "DELETE FROM s");
    conn.exec("CREATE TABLE old (id INTEGER)");
    conn.converges(&script);
    assert_eq!(conn.text("SELECT id FROM archive"), "7");
}

fn a_source_is_guarded_behind_views(db: &Db) {
    let mut conn = db.with(HALF_GONE);
    conn.exec("CREATE VIEW v AS SELECT id FROM s; CREATE VIEW w AS SELECT id FROM v");
    assert_row_is_kept(&mut conn, &copy_then("w", "DELETE FROM s"));
    conn.exec("DROP VIEW w");
    for later in ["DROP TABLE s", "ALTER TABLE s DROP id", "ALTER TABLE s RENAME TO r; DELETE FROM r"] {
        let later = format!("DROP VIEW v; CREATE VIEW v AS SELECT id FROM archive; {later}");
        assert_row_is_kept(&mut conn, &copy_then("v", &later));
    }
    let replace_view = "DROP VIEW v; CREATE VIEW v AS SELECT id FROM archive";
    assert_row_is_kept(&mut conn, &(copy_then("v", replace_view) + "; DROP TABLE s"));
}

fn a_backfill_is_not_skipped_while_a_column_that_it_reads_would_be_overwritten(db: &Db) {
    let mut conn = db.with(HALF_GONE);
    conn.exec("CREATE TABLE u (whole TEXT, b TEXT); INSERT INTO u VALUES (NULL, 'kept')");
    assert_row_is_kept(
        &mut conn,
        "UPDATE u SET whole = b || old; UPDATE u SET b = NULL; ALTER TABLE u DROP old",
    );
    assert_eq!(conn.text("SELECT b FROM u"), "kept");
}

fn a_finished_backfill_leaves_room_for_harmless_steps(db: &Db) {
    let mut conn = db.with(
        "CREATE TABLE names (id INTEGER PRIMARY KEY, name TEXT, spare TEXT); INSERT INTO names VALUES (1, 'a', NULL);
         CREATE TABLE old (id INTEGER); INSERT INTO old VALUES (1); CREATE TABLE t (name TEXT)",
    );
    let mut script = "INSERT INTO t SELECT name FROM old JOIN names n ON n.id = old.id
                      WHERE NOT EXISTS (SELECT 1 FROM t); DROP TABLE old; DELETE FROM names WHERE id < 0"
        .to_owned();
    for more in [
        "",
        "; INSERT INTO names (id, name) VALUES (2, 'b') ON CONFLICT DO NOTHING",
        "; ALTER TABLE names DROP spare",
        "; UPDATE t SET name = 'c'",
    ] {
        script += more;
        assert_eq!(conn.apply(&script), "applied", "{script}");
        assert_eq!(db.connect_read_only().apply(&script), "up_to_date", "{script}");
    }
}

/// Applies the script as each release leaves it, and finds nothing to do at the next start.
fn assert_each_release_applies(db: &Db, releases: &[&str]) {
    let mut script = String::new();
    for added in releases {
        script += &format!("{added};\n");
        assert_eq!(db.connect().apply(&script), "applied", "{script}");
        assert_eq!(db.connect_read_only().apply(&script), "up_to_date", "{script}");
    }
}

fn a_later_release_may_change_what_a_finished_backfill_read(db: &Db) {
    let mut conn = db.with(
        "CREATE TABLE names (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO names VALUES (1, 'a'), (2, 'b');
         CREATE TABLE t (old INTEGER, name TEXT); INSERT INTO t VALUES (1, NULL)",
    );
    assert_each_release_applies(
        db,
        &[
            "UPDATE t SET name = (SELECT name FROM names WHERE id = old) WHERE name IS NULL; ALTER TABLE t DROP old",
            "UPDATE names SET name = 'c' WHERE id = 1",
            "DELETE FROM names WHERE id = 2",
            "-- canary:probe SELECT 1 FROM names WHERE name = 'c' AND id = 1 AND (SELECT count(*) FROM t) = 1\n\
             INSERT INTO t VALUES ('z')",
        ],
    );
    assert_eq!(conn.text("SELECT name FROM t ORDER BY 1"), "a, z");
}

fn a_later_release_may_change_a_rebuilt_table(db: &Db) {
    let mut conn = db.with(
        "CREATE TABLE u (id INTEGER PRIMARY KEY, name TEXT, spare TEXT); INSERT INTO u VALUES (1, 'a', NULL), (2, 'b', NULL)",
    );
    let rebuild = |mark: &str| {
        let is_old = db
            .pick(
                &format!(
                    "-- canary:probe SELECT 1 FROM sqlite_master WHERE name = 'u' AND sql NOT LIKE '%{mark}%'"
                ),
                &format!(
                    "-- canary:probe SELECT WHERE to_regclass('u') IS NOT NULL AND NOT EXISTS \
                 (SELECT FROM pg_attribute WHERE attrelid = to_regclass('u') AND attname = '{mark}')"
                ),
            )
            .to_owned();
        format!(
            "{is_old}\nCREATE TABLE next (id INTEGER PRIMARY KEY, name TEXT, spare TEXT, {mark} TEXT);
             INSERT INTO next (id, name, spare) SELECT id, name, spare FROM u WHERE true ON CONFLICT DO NOTHING;
             {is_old}\nDROP TABLE u;
             ALTER TABLE next RENAME TO u"
        )
    };
    assert_each_release_applies(
        db,
        &[
            &rebuild("added"),
            "UPDATE u SET name = 'c' WHERE id = 1",
            "DELETE FROM u WHERE id = 2",
            "ALTER TABLE u DROP spare",
        ],
    );
    assert_eq!(conn.text("SELECT id, name FROM u"), "1 c");
}

fn a_seed_of_many_statements_converges(db: &Db) {
    let mut conn = db.with("CREATE TABLE t (id INTEGER PRIMARY KEY); CREATE TABLE old (id INTEGER)");
    let insert = |id| format!("INSERT INTO t VALUES ({id}) ON CONFLICT DO NOTHING;");
    let script = (0..100).map(insert).collect::<String>() + "DROP TABLE old";
    conn.converges(&script);
    assert_eq!(conn.text("SELECT count(*) FROM t"), "100");
}

#[test]
fn the_journal_mode_ignores_an_explicit_probe() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with("PRAGMA journal_mode = DELETE");
    assert_eq!(conn.apply("-- canary:probe SELECT 1 WHERE 1 = 0\nPRAGMA journal_mode = WAL"), "applied");
    assert_eq!(conn.apply("-- canary:probe SELECT 1\nPRAGMA journal_mode = WAL"), "up_to_date");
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
    conn.converges(&script);
}

fn a_backfill_stays_done_when_the_script_grows(db: &Db) {
    let mut conn = db.with("CREATE TABLE u (name TEXT, whole TEXT); INSERT INTO u VALUES ('a', NULL)");
    let mut script = "UPDATE u SET whole = name WHERE whole IS NULL; ALTER TABLE u DROP name".to_owned();
    for more in ["", "; ALTER TABLE u RENAME whole TO shown", "; ALTER TABLE u RENAME TO users"] {
        script += more;
        conn.converges(&script);
    }
    assert_eq!(conn.text("SELECT shown FROM users"), "a");
}

fn a_copy_from_a_view_that_the_script_drops_is_done(db: &Db) {
    let mut conn = db.with("CREATE TABLE t (id INTEGER PRIMARY KEY); CREATE VIEW v AS SELECT 1 AS id");
    let script = "INSERT INTO t SELECT id FROM v WHERE true ON CONFLICT DO NOTHING; DROP VIEW v";
    conn.converges(script);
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
    conn.converges(script);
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
