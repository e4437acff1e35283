//! The pragmas that SQLite stores in a file's header end as they do in the bare script.

use canary_tests::{Conn, Db, Engine};

const PRAGMAS: [&str; 6] =
    ["user_version", "application_id", "page_size", "auto_vacuum", "encoding", "journal_mode"];

fn open(db: &Db, file: &str) -> Conn {
    Conn::sqlite(db.beside(file).to_str().unwrap(), Default::default())
}

fn header(db: &Db, file: &str) -> [String; 6] {
    let mut conn = open(db, file);
    PRAGMAS.map(|pragma| conn.text(&format!("PRAGMA {pragma}")))
}

#[test]
fn stored_pragmas_end_as_they_do_bare_and_are_then_done() {
    let table = "CREATE TABLE t (a)";
    // What the file has had, the script, and its status.
    let cases = [
        ("", "PRAGMA application_id = 0x0F055112", "applied"),
        (
            table,
            "PRAGMA application_id = 1; PRAGMA main.application_id(-2); PRAGMA user_version = 3",
            "applied",
        ),
        (
            "",
            "PRAGMA page_size = 8192; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; CREATE TABLE t (a)",
            "applied",
        ),
        (
            "",
            "PRAGMA page_size = 1024; PRAGMA page_size = 2048; PRAGMA encoding = 'UTF-8'; CREATE TABLE t (a)",
            "applied",
        ),
        ("", "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA page_size = 8192", "applied"),
        (
            "",
            "PRAGMA auto_vacuum = 1; CREATE TABLE t (a); PRAGMA auto_vacuum = 2; PRAGMA auto_vacuum = 0",
            "applied",
        ),
        (
            "",
            "PRAGMA journal_mode = WAL; PRAGMA page_size = 8192; PRAGMA auto_vacuum = 1; CREATE TABLE t (a)",
            "applied",
        ),
        (
            "",
            "CREATE TABLE t (a); PRAGMA page_size = 8192; PRAGMA auto_vacuum = 1; PRAGMA encoding = 'UTF-16'",
            "applied",
        ),
        ("", "PRAGMA user_version = 1; PRAGMA page_size = 8192", "applied"),
        ("PRAGMA auto_vacuum = FULL; CREATE TABLE t (a)", "PRAGMA auto_vacuum = INCREMENTAL", "applied"),
        ("PRAGMA auto_vacuum = FULL; CREATE TABLE t (a)", "PRAGMA auto_vacuum = NONE", "up_to_date"),
        (
            table,
            "PRAGMA page_size = 8192; PRAGMA auto_vacuum = FULL; PRAGMA encoding = 'UTF-16'",
            "up_to_date",
        ),
    ];
    for (before, script, status) in cases {
        let db = Db::new(Engine::Sqlite);
        open(&db, "bare").exec(&format!("{before}; {script}"));
        open(&db, "migrated").exec(&format!("{before}; SELECT 1"));
        assert_eq!(open(&db, "migrated").apply(script), status, "{script}");
        assert_eq!(header(&db, "migrated"), header(&db, "bare"), "{script}");

        let mut writer = open(&db, "migrated");
        writer.exec("BEGIN IMMEDIATE");
        assert_eq!(open(&db, "migrated").apply(script), "up_to_date", "{script}");
    }
}

#[test]
fn a_new_encoding_must_be_set_before_the_call() {
    let db = Db::new(Engine::Sqlite);
    let script = "PRAGMA encoding = 'UTF-16le'; CREATE TABLE t (a)";
    let mut conn = open(&db, "new");
    let message = conn.refuses(script);
    assert!(message.contains("Run this pragma before the call"), "{message}");
    conn.exec("PRAGMA encoding = 'UTF-16le'");
    assert_eq!(conn.apply(script), "applied");
    assert_eq!(open(&db, "new").text("PRAGMA encoding"), "UTF-16le");
}
