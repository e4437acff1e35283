//! Rules and orphans that are as wide, as long or as many as the engines allow.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use canary_tests::{Conn, Db, Engine, Json, assert_fields, json};

canary_tests::on_every_engine!(
    a_rule_may_name_every_column_of_a_wide_table,
    a_table_may_have_hundreds_of_rules_and_a_list_thousands_of_values,
    orphans_may_have_hundreds_of_sources,
);

/// The checks get the ids `C0000`, `C0001` and so on.
fn install(conn: &mut Conn, mut checks: Vec<Json>) {
    for (number, check) in checks.iter_mut().enumerate() {
        check["id"] = format!("C{number:04}").into();
    }
    conn.call("canary_install", &[&json!({ "name": "large", "check": checks }).to_string()]);
}

fn a_rule_may_name_every_column_of_a_wide_table(db: &Db) {
    let columns: Vec<_> = (0..1500).map(|number| format!("c{number}")).collect();
    let ones = "1, ".repeat(columns.len() - 1);
    let mut conn = db.with(&format!(
        "CREATE TABLE wide ({} SMALLINT); INSERT INTO wide VALUES ({ones} 1), ({ones} 1), ({ones} 2), ({ones} NULL);
         CREATE TABLE parent AS SELECT * FROM wide WHERE c1499 = 1",
        columns.join(" SMALLINT, ")
    ));
    let checks = vec![
        json!({ "table": "wide", "not_null": columns }),
        json!({ "table": "wide", "unique": columns }),
        json!({ "table": "wide", "column": columns, "references": format!("parent({})", columns.join(", ")) }),
        json!({ "table": "wide", "holds": "c1499 = 1" }),
    ];
    install(&mut conn, checks);
    assert_eq!(conn.text("SELECT status, violations FROM canary_checks()"), "fail 1, fail 1, fail 1, fail 2");
    assert_fields!(conn.check("C0000"), { "status": "fail", "violations": 1, "examined": 4 });
}

fn a_table_may_have_hundreds_of_rules_and_a_list_thousands_of_values(db: &Db) {
    let mut conn = db.with("CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (7), (5000)");
    let mut checks = vec![json!({ "table": "t", "column": "n", "one_of": Vec::from_iter(0..5000) })];
    for number in 1..600 {
        checks.push(
            json!({ "table": "t", "holds": format!("n <> {number}"), "where": format!("n > -{number}") }),
        );
    }
    install(&mut conn, checks);
    let unusual = conn.text("SELECT id, status, violations FROM canary_checks() WHERE status <> 'pass'");
    assert_eq!(unusual, "C0000 fail 1, C0007 fail 1");
}

fn orphans_may_have_hundreds_of_sources(db: &Db) {
    let mut conn = db.with(
        "CREATE TABLE parent (id INTEGER); INSERT INTO parent VALUES (1);
         CREATE TABLE child (id INTEGER); INSERT INTO child VALUES (1), (2)",
    );
    let from = vec![json!({ "table": "child" }); 600];
    install(&mut conn, vec![json!({ "orphans": { "parent": "parent", "column": "id", "from": from } })]);
    assert_fields!(conn.check("C0000"), { "violations": 1, "sample.0.evidence.row_count": 600 });
}

/// The parent is a view that counts how often a row of it is read.
#[test]
fn on_sqlite_a_parent_without_an_index_is_not_read_for_each_child() {
    const ROWS: u32 = 1000;
    for (storage, setting) in [("", ""), ("WITHOUT ROWID", ""), ("", "PRAGMA automatic_index = off")] {
        let db = Db::new(Engine::Sqlite);
        let mut conn = db.with(&format!(
            "CREATE TABLE base (id INTEGER PRIMARY KEY, k TEXT) {storage};
             WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {ROWS}) INSERT INTO base SELECT i, i FROM n;
             CREATE TABLE child AS SELECT * FROM base; {setting}"
        ));
        let visits = Arc::new(AtomicU32::new(0));
        let counter = visits.clone();
        let visit = move |_: &rusqlite::functions::Context| Ok(counter.fetch_add(1, Ordering::Relaxed) + 1);
        conn.raw_sqlite().create_scalar_function("visit", 1, Default::default(), visit).unwrap();
        conn.exec("CREATE VIEW parent AS SELECT k FROM base WHERE visit(id)");
        let checks = vec![
            json!({ "orphans": { "parent": "parent", "column": "k", "from": [{ "table": "child" }] } }),
            json!({ "table": "child", "column": "k", "references": "parent(k)" }),
        ];
        install(&mut conn, checks);
        for id in ["C0000", "C0001"] {
            assert_eq!(conn.outcome(id), "pass null");
            assert_eq!(visits.swap(0, Ordering::Relaxed), ROWS, "{id} {storage} {setting}");
        }
    }
}
