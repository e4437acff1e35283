//! Brings what a declaration says, in whatever spelling, into the canonical form of the live schema.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use crate::base::Dialect;
use crate::catalog::expression::{Canonicalizer, Collations, UNPARSED};
use crate::catalog::fields::{Artifact, Shape};
use crate::catalog::model::{CatalogTable, Item};
use crate::catalog::types::Type;
use crate::engine;
use crate::model::catalog_options::CatalogOptions;

pub struct Respeller<'a> {
    dialect: Dialect,
    /// For the declaration's SQL, but without the table's columns.
    canonicalizer: Canonicalizer<'a>,
    /// The types of the live table's columns. `None` for a view, a trigger or a type.
    types: Option<BTreeMap<String, Type>>,
    collations: Collations,
}

impl<'a> Respeller<'a> {
    /// A declaration that wasn't exported from this engine can't be expected to know the case of names.
    pub fn new(
        dialect: Dialect,
        options: &'a CatalogOptions,
        is_from_this_engine: bool,
        live: Option<&CatalogTable>,
    ) -> Self {
        let canonicalizer = Canonicalizer {
            // A declaration serves both engines, so its SQL is read in one way: as Postgres would.
            dialect: Dialect::Postgres,
            default_schema: options.default_schema(dialect),
            columns: None,
            folds_names: !is_from_this_engine || !engine::of(dialect).names_have_case(),
        };
        let mut respeller = Self { dialect, canonicalizer, types: None, collations: BTreeMap::new() };
        if let Some(table) = live {
            let types = table.types.iter().map(|(column, kind)| (canonicalizer.name(column), kind.clone()));
            respeller.types = Some(types.collect());
            for (column, collation) in table.collations() {
                respeller.collations.insert(canonicalizer.name(&column), collation);
            }
        }
        respeller
    }

    /// A live item, with its names folded if the declaration's are.
    pub fn live(&self, item: &Item) -> Item {
        if !self.canonicalizer.folds_names || !engine::of(self.dialect).names_have_case() {
            return item.clone();
        }
        self.respell(item, &|_, value| !value.to_string().contains(|c: char| c.is_ascii_uppercase()))
    }

    pub fn declared(&self, item: &Item) -> Item {
        self.respell(item, &|_, _| false)
    }

    /// A declared part of a table. Reading a canonical text again need not give it back, so a field
    /// that a live part has just as it stands is left alone.
    pub fn declared_beside(&self, part: &Item, live: &[Item]) -> Item {
        let could_be_it =
            |other: &&Item| part.artifact != Artifact::Column || other.get("name") == part.get("name");
        let candidates: Vec<_> = live.iter().filter(could_be_it).collect();
        self.respell(part, &|field, value| candidates.iter().any(|other| other.get(field) == value))
    }

    /// The item with each field in canonical form, except those that are settled already.
    fn respell(&self, item: &Item, is_settled: &dyn Fn(&str, &Json) -> bool) -> Item {
        let mut respelled = item.clone();
        for field in item.artifact.fields() {
            let Some(value) = respelled.fields.get_mut(field.name) else { continue };
            if is_settled(field.name, value) {
                continue;
            }
            let values = match value {
                Json::Array(values) => values.as_mut_slice(),
                value => std::slice::from_mut(value),
            };
            for value in values {
                if let Some(text) = value.as_str() {
                    *value = self.canonical(item, field.shape, text);
                }
            }
        }
        respelled
    }

    /// SQL that can't be read stays as it is, and so matches only the same text.
    fn canonical(&self, item: &Item, shape: Shape, text: &str) -> Json {
        let canonicalizer = Canonicalizer { columns: self.types.as_ref(), ..self.canonicalizer };
        let canonical = match shape {
            Shape::NativeType => Ok(Type::named(self.dialect, text).native.into()),
            Shape::Keyword(_) => Ok(text.to_ascii_lowercase().into()),
            Shape::Name | Shape::Names => Ok(canonicalizer.name(text).into()),
            _ if text.starts_with(UNPARSED) => Ok(text.into()),
            Shape::Expression => canonicalizer.expression_text(text).map(Json::from),
            Shape::ColumnDefault => canonicalizer.default_text(text, &self.type_of(item)).map(Json::from),
            Shape::Keys => canonicalizer.key_text(text, &self.collations).map(Json::from),
            Shape::Flag(_) | Shape::Integer | Shape::Text | Shape::Texts => Ok(text.into()),
        };
        canonical.unwrap_or_else(|_| text.into())
    }

    /// The type of the live column of this one's name. A missing column has no type.
    fn type_of(&self, column: &Item) -> Type {
        let name = self.canonicalizer.name(column.text("name"));
        match self.types.as_ref().and_then(|types| types.get(&name)) {
            Some(kind) => kind.clone(),
            None => Type::named(self.dialect, ""),
        }
    }
}
