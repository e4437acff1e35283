//! The ways in which SQLite keeps a write from its triggers, or reads a value otherwise.

use canary_tests::invariants::{enforce, track, writer};
use canary_tests::{Db, Engine, assert_fields, json};

use super::{UNBALANCED, cycle, how, judge, tracked_ledger};

#[test]
fn a_temporary_table_stands_in_for_nothing() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = tracked_ledger(&db);
    conn.exec(&format!("{UNBALANCED}; CREATE TEMP TABLE entries (txn, amount)"));
    assert_eq!(how(&cycle(&mut conn, "ledger")), "fail recheck_failed");
}

#[test]
fn a_key_that_is_not_utf8_is_not_lost() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = tracked_ledger(&db);
    conn.exec("INSERT INTO entries (txn, amount) VALUES (CAST(x'ff' AS TEXT), 1)");
    cycle(&mut conn, "ledger");
    conn.call("canary_run", &[r#"{"full": true}"#]);
    assert_eq!(how(&judge(&mut conn, "ledger")), "fail recheck_failed");
}

#[test]
fn a_write_that_another_trigger_cuts_short_is_noted() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = tracked_ledger(&db);
    conn.exec("CREATE TABLE log (k UNIQUE ON CONFLICT FAIL); INSERT INTO log VALUES (1)");
    for event in ["INSERT", "UPDATE", "DELETE"] {
        conn.exec(&format!(
            "CREATE TRIGGER log_{event} AFTER {event} ON entries BEGIN INSERT INTO log VALUES (1); END"
        ));
    }
    cycle(&mut conn, "ledger");
    for (write, violations) in [
        (UNBALANCED, 1),
        ("UPDATE entries SET txn = 9 WHERE id = 1", 3),
        ("DELETE FROM entries WHERE id = 2", 2),
    ] {
        writer(&db).fails(write);
        assert_fields!(cycle(&mut conn, "ledger"), { "evaluation": "incremental", "violations": violations });
    }
}

#[test]
fn a_key_that_sqlite_fills_in_is_noted() {
    for (declared, write) in [
        ("k INTEGER PRIMARY KEY", "INSERT INTO t (v) VALUES (1)"),
        ("k NOT NULL DEFAULT 3", "REPLACE INTO t (k, v) VALUES (NULL, 1)"),
        ("k AS (v + 1)", "INSERT INTO t (v) VALUES (1)"),
        ("k TEXT", "INSERT INTO t (k, v) VALUES (1, 1)"),
    ] {
        let db = Db::new(Engine::Sqlite);
        let mut conn = db.with(&format!("CREATE TABLE t ({declared}, v)"));
        track(&mut conn, json!({ "id": "T", "query": "SELECT k FROM t WHERE v > 0" })).unwrap();
        cycle(&mut conn, "T");
        writer(&db).exec(write);
        assert_eq!(how(&judge(&mut conn, "T")), "fail 1", "{declared}");
    }
}

#[test]
fn an_index_on_an_expression_refuses_no_row_that_it_leaves_out() {
    for install in [track, enforce] {
        let db = Db::new(Engine::Sqlite);
        let mut conn = db.with(
            r#"CREATE TABLE t (id INTEGER PRIMARY KEY, j); INSERT INTO t VALUES (1, '{"a": 1}');
               CREATE UNIQUE INDEX one ON t (json_extract(j, '$.a')) WHERE json_valid(t.j)"#,
        );
        install(&mut conn, json!({ "id": "T", "query": "SELECT id FROM t WHERE j IS NULL" })).unwrap();
        writer(&db).exec("INSERT INTO t VALUES (2, 'plain')");
    }
}

#[test]
fn the_setting_of_like_counts() {
    for condition in ["s NOT LIKE 'ok'", "is_odd"] {
        let db = Db::new(Engine::Sqlite);
        let mut conn = db.with(
            "CREATE TABLE t (id INTEGER PRIMARY KEY, s, is_odd AS (s NOT LIKE 'ok')); INSERT INTO t VALUES (1, 'OK')",
        );
        track(&mut conn, json!({ "id": "T", "query": format!("SELECT id FROM t WHERE {condition}") }))
            .unwrap();
        cycle(&mut conn, "T");
        conn.exec("PRAGMA case_sensitive_like = ON");
        assert_eq!(how(&judge(&mut conn, "T")), "fail changed", "{condition}");
    }
}
