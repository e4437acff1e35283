//! Errors that teach: a misspelt name gets the nearest one, and an error in a pack its line and its check.

use canary_tests::{Db, Json, assert_fields, json};

canary_tests::on_every_engine!(
    a_verdict_names_the_table_or_column_that_was_meant,
    nothing_is_suggested_that_is_far_or_out_of_scope,
    an_unknown_key_names_the_nearest,
    an_error_in_a_pack_gives_its_line_and_its_check,
);

const SHOP: &str = r#"
    CREATE TABLE customers (id INTEGER PRIMARY KEY, email TEXT, "signedUp" TEXT);
    CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, total INTEGER);
    INSERT INTO orders VALUES (1, 1, 1)"#;

/// The verdict of a check with these fields, in a pack that has a view and a fact.
fn verdict(db: &Db, mut check: Json) -> Json {
    check["id"] = "C".into();
    let pack = json!({
        "name": "p",
        "views": { "large": "SELECT id, total AS cents FROM orders", "every_order": "SELECT * FROM orders" },
        "facts": { "stock": { "columns": { "amount": "integer" }, "default": "SELECT 1 AS amount" } },
        "check": [check],
    });
    db.connect().call("canary_check", &["C", &json!({ "pack": pack.to_string() }).to_string()])
}

fn a_verdict_names_the_table_or_column_that_was_meant(db: &Db) {
    db.with(SHOP);
    let orphans = |parent, table, column| json!({ "orphans": { "parent": parent, "column": "id", "from": [{ "table": table, "column": column }] } });
    let qualified = format!("SELECT id FROM {}.ordres", db.pick("main", "public"));
    let tables = [
        (json!({ "query": "SELECT id FROM ordres" }), "orders"),
        (json!({ "query": qualified }), "orders"),
        (json!({ "query": "SELECT id FROM larg" }), "large"),
        (json!({ "queries": "SELECT 'SELECT 1 FROM customer'" }), "customers"),
        (json!({ "table": "order", "not_null": "id" }), "orders"),
        (json!({ "table": "orders", "column": "customer_id", "references": "custmers(id)" }), "customers"),
        (orphans("customer", "orders", "customer_id"), "customers"),
        (orphans("customers", "oders", "customer_id"), "orders"),
    ];
    let columns = [
        (json!({ "query": "SELECT id FROM orders WHERE totl < 0" }), "total"),
        (
            json!({ "query": "SELECT c.emial FROM orders o JOIN customers c ON c.id = o.customer_id" }),
            "email",
        ),
        (json!({ "query": "SELECT 1 FROM orders JOIN customers USING (id) WHERE emial = ''" }), "email"),
        (json!({ "query": "SELECT cent FROM large" }), "cents"),
        (json!({ "query": "SELECT totl FROM every_order" }), "total"),
        (json!({ "query": "SELECT amont FROM stock", "needs": "stock" }), "amount"),
        (json!({ "query": "SELECT signed_up FROM customers" }), db.pick("signedup", "signedUp")),
        (
            json!({ "query": "SELECT 1 WHERE 1 = 0", "blind_if": { "odd": "SELECT totl FROM orders" } }),
            "total",
        ),
        (json!({ "left": "SELECT id, totl FROM orders", "right": "SELECT 1, 1" }), "total"),
        (json!({ "left": "SELECT 1, 1", "right": "SELECT id, totl FROM orders" }), "total"),
        (json!({ "table": "orders", "holds": "totl > 0" }), "total"),
        (json!({ "table": "orders", "not_null": "totl" }), "total"),
        (json!({ "table": "orders", "unique": "totl" }), "total"),
        (json!({ "table": "orders", "not_null": "id", "where": "totl > 0" }), "total"),
        (json!({ "table": "orders", "holds": "total < 0", "key": "customerid" }), "customer_id"),
        (json!({ "table": "orders", "column": "id", "references": "customers(emial)" }), "email"),
        (orphans("customers", "orders", "costumer_id"), "customer_id"),
    ];
    let key = [(json!({ "query": "SELECT id, total FROM orders", "key": "totl" }), "total")];
    for (cases, status, reason) in [
        (&tables[..], "blind", "missing_table"),
        (&columns, "blind", "missing_column"),
        (&key, "error", "bad_result"),
    ] {
        for (check, meant) in cases {
            let verdict = verdict(db, check.clone());
            let message = verdict["message"].as_str().unwrap();
            assert_eq!(message.matches("did you mean").count(), 1, "{check}: {message}");
            assert!(message.contains(&format!("; did you mean {meant:?}?")), "{check}: {message}");
            assert_fields!(verdict, { "status": status, "reason": reason });
        }
    }
    if !db.is_sqlite() {
        let message =
            verdict(db, json!({ "query": "SELECT signedUp FROM customers" }))["message"].to_string();
        assert!(message.contains("needs double quotes"), "{message}");
    }
}

fn nothing_is_suggested_that_is_far_or_out_of_scope(db: &Db) {
    db.with(SHOP);
    for query in [
        "SELECT id FROM invoices",
        "SELECT weight FROM orders",
        "SELECT o.emial FROM orders o JOIN customers c ON c.id = o.customer_id",
    ] {
        let verdict = verdict(db, json!({ "query": query }));
        assert!(!verdict["message"].to_string().contains("did you mean"), "{verdict}");
        assert_fields!(verdict, { "status": "blind" });
    }
}

fn an_unknown_key_names_the_nearest(db: &Db) {
    let mut conn = db.connect();
    let pack = |rest: &str| format!("name = 'p'\n[[check]]\nid = 'A'\n{rest}");
    let cases = [
        ("canary_install", vec!["nmae = 'p'".into()], "name"),
        ("canary_install", vec![pack("qeury = 'SELECT 1'")], "query"),
        ("canary_install", vec![pack("severity = 'critcal'")], "critical"),
        ("canary_install", vec![pack("query.postgresql = 'SELECT 1'")], "postgres"),
        ("canary_install", vec![pack("orphans.from = [{ tabel = 't' }]")], "table"),
        ("canary_install", vec![pack("example = [{ expected = 'fail' }]")], "expect"),
        ("canary_install", vec![pack("[facts.f]\ncolums = {}")], "columns"),
        ("canary_install", vec![r#"{"name": "p", "check": [{"runbok": ""}]}"#.into()], "runbook"),
        ("canary_define", vec!["A".into(), "SELECT 1".into(), r#"{"severty": "minor"}"#.into()], "severity"),
        ("canary_check", vec!["A".into(), r#"{"timeout": 1}"#.into()], "timeout_ms"),
        ("migrate_if_needed", vec!["SELECT 1".into(), r#"{"aply": true}"#.into()], "apply"),
    ];
    for (function, args, meant) in cases {
        let args: Vec<_> = args.iter().map(String::as_str).collect();
        let message = conn.try_call(function, &args).unwrap_err().message;
        assert!(message.contains(&format!("; did you mean {meant:?}?")), "{message}");
    }
    let far = conn.try_call("canary_install", &[&pack("zzz = 1")]).unwrap_err().message;
    assert!(far.contains("expected one of `id`, `name`"), "{far}");
}

fn an_error_in_a_pack_gives_its_line_and_its_check(db: &Db) {
    let mut conn = db.connect();
    let other_engine = db.pick("postgres", "sqlite");
    // The second check begins on line 11, and its id is on line 12.
    let head = format!(
        "name = 'p'\n[[check]]\nid = 'other'\nonly = '{other_engine}'\nquery = '''\nSELECT 1\n'''\n\
         [[check]]\nid = 'A'\nquery = 'SELECT 1'\n[[check]]\n"
    );
    let cases = [
        ("id = 'B'\nqeury = 'SELECT 1'", "B", 13),
        ("id = 'B'\nquery = 'SELECT 1", "B", 13),
        ("severity = 3\nid = 'B'", "B", 12),
        ("id = 'B'\nname = ''\nquery = 'SELECT 1; SELECT 2'", "B", 14),
        ("id = 'B'\nleft = 'SELECT 1'\nright = ''", "B", 14),
        ("id = 'B'\nholds = 'a > 0'", "B", 11),
        ("id = 'B'\ntable = 't'\nholds = 'a > 0) OR (1'", "B", 14),
        ("id = 'B'\nquery = 'SELECT 1'\nneeds = ['stock']", "B", 14),
        ("id = 'B'\nquery = 'SELECT 1'\n[check.blind_if]\nodd = ''", "B", 15),
        ("query = 'SELECT 2'\nid = 'a'", "a", 13),
    ];
    for (rest, id, line) in cases {
        for line_break in ["\n", "\r\n"] {
            let pack = format!("{head}{rest}\n").replace('\n', line_break);
            let message = conn.try_call("canary_install", &[&pack]).unwrap_err().message;
            assert!(message.contains(&format!("on line {line}")), "{rest}: {message}");
            assert!(message.contains(&format!("{id:?}")), "{rest}: {message}");
        }
    }
    let in_a_view = format!("{head}id = 'B'\nquery = 'SELECT 1'\n[views]\nv = ''");
    let message = conn.try_call("canary_install", &[&in_a_view]).unwrap_err().message;
    assert!(message.contains("on line 15: view v"), "{message}");

    for (field, expected) in [("query", r#"on line 3: check "J""#), ("qeury", r#"(in check "J")"#)] {
        let pack = format!("{{\"name\": \"p\", \"check\": [\n{{\"id\": \"J\",\n\"{field}\": \"\"}}]}}");
        let message = conn.try_call("canary_install", &[&pack]).unwrap_err().message;
        assert!(message.contains(expected), "{message}");
        assert!(message.contains("line 3"), "{message}");
    }
}
