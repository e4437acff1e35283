//! Other tools' migration files, and what the sqlite3 shell prints.

use canary_tests::{Conn, Db, Engine, json, on_every_engine, output, pick};

on_every_engine!(
    only_the_up_section_is_the_script,
    a_down_section_is_not_even_read,
    a_down_section_runs_under_no_probe,
    each_of_several_up_sections_runs,
    a_marker_in_a_string_or_a_body_is_none,
    an_ordinary_comment_is_no_marker,
    what_may_or_may_not_be_a_marker_is_refused,
    a_command_of_the_client_is_refused_by_name,
);

const TABLE: &str = "CREATE TABLE t (v INTEGER, note TEXT); INSERT INTO t VALUES (1, NULL)";
const UP: &str = "UPDATE t SET v = 2 WHERE v = 1";
const DOWN: &str = "DELETE FROM t WHERE v = 2";

const MARKERS: [(&str, &str); 14] = [
    ("-- +goose Up", "-- +goose Down"),
    ("-- +goose NO TRANSACTION\n-- +goose up", "--  +GOOSE DOWN"),
    ("-- +goose Up\n-- +goose StatementBegin", "-- +goose StatementEnd\n-- +goose Down"),
    ("-- migrate:up", "-- migrate:down"),
    ("--migrate:up transaction:false", "--migrate:down transaction:false"),
    ("-- +migrate Up notransaction", "-- +migrate Down notransaction"),
    ("-- Up Migration", "-- Down Migration"),
    ("-- a table", "---- create above / drop below ----"),
    ("# Tom's schema\n# --- !Ups", "# --- !Downs"),
    ("-- !Ups", "-- !Downs"),
    ("--// first", "--//@UNDO"),
    ("-- // first", "-- //@UNDO"),
    ("----------\n-- Up\n----------", "----------\n-- Down\n----------"),
    ("", "-- +goose Down"),
];

fn notes(conn: &mut Conn, script: &str) -> String {
    conn.call("migrate_if_needed", &[script])["statements"].to_string()
}

fn only_the_up_section_is_the_script(db: &Db) {
    let mut conn = db.with(TABLE);
    for (up, down) in MARKERS {
        for line_end in ["\n", "\r\n"] {
            let script = format!("{up}\n{UP};\n\n{down}\n{DOWN};\n").replace('\n', line_end);
            conn.exec("UPDATE t SET v = 1");
            conn.converges(&script);
            assert_eq!(conn.text("SELECT v FROM t"), "2", "{script}");
            assert!(notes(&mut conn, &script).contains("down section"), "{script}");
        }
    }
    let plan =
        format!("SELECT note FROM canary_migration_plan('-- migrate:up\n{UP}\n-- migrate:down\n{DOWN}')");
    assert_eq!(
        conn.text(&plan),
        "only the up section is the script: lines 3 to 4 are a dbmate down section, which is never run"
    );
}

fn a_down_section_is_not_even_read(db: &Db) {
    let mut conn = db.with(TABLE);
    let script = format!("-- +goose Up\n{UP};\n-- +goose Down\nit's (gone\n\\i x\n-- canary:what\nROLLBACK");
    assert_eq!(conn.apply(&script), "applied");
}

fn a_down_section_runs_under_no_probe(db: &Db) {
    let mut conn = db.with(TABLE);
    let script = format!("-- migrate:up\n{UP};\n-- migrate:down\n-- canary:probe SELECT 1 FROM t\n{DOWN};");
    let status = conn.try_apply(&script, json!({"probe": "SELECT 1 FROM t WHERE v = 1"}));
    assert_eq!(status.unwrap(), "applied");
    assert_eq!(conn.text("SELECT v FROM t"), "2");
}

fn each_of_several_up_sections_runs(db: &Db) {
    let mut conn = db.with(TABLE);
    let first = format!("-- migrate:up\n{UP}\n-- migrate:down\n{DOWN};\n-- migrate:up\n");
    let message = conn.refuses(&format!("{first}UPDATE t SET nothing = 1"));
    assert!(message.contains("statement 2 on line 6"), "{message}");
    assert_eq!(
        conn.apply(&format!("{first}UPDATE t SET note = 'x';\n-- migrate:down\nDROP TABLE t")),
        "applied"
    );
    assert_eq!(conn.text("SELECT * FROM t"), "2 x");

    let down_first = "-- Down Migration\nDROP TABLE t;\n-- Up Migration\nUPDATE t SET v = 3";
    conn.refuses(down_first);
    assert_eq!(conn.apply("-- +migrate Down\nDROP TABLE t;\n-- +migrate Up\nUPDATE t SET v = 3"), "applied");
    assert_eq!(conn.text("SELECT * FROM t"), "3 x");
}

fn a_marker_in_a_string_or_a_body_is_none(db: &Db) {
    let mut conn = db.with(TABLE);
    let body = db.pick(
        "CREATE TRIGGER g AFTER DELETE ON t BEGIN SELECT 1;\n-- +goose Down\nSELECT 2; END",
        "-- canary:probe SELECT WHERE to_regproc('f') IS NULL
         CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 1;\n-- +goose Down\nSELECT 2; END",
    );
    let script = format!(
        "-- +goose Up\nUPDATE t SET note = '\n-- +goose Down\n';\n/*\n-- +goose Down\n*/\n{body};\n{UP}"
    );
    assert_eq!(conn.apply(&script), "applied");
    assert_eq!(conn.text("SELECT v, length(note) FROM t"), "2 16");
}

fn an_ordinary_comment_is_no_marker(db: &Db) {
    let mut conn = db.with(TABLE);
    for comment in
        ["-- down payments", "-- Download", "-- up to date\n-- down to one", "-- down migration: none"]
    {
        conn.exec("UPDATE t SET v = 1");
        let outcome = conn.call("migrate_if_needed", &[&format!("{comment}\n{UP}"), r#"{"apply": true}"#]);
        assert_eq!(pick(&outcome, "status"), "applied", "{comment}");
    }
}

fn what_may_or_may_not_be_a_marker_is_refused(db: &Db) {
    let mut conn = db.with(TABLE);
    for (script, line) in [
        (format!("{UP};\n-- Down\n{DOWN}"), "line 2"),
        (format!("-- Up\n{UP};\n-- Down: undo it\n{DOWN}"), "line 3"),
        ("-- Up\nDELETE FROM t\n-- Down\nWHERE v = 9".into(), "line 3"),
        (format!("{UP};\n-- migrate:down is not for us\n{DOWN}"), "line 2"),
        (format!("-- migrate:up\n{UP};\n-- migrate:down\nSELECT '\n-- migrate:up\n{DOWN}; -- '"), "line 5"),
        (format!("{UP};\n--//@UNDO\n{DOWN};\n{UP};\n--//@UNDO\n{DOWN}"), "line 5"),
        ("-- +goose Up\n-- +goose ENVSUB ON\nUPDATE t SET note = '${WHO}'".into(), "line 3"),
        ("-- !Ups\nUPDATE t SET note = 'a;;b'".into(), "line 2"),
    ] {
        let message = conn.refuses(&script);
        assert!(message.contains(line), "{script}: {message}");
        assert_eq!(conn.text("SELECT * FROM t"), "1 NULL");
    }
}

fn a_command_of_the_client_is_refused_by_name(db: &Db) {
    let mut conn = db.with(TABLE);
    let commands: &[&str] = db.pick(&[".read", ".mode"], &["\\connect", "\\copy", "\\!", "\\restricted"]);
    for command in commands {
        let script = format!("{UP};\n{command} it's\n");
        let message = conn.try_apply(&script, json!({"probe": "SELECT 1"})).unwrap_err().message;
        assert!(message.contains(&format!("line 2: {command} is a command of")), "{message}");
    }
    assert_eq!(conn.text("SELECT v FROM t"), "1");
}

#[test]
fn the_guards_of_pg_dump_are_passed_over() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with(TABLE);
    let script = format!("\\restrict 0Key\n\n{UP};\n\\unrestrict 0Key\n");
    assert_eq!(conn.apply(&script), "applied");
    let notes = notes(&mut conn, &script);
    assert!(notes.contains("restrict on line 1 is passed over"), "{notes}");
    assert!(notes.contains("unrestrict on line 4 is passed over"), "{notes}");
}

const ANALYZED: &str = "CREATE TABLE a (id INTEGER PRIMARY KEY AUTOINCREMENT, v); CREATE INDEX i ON a (v);
    INSERT INTO a (v) VALUES ('x'), ('y'), ('z'); DELETE FROM a WHERE id = 3;
    CREATE VIRTUAL TABLE words USING fts5(x); INSERT INTO words VALUES ('hello there');
    CREATE VIRTUAL TABLE boxes USING rtree(id, low, high); INSERT INTO boxes VALUES (1, 2, 3); ANALYZE";

#[test]
fn what_schema_prints_is_applied() {
    let source = Db::new(Engine::Sqlite);
    source.with(ANALYZED);
    let schema = output(&mut source.shell(".schema"));
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.connect();
    conn.converges(&schema);
    assert!(notes(&mut conn, &schema).contains("SQLite makes this table itself"));
    let objects = "SELECT name FROM sqlite_master WHERE name NOT LIKE 'sqlite_stat%' ORDER BY 1";
    assert_eq!(conn.text(objects), source.connect().text(objects));
}

#[test]
fn what_dump_prints_is_applied() {
    let source = Db::new(Engine::Sqlite);
    source.with(ANALYZED);
    let dump = output(&mut source.shell(".dump"));
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.connect();
    let options = json!({"unprobed": "once"});
    assert_eq!(conn.try_apply(&dump, options.clone()).unwrap(), "applied");
    assert_eq!(conn.try_apply(&dump, options).unwrap(), "up_to_date");
    assert_eq!(conn.text("SELECT x FROM words('hello')"), "hello there");
    assert_eq!(conn.text("SELECT id FROM boxes WHERE low < 5"), "1");
    assert_eq!(conn.text("SELECT * FROM sqlite_sequence WHERE name = 'a'"), "a 3");
    assert_eq!(conn.text("PRAGMA writable_schema"), "0");
    assert_eq!(conn.text("PRAGMA integrity_check"), "ok");
}
