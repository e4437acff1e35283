//! What an install makes, what it refuses, and what a writer is then told.

use canary_tests::invariants::{CREDIT, LEDGER, enforce, writer};
use canary_tests::{Db, assert_fields, json};

use super::{BALANCED, UNBALANCED, assert_refused, traces};

canary_tests::on_every_engine!(
    a_transaction_may_pass_through_a_violation_and_is_told_the_key,
    what_cannot_be_sliced_is_refused_with_its_clause,
    explain_shows_slices_indexes_and_triggers_and_makes_nothing,
    a_large_table_needs_its_index,
    keys_of_other_types_and_odd_names_work,
    the_objects_are_in_no_catalog_and_leave_no_trace,
    a_pack_that_is_only_tried_makes_no_trigger,
    orphans_with_no_child_table_say_so,
);

fn a_transaction_may_pass_through_a_violation_and_is_told_the_key(db: &Db) {
    let mut conn = LEDGER.set_up(db);
    assert_eq!(
        conn.text("SELECT id, mode, state, tables, detail FROM canary_triggers"),
        r#"ledger enforce active ["entries"] NULL"#
    );
    let mut writer = writer(db);
    writer.exec(&format!("BEGIN; {UNBALANCED}; INSERT INTO entries VALUES (98, 8, -5, NULL); COMMIT"));
    writer.exec("BEGIN; DELETE FROM entries WHERE id = 98");
    let failure = writer.fails("COMMIT");
    if db.is_sqlite() {
        assert_eq!(writer.text("SELECT id, key FROM _canary_refused"), "ledger 8");
        writer.exec("DELETE FROM entries; COMMIT");
    } else {
        assert_eq!(
            (failure.code.as_str(), failure.message.trim()),
            ("23514", "canary: ledger is violated for the key (txn)=(8)")
        );
    }
    assert_eq!(conn.outcome("ledger"), "pass null");
}

fn what_cannot_be_sliced_is_refused_with_its_clause(db: &Db) {
    let mut conn = db.with(CREDIT.schema);
    let query = |sql: &str| json!({ "query": sql });
    for (mut check, cause) in [
        (query("SELECT sum(amount) FROM lines GROUP BY ord % 2 HAVING sum(amount) > 5"), "key"),
        (query("SELECT id FROM lines WHERE amount > (SELECT avg(lim) FROM customers)"), "customers"),
        (query("SELECT id FROM lines ORDER BY amount LIMIT 1"), "LIMIT"),
        (query("SELECT l.id FROM lines l JOIN corders o ON o.id = l.ord OR o.id = l.amount"), "corders"),
        (query("SELECT id FROM corders WHERE id NOT IN (SELECT ord FROM lines)"), "NOT IN"),
        (
            query("SELECT id FROM (SELECT id, rank() OVER (ORDER BY amount) AS r FROM lines) w WHERE r > 9"),
            "isn't partitioned by the key",
        ),
        (
            query("WITH RECURSIVE r(id) AS (SELECT id FROM lines UNION SELECT id FROM r) SELECT id FROM r"),
            "recursive",
        ),
        (query("SELECT id FROM lines WHERE amount > random()"), "random"),
        (query("SELECT id FROM lines WHERE note > CAST(CURRENT_TIMESTAMP AS TEXT)"), "clock"),
        (query("SELECT id FROM lines WHERE canary_age(note) > 5"), "canary_age"),
        (json!({ "table": "lines", "holds": "amount > 0", "tolerate": 1 }), "tolerate"),
        (json!({ "table": "lines", "row_count": { "max": 5 } }), "row_count"),
        (json!({ "query": "SELECT id FROM lines", "confirm_after": "1m" }), "confirm_after"),
    ] {
        check["id"] = "T".into();
        let failure = enforce(&mut conn, check.clone()).expect_err(&check.to_string());
        assert!(
            failure.message.contains("can't be enforced") && failure.message.contains(cause),
            "{check}: {failure}"
        );
    }
    assert_eq!(traces(db), "");
}

fn explain_shows_slices_indexes_and_triggers_and_makes_nothing(db: &Db) {
    let mut conn = db.with(&format!("{}; DROP INDEX lines_ord", CREDIT.schema));
    conn.call("canary_define", &["credit", CREDIT.query]);
    let explained = conn.call("canary_explain", &["credit"]);
    assert_fields!(explained, { "why_not": null, "missing_indexes": ["CREATE INDEX lines_ord_idx ON lines (ord)"] });
    assert_eq!(
        explained["slices"][2],
        json!({ "table": "lines", "columns": ["ord"], "via": "corders", "equals": ["id"] })
    );
    assert!(explained["triggers"].to_string().contains("CREATE TRIGGER"));
    assert_eq!(traces(db), "");

    conn.call("canary_define", &["credit", "SELECT id FROM lines LIMIT 1"]);
    let explained = conn.call("canary_explain", &["credit"]);
    assert_fields!(explained, { "slices": null, "triggers": null });
    assert!(explained["why_not"].as_str().unwrap().contains("LIMIT"));
}

fn a_large_table_needs_its_index(db: &Db) {
    let mut conn = db.with(&format!(
        "{}; DROP INDEX entries_txn;
         INSERT INTO entries (id, txn, amount) WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1001) SELECT i, i, 0 FROM n",
        LEDGER.schema
    ));
    let failure = enforce(&mut conn, LEDGER.check()).unwrap_err();
    let (_, statement) = failure.message.split_once("first run: ").unwrap();
    conn.exec(statement);
    enforce(&mut conn, LEDGER.check()).unwrap();
}

fn keys_of_other_types_and_odd_names_work(db: &Db) {
    let types = db.pick(["TEXT COLLATE NOCASE", "REAL", "BLOB"], ["text", "numeric", "date"]);
    let values = db.pick(
        [["'a'", "'A'"], ["1", "1.0"], ["x'00'", "x'00'"]],
        [["'a'", "'a'"], ["1.0", "1.00"], ["'2026-01-01'"; 2]],
    );
    let mut conn = db.connect();
    let mut writer = writer(db);
    for (number, (type_name, [one, same])) in types.iter().zip(values).enumerate() {
        let table = format!(r#""it's ""{number}"" $$""#);
        conn.exec(&format!(r#"CREATE TABLE {table} ("select" {type_name}, "new" TEXT, "a b" INTEGER)"#));
        let query =
            format!(r#"SELECT "select", "new" FROM {table} GROUP BY "select", "new" HAVING sum("a b") <> 0"#);
        enforce(&mut conn, json!({ "id": format!("K-{number}"), "query": query })).unwrap();
        writer.exec(&format!("INSERT INTO {table} VALUES ({one}, NULL, 1), ({same}, NULL, -1)"));
        assert_refused(
            &mut writer,
            &format!("INSERT INTO {table} VALUES ({one}, 'x', 1), ({same}, 'y', -1)"),
        );
        assert_refused(&mut writer, &format!(r#"DELETE FROM {table} WHERE "a b" = 1"#));
    }
}

fn the_objects_are_in_no_catalog_and_leave_no_trace(db: &Db) {
    let mut conn = db.with(&format!("{}; {BALANCED}", LEDGER.schema));
    let (declared, starter) = (conn.export(), db.canary(&["init"]).gave(0, "[[check]]").out);
    let pack = |check| json!({ "name": "ledger", "check": [check] }).to_string();
    enforce(&mut conn, LEDGER.check()).unwrap();
    assert_ne!(traces(db), "");
    assert_eq!(conn.export(), declared);
    assert_eq!(db.canary(&["init"]).out, starter);
    assert_eq!(enforce(&mut conn, LEDGER.check()).unwrap()["status"], "unchanged");
    let health = db.canary(&["check", "--pack", "health", "--format", "json"]);
    assert!(health.json()["checks"].as_array().unwrap().len() >= 5, "{health:?}");
    assert!(!health.out.contains("_canary_"));

    conn.call("canary_install", &[&pack(LEDGER.check())]);
    assert_eq!(traces(db), "");
    enforce(&mut conn, LEDGER.check()).unwrap();
    conn.call("canary_uninstall", &["ledger"]);
    assert_eq!(traces(db), "");
    writer(db).exec(UNBALANCED);
}

fn a_pack_that_is_only_tried_makes_no_trigger(db: &Db) {
    db.with(LEDGER.schema);
    db.write(
        "p.toml",
        format!("name = 'p'\n[[check]]\nid = 'ledger'\nenforce = true\nquery = '{}'", LEDGER.query),
    );
    db.canary(&["check", "--pack", "p.toml"]).gave(0, "pass");
    assert_eq!(traces(db), "");
}

fn orphans_with_no_child_table_say_so(db: &Db) {
    let mut conn = db.with("CREATE TABLE parent (id INTEGER PRIMARY KEY)");
    let orphans =
        json!({ "parent": "parent", "column": "id", "from": [{ "table": "gone", "optional": true }] });
    let failure = enforce(&mut conn, json!({ "id": "T", "orphans": orphans })).unwrap_err();
    assert!(failure.message.contains("none of the tables that it reads exists"), "{failure}");
}
