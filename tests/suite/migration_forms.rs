//! Every statement form is needed once, and is then a no-op that a writer's lock doesn't hold up.

use canary_tests::{Db, assert_fields, json, on_every_engine};

on_every_engine!(each_form_applies_once_and_then_takes_no_lock, what_has_no_sound_probe_is_refused_by_name);

const SCHEMA: &str = "
    CREATE TABLE t (k TEXT PRIMARY KEY, v INTEGER, note TEXT DEFAULT 'none', old TEXT);
    CREATE TABLE src (k TEXT, v INTEGER); CREATE TABLE spare (a INTEGER);
    CREATE INDEX t_v ON t (v); CREATE VIEW big AS SELECT k FROM t WHERE v > 9;
    INSERT INTO t VALUES ('a', 1, 'x', 'legacy'), ('b', NULL, NULL, NULL); INSERT INTO src VALUES ('a', 5), ('c', 6)";
const SQLITE_SCHEMA: &str = "CREATE TRIGGER g AFTER INSERT ON spare BEGIN SELECT 1; END";
const POSTGRES_SCHEMA: &str = "CREATE TYPE mood AS ENUM ('ok'); ALTER TABLE src ALTER v SET NOT NULL;
    CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE TRIGGER g AFTER INSERT ON spare FOR EACH ROW EXECUTE FUNCTION f()";

/// The engines that have the form, then those on which its bare repeat waits for the writer, then the form.
const FORMS: &[(&str, &str, &str)] = &[
    ("SP", "S", "UPDATE t SET v = 0 WHERE v IS NULL"),
    ("SP", "SP", "UPDATE t SET v = '7', note = DEFAULT_NOTE"),
    (
        "SP",
        "SP",
        "UPDATE t AS x SET (v, note) = (SELECT max(v), 'y' FROM src) WHERE x.k IS DISTINCT_FROM 'z' RETURNING v",
    ),
    (
        "SP",
        "SP",
        "WITH s AS (SELECT * FROM src) UPDATE t SET v = s.v FROM s JOIN src USING (k) WHERE s.k = t.k",
    ),
    ("SP", "S", "UPDATE t SET note = random() WHERE note IS NULL"),
    ("S", "S", "UPDATE OR IGNORE t SET k = 'z' WHERE k IN ('a', 'b')"),
    ("SP", "S", "WITH gone AS (SELECT k FROM src) DELETE FROM t WHERE k IN (SELECT k FROM gone)"),
    ("P", "", "DELETE FROM t x USING src WHERE src.k = x.k"),
    (
        "SP",
        "S",
        "INSERT INTO t (k, v) SELECT k, v FROM src s WHERE NOT EXISTS (SELECT 1 FROM t WHERE t.k = s.k)",
    ),
    (
        "SP",
        "S",
        "INSERT INTO t (k, note) SELECT 'n', random() WHERE NOT EXISTS (SELECT 1 FROM t WHERE k = 'n')",
    ),
    ("S", "S", "INSERT OR IGNORE INTO t (k, note) VALUES ('a', 'other'), ('n', datetime('now'))"),
    ("S", "S", "INSERT OR REPLACE INTO t (k, v) VALUES ('a', '1')"),
    ("SP", "SP", "INSERT INTO t (k) SELECT 'n' ON CONFLICT DO NOTHING"),
    (
        "SP",
        "SP",
        "WITH s AS (SELECT * FROM src) INSERT INTO t (k, v) SELECT * FROM s WHERE true ON CONFLICT (k) DO UPDATE SET v = excluded.v",
    ),
    (
        "SP",
        "SP",
        "INSERT INTO t AS x (k, v) VALUES ('a', 3) ON CONFLICT (k) DO UPDATE SET v = x.v + 1 WHERE x.v < 2",
    ),
    (
        "P",
        "P",
        "INSERT INTO t VALUES ('a', 3, DEFAULT) ON CONFLICT ON CONSTRAINT t_pkey DO UPDATE SET note = excluded.note",
    ),
    ("SP", "", "CREATE TABLE IF NOT EXISTS \"New\" (a INTEGER)"),
    ("SP", "P", "CREATE UNIQUE INDEX IF NOT EXISTS t_note ON t (lower(note)) WHERE v > 0"),
    ("SP", "", "CREATE VIEW small AS SELECT 1 AS one"),
    ("S", "", "CREATE TRIGGER h AFTER DELETE ON src BEGIN SELECT CASE WHEN 1 THEN ';' END; SELECT 2; END"),
    ("P", "P", "CREATE TRIGGER h AFTER DELETE ON src EXECUTE FUNCTION f()"),
    ("SP", "", "DROP TABLE IF EXISTS spare; DROP INDEX t_v; DROP VIEW big"),
    ("S", "", "DROP TRIGGER g"),
    ("P", "", "DROP TRIGGER g ON spare"),
    (
        "SP",
        "SP",
        "DROP VIEW IF EXISTS big; CREATE VIEW big AS select * from t x where k in ('a', 'b') and v between 1 and 9",
    ),
    (
        "SP",
        "SP",
        "DROP INDEX IF EXISTS t_v; CREATE INDEX t_v ON t (v DESC, (v + 1) ASC) WHERE CAST(note AS varchar) IN ('a', 'b')",
    ),
    ("S", "S", "DROP TRIGGER IF EXISTS g; CREATE TRIGGER g AFTER INSERT ON spare BEGIN SELECT 2; END"),
    (
        "P",
        "P",
        "DROP TRIGGER IF EXISTS g ON spare; CREATE TRIGGER g BEFORE UPDATE OF a OR INSERT ON spare FOR EACH ROW WHEN (new.a in (1, 2)) EXECUTE PROCEDURE f(1)",
    ),
    (
        "P",
        "P",
        "CREATE OR REPLACE VIEW big AS SELECT k, 'x' kind FROM t WHERE v > 8 UNION ALL SELECT note, 'y' FROM t",
    ),
    ("S", "S", "DROP VIEW big; CREATE VIEW big AS SELECT k AS Key FROM t WHERE v > 9"),
    (
        "S",
        "S",
        "CREATE VIRTUAL TABLE IF NOT EXISTS f USING fts5(b); INSERT INTO f (rowid, b) SELECT v, k FROM src WHERE v NOT IN (SELECT rowid FROM f)",
    ),
    ("SP", "P", "ALTER TABLE t ADD COLUMN extra TEXT"),
    (
        "P",
        "P",
        "ALTER TABLE t ADD v int, ADD COLUMN IF NOT EXISTS extra numeric(4, 2); ALTER TABLE IF EXISTS nowhere ADD a int",
    ),
    ("SP", "P", "ALTER TABLE t DROP COLUMN old"),
    ("SP", "P", "ALTER TABLE t RENAME COLUMN old TO older"),
    (
        "SP",
        "",
        "ALTER TABLE spare ADD b TEXT; INSERT INTO spare (a) SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM spare); ALTER TABLE spare RENAME TO kept",
    ),
    (
        "SP",
        "",
        "BEGIN; UPDATE t SET note = old WHERE old IS NOT NULL; ALTER TABLE t DROP COLUMN old; COMMIT;",
    ),
    (
        "SP",
        "S",
        "CREATE TABLE IF NOT EXISTS n (a INTEGER UNIQUE); INSERT INTO n VALUES (1) ON CONFLICT (a) DO NOTHING; CREATE INDEX IF NOT EXISTS n_a ON n (a)",
    ),
    (
        "S",
        "S",
        "PRAGMA busy_timeout = 0; PRAGMA journal_mode = WAL; PRAGMA user_version = 1; PRAGMA user_version(2)",
    ),
    (
        "P",
        "P",
        "ALTER TABLE t ADD CONSTRAINT positive CHECK (v > 0) NOT VALID; ALTER TABLE t VALIDATE CONSTRAINT positive",
    ),
    ("P", "P", "ALTER TABLE src ALTER k SET NOT NULL"),
    ("P", "P", "ALTER TABLE src ALTER COLUMN v DROP NOT NULL"),
    ("P", "", "SET lock_timeout = 50; ALTER TYPE mood ADD VALUE IF NOT EXISTS 'it''s' BEFORE 'ok'"),
    (
        "P",
        "",
        "CREATE SCHEMA more; CREATE TYPE more.e AS ENUM ('a'); CREATE SEQUENCE more.s; CREATE TABLE more.t (a int)",
    ),
    ("SP", "S", "-- canary:probe SELECT count(*) FROM t WHERE v = 1\nUPDATE t SET v = v + 1 WHERE v = 1"),
    (
        "SP",
        "SP",
        "-- canary:probe SELECT NOT EXISTS (SELECT 1 FROM t WHERE k = 'n')\nBEGIN; DELETE FROM t; INSERT INTO t (k) VALUES ('n'); COMMIT",
    ),
];

fn prepared(db: &Db) -> canary_tests::Conn {
    db.with(&format!("{SCHEMA}; {}", db.pick(SQLITE_SCHEMA, POSTGRES_SCHEMA)))
}

fn each_form_applies_once_and_then_takes_no_lock(first: &Db) {
    let (letter, mut surprises) = (first.pick('S', 'P'), Vec::new());
    for (_, blocks, form) in FORMS.iter().filter(|form| form.0.contains(letter)) {
        let script = form
            .replace("DEFAULT_NOTE", first.pick("'none'", "DEFAULT"))
            .replace("DISTINCT_FROM", first.pick("NOT", "DISTINCT FROM"));
        let db = Db::new(first.engine);
        let mut conn = prepared(&db);
        assert_eq!(conn.probe(&script), "needed", "{script}");
        assert_eq!(conn.probe(&script), "needed", "{script}");
        assert_eq!(conn.apply(&script), "applied", "{script}");

        let spare = if script.contains("ON spare") { "INSERT INTO spare VALUES (1)" } else { "" };
        let view = if script.contains("big AS") { "SELECT * FROM big" } else { "" };
        let _writer = db.with(&db.pick(
            "BEGIN IMMEDIATE".into(),
            format!("BEGIN; UPDATE t SET k = k; UPDATE src SET k = k; {spare}; {view}"),
        ));
        // The last of these runs from the probes that an earlier one kept.
        for _ in 0..3 {
            assert_eq!(conn.apply(&script), "up_to_date", "{script}");
        }
        if !db.is_sqlite() {
            conn.exec("SET lock_timeout = 20");
            conn.exec("BEGIN");
            conn.apply(&script);
            let trace = "SELECT pg_current_xact_id_if_assigned(), count(*) FROM pg_locks
                         WHERE pid = pg_backend_pid() AND mode <> 'AccessShareLock' AND locktype <> 'virtualxid'";
            assert_eq!(conn.text(&format!("{trace}; ROLLBACK")), "NULL 0", "{script}");
        }
        let blocked = conn.try_rows(&script).is_err_and(|failure| failure.code == db.pick("5", "55P03"));
        surprises.extend((blocked != blocks.contains(letter)).then_some(script));
    }
    assert!(surprises.is_empty(), "run bare, these block or don't, against expectation: {surprises:#?}");
}

fn what_has_no_sound_probe_is_refused_by_name(db: &Db) {
    let mut conn = prepared(db);
    conn.exec(db.pick(
        "CREATE TRIGGER audit AFTER UPDATE OF v ON t BEGIN SELECT 1; END; CREATE TRIGGER early BEFORE INSERT ON t BEGIN SELECT 1; END",
        "CREATE TRIGGER audit AFTER UPDATE OF v ON t FOR EACH ROW EXECUTE FUNCTION f();
         CREATE TRIGGER early BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f(); CREATE TRIGGER always AFTER DELETE ON src EXECUTE FUNCTION f();
         CREATE RULE kept AS ON DELETE TO spare DO INSTEAD NOTHING",
    ));
    let cases = [
        ("SP", "DELETE FROM t WHERE random() > 0.5", "volatile function random()"),
        ("SP", "UPDATE t SET v = v", "the trigger audit would fire"),
        ("SP", "INSERT INTO t (k) VALUES ('a') ON CONFLICT DO NOTHING", "the trigger early would fire"),
        ("SP", "DROP TABLE spare; CREATE TABLE spare (b INTEGER)", "statement 3 undoes it"),
        ("SP", "ALTER TABLE t ADD x TEXT; ALTER TABLE t DROP x", "statement 3 undoes it"),
        ("SP", "SELECT 1", "SELECT statement"),
        ("P", "DO $$ BEGIN PERFORM 1; END $$", "DO statement"),
        ("P", "DELETE FROM src WHERE false", "the trigger always fires even when no row changes"),
        (
            "P",
            "WITH d AS (DELETE FROM t RETURNING k) INSERT INTO src SELECT k, 1 FROM d",
            "WITH clause writes",
        ),
        ("P", "ALTER TABLE t ADD EXCLUDE (v WITH =)", "has no name"),
        ("P", "DELETE FROM spare", "its table has a rule"),
    ];
    for (_, sql, why) in cases.iter().filter(|case| case.0.contains(db.pick('S', 'P'))) {
        let script = format!("UPDATE src SET v = v;\n\n{sql}");
        let message = conn.refuses(&script);
        assert!(
            [why, "statement 2 on line 3", "-- canary:probe"].iter().all(|part| message.contains(part)),
            "{message}"
        );
        let plan = conn.text(&format!(
            "SELECT needed, note FROM canary_migration_plan({}) WHERE \"position\" = 2",
            canary_tests::literal(&script)
        ));
        assert!(plan.starts_with("NULL"), "{plan}");
        assert!(plan.contains(why), "{plan}");
    }
    // A trigger is no obstacle where it can't fire on an unchanged row, or where the script lifts it.
    for script in ["UPDATE t SET note = 'n'", "UPDATE t SET v = 0 WHERE v IS NULL"] {
        conn.converges(script);
    }
    let lifted = db.pick(
        "DROP TRIGGER audit; UPDATE t SET v = 4; CREATE TRIGGER audit AFTER UPDATE OF v ON t BEGIN SELECT 1; END",
        "DROP TRIGGER audit ON t; UPDATE t SET v = 4; CREATE TRIGGER audit AFTER UPDATE OF v ON t FOR EACH ROW EXECUTE FUNCTION f()",
    );
    let changes = conn.call("migrate_if_needed", &[lifted, r#"{"apply": true}"#])["statements"].clone();
    assert_fields!(changes, { "0.needed": true, "1.changes": 2, "2.needed": true });
    assert_eq!(conn.apply(lifted), "up_to_date");
    assert_eq!(conn.try_apply("SELECT 1", json!({ "probe": "SELECT 1 WHERE 1 = 0" })).unwrap(), "up_to_date");
}
