//! A live schema as the rows of `canary_catalog`, and as a declaration.

use serde_json::{Map, Value as Json, json};

use super::ddl;
use super::fields::{Artifact, Reach};
use super::model::{CANONICAL_FORM, CatalogTable, Item, Schema};
use crate::base::{Dialect, Value};

/// A row of `canary_catalog`.
struct CatalogRow {
    artifact: Artifact,
    key: String,
    fields: Value,
}

impl CatalogRow {
    fn of(item: &Item, table: &str) -> Self {
        Self { artifact: item.artifact, key: item.key(table), fields: Value::json(&item.fields) }
    }

    fn into_row(self) -> Vec<Value> {
        vec![self.artifact.name().into(), self.key.into(), self.fields]
    }
}

impl Schema {
    /// The rows of `canary_catalog`.
    pub fn rows(&self, dialect: Dialect) -> Vec<Vec<Value>> {
        let mut entries: Vec<_> = self.others.iter().map(|item| CatalogRow::of(item, "")).collect();
        for table in &self.tables {
            let ddl = ddl::render(table);
            let mut fields = table_fields(table, &ddl, dialect);
            fields.insert("ddl".into(), ddl.into());
            let key = table.name();
            entries.push(CatalogRow {
                artifact: Artifact::Table,
                key: key.into(),
                fields: Value::json(&fields),
            });
            entries.extend(table.parts.iter().map(|part| CatalogRow::of(part, key)));
        }
        entries.sort_by(|a, b| (a.artifact, &a.key).cmp(&(b.artifact, &b.key)));
        entries.into_iter().map(CatalogRow::into_row).collect()
    }

    /// The declaration of this schema.
    pub fn export(&self, dialect: Dialect) -> Json {
        let mut artifacts = Map::new();
        for artifact in Artifact::TOP {
            let list = match artifact {
                Artifact::Table => self.tables.iter().map(|table| declared_table(table, dialect)).collect(),
                _ if !self.lists(artifact) => continue,
                _ => declared_list(&self.others, artifact, dialect),
            };
            artifacts.insert(artifact.plural().into(), list);
        }
        Json::from_iter([("schema_version", 1.into()), ("artifacts", Json::Object(artifacts))])
    }
}

fn declared_table(table: &CatalogTable, dialect: Dialect) -> Json {
    let mut fields = table_fields(table, &ddl::render(table), dialect);
    for artifact in Artifact::NESTED {
        fields.insert(artifact.plural().into(), declared_list(&table.parts, artifact, dialect));
    }
    Json::Object(fields)
}

fn declared_list(items: &[Item], artifact: Artifact, dialect: Dialect) -> Json {
    let items = items.iter().filter(|item| item.artifact == artifact);
    items.map(|item| Json::Object(declared_fields(item, dialect))).collect()
}

/// A field that only one engine can be held to goes under that engine's name.
fn declared_fields(item: &Item, dialect: Dialect) -> Map<String, Json> {
    let mut fields = item.fields.clone();
    for field in item.artifact.fields() {
        if field.reach == Reach::PerDialect {
            fields[field.name] = json!({ dialect.name(): fields[field.name] });
        }
    }
    fields
}

/// What is said of the table itself, without its parts.
fn table_fields(table: &CatalogTable, ddl: &str, dialect: Dialect) -> Map<String, Json> {
    let mut fields = declared_fields(&table.item, dialect);
    fields.extend(table.annotations.clone());
    if let Some(why) = &table.unparsed {
        fields.insert("unparsed".into(), why.as_str().into());
    }
    let hash = json!({ dialect.name(): ddl::sha256(ddl), "version": CANONICAL_FORM });
    fields.insert("ddl_sha256".into(), hash);
    fields
}
