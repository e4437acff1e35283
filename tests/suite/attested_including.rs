//! The option `include` adds functions and policies to a declaration, and without it nothing changes.

use canary_tests::{ABSENT, Conn, Db, Engine, Json, assert_fields, json, on_every_engine};

use crate::catalog_fields::with_schema;

on_every_engine!(an_unknown_kind_is_an_error_with_the_nearest_name, only_postgres_exports_what_is_included);

const BOTH_KINDS: &str = r#"{"include": ["functions", "policies"]}"#;
const TABLE: &str = "CREATE TABLE t (a INTEGER)";
const GUARDS: &str = "
    CREATE FUNCTION f() RETURNS int LANGUAGE sql SECURITY DEFINER SET search_path = public AS 'SELECT 1';
    CREATE FUNCTION \"F\"() RETURNS int RETURN 2;
    CREATE POLICY p ON t USING (a = f())";

/// Postgres with the extension, and without it.
pub fn each_postgres() -> [Db; 2] {
    [Db::new(Engine::Postgres), Db::new(Engine::Plain)]
}

pub fn export_all(conn: &mut Conn) -> Json {
    conn.call("canary_catalog_export", &[BOTH_KINDS])
}

/// How the schema differs from its export once `change` has run. It is equal to its own export before and after.
#[track_caller]
pub fn drift(conn: &mut Conn, change: &str) -> Vec<String> {
    let declaration = export_all(conn);
    assert_eq!(conn.differences(&declaration), [""; 0], "before {change}");
    with_schema(conn, change, |conn| {
        let own = export_all(conn);
        assert_eq!(conn.differences(&own), [""; 0], "after {change}");
        conn.differences(&declaration)
    })
}

fn an_unknown_kind_is_an_error_with_the_nearest_name(db: &Db) {
    let expected = r#"there is no kind "policy" to include; did you mean "policies"?"#;
    let refusal =
        db.with(TABLE).try_call("canary_catalog_export", &[r#"{"include": ["policy"]}"#]).unwrap_err();
    assert!(refusal.message.contains(expected), "{}", refusal.message);
    db.canary(&["export", "--include=policy"]).gave(2, expected);
}

fn only_postgres_exports_what_is_included(db: &Db) {
    let mut conn = db.with(TABLE);
    let mut expected = conn.export();
    assert_fields!(expected, { "artifacts.functions": ABSENT, "artifacts.policies": ABSENT });
    if !db.is_sqlite() {
        expected["artifacts"]["policies"] = json!([]);
    }
    assert_eq!(conn.call("canary_catalog_export", &[r#"{"include": ["policies"]}"#]), expected);
    assert_eq!(db.canary(&["export", "--include=policies"]).gave(0, "").json(), expected);
}

#[test]
fn a_kind_is_compared_if_it_is_listed_or_asked_for() {
    for db in each_postgres() {
        let mut conn = db.with(TABLE);
        let mut declaration = conn.export();
        conn.exec(GUARDS);
        assert_eq!(conn.differences(&declaration), [""; 0]);
        assert_fields!(conn.call("canary_attest_report", &[&declaration.to_string(), BOTH_KINDS]), {
            "differences.1.key": "f()",
            "differences.2.key": "t.p",
        });
        declaration["artifacts"]["policies"] = json!([]);
        assert_eq!(conn.differences(&declaration), ["policy t.p unexpected"]);
    }
}

#[test]
fn a_check_fails_when_a_policy_is_loosened() {
    for db in each_postgres() {
        let mut conn = db.with(&format!("{TABLE}; {GUARDS}"));
        let check = json!({ "attest": { "declaration": export_all(&mut conn) } });
        conn.exec(&format!("SELECT canary_define('S', NULL, {})", canary_tests::literal(&check.to_string())));
        assert_eq!(conn.check("S")["status"], "pass");
        conn.exec("ALTER POLICY p ON t USING (true)");
        assert_fields!(conn.check("S"), { "status": "fail", "sample.0.key": ["policy", "t.p", "using"] });
    }
}

#[test]
fn neither_the_search_path_nor_the_default_schemas_name_changes_an_export() {
    let schema = "
        CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t (a int, m mood);
        CREATE FUNCTION f(m mood DEFAULT 'ok') RETURNS SETOF t BEGIN ATOMIC SELECT * FROM t WHERE t.m = f.m; END;
        CREATE FUNCTION step(int, int) RETURNS int RETURN $1 + $2;
        CREATE AGGREGATE total(int) (sfunc = step, stype = int);
        CREATE POLICY p ON t USING (m = 'ok' AND step(a, 1) > 0) WITH CHECK (a IN (SELECT a FROM f()))";
    for db in each_postgres() {
        let mut conn = db.with(schema);
        let declaration = export_all(&mut conn);
        conn.exec(&format!("CREATE SCHEMA app; BEGIN; SET LOCAL search_path = app; {schema}; COMMIT"));
        conn.exec("SET search_path = app, public; SET quote_all_identifiers = on");
        for name in ["public", "app"] {
            let options =
                json!({ "include": ["functions", "policies"], "schemas": [name], "default_schema": name });
            assert_eq!(conn.call("canary_catalog_export", &[&options.to_string()]), declaration, "{name}");
        }
    }
}

#[test]
fn a_merged_declaration_holds_postgres_to_them_and_still_attests_on_sqlite() {
    let sqlite = Db::new(Engine::Sqlite);
    let postgres = Db::new(Engine::Plain);
    sqlite.with(TABLE);
    let mut conn = postgres.with(&format!("{TABLE}; {GUARDS}"));
    let both =
        |args: &[&str]| sqlite.canary(&[args, &["--sqlite=app.db", "--postgres", &postgres.dsn()]].concat());
    assert_fields!(both(&["export"]).json(), { "artifacts.functions": ABSENT, "artifacts.policies": ABSENT });

    let exported = both(&["export", "--include=functions", "--include=policies"]).gave(0, "");
    assert_eq!(exported.err, "");
    let mut merged = exported.json();
    sqlite.write("schema.json", merged.to_string());
    both(&["attest", "--compare=schema.json"]).gave(0, "equal");
    let inventory = sqlite.canary(&["export", "--format=markdown", "--from=schema.json"]);
    inventory
        .gave(0, "| f() | function | integer | sql | definer | search_path=public |")
        .gave(0, "| t | p | permissive | all | public | a = f() |  |");

    conn.exec("DROP POLICY p ON t");
    assert_eq!(
        both(&["attest", "--compare=schema.json"]).gave(4, "").json()["entries"],
        json!([{ "artifact": "policy", "key": "t.p", "fields": [], "dialect": "postgres", "problem": "missing" }])
    );
    merged["accepted"] = json!([{ "artifact": "policy", "key": "t.p", "reason": "being replaced" }]);
    sqlite.write("schema.json", merged.to_string());
    both(&["attest", "--compare=schema.json"]).gave(0, "equal");
}

#[test]
fn diff_compares_them_on_request_and_says_when_it_cannot() {
    let [a, b] = each_postgres();
    a.with(&format!("{TABLE}; {GUARDS}"));
    b.with(&format!("{TABLE}; {GUARDS}; ALTER FUNCTION f SECURITY INVOKER"));
    a.canary(&["diff", &a.dsn(), &b.dsn(), "--include=policies"]).gave(0, "equal");
    a.canary(&["diff", &a.dsn(), &b.dsn(), "--include=functions"]).gave(4, "security_definer");

    let sqlite = Db::new(Engine::Sqlite);
    sqlite.with(TABLE);
    sqlite.canary(&["diff", &a.dsn(), "app.db", "--include=functions"]).gave(0, "compares nothing");
}
