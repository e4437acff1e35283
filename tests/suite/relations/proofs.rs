//! A proof reads an example's rows in place of every real table, or is refused.

use super::*;

canary_tests::on_every_engine!(
    a_proof_refuses_a_table_that_is_named_with_its_schema,
    a_proof_reads_the_examples_rows_however_the_table_is_named,
    an_example_for_a_relation_that_is_not_read_fails,
    an_example_may_describe_what_only_some_runs_read,
);

fn a_proof_refuses_a_table_that_is_named_with_its_schema(db: &Db) {
    let mut conn = shop(db);
    let users = db.pick("main.users", "public.users");
    let mut checks = queries(&[
        &format!("SELECT o.id FROM orders o, {users} u"),
        &format!("SELECT o.id FROM orders o CROSS JOIN ({users} u CROSS JOIN ordered)"),
        &format!("SELECT id FROM orders WHERE id IN {}", db.pick("main.users", "(TABLE public.users)")),
        &format!("WITH users AS (SELECT 0) SELECT o.id FROM orders o, {users}"),
        "SELECT o.id FROM orders o, far_users",
    ]);
    checks.extend([
        json!({ "left": "SELECT id FROM orders", "right": format!("SELECT u.id + 1 FROM orders, {users} u") }),
        json!({ "table": "orders", "column": "id", "references": format!("{users}(id)") }),
        json!({ "queries": format!("SELECT 'SELECT 1 FROM orders, {users}'") }),
        json!({ "observer": {
            "roster": format!("SELECT 1 FROM orders, {users}"),
            "witnesses": { "w": { "fact": "stock", "column": "item" } },
        } }),
    ]);
    for fields in checks {
        // A refusal is no verdict, so it can't be what an example expects.
        for expect in ["fail", "error"] {
            let example = json!({ "expect": expect, "rows": { "orders": [{ "id": 1 }] } });
            assert_refused(
                &mut conn,
                &fields,
                &example,
                &format!("with its schema, which an example can't stand in for: {users}"),
            );
        }
    }
}

fn a_proof_reads_the_examples_rows_however_the_table_is_named(db: &Db) {
    let mut conn = shop(db);
    let mut checks = queries(&[
        "SELECT id\n\tFROM\torders",
        "SELECT id FROM\r\n/* users */ORDERS",
        r#"SELECT id FROM "orders""#,
        "SELECT o.id FROM (SELECT 1) AS one, orders o",
        "SELECT o.id FROM (orders o LEFT JOIN users u ON u.id = o.id)",
        "SELECT id FROM reordered",
        "WITH users AS (SELECT id FROM orders) SELECT id FROM users",
        "WITH orders AS (SELECT id FROM ordered) SELECT id FROM orders",
        "SELECT o.id FROM orders o WHERE o.id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM users)",
    ]);
    checks.extend(queries(db.pick::<&[&str]>(
        &[
            "SELECT column1 FROM (VALUES (1), (7), (8)) WHERE column1 IN orders",
            "SELECT o.id FROM json_each('[1]'), 'Orders' o",
            "SELECT o.id FROM main.json_each('[1]'), [orders] o",
        ],
        &[
            "TABLE orders",
            "SELECT id FROM ONLY orders",
            "SELECT o.id FROM pg_catalog.generate_series(1, 1), orders o WHERE 0 IS DISTINCT FROM o.id",
        ],
    )));
    checks.extend([
        json!({ "left": "SELECT id FROM\tusers", "right": "SELECT id FROM\torders" }),
        json!({ "table": "Orders", "column": "id", "references": "users(id)" }),
    ]);
    for fields in checks {
        for name in ["orders", "Orders"] {
            let example =
                json!({ "expect": "fail", "violations": 2, "rows": { name: [{ "id": 7 }, { "id": 8 }] } });
            assert_proven(&mut conn, &fields, &example);
        }
        assert_proven(&mut conn, &fields, &json!({ "expect": "pass" }));
    }
}

fn an_example_for_a_relation_that_is_not_read_fails(db: &Db) {
    let mut conn = shop(db);
    let fields = json!({
        "name": "Mind the invoices",
        "runbook": "Look at the ordrs.",
        "query": "WITH buyers AS (SELECT 'refunds' AS total) SELECT id FROM ordered AS sales, buyers -- gifts",
    });
    for name in ["ordrs", "invoices", "refunds", "gifts", "total", "sales", "buyers", "stock", "query"] {
        for example in [
            json!({ "expect": "pass", "rows": { name: [] } }),
            json!({ "expect": "pass", "unavailable": name }),
            json!({ "expect": "pass", "not_read": name }),
            json!({ "expect": "pass", "earlier": [{ "ago": 5, "rows": { name: [] } }] }),
        ] {
            assert_refused(&mut conn, &fields, &example, &format!("the check doesn't read {name:?}"));
        }
    }
    let for_a_view = json!({ "expect": "pass", "rows": { "ordered": [{ "id": 1 }] } });
    assert_refused(&mut conn, &fields, &for_a_view, "is a view of the pack's");
}

fn an_example_may_describe_what_only_some_runs_read(db: &Db) {
    let mut conn = shop(db);
    let rows = json!({ "orders": [{ "id": 1 }], "users": [{ "id": 1 }] });
    let by_engine =
        json!({ "query": { "sqlite": "SELECT id FROM lite", "postgres": "SELECT id FROM heavy" } });
    let for_both = json!({ "lite": [{ "id": 1 }], "heavy": [{ "id": 1 }] });
    assert_proven(&mut conn, &by_engine, &json!({ "expect": "fail", "rows": for_both }));

    let ignores_orders = json!({ "query": "SELECT id FROM users WHERE id = 0" });
    assert_proven(&mut conn, &ignores_orders, &json!({ "expect": "pass", "rows": rows }));

    let needs_stock = json!({ "query": "SELECT id FROM orders", "needs": "stock", "blind_if": { "b": "SELECT 1 FROM holds" } });
    let rows = json!({ "holds": [{ "id": 1 }] });
    assert_proven(
        &mut conn,
        &needs_stock,
        &json!({ "expect": "blind", "unavailable": "stock", "rows": rows }),
    );
}

#[test]
fn a_proof_on_postgres_tells_quoted_names_apart() {
    let db = Db::new(Engine::Postgres);
    let mut conn = shop(&db);
    conn.exec(r#"CREATE TABLE "Orders" (id integer); INSERT INTO "Orders" VALUES (1)"#);
    let fields = json!({ "query": r#"SELECT id FROM "Orders""# });
    assert_proven(&mut conn, &fields, &json!({ "expect": "pass" }));
    let two_rows =
        json!({ "expect": "fail", "violations": 2, "rows": { "Orders": [{ "id": 7 }, { "id": 8 }] } });
    assert_proven(&mut conn, &fields, &two_rows);
    let other_table = json!({ "expect": "pass", "rows": { "orders": [{ "id": 7 }] } });
    assert_refused(&mut conn, &fields, &other_table, "doesn't read");
}

#[test]
fn a_postgres_view_over_the_table_of_its_own_name_is_judged_and_not_proven() {
    let db = Db::new(Engine::Postgres);
    let mut conn = shop(&db);
    let pack = json!({ "name": "p", "views": { "orders": "SELECT id FROM orders WHERE id > 0" }, "check": [
        { "id": "C", "query": "SELECT id FROM orders", "example": [{ "name": "it", "expect": "fail" }] },
    ] });
    conn.call("canary_install", &[&pack.to_string()]);
    assert_eq!(conn.check("C")["status"], "fail");
    let refusal = conn.text("SELECT detail FROM canary_prove('C') WHERE NOT ok");
    assert!(refusal.contains("reads the table of the same name"), "{refusal}");
}
