//! Reading a declaration, as one engine sees it. Every fault is named by its JSON path.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Map, Value as Json};

use crate::base::json::{self, Strict};
use crate::base::limits::{OPTIONS, deeply};
use crate::base::{Dialect, Error, Kind, Result};
use crate::catalog::fields::{ANNOTATIONS, Artifact, Reach, Shape};
use crate::catalog::model::{Item, Schema, Table};

pub struct Declaration {
    /// A field that is absent here is not compared. A table's `ddl_sha256` and `ddl_version` are among its fields.
    pub schema: Schema,
    /// A declaration from SQLite says nothing about Postgres's types.
    pub has_types: bool,
    pub accepted: Vec<Accepted>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Accepted {
    pub artifact: String,
    pub key: String,
    pub field: Option<String>,
    pub problem: Option<String>,
    /// If given, only this value is accepted.
    pub observed: Option<Json>,
    dialect: Option<String>,
    pub reason: String,
}

const DIALECTS: [&str; 2] = ["sqlite", "postgres"];

fn fault(path: &str, problem: &str) -> Error {
    Error::input(format!("declaration, at {path}: {problem}"))
}

/// The object at `path`, which may have no field but the `known`.
fn object<'a>(json: &'a Json, path: &str, known: &[&str]) -> Result<&'a Map<String, Json>> {
    let fields = json.as_object().ok_or_else(|| fault(path, "expected an object"))?;
    match fields.keys().find(|name| !known.contains(&name.as_str())) {
        Some(name) => {
            Err(fault(&format!("{path}.{name}"), "unknown field").suggest(name, known.iter().copied()))
        }
        None => Ok(fields),
    }
}

fn elements<'a>(parent: &'a Map<String, Json>, path: &str, name: &str) -> Result<Vec<(String, &'a Json)>> {
    let list = parent.get(name).map_or(Ok(&[][..]), |list| {
        list.as_array().map(Vec::as_slice).ok_or_else(|| fault(&format!("{path}.{name}"), "expected a list"))
    })?;
    Ok(list.iter().enumerate().map(|(index, json)| (format!("{path}.{name}[{index}]"), json)).collect())
}

fn refuse_wildcard(name: &str, path: &str) -> Result<()> {
    if name.is_empty() || name.split('"').step_by(2).any(|bare| bare.contains(['*', '%', '?'])) {
        return Err(fault(path, &format!("{name:?} is empty or a wildcard"))
            .hint("Name each one. If the character is part of the name, put that in double quotes."));
    }
    Ok(())
}

fn is_for(dialect: Dialect, only: Option<&str>, path: &str) -> Result<bool> {
    match only {
        Some(name) if !DIALECTS.contains(&name) => Err(fault(path, "expected \"sqlite\" or \"postgres\"")),
        only => Ok(only.is_none_or(|name| name == dialect.name())),
    }
}

impl Declaration {
    pub fn read(text: &str, dialect: Dialect) -> Result<Self> {
        let Strict(json) = json::read(text, "declaration", &OPTIONS)?;
        if json["schema_version"] != 1 {
            return Err(Error::new(
                if json["schema_version"].is_u64() { Kind::Unsupported } else { Kind::InvalidInput },
                format!("declaration, at $.schema_version: expected 1, found {}", json["schema_version"]),
            ));
        }
        let root = object(&json, "$", &["$schema", "schema_version", "artifacts", "accepted"])?;
        let artifacts =
            object(&json["artifacts"], "$.artifacts", &Artifact::TOP.map(|artifact| artifact.names().1))?;
        let mut schema = Schema::default();
        for artifact in Artifact::TOP {
            for (path, json, item) in items(artifacts, "$.artifacts", artifact, dialect)? {
                match artifact {
                    Artifact::Table => schema.tables.push(table(json, &path, item, dialect)?),
                    Artifact::Type if dialect == Dialect::Sqlite => {}
                    _ => schema.others.push(item),
                }
            }
        }
        if schema.tables.is_empty() {
            return Err(fault("$.artifacts.tables", "the declaration is empty, and so proves nothing"));
        }
        let mut accepted = Vec::new();
        for (path, json) in elements(root, "$", "accepted")? {
            let entry =
                deeply(|| Accepted::deserialize(json)).map_err(|error| fault(&path, &error.to_string()))?;
            if entry.reason.trim().is_empty() {
                return Err(fault(&format!("{path}.reason"), "an accepted difference needs a reason"));
            }
            // A constraint's key holds SQL, in which those characters are operators.
            refuse_wildcard(entry.key.split('(').next().unwrap_or_default(), &format!("{path}.key"))?;
            accepted.extend(
                is_for(dialect, entry.dialect.as_deref(), &format!("{path}.dialect"))?.then_some(entry),
            );
        }
        Ok(Self { schema, has_types: artifacts.contains_key("types"), accepted })
    }
}

/// The entries of one list that apply to this engine, each with its path and its JSON.
fn items<'a>(
    parent: &'a Map<String, Json>,
    path: &str,
    artifact: Artifact,
    dialect: Dialect,
) -> Result<Vec<(String, &'a Json, Item)>> {
    let mut known: Vec<_> = artifact.fields().iter().map(|field| field.0).chain(["only"]).collect();
    if artifact == Artifact::Table {
        known.extend(
            Artifact::NESTED
                .map(|nested| nested.names().1)
                .into_iter()
                .chain(ANNOTATIONS)
                .chain(["ddl_sha256", "unparsed"]),
        );
    }
    let (mut items, mut seen) = (Vec::new(), BTreeSet::new());
    for (path, json) in elements(parent, path, artifact.names().1)? {
        let given = object(json, &path, &known)?;
        let item = item(given, &path, artifact, dialect)?;
        if !is_for(
            dialect,
            given.get("only").map(|only| only.as_str().unwrap_or_default()),
            &format!("{path}.only"),
        )? {
            continue;
        }
        // A table can really have two equal constraints, or two equal indexes whose names were made up.
        let name = if artifact == Artifact::Index { item.text("name").to_owned() } else { item.key("") };
        let is_named = !name.is_empty() && !matches!(artifact, Artifact::Check | Artifact::ForeignKey);
        // What Postgres exported can have two names that differ only in case.
        let has_case = dialect == Dialect::Postgres
            || ["native_type", "ddl_sha256", "definition"]
                .iter()
                .any(|field| !json[field]["postgres"].is_null());
        if is_named && !seen.insert(if has_case { name } else { name.to_ascii_lowercase() }) {
            return Err(fault(&path, &format!("duplicate entry {:?}", item.text("name"))));
        }
        items.push((path, json, item));
    }
    Ok(items)
}

fn item(given: &Map<String, Json>, path: &str, artifact: Artifact, dialect: Dialect) -> Result<Item> {
    let mut fields = Map::new();
    for (name, shape, reach) in artifact.fields() {
        let path = || format!("{path}.{name}");
        let value = match given.get(*name) {
            Some(each @ Json::Object(_)) => {
                let each = object(each, &path(), &DIALECTS)?;
                each.iter().try_for_each(|(own, value)| {
                    check(*shape, value).map_err(|problem| fault(&format!("{}.{own}", path()), &problem))
                })?;
                each.get(dialect.name()).cloned()
            }
            Some(value) => Some(
                check(*shape, value).map(|()| value.clone()).map_err(|problem| fault(&path(), &problem))?,
            ),
            None => (*reach == Reach::Both).then(|| shape.default()),
        };
        match value {
            None | Some(Json::Null) if *reach == Reach::Required => {
                return Err(fault(&path(), &format!("it is required, for {} too", dialect.name())));
            }
            _ if matches!(reach, Reach::Only(own) if *own != dialect) => {}
            // A column's name is not a key, so it is never quoted.
            Some(Json::String(text))
                if *name == "name"
                    && (artifact != Artifact::Column
                        || text.trim_matches(['*', '%']).is_empty()
                        || text.ends_with('*')) =>
            {
                refuse_wildcard(&text, &path())?;
                fields.insert(name.to_string(), text.into());
            }
            value => fields.extend(value.map(|value| (name.to_string(), value))),
        }
    }
    Ok(Item { artifact, fields })
}

fn check(shape: Shape, value: &Json) -> std::result::Result<(), String> {
    shape.complaint(value).map_or(Ok(()), |expected| Err(format!("expected {expected}")))
}

fn table(json: &Json, path: &str, item: Item, dialect: Dialect) -> Result<Table> {
    let (mut table, empty) = (Table::new(item), Map::new());
    let given = json.as_object().unwrap_or(&empty);
    for artifact in Artifact::NESTED {
        for (index, (_, _, mut part)) in items(given, path, artifact, dialect)?.into_iter().enumerate() {
            if artifact == Artifact::Column && part.get("position").is_null() {
                part.fields.insert("position".into(), (index + 1).into());
            }
            table.parts.push(part);
        }
    }
    for (name, value) in
        given.iter().filter(|(name, value)| ANNOTATIONS.contains(&name.as_str()) && !value.is_null())
    {
        let path = format!("{path}.{name}");
        match name.as_str() {
            "ordinal" if !value.is_i64() => return Err(fault(&path, "expected a whole number")),
            "aliases" | "invariants" => {
                check(Shape::Words, value).map_err(|problem| fault(&path, &problem))?;
                elements(given, "", name)?.iter().enumerate().try_for_each(|(index, (_, name))| {
                    refuse_wildcard(name.as_str().unwrap_or_default(), &format!("{path}[{index}]"))
                })?;
            }
            _ => {}
        }
        table.annotations.insert(name.clone(), value.clone());
    }
    if let Some(hashes) = given.get("ddl_sha256") {
        let path = format!("{path}.ddl_sha256");
        let hashes = object(hashes, &path, &["sqlite", "postgres", "version"])?;
        let version = hashes
            .get("version")
            .filter(|version| version.is_u64())
            .ok_or_else(|| fault(&format!("{path}.version"), "expected a whole number"))?;
        table.item.fields.extend(
            hashes.get(dialect.name()).into_iter().flat_map(|hash| {
                [("ddl_sha256".into(), hash.clone()), ("ddl_version".into(), version.clone())]
            }),
        );
    }
    Ok(table)
}
