//! A declaration's tables as Markdown, for people who review a schema.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::Declaration;
use crate::base::{Dialect, Kind, Result};
use crate::catalog::fields::Artifact;
use crate::catalog::model::{Item, Table};

const HEAD: &str = "# Tables

<!-- Written by `canary export --format markdown`. Edit the declaration instead. -->

| Table | Engines | Primary key | Columns | Indexes | References | Annotations |
|---|---|---|---|---|---|---|
";

/// Names stay text: nothing in them can start a cell, a tag or a link.
fn escaped(text: &str) -> String {
    let mut out = String::new();
    for (index, c) in text.char_indices() {
        let joins_words = || {
            text[..index].ends_with(char::is_alphanumeric)
                && text[index + 1..].starts_with(char::is_alphanumeric)
        };
        match c {
            '_' if joins_words() => out.push(c),
            '\\' | '|' | '*' | '_' | '`' | '[' | ']' | '<' | '>' | '&' | '~' | '$' | '@' => {
                out.extend(['\\', c])
            }
            _ if c.is_control() => out.push(' '),
            _ => out.push(c),
        }
    }
    out
}

fn cells(table: &Table) -> [Vec<String>; 5] {
    let each = |artifact, describe: &dyn Fn(&Item) -> String| table.each(artifact).map(describe).collect();
    let column = |item: &Item| {
        format!(
            "{} {}{}",
            item.text("name"),
            item.text("type"),
            if item.is("nullable") { "" } else { " not null" }
        )
    };
    let index = |item: &Item| format!("{}{}", if item.is("unique") { "unique " } else { "" }, item.key(""));
    let annotation = |(name, value): (&String, &Json)| {
        format!("{name}: {}", value.as_str().map_or_else(|| value.to_string(), String::from))
    };
    let mut annotations: Vec<_> = table.annotations.iter().map(annotation).collect();
    annotations.sort();
    [
        table.item.list("primary_key").into_iter().map(String::from).collect(),
        each(Artifact::Column, &column),
        each(Artifact::Index, &index),
        each(Artifact::ForeignKey, &|item| {
            format!("{} ({})", item.text("references"), item.list("columns").join(", "))
        }),
        annotations,
    ]
}

pub fn markdown(declaration: &str) -> Result<String> {
    let read = [Dialect::Sqlite, Dialect::Postgres]
        .map(|dialect| (dialect, Declaration::read(declaration, dialect)));
    let mut tables: BTreeMap<String, Vec<(Dialect, &Table)>> = BTreeMap::new();
    for (dialect, declaration) in &read {
        match declaration {
            Ok(declaration) => declaration.schema.tables.iter().for_each(|table| {
                tables.entry(table.name().to_ascii_lowercase()).or_default().push((*dialect, table))
            }),
            // A declaration may be complete for one engine alone.
            Err(error) if error.kind == Kind::InvalidInput && read.iter().any(|(_, other)| other.is_ok()) => {
            }
            Err(error) => return Err(error.clone()),
        }
    }
    let mut out = String::from(HEAD);
    for sides in tables.values() {
        let engines: Vec<_> = sides.iter().map(|(dialect, _)| dialect.name()).collect();
        let mut row = vec![escaped(sides[0].1.name()), engines.join(", ")];
        let described: Vec<_> = sides.iter().map(|(_, table)| cells(table)).collect();
        for cell in 0..described[0].len() {
            let mut entries = Vec::new();
            for (side, own) in described.iter().enumerate() {
                for entry in &own[cell] {
                    match described.iter().all(|other| other[cell].contains(entry)) {
                        true if side == 0 => entries.push(escaped(entry)),
                        true => {}
                        false => entries.push(format!("{} (on {})", escaped(entry), engines[side])),
                    }
                }
            }
            row.push(entries.join(", "));
        }
        out += &format!("| {} |\n", row.join(" | "));
    }
    Ok(out)
}
