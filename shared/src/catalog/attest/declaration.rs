//! Reading a declaration, as one engine sees it. Every fault is named by its JSON path.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value as Json};

use super::accepted::Accepted;
use super::node::{Node, Texts, texts, tree};
use crate::base::json::{self, Extent, Outline};
use crate::base::limits::{DECLARED_VALUES, OPTIONS, SHORT_ARTIFACTS, deeply, need_room};
use crate::base::{Dialect, Error, Kind, Result};
use crate::catalog::fields::{Annotation, Artifact, Field, Reach, Shape};
use crate::catalog::model::{CatalogTable, DeclaredHash, Item, Schema};
use crate::engine;

pub struct Declaration {
    /// A field that is absent here is not compared, unless its [`Reach`] says otherwise.
    pub(super) schema: Schema,
    pub(super) accepted: Vec<Accepted>,
}

/// Reads the entries of one list of artifacts.
struct Entries {
    artifact: Artifact,
    dialect: Dialect,
    known: Vec<&'static str>,
    names: BTreeSet<String>,
}

const DIALECTS: [&str; 2] = ["sqlite", "postgres"];

impl Declaration {
    pub fn read(text: &str, dialect: Dialect) -> Result<Self> {
        OPTIONS.check(text.len(), "declaration")?;
        DECLARED_VALUES.check(Extent::of(text).values, "declaration")?;
        let Outline(json) = json::read_uncounted(text, "declaration", &OPTIONS)?;
        let root = Node { json: &json, path: "$".into() };
        refuse_other_versions(&root)?;
        root.expect_object(&["$schema", "schema_version", "artifacts", "accepted"])?;
        let artifacts = root.field("artifacts");
        artifacts.expect_object(&Artifact::TOP.map(Artifact::plural))?;
        let fields = texts(json::strip_bom(text))?;
        let lists = texts(fields["artifacts"].get())?;
        refuse_too_much(text, &fields, &lists)?;
        Ok(Self {
            schema: schema(&artifacts, &lists, dialect)?,
            accepted: accepted(&root, &fields, dialect)?,
        })
    }

    /// With the parts of all its tables at once.
    pub(super) fn read_whole(text: &str, dialect: Dialect) -> Result<Self> {
        let mut declaration = Self::read(text, dialect)?;
        for table in &mut declaration.schema.tables {
            table.parts = parts_of(table, dialect)?;
        }
        Ok(declaration)
    }
}

impl Node<'_> {
    fn refuse_wildcard(&self, name: &str) -> Result<()> {
        let mut outside_quotes = name.split('"').step_by(2);
        if name.is_empty() || outside_quotes.any(|part| part.contains(['*', '%', '?'])) {
            let fault = self.fault(&format!("{name:?} is empty or a wildcard"));
            return Err(
                fault.hint("Name each one. If the character is part of the name, put that in double quotes.")
            );
        }
        Ok(())
    }

    /// Whether it names this engine rather than the other.
    fn names_engine(&self, dialect: Dialect) -> Result<bool> {
        match self.json.as_str() {
            Some(name) if DIALECTS.contains(&name) => Ok(name == dialect.name()),
            _ => Err(self.fault("expected \"sqlite\" or \"postgres\"")),
        }
    }
}

/// An artifact takes room however short its text is.
fn refuse_too_much(text: &str, fields: &Texts, lists: &Texts) -> Result<()> {
    const BYTES_PER_ENTRY: usize = 2500;
    const TEXT_PER_ARTIFACT: usize = 200;
    const COPIES_OF_TEXT: usize = 3;
    let count = |list: &&RawValue| json::elements(list).count();
    let artifacts: usize = lists.values().map(count).sum();
    let entries = artifacts + fields.get("accepted").map_or(0, count);
    need_room(
        entries.saturating_mul(BYTES_PER_ENTRY).saturating_add(text.len() * COPIES_OF_TEXT),
        "declaration",
    )?;
    SHORT_ARTIFACTS.check(artifacts.saturating_sub(text.len() / TEXT_PER_ARTIFACT), "declaration")
}

fn refuse_other_versions(root: &Node) -> Result<()> {
    let version = &root.json["schema_version"];
    if *version == 1 {
        return Ok(());
    }
    let kind = if version.is_u64() { Kind::Unsupported } else { Kind::InvalidInput };
    Err(Error::new(kind, format!("declaration, at $.schema_version: expected 1, found {version}")))
}

fn schema(artifacts: &Node, lists: &Texts, dialect: Dialect) -> Result<Schema> {
    let mut schema = Schema::default();
    for artifact in Artifact::TOP {
        let exists_here = !artifact.is_optional() || engine::of(dialect).has_optional_artifacts();
        if artifact.is_optional() && artifacts.get(artifact.plural()).is_some() {
            schema.optional_kinds.push(artifact);
        }
        let mut entries = Entries::new(artifact, dialect);
        artifacts.each(artifact.plural(), lists, &mut |node, text| {
            let Some(item) = entries.read(&node)? else { return Ok(()) };
            match artifact {
                Artifact::Table => schema.tables.push(table(&node, text, item, dialect)?),
                _ if exists_here => schema.others.push(item),
                _ => {}
            }
            Ok(())
        })?;
    }
    if schema.tables.is_empty() {
        return Err(artifacts.field("tables").fault("the declaration is empty, and so proves nothing"));
    }
    imply_row_security(&mut schema);
    Ok(schema)
}

/// A policy does nothing without row security. So a table that has one is declared to have that too, unless
/// it says otherwise.
fn imply_row_security(schema: &mut Schema) {
    let policies = schema.others.iter().filter(|item| item.artifact == Artifact::Policy);
    let guarded: BTreeSet<_> = policies.map(|policy| policy.text("table").to_ascii_lowercase()).collect();
    for table in &mut schema.tables {
        if guarded.contains(&table.name().to_ascii_lowercase()) {
            table.item.fields.entry("row_security").or_insert(true.into());
        }
    }
}

fn accepted(root: &Node, fields: &Texts, dialect: Dialect) -> Result<Vec<Accepted>> {
    let mut accepted = Vec::new();
    root.each("accepted", fields, &mut |node, _| {
        let entry =
            deeply(|| Accepted::deserialize(node.json)).map_err(|error| node.fault(&error.to_string()))?;
        if entry.reason.trim().is_empty() {
            return Err(node.field("reason").fault("an accepted difference needs a reason"));
        }
        // A constraint's key holds SQL, in which the wildcard characters are operators.
        let before_sql = entry.key.split('(').next().unwrap_or_default();
        node.field("key").refuse_wildcard(before_sql)?;
        let is_for_this_engine = match &entry.dialect {
            Some(name) => {
                Node { json: &name.as_str().into(), ..node.field("dialect") }.names_engine(dialect)?
            }
            None if [Artifact::Function.name(), Artifact::Policy.name()].contains(&&*entry.artifact) => {
                engine::of(dialect).has_optional_artifacts()
            }
            None => true,
        };
        if is_for_this_engine {
            accepted.push(entry);
        }
        Ok(())
    })?;
    Ok(accepted)
}

impl Entries {
    fn new(artifact: Artifact, dialect: Dialect) -> Self {
        Self { artifact, dialect, known: known_fields(artifact), names: BTreeSet::new() }
    }

    /// `None` if the entry is for the other engine.
    fn read(&mut self, node: &Node) -> Result<Option<Item>> {
        node.expect_object(&self.known)?;
        let item = item(node, self.artifact, self.dialect)?;
        if let Some(only) = node.get("only")
            && !only.names_engine(self.dialect)?
        {
            return Ok(None);
        }
        if let Some(name) = unique_name(&item, node.json, self.dialect)
            && !self.names.insert(name)
        {
            return Err(node.fault(&format!("duplicate entry {:?}", item.text("name"))));
        }
        Ok(Some(item))
    }
}

fn known_fields(artifact: Artifact) -> Vec<&'static str> {
    let mut known: Vec<_> = artifact.fields().iter().map(|field| field.name).collect();
    known.push("only");
    if artifact == Artifact::Table {
        known.extend(Artifact::NESTED.map(Artifact::plural));
        known.extend(Annotation::ALL.map(Annotation::name));
        known.extend(["ddl_sha256", "unparsed"]);
    }
    known
}

/// What no other entry of the item's list may have. A table can really have two equal constraints, or
/// two equal indexes whose names were made up.
fn unique_name(item: &Item, json: &Json, dialect: Dialect) -> Option<String> {
    let name = match item.artifact {
        Artifact::Check | Artifact::ForeignKey => return None,
        Artifact::Index => item.text("name").to_owned(),
        _ => item.key(""),
    };
    if name.is_empty() {
        return None;
    }
    // What Postgres exported can have two names that differ only in case.
    let is_from_postgres =
        ["native_type", "ddl_sha256", "definition"].iter().any(|field| !json[field]["postgres"].is_null());
    let case_matters =
        engine::of(dialect).names_have_case() || is_from_postgres || item.artifact.is_optional();
    Some(if case_matters { name } else { name.to_ascii_lowercase() })
}

fn item(node: &Node, artifact: Artifact, dialect: Dialect) -> Result<Item> {
    let mut fields = Map::new();
    for field in artifact.fields() {
        let value = field_value(node, field, dialect)?;
        if field.reach == Reach::Required && value.as_ref().is_none_or(Json::is_null) {
            return Err(node.field(field.name).fault(&format!("it is required, for {} too", dialect.name())));
        }
        let Some(value) = value else { continue };
        if field.name == "name"
            && let Some(name) = value.as_str()
            && could_be_meant_as_wildcard(artifact, name)
        {
            node.field(field.name).refuse_wildcard(name)?;
        }
        // As in an export, such a field is there only if it says something.
        let goes_without_saying = field.reach == Reach::Unusual && value == field.shape.default();
        if field.exists_on(dialect) && !goes_without_saying {
            fields.insert(field.name.into(), value);
        }
    }
    Ok(Item { artifact, fields })
}

/// What the entry declares of a field for this engine. `None` if it is not to be compared.
fn field_value(entry: &Node, field: &Field, dialect: Dialect) -> Result<Option<Json>> {
    let Some(node) = entry.get(field.name) else {
        return Ok(if field.reach == Reach::Both { Some(field.shape.default()) } else { None });
    };
    if !node.json.is_object() {
        node.expect_shape(field.shape)?;
        return Ok(Some(node.json.clone()));
    }
    let by_dialect = node.expect_object(&DIALECTS)?;
    for name in by_dialect.keys() {
        node.field(name).expect_shape(field.shape)?;
    }
    Ok(by_dialect.get(dialect.name()).cloned())
}

/// A column's name is not a key, so it is never quoted, and may well hold such a character. A policy's is often
/// a whole sentence.
fn could_be_meant_as_wildcard(artifact: Artifact, name: &str) -> bool {
    match artifact {
        Artifact::Column => name.trim_matches(['*', '%']).is_empty() || name.ends_with('*'),
        Artifact::Policy => false,
        _ => true,
    }
}

/// The parts of a declared table. [`Declaration::read`] has found no fault in them.
pub(super) fn parts_of(table: &CatalogTable, dialect: Dialect) -> Result<Vec<Item>> {
    parts(&Node { json: &tree(&table.declared_text)?, path: table.name().into() }, dialect)
}

fn parts(table: &Node, dialect: Dialect) -> Result<Vec<Item>> {
    let mut parts = Vec::new();
    for artifact in Artifact::NESTED {
        let mut entries = Entries::new(artifact, dialect);
        let mut position = 0_usize;
        for node in table.list(artifact.plural())? {
            let Some(mut part) = entries.read(&node)? else { continue };
            position += 1;
            if artifact == Artifact::Column && part.get("position").is_null() {
                part.fields.insert("position".into(), position.into());
            }
            parts.push(part);
        }
    }
    Ok(parts)
}

fn table(node: &Node, text: &str, item: Item, dialect: Dialect) -> Result<CatalogTable> {
    // Their faults are found now, even if the table turns out to be missing.
    parts(node, dialect)?;
    let mut table = CatalogTable { declared_text: text.into(), ..CatalogTable::new(item) };
    for (name, value) in node.json.as_object().into_iter().flatten() {
        if let Some(annotation) = Annotation::named(name)
            && !value.is_null()
        {
            check_annotation(node, annotation)?;
            table.annotations.insert(name.clone(), value.clone());
        }
    }
    if let Some(hashes) = node.get("ddl_sha256") {
        table.declared_hash = declared_hash(&hashes, dialect)?;
    }
    Ok(table)
}

fn check_annotation(table: &Node, annotation: Annotation) -> Result<()> {
    let name = annotation.name();
    let value = table.field(name);
    match annotation {
        Annotation::Ordinal if !value.json.is_i64() => return Err(value.fault("expected a whole number")),
        Annotation::Aliases | Annotation::Invariants => {
            value.expect_shape(Shape::Texts)?;
            for element in table.list(name)? {
                element.refuse_wildcard(element.json.as_str().unwrap_or_default())?;
            }
        }
        _ => {}
    }
    Ok(())
}

fn declared_hash(hashes: &Node, dialect: Dialect) -> Result<Option<DeclaredHash>> {
    let by_dialect = hashes.expect_object(&["sqlite", "postgres", "version"])?;
    let version = hashes.field("version");
    let version = version.json.as_u64().ok_or_else(|| version.fault("expected a whole number"))?;
    Ok(by_dialect.get(dialect.name()).map(|sha256| DeclaredHash { sha256: sha256.clone(), version }))
}
