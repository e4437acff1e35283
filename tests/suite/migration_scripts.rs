//! Scripts whose statements bear on each other end as the bare script does, and are then done.

use canary_tests::{Db, Engine, on_every_engine};

on_every_engine!(a_script_ends_as_it_does_when_run_bare);

const SCHEMA: &str = "CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT); INSERT INTO t VALUES (1, 'old');
    CREATE VIEW v AS SELECT id FROM t; CREATE VIEW w AS SELECT id FROM v";
const ROWS: &str = "SELECT * FROM t ORDER BY 1";
const FAMILY: &str = "CREATE TABLE c (id INTEGER REFERENCES t ON DELETE CASCADE); INSERT INTO c VALUES (1)";
const CHILDREN: &str = "SELECT count(*) FROM c";
const NULLABLE: &str = "SELECT attnotnull FROM pg_attribute WHERE attrelid = 'c'::regclass AND attname = 'a'";

/// The engines, more schema, the script, and a query that shows its work.
#[rustfmt::skip]
const SCRIPTS: &[(&str, &str, &str, &str)] = &[
    ("SP", "", "WITH t(id, a) AS (VALUES (2, 'new')) INSERT INTO t SELECT * FROM t WHERE true ON CONFLICT DO NOTHING", ROWS),
    ("SP", "", "WITH x AS (SELECT 1), t AS (SELECT 9 AS id) DELETE FROM t WHERE id = 1", ROWS),
    ("SP", "", "DROP VIEW w; DROP VIEW v; ALTER TABLE t ADD z TEXT; CREATE VIEW v AS SELECT id, z FROM t; CREATE VIEW w AS SELECT z FROM v", "SELECT z FROM w"),
    ("SP", "CREATE INDEX i ON t (a)", "DROP INDEX i; ALTER TABLE t RENAME a TO b; CREATE INDEX i ON t (b)", "SELECT b FROM t"),
    ("SP", "", "CREATE INDEX i ON t (a); ALTER TABLE t RENAME TO u; CREATE VIEW t AS SELECT a FROM u", ROWS),
    ("SP", "CREATE TABLE s (a TEXT)", "DROP TABLE s; CREATE VIEW s AS SELECT a FROM t", "SELECT * FROM s"),
    ("SP", "CREATE TABLE s (k TEXT, l TEXT GENERATED ALWAYS AS (lower(k)) STORED UNIQUE); INSERT INTO s (k) VALUES ('a')",
        "INSERT INTO s (k) VALUES ('A'), ('B') ON CONFLICT (l) DO NOTHING", "SELECT k FROM s ORDER BY l"),
    ("P", "", "ALTER TABLE t ALTER a SET NOT NULL; ALTER TABLE t RENAME a TO b", "SELECT b FROM t"),
    ("P", "CREATE TABLE c () INHERITS (t); ALTER TABLE ONLY t ALTER a SET NOT NULL", "ALTER TABLE t ALTER a SET NOT NULL", NULLABLE),
    ("P", "CREATE TABLE c () INHERITS (t)", "ALTER TABLE ONLY t ALTER a SET NOT NULL", NULLABLE),
    ("P", "CREATE TABLE c (a TEXT NOT NULL) INHERITS (t)", "ALTER TABLE t ALTER a DROP NOT NULL", NULLABLE),
    ("S", "CREATE TABLE k (a PRIMARY KEY CHECK (a > 0))", "PRAGMA ignore_check_constraints = ON; INSERT OR IGNORE INTO k VALUES (0)", "SELECT * FROM k"),
    ("S", "ATTACH ':memory:' AS more", "PRAGMA more.user_version = 3", "PRAGMA more.user_version"),
    ("S", FAMILY, "DELETE FROM t; PRAGMA foreign_keys = ON", CHILDREN),
    ("S", FAMILY, "CREATE TABLE n (a); PRAGMA foreign_keys = ON; DELETE FROM t; PRAGMA foreign_keys = OFF", CHILDREN),
    ("S", FAMILY, "-- canary:probe SELECT 1 FROM pragma_table_info('t') WHERE name = 'a'
        BEGIN; DROP VIEW w; DROP VIEW v; CREATE TABLE n (id INTEGER PRIMARY KEY); INSERT INTO n SELECT id FROM t; DROP TABLE t;
        ALTER TABLE n RENAME TO t; COMMIT; PRAGMA foreign_keys = ON", CHILDREN),
];

fn a_script_ends_as_it_does_when_run_bare(db: &Db) {
    let mut wrong = Vec::new();
    for (_, more, script, shows) in SCRIPTS.iter().filter(|case| case.0.contains(db.pick('S', 'P'))) {
        let dbs = [Db::new(db.engine), Db::new(db.engine)];
        let schema = format!("{} {SCHEMA}; {more}", db.pick("PRAGMA foreign_keys = OFF;", ""));
        let [mut bare, mut conn] = dbs.each_ref().map(|db| db.with(&schema));
        // Postgres 18 does not support extending a parent's own NOT NULL to its children.
        if let Err(failure) = bare.try_rows(script) {
            assert!(
                canary_tests::Cluster::major() >= 18 && script.contains("NOT NULL"),
                "{script}: {failure}"
            );
            assert_eq!(failure.code, "0A000", "{script}: {failure}");
            assert_eq!(conn.try_apply(script, canary_tests::json!({})).unwrap_err().code, failure.code);
            continue;
        }
        let outcomes = [(); 2].map(|()| conn.try_apply(script, canary_tests::json!({})));
        let is_done = outcomes[0].is_ok() && outcomes[1].as_ref().is_ok_and(|status| status == "up_to_date");
        if !is_done || conn.text(shows) != bare.text(shows) || conn.export() != bare.export() {
            wrong.push(format!("{script}: {outcomes:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_cascade_that_one_transaction_would_miss_is_refused() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with(&format!("PRAGMA foreign_keys = OFF; {SCHEMA}; {FAMILY}"));
    let message =
        conn.refuses("UPDATE t SET a = 'new' WHERE a = 'old'; PRAGMA foreign_keys = ON; DELETE FROM t");
    assert!(message.contains("in a call of its own"), "{message}");
    assert_eq!(conn.text(ROWS), "1 old");
}

#[test]
fn a_seed_that_a_later_column_outgrows_is_told_to_list_its_columns() {
    let db = Db::new(Engine::Sqlite);
    let message =
        db.with(SCHEMA).refuses("INSERT OR IGNORE INTO t VALUES (2, 'a'); ALTER TABLE t ADD z TEXT");
    assert!(message.contains("t has 3 columns, but it gives 2 values. List"), "{message}");
}
