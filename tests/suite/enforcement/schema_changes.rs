//! DDL that canary doesn't run. The engine refuses it, or valid writes go on and a loss is noticed.

use canary_tests::Db;
use canary_tests::invariants::{CREDIT, enforce, writer};

use super::{LOST, assert_refused};

canary_tests::on_every_engine!(
    each_table_and_column_can_be_renamed,
    dropping_what_a_check_reads_is_refused_or_noticed
);

const ROWS: &str = "INSERT INTO customers VALUES (1, 10, NULL); INSERT INTO corders VALUES (1, 1, NULL); INSERT INTO lines VALUES (1, 1, 5, NULL)";
const TOO_MUCH: &str = "INSERT INTO lines VALUES (2, 1, 6, NULL)";
const EMPTY: &str = "DELETE FROM lines; DELETE FROM corders; DELETE FROM customers";

/// Each is a table, and a column of it that the check reads.
fn columns() -> impl Iterator<Item = (&'static str, &'static str)> {
    let own =
        CREDIT.tables.iter().flat_map(|(table, columns)| columns.iter().map(|column| (*table, *column)));
    own.chain([("customers", "id"), ("corders", "id")])
}

fn each_table_and_column_can_be_renamed(db: &Db) {
    let mut conn = CREDIT.set_up(db);
    let mut writer = writer(db);
    for (table, column) in columns() {
        writer.exec(&format!(
            "ALTER TABLE {table} RENAME COLUMN {column} TO other; {ROWS}; UPDATE {table} SET other = other"
        ));
        assert_refused(&mut writer, TOO_MUCH);
        assert_ne!(conn.check("credit")["status"], "pass");
        writer.exec(&format!("{EMPTY}; ALTER TABLE {table} RENAME COLUMN other TO {column}"));
        assert_eq!(conn.outcome("credit"), "pass null");
    }
    for (table, _) in CREDIT.tables {
        let renamed = |sql: &str| sql.replace(table, "other");
        writer.exec(&format!("ALTER TABLE {table} RENAME TO other; {}", renamed(ROWS)));
        assert_refused(&mut writer, &renamed(TOO_MUCH));
        assert_ne!(conn.check("credit")["status"], "pass");
        writer.exec(&format!("{}; ALTER TABLE other RENAME TO {table}", renamed(EMPTY)));
        assert_eq!(conn.outcome("credit"), "pass null");
    }
    writer.exec("ALTER TABLE lines DROP COLUMN note; ALTER TABLE lines ADD COLUMN note TEXT");
    writer.exec(ROWS);
    assert_refused(&mut writer, TOO_MUCH);
    assert_eq!(conn.outcome("credit"), "pass null");
}

fn dropping_what_a_check_reads_is_refused_or_noticed(db: &Db) {
    let mut conn = CREDIT.set_up(db);
    let mut writer = writer(db);
    for (table, column) in columns() {
        writer.fails(&format!("ALTER TABLE {table} DROP COLUMN {column}"));
    }
    for (table, _) in CREDIT.tables {
        if !db.is_sqlite() {
            assert_eq!(writer.fails(&format!("DROP TABLE {table}")).code, "2BP01");
        }
        writer.exec(&format!("DROP TABLE {table}{}", db.pick("", " CASCADE")));
        assert_eq!(conn.text("SELECT state FROM canary_triggers"), "broken");
        // On SQLite the other tables can't be written until it is there again.
        for other in ROWS.split(';').filter(|insert| !insert.contains(table)) {
            assert_eq!(writer.try_rows(other).is_ok(), !db.is_sqlite(), "{other}");
        }
        writer.exec(
            CREDIT.schema.split(';').find(|create| create.contains(&format!("TABLE {table}"))).unwrap(),
        );
        writer.exec(&format!("{EMPTY}; {ROWS}; {EMPTY}"));
        assert_eq!(conn.outcome("credit"), LOST);
        enforce(&mut conn, CREDIT.check()).unwrap();
        assert_eq!(conn.outcome("credit"), "pass null");
    }
}
