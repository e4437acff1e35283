//! Attestation with no database: the live schema is made from SQLite's DDL.

use serde_json::{Value as Json, json};

use super::*;
use crate::base::Kind;
use crate::catalog::sqlite;
use crate::engine::sqlite::schema::{FileSchema, MasterKind, SqliteCatalog, StoredObject};

fn declare(tables: Json) -> Result<Declaration> {
    let text = json!({ "schema_version": 1, "artifacts": { "tables": tables } }).to_string();
    Declaration::read(&text, Dialect::Sqlite)
}

/// Each live table is given by its name and what stands in its parentheses.
fn attested(live: &[(&str, &str)], declared: Json) -> AttestationReport {
    let object = |&(name, body): &(&str, &str)| StoredObject {
        kind: MasterKind::Table,
        name: name.into(),
        table: name.into(),
        sql: format!("CREATE TABLE {name} ({body})"),
        virtual_columns: None,
    };
    let file = FileSchema { schema: "main".into(), objects: live.iter().map(object).collect() };
    let options = CatalogOptions::default();
    let live = sqlite::schema(&SqliteCatalog { files: vec![file] }, &options);
    report(Dialect::Sqlite, live, declare(declared).unwrap(), &options, None, &|_| {
        unreachable!("SQLite respells nothing")
    })
    .unwrap()
}

/// The key and the field of each difference that has this problem.
fn with_problem(report: &AttestationReport, problem: Problem) -> Vec<(&str, &str)> {
    let differences = report.differences.iter().filter(|difference| difference.problem == problem);
    differences.map(|difference| (&*difference.key, difference.field.as_deref().unwrap_or(""))).collect()
}

fn untyped(names: &[&str]) -> Json {
    names.iter().map(|name| json!({ "name": name, "type": "any" })).collect()
}

#[test]
fn a_fault_in_a_declaration_is_named_by_its_path() {
    let fault = |tables| declare(tables).err().unwrap();
    let misspelt = fault(json!([{ "name": "t", "columns": [{ "name": "a", "typ": "text" }] }]));
    assert_eq!(misspelt.kind, Kind::InvalidInput);
    assert!(misspelt.message.contains("$.artifacts.tables[0].columns[0].typ: unknown field"));
    assert!(fault(json!([{ "name": "t" }, { "name": "T" }])).message.contains("tables[1]: duplicate entry"));
    assert!(fault(json!([{ "name": "t*" }])).message.contains("wildcard"));
    assert!(fault(json!([{ "name": "t", "only": "postgres" }])).message.contains("proves nothing"));
}

#[test]
fn a_declaration_may_spell_its_sql_for_either_engine() {
    let declared = json!([{
        "name": "T",
        "columns": [{ "name": "A", "type": "text", "default": "'x'::text" }],
        "checks": [{ "expression": "a = ANY (ARRAY['x', 'y'])" }, { "expression": "CAST(a AS unsigned big int) NOT NULL" }],
    }]);
    let live = "a TEXT DEFAULT x CHECK (a IN ('x', 'y')) CHECK (CAST(a AS UNSIGNED BIG INT) IS NOT NULL)";
    assert_eq!(attested(&[("t", live)], declared).status, AttestationStatus::Equal);
}

#[test]
fn a_missing_column_moves_no_other() {
    let report = attested(&[("t", "b, c")], json!([{ "name": "t", "columns": untyped(&["a", "b", "c"]) }]));
    assert_eq!(with_problem(&report, Problem::Missing), [("t.a", "")]);
    assert_eq!(with_problem(&report, Problem::Changed), []);
}

#[test]
fn two_neighbours_that_change_places_are_one_move() {
    let report = attested(&[("t", "b, a")], json!([{ "name": "t", "columns": untyped(&["a", "b"]) }]));
    assert_eq!(with_problem(&report, Problem::Changed), [("t.a", "position")]);
}

#[test]
fn only_the_other_engines_numbering_matches_any_of_this_ones() {
    let status = |identity: &str, live| {
        let column = json!({ "name": "a", "type": "integer", "identity": identity });
        attested(&[("t", live)], json!([{ "name": "t", "primary_key": ["a"], "columns": [column] }])).status
    };
    assert_eq!(status("serial", "a INTEGER PRIMARY KEY"), AttestationStatus::Equal);
    assert_eq!(status("serial", "a INT PRIMARY KEY"), AttestationStatus::Different);
    assert_eq!(status("autoincrement", "a INTEGER PRIMARY KEY"), AttestationStatus::Different);
}

#[test]
fn a_deletion_may_not_reach_a_retained_table_by_way_of_another() {
    let live =
        [("a", "x"), ("b", "x REFERENCES a ON DELETE CASCADE"), ("c", "x REFERENCES b ON DELETE CASCADE")];
    let declared = json!([{ "name": "c", "retention": "retain" }, { "name": "b" }, { "name": "a", "retention": "30 days" }]);
    assert_eq!(with_problem(&attested(&live, declared), Problem::Rule), [("c", "retention")]);
}

#[test]
fn a_child_comes_before_its_parent_and_a_lone_ordinal_proves_nothing() {
    let live = [("a", "x"), ("b", "x REFERENCES a"), ("c", "x")];
    let declared =
        json!([{ "name": "a", "ordinal": 1 }, { "name": "b", "ordinal": 2 }, { "name": "c", "ordinal": 3 }]);
    let report = attested(&live, declared);
    assert_eq!(with_problem(&report, Problem::Rule), [("b", "ordinal")]);
    assert_eq!(report.declared_only.len(), 1);
    assert_eq!(report.declared_only[0].key, "c");
}
