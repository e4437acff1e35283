//! A Postgres statement that sets a property is probed by its value: an edit is applied as the bare
//! script would apply it, and an unchanged script takes no lock.

use canary_tests::{Db, Engine, json, literal};

use crate::migration_twins::{SCHEMA, Twins, apply_in_turn, dump};

#[test]
fn a_comment_is_compared_by_its_text() {
    let targets = [
        "TABLE t",
        "COLUMN t.k",
        "COLUMN public.w.k",
        "VIEW w",
        "MATERIALIZED VIEW mw",
        "INDEX t_pkey",
        "SEQUENCE s.q",
        "SCHEMA s",
        "TYPE mood",
        "DOMAIN code",
        "FUNCTION s.f(a integer, OUT b integer)",
        "FUNCTION s.f(text)",
        "FUNCTION g",
        "PROCEDURE s.p(IN a int)",
        "CONSTRAINT positive ON t",
        "CONSTRAINT short ON DOMAIN code",
        "TRIGGER g ON s.two",
        "POLICY mine ON t",
        "EXTENSION plpgsql",
    ];
    let mut twins = Twins::new("postgres");
    for text in ["'it''s'", "E'a\\nb'", "NULL", "$$x$$", "''", "'a'\n'b'"] {
        let script = targets.map(|target| format!("COMMENT ON {target} IS {text};")).concat();
        let idle =
            format!("SELECT count(*) FROM canary_migration_plan({}) WHERE NOT needed", literal(&script));
        assert_eq!(twins.conn.text(&idle), "0", "{text}");
        twins.apply(&script);
    }
    twins.apply("COMMENT ON TABLE t IS 'first'; COMMENT ON TABLE public.t IS 'last'");
    twins.finds_done("COMMENT ON TABLE t IS 'edited'; COMMENT ON TABLE t IS 'last'");
}

#[test]
fn privileges_are_compared_one_by_one() {
    let mut twins = apply_in_turn(
        "app",
        &[
            "GRANT SELECT ON t TO other",
            "GRANT SELECT, INSERT ON TABLE t, w TO other, PUBLIC",
            "GRANT SELECT ON t TO other WITH GRANT OPTION",
            "REVOKE GRANT OPTION FOR SELECT ON t FROM other CASCADE",
            "GRANT ALL PRIVILEGES ON t TO GROUP other",
            "GRANT SELECT (k, n), UPDATE (v) ON t TO other",
            "REVOKE ALL ON t FROM other, PUBLIC; GRANT SELECT ON public.t TO other",
            "REVOKE ALL ON t FROM other; GRANT ALL (k) ON t TO other",
            "REVOKE ALL ON t FROM other; GRANT SELECT (k) ON t TO other",
            "REVOKE SELECT ON t FROM other",
            "GRANT ALL ON t TO other; REVOKE DELETE ON t FROM other",
            "REVOKE ALL ON mw FROM CURRENT_USER",
            "REVOKE ALL ON mw FROM CURRENT_USER; GRANT SELECT ON mw TO app",
            "GRANT USAGE ON SEQUENCE q TO other",
            "GRANT ALL ON q TO other",
            "GRANT SELECT, INSERT ON s.q TO PUBLIC",
            "REVOKE CREATE ON SCHEMA s FROM other",
            "REVOKE ALL ON FUNCTION s.f(int), g() FROM PUBLIC",
            "GRANT EXECUTE ON ROUTINE s.f(text), s.p TO other",
            "REVOKE USAGE ON TYPE mood FROM PUBLIC; GRANT ALL ON DOMAIN code TO other",
            "GRANT SELECT ON ALL TABLES IN SCHEMA s, public TO other; REVOKE ALL ON s.two FROM other",
            "GRANT UPDATE ON s.one TO other; REVOKE ALL ON ALL TABLES IN SCHEMA s FROM other",
            "GRANT USAGE ON ALL SEQUENCES IN SCHEMA s TO other",
            "REVOKE ALL ON ALL FUNCTIONS IN SCHEMA s FROM PUBLIC",
            "REVOKE ALL ON ALL PROCEDURES IN SCHEMA s FROM PUBLIC",
            "GRANT ALL ON ALL ROUTINES IN SCHEMA s TO other",
        ],
    );
    twins.finds_done("GRANT ALL ON parent TO app; REVOKE ALL ON parent FROM PUBLIC");

    let on_all = "GRANT SELECT ON ALL TABLES IN SCHEMA s TO other";
    twins.apply(on_all);
    twins.conn.exec("CREATE TABLE s.three ()");
    assert_eq!(twins.conn.probe(on_all), "needed");

    let database = &twins.migrated.name;
    let on_database =
        format!("REVOKE TEMP ON DATABASE {database} FROM PUBLIC; COMMENT ON DATABASE {database} IS 'x'");
    twins.conn.converges(&on_database);
}

#[test]
fn a_privilege_from_another_grantor_is_another_privilege() {
    let db = Db::new(Engine::Postgres);
    let mut owner = db.with("CREATE TABLE t (a int); GRANT SELECT ON t TO other WITH GRANT OPTION");
    let mut other = db.connect_as("other");
    let grant = "GRANT SELECT ON t TO PUBLIC";
    let revoke = "REVOKE SELECT ON t FROM PUBLIC";
    assert_eq!(other.apply(grant), "applied");
    assert_eq!(owner.probe(revoke), "up_to_date");
    assert_eq!(owner.apply(grant), "applied");
    assert_eq!(other.apply(revoke), "applied");
    assert_eq!(db.connect_as("postgres").probe(grant), "up_to_date");
    assert_eq!(other.apply("GRANT SELECT (a) ON t TO PUBLIC"), "applied");
}

#[test]
fn owners_and_the_properties_of_a_table_are_compared() {
    let targets = [
        "TABLE t",
        "TABLE q",
        "VIEW w",
        "MATERIALIZED VIEW IF EXISTS mw",
        "SEQUENCE s.q",
        "SCHEMA s",
        "TYPE mood",
        "DOMAIN code",
        "FUNCTION s.f(int)",
        "PROCEDURE s.p(int)",
    ];
    let mut twins = Twins::new("postgres");
    for role in ["other", "CURRENT_USER"] {
        let script = targets.map(|target| format!("ALTER {target} OWNER TO {role};")).concat();
        twins.apply(&script);
    }
    for script in [
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY",
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
        "ALTER TABLE ONLY t NO FORCE ROW LEVEL SECURITY",
        "ALTER TABLE t DISABLE ROW LEVEL SECURITY",
        "ALTER TABLE t REPLICA IDENTITY FULL",
        "ALTER TABLE t REPLICA IDENTITY USING INDEX t_pkey",
        "ALTER TABLE t REPLICA IDENTITY NOTHING",
        "ALTER TABLE t REPLICA IDENTITY DEFAULT",
        "ALTER SEQUENCE q OWNED BY t.k",
        "ALTER SEQUENCE q OWNED BY public.t.n",
        "ALTER SEQUENCE q OWNED BY NONE",
        "ALTER TABLE s.one ALTER a ADD GENERATED BY DEFAULT AS IDENTITY (SEQUENCE NAME s.ids START WITH 5)",
        "CREATE INDEX piece_a ON piece (a); ALTER TABLE ONLY whole ATTACH PARTITION piece FOR VALUES FROM (1) TO (5);
         ALTER INDEX whole_a ATTACH PARTITION piece_a",
    ] {
        twins.apply(script);
    }
    twins.finds_done(
        "ALTER TABLE IF EXISTS nowhere OWNER TO app; ALTER SEQUENCE IF EXISTS nowhere OWNED BY t.k",
    );
}

#[test]
fn a_default_is_compared_by_its_meaning() {
    let mut twins = apply_in_turn(
        "app",
        &[
            "ALTER TABLE t ALTER k SET DEFAULT -1",
            "ALTER TABLE t ALTER COLUMN k SET DEFAULT nextval('q')",
            "ALTER TABLE t ALTER v SET DEFAULT 'a', ALTER price SET DEFAULT 0, ALTER c SET DEFAULT 'x'",
            "ALTER TABLE t ALTER v SET DEFAULT 'A'",
            "ALTER TABLE t ALTER price SET DEFAULT 0.0",
            "ALTER TABLE t ALTER v SET DEFAULT NULL, ALTER n SET DEFAULT NULL, ALTER c SET DEFAULT NULL",
            "ALTER TABLE t ALTER tags SET DEFAULT ARRAY['a', 'b']",
            "ALTER TABLE t ALTER tags SET DEFAULT '{}'",
            "ALTER TABLE t ALTER at SET DEFAULT CURRENT_TIMESTAMP",
            "ALTER TABLE t ALTER at SET DEFAULT (now() AT TIME ZONE 'utc') + interval '1 day'",
            "ALTER TABLE t ALTER at SET DEFAULT '2020-01-01'",
            "ALTER TABLE t ALTER at DROP DEFAULT",
            "ALTER TABLE t ALTER k SET DEFAULT 7, ALTER k DROP DEFAULT",
            "ALTER TABLE ONLY parent ALTER a SET DEFAULT 1",
            "ALTER TABLE parent ALTER a SET DEFAULT 1",
            "ALTER TABLE parent ALTER a SET DEFAULT 2; ALTER TABLE child ALTER a SET DEFAULT 3",
            "ALTER TABLE ONLY parent ALTER a DROP DEFAULT",
            "ALTER TABLE parent ALTER a DROP DEFAULT",
        ],
    );
    twins.finds_done("ALTER TABLE t ALTER k SET DEFAULT (7)::int4");
}

#[test]
fn a_type_is_compared_with_its_limits_and_its_collation() {
    apply_in_turn(
        "app",
        &[
            "ALTER TABLE t ALTER v TYPE varchar(20)",
            "ALTER TABLE t ALTER v SET DATA TYPE character varying",
            "ALTER TABLE t ALTER v TYPE varchar COLLATE \"C\"",
            "ALTER TABLE t ALTER v TYPE varchar",
            "ALTER TABLE t ALTER v SET DEFAULT 'x'; ALTER TABLE t ALTER v TYPE text",
            "ALTER TABLE t ALTER v TYPE char",
            "ALTER TABLE t ALTER price TYPE decimal(9, 3) USING price::numeric, ALTER at TYPE timestamptz(3)",
            "CREATE TYPE feel AS ENUM ('ok'); ALTER TABLE t ALTER m TYPE feel USING m::text::public.feel",
            "ALTER TABLE t ALTER n DROP DEFAULT; ALTER TABLE t ALTER n TYPE integer USING (n::int);
             ALTER TABLE t ALTER n SET DEFAULT '1'",
            "ALTER TABLE t ALTER m SET DEFAULT 'sad', ALTER m TYPE mood USING CAST(m::text AS mood), ALTER m DROP DEFAULT",
        ],
    );
}

#[test]
fn a_column_is_not_taken_back_through_an_earlier_type() {
    let mut conn = Db::new(Engine::Postgres).with("CREATE TABLE t (price int)");
    let mut script =
        "ALTER TABLE t ALTER price TYPE numeric(8); ALTER TABLE t ALTER price TYPE numeric(8, 2);".to_owned();
    assert_eq!(conn.apply(&script), "applied");
    conn.exec("INSERT INTO t VALUES (1.25)");
    script += "ALTER TABLE t ALTER price TYPE numeric(9, 2)";
    conn.converges(&script);
    assert_eq!(conn.text("SELECT price FROM t"), "1.25");
}

#[test]
fn a_conversion_that_leaves_no_trace_is_refused() {
    let mut conn = Db::new(Engine::Postgres).with(SCHEMA);
    for (script, why) in [
        ("ALTER TABLE t ALTER m TYPE text USING upper(m)", "its USING computes new values"),
        ("ALTER TABLE t ALTER m TYPE text USING n", "its USING computes new values"),
        ("ALTER TABLE t ALTER price TYPE numeric(8, 2) USING price::int", "its USING casts to int"),
        (
            "ALTER TABLE t ALTER m TYPE varchar; UPDATE t SET m = 'sad'; ALTER TABLE t ALTER m TYPE text",
            "statement 2 may rely on this type",
        ),
    ] {
        let message = conn.refuses(script);
        assert!(message.contains(why), "{message}");
    }
}

#[test]
fn under_an_explicit_probe_several_types_change_at_once() {
    let mut conn = Db::new(Engine::Postgres).with("CREATE TABLE t (a int, b int, CHECK (a < b))");
    let probe = "SELECT FROM pg_attribute WHERE attrelid = 't'::regclass AND atttypid = 'int'::regtype";
    let status =
        conn.try_apply("ALTER TABLE t ALTER a TYPE text, ALTER b TYPE text", json!({ "probe": probe }));
    assert_eq!(status.unwrap(), "applied");
}

#[test]
fn an_earlier_word_runs_for_the_steps_that_may_rely_on_it() {
    let mut twins = Twins::new("app");
    twins.apply("ALTER TABLE s.one ALTER a SET DEFAULT 1");
    twins.apply(
        "ALTER TABLE s.one ALTER a SET DEFAULT 5; CREATE TABLE copy (LIKE s.one INCLUDING DEFAULTS);
         ALTER TABLE s.one ALTER a SET DEFAULT 1",
    );
}

#[test]
fn a_property_of_what_the_script_removes_is_done_once_that_is_gone() {
    let mut twins = apply_in_turn(
        "app",
        &[
            "COMMENT ON COLUMN t.v IS 'x'; ALTER TABLE t ALTER v TYPE text, ALTER v SET DEFAULT 'x';
             GRANT SELECT (v) ON t TO other; ALTER SEQUENCE q OWNED BY t.v; ALTER TABLE t RENAME v TO renamed",
            "GRANT SELECT ON mw, w TO other; COMMENT ON COLUMN mw.k IS 'x'; DROP MATERIALIZED VIEW mw",
            "COMMENT ON CONSTRAINT positive ON t IS 'x'; ALTER TABLE t DROP CONSTRAINT positive",
            "COMMENT ON TYPE mood IS 'x'; DROP TYPE mood",
        ],
    );
    twins.apply("COMMENT ON VIEW w IS 'lost'; DROP VIEW w; CREATE VIEW w AS SELECT 2 AS k; GRANT SELECT ON w TO other");
    for db in [&twins.migrated, &twins.plain, &twins.bare] {
        db.with("CREATE TABLE old (a int)");
    }
    twins.apply("CREATE INDEX old_a ON old (a); COMMENT ON INDEX old_a IS 'x'; DROP TABLE old");
}

#[test]
fn what_is_missing_or_misspelt_is_an_error() {
    let mut conn = Db::new(Engine::Postgres).with(SCHEMA);
    for (script, why) in [
        ("COMMENT ON TABLE typo IS NULL", "does not exist"),
        ("ALTER TABLE IF EXISTS t ALTER typo DROP DEFAULT", "does not exist"),
        ("ALTER TABLE t ALTER n SET DEFAULT typo()", "does not exist"),
        ("ALTER TABLE t ALTER n TYPE typo", "does not exist"),
        ("REVOKE ALL ON t FROM typo", "does not exist"),
        ("REVOKE ALL ON FUNCTION s.f(typo) FROM other", "does not exist"),
        ("REVOKE ALL ON ALL TABLES IN SCHEMA typo FROM other", "does not exist"),
        ("REVOKE SELCT ON t FROM other", "REVOKE statement"),
        ("REVOKE ALL ON t FROM other\nGRANT ALL ON t TO other", "runs on"),
        ("ALTER TABLE t ALTER n SET DEFAULT '1'\nCOMMENT ON TABLE t IS 'x'", "runs on"),
    ] {
        let message = conn.refuses(script);
        assert!(message.contains(why), "{script}: {message}");
    }
}

#[test]
fn what_pg_dump_prints_of_the_properties_is_found_done() {
    let mut twins = Twins::new("postgres");
    twins.apply(
        "ALTER TABLE t ADD id serial, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY, REPLICA IDENTITY FULL;
         ALTER TABLE s.one ALTER a ADD GENERATED ALWAYS AS IDENTITY; ALTER TABLE child ALTER a SET DEFAULT 1;
         ALTER TABLE whole ATTACH PARTITION piece DEFAULT; COMMENT ON FUNCTION s.f(int) IS 'it''s';
         GRANT SELECT (k), UPDATE ON t TO other WITH GRANT OPTION; REVOKE DELETE ON t FROM app;
         REVOKE ALL ON PROCEDURE s.p FROM PUBLIC; GRANT USAGE ON TYPE mood TO other",
    );
    let dumped = dump(&twins.migrated);
    let sets_a_property = |statement: &&str| {
        ["ALTER", "COMMENT", "GRANT", "REVOKE"].iter().any(|verb| statement.starts_with(verb))
    };
    let statements: Vec<_> = dumped.split(";\n").filter(sets_a_property).collect();
    assert!(statements.len() > 30, "{dumped}");
    twins.finds_done(&statements.join(";\n"));
}

#[test]
fn a_conversion_that_runs_once_is_the_last_word_on_the_type() {
    let mut conn = Db::new(Engine::Postgres).with("CREATE TABLE t (price real); INSERT INTO t VALUES (1.25)");
    let first = "ALTER TABLE t ALTER price TYPE numeric";
    assert_eq!(conn.apply(first), "applied");
    let second = format!("{first}; ALTER TABLE t ALTER price TYPE int USING price * 100");
    for status in ["applied", "up_to_date"] {
        assert_eq!(conn.try_apply(&second, json!({ "unprobed": "once" })).unwrap(), status);
    }
    assert_eq!(conn.text("SELECT price FROM t"), "125");
}
