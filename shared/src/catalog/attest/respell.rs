//! Brings what a declaration says, in whatever spelling, into the canonical form of the live schema.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use crate::base::Dialect;
use crate::catalog::expression::{Canonicalizer, Collations, UNPARSED};
use crate::catalog::fields::{Artifact, Shape};
use crate::catalog::long_names;
use crate::catalog::model::{CatalogTable, Item};
use crate::catalog::types::Type;
use crate::engine;
use crate::model::catalog_options::CatalogOptions;

pub struct Respeller<'a> {
    dialect: Dialect,
    /// For the declaration's SQL, but without the table's columns.
    canonicalizer: Canonicalizer<'a>,
    /// The types of the live table's columns. `None` for a view, a trigger, a type or a function.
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
            folds_names: !is_from_this_engine || !engine::of(dialect).names_have_case(),
            ..options.canonicalizer(dialect)
        };
        let mut respeller = Self { dialect, canonicalizer, types: None, collations: BTreeMap::new() };
        if let Some(table) = live {
            // SQL is read as Postgres would, so in it a column has the short form of a long name.
            let mut types = BTreeMap::new();
            for (column, kind) in &table.types {
                let name = canonicalizer.name(column);
                types.entry(long_names::cut(&name)).or_insert_with(|| kind.clone());
                types.insert(name, kind.clone());
            }
            respeller.types = Some(types);
            for (column, collation) in table.collations() {
                respeller.collations.insert(long_names::cut(&canonicalizer.name(&column)), collation);
            }
        }
        respeller
    }

    /// For a function, or for a policy on the live `table`. No other engine can have declared either.
    pub fn of_postgres(options: &'a CatalogOptions, table: Option<&CatalogTable>) -> Self {
        let respeller = Self::new(Dialect::Postgres, options, true, table);
        Self { canonicalizer: respeller.canonicalizer.telling_more_apart(), ..respeller }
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

    /// The declared parts of one kind. Reading a canonical text again need not give it back, so a field
    /// that a live part has just as it stands is left alone.
    pub fn declared_beside(&self, parts: &[&Item], live: &[Item]) -> Vec<Item> {
        // A column can only be the one of its name.
        let group = |item: &Item| match item.artifact {
            Artifact::Column => long_names::cut(item.text("name")),
            _ => String::new(),
        };
        let mut groups: BTreeMap<String, Vec<&Item>> = BTreeMap::new();
        for item in live {
            groups.entry(group(item)).or_default().push(item);
        }
        let mut respelled = Vec::new();
        for part in parts {
            let candidates = groups.get(&group(part)).map(Vec::as_slice).unwrap_or_default();
            let is_settled =
                |field: &str, value: &Json| candidates.iter().any(|other| other.get(field) == value);
            respelled.push(self.respell(part, &is_settled));
        }
        respelled
    }

    /// For SQL about the live table.
    pub fn canonicalizer(&self) -> Canonicalizer<'_> {
        Canonicalizer { columns: self.types.as_ref(), ..self.canonicalizer }
    }

    pub fn collations(&self) -> &Collations {
        &self.collations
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
        let canonicalizer = self.canonicalizer();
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
    pub fn type_of(&self, column: &Item) -> Type {
        let name = self.canonicalizer.name(column.text("name"));
        match self.types.as_ref().and_then(|types| types.get(&name).or(types.get(&long_names::cut(&name)))) {
            Some(kind) => kind.clone(),
            None => Type::named(self.dialect, ""),
        }
    }
}
