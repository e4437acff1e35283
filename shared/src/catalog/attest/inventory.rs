//! A declaration's tables, and any functions and policies, as Markdown, for people who review a schema.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::Declaration;
use crate::base::{Dialect, Kind, Result};
use crate::catalog::fields::Artifact;
use crate::catalog::model::{CatalogTable, Item, Schema};

const HEAD: &str = "# Tables

<!-- Written by `canary export --format markdown`. Edit the declaration instead. -->

| Table | Engines | Primary key | Columns | Indexes | References | Annotations |
|---|---|---|---|---|---|---|
";

const FUNCTIONS_HEAD: &str = "
# Functions

| Function | Kind | Returns | Language | Runs as | Settings |
|---|---|---|---|---|---|
";

const POLICIES_HEAD: &str = "
# Policies

| Table | Policy | Kind | Command | Roles | Using | With check |
|---|---|---|---|---|---|---|
";

/// What each cell after the name and the engines lists.
const CELLS: [fn(&CatalogTable) -> Vec<String>; 5] = [primary_key, columns, indexes, references, annotations];

/// A table as it is declared for one engine.
struct Side<'a> {
    dialect: Dialect,
    table: &'a CatalogTable,
}

pub fn markdown(declaration: &str) -> Result<String> {
    let readings = [Dialect::Sqlite, Dialect::Postgres]
        .map(|dialect| (dialect, Declaration::read_whole(declaration, dialect)));
    let is_readable = readings.iter().any(|(_, reading)| reading.is_ok());
    let mut tables: BTreeMap<String, Vec<Side>> = BTreeMap::new();
    for (dialect, reading) in &readings {
        let declaration = match reading {
            Ok(declaration) => declaration,
            // A declaration may be complete for one engine alone.
            Err(error) if error.kind == Kind::InvalidInput && is_readable => continue,
            Err(error) => return Err(error.clone()),
        };
        for table in &declaration.schema.tables {
            let sides = tables.entry(table.name().to_ascii_lowercase()).or_default();
            sides.push(Side { dialect: *dialect, table });
        }
    }
    let mut markdown = String::from(HEAD);
    for sides in tables.values() {
        markdown += &row(sides);
    }
    if let [_, (_, Ok(Declaration { schema, .. }))] = &readings {
        markdown += &section(schema, Artifact::Function, FUNCTIONS_HEAD, function_cells);
        markdown += &section(schema, Artifact::Policy, POLICIES_HEAD, policy_cells);
    }
    Ok(markdown)
}

/// Nothing, unless the declaration lists this kind.
fn section(schema: &Schema, artifact: Artifact, head: &str, cells_of: fn(&Item) -> Vec<String>) -> String {
    if !schema.lists(artifact) {
        return String::new();
    }
    let mut items = schema.all(artifact);
    items.sort_by_cached_key(|item| item.key(""));
    let mut section = String::from(head);
    for item in items {
        let cells: Vec<_> = cells_of(item).iter().map(|cell| escaped(cell)).collect();
        section += &format!("| {} |\n", cells.join(" | "));
    }
    section
}

fn function_cells(function: &Item) -> Vec<String> {
    vec![
        function.key(""),
        function.text("kind").into(),
        function.text("returns").into(),
        function.text("language").into(),
        if function.is("security_definer") { "definer" } else { "invoker" }.into(),
        function.list("settings").join("; "),
    ]
}

fn policy_cells(policy: &Item) -> Vec<String> {
    let roles = policy.list("roles");
    vec![
        policy.text("table").into(),
        policy.text("name").into(),
        if policy.is("permissive") { "permissive" } else { "restrictive" }.into(),
        policy.text("command").into(),
        if roles.is_empty() { "public".into() } else { roles.join(", ") },
        policy.text("using").into(),
        policy.text("with_check").into(),
    ]
}

fn row(sides: &[Side]) -> String {
    let engines: Vec<_> = sides.iter().map(|side| side.dialect.name()).collect();
    let mut cells = vec![escaped(sides[0].table.name()), engines.join(", ")];
    cells.extend(CELLS.map(|entries_of| cell(sides, entries_of)));
    format!("| {} |\n", cells.join(" | "))
}

/// What all sides have is said once, and the rest with its engine.
fn cell(sides: &[Side], entries_of: fn(&CatalogTable) -> Vec<String>) -> String {
    let lists: Vec<_> = sides.iter().map(|side| entries_of(side.table)).collect();
    let mut entries = Vec::new();
    for (index, list) in lists.iter().enumerate() {
        for entry in list {
            if !lists.iter().all(|other| other.contains(entry)) {
                entries.push(format!("{} (on {})", escaped(entry), sides[index].dialect.name()));
            } else if index == 0 {
                entries.push(escaped(entry));
            }
        }
    }
    entries.join(", ")
}

fn primary_key(table: &CatalogTable) -> Vec<String> {
    table.item.list("primary_key").into_iter().map(String::from).collect()
}

fn columns(table: &CatalogTable) -> Vec<String> {
    let describe = |column: &Item| {
        let not_null = if column.is("nullable") { "" } else { " not null" };
        format!("{} {}{not_null}", column.text("name"), column.text("type"))
    };
    table.each(Artifact::Column).map(describe).collect()
}

fn indexes(table: &CatalogTable) -> Vec<String> {
    let describe = |index: &Item| {
        let unique = if index.is("unique") { "unique " } else { "" };
        format!("{unique}{}", index.key(""))
    };
    table.each(Artifact::Index).map(describe).collect()
}

fn references(table: &CatalogTable) -> Vec<String> {
    let describe = |key: &Item| format!("{} ({})", key.text("references"), key.list("columns").join(", "));
    table.each(Artifact::ForeignKey).map(describe).collect()
}

fn annotations(table: &CatalogTable) -> Vec<String> {
    let describe = |(name, value): (&String, &Json)| match value {
        Json::String(text) => format!("{name}: {text}"),
        other => format!("{name}: {other}"),
    };
    let mut annotations: Vec<_> = table.annotations.iter().map(describe).collect();
    annotations.sort();
    annotations
}

/// Names stay text: nothing in them can start a cell, a tag or a link.
fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for (index, c) in text.char_indices() {
        let joins_words = || {
            text[..index].ends_with(char::is_alphanumeric)
                && text[index + 1..].starts_with(char::is_alphanumeric)
        };
        match c {
            '_' if joins_words() => escaped.push(c),
            '\\' | '|' | '*' | '_' | '`' | '[' | ']' | '<' | '>' | '&' | '~' | '$' | '@' => {
                escaped.extend(['\\', c])
            }
            _ if c.is_control() => escaped.push(' '),
            _ => escaped.push(c),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_can_start_no_markup() {
        assert_eq!(escaped("job_id"), "job_id");
        assert_eq!(escaped("_a|<b>\n"), r"\_a\|\<b\> ");
    }

    #[test]
    fn only_what_differs_names_its_engine() {
        let declaration = r#"{"schema_version": 1, "artifacts": {"tables": [{"name": "t", "columns": [
            {"name": "a", "type": "text"}, {"name": "b", "type": "json", "only": "postgres"}]}]}}"#;
        let row = "| t | sqlite, postgres |  | a text, b json (on postgres) |  |  |  |\n";
        assert_eq!(markdown(declaration).unwrap(), format!("{HEAD}{row}"));
    }
}
