//! Declarations: what they can say, and what is refused.

use canary_tests::{ABSENT, Conn, Db, Json, assert_fields, json, on_every_engine, root};

use crate::cycles::timeline;

on_every_engine!(
    a_declaration_written_by_hand_is_compared_by_meaning,
    accepted_differences_need_a_reason_and_must_still_occur,
    annotations_are_checked_or_reported_as_declared_only,
    a_bad_declaration_is_an_error_with_its_path,
    a_hash_is_checked_on_its_own_dialect,
    attestation_is_a_kind_of_check,
    the_published_json_schema_has_every_exported_field,
);

fn declare(tables: Json) -> Json {
    json!({ "schema_version": 1, "artifacts": { "tables": tables } })
}

fn a_declaration_written_by_hand_is_compared_by_meaning(db: &Db) {
    let mut conn = db.with(&format!(
        "CREATE TABLE job (id INTEGER PRIMARY KEY, s TEXT DEFAULT 'a' CHECK (s IN ('a', 'b')), n INTEGER DEFAULT -1 CHECK (n BETWEEN -5 AND 5), doc {}); {}",
        db.pick("TEXT", "jsonb"),
        db.pick("", "CREATE INDEX ON job USING gin (doc)")
    ));
    let mut declared = declare(json!([{
        "name": "job",
        "primary_key": ["id"],
        "columns": [
            { "name": "id", "type": "integer" },
            { "name": "s", "type": "text", "default": "('a')" },
            { "name": "n", "type": "integer", "default": "- 1", "native_type": "int" },
            { "name": "doc", "type": { "sqlite": "text", "postgres": "json" } },
        ],
        "checks": [{ "expression": "N between -5 and 5" }, { "expression": "s IN('a','b')" }],
        "indexes": [{ "keys": ["doc ASC"], "method": "gin", "only": "postgres" }],
    }]));
    assert_eq!(conn.differences(&declared), [""; 0]);
    declared["artifacts"]["tables"][0]["columns"][1]["default"] = Json::Null;
    let rows = conn.text(&format!(
        "SELECT * FROM canary_attest({})",
        canary_tests::literal(&format!("\u{feff}{declared}\r\n"))
    ));
    assert_eq!(rows, r#"column job.s changed default NULL "'a'""#);
}

fn accepted_differences_need_a_reason_and_must_still_occur(db: &Db) {
    let mut conn = db.with("CREATE TABLE t (a TEXT)");
    let mut declared = conn.export();
    declared["accepted"] = json!([
        { "artifact": "column", "key": "t.b", "problem": "unexpected", "reason": "a hotfix" },
        { "artifact": "table", "key": "u", "dialect": db.pick("postgres", "sqlite"), "reason": "the other engine's" },
    ]);
    assert_eq!(conn.differences(&declared), ["column t.b rule accepted a hotfix it no longer occurs"]);
    conn.exec("ALTER TABLE t ADD b TEXT");
    assert_fields!(conn.call("canary_attest_report", &[&declared.to_string()]), {
        "status": "equal",
        "accepted.0.key": "t.b",
    });
    conn.exec("ALTER TABLE t ADD c TEXT");
    assert_eq!(conn.differences(&declared), ["column t.c unexpected"]);
}

fn annotations_are_checked_or_reported_as_declared_only(db: &Db) {
    let note = r#"Orders. canary: {"lock_tier": 2}"#;
    let mut conn = db.with(&format!(
        "CREATE TABLE a (id INTEGER PRIMARY KEY /* {note} */); CREATE TABLE b (id INTEGER PRIMARY KEY REFERENCES a ON DELETE CASCADE);
         CREATE TABLE c (id INTEGER REFERENCES b ON DELETE CASCADE); SELECT canary_define('empty', 'SELECT * FROM a'); {}",
        db.pick(String::new(), format!("COMMENT ON TABLE a IS '{note}'"))
    ));
    let export = conn.export();
    assert_eq!(export["artifacts"]["tables"][0]["lock_tier"], 2);
    let annotated = |annotations: Json| {
        let mut declared = export.clone();
        for (table, more) in declared["artifacts"]["tables"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .zip(annotations.as_array().unwrap())
        {
            table.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        }
        declared
    };
    let sound = annotated(
        json!([{ "ordinal": 2, "retention": "retain", "invariants": ["empty"], "aliases": ["a_old"] }, { "ordinal": 1, "retention": "retain", "lifecycle": "stable" }, { "ordinal": 0, "lock_tier": 1 }]),
    );
    let report = conn.call("canary_attest_report", &[&sound.to_string()]);
    assert_fields!(report, {
        "status": "equal",
        "declared_only.0.field": "lifecycle",
        "declared_only.1.field": "lock_tier",
        "declared_only.2": ABSENT,
    });

    let broken = annotated(
        json!([{ "lock_tier": 3, "ordinal": 1, "retention": "delete", "invariants": ["empty", "emty"], "aliases": ["C"] }, { "ordinal": 1 }, { "retention": "retain" }]),
    );
    conn.exec("INSERT INTO a VALUES (1)");
    let expected = [
        "table a rule aliases C C is live",
        "table a rule invariants empty canary check empty: fail (major, 1 violation)",
        "table a rule invariants emty there is no check \"emty\"; did you mean \"empty\"?",
        "table a changed lock_tier 3 2",
        "table b rule ordinal 1 it must come before its parent a, at 1",
        "table c rule retention retain deleting from b cascades to it",
    ];
    assert_eq!(conn.differences(&broken), expected);
}

fn a_bad_declaration_is_an_error_with_its_path(db: &Db) {
    let mut conn = db.connect();
    let table = |fields: &str| {
        format!(r#"{{"schema_version": 1, "artifacts": {{"tables": [{{"name": "t"{fields}}}]}}}}"#)
    };
    let refusal =
        |conn: &mut Conn, text: &str| conn.try_call("canary_attest_report", &[text]).unwrap_err().message;
    assert!(refusal(&mut conn, &table("")).contains("the catalog is empty"));
    assert!(conn.fails("SELECT canary_catalog_export()").message.contains("the catalog is empty"));
    conn.exec("CREATE TABLE t (a TEXT)");
    let column = r#"{"name": "a", "type": "text"}"#;
    for (text, expected) in [
        (declare(json!([])).to_string(), "$.artifacts.tables: the declaration is empty"),
        ("{}".into(), "$.schema_version: expected 1, found null"),
        (table("").replace(": 1", ": 2"), "$.schema_version: expected 1, found 2"),
        (
            table(r#", "colums": []"#),
            r#"$.artifacts.tables[0].colums: unknown field; did you mean "columns""#,
        ),
        (table(r#", "name": "u""#), "duplicate key \"name\""),
        (table(r#"}, {"name": "t""#), "$.artifacts.tables[1]: duplicate entry"),
        (
            table(&format!(r#", "columns": [{column}, {column}]"#)),
            "$.artifacts.tables[0].columns[1]: duplicate entry",
        ),
        (table(r#"}, {"name": "log_*""#), "$.artifacts.tables[1].name: \"log_*\" is empty or a wildcard"),
        (table(r#", "aliases": ["t_%"]"#), "$.artifacts.tables[0].aliases[0]"),
        (table(r#", "columns": [{"name": "a"}]"#), "columns[0].type: it is required"),
        (table(r#", "strict": {"mysql": true}"#), "strict.mysql: unknown field"),
        (table(r#", "strict": 1.5"#), "strict: expected true or false"),
        (
            table("").replacen(
                '{',
                r#"{"accepted": [{"artifact": "table", "key": "u", "reason": " "}], "#,
                1,
            ),
            "$.accepted[0].reason",
        ),
        (table(&" ".repeat(64 << 20)), "64 MiB"),
    ] {
        let message = refusal(&mut conn, &text);
        assert!(message.contains(expected), "{message}");
    }
}

fn a_hash_is_checked_on_its_own_dialect(db: &Db) {
    let mut conn = db.with("CREATE TABLE t (a TEXT)");
    let mut declared = conn.export();
    let mut with_hash = |hash: Json| {
        declared["artifacts"]["tables"][0]["ddl_sha256"] = hash;
        conn.call("canary_attest_report", &[&declared.to_string()])
    };
    let (own, other) = db.pick(("sqlite", "postgres"), ("postgres", "sqlite"));
    let wrong = with_hash(json!({ own: "00", "version": 1 }));
    assert_fields!(wrong, { "differences.0.field": "ddl_sha256", "declared_only.0.field": ABSENT });
    let of_the_other_engine = with_hash(json!({ other: "00", "version": 1 }));
    assert_fields!(of_the_other_engine, { "differences.0.field": ABSENT, "declared_only.0.field": ABSENT });
    let of_a_later_form = with_hash(json!({ own: "00", "version": 2 }));
    assert_fields!(of_a_later_form, { "differences.0.field": ABSENT, "declared_only.0.field": "ddl_sha256" });
}

fn attestation_is_a_kind_of_check(db: &Db) {
    let mut conn = db.with("CREATE TABLE t (a TEXT)");
    let pack = format!(
        "name = 'p'\n[[check]]\nid = 'S'\nattest.options.exclude = ['log']\nattest.declaration = '''{}'''",
        conn.export()
    );
    conn.call("canary_install", &[&pack]);
    timeline(
        &mut conn,
        &[(0, "CREATE TABLE log (a TEXT)", "pass"), (1, "ALTER TABLE t ADD b TEXT", "fail +fired:S")],
    );
    assert_fields!(conn.check("S"), {
        "sample.0.key": ["column", "t.b", null],
        "sample.0.reason": "unexpected",
    });
    timeline(&mut conn, &[(2, "DROP TABLE t", "blind")]);

    let circular =
        json!({ "attest": { "declaration": declare(json!([{ "name": "log", "invariants": ["S"] }])) } });
    conn.exec(&format!("SELECT canary_define('S', NULL, '{circular}')"));
    assert!(conn.check("S").to_string().contains("S is itself an attestation"));
}

fn the_published_json_schema_has_every_exported_field(db: &Db) {
    let schema: Json =
        std::fs::read_to_string(root().join("docs/declaration.schema.json")).unwrap().parse().unwrap();
    let mut conn = db.with(
        "CREATE TABLE t (a INTEGER UNIQUE REFERENCES t (a) CHECK (a > 0)); CREATE VIEW v AS SELECT 1 AS a",
    );
    conn.exec(db.pick(
        "CREATE TRIGGER g AFTER DELETE ON t BEGIN SELECT 1; END",
        "CREATE TYPE e AS ENUM (); CREATE TRIGGER g BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
    ));
    if !db.is_sqlite() {
        conn.exec("CREATE FUNCTION f() RETURNS int RETURN 1; CREATE POLICY p ON t");
    }
    let catalog = r#"SELECT artifact, fields FROM canary_catalog('{"include": ["functions", "policies"]}')"#;
    for row in conn.rows(catalog) {
        for field in
            row[1].parse::<Json>().unwrap().as_object().unwrap().keys().filter(|field| *field != "ddl")
        {
            assert!(schema["$defs"][&row[0]]["properties"].get(field).is_some(), "{} {field}", row[0]);
        }
    }
}

#[test]
fn every_item_of_a_list_in_a_triggers_condition_is_exported() {
    let db = Db::new(canary_tests::Engine::Sqlite);
    let mut conn = db.with(
        "CREATE TABLE t (s TEXT);
         CREATE TRIGGER g AFTER INSERT ON t WHEN EXISTS (SELECT 1 FROM t) AND new.s IN ('a', 'b', 'z')
         BEGIN SELECT 1; END",
    );
    let declaration = conn.export();
    assert!(declaration.to_string().contains("'b'"), "{declaration}");
}
