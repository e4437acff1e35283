//! The ways around a trigger on SQLite: each is closed, refused at install, or noticed.

use std::process::Command;

use canary_tests::invariants::{LEDGER, enforce, writer};
use canary_tests::{Conn, Db, Engine, json, output};

use super::{BALANCED, LOST, UNBALANCED, assert_refused, ledger};

#[test]
fn with_foreign_keys_off_the_row_is_refused_at_once() {
    let (_db, _, mut writer) = ledger(Engine::Sqlite);
    writer.exec("PRAGMA foreign_keys = OFF; PRAGMA trusted_schema = OFF");
    for sql in [UNBALANCED, BALANCED] {
        assert!(writer.fails(sql).message.contains("canary: ledger is violated (to defer that to COMMIT"));
    }
    assert!(writer.fails("INSERT INTO _canary_batch DEFAULT VALUES").message.contains("foreign_keys"));
    writer.exec("INSERT INTO entries (id, txn, amount) VALUES (1, 1, 0)");
}

#[test]
fn a_batch_that_is_left_open_does_not_commit() {
    let (_db, _, mut writer) = ledger(Engine::Sqlite);
    assert_refused(
        &mut writer,
        &format!("BEGIN; INSERT INTO _canary_batch DEFAULT VALUES; {UNBALANCED}; COMMIT"),
    );
}

#[test]
fn an_old_orphan_of_a_deferred_foreign_key_refuses_the_install() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with(&format!(
        "PRAGMA foreign_keys = OFF; {}; CREATE TABLE child (up REFERENCES entries DEFERRABLE INITIALLY DEFERRED); INSERT INTO child VALUES (5)",
        LEDGER.schema
    ));
    assert!(
        enforce(&mut conn, LEDGER.check())
            .unwrap_err()
            .message
            .contains("rows of child break a deferred foreign key")
    );
}

#[test]
fn a_violation_that_a_pragma_let_through_is_found_by_the_next_check() {
    let (_db, mut conn, mut writer) = ledger(Engine::Sqlite);
    writer.exec(&format!(
        "BEGIN; PRAGMA defer_foreign_keys = ON; {UNBALANCED}; PRAGMA defer_foreign_keys = OFF; COMMIT"
    ));
    assert_eq!(conn.check("ledger")["status"], "fail");
    writer.exec("DELETE FROM entries");
    assert_eq!(conn.outcome("ledger"), "pass null");
}

#[test]
fn what_could_keep_the_triggers_from_running_is_noticed_and_an_install_cures_it() {
    for (change, bypass) in [
        (
            "CREATE TRIGGER later AFTER INSERT ON entries WHEN NEW.note = 'x' BEGIN SELECT RAISE(IGNORE); END",
            "INSERT INTO entries VALUES (9, 9, 9, 'x')",
        ),
        (
            "BEGIN; PRAGMA defer_foreign_keys = ON; INSERT INTO _canary_batch DEFAULT VALUES; PRAGMA defer_foreign_keys = OFF; COMMIT",
            UNBALANCED,
        ),
        ("CREATE UNIQUE INDEX notes ON entries (note)", "REPLACE INTO entries VALUES (9, 9, 0, 'n1')"),
        (
            "CREATE UNIQUE INDEX notes ON entries (lower(note)) WHERE id > 0",
            "REPLACE INTO entries VALUES (9, 9, 0, 'N1')",
        ),
        (
            "PRAGMA legacy_alter_table = ON; CREATE TABLE next AS SELECT * FROM entries; DROP TABLE entries; ALTER TABLE next RENAME TO entries",
            UNBALANCED,
        ),
    ] {
        let (_db, mut conn, mut writer) = ledger(Engine::Sqlite);
        writer.exec(&format!("{BALANCED}; UPDATE entries SET note = 'n' || id; {change}"));
        assert_eq!(conn.outcome("ledger"), LOST, "{change}");
        enforce(&mut conn, LEDGER.check()).unwrap();
        assert_eq!(conn.outcome("ledger"), "pass null");
        assert_refused(&mut writer, bypass);
    }
}

#[test]
fn a_row_that_replace_deletes_is_missed_neither_in_a_nested_write_nor_by_a_generated_key() {
    let replace = "REPLACE INTO entries (id, txn, amount) VALUES (1, 2, 0)";
    let clear =
        "CREATE TRIGGER clear BEFORE INSERT ON entries BEGIN UPDATE entries SET up = NULL WHERE id = 3; END";
    let fill =
        "CREATE TRIGGER fill AFTER INSERT ON entries BEGIN UPDATE entries SET up = 2 WHERE id = NEW.id; END";
    for (earlier, later, write) in [
        ("", "", replace),
        ("", "", "UPDATE OR REPLACE entries SET id = 1 WHERE id = 4"),
        (clear, "", replace),
        ("", fill, replace),
        ("", "", "UPDATE OR REPLACE entries SET a = 'x' WHERE id = 3"),
    ] {
        let db = Db::new(Engine::Sqlite);
        let mut conn = db.with(&format!(
            "CREATE TABLE entries (id INTEGER PRIMARY KEY, txn INT, amount INT, up INT UNIQUE REFERENCES entries ON DELETE SET NULL,
                                   a TEXT, b TEXT, both TEXT AS (a || b) UNIQUE);
             INSERT INTO entries VALUES (1, 1, 5, NULL, 'w', '1'), (2, 1, -5, NULL, 'x', '2'), (3, 3, 0, 1, 'y', '2'), (4, 4, 0, NULL, 'z', '4');
             {earlier}"
        ));
        enforce(&mut conn, LEDGER.check()).unwrap();
        conn.exec(later);
        assert_refused(&mut writer(&db), write);
    }
}

#[test]
fn an_earlier_trigger_is_harmless_even_after_a_vacuum() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with(&format!(
        "{}; CREATE TRIGGER mine AFTER INSERT ON entries BEGIN SELECT RAISE(IGNORE); END",
        LEDGER.schema
    ));
    enforce(&mut conn, LEDGER.check()).unwrap();
    conn.exec("VACUUM");
    assert_eq!(conn.outcome("ledger"), "pass null");
    assert_refused(&mut writer(&db), UNBALANCED);
}

#[test]
fn columns_that_compare_differently_are_not_joined() {
    for other in ["TEXT COLLATE NOCASE", "INTEGER"] {
        let db = Db::new(Engine::Sqlite);
        let mut conn = db.with(&format!("CREATE TABLE a (k TEXT); CREATE TABLE b (k {other})"));
        let failure =
            enforce(&mut conn, json!({ "id": "T", "query": "SELECT a.k FROM a JOIN b ON b.k = a.k" }))
                .unwrap_err();
        assert!(failure.message.contains("can't be enforced"), "{failure}");
    }
}

#[test]
fn the_file_can_be_attached_and_the_writer_s_counts_are_its_own() {
    let (db, _, _) = ledger(Engine::Sqlite);
    let mut other = Conn::Sqlite(rusqlite::Connection::open_in_memory().unwrap());
    other.exec(&format!("PRAGMA foreign_keys = ON; ATTACH '{}' AS app; {BALANCED}", db.name));
    assert_eq!(other.text("SELECT changes(), last_insert_rowid()"), "2 2");
    assert_refused(&mut other, UNBALANCED);
}

#[test]
fn a_later_trigger_is_read_even_if_it_is_not_utf8() {
    let (db, mut conn, _) = ledger(Engine::Sqlite);
    db.write(
        "later.sql",
        b"CREATE TRIGGER later AFTER INSERT ON entries BEGIN /* caf\xe9 */ SELECT RAISE(IGNORE); END;",
    );
    output(Command::new("sqlite3").current_dir(db.beside("")).args([&db.name, ".read later.sql"]));
    assert_eq!(conn.outcome("ledger"), LOST);
}
