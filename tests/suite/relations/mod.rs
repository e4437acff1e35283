//! Which relations a check reads: facts, views or tables.

mod proofs;
mod temporary;

use canary_tests::{Conn, Db, Engine, Json, json, literal};

canary_tests::on_every_engine!(
    an_unlisted_fact_is_an_error_however_it_is_read,
    an_unlisted_fact_spoils_only_the_rules_that_read_it,
    a_name_that_is_not_the_fact_needs_no_listing,
    a_column_may_be_named_like_one_of_canarys_calls,
    a_query_that_is_not_understood_runs_in_full_and_is_not_proven,
    a_query_that_is_not_understood_never_reads_a_table_in_place_of_a_fact,
    no_view_is_taken_for_the_relation_that_holds_a_fact,
    the_table_that_holds_an_unlisted_fact_may_be_read,
    a_rules_evidence_has_only_the_columns_that_its_condition_reads,
);

/// `stock` is also a fact of [`install`]'s pack. Order 1 and user 1 are the only real rows.
fn shop(db: &Db) -> Conn {
    db.with(
        "CREATE TABLE orders (id INTEGER PRIMARY KEY); INSERT INTO orders VALUES (1);
         CREATE TABLE users (id INTEGER PRIMARY KEY); INSERT INTO users VALUES (1);
         CREATE TABLE stock (item INTEGER)",
    )
}

/// Installs a pack with these checks.
fn install_all(conn: &mut Conn, checks: Json) {
    let pack = json!({
        "name": "shop",
        "facts": {
            "stock": { "columns": { "item": "integer" } },
            "reserve": { "columns": { "item": "integer" }, "default": "SELECT item FROM stock" },
        },
        "views": {
            "stocked": "SELECT item FROM stock",
            "restocked": "SELECT item FROM orders, stocked",
            "ordered": "SELECT id FROM orders",
            "reordered": "SELECT id FROM ordered",
            "far_users": { "sqlite": "SELECT id FROM main.users", "postgres": "SELECT id FROM public.users" },
        },
        "check": checks,
    });
    conn.call("canary_install", &[&pack.to_string()]);
}

/// Installs a pack whose only check, `C`, has these fields.
fn install(conn: &mut Conn, fields: &Json) {
    install_all(conn, json!([with(fields, "id", json!("C"))]));
}

fn with(fields: &Json, name: &str, value: Json) -> Json {
    let mut fields = fields.clone();
    fields[name] = value;
    fields
}

fn queries(texts: &[&str]) -> Vec<Json> {
    texts.iter().map(|text| json!({ "query": text })).collect()
}

/// The verdict of `C` when the call supplies item 1 as `stock`.
fn judge_with_stock(conn: &mut Conn) -> Json {
    conn.call("canary_check", &["C", r#"{"facts": {"stock": [{"item": 1}]}}"#])
}

struct Proof {
    ok: bool,
    detail: String,
}

/// Installs `C` with this example, and proves it.
fn prove(conn: &mut Conn, fields: &Json, example: &Json) -> Proof {
    install(conn, &with(fields, "example", json!([with(example, "name", json!("it"))])));
    let ok = conn.text("SELECT count(*) FROM canary_prove('C') WHERE example = 'it' AND ok") == "1";
    Proof { ok, detail: conn.text("SELECT detail FROM canary_prove('C') WHERE example = 'it'") }
}

#[track_caller]
fn assert_proven(conn: &mut Conn, fields: &Json, example: &Json) {
    let proof = prove(conn, fields, example);
    assert!(proof.ok, "{fields} on {example}: {}", proof.detail);
}

#[track_caller]
fn assert_refused(conn: &mut Conn, fields: &Json, example: &Json, cause: &str) {
    let proof = prove(conn, fields, example);
    assert!(!proof.ok, "{fields} on {example}: {}", proof.detail);
    assert!(proof.detail.contains(cause), "{fields} on {example}: {}", proof.detail);
}

#[track_caller]
fn assert_stock_is_unlisted(verdict: &Json, context: &Json) {
    assert_eq!(verdict["status"], "error", "{context}: {verdict}");
    let message = verdict["message"].as_str().unwrap();
    assert!(message.contains(r#"the fact "stock", but `needs` doesn't list it"#), "{context}: {message}");
}

fn an_unlisted_fact_is_an_error_however_it_is_read(db: &Db) {
    let mut conn = shop(db);
    let mut checks = queries(&[
        "SELECT id FROM orders, stock",
        "SELECT id FROM orders o,\t/* FROM users */ STOCK -- s\n s",
        r#"SELECT id FROM orders JOIN "stock" ON item = id"#,
        "SELECT id FROM orders CROSS JOIN (stock CROSS JOIN (SELECT 1 AS one) AS one)",
        "SELECT id FROM orders WHERE EXISTS (SELECT 1 FROM users, stock)",
        "SELECT item FROM stocked",
        "SELECT item FROM restocked",
        "SELECT item FROM stock UNION ALL SELECT item FROM (WITH stock AS (SELECT 1 AS item) SELECT * FROM stock) s WHERE item = 0",
    ]);
    checks.extend(queries(db.pick::<&[&str]>(
        &[
            "SELECT id FROM orders WHERE id IN stock",
            "SELECT id FROM orders, 'Stock'",
            "SELECT item FROM [stock]",
        ],
        &["TABLE stock", "SELECT id FROM orders WHERE id IN (TABLE stock)", "SELECT item FROM ONLY stock"],
    )));
    checks.extend([
        json!({ "left": "SELECT id FROM orders WHERE id = 0", "right": "SELECT item FROM users, stock" }),
        json!({ "table": "stock", "holds": "item = 0" }),
        json!({ "table": "orders", "holds": "NOT EXISTS (SELECT 1 FROM users, stock)" }),
        json!({ "table": "restocked", "holds": "item = 0" }),
        json!({ "queries": "SELECT 'SELECT item FROM stock'" }),
        json!({ "orphans": { "parent": "users", "column": "id", "from": [
            { "table": "stock", "column": "item", "id": "item", "optional": true, "where": "item > 1" },
            { "table": "orders" },
        ] }, "blind_if": { "stocked": "SELECT 1 FROM stock" } }),
    ]);
    for fields in checks {
        install(&mut conn, &fields);
        assert_stock_is_unlisted(&judge_with_stock(&mut conn), &fields);

        install(&mut conn, &with(&fields, "needs", json!("stock")));
        let expected = if fields.get("blind_if").is_some() { "blind" } else { "fail" };
        assert_eq!(judge_with_stock(&mut conn)["status"], expected, "{fields}");
    }

    let witnesses = json!({ "w": { "fact": "reserve", "column": "item" } });
    for fields in [
        json!({ "query": "SELECT item FROM reserve", "needs": "reserve" }),
        json!({ "observer": { "roster": "SELECT 1 FROM stock", "witnesses": witnesses } }),
    ] {
        install(&mut conn, &fields);
        assert_stock_is_unlisted(&judge_with_stock(&mut conn), &fields);
    }
}

fn an_unlisted_fact_spoils_only_the_rules_that_read_it(db: &Db) {
    let mut conn = shop(db);
    let condition = "NOT EXISTS (SELECT 1 FROM users, stock)";
    let pack = json!({ "name": "p", "facts": { "stock": { "columns": { "item": "integer" } } }, "check": [
        { "id": "B", "table": "orders", "holds": condition },
        { "id": "C", "table": "orders", "not_null": "id" },
    ] });
    conn.call("canary_install", &[&pack.to_string()]);
    // Outside the pack, `stock` is the table.
    let outside = json!({ "table": "orders", "holds": condition }).to_string();
    conn.exec(&format!("SELECT canary_define('A', NULL, {})", literal(&outside)));
    assert_eq!(
        conn.rows("SELECT id, status FROM canary_checks()"),
        [["A", "pass"], ["B", "error"], ["C", "pass"]]
    );
}

fn a_name_that_is_not_the_fact_needs_no_listing(db: &Db) {
    let mut conn = shop(db);
    let by_schema =
        format!("SELECT id FROM orders LEFT JOIN {}.stock ON item = id", db.pick("main", "public"));
    for fields in queries(&[
        "SELECT id, id AS stock FROM orders",
        "SELECT stock.id FROM users, orders stock",
        "SELECT id, 'FROM stock' AS words FROM orders -- JOIN stock",
        "WITH stock AS (SELECT 1 AS item) SELECT id FROM orders, stock",
        "WITH stock(item) AS (SELECT 1) SELECT item FROM stock",
        "WITH stocked AS (SELECT 1 AS item) SELECT item FROM stocked",
        "SELECT id, restocked FROM (SELECT id, 1 AS restocked FROM reordered) AS renamed",
        &by_schema,
    ]) {
        install(&mut conn, &fields);
        let verdict = judge_with_stock(&mut conn);
        assert_eq!(verdict["status"], "fail", "{fields}: {verdict}");
        assert_eq!(verdict["violations"], 1, "{fields}");
    }
}

fn a_column_may_be_named_like_one_of_canarys_calls(db: &Db) {
    let mut conn =
        db.with("CREATE TABLE hosts (id INTEGER, canary_status TEXT); INSERT INTO hosts VALUES (1, 'down')");
    let mut checks = queries(&[
        "SELECT id, canary_status FROM hosts",
        "SELECT id, (canary_status) FROM hosts ORDER BY id, canary_status",
        "SELECT canary_history.id FROM hosts AS canary_history",
        "WITH canary_alerts(id) AS (SELECT id FROM hosts) SELECT id FROM canary_alerts",
    ]);
    checks.push(json!({ "table": "hosts", "holds": "coalesce(NULL, canary_status) = 'up'" }));
    for fields in checks {
        install(&mut conn, &fields);
        let verdict = conn.check("C");
        assert_eq!(verdict["status"], "fail", "{fields}: {verdict}");
    }
    for query in ["SELECT 1 FROM hosts, canary_status", "SELECT 1 FROM hosts, canary_checks() WHERE 1 = 0"] {
        install(&mut conn, &json!({ "query": query }));
        assert_eq!(conn.check("C")["reason"], "nested_call", "{query}");
    }
}

/// A true condition that the engine accepts, and that is too deep for canary's grammar.
fn beyond_the_grammar(db: &Db) -> String {
    format!("1{} = 1", db.pick(" COLLATE BINARY", " + 0").repeat(2600))
}

fn a_query_that_is_not_understood_runs_in_full_and_is_not_proven(db: &Db) {
    let mut conn = shop(db);
    conn.exec("CREATE TEMP TABLE orders (id INTEGER); CREATE TEMP TABLE item (id INTEGER)");
    let query = format!("SELECT id, item AS reserve FROM reordered, stock\nWHERE {}", beyond_the_grammar(db));
    let fields = json!({ "query": query, "needs": "stock" });
    install(&mut conn, &fields);
    let verdict = judge_with_stock(&mut conn);
    assert_eq!(verdict["status"], "fail", "{verdict}");

    let example = json!({ "expect": "fail", "rows": { "orders": [{ "id": 1 }], "stock": [{ "item": 1 }] } });
    let proof = prove(&mut conn, &fields, &example);
    assert!(!proof.ok);
    assert!(proof.detail.contains("can't be proven"), "{}", proof.detail);
    assert!(proof.detail.contains("at line 2, column"), "{}", proof.detail);
}

fn a_query_that_is_not_understood_never_reads_a_table_in_place_of_a_fact(db: &Db) {
    let mut conn = shop(db);
    let condition = beyond_the_grammar(db);
    install(&mut conn, &json!({ "query": format!("SELECT id FROM orders, stock WHERE {condition}") }));
    assert_stock_is_unlisted(&judge_with_stock(&mut conn), &json!("not understood"));

    conn.exec("DROP TABLE stock");
    assert_eq!(judge_with_stock(&mut conn)["status"], "blind");
    install(&mut conn, &json!({ "query": format!("SELECT id AS stock FROM orders WHERE {condition}") }));
    assert_eq!(judge_with_stock(&mut conn)["status"], "fail");
}

#[test]
fn a_name_with_unicode_escapes_means_the_fact_too() {
    let db = Db::new(Engine::Postgres);
    let mut conn = shop(&db);
    for name in [r#"U&"st\006Fck""#, r#"u&"st!006Fck" UESCAPE '!'"#] {
        let fields = json!({ "query": format!("SELECT item FROM {name}") });
        install(&mut conn, &fields);
        assert_stock_is_unlisted(&judge_with_stock(&mut conn), &fields);
        install(&mut conn, &with(&fields, "needs", json!("stock")));
        assert_eq!(judge_with_stock(&mut conn)["status"], "fail", "{name}");
    }
}

fn the_table_that_holds_an_unlisted_fact_may_be_read(db: &Db) {
    let mut conn = shop(db);
    conn.exec("INSERT INTO stock VALUES (1)");
    let columns = json!({ "item": "integer" });
    let pack = json!({
        "name": "shop",
        "facts": {
            "stock": { "columns": columns, "relation": "stock" },
            "reserve": { "columns": columns, "default": "SELECT item FROM stock" },
        },
        "check": [{ "id": "C", "needs": "reserve", "query": "SELECT item FROM reserve" }],
    });
    conn.call("canary_install", &[&pack.to_string()]);
    assert_eq!(conn.check("C")["status"], "fail");
    assert_stock_is_unlisted(&judge_with_stock(&mut conn), &json!("supplied by the call"));
}

fn no_view_is_taken_for_the_relation_that_holds_a_fact(db: &Db) {
    let mut conn = shop(db);
    let pack = json!({
        "name": "shop",
        "facts": { "placed": { "columns": { "id": "integer" }, "relation": "orders" } },
        "views": { "orders": "SELECT 1 AS id WHERE 1 = 0", "recent": "SELECT id FROM placed" },
        "check": [{ "id": "C", "needs": "placed", "query": "SELECT id FROM recent EXCEPT SELECT id FROM orders" }],
    });
    conn.call("canary_install", &[&pack.to_string()]);
    assert_eq!(conn.check("C")["status"], "fail");
}

fn a_rules_evidence_has_only_the_columns_that_its_condition_reads(db: &Db) {
    let mut conn = shop(db);
    conn.exec(
        "CREATE TABLE cards (id INTEGER PRIMARY KEY, owner INTEGER, length TEXT, item TEXT, pin TEXT);
         INSERT INTO cards VALUES (1, 2, 'private', 'private', 'private');
         CREATE TABLE owners (id INTEGER, item TEXT)",
    );
    let holds = "owner IN (SELECT o.id FROM owners o WHERE length(o.item) > 0) -- pin";
    install(&mut conn, &json!({ "table": "cards", "holds": holds }));
    assert_eq!(conn.check("C")["sample"][0]["evidence"], json!({ "id": 1, "owner": 2 }));
}
