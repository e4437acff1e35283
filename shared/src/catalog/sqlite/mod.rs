//! SQLite's raw catalog, which is the DDL that it keeps, as the model.

mod table;

use std::collections::BTreeMap;

use super::expression::{Canonicalizer, statement};
use super::fields::Artifact;
use super::index;
use super::model::{CatalogTable, Item, Schema};
use crate::base::{Dialect::Sqlite, Result};
use crate::engine::sqlite::schema::{ObjectKind, SchemaObject, SqliteCatalog};
use crate::model::catalog_options::CatalogOptions;
use crate::sql::create::{Create, Index, Trigger};
use crate::sql::cursor::Cursor;
use crate::sql::lexer::{self, Class};
use crate::sql::sqlite_table;

/// Makes artifacts of the objects of one file.
struct Builder<'a> {
    options: &'a CatalogOptions,
    canonicalizer: Canonicalizer<'a>,
    schema: &'a str,
}

pub fn schema(catalog: &SqliteCatalog, options: &CatalogOptions) -> Schema {
    let mut schema = Schema::default();
    for file in &catalog.files {
        let builder = Builder { options, canonicalizer: options.canonicalizer(Sqlite), schema: &file.schema };
        builder.add_all(&file.objects, &mut schema);
    }
    schema
}

impl Builder<'_> {
    fn key(&self, name: &str) -> String {
        self.options.key(Sqlite, self.schema, name)
    }

    /// What the grammar can't follow is still listed, and says so.
    fn add_all(&self, objects: &[SchemaObject], schema: &mut Schema) {
        let mut tables = BTreeMap::new();
        for object in objects {
            let table_key = self.key(&object.table);
            if object.kind == ObjectKind::Table {
                let mut item = Item::new(Artifact::Table, Sqlite);
                item.set("name", table_key.as_str());
                tables.insert(table_key.clone(), CatalogTable::new(item));
            }
            let definition = self.define(object, tables.get_mut(&table_key)).unwrap_or_else(|error| {
                if let Some(table) = tables.get_mut(&table_key) {
                    let SchemaObject { kind, name, sql, .. } = object;
                    table.unparsed = Some(format!(
                        "its {} {name} was not understood ({}): {sql}",
                        kind.name(),
                        error.message
                    ));
                }
                format!("unparsed({})", object.sql)
            });
            match object.kind {
                ObjectKind::View => {
                    let mut item = Item::new(Artifact::View, Sqlite);
                    item.set("name", self.key(&object.name));
                    item.set("definition", definition);
                    schema.others.push(item);
                }
                ObjectKind::Trigger => {
                    let mut item = Item::new(Artifact::Trigger, Sqlite);
                    item.set("name", object.name.as_str());
                    item.set("table", table_key);
                    item.set("definition", definition);
                    schema.others.push(item);
                }
                ObjectKind::Table | ObjectKind::Index => {}
            }
        }
        name_implied_parent_columns(&mut tables);
        schema.tables.extend(tables.into_values());
    }

    /// Adds to `table`, or returns the definition of a view or a trigger.
    fn define(&self, object: &SchemaObject, mut table: Option<&mut CatalogTable>) -> Result<String> {
        let (comments, code): (Vec<_>, Vec<_>) =
            lexer::tokens(Sqlite, &object.sql)?.into_iter().partition(|token| token.class == Class::Comment);
        if let Some(table) = table.as_mut().filter(|_| object.kind == ObjectKind::Table) {
            comments.iter().for_each(|comment| table.annotate(comment.text));
        }
        let create = Create::parse(Cursor::new(Sqlite, &object.sql, &code))?;
        let scope = self.canonicalizer;
        match (object.kind, table, &object.virtual_columns) {
            (ObjectKind::Trigger, ..) => {
                let Trigger { timing, events, columns, condition, action, .. } = Trigger::parse(create.body)?;
                let columns =
                    if columns.is_empty() { String::new() } else { format!(" of {}", columns.join(", ")) };
                let condition =
                    condition.map(|sql| format!(" when {}", scope.expression(sql))).unwrap_or_default();
                return Ok(format!(
                    "{timing} {}{columns}{condition} begin {}",
                    events.concat(),
                    statement(&scope, action)
                ));
            }
            (ObjectKind::Index, Some(table), _) => {
                let mut item =
                    index::of_statement(&scope, table, Some(&object.name), &Index::parse(create.body)?);
                item.set("unique", create.is("unique"));
                table.parts.push(item);
            }
            (ObjectKind::Table, Some(table), Some(columns)) => {
                let mut module = create.body;
                module.expect("using")?;
                table.item.set("virtual", module.normalized());
                table::add_virtual_columns(table, columns.as_ref().map_err(Clone::clone)?);
            }
            (ObjectKind::Table, Some(table), None) => {
                self.fill(table, &sqlite_table::Table::parse(create.body)?)?
            }
            _ => return Ok(statement(&scope, create.body)),
        }
        Ok(String::new())
    }
}

/// A foreign key that names no columns of its parent means the parent's primary key.
fn name_implied_parent_columns(tables: &mut BTreeMap<String, CatalogTable>) {
    let mut primary_keys = BTreeMap::new();
    for (key, table) in tables.iter() {
        primary_keys.insert(key.clone(), table.item.get("primary_key").clone());
    }
    for part in tables.values_mut().flat_map(|table| &mut table.parts) {
        if part.artifact == Artifact::ForeignKey
            && part.list("referenced_columns").is_empty()
            && let Some(primary_key) = primary_keys.get(part.text("references"))
        {
            part.set("referenced_columns", primary_key.clone());
        }
    }
}
