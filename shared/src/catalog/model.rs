//! A schema as artifacts with fields, whether it was read from a catalog or from a declaration.

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json};

use super::expression::{Collations, identifier};
use super::fields::{Annotation, Artifact};
use super::types::Type;
use crate::base::limits::deeply;
use crate::base::{Dialect, json};
use crate::sql::ast::Name;
use crate::sql::write::quote_portably;

/// The version of the canonical DDL that is hashed. A change to it, or to any canonical text, needs
/// a new one.
pub const CANONICAL_FORM: u64 = 1;

/// What stands before an annotation in a comment.
pub const ANNOTATION_MARK: &str = "canary:";

/// One artifact. [`Artifact::fields`] says which fields it can have.
#[derive(Clone)]
pub struct Item {
    pub artifact: Artifact,
    pub fields: Map<String, Json>,
}

/// A table, with all that belongs to it.
#[derive(Clone)]
pub struct CatalogTable {
    pub item: Item,
    /// Its columns in order, and its indexes, checks and foreign keys. A declared table has none here.
    pub parts: Vec<Item>,
    /// A declared table's JSON. Its parts would take many times that, so they are read when they are needed.
    pub declared_text: Box<str>,
    pub annotations: Map<String, Json>,
    /// What could not be understood.
    pub unparsed: Option<String>,
    /// The type of each column of a live table, for reading expressions.
    pub types: BTreeMap<String, Type>,
    /// The hash that a declaration gives for the engine being attested.
    pub declared_hash: Option<DeclaredHash>,
}

#[derive(Clone)]
pub struct DeclaredHash {
    pub sha256: Json,
    /// The [`CANONICAL_FORM`] that was hashed.
    pub version: u64,
}

#[derive(Default)]
pub struct Schema {
    pub tables: Vec<CatalogTable>,
    /// Views, triggers, types, functions and policies.
    pub others: Vec<Item>,
    /// The [optional](Artifact::is_optional) kinds that it lists, even if it has none of one.
    pub optional_kinds: Vec<Artifact>,
}

/// One part of a key. It is quoted if it could be taken for two, or for a wildcard.
pub fn key_part(name: &str) -> String {
    if name.contains(['.', '*', '%', '?', '"']) { quote_portably(name) } else { name.into() }
}

impl Item {
    /// An item with the default of each field that the engine always has.
    pub fn new(artifact: Artifact, dialect: Dialect) -> Self {
        let mut fields = Map::with_capacity(artifact.fields().len());
        for field in artifact.fields() {
            if field.exists_on(dialect) && field.is_in_form_1() {
                fields.insert(field.name.into(), field.shape.default());
            }
        }
        Self { artifact, fields }
    }

    /// A column with nothing but a type. Positions count from 1.
    pub(super) fn column(dialect: Dialect, position: usize, name: &str, kind: &Type) -> Self {
        let mut item = Self::new(Artifact::Column, dialect);
        item.set("name", name);
        item.set("position", position);
        item.set("type", kind.portable.name());
        item.set("native_type", kind.native.as_str());
        item
    }

    /// Changes a field that the item has.
    pub fn set(&mut self, field: &str, value: impl Into<Json>) {
        self.fields[field] = value.into();
    }

    /// Gives the item a field that not every one has.
    pub(super) fn add(&mut self, field: &str, value: impl Into<Json>) {
        self.fields.insert(field.into(), value.into());
    }

    /// The same, unless the value is the field's default.
    pub(super) fn add_if_unusual(&mut self, field: &str, value: impl Into<Json>) {
        let value = value.into();
        if value != self.artifact.field(field).shape.default() {
            self.add(field, value);
        }
    }

    pub(super) fn set_names(&mut self, field: &str, names: &[Name]) {
        self.set(field, names.iter().map(|name| name.folded.as_str()).collect::<Json>());
    }

    pub fn get(&self, field: &str) -> &Json {
        self.fields.get(field).unwrap_or(&Json::Null)
    }

    pub fn text(&self, field: &str) -> &str {
        self.get(field).as_str().unwrap_or_default()
    }

    pub fn list(&self, field: &str) -> Vec<&str> {
        match self.get(field) {
            Json::Array(values) => values.iter().filter_map(Json::as_str).collect(),
            _ => Vec::new(),
        }
    }

    pub fn is(&self, field: &str) -> bool {
        *self.get(field) == true
    }

    /// A constraint or an index goes by what it is, since its name may be generated.
    pub fn key(&self, table: &str) -> String {
        match self.artifact {
            Artifact::Column => format!("{table}.{}", key_part(self.text("name"))),
            Artifact::Index => format!("{table}({})", self.list("keys").join(", ")),
            Artifact::Check => format!("{table}({})", self.text("expression")),
            Artifact::ForeignKey => {
                format!("{table}({}) -> {}", self.list("columns").join(", "), self.text("references"))
            }
            Artifact::Function => format!("{}({})", self.text("name"), self.list("arguments").join(", ")),
            Artifact::Trigger | Artifact::Policy => {
                format!("{}.{}", self.text("table"), key_part(self.text("name")))
            }
            Artifact::Table | Artifact::View | Artifact::Type => self.text("name").into(),
        }
    }

    /// Text that is the same for two items if all their other fields are.
    pub fn fields_without(&self, left_out: &[&str]) -> String {
        let kept: Vec<_> =
            self.fields.iter().filter(|(name, _)| !left_out.contains(&name.as_str())).collect();
        json::write(&kept)
    }
}

impl AsRef<Item> for Item {
    fn as_ref(&self) -> &Item {
        self
    }
}

impl CatalogTable {
    pub fn new(item: Item) -> Self {
        Self {
            item,
            parts: Vec::new(),
            declared_text: Box::default(),
            annotations: Map::new(),
            unparsed: None,
            types: BTreeMap::new(),
            declared_hash: None,
        }
    }

    pub fn name(&self) -> &str {
        self.item.text("name")
    }

    pub fn each(&self, artifact: Artifact) -> impl Iterator<Item = &Item> {
        self.parts.iter().filter(move |part| part.artifact == artifact)
    }

    /// Null if the table doesn't have it.
    pub fn annotation(&self, annotation: Annotation) -> &Json {
        self.annotations.get(annotation.name()).unwrap_or(&Json::Null)
    }

    /// The collation of each column that has one.
    pub fn collations(&self) -> Collations {
        let mut collations = BTreeMap::new();
        for column in self.each(Artifact::Column) {
            if let Some(collation) = column.get("collation").as_str() {
                collations.insert(column.text("name").into(), collation.into());
            }
        }
        collations
    }

    /// Takes in a primary key. Its index is listed only if it has something that its columns don't say.
    pub fn set_primary_key(&mut self, columns: Vec<String>, index: Item, dialect: Dialect) {
        let collations = self.collations();
        let plain_key = |column: &String| match collations.get(column) {
            Some(collation) => format!("{} COLLATE {}", identifier(column), identifier(collation)),
            None => identifier(column),
        };
        let mut plain = Item::new(Artifact::Index, dialect);
        plain.set("keys", columns.iter().map(plain_key).collect::<Vec<_>>());
        plain.set("unique", true);
        plain.set("primary", true);
        if index.fields != plain.fields {
            self.parts.push(index);
        }
        self.item.set("primary_key", columns);
    }

    /// Reads `canary: {…}` from a comment.
    pub fn annotate(&mut self, comment: &str) {
        let Some((_, rest)) = comment.split_once(ANNOTATION_MARK) else { return };
        if !rest.trim_start().starts_with('{') {
            return;
        }
        // The comment may go on after the object.
        let mut objects = serde_json::Deserializer::from_str(rest).into_iter::<Map<String, Json>>();
        match deeply(|| objects.next()) {
            Some(Ok(found)) if found.keys().all(|name| Annotation::named(name).is_some()) => {
                self.annotations.extend(found);
                self.annotations.sort_keys();
            }
            _ => {
                let known = Annotation::ALL.map(Annotation::name).join(", ");
                self.unparsed = Some(format!("its annotation is not a JSON object of {known}"));
            }
        }
    }

    /// Columns come first and keep their order.
    fn sort_parts(&mut self) {
        self.parts.sort_by_cached_key(|part| {
            if part.artifact == Artifact::Column {
                return None;
            }
            Some((part.artifact, part.key(""), part.fields_without(&["name"]), part.text("name").to_owned()))
        });
    }
}

impl Schema {
    /// Whether it has all that there are of this kind.
    pub fn lists(&self, artifact: Artifact) -> bool {
        !artifact.is_optional() || self.optional_kinds.contains(&artifact)
    }

    /// For any kind but a table and its parts.
    pub fn all(&self, artifact: Artifact) -> Vec<&Item> {
        self.others.iter().filter(|item| item.artifact == artifact).collect()
    }

    /// Puts everything in an order that depends on nothing but its meaning.
    pub fn sort(&mut self) {
        self.tables.sort_by(|a, b| a.name().cmp(b.name()));
        self.others.sort_by_cached_key(|item| (item.artifact, item.key("")));
        for table in &mut self.tables {
            table.sort_parts();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn annotated(comment: &str) -> CatalogTable {
        let mut table = CatalogTable::new(Item::new(Artifact::Table, Dialect::Sqlite));
        table.annotate(comment);
        table
    }

    #[test]
    fn an_annotation_is_found_among_other_words() {
        let table = annotated(r#"/* jobs; canary: {"ordinal": 2} and more */"#);
        assert_eq!(table.annotations["ordinal"], 2);
        assert_eq!(table.unparsed, None);
    }

    #[test]
    fn a_comment_that_only_mentions_canary_is_no_annotation() {
        let table = annotated("ask canary: it knows");
        assert!(table.annotations.is_empty());
        assert_eq!(table.unparsed, None);
    }

    #[test]
    fn a_misspelt_annotation_is_not_understood() {
        let table = annotated(r#"canary: {"ordnal": 2}"#);
        assert!(table.annotations.is_empty());
        assert!(table.unparsed.is_some());
    }

    #[test]
    fn a_name_that_looks_like_two_or_like_a_wildcard_is_quoted() {
        assert_eq!(key_part("Job list"), "Job list");
        assert_eq!(key_part("a.b"), r#""a.b""#);
        assert_eq!(key_part("a*"), r#""a*""#);
    }
}
