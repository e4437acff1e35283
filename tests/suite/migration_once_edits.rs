//! Later releases of a script, in which a statement that has had its one run is passed over while its
//! neighbours run.

use canary_tests::{Conn, Db, Engine, json, on_every_engine, pick};

on_every_engine!(
    a_statement_that_an_appended_one_undoes_does_not_run_again,
    a_second_rebuild_can_be_appended,
    the_sources_of_a_copy_can_go_one_by_one_and_one_that_is_back_is_copied,
    a_copy_never_reads_the_table_that_takes_its_sources_name,
    a_table_that_is_made_anew_gets_its_seed_and_no_other_does,
    a_write_through_a_new_view_or_to_a_rebuilt_table_is_not_repeated,
    an_edited_seed_is_refused_and_an_appended_one_runs,
    an_edited_table_below_its_drop_says_what_to_do,
    giving_or_taking_a_name_runs_nothing_but_a_second_name_does,
    marking_accepts_a_changed_text,
    a_name_that_trails_a_statement_is_refused,
);

const TABLE: &str = "CREATE TABLE IF NOT EXISTS t (a INTEGER);";
const ROWS: &str = "SELECT a FROM t ORDER BY a";
const REBUILD: &str = "BEGIN; CREATE TABLE next (a INTEGER NOT NULL); INSERT INTO next SELECT a FROM t;
                       DROP TABLE t; ALTER TABLE next RENAME TO t; COMMIT;";

/// Applies it, and sees that it then has nothing to do.
#[track_caller]
fn release(conn: &mut Conn, script: &str) {
    for status in ["applied", "up_to_date"] {
        let result = conn.try_apply(script, json!({ "unprobed": "once" }));
        assert_eq!(result.map_err(|failure| failure.message).as_deref(), Ok(status), "{script}");
    }
}

#[track_caller]
fn assert_refused(conn: &mut Conn, script: &str, expected: &[&str]) {
    let message = conn.try_apply(script, json!({ "unprobed": "once" })).expect_err(script).message;
    for part in expected {
        assert!(message.contains(part), "{script}: {message}");
    }
}

fn a_statement_that_an_appended_one_undoes_does_not_run_again(db: &Db) {
    let mut conn =
        db.with("CREATE TABLE t (a INTEGER, b INTEGER, c INTEGER); INSERT INTO t VALUES (1, 2, 3)");
    let mut script = String::new();
    for appended in [
        "ALTER TABLE t ADD x INTEGER; CREATE TABLE u (a INTEGER); DROP VIEW IF EXISTS v; CREATE VIEW v AS SELECT 1;",
        "ALTER TABLE t DROP x; DROP TABLE u; DROP VIEW v;",
        "ALTER TABLE t DROP b; ALTER TABLE t RENAME c TO d;",
        "ALTER TABLE t ADD b INTEGER DEFAULT 7; ALTER TABLE t ADD c INTEGER DEFAULT 8;",
    ] {
        script += appended;
        release(&mut conn, &script);
    }
    assert_eq!(conn.text("SELECT * FROM t"), "1 3 7 8");
    conn.fails("SELECT * FROM u");
    conn.fails("SELECT * FROM v");
}

fn a_second_rebuild_can_be_appended(db: &Db) {
    let mut conn = db.with(&format!("{TABLE} INSERT INTO t VALUES (1)"));
    release(&mut conn, REBUILD);
    conn.exec("INSERT INTO t VALUES (2)");
    let second = REBUILD.replace("NOT NULL", "NOT NULL CHECK (a > 0)");
    assert_refused(&mut conn, &second, &["already exists", "canary:once"]);
    release(&mut conn, &format!("{REBUILD} {second}"));
    assert_eq!(conn.text(ROWS), "1, 2");
    conn.fails("INSERT INTO t VALUES (0)");
}

fn the_sources_of_a_copy_can_go_one_by_one_and_one_that_is_back_is_copied(db: &Db) {
    let sources = "CREATE TABLE r AS SELECT @ AS a; CREATE TABLE s AS SELECT -@ AS a";
    let mut conn = db.with(&format!("{TABLE} {}", sources.replace('@', "1")));
    let first = "INSERT INTO t SELECT a FROM r UNION SELECT a FROM s; DROP TABLE r;";
    let second = format!("{first} DROP TABLE s");
    release(&mut conn, first);
    release(&mut conn, &second);
    conn.exec(&sources.replace('@', "2"));
    release(&mut conn, &second);
    assert_eq!(conn.text(ROWS), "-2, -1, 1, 2");
}

fn a_copy_never_reads_the_table_that_takes_its_sources_name(db: &Db) {
    let mut conn = db.with(&format!("{TABLE} CREATE TABLE s (a INTEGER); INSERT INTO s VALUES (1)"));
    let first = "INSERT INTO t SELECT a FROM s; DROP TABLE s;";
    let second = format!("{first} CREATE TABLE s (a INTEGER)");
    release(&mut conn, first);
    release(&mut conn, &second);
    conn.exec("INSERT INTO s VALUES (2)");
    assert_eq!(conn.try_apply(&second, json!({ "unprobed": "once" })).unwrap(), "up_to_date");
    assert_eq!(conn.text(ROWS), "1");
}

fn a_table_that_is_made_anew_gets_its_seed_and_no_other_does(db: &Db) {
    let mut conn = db.connect();
    let script = format!(
        "{TABLE} CREATE TABLE u (t INTEGER); INSERT INTO t VALUES (1); INSERT INTO u (t) VALUES (1);
         UPDATE t SET a = a * 10; ALTER TABLE u ADD n INTEGER DEFAULT 1; UPDATE u SET n = n + 1"
    );
    release(&mut conn, &script);
    for damage in ["DROP TABLE t", "ALTER TABLE u DROP n"] {
        conn.exec(damage);
        release(&mut conn, &script);
        assert_eq!(conn.text(ROWS), "10");
        assert_eq!(conn.text("SELECT * FROM u"), "1 2");
    }
}

fn a_write_through_a_new_view_or_to_a_rebuilt_table_is_not_repeated(db: &Db) {
    let mut conn = db.with(TABLE);
    let trigger = "CREATE TRIGGER g INSTEAD OF INSERT ON v BEGIN INSERT INTO t VALUES (new.a); END;";
    let view = format!("CREATE VIEW v AS SELECT a FROM t; {}", db.pick(trigger, ""));
    let through_view = format!("{view} INSERT INTO v VALUES (1)");
    release(&mut conn, &through_view);
    conn.exec("DROP VIEW v");
    release(&mut conn, &through_view);
    conn.exec("DROP VIEW v");

    let seed = "INSERT INTO t VALUES (2); UPDATE t SET a = a * 10";
    let by_backup = "CREATE TABLE backup AS SELECT a FROM t; DROP TABLE t; CREATE TABLE t (a INTEGER);
                     INSERT INTO t SELECT a FROM backup; DROP TABLE backup;";
    release(&mut conn, seed);
    release(&mut conn, &format!("{REBUILD} {seed}"));
    release(&mut conn, &format!("{REBUILD} {by_backup} {seed}"));
    assert_eq!(conn.text(ROWS), "10, 20");
}

fn an_edited_seed_is_refused_and_an_appended_one_runs(first: &Db) {
    let truncate = first.pick("DELETE FROM t;", "TRUNCATE t;");
    for clearing in [truncate, "DELETE FROM t WHERE a < 9;", "DROP TABLE t; CREATE TABLE t (a INTEGER);"] {
        let db = Db::new(first.engine);
        let mut conn = db.with(&format!("{TABLE} CREATE TABLE u (a INTEGER)"));
        let script = |other: u8, seed: &str| format!("INSERT INTO u VALUES ({other}); {clearing} {seed}");
        release(&mut conn, &script(1, "INSERT INTO t VALUES (1);"));
        release(&mut conn, &script(2, "INSERT INTO t VALUES (1); INSERT INTO t VALUES (2);"));
        let edited = "INSERT INTO t VALUES (1); INSERT INTO t VALUES (3);";
        assert_refused(&mut conn, &script(2, edited), &["whose rows would stay", "canary:once"]);
        assert_eq!(conn.text(ROWS), "1, 2");
        release(&mut conn, &format!("-- canary:once seed\nBEGIN; {clearing} {edited} COMMIT"));
        assert_eq!(conn.text(ROWS), "1, 3");
    }
}

fn an_edited_table_below_its_drop_says_what_to_do(db: &Db) {
    let mut conn = db.connect();
    release(&mut conn, "DROP TABLE IF EXISTS t; CREATE TABLE t (a INTEGER); INSERT INTO t VALUES (1)");
    for create in ["CREATE TABLE", "CREATE TABLE IF NOT EXISTS"] {
        let edited =
            format!("DROP TABLE IF EXISTS t; {create} t (a INTEGER, b TEXT); INSERT INTO t VALUES (1)");
        assert_refused(&mut conn, &edited, &["t already exists, since statement 1", "canary:once"]);
    }
    assert_eq!(conn.text(ROWS), "1");
}

fn giving_or_taking_a_name_runs_nothing_but_a_second_name_does(db: &Db) {
    let mut conn = db.with(TABLE);
    let row = |name: &str, value: u8| format!("-- canary:once {name}\nINSERT INTO t VALUES ({value});\n");
    release(&mut conn, "INSERT INTO t VALUES (1)");
    assert_eq!(conn.apply(&row("one", 1)), "applied");
    assert_eq!(conn.text(ROWS), "1");
    release(&mut conn, &row("again", 1));
    assert_eq!(conn.text(ROWS), "1, 1");

    release(&mut conn, &row("two", 2));
    release(&mut conn, "INSERT INTO t VALUES (2)");
    assert_eq!(conn.text(ROWS), "1, 1, 2");
    release(&mut conn, "INSERT INTO t VALUES (2); INSERT INTO t VALUES (2)");
    assert_eq!(conn.text(ROWS), "1, 1, 2, 2");

    release(&mut conn, &row("three", 3));
    release(&mut conn, &format!("{}INSERT INTO t VALUES (3)", row("three", 3)));
    assert_eq!(conn.text(ROWS), "1, 1, 2, 2, 3, 3");
}

fn marking_accepts_a_changed_text(db: &Db) {
    let mut conn = db.with(TABLE);
    conn.apply("-- canary:once seed\nINSERT INTO t VALUES (1)");
    let edited = "-- canary:once seed\nINSERT INTO t VALUES (2)";
    assert!(pick(&conn.call("migrate_if_needed", &[edited]), "statements.0.note").contains("has changed"));
    conn.call("migrate_if_needed", &[edited, r#"{"mark_applied": true}"#]);
    let outcome = conn.call("migrate_if_needed", &[edited]);
    assert!(!outcome.to_string().contains("has changed"), "{outcome}");
    assert_eq!(conn.text(ROWS), "1");
}

fn a_name_that_trails_a_statement_is_refused(db: &Db) {
    let script = "INSERT INTO t VALUES (1); -- canary:once seed\nINSERT INTO t VALUES (2)";
    assert_refused(&mut db.with(TABLE), script, &["line of its own"]);
}

#[test]
fn a_nameless_constraint_is_not_added_again_when_its_table_changes() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with("CREATE TABLE t (a int, b int)");
    release(&mut conn, "ALTER TABLE t ADD CHECK (a > 0)");
    release(&mut conn, "ALTER TABLE t ADD CHECK (a > 0); ALTER TABLE t DROP b");
    assert_eq!(conn.text("SELECT count(*) FROM pg_constraint WHERE conrelid = 't'::regclass"), "1");
}

#[test]
fn a_view_that_is_edited_gets_its_options_and_its_index_again() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.connect();
    let script = "CREATE OR REPLACE VIEW v AS SELECT @ AS a; ALTER VIEW v SET (security_barrier = true);
                  DROP MATERIALIZED VIEW IF EXISTS m; CREATE MATERIALIZED VIEW m AS SELECT @ AS a;
                  CREATE UNIQUE INDEX ON m (a)";
    for value in ["1", "2"] {
        release(&mut conn, &script.replace('@', value));
        assert_eq!(
            conn.text("SELECT reloptions FROM pg_class WHERE relname = 'v'"),
            "{security_barrier=true}"
        );
        assert_eq!(
            conn.text("SELECT a, indexname FROM m, pg_indexes WHERE tablename = 'm'"),
            format!("{value} m_a_idx")
        );
    }
}

#[test]
fn a_block_whose_work_a_drop_may_take_along_is_refused() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with(TABLE);
    let function = "FUNCTION g() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN new.a = @; RETURN new; END';
                    DO $$ BEGIN CREATE TRIGGER tg BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION g(); END $$";
    let view = "DROP VIEW IF EXISTS v; CREATE VIEW v AS SELECT @ AS a; DO $$ BEGIN GRANT SELECT ON v TO other; END $$";
    for script in [view, &format!("DROP FUNCTION IF EXISTS g() CASCADE; CREATE {function}")] {
        release(&mut conn, &script.replace('@', "1"));
        assert_refused(&mut conn, &script.replace('@', "2"), &["its work may be gone with", "canary:probe"]);
    }
    release(&mut conn, &format!("CREATE OR REPLACE {}", function.replace('@', "3")));
    assert_eq!(conn.text("INSERT INTO t VALUES (0) RETURNING a"), "3");
}

#[test]
fn a_new_object_is_not_taken_for_an_old_one_of_its_name() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with(&format!("{TABLE} CREATE SCHEMA s"));
    let script =
        "INSERT INTO t VALUES (1); ALTER TABLE t ALTER a TYPE bigint USING a * 10, ALTER a SET STATISTICS 5";
    release(&mut conn, script);
    let namesakes =
        "CREATE TABLE a (); CREATE TABLE s.t (); CREATE FUNCTION t(int, int) RETURNS int RETURN 1;";
    release(&mut conn, &format!("{namesakes} {script}"));
    assert_eq!(conn.text(ROWS), "10");
}

#[test]
fn what_is_computed_from_a_table_follows_a_write_to_it() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.connect();
    let script = "CREATE TABLE s (id serial PRIMARY KEY); CREATE SEQUENCE fixed;
                  CREATE MATERIALIZED VIEW m AS SELECT count(*) FROM s;
                  INSERT INTO s VALUES @ ON CONFLICT DO NOTHING;
                  SELECT setval('s_id_seq', (SELECT max(id) FROM s)); SELECT setval('fixed', 5);
                  REFRESH MATERIALIZED VIEW m";
    release(&mut conn, &script.replace('@', "(1)"));
    conn.exec("SELECT nextval('fixed')");
    release(&mut conn, &script.replace('@', "(1), (7)"));
    assert_eq!(conn.text("SELECT nextval('s_id_seq'), nextval('fixed'), count FROM m"), "8 7 2");
}

const STAMPER: &str = "CREATE TABLE IF NOT EXISTS t (id int PRIMARY KEY, a int);
    CREATE OR REPLACE FUNCTION g() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN new.a = 9; RETURN new; END';
    DROP TRIGGER IF EXISTS tg ON t; CREATE TRIGGER tg BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION g();";
const FIRING: &str = "SELECT tgenabled FROM pg_trigger WHERE tgname = 'tg'";

#[test]
fn a_trigger_is_disabled_around_each_write_that_has_work() {
    for which in ["tg", "USER", "ALL"] {
        let db = Db::new(Engine::Postgres);
        let mut conn = db.connect();
        let script = |seed: &str| {
            format!(
                "{STAMPER} ALTER TABLE t DISABLE TRIGGER {which}; {seed}; ALTER TABLE t ENABLE TRIGGER {which}"
            )
        };
        release(&mut conn, &script("INSERT INTO t VALUES (1, 1)"));
        let longer = script("INSERT INTO t VALUES (1, 1); INSERT INTO t VALUES (2, 2)");
        release(&mut conn, &longer);
        assert_eq!(conn.text(ROWS), "1, 2");
        conn.exec("DROP TABLE t");
        release(&mut conn, &longer);
        assert_eq!(conn.text(ROWS), "1, 2");
        assert_eq!(conn.text(FIRING), "O");
    }
}

#[test]
fn the_last_word_on_a_trigger_needs_no_record() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.connect();
    let script = format!(
        "{STAMPER} ALTER TABLE t DISABLE TRIGGER tg; INSERT INTO t VALUES (1, 1) ON CONFLICT DO NOTHING;
         ALTER TABLE t ENABLE REPLICA TRIGGER tg; ALTER TABLE t ENABLE ALWAYS TRIGGER tg"
    );
    for (damage, script) in [
        ("SELECT", script.clone()),
        ("ALTER TABLE t DISABLE TRIGGER tg", script.clone()),
        ("DELETE FROM t", script.clone()),
        ("SELECT", script.replace("BEFORE INSERT", "BEFORE INSERT OR UPDATE")),
    ] {
        conn.exec(damage);
        assert_eq!(conn.apply(&script), "applied", "{damage}");
        assert_eq!(conn.apply(&script), "up_to_date", "{damage}");
        assert_eq!(conn.text(FIRING), "A");
        assert_eq!(conn.text(ROWS), "1");
    }
    assert!(conn.refuses("ALTER TABLE t DISABLE TRIGGER typo").contains("does not exist"));
}

#[test]
fn a_dump_may_bring_orphans_only_into_an_empty_file() {
    let dump = "PRAGMA foreign_keys = OFF; CREATE TABLE p (id INTEGER PRIMARY KEY);
                CREATE TABLE c (p REFERENCES p ON DELETE CASCADE); INSERT INTO c VALUES (1);";
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.connect();
    let relies_on_cascade =
        format!("{dump} INSERT INTO p VALUES (1); PRAGMA foreign_keys = ON; DELETE FROM p");
    assert_refused(&mut conn, &relies_on_cascade, &["new foreign-key violation"]);
    release(&mut conn, dump);
    assert_refused(&mut conn, &format!("{dump} INSERT INTO c VALUES (2)"), &["new foreign-key violation"]);
}

#[test]
fn a_copy_passes_by_rules_and_leaves_them_as_they_were() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with(&format!(
        "{TABLE} CREATE RULE a AS ON INSERT TO t DO INSTEAD NOTHING; CREATE RULE \"B\" AS ON INSERT TO t DO INSTEAD NOTHING;
         ALTER TABLE t ENABLE ALWAYS RULE a; GRANT ALL ON t TO other"
    ));
    let script = "COPY t FROM stdin;\n1\n\\.\n";
    assert_refused(&mut db.connect_as("other"), script, &["only its owner"]);
    release(&mut conn, script);
    assert_eq!(conn.text(ROWS), "1");
    let rules = "SELECT ev_enabled FROM pg_rewrite WHERE ev_class = 't'::regclass ORDER BY rulename";
    assert_eq!(conn.text(rules), "O, A");
}
