//! On Postgres, a declaration that lists functions holds each to its definition.

use canary_tests::{Db, Engine, assert_fields, json};

use crate::attested_including::{drift, each_postgres, export_all};

const SCHEMA: &str = "
    CREATE TABLE t (a int);
    CREATE FUNCTION f(n int DEFAULT 1) RETURNS int LANGUAGE sql SET search_path = public AS 'SELECT n';
    CREATE FUNCTION f(s varchar) RETURNS int RETURN length(s);
    CREATE FUNCTION listed(VARIADIC int[]) RETURNS TABLE (x int) LANGUAGE sql AS 'SELECT 1';
    CREATE PROCEDURE fill(n int, OUT done int) BEGIN ATOMIC INSERT INTO t VALUES (n); SELECT 1; END;
    CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int, initcond = '0')";

/// Each change, and the one difference that it makes.
const CHANGES: &[(&str, &str)] = &[
    (
        "CREATE OR REPLACE FUNCTION f(n int DEFAULT 1) RETURNS int LANGUAGE sql SET search_path = public AS 'SELECT -n'",
        "f(integer) changed definition SELECT n SELECT -n",
    ),
    (
        "CREATE OR REPLACE FUNCTION f(n int DEFAULT 2) RETURNS int LANGUAGE sql SET search_path = public AS 'SELECT n'",
        r#"f(integer) changed parameters ["n integer default 1"] ["n integer default 2"]"#,
    ),
    (
        "CREATE OR REPLACE FUNCTION f(s varchar) RETURNS int RETURN length(s) + 1",
        "f(varchar) changed definition",
    ),
    ("ALTER FUNCTION f(int) SECURITY DEFINER", "f(integer) changed security_definer false true"),
    ("ALTER FUNCTION f(int) RESET search_path", r#"f(integer) changed settings ["search_path=public"] []"#),
    ("ALTER FUNCTION f(varchar) SET TimeZone = 'UTC'", r#"f(varchar) changed settings [] ["timezone=UTC"]"#),
    ("ALTER FUNCTION f(int) STABLE", "f(integer) changed volatility volatile stable"),
    ("ALTER FUNCTION f(int) STRICT", "f(integer) changed strict false true"),
    ("ALTER FUNCTION f(int) PARALLEL SAFE", "f(integer) changed parallel unsafe safe"),
    ("ALTER FUNCTION f(int) COST 0.5", "f(integer) changed cost 100 0.5"),
    ("ALTER FUNCTION listed ROWS 5", "listed(integer[]) changed rows 1000 5"),
    ("DROP FUNCTION f(varchar)", "f(varchar) missing"),
    ("CREATE FUNCTION f(bigint) RETURNS int RETURN 1", "f(bigint) unexpected"),
    ("CREATE SCHEMA app; CREATE FUNCTION app.\"ok?\"() RETURNS int RETURN 1", r#"app."ok?"() unexpected"#),
    (
        "DROP FUNCTION listed; CREATE FUNCTION listed(VARIADIC int[]) RETURNS TABLE (y int) LANGUAGE sql AS 'SELECT 1'",
        r#"listed(integer[]) changed parameters ["variadic integer[]","table x integer"]"#,
    ),
    (
        "CREATE OR REPLACE PROCEDURE fill(n int, OUT done int) BEGIN ATOMIC INSERT INTO t VALUES (n); SELECT 2; END",
        "fill(integer) changed definition",
    ),
    (
        "CREATE OR REPLACE AGGREGATE total(int) (sfunc = int4mi, stype = int, initcond = '0')",
        "total(integer) changed definition",
    ),
];

#[test]
fn each_change_to_a_function_is_one_difference() {
    for db in each_postgres() {
        let mut conn = db.with(SCHEMA);
        for (change, expected) in CHANGES {
            let found = drift(&mut conn, change);
            assert_eq!(found.len(), 1, "{change}: {found:?}");
            assert!(found[0].starts_with(&format!("function {expected}")), "{change}: {found:?}");
        }
    }
}

#[test]
fn a_procedure_is_exported_with_its_outputs_and_no_result() {
    for db in each_postgres() {
        assert_fields!(export_all(&mut db.with(SCHEMA))["artifacts"]["functions"][2], {
            "name": "fill",
            "kind": "procedure",
            "arguments": ["integer"],
            "parameters": ["n integer", "out done integer"],
            "returns": null,
        });
    }
}

#[test]
fn the_functions_of_an_extension_or_of_a_range_type_are_not_the_schemas() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with("CREATE TABLE t (a int); CREATE TYPE span AS RANGE (subtype = float8)");
    let own = "SELECT count(*) > 0 FROM pg_proc WHERE pronamespace = 'public'::regnamespace AND proname";
    assert_eq!(conn.rows(&format!("{own} = 'span'")), conn.rows("SELECT true"));
    assert_eq!(conn.rows(&format!("{own} = 'canary_check'")), conn.rows("SELECT true"));
    assert_eq!(export_all(&mut conn)["artifacts"]["functions"], json!([]));
}

#[test]
fn overloads_written_by_hand_are_found_in_any_spelling() {
    let long = "n".repeat(70);
    for db in each_postgres() {
        let mut conn = db.with(&format!(
            "CREATE TABLE t (a int);
             CREATE FUNCTION {long}(int, timestamptz) RETURNS int RETURN 1;
             CREATE FUNCTION {long}(varchar[]) RETURNS int STABLE RETURN 1"
        ));
        let mut declaration = conn.export();
        declaration["artifacts"]["functions"] = json!([
            { "name": long, "arguments": ["CHARACTER VARYING(5)[]"], "volatility": "STABLE" },
            { "name": long, "arguments": ["int4", "timestamptz"] },
        ]);
        assert_eq!(conn.differences(&declaration), [""; 0]);
        conn.exec(&format!("ALTER FUNCTION {long}(int, timestamptz) SECURITY DEFINER"));
        let expected = format!("function {long}(int4, timestamptz) changed security_definer false true");
        assert_eq!(conn.differences(&declaration), [expected]);
    }
}

#[test]
fn a_function_is_excluded_by_its_key_and_not_with_a_table_of_its_name() {
    for db in each_postgres() {
        let mut conn = db.with(
            "CREATE TABLE t (a int); CREATE TABLE audit (a int);
             CREATE FUNCTION audit() RETURNS int RETURN 1; CREATE FUNCTION audit(int) RETURNS int RETURN 1",
        );
        let options = r#"{"include": ["functions"], "exclude": ["audit", "audit(integer)"]}"#;
        let keys = format!("SELECT key FROM canary_catalog('{options}') WHERE artifact = 'function'");
        assert_eq!(conn.rows(&keys), [["audit()"]]);
    }
}
