//! Statements that name what the script goes on to drop or rename.

use canary_tests::{Db, Engine, on_every_engine};

on_every_engine!(
    an_object_on_a_column_that_goes_ends_as_it_does_bare_and_is_then_done,
    what_a_rename_has_left_missing_or_different_is_an_error,
    a_view_that_only_shares_a_name_with_a_dropped_column_is_still_replaced,
    a_table_whose_rows_were_never_copied_is_guarded_to_the_end_of_the_script,
);

const SCHEMA: &str =
    "CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT, b TEXT); CREATE TABLE s (a TEXT UNIQUE);
    INSERT INTO t VALUES (1, 'a', 'b'); INSERT INTO s VALUES ('a')";
const FUNCTION: &str = "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'";

/// The engines, what makes the object `x` on `t.a`, and what drops that.
#[rustfmt::skip]
const OBJECTS: &[(&str, &str, &str)] = &[
    ("SP", "CREATE INDEX IF NOT EXISTS x ON t (a)", "DROP INDEX x"),
    ("SP", "DROP INDEX IF EXISTS x; CREATE UNIQUE INDEX x ON t (lower(b)) WHERE \"a\" > ''", "DROP INDEX IF EXISTS x"),
    ("SP", "CREATE VIEW x AS SELECT a FROM t", "DROP VIEW x"),
    ("SP", "DROP VIEW IF EXISTS x; CREATE VIEW x AS SELECT t.a, s.a AS other FROM t JOIN s ON s.a = t.a", "DROP VIEW x"),
    ("P", "CREATE OR REPLACE VIEW x AS SELECT a FROM (SELECT a FROM t) q ORDER BY a", "DROP VIEW x"),
    ("S", "CREATE TRIGGER x AFTER INSERT ON t BEGIN SELECT new.a; END", "DROP TRIGGER x"),
    ("S", "DROP TRIGGER IF EXISTS x; CREATE TRIGGER x AFTER UPDATE OF a ON t BEGIN UPDATE t SET a = old.a; END", "DROP TRIGGER x"),
    ("P", "CREATE OR REPLACE TRIGGER x AFTER UPDATE OF a ON t FOR EACH ROW WHEN (new.a > '') EXECUTE FUNCTION f()", "DROP TRIGGER x ON t"),
    ("P", "ALTER TABLE t ADD CONSTRAINT x CHECK (a > '') NOT VALID; ALTER TABLE t VALIDATE CONSTRAINT x", "ALTER TABLE t DROP CONSTRAINT x"),
    ("P", "ALTER TABLE t ADD CONSTRAINT x UNIQUE (b, a)", "ALTER TABLE t DROP CONSTRAINT x"),
    ("P", "ALTER TABLE t ADD CONSTRAINT x FOREIGN KEY (a) REFERENCES s (a)", "ALTER TABLE t DROP CONSTRAINT x"),
];

fn an_object_on_a_column_that_goes_ends_as_it_does_bare_and_is_then_done(db: &Db) {
    let mut conn = db.with(&format!("{SCHEMA}; {}", db.pick("", FUNCTION)));
    let mut wrong = Vec::new();
    for (_, create, drop) in OBJECTS.iter().filter(|object| object.0.contains(db.pick('S', 'P'))) {
        let mut endings = vec![
            "ALTER TABLE t RENAME a TO c".to_owned(),
            "ALTER TABLE t RENAME a TO \"New\"; ALTER TABLE t RENAME TO Later".to_owned(),
            format!("{drop}; ALTER TABLE t DROP a"),
        ];
        if !db.is_sqlite() {
            endings.push("ALTER TABLE t DROP a CASCADE".into());
            endings.push("ALTER TABLE t RENAME TO u; ALTER TABLE u DROP a CASCADE".into());
        }
        for ending in endings {
            let script = format!("{create}; {ending}");
            conn.exec(&format!("BEGIN; {script}"));
            let bare = conn.export();
            conn.exec("ROLLBACK; BEGIN");
            let outcomes = [(); 2].map(|()| conn.try_apply(&script, canary_tests::json!({})));
            let statuses: Vec<_> = outcomes.iter().flatten().collect();
            if statuses != ["applied", "up_to_date"] || conn.export() != bare {
                wrong.push(format!("{script}: {outcomes:?}"));
            }
            conn.exec("ROLLBACK");
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

fn what_a_rename_has_left_missing_or_different_is_an_error(db: &Db) {
    let mut conn = db.with(SCHEMA);
    let script = "DROP VIEW IF EXISTS v; CREATE VIEW v AS SELECT a FROM t WHERE id > 0; CREATE UNIQUE INDEX i ON t (id);
        ALTER TABLE t DROP b; ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME TO u";
    assert_eq!(conn.apply(script), "applied");
    let message = conn.refuses(&script.replace("id > 0", "id > 1"));
    assert!(message.contains("v is missing or has another definition"), "{message}");

    conn.exec("ALTER TABLE u ADD b TEXT");
    let message = conn.refuses(script);
    assert!(message.contains("b is still there"), "{message}");

    conn.exec("ALTER TABLE u DROP b; DROP INDEX i");
    let message = conn.refuses(script);
    assert!(
        message.contains("no such table: t; a later statement has renamed it, but i is missing"),
        "{message}"
    );
}

fn a_view_that_only_shares_a_name_with_a_dropped_column_is_still_replaced(db: &Db) {
    let mut conn = db.with(SCHEMA);
    for number in ["1", "2"] {
        let script = format!(
            "DROP VIEW IF EXISTS v; CREATE VIEW v AS SELECT {number} AS n, s.a FROM s, t; ALTER TABLE t DROP a"
        );
        assert_eq!(conn.apply(&script), "applied");
        assert_eq!(conn.text("SELECT n FROM v"), number);
    }
}

/// `old` is gone, and the row of `s` was never copied.
const COPY: &str =
    "INSERT INTO t (id, a) SELECT 2, a FROM s UNION SELECT 3, a FROM old WHERE true ON CONFLICT DO NOTHING";

fn a_table_whose_rows_were_never_copied_is_guarded_to_the_end_of_the_script(db: &Db) {
    let mut conn = db.with(SCHEMA);
    let emptying = db.pick("DELETE FROM s", "\n-- canary:probe SELECT 1 FROM s\nTRUNCATE s");
    for later in ["DELETE FROM s WHERE a = 'a'", "UPDATE s SET a = NULL", emptying] {
        let message = conn.refuses(&format!("{COPY}; DROP TABLE IF EXISTS old; {later}"));
        assert!(message.contains("statement 3 could destroy"), "{later}: {message}");
        assert_eq!(conn.text("SELECT a FROM s"), "a");
    }
    let harmless = "INSERT INTO s VALUES ('b') ON CONFLICT DO NOTHING; UPDATE t SET b = NULL";
    assert_eq!(conn.apply(&format!("{COPY}; DROP TABLE IF EXISTS old; {harmless}")), "applied");
}

#[test]
fn a_sqlite_table_that_replaces_its_own_rows_is_guarded() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with(
        &SCHEMA
            .replace("a TEXT UNIQUE", "a TEXT, k DEFAULT 1 UNIQUE ON CONFLICT REPLACE")
            .replace("s VALUES", "s (a) VALUES"),
    );
    let seed = "INSERT INTO s (a) SELECT 'z' WHERE NOT EXISTS (SELECT 1 FROM s WHERE a = 'z')";
    let message = conn.refuses(&format!("{COPY}; {seed}; DROP TABLE IF EXISTS old"));
    assert!(message.contains("statement 2 could destroy"), "{message}");
    assert_eq!(conn.text("SELECT a FROM s"), "a");
}

const REBUILD: &str = "-- canary:probe SELECT 1 FROM pragma_table_info('t') WHERE name = 'a'
    BEGIN; CREATE TABLE next (id INTEGER PRIMARY KEY, b TEXT); INSERT INTO next SELECT id, b FROM t;
    DROP TABLE t; ALTER TABLE next RENAME TO t; COMMIT";

#[test]
fn a_sqlite_index_on_a_column_that_a_rebuild_drops_is_done() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with(SCHEMA);
    let script = format!("CREATE INDEX IF NOT EXISTS i ON t (\"a\");\n{REBUILD}");
    conn.converges(&script);
}

#[test]
fn a_quoted_name_whose_column_a_rebuild_has_dropped_is_no_string() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with("CREATE TABLE t (id INTEGER PRIMARY KEY, b TEXT); INSERT INTO t VALUES (1, NULL)");
    let message = conn.refuses(&format!("UPDATE t SET b = \"a\" WHERE b IS NULL;\n{REBUILD}"));
    assert!(message.contains("no such column: a"), "{message}");
    assert_eq!(conn.text("SELECT b FROM t"), "NULL");
}
