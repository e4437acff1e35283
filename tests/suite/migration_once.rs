//! Statements that run once: by a name of their own, or because no probe can decide them.

use canary_tests::{Conn, Db, Engine, Json, assert_fields, json, literal, on_every_engine, pick};

on_every_engine!(
    a_named_statement_or_group_runs_once_and_a_changed_text_is_noted,
    the_record_is_rolled_back_with_its_statement,
    what_cannot_settle_runs_once_and_the_rest_keeps_its_probe,
    a_conversion_is_recorded_even_if_it_finds_no_row,
    a_statement_is_known_by_its_words_and_its_repeat,
    an_edit_that_is_changed_back_never_passes_for_done,
    other_scripts_and_older_versions_stay_done,
    marking_records_without_running_and_loses_no_row,
    a_new_delete_does_not_empty_what_was_filled_once,
    racing_starts_run_it_once,
    a_refusal_lists_every_statement_that_needs_a_probe,
    the_record_is_no_part_of_the_catalog_and_has_no_plain_probe,
    a_bad_name_is_refused,
);

const TABLE: &str = "CREATE TABLE t (a INTEGER)";
const ROWS: &str = "SELECT a FROM t ORDER BY a";

fn once(conn: &mut Conn, script: &str) -> String {
    conn.try_apply(script, json!({ "unprobed": "once" }))
        .unwrap_or_else(|failure| panic!("{script}: {failure}"))
}

fn call(conn: &mut Conn, script: &str, options: Json) -> Json {
    conn.call("migrate_if_needed", &[script, &options.to_string()])
}

fn a_named_statement_or_group_runs_once_and_a_changed_text_is_noted(db: &Db) {
    let mut conn = db.with(TABLE);
    let script = "-- canary:once seed\nINSERT INTO t VALUES (1);
                  -- Canary:Once it's-twice\nBEGIN; UPDATE t SET a = a * 2; UPDATE t SET a = a * 5; COMMIT";
    assert_eq!(conn.text("SELECT count(*) FROM canary_migrations"), "0");
    assert_eq!(conn.probe(script), "needed");
    assert_eq!(conn.apply(script), "applied");
    assert_eq!(conn.text("SELECT name FROM canary_migrations ORDER BY name"), "it's-twice, seed");
    assert_eq!(
        conn.text("SELECT sha256, length(applied_at) >= 20 FROM canary_migrations WHERE name = 'seed'"),
        "d5e418f9b41585d7e47ed371255de8817f7bb36d7a86cc98b945bbd5d0e34c0f 1"
    );

    let _writer = db.with("BEGIN; UPDATE t SET a = a");
    assert_eq!(db.connect_read_only().apply(script), "up_to_date");
    let edited = call(&mut conn, &script.replace("(1)", "(7)"), json!({ "apply": true }));
    assert_fields!(edited, { "status": "up_to_date", "statements.1.note": canary_tests::ABSENT });
    assert!(pick(&edited, "statements.0.note").contains("has changed"), "{edited}");
    assert_eq!(conn.text(ROWS), "10");
}

fn the_record_is_rolled_back_with_its_statement(db: &Db) {
    let mut conn = db.with(TABLE);
    let script = "-- canary:once seed\nINSERT INTO t VALUES (1)";
    conn.refuses(&format!("{script}; UPDATE t SET a = a + 1"));
    conn.exec("BEGIN");
    assert_eq!(conn.apply(script), "applied");
    assert_eq!(conn.probe(script), "up_to_date");
    conn.exec("ROLLBACK");
    assert_eq!(conn.probe(script), "needed");
}

fn what_cannot_settle_runs_once_and_the_rest_keeps_its_probe(db: &Db) {
    let mut conn = db.connect();
    let script = format!(
        "DROP TABLE IF EXISTS t; {TABLE}; DELETE FROM t; INSERT INTO t VALUES (1); INSERT INTO t VALUES (NULL);
         CREATE TABLE next (a INTEGER, b TEXT); INSERT INTO next (a) SELECT a FROM t; DROP TABLE t;
         ALTER TABLE next RENAME TO t; ANALYZE t; UPDATE t SET a = 0 WHERE a IS NULL"
    );
    assert_eq!(once(&mut conn, &script), "applied");
    conn.exec("INSERT INTO t (a) VALUES (5)");
    assert_eq!(once(&mut conn, &script), "up_to_date");
    conn.exec("INSERT INTO t (a) VALUES (NULL)");
    assert_eq!(once(&mut conn, &script), "applied");
    assert_eq!(conn.text(ROWS), "0, 0, 1, 5");
    let _writer = db.with("BEGIN; UPDATE t SET a = a");
    assert_eq!(once(&mut conn, &script), "up_to_date");
}

fn a_conversion_is_recorded_even_if_it_finds_no_row(db: &Db) {
    let mut conn = db.with(&format!("{TABLE}; CREATE TABLE copy (a INTEGER)"));
    let script =
        "INSERT INTO copy SELECT a + 1 FROM (SELECT 0 AS a) AS one WHERE a > 0; UPDATE t SET a = a * 100";
    assert_eq!(once(&mut conn, script), "applied");
    conn.exec("INSERT INTO t VALUES (250)");
    assert_eq!(once(&mut conn, script), "up_to_date");
    assert_eq!(conn.text(ROWS), "250");
}

fn a_statement_is_known_by_its_words_and_its_repeat(db: &Db) {
    let mut conn = db.with(TABLE);
    let row = "INSERT INTO t VALUES (1);";
    assert_eq!(once(&mut conn, &row.repeat(9)), "applied");
    assert_eq!(once(&mut conn, &"insert  into T\r\nvalues(1) -- one\r\n;".repeat(9)), "up_to_date");
    assert_eq!(once(&mut conn, &row.repeat(10)), "applied");
    assert_eq!(conn.text("SELECT count(*) FROM t"), "10");
}

fn an_edit_that_is_changed_back_never_passes_for_done(first: &Db) {
    let context = "CREATE INDEX IF NOT EXISTS i ON t (a);";
    for (before, after) in [
        ("UPDATE t SET a = a + 1".to_owned(), "UPDATE t SET a = a + 2".to_owned()),
        ("UPDATE t SET a = a + 1".into(), format!("{context} UPDATE t SET a = 7")),
        (format!("{context} INSERT INTO t VALUES (2)"), format!("{context} DELETE FROM t; ANALYZE t")),
        (
            "INSERT INTO t VALUES (2); UPDATE t SET a = -a".into(),
            "INSERT INTO t VALUES (3); UPDATE t SET a = a * 2".into(),
        ),
    ] {
        let db = Db::new(first.engine);
        let mut conn = db.with(&format!("{TABLE}; INSERT INTO t VALUES (1)"));
        assert_eq!(once(&mut conn, &before), "applied");
        assert_eq!(once(&mut conn, &after), "applied");
        let failure = conn.try_apply(&before, json!({ "unprobed": "once" })).expect_err(&before);
        assert!(failure.message.contains("its work may be gone"), "{failure}");
        assert_eq!(once(&mut conn, &after), "up_to_date");
        call(&mut conn, &before, json!({ "unprobed": "once", "mark_applied": true }));
        assert_eq!(once(&mut conn, &before), "up_to_date");
    }
}

fn other_scripts_and_older_versions_stay_done(db: &Db) {
    let mut conn = db.connect();
    let first = format!("{TABLE}; INSERT INTO t VALUES (1)");
    let longer = format!("{first}; INSERT INTO t VALUES (2)");
    let other = "CREATE TABLE u (a INTEGER); INSERT INTO u VALUES (1); INSERT INTO t VALUES (3)";
    for status in ["applied", "up_to_date"] {
        for script in [&first, &longer, other] {
            assert_eq!(once(&mut conn, script), status, "{script}");
        }
    }
    assert_eq!(conn.text(ROWS), "1, 2, 3");
}

fn marking_records_without_running_and_loses_no_row(db: &Db) {
    let mut conn = db.with(&format!("{TABLE}; INSERT INTO t VALUES (1), (9)"));
    let script = "DELETE FROM t; INSERT INTO t VALUES (1);\n-- canary:once double\nUPDATE t SET a = a * 2;
                  CREATE INDEX i ON t (a)";
    let options = json!({ "unprobed": "once", "mark_applied": true });
    let marked = call(&mut conn, script, options.clone());
    assert_fields!(marked, {
        "status": "needed",
        "statements.0.note": "recorded as applied, and not run",
        "statements.2.needed": false,
        "statements.3.needed": true,
    });
    assert_eq!(
        conn.try_apply(&format!("{script}; INSERT INTO t VALUES (4)"), options.clone()).unwrap(),
        "applied"
    );
    assert_eq!(conn.text(ROWS), "1, 9");
    let _writer = db.with("BEGIN; UPDATE t SET a = a");
    assert_eq!(call(&mut conn, script, options)["status"], "up_to_date");
}

fn a_new_delete_does_not_empty_what_was_filled_once(db: &Db) {
    let mut conn = db.with(TABLE);
    once(&mut conn, "INSERT INTO t VALUES (1)");
    let failure =
        conn.try_apply("DELETE FROM t; INSERT INTO t VALUES (1)", json!({ "unprobed": "once" })).unwrap_err();
    assert!(failure.message.contains("the rows of statement 2"), "{failure}");
    assert_eq!(conn.text(ROWS), "1");
}

fn racing_starts_run_it_once(db: &Db) {
    db.with(TABLE);
    let script = literal("INSERT INTO t VALUES (1);\n-- canary:once ten\nUPDATE t SET a = a * 10");
    let options = literal(r#"{"apply": true, "unprobed": "once", "lock_timeout_ms": 60000}"#);
    let results = db.together(8, &format!("SELECT migrate_if_needed({script}, {options})"));
    assert_eq!(results.iter().filter(|result| result["status"] == "applied").count(), 1, "{results:?}");
    assert_eq!(db.connect().text(ROWS), "10");
}

fn a_refusal_lists_every_statement_that_needs_a_probe(db: &Db) {
    let mut conn = db.with(TABLE);
    let message = conn.refuses(
        "CREATE TABLE u (a INTEGER);\nANALYZE t;\nDELETE FROM t WHERE random() > 0;\nINSERT INTO u VALUES (1);\nSELECT 1",
    );
    for part in
        ["4 statements need", "on line 2", "on line 3", "on line 4", "on line 5", r#""unprobed": "once""#]
    {
        assert!(message.contains(part), "{part}: {message}");
    }
    let message = conn.refuses(&"ANALYZE t;\n".repeat(53));
    assert!(message.contains("on the lines 51, 52, 53"), "{message}");
    let message = conn.refuses("INSERT INTO t VALUES (1);\nUPDATE t SET a = a + 1");
    assert!(message.contains("2 statements need"), "{message}");
}

fn the_record_is_no_part_of_the_catalog_and_has_no_plain_probe(db: &Db) {
    let mut conn = db.with(TABLE);
    let before = conn.export();
    let script = "-- canary:once seed\nINSERT INTO t VALUES (1)";
    conn.apply(script);
    assert_eq!(conn.export(), before);
    let plan = conn.text(&format!("SELECT probe, needed FROM canary_migration_plan({})", literal(script)));
    assert_eq!(plan, "-- it runs once, and is recorded as seed 0");
    let refusal = conn.fails(&format!("SELECT canary_migration_probes({})", literal(script)));
    assert!(refusal.message.contains("it runs once"), "{refusal}");
}

fn a_bad_name_is_refused(db: &Db) {
    let mut conn = db.with(TABLE);
    for (script, expected) in [
        ("-- canary:once\nDELETE FROM t", "takes one name"),
        ("-- canary:once two words\nDELETE FROM t", "takes one name"),
        ("-- canary:once a\nDELETE FROM t;\n-- canary:once a\nDELETE FROM t", "line 4: an earlier statement"),
        ("-- canary:once a\nBEGIN;\n-- canary:once b\nDELETE FROM t; COMMIT", "inside what another"),
    ] {
        let message = conn.refuses(script);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_postgres_record_outlasts_its_role_and_a_dump_but_binds_no_stranger() {
    let db = Db::new(Engine::Postgres);
    let script = "-- canary:once seed\nINSERT INTO t VALUES (1)";
    let mut admin = db.connect_as("postgres");
    admin.exec("REVOKE CREATE ON SCHEMA public FROM PUBLIC; GRANT CREATE ON SCHEMA public TO app");
    let mut conn = db.with(&format!("{TABLE}; GRANT ALL ON t TO PUBLIC"));
    assert_eq!(db.connect_as("other").apply(script), "applied");
    assert_eq!(conn.probe(script), "needed");

    let deployer = format!("deployer_{}", db.name);
    admin.exec(&format!("CREATE ROLE {deployer} IN ROLE app; SET ROLE {deployer}"));
    assert_eq!(admin.apply(script), "applied");
    admin.exec(&format!("RESET ROLE; DROP ROLE {deployer}; SELECT canary.forget_dropped_roles()"));
    assert_eq!(conn.probe(script), "up_to_date");
    let copy = Db::new(Engine::Postgres);
    db.dump_into(&copy);
    assert_eq!(copy.connect().probe(script), "up_to_date");
}

#[test]
fn the_command_creates_a_file_only_when_asked_and_runs_or_marks_once() {
    let db = Db::new(Engine::Sqlite);
    db.write("up.sql", format!("{TABLE}; INSERT INTO t VALUES (1)"));
    let migrate = |flags: &[&str]| db.canary(&[&["migrate", "up.sql", "--db=new.db"], flags].concat());
    assert_eq!(migrate(&["--create"]).code, 2);
    assert_eq!(migrate(&["--apply", "--unprobed=once"]).code, 3);
    assert!(!db.beside("new.db").exists());
    assert!(migrate(&["--apply", "--create", "--unprobed=once"]).out.ends_with("applied\n"));
    assert!(migrate(&["--apply", "--create", "--unprobed=once"]).out.ends_with("nothing to do\n"));
    db.write("up.sql", "-- canary:once gone\nDROP TABLE t");
    assert_eq!(migrate(&[]).code, 4);
    assert_eq!(migrate(&["--mark-applied"]).code, 0);
    assert_eq!(migrate(&[]).code, 0);
    assert_eq!(Conn::sqlite(db.beside("new.db").to_str().unwrap(), Default::default()).text(ROWS), "1");
}

/// Files hold this table, with these names in it.
#[test]
fn a_stored_record_still_counts() {
    let db = Db::new(canary_tests::Engine::Sqlite);
    let mut conn = db.with(include_str!("../fixtures/format-1/once.sql"));
    let script =
        "CREATE TABLE t (a int); INSERT INTO t VALUES (1);\n-- canary:once double\nUPDATE t SET a = a * 2";
    assert_eq!(conn.try_apply(script, json!({ "unprobed": "once" })).unwrap(), "up_to_date");
    assert_eq!(conn.text("SELECT count(*) FROM canary_migrations"), "2");
}
