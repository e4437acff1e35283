//! SQLite's CREATE TABLE as the model.

use super::SqliteBuilder;
use crate::base::{Dialect::Sqlite, Result};
use crate::catalog::fields::Artifact;
use crate::catalog::index::{self, IndexBuilder};
use crate::catalog::model::{CatalogTable, Item};
use crate::catalog::types::Type;
use crate::engine::schema::Numbering;
use crate::engine::sqlite::relations::Column;
use crate::sql::ast::{ForeignKey, OnConflict, TableDefinition};
use crate::sql::words;

pub fn add_virtual_columns(table: &mut CatalogTable, columns: &[Column]) {
    for (index, column) in columns.iter().enumerate() {
        table.parts.push(Item::column(
            Sqlite,
            index + 1,
            &column.name,
            &Type::named(Sqlite, &column.declared_type),
        ));
    }
}

impl SqliteBuilder<'_> {
    /// `definition` has been read from `sql`.
    pub(super) fn fill(
        &self,
        table: &mut CatalogTable,
        sql: &str,
        definition: &TableDefinition,
    ) -> Result<()> {
        table.item.set("strict", definition.strict);
        table.item.set("without_rowid", definition.without_rowid);
        // Expressions are read with the types of all the columns.
        for column in &definition.columns {
            let spelling = words::sqlite_type(column.declared_type.text(sql))?;
            table.types.insert(column.name.folded.clone(), Type::named(Sqlite, &spelling));
        }
        self.add_columns(table, sql, definition)?;
        for check in &definition.checks {
            let mut item = Item::new(Artifact::Check, Sqlite);
            item.set("expression", self.canonicalizer.with_columns(&table.types).clause(sql, check)?);
            table.parts.push(item);
        }
        table.parts.extend(definition.foreign_keys.iter().map(|key| self.foreign_key(key)));
        self.add_unique_constraints(table, sql, definition)
    }

    fn add_columns(&self, table: &mut CatalogTable, sql: &str, definition: &TableDefinition) -> Result<()> {
        let canonicalizer = self.canonicalizer.with_columns(&table.types);
        let rowid = definition.rowid();
        // An ordinary primary key may hold NULL, by an old accident.
        let never_null = match definition.primary_key() {
            Some(key) if rowid.is_some() || definition.strict || definition.without_rowid => {
                index::columns(&key.keys)
            }
            _ => Vec::new(),
        };
        for (index, column) in definition.columns.iter().enumerate() {
            let name = &column.name.folded;
            let kind = &table.types[name];
            let mut item = Item::column(Sqlite, index + 1, name, kind);
            item.set("nullable", column.not_null.is_none() && !never_null.contains(name));
            item.set("on_null", column.not_null.unwrap_or(OnConflict::Abort).keyword());
            if let Some(default) = &column.default {
                item.set("default", canonicalizer.default(sql, default, kind)?);
            }
            if let Some(collation) = column.collation.as_ref().filter(|name| name.folded != "binary") {
                item.set("collation", collation.folded.as_str());
            }
            if let Some(generated) = &column.generated {
                item.set("generated", canonicalizer.clause(sql, &generated.clause)?);
                item.set("stored", generated.stored);
            }
            if rowid == Some(name) {
                let numbering =
                    if definition.autoincrement { Numbering::Autoincrement } else { Numbering::Rowid };
                item.set("identity", numbering.name());
            }
            table.parts.push(item);
        }
        Ok(())
    }

    fn foreign_key(&self, key: &ForeignKey) -> Item {
        let mut item = Item::new(Artifact::ForeignKey, Sqlite);
        item.set_names("columns", &key.columns);
        item.set("references", self.key(&key.parent.name.folded));
        item.set_names("referenced_columns", &key.parent_columns);
        item.set("on_delete", key.on_delete.keywords());
        item.set("on_update", key.on_update.keywords());
        item.set("deferrable", key.deferrable);
        item.set("initially_deferred", key.initially_deferred);
        item
    }

    /// Both engines make one index of constraints that repeat each other or the primary key.
    fn add_unique_constraints(
        &self,
        table: &mut CatalogTable,
        sql: &str,
        definition: &TableDefinition,
    ) -> Result<()> {
        let others = definition.uniques.iter().filter(|unique| !unique.primary);
        let mut seen = Vec::new();
        for unique in definition.primary_key().into_iter().chain(others) {
            let mut item = IndexBuilder::new(self.canonicalizer, table, sql).of_constraint(&unique.keys)?;
            item.set("on_conflict", unique.on_conflict.keyword());
            if seen.contains(&item.fields) {
                continue;
            }
            seen.push(item.fields.clone());
            item.set("primary", unique.primary);
            if unique.primary {
                table.set_primary_key(index::columns(&unique.keys), item, Sqlite);
            } else {
                table.parts.push(item);
            }
        }
        Ok(())
    }
}
