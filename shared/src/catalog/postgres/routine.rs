//! A Postgres function, procedure or aggregate as the model.

use super::PostgresBuilder;
use crate::base::{Dialect::Postgres, Error, Result};
use crate::catalog::expression::identifier;
use crate::catalog::fields::Artifact;
use crate::catalog::model::Item;
use crate::engine::postgres::stored::{RoutineRow, StoredArgument, StoredMode};

impl PostgresBuilder<'_> {
    pub(super) fn routine(&self, row: &RoutineRow) -> Result<Item> {
        let input_types = row.input_types.iter().map(|name| self.type_named(name).native);
        let settings = row.settings.iter().flatten().map(|(name, value)| format!("{name}={value}"));
        let mut item = Item::new(Artifact::Function, Postgres);
        item.set("name", self.key(&row.schema, &row.name));
        item.set("arguments", input_types.collect::<Vec<_>>());
        item.set("kind", row.kind.as_str());
        item.set("parameters", self.parameters(row)?);
        if let Some(result) = &row.result_type {
            let setof = if row.returns_set { "setof " } else { "" };
            item.set("returns", format!("{setof}{}", self.type_named(result).native));
        }
        item.set("language", row.language.as_str());
        item.set("definition", self.body(row)?);
        item.set("library", row.library.as_deref());
        item.set("volatility", row.volatility.as_str());
        item.set("strict", row.is_strict);
        item.set("security_definer", row.is_security_definer);
        item.set("leakproof", row.is_leakproof);
        item.set("parallel", row.parallel.as_str());
        item.set("settings", settings.collect::<Vec<_>>());
        item.set("cost", row.cost.as_str());
        item.set("rows", row.rows.as_deref());
        if let Some(support) = &row.support {
            item.set("support", self.canonicalizer.clauses(support)?);
        }
        Ok(item)
    }

    /// A body in a string may be in any language, so nothing in it is respelled.
    fn body(&self, row: &RoutineRow) -> Result<String> {
        let canonicalizer = self.canonicalizer.telling_more_apart();
        match &row.aggregate {
            Some(options) => canonicalizer.clauses(options),
            None if row.has_standard_body => canonicalizer.clauses(row.standard_body.sql()?),
            None => Ok(row.source.clone()),
        }
    }

    fn parameters(&self, row: &RoutineRow) -> Result<Vec<String>> {
        // The server prints defaults from the catalog as it is now, rather than from the snapshot.
        if row.arguments.iter().filter(|argument| argument.default.is_some()).count() != row.default_count {
            return Err(Error::schema_moved());
        }
        row.arguments.iter().map(|argument| self.parameter(argument)).collect()
    }

    /// As in `inout n integer default 1`.
    fn parameter(&self, argument: &StoredArgument) -> Result<String> {
        let mut text = String::from(match argument.mode {
            StoredMode::In => "",
            StoredMode::Out => "out ",
            StoredMode::InOut => "inout ",
            StoredMode::Variadic => "variadic ",
            StoredMode::Table => "table ",
        });
        if let Some(name) = &argument.name {
            text += &format!("{} ", identifier(name));
        }
        text += &self.type_named(&argument.type_name).native;
        if let Some(default) = &argument.default {
            text +=
                &format!(" default {}", self.canonicalizer.telling_more_apart().expression_text(default)?);
        }
        Ok(text)
    }
}
