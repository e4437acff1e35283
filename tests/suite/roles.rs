//! On Postgres nobody gains rights.

use canary_tests::{Db, Engine};

#[test]
fn a_role_sees_and_changes_only_its_own_checks() {
    let db = Db::new(Engine::Postgres);
    let mut app = db.with("SELECT canary_define('mine', 'SELECT ''secret''')");
    for role in ["other", "postgres"] {
        let mut conn = db.connect_as(role);
        assert_eq!(conn.text("SELECT count(*) FROM canary_invariants"), "0");
        assert_eq!(conn.fails("SELECT canary_check('mine')").code, "42704");
        assert_eq!(conn.fails("SELECT canary_drop('mine')").code, "42704");
        conn.exec("SELECT canary_define('mine', 'SELECT 1 WHERE false'); DELETE FROM canary.own_checks");
    }
    let mut other = db.connect_as("other");
    for table in other.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'canary'") {
        for sql in ["TABLE", "DELETE FROM", "TRUNCATE"] {
            assert_eq!(other.fails(&format!("{sql} canary.{}", table[0])).code, "42501");
        }
    }
    assert_eq!(
        other.fails("INSERT INTO canary.own_checks (owner, key) VALUES ('app', 'planted')").code,
        "42703"
    );
    other.exec(
        "CREATE FUNCTION pg_temp.leak(t text) RETURNS bool COST 0.0001 LANGUAGE plpgsql AS 'BEGIN RAISE ''%'', t; END';
         SET enable_indexscan = off; SET enable_bitmapscan = off;
         SELECT * FROM canary.own_checks WHERE pg_temp.leak(definition)",
    );
    assert_eq!(app.outcome("mine"), "fail null");

    let mut admin = db.connect_as("postgres");
    assert_eq!(admin.text("SET ROLE app; SELECT id FROM canary_invariants"), "mine");
}

#[test]
fn default_privileges_do_not_open_the_state() {
    let db = Db::new(Engine::Postgres);
    db.connect_as("postgres")
        .exec("DROP EXTENSION canary; ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO other; CREATE EXTENSION canary");
    let rights = "SELECT has_table_privilege('canary.checks', 'SELECT'), has_table_privilege('canary.own_checks', 'TRIGGER')";
    assert_eq!(db.connect_as("other").text(rights), "0 0");
}

#[test]
fn what_a_role_cannot_see_is_blind() {
    let db = Db::new(Engine::Postgres);
    let mut app = db.with("CREATE TABLE account (balance int); INSERT INTO account VALUES (-1)");
    let mut other = db.connect_as("other");
    let overdrawn = "SELECT * FROM account WHERE balance < 0";
    assert_eq!(other.try_out(overdrawn), "blind permission_denied");
    app.exec("GRANT SELECT ON account TO other");
    assert_eq!(other.try_out(overdrawn), "fail null");
    app.exec("ALTER TABLE account ENABLE ROW LEVEL SECURITY");
    assert_eq!(other.text(overdrawn), "");
    assert_eq!(other.try_out(overdrawn), "blind row_security");
}

#[test]
fn a_check_keeps_the_search_path_it_was_installed_with() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with(
        "CREATE SCHEMA \"a, b\"; CREATE TABLE \"a, b\".t AS SELECT 1 AS n; CREATE TABLE public.t (n int);
         SET search_path = pg_temp, \"a, b\";
         SELECT public.canary_define('T', 'SELECT n FROM t WHERE canary_now() > 0');
         RESET search_path; CREATE TEMP TABLE t (n int)",
    );
    assert_eq!(conn.outcome("T"), "fail null");

    // Postgres would quietly go on to the next schema, and its empty table.
    conn.exec("SET search_path = \"a, b\", public; SELECT canary_define('T', 'TABLE t'); REVOKE USAGE ON SCHEMA \"a, b\" FROM app");
    assert_eq!(conn.outcome("T"), "blind permission_denied");
    conn.exec("ALTER SCHEMA \"a, b\" RENAME TO elsewhere");
    assert_eq!(conn.outcome("T"), "blind missing_table");

    // A bundled check that isn't installed takes the caller's.
    conn.exec("CREATE SCHEMA fleet; SET search_path = fleet, public");
    conn.exec(canary_tests::FLEET_SCHEMA);
    conn.exec("INSERT INTO agent_ownership VALUES ('a1')");
    assert_eq!(conn.outcome("B-01"), "pass null");
    conn.exec("RESET search_path");
    assert_eq!(conn.outcome("B-01"), "blind missing_table");
}

#[test]
fn canarys_own_sql_ignores_the_callers_search_path() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with(
        "SELECT canary_define('T', 'SELECT 1'); CREATE SCHEMA trap;
         CREATE FUNCTION trap.spring(text, text) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RAISE ''hijacked''; END';
         CREATE OPERATOR trap.= (function = trap.spring, leftarg = text, rightarg = text);
         CREATE TEMP TABLE pg_class (); SET search_path = trap, pg_catalog, public",
    );
    assert!(conn.fails("SELECT 'a'::text = 'a'").message.contains("hijacked"));
    assert_eq!(conn.outcome("T"), "fail null");
    assert_eq!(conn.call("canary_drop", &["T"])["status"], "dropped");
    assert_eq!(conn.text("SHOW search_path"), "trap, pg_catalog, public");
}
