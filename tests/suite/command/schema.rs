//! `export`, `attest` and `diff`, with no extension on Postgres.

use canary_tests::{Db, Engine, FLEET_SCHEMA, Ran, assert_fields, json};

fn pair() -> (Db, Db) {
    let sqlite = Db::new(Engine::Sqlite);
    let postgres = Db::new(Engine::Postgres);
    let view = "CREATE VIEW names AS SELECT agent_name FROM agent_ownership";
    sqlite.with(FLEET_SCHEMA).exec(view);
    postgres.with(FLEET_SCHEMA).exec(view);
    let from_inside = postgres.connect().export();
    postgres.connect_as("postgres").exec("DROP EXTENSION canary");
    assert_eq!(postgres.canary(&["export"]).gave(0, "").json(), from_inside);
    sqlite.write("schema.json", both(&sqlite, &postgres, &["export"]).gave(0, "").out);
    (sqlite, postgres)
}

fn both(sqlite: &Db, postgres: &Db, args: &[&str]) -> Ran {
    sqlite.canary(&[args, &["--sqlite", &sqlite.dsn(), "--postgres", &postgres.dsn()]].concat())
}

const ATTEST: [&str; 3] = ["attest", "--compare", "schema.json"];

#[test]
fn a_merged_declaration_holds_for_both_until_one_drifts() {
    let (sqlite, postgres) = pair();
    let equal = json!({ "status": "equal", "complete": true, "declared_only": [], "entries": [] });
    assert_eq!(both(&sqlite, &postgres, &ATTEST).gave(0, "").json(), equal);
    sqlite.canary(&["diff", "app.db", &postgres.dsn()]).gave(0, "equal");

    postgres.with("ALTER TABLE agent_ownership ALTER deleted_at SET NOT NULL, ALTER deleted_at SET DEFAULT 'x'; CREATE TYPE e AS ENUM ()");
    sqlite.with("CREATE TABLE extra (a); CREATE INDEX late ON agent_ownership (max_parallel_tasks)");
    let drifted = both(&sqlite, &postgres, &ATTEST).gave(4, "");
    assert_eq!(
        drifted.json()["entries"],
        json!([
            { "artifact": "column", "key": "agent_ownership.deleted_at", "fields": ["default", "nullable"], "dialect": "postgres", "problem": "changed" },
            { "artifact": "index", "key": "agent_ownership(max_parallel_tasks)", "fields": [], "dialect": "sqlite", "problem": "unexpected" },
            { "artifact": "table", "key": "extra", "fields": [], "dialect": "sqlite", "problem": "unexpected" },
            { "artifact": "type", "key": "e", "fields": [], "dialect": "postgres", "problem": "unexpected" },
        ])
    );
    assert_eq!(drifted.out, both(&sqlite, &postgres, &ATTEST).out);
    sqlite.canary(&["diff", "app.db", &postgres.dsn()]).gave(4, "agent_ownership.deleted_at");

    let merged = both(&sqlite, &postgres, &["export"]).gave(0, "differ in 4 ways").out;
    sqlite.write("schema.json", format!("\u{feff}{}", merged.replace('\n', "\r\n")));
    assert_eq!(both(&sqlite, &postgres, &ATTEST).gave(0, "").json(), equal);
}

#[test]
fn attest_is_never_complete_without_both_engines() {
    let (sqlite, postgres) = pair();
    let attest = |args: &[&str]| sqlite.canary(&[&ATTEST, args].concat());
    let pg = postgres.dsn();
    for args in [
        &[][..],
        &["--postgres", &pg],
        &["--sqlite", "app.db"],
        &["--sqlite", "", "--postgres", &pg],
        &["--sqlite", ":memory:", "--postgres", &pg],
        &["--sqlite", "app.db", "--postgres", ""],
        &["--sqlite", "app.db", "--postgres", "app.db"],
        &["--only", "sqlite", "--postgres", &pg],
    ] {
        assert_eq!(attest(args).gave(2, "--").out, "");
    }
    assert_fields!(attest(&["--only", "postgres", "--postgres", &pg]).gave(0, "").json(), {
        "status": "equal",
        "complete": false,
    });

    postgres.with("DROP VIEW names");
    sqlite.write("empty.db", "");
    let empty = Db::new(Engine::Postgres);
    for (file, dsn) in [
        ("gone.db", pg.clone()),
        ("empty.db", pg.clone()),
        ("app.db", empty.dsn()),
        ("app.db", pg.replace("/db", "/no")),
    ] {
        let ran = attest(&["--sqlite", file, "--postgres", &dsn]).gave(3, "");
        assert_fields!(ran.json(), { "status": "unobserved", "complete": false });
    }
    sqlite.write("schema.json", r#"{"schema_version": 2}"#);
    both(&sqlite, &postgres, &ATTEST).gave(5, "schema_version");
    sqlite.write("schema.json", "{");
    both(&sqlite, &postgres, &ATTEST).gave(2, "declaration");
}

#[test]
fn a_named_check_is_judged_where_it_can_be_and_otherwise_declared_only() {
    let db = Db::new(Engine::Postgres);
    let mut declaration = db.with("CREATE TABLE t (a INTEGER)").export();
    declaration["artifacts"]["tables"][0]["invariants"] = json!(["T"]);
    db.write("schema.json", declaration.to_string());
    let attest = || db.canary(&[&ATTEST[..], &["--only", "postgres", "--postgres", &db.dsn()]].concat());
    assert_eq!(attest().gave(4, "no check").pick("entries.0.problem"), "rule");
    db.connect_as("postgres").exec("DROP EXTENSION canary");
    assert_eq!(attest().gave(0, "").pick("declared_only.0.fields"), r#"["invariants"]"#);
    let _holder = db.with("ALTER TABLE t ADD CHECK (a > 0); COMMIT; BEGIN; LOCK TABLE t");
    attest().gave(3, "held by pid");
}

#[test]
fn a_stale_inventory_fails_without_any_database() {
    let db = Db::new(Engine::Sqlite);
    db.with(r#"CREATE TABLE "a|<b>" (user_id INTEGER PRIMARY KEY, n TEXT NOT NULL UNIQUE)"#);
    db.write("schema.json", db.canary(&["export"]).out);
    let row =
        r"| a\|\<b\> | sqlite, postgres | user_id | user_id integer not null, n text not null | unique (n) |";
    let inventory = db.canary(&["export", "--format", "markdown", "--from", "schema.json"]).gave(0, row).out;
    db.write("TABLES.md", format!("\u{feff}{}", inventory.replace('\n', "\r\n")));
    let check = || {
        Ran::of(
            db.command(&[&ATTEST[..], &["--check-markdown", "TABLES.md"]].concat())
                .env_remove("DATABASE_URL"),
        )
    };
    assert_fields!(check().gave(0, "").json(), { "status": "equal", "complete": false });
    db.with(r#"ALTER TABLE "a|<b>" ADD COLUMN more TEXT"#);
    db.write("schema.json", db.canary(&["export"]).out);
    assert_eq!(check().gave(4, "stale").pick("entries.0.problem"), "stale");
}
