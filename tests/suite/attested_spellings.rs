//! A declaration may spell things as the DDL did, although Postgres prints them otherwise or cuts them short.

use canary_tests::{Conn, Db, Engine, Json, json, on_every_engine};

use crate::catalog_fields::with_schema;

on_every_engine!(
    long_names_are_equal_to_those_that_the_other_engine_made_of_the_same_ddl,
    a_long_name_may_be_declared_in_full,
    a_table_is_excluded_and_an_alias_is_found_by_its_long_name,
);

const TYPES: &str = "CREATE TYPE mood AS ENUM ('low', 'high'); CREATE TYPE pair AS (x int, y int);
    CREATE DOMAIN pause AS interval; CREATE SEQUENCE s; CREATE SEQUENCE s2";

/// A column's type, its default, and a default that means something else.
#[rustfmt::skip]
const DEFAULTS: &[(&str, &str, &str)] = &[
    ("text[]", "ARRAY[]::text[]", "ARRAY['']::text[]"),
    ("VARCHAR(3) ARRAY", "CAST(ARRAY[] AS varchar[])", "NULL"),
    ("int[][]", "ARRAY[[1, 2], [3, 4]]", "ARRAY[1, 2, 3, 4]"),
    ("int[]", "'{ 1, 2 }'", "'{2,1}'"),
    ("text[]", r#"'{"a", "b c"}'::text[]"#, "'{a,b,c}'"),
    ("mood[]", "'{low, high}'", "'{low}'"),
    ("mood[]", "ARRAY['low']::mood[]", "ARRAY['high']::mood[]"),
    ("date[]", "ARRAY['2020-1-2']::date[]", "ARRAY['2020-2-1']::date[]"),
    ("timestamptz", "now() + interval '1 hour'", "now() + interval '2 hours'"),
    ("timestamptz", "CURRENT_TIMESTAMP + INTERVAL '24 hours'", "CURRENT_TIMESTAMP + INTERVAL '1 day'"),
    ("timestamptz", "now() + '90 min'", "now() + '90 s'"),
    ("timestamptz", "now() - '2 weeks'::interval", "now() + '2 weeks'::interval"),
    ("timestamp", "(now() AT TIME ZONE 'utc') + interval '1' month", "(now() AT TIME ZONE 'utc') + interval '1' minute"),
    ("timestamp(0)", "timestamp '2020-01-02 03:04'", "timestamp '2020-01-02 03:05'"),
    ("timestamp with time zone", "'epoch'", "'infinity'"),
    ("timestamptz(3)", "TIMESTAMP WITH TIME ZONE '2020-01-02 03:04 PST'", "TIMESTAMP WITH TIME ZONE '2020-01-02 03:04 UTC'"),
    ("date", "date 'Jan 2 2020' + 1", "date 'Jan 2 2020' + 2"),
    ("time", "'9:00'", "'9:00 pm'"),
    ("timetz", "'09:00+01'", "'08:00+00'"),
    ("interval", "'PT5M'", "'P5M'"),
    ("interval hour", "'2'", "'3'"),
    ("interval day to second", "'1 day'", "'1 hour'"),
    ("pause", "'5 minutes'", "'5 seconds'"),
    ("bool", "'yes'", "'no'"),
    ("uuid", "'A0EEBC999C0B4EF8BB6D6BB9BD380A11'", "'A0EEBC999C0B4EF8BB6D6BB9BD380A12'"),
    ("bytea", "'abc'", "'ABC'"),
    ("bytea", "''::bytea", "' '::bytea"),
    ("inet", "'10.0.0.1/32'", "'10.0.0.1/24'"),
    ("int4range", "'[1,3]'", "'[1,3)'"),
    ("jsonb", r#"jsonb '{"b":1,"a":2}'"#, r#"jsonb '{"b":2,"a":1}'"#),
    ("bit(2)", "B'10'", "B'01'"),
    ("TEXT", r"E'a\tb'", r"'a\tb'"),
    ("char", "$$'$$", "'x'"),
    ("float4", "1.5::float4", "2.5::float4"),
    ("DECIMAL(5)", "1e3", "1e2"),
    ("float", "extract(epoch FROM interval '1 hour')", "extract(epoch FROM interval '1 day')"),
    ("int8", "nextval('s')", "nextval('s2')"),
];

const COLUMNS: &str = "i int, n numeric, day date, at timestamptz, span interval, list int[], p pair";

/// A check, and one that means something else.
const CHECKS: &[(&str, &str)] = &[
    ("span <= interval '1 hour'", "span < interval '1 hour'"),
    ("span BETWEEN '1 min' AND '2 h'", "span BETWEEN '1 min' AND '3 h'"),
    ("day IN ('2020-1-2', '2020-1-3')", "day IN ('2020-1-2', '2020-1-4')"),
    ("at > timestamptz '2020-01-01 00:00+01'", "at > timestamptz '2020-01-01 00:00+02'"),
    ("list <> ARRAY[]::int[] AND list @> '{1, 2}'", "list <> ARRAY[]::int[] AND list <@ '{1, 2}'"),
    ("n < 1e6", "n < 1e5"),
    ("(p).x <> 0", "(p).y <> 0"),
    ("@ i > 1", "i > 1"),
    ("i BETWEEN SYMMETRIC 2 AND 1", "i BETWEEN 2 AND 1"),
    ("(at, at) OVERLAPS (at, at)", "NOT (at, at) OVERLAPS (at, at)"),
];

fn table(declaration: &mut Json) -> &mut Json {
    &mut declaration["artifacts"]["tables"][0]
}

/// An export in which `respell` has put the DDL's own spellings is equal to the schema that `ddl` makes of
/// them, and has one difference from the other.
fn compare(conn: &mut Conn, ddl: [String; 2], respell: impl Fn(&mut Json)) -> Result<(), String> {
    let (declaration, from_own) = with_schema(conn, &ddl[0], |conn| {
        let mut declaration = conn.export();
        respell(&mut declaration);
        let differences = conn.differences(&declaration);
        (declaration, differences)
    });
    let from_other = with_schema(conn, &ddl[1], |conn| conn.differences(&declaration));
    if from_own.is_empty() && from_other.len() == 1 {
        return Ok(());
    }
    Err(format!("{}: {from_own:?}, and from the other {from_other:?}", ddl[0]))
}

#[test]
fn a_column_may_be_declared_as_its_ddl_spells_it() {
    let mut conn = Db::new(Engine::Postgres).with(TYPES);
    let mut wrong = Vec::new();
    for (kind, default, other) in DEFAULTS {
        let ddl = [default, other].map(|default| format!("CREATE TABLE t (a {kind} DEFAULT ({default}))"));
        let outcome = compare(&mut conn, ddl, |declaration| {
            let column = &mut table(declaration)["columns"][0];
            column["native_type"] = json!(kind);
            column["default"] = json!(default);
        });
        wrong.extend(outcome.err());
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_check_a_predicate_and_a_key_may_be_declared_as_their_ddl_spells_them() {
    let mut conn = Db::new(Engine::Postgres).with(&format!("{TYPES}; CREATE TABLE t ({COLUMNS})"));
    let mut wrong = Vec::new();
    for (sql, other) in CHECKS {
        let ddl = |template: &str| [sql, other].map(|sql| template.replace('§', sql));
        let outcomes = [
            compare(&mut conn, ddl("ALTER TABLE t ADD CHECK (§)"), |declaration| {
                table(declaration)["checks"][0]["expression"] = json!(sql);
            }),
            compare(&mut conn, ddl("CREATE INDEX ON t (i) WHERE §"), |declaration| {
                table(declaration)["indexes"][0]["predicate"] = json!(sql);
            }),
            compare(&mut conn, ddl("CREATE INDEX ON t ((§) DESC)"), |declaration| {
                table(declaration)["indexes"][0]["keys"] = json!([format!("({sql}) DESC")]);
            }),
        ];
        wrong.extend(outcomes.into_iter().filter_map(Result::err));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_domain_may_be_declared_as_its_ddl_spells_it() {
    let mut conn = Db::new(Engine::Postgres).with("CREATE TABLE t ()");
    let ddl = ["2 h", "3 h"]
        .map(|most| format!("CREATE DOMAIN d AS INTERVAL DEFAULT '1 h' CHECK (VALUE < '{most}')"));
    let domain = json!({ "name": "d", "kind": "domain", "base": "INTERVAL", "default": "'1 h'", "checks": ["VALUE < '2 h'"] });
    compare(&mut conn, ddl, |declaration| declaration["artifacts"]["types"][0] = domain.clone()).unwrap();
}

#[test]
fn a_views_flag_may_be_spelled_in_any_way() {
    let mut conn = Db::new(Engine::Postgres)
        .with("CREATE TABLE t (); CREATE VIEW v WITH (security_barrier) AS SELECT 1 AS a");
    let declaration = conn.export();
    conn.exec("ALTER VIEW v SET (security_barrier = on)");
    assert_eq!(conn.differences(&declaration), [""; 0]);
    conn.exec("ALTER VIEW v SET (security_barrier = off)");
    assert_eq!(
        conn.differences(&declaration),
        [r#"view v changed options ["security_barrier=true"] ["security_barrier=off"]"#]
    );
}

#[test]
fn constants_are_read_without_the_extension_and_a_bad_one_only_differs() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with("CREATE TABLE t (a interval DEFAULT '1 hour', b interval DEFAULT '2 hours')");
    let mut declaration = conn.export();
    table(&mut declaration)["columns"][0]["default"] = json!("'a while'");
    table(&mut declaration)["columns"][1]["default"] = json!("'120 minutes'");
    conn.exec("SET IntervalStyle = iso_8601; BEGIN READ ONLY");
    assert_eq!(conn.differences(&declaration), ["column t.a changed default 'a while' '01:00:00'"]);
    assert_eq!(conn.text("SHOW IntervalStyle"), "iso_8601");
    conn.exec("COMMIT");

    db.connect_as("postgres").exec("DROP EXTENSION canary");
    db.write("schema.json", declaration.to_string());
    let ran = db.canary(&["attest", "--only=postgres", "--postgres", &db.dsn(), "--compare=schema.json"]);
    let proof: Json = ran.gave(4, "").out.parse().unwrap();
    assert_eq!(proof["entries"][0]["key"], "t.a");
    assert_eq!(proof["entries"][1], Json::Null);
}

/// A name of 77 bytes, in which a character lies across the end of the first 63.
fn long(first: char) -> String {
    format!("{first}{}é{}", "n".repeat(61), "z".repeat(13))
}

/// Every kind of thing has a long name, and so has all that it refers to.
fn with_long_names(db: &Db) -> Conn {
    let [parent, table, id, flag, index, view, trigger] = ['p', 't', 'k', 'f', 'i', 'v', 'g'].map(long);
    let action = db.pick("BEGIN SELECT 1; END", "EXECUTE FUNCTION suppress_redundant_updates_trigger()");
    db.with(&format!(
        "CREATE TABLE {parent} ({id} text NOT NULL PRIMARY KEY);
         CREATE TABLE {table} ({id} text REFERENCES {parent} CHECK ({id} <> ''), {flag} boolean DEFAULT true,
                               b text GENERATED ALWAYS AS (lower({id})) STORED, UNIQUE ({id}, b));
         CREATE INDEX {index} ON {table} ({id} DESC) WHERE {flag} = true;
         CREATE VIEW {view} AS SELECT 1 AS a;
         CREATE TRIGGER {trigger} BEFORE UPDATE ON {table} FOR EACH ROW {action}"
    ))
}

fn long_names_are_equal_to_those_that_the_other_engine_made_of_the_same_ddl(db: &Db) {
    let other = Db::new(db.pick(Engine::Postgres, Engine::Sqlite));
    let declaration = with_long_names(&other).export();
    let mut conn = with_long_names(db);
    assert_eq!(conn.differences(&declaration), [""; 0]);

    conn.exec(&format!("ALTER TABLE {} ADD c text", long('t')));
    let kept = db.pick(long('t'), long('t')[..62].into());
    assert_eq!(conn.differences(&declaration), [format!("column {kept}.c unexpected")]);
}

/// Only Postgres doesn't know how the name ends.
fn a_long_name_may_be_declared_in_full(db: &Db) {
    let name = "n".repeat(70);
    let mut conn = db.with(&format!(
        "CREATE TABLE t ({name}c integer CHECK ({name}c > 0)); CREATE INDEX i{name}i ON t ({name}c); CREATE TABLE {name}t (a text)"
    ));
    let mut problems = |column: &str, index: &str, table: &str| {
        let tables = json!([
            {
                "name": "t",
                "columns": [{ "name": format!("{name}{column}"), "type": "integer" }],
                "checks": [{ "expression": format!("{name}c>0") }],
                "indexes": [{ "name": format!("i{name}{index}"), "keys": [format!("{name}c ASC")] }],
            },
            { "name": format!("{name}{table}"), "columns": [{ "name": "a", "type": "text" }] },
        ]);
        conn.differences(&json!({ "schema_version": 1, "artifacts": { "tables": tables } })).len()
    };
    assert_eq!(problems("c", "i", "t"), 0);
    assert_eq!(problems("x", "i", "t"), db.pick(2, 0));
    assert_eq!(problems("c", "x", "t"), db.pick(1, 0));
    assert_eq!(problems("c", "i", "x"), db.pick(2, 0));
}

fn a_table_is_excluded_and_an_alias_is_found_by_its_long_name(db: &Db) {
    let mut conn = db.with("CREATE TABLE t (a text)");
    let mut declaration = conn.export();
    let name = long('o');
    conn.exec(&format!("CREATE TABLE {name} (a text)"));
    let options = json!({ "exclude": [name] }).to_string();
    assert_eq!(conn.call("canary_attest_report", &[&declaration.to_string(), &options])["status"], "equal");

    table(&mut declaration)["aliases"] = json!([name]);
    assert_eq!(conn.differences(&declaration)[1], format!("table t rule aliases {name} {name} is live"));
}
