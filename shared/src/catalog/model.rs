//! A schema as artifacts with fields, whether it was read from a catalog or from a declaration.

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json, json};

use super::Options;
use super::expression::identifier;
use super::fields::{ANNOTATIONS, Artifact, Reach};
use super::types::Type;
use crate::base::limits::deeply;
use crate::base::{Dialect, Value};
use crate::sql::create::{Index, Key};
use crate::sql::quote;

/// The version of the canonical DDL that is hashed. A change to it, or to any canonical text, needs a new one.
pub const CANONICAL_FORM: u64 = 1;

#[derive(Clone)]
pub struct Item {
    pub artifact: Artifact,
    pub fields: Map<String, Json>,
}

#[derive(Clone)]
pub struct Table {
    pub item: Item,
    /// Its columns in order, and its indexes, checks and foreign keys.
    pub parts: Vec<Item>,
    pub annotations: Map<String, Json>,
    /// What could not be understood.
    pub unparsed: Option<String>,
    /// For reading expressions.
    pub types: BTreeMap<String, Type>,
}

#[derive(Default)]
pub struct Schema {
    pub tables: Vec<Table>,
    /// Views, triggers and types.
    pub others: Vec<Item>,
}

/// One part of a key: quoted if it could be taken for two, or for a wildcard.
pub fn key_part(name: &str) -> String {
    if name.contains(['.', '*', '%', '?', '"']) { quote(Dialect::Postgres, name) } else { name.into() }
}

impl Item {
    /// An item with these fields, and the defaults of the others that the engine has.
    pub fn new<const N: usize>(artifact: Artifact, dialect: Dialect, given: [(&str, Json); N]) -> Self {
        let mut given = given.map(|(name, value)| (name, Some(value)));
        let here = artifact
            .fields()
            .iter()
            .filter(|(_, _, reach)| !matches!(reach, Reach::Only(own) if *own != dialect));
        let fields = here.map(|(name, shape, _)| {
            let value = given.iter_mut().find(|(own, _)| own == name).and_then(|(_, value)| value.take());
            (name.to_string(), value.unwrap_or_else(|| shape.default()))
        });
        Self { artifact, fields: fields.collect() }
    }

    pub fn get(&self, field: &str) -> &Json {
        self.fields.get(field).unwrap_or(&Json::Null)
    }

    pub fn text(&self, field: &str) -> &str {
        self.get(field).as_str().unwrap_or_default()
    }

    pub fn list(&self, field: &str) -> Vec<&str> {
        self.get(field).as_array().into_iter().flatten().filter_map(Json::as_str).collect()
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
            Artifact::Trigger => format!("{}.{}", self.text("table"), key_part(self.text("name"))),
            Artifact::Table | Artifact::View | Artifact::Type => self.text("name").into(),
        }
    }

    fn exported(&self, dialect: Dialect) -> Map<String, Json> {
        let mut fields = self.fields.clone();
        for (name, ..) in self.artifact.fields().iter().filter(|(_, _, reach)| *reach == Reach::PerDialect) {
            fields[*name] = json!({ dialect.name(): fields[*name] });
        }
        fields
    }
}

impl Table {
    pub fn new(item: Item) -> Self {
        Self { item, parts: Vec::new(), annotations: Map::new(), unparsed: None, types: BTreeMap::new() }
    }

    pub fn name(&self) -> &str {
        self.item.text("name")
    }

    pub fn each(&self, artifact: Artifact) -> impl Iterator<Item = &Item> {
        self.parts.iter().filter(move |part| part.artifact == artifact)
    }

    pub fn collations(&self) -> BTreeMap<String, String> {
        let named = self.each(Artifact::Column).filter(|column| column.get("collation").is_string());
        named.map(|column| (column.text("name").into(), column.text("collation").into())).collect()
    }

    /// An index on this table, with what both engines' CREATE INDEX can say.
    pub(super) fn index(
        &self,
        dialect: Dialect,
        options: &Options,
        name: Option<&str>,
        keys: &[Key],
        more: Option<&Index>,
    ) -> Item {
        let (scope, collations) = (options.scope(dialect, Some(self)), self.collations());
        // Postgres makes up names like these.
        let is_chosen = |name: &&str| {
            !["_idx", "_key"]
                .iter()
                .any(|ending| name.trim_end_matches(|c: char| c.is_ascii_digit()).ends_with(ending))
        };
        let keys = keys.iter().map(|key| scope.key(key, &collations)).collect();
        let mut item = Item::new(
            Artifact::Index,
            dialect,
            [("name", name.filter(is_chosen).into()), ("keys", keys), ("unique", true.into())],
        );
        if let Some(index) = more {
            item.fields["predicate"] = index.predicate.map(|sql| scope.expression(sql)).into();
            item.fields["include"] = index.include.clone().into();
            item.fields["nulls_not_distinct"] = index.nulls_not_distinct.into();
            item.fields["method"] = index.method.as_str().into();
        }
        item
    }

    /// Takes in a primary key. Its index is listed only if it has something that its columns don't say.
    pub fn set_primary_key(&mut self, columns: Vec<String>, index: Item, dialect: Dialect) {
        let collations = self.collations();
        let plain_key = |name: &String| {
            identifier(name)
                + &collations.get(name).map(|own| format!(" COLLATE {}", identifier(own))).unwrap_or_default()
        };
        let plain = Item::new(
            Artifact::Index,
            dialect,
            [
                ("keys", columns.iter().map(plain_key).collect()),
                ("unique", true.into()),
                ("primary", true.into()),
            ],
        );
        self.parts.extend((index.fields != plain.fields).then_some(index));
        self.item.fields["primary_key"] = columns.into();
    }

    /// Reads `canary: {…}` from a comment.
    pub fn annotate(&mut self, comment: &str) {
        let Some((_, rest)) =
            comment.split_once("canary:").filter(|(_, rest)| rest.trim_start().starts_with('{'))
        else {
            return;
        };
        match deeply(|| serde_json::Deserializer::from_str(rest).into_iter::<Map<String, Json>>().next()) {
            Some(Ok(found)) if found.keys().all(|name| ANNOTATIONS.contains(&name.as_str())) => {
                self.annotations.extend(found)
            }
            _ => {
                self.unparsed =
                    Some(format!("its annotation is not a JSON object of {}", ANNOTATIONS.join(", ")))
            }
        }
        self.annotations.sort_keys();
    }

    fn described(&self, dialect: Dialect) -> Map<String, Json> {
        let mut fields = self.item.exported(dialect);
        fields.extend(self.annotations.clone());
        fields.extend(self.unparsed.as_deref().map(|why| ("unparsed".into(), why.into())));
        fields.insert(
            "ddl_sha256".into(),
            json!({ dialect.name(): super::ddl::sha256(self), "version": CANONICAL_FORM }),
        );
        fields
    }
}

impl Schema {
    /// Puts everything in an order that depends on nothing but its meaning.
    pub fn sort(&mut self) {
        self.tables.sort_by(|a, b| a.name().cmp(b.name()));
        self.others.sort_by_cached_key(|item| (item.artifact, item.key("")));
        for table in &mut self.tables {
            let order = |part: &Item| {
                (part.artifact != Artifact::Column).then(|| {
                    let unnamed: Vec<_> = part.fields.iter().filter(|(name, _)| *name != "name").collect();
                    (
                        part.artifact,
                        part.key(""),
                        crate::base::json::write(&unnamed),
                        part.text("name").to_owned(),
                    )
                })
            };
            table.parts.sort_by_cached_key(order);
        }
    }

    /// The rows of `canary_catalog`.
    pub fn rows(&self, dialect: Dialect) -> Vec<Vec<Value>> {
        let mut entries: Vec<_> =
            self.others.iter().map(|item| (item.artifact, item.key(""), Value::json(&item.fields))).collect();
        for table in &self.tables {
            let mut fields = table.described(dialect);
            fields.insert("ddl".into(), super::ddl::render(table).into());
            entries.push((Artifact::Table, table.name().into(), Value::json(&fields)));
            entries.extend(
                table
                    .parts
                    .iter()
                    .map(|part| (part.artifact, part.key(table.name()), Value::json(&part.fields))),
            );
        }
        entries.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
        entries
            .into_iter()
            .map(|(artifact, key, fields)| vec![artifact.names().0.into(), key.into(), fields])
            .collect()
    }

    /// The declaration of this schema.
    pub fn export(&self, dialect: Dialect) -> Json {
        let all = |items: &[Item], artifact| -> Json {
            items
                .iter()
                .filter(|item| item.artifact == artifact)
                .map(|item| Json::Object(item.exported(dialect)))
                .collect()
        };
        let table = |table: &Table| {
            let mut fields = table.described(dialect);
            fields.extend(
                Artifact::NESTED.map(|artifact| (artifact.names().1.into(), all(&table.parts, artifact))),
            );
            Json::Object(fields)
        };
        let mut artifacts = Map::from_iter([("tables".into(), self.tables.iter().map(table).collect())]);
        let others = Artifact::TOP[1..]
            .iter()
            .filter(|artifact| **artifact != Artifact::Type || dialect == Dialect::Postgres);
        artifacts.extend(others.map(|artifact| (artifact.names().1.into(), all(&self.others, *artifact))));
        Json::from_iter([("schema_version", 1.into()), ("artifacts", Json::Object(artifacts))])
    }
}
