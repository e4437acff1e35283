//! A table's canonical DDL, and its hash. It is for reading and hashing: fields that have no short
//! syntax go into comments, and indexes have no names.

use sha2::{Digest, Sha256};

use super::expression::identifier;
use super::fields::Artifact;
use super::model::{Item, Table};

pub fn sha256(table: &Table) -> String {
    crate::base::value::hex(&Sha256::digest(render(table)))
}

pub fn render(table: &Table) -> String {
    let mut lines: Vec<_> = table.each(Artifact::Column).map(column).collect();
    if !table.item.list("primary_key").is_empty() {
        lines.push(format!("PRIMARY KEY ({})", names(&table.item, "primary_key")));
    }
    lines.extend(
        table
            .each(Artifact::Check)
            .map(|check| format!("CHECK ({}){}", check.text("expression"), rest(check, &["expression"]))),
    );
    lines.extend(table.each(Artifact::ForeignKey).map(|key| {
        let (columns, parent, theirs) =
            (names(key, "columns"), key.text("references"), names(key, "referenced_columns"));
        format!(
            "FOREIGN KEY ({columns}) REFERENCES {parent} ({theirs}){}",
            rest(key, &["columns", "references", "referenced_columns"])
        )
    }));
    let mut ddl = format!(
        "CREATE TABLE {} (\n  {}\n){};",
        table.name(),
        lines.join(",\n  "),
        rest(&table.item, &["name", "primary_key"])
    );
    for index in table.each(Artifact::Index) {
        let (unique, predicate) =
            (if index.is("unique") { "UNIQUE " } else { "" }, clause(index, "predicate", "WHERE"));
        let rest = rest(index, &["name", "keys", "unique", "predicate"]);
        ddl += &format!(
            "\nCREATE {unique}INDEX ON {} ({}){predicate}{rest};",
            table.name(),
            index.list("keys").join(", ")
        );
    }
    ddl + &table.unparsed.as_ref().map(|why| format!("\n/* {why} */")).unwrap_or_default()
}

fn column(column: &Item) -> String {
    let mut text =
        format!("{} {}", identifier(column.text("name")), column.text("native_type")).trim_end().to_owned();
    text += if column.is("nullable") { "" } else { " NOT NULL" };
    text += &(clause(column, "default", "DEFAULT") + &clause(column, "generated", "GENERATED ALWAYS AS"));
    text + &rest(column, &["name", "position", "type", "native_type", "nullable", "default", "generated"])
}

fn names(item: &Item, field: &str) -> String {
    item.list(field).into_iter().map(identifier).collect::<Vec<_>>().join(", ")
}

fn clause(item: &Item, field: &str, keyword: &str) -> String {
    item.get(field).as_str().map(|sql| format!(" {keyword} ({sql})")).unwrap_or_default()
}

/// The fields that are not `shown` and don't have their usual values.
fn rest(item: &Item, shown: &[&str]) -> String {
    let unusual = item.artifact.fields().iter().filter(|(name, ..)| !shown.contains(name));
    let unusual = unusual.filter_map(|(name, shape, _)| {
        item.fields
            .get(*name)
            .filter(|value| **value != shape.default())
            .map(|value| format!("{name}: {value}"))
    });
    let unusual: Vec<_> = unusual.collect();
    if unusual.is_empty() { String::new() } else { format!(" /* {} */", unusual.join(", ")) }
}
