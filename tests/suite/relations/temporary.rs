//! On SQLite, a temporary table is read only on purpose.

use super::*;

/// Ways to read `orders`, each of which has a violation if order 1 is there.
fn sqlite_reads_of_orders() -> Vec<Json> {
    let mut checks = queries(&[
        "SELECT id FROM orders",
        "SELECT o.id FROM users, 'orders' o",
        "SELECT o.id FROM users u JOIN ('ORDERS') o ON o.id = u.id",
        "SELECT id FROM users WHERE id IN orders",
        "SELECT id FROM users WHERE id IN 'orders'",
        "SELECT id FROM reordered",
    ]);
    checks.extend([
        json!({ "left": "SELECT id FROM users WHERE id = 0", "right": "SELECT o.id FROM users, [orders] o" }),
        json!({ "table": "orders", "holds": "id = 0" }),
        json!({ "queries": "SELECT 'SELECT id FROM orders'" }),
    ]);
    checks
}

#[test]
fn a_temporary_sqlite_table_never_stands_in_for_a_real_or_missing_one() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = shop(&db);
    conn.exec("CREATE TEMP TABLE Orders (id INTEGER); ATTACH ':memory:' AS other");
    let stages = [
        ("SELECT 1", "fail"),
        ("CREATE TABLE other.orders AS SELECT * FROM main.orders; DROP TABLE main.orders", "fail"),
        ("DROP TABLE other.orders", "blind"),
    ];
    for (change, status) in stages {
        conn.exec(change);
        for fields in sqlite_reads_of_orders() {
            install(&mut conn, &fields);
            let verdict = conn.check("C");
            assert_eq!(verdict["status"], status, "after {change}, {fields}: {verdict}");
            if status == "blind" {
                assert_eq!(verdict["reason"], "missing_table", "{fields}");
            }
        }
    }
}

#[test]
fn an_optional_table_that_is_only_temporary_on_sqlite_is_skipped() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = shop(&db);
    conn.exec("CREATE TEMP TABLE gifts AS SELECT 9 AS id");
    let from = json!([{ "table": "orders" }, { "table": "gifts", "optional": true }]);
    install(&mut conn, &json!({ "orphans": { "parent": "users", "column": "id", "from": from } }));
    assert_eq!(
        conn.check("C")["message"],
        "no violations; the table gifts was skipped, since this database lacks it"
    );
}

#[test]
fn what_is_temporary_on_purpose_stays_readable_on_sqlite() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = shop(&db);
    conn.exec(
        "CREATE TEMP TABLE scratch AS SELECT 5 AS id; CREATE TEMP VIEW recent AS SELECT id FROM scratch;
         CREATE TEMP VIEW orders AS SELECT 1 AS id WHERE 0",
    );
    let mut checks =
        queries(&["SELECT id FROM recent", "SELECT id FROM temp.scratch", "SELECT id FROM orders"]);
    checks.push(json!({
        "query": "SELECT id FROM held",
        "needs": "held",
        "facts": { "held": { "columns": { "id": "integer" }, "relation": "scratch" } },
    }));
    for fields in checks {
        install(&mut conn, &fields);
        assert_eq!(conn.check("C")["status"], "fail", "{fields}");
    }
}
