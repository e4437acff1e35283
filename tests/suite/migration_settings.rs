//! Postgres's settings in a script: they hold from their place on, and never outlast the call.

use canary_tests::{Conn, Db, Engine, json};

const SCHEMAS: &str = "CREATE SCHEMA a; CREATE SCHEMA \"B b\"";

const SETTINGS: &str = "SELECT current_setting('search_path'), current_setting('timezone'),
    current_setting('row_security'), current_setting('check_function_bodies'), current_setting('lock_timeout'),
    current_setting('standard_conforming_strings'), current_setting('client_encoding')";

const DUMP_HEAD: &str = "SET statement_timeout = 0; SET lock_timeout = 0;
    SET idle_in_transaction_session_timeout = 0; SET transaction_timeout = 0; SET client_encoding = 'UTF8';
    SET standard_conforming_strings = on; SELECT pg_catalog.set_config('search_path', '', false);
    SET check_function_bodies = false; SET xmloption = content; SET client_min_messages = warning;
    SET row_security = off; SET default_tablespace = ''; SET default_table_access_method = heap;
    SET default_with_oids = false;";

fn postgres(setup: &str) -> (Db, Conn) {
    let db = Db::new(Engine::Postgres);
    let conn = db.with(setup);
    (db, conn)
}

#[test]
fn one_name_is_another_table_under_each_path() {
    let (_db, mut conn) = postgres(SCHEMAS);
    let script = r#"CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (0) ON CONFLICT DO NOTHING;
        SET search_path TO a, public; CREATE TABLE t (x text UNIQUE); INSERT INTO t VALUES ('a') ON CONFLICT DO NOTHING;
        SET SCHEMA 'B b'; CREATE TABLE t (y date UNIQUE); INSERT INTO t VALUES ('2020-01-02') ON CONFLICT DO NOTHING;
        RESET search_path; INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING;
        BEGIN; SET LOCAL search_path = a; INSERT INTO t VALUES ('b') ON CONFLICT DO NOTHING; COMMIT;
        INSERT INTO t VALUES (2) ON CONFLICT DO NOTHING;
        SELECT set_config('search_path', 'a', false); RESET ALL; INSERT INTO t VALUES (3) ON CONFLICT DO NOTHING"#;
    conn.converges(script);
    assert_eq!(conn.text("TABLE public.t"), "0, 1, 2, 3");
    assert_eq!(conn.text("TABLE a.t"), "a, b");
    assert_eq!(conn.text(r#"SELECT y::text FROM "B b".t"#), "2020-01-02");
    conn.exec("DELETE FROM a.t WHERE x = 'b'");
    assert_eq!(conn.probe(script), "needed");
}

#[test]
fn a_removal_under_one_path_excuses_nothing_under_another() {
    let (_db, mut conn) = postgres(
        "CREATE SCHEMA a; CREATE TABLE a.kept (id int PRIMARY KEY); CREATE TABLE old AS SELECT 1 AS id;
         CREATE VIEW a.v AS SELECT 1 AS x; CREATE VIEW v AS SELECT 1 AS x",
    );
    conn.refuses(
        "SET search_path = a; INSERT INTO kept SELECT id FROM old ON CONFLICT DO NOTHING;
         SET search_path = public; DROP TABLE old",
    );
    assert_eq!(conn.text("TABLE old"), "1");
    let message = conn.refuses("DROP VIEW v; SET search_path = a; CREATE OR REPLACE VIEW v AS SELECT 1 AS x");
    assert!(message.contains("under another search_path"), "{message}");
}

#[test]
fn a_setting_holds_for_statements_and_for_probes() {
    let (_db, mut conn) =
        postgres("CREATE TABLE t (at timestamptz, day date); INSERT INTO t VALUES (NULL, NULL)");
    let script = "SET TIME ZONE 'Asia/Tokyo'; SET DateStyle = ISO, DMY;
        UPDATE t SET at = '2020-01-01 09:00', day = '01/02/2020';
        SET check_function_bodies = false;
        -- canary:probe SELECT WHERE to_regproc('f') IS NULL OR current_setting('timezone') <> 'Asia/Tokyo'
        CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT x FROM later'";
    conn.converges(script);
    assert_eq!(
        conn.text("SELECT (at AT TIME ZONE 'UTC')::text, day::text FROM t"),
        "2020-01-01 00:00:00 2020-02-01"
    );
    let message = conn.refuses("SET timezone = 'Nowhere'; DELETE FROM t");
    assert!(message.contains("statement 1"), "{message}");
}

#[test]
fn no_setting_outlasts_the_call() {
    let (_db, mut conn) = postgres("SET timezone = 'America/Lima'; SET lock_timeout = '7s'");
    let before = conn.text(SETTINGS);
    let script = |table: &str| format!("{DUMP_HEAD} SET TIME ZONE -3; CREATE TABLE {table} ()");
    conn.converges(&script("public.one"));
    assert_eq!(conn.text(SETTINGS), before);
    assert!(conn.refuses(&script("nowhere")).contains("no schema"));
    assert_eq!(conn.text(SETTINGS), before);

    conn.exec("BEGIN; SET LOCAL timezone = 'Asia/Tokyo'");
    let inside = conn.text(SETTINGS);
    conn.converges(&script("public.two"));
    assert_eq!(conn.text(SETTINGS), inside);
    conn.exec("COMMIT");
    assert_eq!(conn.text(SETTINGS), before);
}

#[test]
fn a_script_can_shorten_the_wait_for_a_lock_but_not_lengthen_it() {
    let (_db, mut conn) = postgres("CREATE TABLE seen (wait text)");
    for (asked, granted) in [("0", "100ms"), ("'1h'", "100ms"), ("DEFAULT", "100ms"), ("20", "20ms")] {
        conn.exec("DELETE FROM seen");
        let script = format!(
            "SET lock_timeout = {asked};
             -- canary:probe SELECT NOT EXISTS (TABLE seen) AND current_setting('lock_timeout') = '{granted}'
             INSERT INTO seen VALUES (current_setting('lock_timeout'))"
        );
        conn.converges(&script);
        assert_eq!(conn.text("TABLE seen"), granted);
    }
}

#[test]
fn no_setting_weakens_the_sandbox() {
    let (_db, mut conn) = postgres(
        "CREATE TABLE t AS SELECT 1 AS v; CREATE POLICY p ON t USING (false);
         ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
    );
    assert!(conn.refuses("SET row_security = on; DELETE FROM t").contains("row-level security"));
    for setting in [
        "SET ROLE app",
        "SET LOCAL role = app",
        "SET \"ROLE\" TO app",
        "SET U&\"role\" TO app",
        "RESET ROLE",
        "SET SESSION AUTHORIZATION app",
        "SELECT set_config('Role', 'app', true)",
        "SET TRANSACTION READ WRITE",
        "SET transaction_read_only = off",
        "SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY",
        "SET canary.context = ''",
    ] {
        let message = conn.try_apply(setting, json!({"probe": "SELECT 1"})).expect_err(setting).message;
        assert!(message.contains("would change the transaction or the session"), "{setting}: {message}");
    }
    let message = conn.refuses("SELECT set_config('search_path', current_user, false)");
    assert!(message.contains("would change the transaction or the session"), "{message}");
}

#[test]
fn old_strings_are_refused_only_where_they_would_read_differently() {
    let (_db, mut conn) = postgres("CREATE TABLE t (v text); INSERT INTO t VALUES (NULL)");
    for head in ["SET standard_conforming_strings = off; SET escape_string_warning = off;", ""] {
        conn.exec("UPDATE t SET v = NULL");
        let mut apply = |script: &str| {
            let call = format!("SELECT migrate_if_needed($s${head} {script}$s$, '{{\"apply\": true}}')");
            if head.is_empty() {
                conn.exec("SET standard_conforming_strings = off");
            }
            let outcome = conn.try_rows(&call).map(drop).map_err(|failure| failure.message);
            conn.exec("RESET standard_conforming_strings");
            outcome.map(|()| conn.text("SELECT length(v) FROM t"))
        };
        assert_eq!(apply(r"UPDATE t SET v = 'a' || E'\t'").unwrap(), "2");
        assert!(apply(r"UPDATE t SET v = 'a\tb'").unwrap_err().contains("standard_conforming_strings"));
        assert_eq!(apply(r"SET standard_conforming_strings = on; UPDATE t SET v = 'a\tb'").unwrap(), "4");
        let block =
            "\n-- canary:probe SELECT FROM t WHERE length(v) = 4\nDO $$BEGIN UPDATE t SET v = '\\t'; END$$";
        assert_eq!(apply(block).unwrap(), "1");
    }
}

#[test]
fn another_encoding_is_refused_only_where_it_matters() {
    let (_db, mut conn) = postgres("CREATE TABLE t AS SELECT text 'a' AS v");
    conn.converges("SET client_encoding = 'LATIN1'; UPDATE t SET v = 'b'");
    assert!(conn.refuses("SET client_encoding = 'LATIN1'; UPDATE t SET v = 'é'").contains("client_encoding"));
    conn.converges("SET NAMES 'utf-8'; UPDATE t SET v = 'é'");
}

#[test]
fn unicode_escapes_are_as_bare_or_refused() {
    let (_db, mut conn) =
        postgres("CREATE TABLE t (u int, v text); INSERT INTO t VALUES (1, 'a'); CREATE TABLE u ()");
    conn.converges(r"UPDATE t SET v = U&'\0062'");
    conn.converges(r"UPDATE t SET v = U&'!0063' UESCAPE '!'");
    assert_eq!(conn.text("SELECT v FROM t"), "c");
    for script in [
        r#"CREATE TABLE IF NOT EXISTS U&"\0078" ()"#,
        r#"CREATE TABLE IF NOT EXISTS public.U&"\0078" ()"#,
        r#"DROP TABLE IF EXISTS U&"\0074""#,
        r#"ALTER TABLE t ADD COLUMN IF NOT EXISTS U&"\0078" int"#,
        r#"ALTER TABLE t DROP COLUMN IF EXISTS U&"\0076""#,
        r#"CREATE INDEX IF NOT EXISTS U&"\0078" ON t (v)"#,
        r#"DELETE FROM t WHERE U&"\0076" = 'c'"#,
    ] {
        assert!(conn.refuses(script).contains("no sound probe"), "{script}");
    }
}
