//! After any DDL that the engine accepts, writes go on and the verdict is right.

use canary_tests::invariants::{CREDIT, track, writer};
use canary_tests::{Db, json};

use super::{UNBALANCED, cycle, how, judge, tracked_ledger};

canary_tests::on_every_engine!(no_change_to_a_table_stops_a_write, a_view_that_is_replaced_is_noticed);
canary_tests::on_postgres!(a_change_that_fires_no_trigger_is_noticed);

fn no_change_to_a_table_stops_a_write(db: &Db) {
    let mut conn = db.with(CREDIT.schema);
    track(&mut conn, CREDIT.check()).unwrap();
    cycle(&mut conn, "credit");
    let mut changes = Vec::new();
    for (table, columns) in CREDIT.tables {
        changes.push(format!("DROP TABLE {table}"));
        changes.push(format!("ALTER TABLE {table} RENAME TO renamed"));
        for column in *columns {
            changes.push(format!("ALTER TABLE {table} RENAME COLUMN {column} TO renamed"));
            changes.push(format!("ALTER TABLE {table} DROP COLUMN {column}"));
            if !db.is_sqlite() {
                changes.push(format!("ALTER TABLE {table} ALTER {column} TYPE text USING 'x'"));
            }
        }
    }
    for change in changes {
        conn.exec("BEGIN; INSERT INTO customers VALUES (1, 1, ''); INSERT INTO corders VALUES (1, 1, ''); INSERT INTO lines VALUES (1, 1, 5, '')");
        if let Err(failure) = conn.try_rows(&change) {
            assert!(db.is_sqlite() && change.contains("DROP COLUMN"), "{change}: {failure}");
        }
        for (table, _) in CREDIT.tables.iter().filter(|(table, _)| change != format!("DROP TABLE {table}")) {
            let table = if change.contains(&format!("{table} RENAME TO")) { "renamed" } else { table };
            conn.exec(&format!("INSERT INTO {table} (id) VALUES (2); UPDATE {table} SET id = id + 10; DELETE FROM {table} WHERE id = 12"));
        }
        judge(&mut conn, "credit");
        conn.exec("ROLLBACK");
    }
}

fn a_view_that_is_replaced_is_noticed(db: &Db) {
    let view = |least| format!("CREATE VIEW large AS SELECT id FROM t WHERE v > {least}");
    let mut conn = db.with(&format!(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, v INTEGER); INSERT INTO t VALUES (1, 5); {}",
        view(9)
    ));
    track(&mut conn, json!({ "id": "T", "query": "SELECT id FROM large" })).unwrap();
    cycle(&mut conn, "T");
    assert_eq!(how(&judge(&mut conn, "T")), "pass 0");
    writer(db).exec(
        &db.pick(format!("DROP VIEW large; {}", view(1)), view(1).replace("CREATE", "CREATE OR REPLACE")),
    );
    assert_eq!(how(&cycle(&mut conn, "T")), "fail changed");
    assert_eq!(how(&judge(&mut conn, "T")), "fail 1");
}

fn a_change_that_fires_no_trigger_is_noticed(db: &Db) {
    let mut conn = tracked_ledger(db);
    let trigger = super::object(db, "rows");
    let disabled = format!(
        "ALTER TABLE entries DISABLE TRIGGER {trigger}; {UNBALANCED}; ALTER TABLE entries ENABLE ALWAYS TRIGGER {trigger}"
    );
    let elsewhere = format!(
        "ALTER SCHEMA public RENAME TO other; SET search_path = other; {UNBALANCED}; ALTER SCHEMA other RENAME TO public"
    );
    for change in [
        "ALTER TABLE entries ALTER amount TYPE integer USING 1",
        "ALTER TABLE entries DROP amount, ADD amount integer DEFAULT 1",
        &disabled,
        &elsewhere,
    ] {
        db.connect_as("postgres").exec(change);
        assert_eq!(how(&cycle(&mut conn, "ledger")), "fail changed", "{change}");
        conn.exec("DELETE FROM entries WHERE id = 99; UPDATE entries SET amount = 0");
        assert_eq!(cycle(&mut conn, "ledger")["evaluation"], "incremental");
    }
}
