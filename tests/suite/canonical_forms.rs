//! Canonical form 1 is stored and hashed in users' declarations, so it never changes, quirks included.
//!
//! In `tests/fixtures/canonical`, each `.sql` file is a schema. The other files are what canary 0.1.0
//! made of it, and are never written by a later version.

use canary_tests::{Cluster, Conn, Db, Engine, Json, json, on_every_engine, pick, root};

on_every_engine!(
    every_form_exports_the_bytes_of_the_first_release,
    every_table_has_the_ddl_of_the_first_release,
    an_export_of_the_first_release_attests_as_equal,
    a_declared_spelling_is_read_as_the_first_release_read_it
);

fn fixture(name: &str) -> String {
    std::fs::read_to_string(root().join("tests/fixtures/canonical").join(name)).unwrap()
}

fn fixture_for(db: &Db, extension: &str) -> String {
    fixture(&format!("{}.{extension}", db.pick("sqlite", "postgres")))
}

fn with_every_form(db: &Db) -> Conn {
    db.with(&fixture_for(db, "sql"))
}

/// Shows the first line that differs, rather than both texts.
#[track_caller]
fn assert_same_text(found: &str, expected: &str) {
    for (index, (found, expected)) in found.split('\n').zip(expected.split('\n')).enumerate() {
        assert_eq!(found, expected, "on line {}", index + 1);
    }
    assert_eq!(found.len(), expected.len());
}

fn every_form_exports_the_bytes_of_the_first_release(db: &Db) {
    let mut conn = with_every_form(db);
    // The first release didn't say whether row security is forced. The table's hash doesn't hold that.
    let expected = fixture_for(db, "json").replace(
        "        \"row_security\": true,\n        \"foreign_server\": null,\n",
        "        \"row_security\": true,\n        \"foreign_server\": null,\n        \"force_row_security\": false,\n",
    );
    assert_same_text(&db.canary(&["export"]).gave(0, "").out, &expected);
    if db.is_sqlite() {
        assert_same_text(&format!("{:#}\n", conn.export()), &expected);
    } else {
        // The call gives jsonb, which has its own order of fields.
        assert_eq!(conn.export(), expected.parse::<Json>().unwrap());
    }
}

fn every_table_has_the_ddl_of_the_first_release(db: &Db) {
    let mut ddl = String::new();
    for row in with_every_form(db).rows("SELECT fields FROM canary_catalog WHERE artifact = 'table'") {
        ddl += &pick(&row[0].parse().unwrap(), "ddl");
        ddl.push('\n');
    }
    assert_same_text(&ddl, &fixture_for(db, "ddl"));
}

fn an_export_of_the_first_release_attests_as_equal(db: &Db) {
    let declaration = fixture_for(db, "json").parse().unwrap();
    // One table has a misspelt annotation on purpose, which no declaration can make equal.
    let not_understood = r#"table "odd.name*" rule unparsed null its annotation is not a JSON object of lock_tier, ordinal, retention, lifecycle, invariants, aliases"#;
    assert_eq!(with_every_form(db).differences(&declaration), db.pick(vec![not_understood], vec![]));
}

/// A check that is declared and isn't live is reported in its canonical form.
fn a_declared_spelling_is_read_as_the_first_release_read_it(db: &Db) {
    let mut conn = db.with("CREATE TABLE t (i INTEGER, n NUMERIC, s TEXT, f BOOLEAN, at TIMESTAMP)");
    let spellings: Vec<Json> = serde_json::from_str(&fixture("spellings.json")).unwrap();
    for spelling in spellings {
        let table = json!({ "name": "t", "checks": [{ "expression": spelling["declared"] }] });
        let declaration = json!({ "schema_version": 1, "artifacts": { "tables": [table] } });
        let report = conn.call("canary_attest_report", &[&declaration.to_string()]);
        assert_eq!(report["differences"][0]["declared"]["expression"], spelling["canonical"], "{spelling}");
    }
}

/// From version 16, Postgres leaves out the qualifier in a view of one table. Form 1 takes it out of
/// what earlier versions print, except in these places.
#[test]
fn a_qualifier_that_form_1_misses_depends_on_the_server() {
    let mut conn = Db::new(Engine::Postgres).with(
        "CREATE TABLE t (a int, day date);
         CREATE VIEW after_from AS SELECT extract(year FROM day) AS y FROM t;
         CREATE VIEW sampled AS SELECT a FROM t TABLESAMPLE system (10)",
    );
    let qualifier = if Cluster::major() < 16 { "t." } else { "" };
    let views = &conn.export()["artifacts"]["views"];
    assert_eq!(
        views[0]["definition"]["postgres"],
        format!("select extract(year FROM {qualifier}day) y from t")
    );
    assert_eq!(
        views[1]["definition"]["postgres"],
        format!("select {qualifier}a from t tablesample system (10)")
    );
}

#[test]
fn the_columns_that_a_deletion_sets_are_part_of_its_action() {
    let mut conn = Db::new(Engine::Postgres).with(r#"CREATE TABLE t (a int, "B" int, UNIQUE (a, "B"))"#);
    // Postgres 14 can't name them.
    let columns = if Cluster::major() < 15 { "" } else { r#" ("B", a)"# };
    conn.exec(&format!(
        r#"ALTER TABLE t ADD FOREIGN KEY (a, "B") REFERENCES t (a, "B") ON DELETE SET NULL{columns}"#
    ));
    assert_eq!(
        pick(&conn.export(), "artifacts.tables.0.foreign_keys.0.on_delete"),
        format!("set null{columns}")
    );
}
