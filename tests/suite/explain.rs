//! `canary_explain`: its query finds what the check finds, in a client that has no canary.

use canary_tests::{Conn, Db, Json, assert_fields, json, pick};

canary_tests::on_every_engine!(
    the_query_of_each_kind_has_a_row_for_each_violation,
    a_check_that_has_no_query_says_why
);

const SHOP: &str = "
    CREATE TABLE users (id INTEGER PRIMARY KEY, mail TEXT, state TEXT, n INTEGER);
    CREATE TABLE orders (id INTEGER PRIMARY KEY, user_id INTEGER, total INTEGER, at TIMESTAMP);
    INSERT INTO users VALUES (1, 'a', 'new', 2), (2, 'a', 'odd', 5), (3, NULL, NULL, 0);
    INSERT INTO orders VALUES (1, 1, 5, '2020-01-01'), (2, 1, -1, NULL), (3, 9, NULL, NULL), (4, 9, 70, NULL), (5, 2, 1, NULL)";

fn install(conn: &mut Conn, mut check: Json) {
    check["id"] = "T".into();
    let pack = json!({
        "name": "p",
        "params": { "most": 50 },
        "views": { "large": "SELECT * FROM orders WHERE total > :most" },
        "facts": { "seen": { "columns": { "id": "integer" } } },
        "check": [check],
    });
    conn.call("canary_install", &[&pack.to_string()]);
}

fn the_query_of_each_kind_has_a_row_for_each_violation(db: &Db) {
    let mut conn = db.with(SHOP);
    let counts = "SELECT user_id, count(*) FROM orders GROUP BY user_id";
    let mut cases = vec![
        (json!({ "query": "SELECT id FROM large -- the pack's view" }), "orders", 1),
        (json!({ "table": "orders", "holds": "total >= 0", "where": "id < 5" }), "orders", 2),
        (json!({ "table": "orders", "holds": "total >= 0", "min_rows": 9 }), "orders", 3),
        (json!({ "table": "users", "not_null": ["mail", "state"] }), "users", 1),
        (json!({ "table": "users", "unique": "mail" }), "users", 1),
        (json!({ "table": "users", "column": "state", "one_of": ["new"] }), "users", 2),
        (json!({ "table": "orders", "column": "user_id", "references": "users(id)" }), "orders users", 2),
        (json!({ "table": "users", "row_count": { "max": 2 } }), "users", 1),
        (json!({ "table": "users", "row_count": { "min": 3 } }), "users", 0),
        (json!({ "left": "SELECT id, n FROM users", "right": counts }), "orders users", 3),
        (json!({ "left": "SELECT mail, state FROM users", "right": "SELECT 'a', 'new'" }), "users", 2),
        (
            json!({ "orphans": { "parent": "users", "column": "id", "from": [{ "table": "orders", "column": "user_id" }] } }),
            "orders users",
            1,
        ),
    ];
    if !db.is_sqlite() {
        cases.push((json!({ "table": "orders", "column": "at", "fresh": "1h" }), "orders", 1));
        cases.push((json!({ "table": "orders", "column": "at", "fresh": "36500d" }), "orders", 0));
        cases.push((json!({ "query": "SELECT id FROM orders WHERE canary_age(at) > 60" }), "orders", 1));
    }
    for (check, reads, violations) in cases {
        install(&mut conn, check.clone());
        assert_eq!(conn.check("T")["violations"], violations, "{check}");
        let explained = conn.call("canary_explain", &["T"]);
        assert_eq!(explained["reads"], json!(Vec::from_iter(reads.split(' '))), "{check}");
        let sql = explained["sql"].as_str().unwrap_or_else(|| panic!("{explained}"));
        assert!(!sql.contains("canary_age("), "{sql}");
        assert_eq!(db.connect_bare().rows(sql).len(), violations, "{sql}");
    }
}

fn a_check_that_has_no_query_says_why(db: &Db) {
    let mut conn = db.with(SHOP);
    let mut cases = vec![
        (json!({ "needs": "seen", "query": "SELECT id FROM seen" }), "the fact seen"),
        (json!({ "queries": "SELECT 'SELECT 1'" }), "while it runs"),
        (json!({ "table": "gone", "not_null": "a" }), "gone"),
    ];
    if db.is_sqlite() {
        cases.push((json!({ "query": "SELECT id FROM orders WHERE canary_age(at) > 60" }), "canary_age"));
    }
    for (check, expected) in cases {
        install(&mut conn, check);
        let explained = conn.call("canary_explain", &["T"]);
        assert_fields!(explained, { "sql": null });
        assert!(pick(&explained, "why_no_sql").contains(expected), "{explained}");
    }
}
