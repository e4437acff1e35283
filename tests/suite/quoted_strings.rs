//! SQLite takes a misspelt "name" in a stored view for a string. No check passes on that in silence.

use canary_tests::{Conn, Db, Engine, assert_fields, json};

const TYPO: &str = r#"the view bad reads "stat" as a string, since no column has that name"#;

fn with_a_typo(db: &Db) -> Conn {
    db.with(
        r#"CREATE TABLE t (id INTEGER, status TEXT); INSERT INTO t VALUES (1, 'bad');
           CREATE VIEW bad AS SELECT id FROM t WHERE "stat" = 'bad'"#,
    )
}

#[test]
fn a_typo_in_a_view_makes_its_readers_blind_however_they_reach_it() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = with_a_typo(&db);
    conn.exec("CREATE VIEW Above AS SELECT * FROM t WHERE id IN (SELECT id FROM BAD)");
    for source in ["bad", "main.bad", "above"] {
        conn.call("canary_define", &["T", &format!("SELECT id FROM {source}")]);
        assert_fields!(conn.check("T"), { "status": "blind", "reason": "missing_column", "message": TYPO });
    }
    conn.exec(
        r#"CREATE TEMP VIEW passing AS SELECT * FROM above; ATTACH ':memory:' AS "Side";
           CREATE TABLE side.t (state); CREATE VIEW side.far AS SELECT 1 AS id FROM t WHERE "status" = 'bad'"#,
    );
    for source in ["bad", "passing", "far", "side.far"] {
        assert_eq!(conn.try_out(&format!("SELECT id FROM {source}")), "blind missing_column", "{source}");
    }
    assert_eq!(conn.try_out("WITH bad AS (SELECT 1 AS id WHERE 0) SELECT id FROM bad"), "pass null");
    assert_eq!(conn.try_out("SELECT id FROM bad UNION SELECT id FROM t"), "fail null");
}

#[test]
fn every_kind_of_check_heeds_a_typo_until_the_view_is_mended() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = with_a_typo(&db);
    let pack = json!({
        "name": "p",
        "facts": { "held": { "columns": { "id": "integer" }, "relation": "bad" } },
        "views": { "own": "SELECT * FROM bad" },
        "check": [
            { "id": "a", "table": "bad", "not_null": "id" },
            { "id": "b", "table": "bad", "holds": "id > 0" },
            { "id": "c", "needs": "held", "query": "SELECT id FROM held WHERE id < 0" },
            { "id": "d", "left": "SELECT id FROM own", "right": "SELECT id FROM own WHERE id > 0" },
            { "id": "e", "queries": "SELECT 'SELECT id FROM bad WHERE id < 0'" },
            { "id": "f", "orphans": { "parent": "t", "column": "id", "from": [{ "table": "bad", "column": "id" }] } },
        ],
    });
    conn.call("canary_install", &[&pack.to_string()]);
    let outcomes = "SELECT status, reason, count(*) FROM canary_checks() GROUP BY 1, 2";
    assert_eq!(conn.text(outcomes), "blind missing_column 6");
    conn.exec(r#"DROP VIEW bad; CREATE VIEW bad AS SELECT "id" FROM "t" WHERE "status" = 'bad'"#);
    assert_eq!(conn.text(outcomes), "pass NULL 6");
    assert_fields!(conn.check("c"), { "message": "no violations" });
    conn.exec("PRAGMA legacy_alter_table = on; DROP TABLE t; CREATE TABLE t (id INTEGER, state TEXT)");
    assert_eq!(conn.text(outcomes), "blind missing_column 6");
}

#[test]
fn a_string_that_may_be_meant_is_only_noted() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = with_a_typo(&db);
    conn.exec(r#"CREATE VIEW meant AS SELECT id FROM t WHERE status = "bad""#);
    conn.call("canary_define", &["T", "SELECT id FROM meant"]);
    assert_fields!(conn.check("T"), { "status": "fail", "message": "1 violation" });
    conn.exec("DELETE FROM t");
    assert_fields!(conn.check("T"), {
        "status": "pass",
        "message": r#"no violations; the view meant reads "bad" as a string, since no column has that name"#,
    });
}

#[test]
fn a_view_that_mixes_its_quotes_is_blind_only_by_a_word_that_is_nearly_a_column() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with(
        r#"CREATE TABLE t (id INTEGER, parent INTEGER, status TEXT); INSERT INTO t VALUES (1, 1, 'ok');
           CREATE VIEW mixed AS SELECT "id" FROM t WHERE status = 'lost' OR "status" = "bad";
           CREATE VIEW slipped AS SELECT "id" FROM t WHERE status = 'ok' AND "id" = "parnt";
           CREATE VIEW constant AS SELECT "id" FROM t WHERE "stat" = 'ok' OR "status" = "bad""#,
    );
    conn.call("canary_define", &["T", "SELECT id FROM mixed"]);
    assert_fields!(conn.check("T"), {
        "status": "pass",
        "message": r#"no violations; the view mixed reads "bad" as a string, since no column has that name"#,
    });
    assert_eq!(conn.try_out("SELECT id FROM slipped"), "blind missing_column");
    assert_eq!(conn.try_out("SELECT id FROM constant"), "blind missing_column");
}
