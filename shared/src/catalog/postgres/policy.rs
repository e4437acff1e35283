//! A Postgres policy as the model.

use super::PostgresBuilder;
use crate::base::{Dialect::Postgres, Result};
use crate::catalog::fields::Artifact;
use crate::catalog::model::{CatalogTable, Item};
use crate::engine::postgres::stored::PolicyRow;

impl PostgresBuilder<'_> {
    pub(super) fn policy(&self, row: &PolicyRow, table: &CatalogTable) -> Result<Item> {
        let canonicalizer = self.canonicalizer.with_columns(&table.types).telling_more_apart();
        let mut roles = row.roles.clone();
        roles.sort();
        let mut item = Item::new(Artifact::Policy, Postgres);
        item.set("name", row.name.as_str());
        item.set("table", table.name());
        item.set("command", row.command.as_str());
        item.set("permissive", row.is_permissive);
        item.set("roles", roles);
        if row.has_using {
            item.set("using", canonicalizer.expression_text(row.using_condition.sql()?)?);
        }
        if row.has_check {
            item.set("with_check", canonicalizer.expression_text(row.check_condition.sql()?)?);
        }
        Ok(item)
    }
}
