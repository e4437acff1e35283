//! Postgres's raw catalog as the model.

mod definitions;
mod table;

use std::collections::BTreeMap;

use super::expression::{Canonicalizer, identifier};
use super::fields::Artifact;
use super::model::{Item, Schema};
use super::types::Type;
use crate::base::{Dialect::Postgres, Result};
use crate::engine::postgres::schema::{
    Firing, PostgresCatalog, PrintedView, RelationKind, TriggerRow, TypeKind, TypeRow,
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
        let relation = relations[&row.relation_oid];
        others.push(builder.trigger(row, builder.key(&relation.schema, &relation.name))?);
    }
    for row in &catalog.types {
        others.push(builder.user_type(row)?);
    }
    Ok(Schema { tables: builder.tables(catalog)?, others })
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

    fn trigger(&self, row: &TriggerRow, table: String) -> Result<Item> {
        let firing = match row.firing {
            Firing::Origin | Firing::Disabled => "origin",
            Firing::Replica => "replica",
            Firing::Always => "always",
        };
        let mut item = Item::new(Artifact::Trigger, Postgres);
        item.set("name", row.name.as_str());
        item.set("table", table);
        item.set("definition", definitions::trigger(&self.canonicalizer, row.definition.sql()?)?);
        item.set("enabled", row.firing != Firing::Disabled);
        item.set("firing", firing);
        Ok(item)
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
