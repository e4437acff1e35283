//! A Postgres table as the model, with its columns, indexes and constraints.

use std::collections::BTreeMap;

use super::PostgresBuilder;
use crate::base::{Dialect::Postgres, Result};
use crate::catalog::fields::Artifact;
use crate::catalog::index::{self, IndexBuilder};
use crate::catalog::model::{CatalogTable, Item};
use crate::catalog::types::{Portable, Type};
use crate::engine::postgres::schema::{
    CheckRow, ColumnRow, ForeignKeyRow, Generation, Identity, IndexRow, KeyAction, MatchType, Oid,
    PostgresCatalog, RelationRow,
};
use crate::engine::schema::Numbering;
use crate::sql::ast::{Create, CreateBody, ReferentialAction, Statement};
use crate::sql::grammar;

struct Tables(BTreeMap<Oid, CatalogTable>);

impl Tables {
    fn get(&mut self, oid: Oid) -> &mut CatalogTable {
        self.0.get_mut(&oid).expect("parts are asked for only of the tables that were listed")
    }
}

impl PostgresBuilder<'_> {
    pub(super) fn tables(&self, catalog: &PostgresCatalog) -> Result<BTreeMap<Oid, CatalogTable>> {
        let mut tables = Tables(BTreeMap::new());
        for row in &catalog.tables {
            tables.0.insert(row.oid, self.table(row)?);
        }
        // Expressions are read with the types of all the columns.
        for row in &catalog.columns {
            tables.get(row.table_oid).types.insert(row.name.clone(), self.column_type(row));
        }
        for row in &catalog.columns {
            self.add_column(tables.get(row.table_oid), row)?;
        }
        for row in &catalog.indexes {
            self.add_index(tables.get(row.table_oid), row)?;
        }
        for row in &catalog.checks {
            self.add_check(tables.get(row.table_oid), row)?;
        }
        for row in &catalog.foreign_keys {
            tables.get(row.table_oid).parts.push(self.foreign_key(row));
        }
        Ok(tables.0)
    }

    fn table(&self, row: &RelationRow) -> Result<CatalogTable> {
        let parents = row.parents.iter().flatten().map(|parent| self.key(&parent.schema, &parent.name));
        let mut item = Item::new(Artifact::Table, Postgres);
        item.set("name", self.key(&row.schema, &row.name));
        item.set("unlogged", row.is_unlogged);
        item.set("row_security", row.has_row_security);
        if row.has_row_security || row.forces_row_security {
            item.add("force_row_security", row.forces_row_security);
        }
        item.set("parents", parents.collect::<Vec<_>>());
        item.set("foreign_server", row.foreign_server.as_deref());
        if let Some(key) = &row.partition_key {
            item.set("partition_by", self.canonicalizer.clauses(key)?);
        }
        if let Some(bound) = &row.partition_bound {
            item.set("partition_bound", self.canonicalizer.clauses(bound)?);
        }
        let mut table = CatalogTable::new(item);
        if let Some(comment) = row.comment.as_str() {
            table.annotate(comment);
        }
        Ok(table)
    }

    /// A domain behaves as the type under it, and an enum as text.
    fn column_type(&self, row: &ColumnRow) -> Type {
        let mut kind = self.type_named(&row.declared_type);
        if let Some(under) = &row.type_under_domain {
            kind = Type { native: kind.native, ..self.type_named(under) };
        }
        if row.is_enum {
            kind.portable = Portable::Text;
        }
        kind
    }

    /// Call it before any other part is added.
    fn add_column(&self, table: &mut CatalogTable, row: &ColumnRow) -> Result<()> {
        let canonicalizer = self.canonicalizer.with_columns(&table.types);
        let kind = &table.types[&row.name];
        let identity = match row.identity {
            Some(Identity::Always) => Some(Numbering::Always),
            Some(Identity::ByDefault) => Some(Numbering::ByDefault),
            None if row.is_serial() => Some(Numbering::Serial),
            None => None,
        };
        let mut item = Item::column(Postgres, table.parts.len() + 1, &row.name, kind);
        item.set("nullable", !row.is_not_null);
        item.add_if_unusual("validated", row.is_validated);
        item.add_if_unusual("inherited", row.is_inherited);
        item.set("collation", row.collation.as_deref());
        item.set("identity", identity.map(Numbering::name));
        if let Some(generated) = row.generated {
            item.set("generated", canonicalizer.expression_text(row.expression.sql()?)?);
            item.set("stored", generated == Generation::Stored);
        } else if row.has_expression && !row.is_serial() {
            item.set("default", canonicalizer.default_text(row.expression.sql()?, kind)?);
        }
        table.parts.push(item);
        Ok(())
    }

    fn add_index(&self, table: &mut CatalogTable, row: &IndexRow) -> Result<()> {
        let sql = row.definition.sql()?;
        let create = match grammar::definition(Postgres, sql) {
            Ok(Statement::Create(create)) => Some(create),
            _ => None,
        };
        let Some(Create { name, modifiers, body: Ok(CreateBody::Index(index)), .. }) = create.as_deref()
        else {
            table.unparsed = Some(format!("an index was not understood: {sql}"));
            return Ok(());
        };
        let name = name.as_ref().filter(|_| !row.serves_constraint).map(|path| path.name.folded.as_str());
        let mut item =
            IndexBuilder::new(self.canonicalizer, table, sql).of_statement(name, modifiers.unique, index)?;
        item.set("primary", row.is_primary);
        item.set("valid", row.is_valid);
        item.set("deferrable", row.is_deferrable);
        item.set("initially_deferred", row.is_initially_deferred);
        item.set("exclusion", row.exclusion_operators.clone().unwrap_or_default());
        item.add_if_unusual("enabled", row.is_enabled);
        if row.is_primary {
            table.set_primary_key(index::columns(&index.keys), item, Postgres);
        } else {
            table.parts.push(item);
        }
        Ok(())
    }

    fn add_check(&self, table: &mut CatalogTable, row: &CheckRow) -> Result<()> {
        let canonicalizer = self.canonicalizer.with_columns(&table.types);
        let mut item = Item::new(Artifact::Check, Postgres);
        item.set("expression", canonicalizer.expression_text(row.expression.sql()?)?);
        item.set("validated", row.is_validated);
        item.set("inherited", row.is_inherited);
        item.add_if_unusual("enforced", row.is_enforced);
        table.parts.push(item);
        Ok(())
    }

    fn foreign_key(&self, row: &ForeignKeyRow) -> Item {
        let match_type = match row.match_type {
            MatchType::Simple => "simple",
            MatchType::Full => "full",
        };
        let mut on_delete = action_words(row.on_delete).to_owned();
        if let Some(columns) = &row.columns_set_on_delete {
            on_delete += &format!(" ({columns})");
        }
        let mut item = Item::new(Artifact::ForeignKey, Postgres);
        item.set("columns", row.columns.clone());
        item.set("references", self.key(&row.parent_schema, &row.parent_name));
        item.set("referenced_columns", row.parent_columns.clone());
        item.set("match", match_type);
        item.set("on_delete", on_delete);
        item.set("on_update", action_words(row.on_update));
        item.set("deferrable", row.is_deferrable);
        item.set("initially_deferred", row.is_initially_deferred);
        item.set("validated", row.is_validated);
        item.set("enabled", row.idle_on.is_none());
        item.add_if_unusual("enforced", row.is_enforced);
        item.add_if_unusual("firing_on", self.firing_on(row.idle_on.as_deref().unwrap_or_default()));
        item
    }
}

fn action_words(action: KeyAction) -> &'static str {
    let action = match action {
        KeyAction::NoAction => ReferentialAction::NoAction,
        KeyAction::Restrict => ReferentialAction::Restrict,
        KeyAction::Cascade => ReferentialAction::Cascade,
        KeyAction::SetNull => ReferentialAction::SetNull,
        KeyAction::SetDefault => ReferentialAction::SetDefault,
    };
    action.keywords()
}
