//! Postgres's raw catalog as the model.

mod definitions;
mod policy;
mod routine;
mod table;

use std::collections::BTreeMap;

use super::expression::{Canonicalizer, identifier};
use super::fields::Artifact;
use super::model::{Item, Schema};
use super::types::Type;
use crate::base::{Dialect::Postgres, Result};
use crate::engine::postgres::schema::{
    Firing, FiringOn, PostgresCatalog, PrintedView, RelationKind, RelationRow, TriggerRow, TypeKind, TypeRow,
};
use crate::model::catalog_options::CatalogOptions;

/// Makes an artifact of each row.
struct PostgresBuilder<'a> {
    options: &'a CatalogOptions,
    canonicalizer: Canonicalizer<'a>,
}

pub fn schema(catalog: &PostgresCatalog, options: &CatalogOptions) -> Result<Schema> {
    let builder = PostgresBuilder { options, canonicalizer: options.canonicalizer(Postgres) };
    let mut others = Vec::new();
    for view in &catalog.views {
        others.push(builder.view(view)?);
    }
    let views = catalog.views.iter().map(|view| &view.relation);
    let relations: BTreeMap<_, _> = catalog.tables.iter().chain(views).map(|row| (row.oid, row)).collect();
    for row in &catalog.triggers {
        others.push(builder.trigger(row, relations[&row.relation_oid])?);
    }
    for row in &catalog.types {
        others.push(builder.user_type(row)?);
    }
    for row in &catalog.routines {
        others.push(builder.routine(row)?);
    }
    let tables = builder.tables(catalog)?;
    for row in &catalog.policies {
        others.push(builder.policy(row, &tables[&row.table_oid])?);
    }
    let mut optional_kinds = vec![Artifact::Type];
    optional_kinds.extend(options.include.iter().map(|kind| kind.artifact()));
    Ok(Schema { tables: tables.into_values().collect(), others, optional_kinds })
}

impl PostgresBuilder<'_> {
    fn key(&self, schema: &str, name: &str) -> String {
        self.options.key(Postgres, schema, name)
    }

    /// A type as the server printed it, without the default schema.
    fn type_named(&self, printed: &str) -> Type {
        let prefix = identifier(self.canonicalizer.default_schema) + ".";
        Type::named(Postgres, printed.strip_prefix(&prefix).unwrap_or(printed))
    }

    fn view(&self, PrintedView { relation, definition }: &PrintedView) -> Result<Item> {
        let mut settings = relation.options.clone().unwrap_or_default();
        settings.sort();
        let mut item = Item::new(Artifact::View, Postgres);
        item.set("name", self.key(&relation.schema, &relation.name));
        item.set("definition", definitions::view(&self.canonicalizer, definition.sql()?)?);
        item.set("materialized", relation.kind == RelationKind::MaterializedView);
        item.set("options", settings);
        Ok(item)
    }

    fn trigger(&self, row: &TriggerRow, table: &RelationRow) -> Result<Item> {
        let partitions = row.differs_on.as_deref().unwrap_or_default();
        let is_disabled = row.firing == Firing::Disabled
            || partitions.iter().any(|partition| partition.firing == Firing::Disabled);
        let firing = if row.firing == Firing::Disabled { Firing::Origin } else { row.firing };
        let mut item = Item::new(Artifact::Trigger, Postgres);
        item.set("name", row.name.as_str());
        item.set("table", self.key(&table.schema, &table.name));
        item.set("definition", definitions::trigger(&self.canonicalizer, row.definition.sql()?)?);
        item.set("enabled", !is_disabled);
        item.set("firing", firing_word(firing));
        if table.kind == RelationKind::PartitionedTable && (is_disabled || !partitions.is_empty()) {
            item.add("firing_on", self.firing_on(partitions));
        }
        Ok(item)
    }

    /// Each as `table: disabled`.
    fn firing_on(&self, tables: &[FiringOn]) -> Vec<String> {
        let describe = |table: &FiringOn| {
            format!("{}: {}", self.key(&table.schema, &table.name), firing_word(table.firing))
        };
        let mut described: Vec<_> = tables.iter().map(describe).collect();
        described.sort();
        described
    }

    fn user_type(&self, row: &TypeRow) -> Result<Item> {
        let kind = match row.kind {
            TypeKind::Enum => "enum",
            TypeKind::Domain => "domain",
            TypeKind::Range => "range",
            TypeKind::Composite => "composite",
        };
        let mut item = Item::new(Artifact::Type, Postgres);
        item.set("name", self.key(&row.schema, &row.name));
        item.set("kind", kind);
        item.set("labels", row.labels.clone().unwrap_or_default());
        item.set("nullable", !row.is_not_null);
        item.set("collation", row.collation.as_deref());
        let Some(base) = &row.base else { return Ok(item) };

        // A domain's checks call what they test VALUE, as if it were a column.
        let base = self.type_named(base);
        let columns = BTreeMap::from([("value".to_owned(), base.clone())]);
        let canonicalizer = self.canonicalizer.with_columns(&columns);
        let mut checks = Vec::new();
        for check in row.checks.iter().flatten() {
            let not_valid = if check.is_validated { "" } else { " NOT VALID" };
            checks.push(canonicalizer.expression_text(check.expression.sql()?)? + not_valid);
        }
        checks.sort();
        item.set("checks", checks);
        if let Some(default) = &row.default {
            item.set("default", canonicalizer.default_text(default, &base)?);
        }
        item.set("base", base.native);
        Ok(item)
    }
}

fn firing_word(firing: Firing) -> &'static str {
    match firing {
        Firing::Origin => "origin",
        Firing::Replica => "replica",
        Firing::Always => "always",
        Firing::Disabled => "disabled",
    }
}
