//! A table's canonical DDL, and its hash. It is for reading and hashing: fields that have no short
//! syntax go into comments, and indexes have no names.

use sha2::{Digest, Sha256};

use super::expression::identifier;
use super::fields::Artifact;
use super::model::{CatalogTable, Item};
use crate::base::value::hex;

pub fn sha256(ddl: &str) -> String {
    hex(&Sha256::digest(ddl))
}

pub fn render(table: &CatalogTable) -> String {
    let mut lines: Vec<_> = table.each(Artifact::Column).map(column).collect();
    if !table.item.list("primary_key").is_empty() {
        lines.push(format!("PRIMARY KEY ({})", names(&table.item, "primary_key")));
    }
    lines.extend(table.each(Artifact::Check).map(check));
    lines.extend(table.each(Artifact::ForeignKey).map(foreign_key));

    let name = table.name();
    let body = lines.join(",\n  ");
    let rest = other_fields(&table.item, &["name", "primary_key"]);
    let mut ddl = format!("CREATE TABLE {name} (\n  {body}\n){rest};");
    for item in table.each(Artifact::Index) {
        ddl.push('\n');
        ddl += &index(name, item);
    }
    if let Some(why) = &table.unparsed {
        ddl += &format!("\n/* {why} */");
    }
    ddl
}

fn column(column: &Item) -> String {
    let name = identifier(column.text("name"));
    let mut text = format!("{name} {}", column.text("native_type")).trim_end().to_owned();
    if !column.is("nullable") {
        text += " NOT NULL";
    }
    text += &clause(column, "default", "DEFAULT");
    text += &clause(column, "generated", "GENERATED ALWAYS AS");
    let shown = ["name", "position", "type", "native_type", "nullable", "default", "generated"];
    text + &other_fields(column, &shown)
}

fn check(check: &Item) -> String {
    format!("CHECK ({}){}", check.text("expression"), other_fields(check, &["expression"]))
}

fn foreign_key(key: &Item) -> String {
    let columns = names(key, "columns");
    let parent = key.text("references");
    let parent_columns = names(key, "referenced_columns");
    let rest = other_fields(key, &["columns", "references", "referenced_columns"]);
    format!("FOREIGN KEY ({columns}) REFERENCES {parent} ({parent_columns}){rest}")
}

fn index(table: &str, index: &Item) -> String {
    let unique = if index.is("unique") { "UNIQUE " } else { "" };
    let keys = index.list("keys").join(", ");
    let predicate = clause(index, "predicate", "WHERE");
    let rest = other_fields(index, &["name", "keys", "unique", "predicate"]);
    format!("CREATE {unique}INDEX ON {table} ({keys}){predicate}{rest};")
}

fn names(item: &Item, field: &str) -> String {
    let names: Vec<_> = item.list(field).into_iter().map(identifier).collect();
    names.join(", ")
}

/// Nothing, if the field is null.
fn clause(item: &Item, field: &str, keyword: &str) -> String {
    match item.get(field).as_str() {
        Some(sql) => format!(" {keyword} ({sql})"),
        None => String::new(),
    }
}

/// A comment with the fields that are not `shown` and don't have their usual values.
fn other_fields(item: &Item, shown: &[&str]) -> String {
    let mut unusual = Vec::new();
    for field in item.artifact.fields() {
        if field.is_in_form_1()
            && !shown.contains(&field.name)
            && let Some(value) = item.fields.get(field.name)
            && *value != field.shape.default()
        {
            unusual.push(format!("{}: {value}", field.name));
        }
    }
    if unusual.is_empty() { String::new() } else { format!(" /* {} */", unusual.join(", ")) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Dialect::Sqlite;
    use crate::catalog::types::Type;

    #[test]
    fn a_field_with_no_syntax_goes_into_a_comment_unless_it_is_usual() {
        let mut item = Item::column(Sqlite, 1, "Code", &Type::named(Sqlite, "TEXT"));
        assert_eq!(column(&item), r#""Code" text"#);
        item.set("nullable", false);
        item.set("collation", "nocase");
        assert_eq!(column(&item), r#""Code" text NOT NULL /* collation: "nocase" */"#);
    }

    #[test]
    fn the_name_of_an_index_is_not_hashed() {
        let mut item = Item::new(Artifact::Index, Sqlite);
        item.set("keys", ["a"]);
        item.set("name", "by_a");
        assert_eq!(index("t", &item), "CREATE INDEX ON t (a);");
    }
}
