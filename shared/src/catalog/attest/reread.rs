//! A second reading of artifacts whose canonical texts differ, which can find that they mean the same.
//!
//! Canonical form 1 is stored and can't change, but it keeps apart some spellings of one thing: a long name
//! and what Postgres keeps of it, a constant and how Postgres prints it, and all that is `unparsed(…)`.
//! Both sides are read again in the same way. The result is compared, and never shown.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::respell::Respeller;
use crate::base::{Dialect, Result};
use crate::catalog::expression::{Canonicalizer, Speller, Spellings, UNPARSED};
use crate::catalog::fields::{Artifact, Field, Shape};
use crate::catalog::long_names;
use crate::catalog::model::Item;
use crate::catalog::types::Type;
use crate::engine;
use crate::sql::words;

/// An artifact of either side.
pub struct Reading {
    /// In canonical form, as a difference shows it.
    pub shown: Item,
    /// `None` until it has been read again.
    meant: Option<Item>,
}

impl From<Item> for Reading {
    fn from(shown: Item) -> Self {
        Self { shown, meant: None }
    }
}

/// What is compared.
impl AsRef<Item> for Reading {
    fn as_ref(&self) -> &Item {
        self.meant.as_ref().unwrap_or(&self.shown)
    }
}

pub struct Rereader<'a> {
    pub dialect: Dialect,
    pub respeller: &'a Respeller<'a>,
    pub spellings: &'a Spellings,
    pub speller: Speller<'a>,
    /// The declaration wasn't exported from this engine.
    pub is_from_elsewhere: bool,
}

/// Where long names are compared by what Postgres keeps of them.
#[derive(Clone, Copy)]
struct Cutting {
    in_names: bool,
    in_sql: bool,
}

impl Rereader<'_> {
    /// Reads both sides again: a table with its parts, or one other artifact.
    pub fn reread(&self, declared: &mut [Reading], live: &mut [Reading]) -> Result<()> {
        let cutting = self.cutting(declared, live);
        for reading in declared.iter_mut().chain(live) {
            let mut meant = self.meaning(&reading.shown, cutting);
            if self.spellings.learn(self.speller)? {
                meant = self.meaning(&reading.shown, cutting);
            }
            reading.meant = Some(meant);
        }
        Ok(())
    }

    /// Where the engine keeps long names, one that is declared in full must match in full.
    fn cutting(&self, declared: &[Reading], live: &[Reading]) -> Cutting {
        if engine::of(self.dialect).cuts_long_names() {
            return Cutting { in_names: true, in_sql: true };
        }
        let names_alone = Cutting { in_names: true, in_sql: false };
        let is_short =
            |reading: &Reading| self.meaning(&reading.shown, names_alone).fields == reading.shown.fields;
        let mut columns =
            live.iter().map(|reading| &reading.shown).filter(|item| item.artifact == Artifact::Column);
        let mut short_names = BTreeSet::new();
        Cutting {
            in_names: self.is_from_elsewhere && declared.iter().all(is_short),
            in_sql: columns.all(|column| short_names.insert(long_names::cut(column.text("name")))),
        }
    }

    fn meaning(&self, item: &Item, cutting: Cutting) -> Item {
        let mut meant = item.clone();
        for field in item.artifact.fields() {
            let Some(value) = meant.fields.get_mut(field.name) else { continue };
            let values = match &mut *value {
                Json::Array(values) => values.as_mut_slice(),
                value => std::slice::from_mut(value),
            };
            for value in values {
                // What can't be read stays as it is.
                if let Some(text) = value.as_str()
                    && let Ok(meaning) = self.text(item, field, text, cutting)
                {
                    *value = meaning.into();
                }
            }
            // The order of these lists says nothing.
            if let ("checks" | "options" | "firing_on" | "roles" | "settings", Json::Array(values)) =
                (field.name, value)
            {
                values.retain(|value| !value.is_null());
                values.sort_by_cached_key(Json::to_string);
            }
        }
        meant
    }

    /// `None` for a text that says no more than its absence does.
    fn text(&self, item: &Item, field: &Field, text: &str, cutting: Cutting) -> Result<Option<String>> {
        let is_key = matches!(field.name, "references" | "table" | "parents")
            || (field.name == "name"
                && matches!(
                    item.artifact,
                    Artifact::Table | Artifact::View | Artifact::Type | Artifact::Function
                ));
        let is_sql = matches!(field.shape, Shape::Expression | Shape::ColumnDefault | Shape::Keys);
        Ok(Some(match field.shape {
            _ if is_key && cutting.in_names => long_names::cut_key(text),
            Shape::Name | Shape::Names if cutting.in_names => long_names::cut(text),
            _ if engine::of(self.dialect).rewrites_sql() => return self.as_postgres_keeps(item, field, text),
            // Among words that SQLite wrote, what looks like a quoted name may be a string.
            _ if is_sql && cutting.in_sql && !text.starts_with(UNPARSED) => words::with_short_names(text)?,
            _ => text.into(),
        }))
    }

    fn as_postgres_keeps(&self, item: &Item, field: &Field, text: &str) -> Result<Option<String>> {
        let canonicalizer =
            Canonicalizer { spellings: Some(self.spellings), ..self.respeller.canonicalizer() };
        let schema = canonicalizer.default_schema;
        Ok(Some(match (item.artifact, field.name, field.shape) {
            (_, _, Shape::Expression) => canonicalizer.expression_text(&as_sql(text)?)?,
            (_, _, Shape::ColumnDefault) => {
                return canonicalizer.default_text(&as_sql(text)?, &self.respeller.type_of(item));
            }
            (_, _, Shape::Keys) => canonicalizer.key_text(&as_sql(text)?, self.respeller.collations())?,
            (_, _, Shape::NativeType) | (Artifact::Type, "base", _) => column_type(text, schema)?.native,
            (Artifact::Type, "default", _) => {
                return canonicalizer.default_text(&as_sql(text)?, &column_type(item.text("base"), schema)?);
            }
            (Artifact::Type, "checks", _) => {
                let columns = BTreeMap::from([("value".to_owned(), column_type(item.text("base"), schema)?)]);
                let (expression, rest) = text.split_at(text.trim_end_matches(" NOT VALID").len());
                canonicalizer.with_columns(&columns).expression_text(&as_sql(expression)?)? + rest
            }
            (Artifact::Function, "arguments", _) => argument_type(text, schema),
            // A policy that names no role is for all.
            (Artifact::Policy, "roles", _) if text == "public" => return Ok(None),
            (Artifact::Policy, "roles", _) => long_names::cut(text),
            (Artifact::View, "options", _) => return Ok(view_option(text)),
            _ => text.into(),
        }))
    }
}

/// The SQL of a canonical text. The words of an `unparsed(…)` keep its parentheses.
fn as_sql(text: &str) -> Result<String> {
    match text.strip_prefix(UNPARSED) {
        Some(rest) => words::rejoined(&format!("({rest}")),
        None => Ok(text.into()),
    }
}

/// A column's `char` and `bit` have a length of one.
fn column_type(text: &str, default_schema: &str) -> Result<Type> {
    let kind = Type::spelled(&words::with_short_names(text)?, default_schema);
    Ok(match kind.native.as_str() {
        "char" | "bit" => Type::named(Dialect::Postgres, &format!("{}(1)", kind.native)),
        _ => kind,
    })
}

/// A function keeps no length or precision of an argument.
pub fn argument_type(text: &str, default_schema: &str) -> String {
    column_type(text, default_schema).map_or_else(|_| text.into(), |kind| kind.base)
}

/// Postgres keeps a view's flags as they were written. Each is off by default.
fn view_option(option: &str) -> Option<String> {
    let option = option.to_ascii_lowercase();
    match option.split_once('=') {
        Some((name, "true" | "t" | "on" | "yes" | "y" | "1")) => Some(format!("{name}=true")),
        Some((_, "false" | "f" | "off" | "no" | "n" | "0")) => None,
        _ => Some(option),
    }
}
