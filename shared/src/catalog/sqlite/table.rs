//! SQLite's CREATE TABLE as the model.

use super::Builder;
use crate::base::{Dialect::Sqlite, Result};
use crate::catalog::fields::Artifact;
use crate::catalog::index;
use crate::catalog::model::{CatalogTable, Item};
use crate::catalog::types::Type;
use crate::engine::sqlite::relations::Column;
use crate::sql::{literal, sqlite_table};

pub fn add_virtual_columns(table: &mut CatalogTable, columns: &[Column]) {
    for (index, column) in columns.iter().enumerate() {
        table.parts.push(plain_column(index, &column.name, &Type::named(Sqlite, &column.declared_type)));
    }
}

fn plain_column(index: usize, name: &str, kind: &Type) -> Item {
    let mut item = Item::new(Artifact::Column, Sqlite);
    item.set("name", name);
    item.set("position", index + 1);
    item.set("type", kind.portable.as_str());
    item.set("native_type", kind.native.as_str());
    item
}

impl Builder<'_> {
    pub(super) fn fill(&self, table: &mut CatalogTable, ddl: &sqlite_table::Table) -> Result<()> {
        table.item.set("strict", ddl.strict);
        table.item.set("without_rowid", ddl.without_rowid);
        for column in &ddl.columns {
            let tokens = column.declared_type.tokens.iter();
            let words: Vec<_> =
                tokens.map(|token| if token.text == "[]" { "[]".into() } else { token.unquoted() }).collect();
            table.types.insert(column.name.clone(), Type::named(Sqlite, &words.join(" ")));
        }
        let primary: Vec<_> =
            ddl.primary_key().into_iter().flat_map(|key| &key.keys).filter_map(|key| key.column()).collect();
        let canonicalizer = self.canonicalizer.with_columns(&table.types);
        for (index, column) in ddl.columns.iter().enumerate() {
            let kind = &table.types[&column.name];
            let is_rowid = ddl.rowid() == Some(&column.name);
            let mut item = plain_column(index, &column.name, kind);
            if let Some(text) = column.default_text() {
                item.set("default", canonicalizer.default_text(&literal(Sqlite, &text), kind)?);
            } else if let Some(sql) = column.default {
                item.set("default", canonicalizer.default(sql, kind));
            }
            // An ordinary primary key may hold NULL, by an old accident.
            let is_keyed = is_rowid || (primary.contains(&column.name) && (ddl.strict || ddl.without_rowid));
            item.set("nullable", column.not_null.is_none() && !is_keyed);
            item.set("on_null", column.not_null.unwrap_or("abort"));
            item.set("collation", column.collation.clone().filter(|name| name != "binary"));
            if let Some((sql, is_stored)) = column.generated {
                item.set("generated", canonicalizer.expression(sql));
                item.set("stored", is_stored);
            }
            if is_rowid {
                item.set("identity", if ddl.autoincrement { "autoincrement" } else { "rowid" });
            }
            table.parts.push(item);
        }
        for sql in &ddl.checks {
            let mut item = Item::new(Artifact::Check, Sqlite);
            item.set("expression", canonicalizer.expression(*sql));
            table.parts.push(item);
        }
        for key in &ddl.foreign_keys {
            let mut item = Item::new(Artifact::ForeignKey, Sqlite);
            item.set("columns", key.columns.clone());
            item.set("references", self.key(&key.parent));
            item.set("referenced_columns", key.parent_columns.clone());
            item.set("on_delete", key.on_delete);
            item.set("on_update", key.on_update);
            item.set("deferrable", key.deferrable);
            item.set("initially_deferred", key.initially_deferred);
            table.parts.push(item);
        }
        // Both engines make one index of constraints that repeat each other or the primary key.
        let mut seen = Vec::new();
        for unique in ddl.primary_key().into_iter().chain(ddl.uniques.iter().filter(|unique| !unique.primary))
        {
            let mut index = index::of_constraint(&self.canonicalizer, table, &unique.keys);
            index.set("on_conflict", unique.on_conflict);
            if seen.contains(&index.fields) {
                continue;
            }
            seen.push(index.fields.clone());
            index.set("primary", unique.primary);
            if unique.primary {
                table.set_primary_key(primary.clone(), index, Sqlite);
            } else {
                table.parts.push(index);
            }
        }
        Ok(())
    }
}
