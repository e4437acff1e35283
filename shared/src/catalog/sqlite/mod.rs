//! SQLite's raw catalog, which is the DDL that it keeps, as the model.

mod definitions;
mod table;

use std::collections::BTreeMap;

use super::expression::{Canonicalizer, unparsed};
use super::fields::Artifact;
use super::index::IndexBuilder;
use super::model::{ANNOTATION_MARK, CatalogTable, Item, Schema};
use crate::base::{Dialect::Sqlite, Error, Kind, Result};
use crate::engine::sqlite::schema::{MasterKind, SqliteCatalog, StoredObject};
use crate::model::catalog_options::CatalogOptions;
use crate::sql::ast::{Create, CreateBody, Statement};
use crate::sql::{NotUnderstood, grammar, words};

/// Makes artifacts of the objects of one file.
struct SqliteBuilder<'a> {
    options: &'a CatalogOptions,
    canonicalizer: Canonicalizer<'a>,
    schema: &'a str,
}

pub fn schema(catalog: &SqliteCatalog, options: &CatalogOptions) -> Schema {
    let mut schema = Schema::default();
    for file in &catalog.files {
        let builder =
            SqliteBuilder { options, canonicalizer: options.canonicalizer(Sqlite), schema: &file.schema };
        builder.add_all(&file.objects, &mut schema);
    }
    schema
}

impl SqliteBuilder<'_> {
    fn key(&self, name: &str) -> String {
        self.options.key(Sqlite, self.schema, name)
    }

    /// What the grammar can't follow is still listed, and says so.
    fn add_all(&self, objects: &[StoredObject], schema: &mut Schema) {
        let mut tables = BTreeMap::new();
        for object in objects {
            let table_key = self.key(&object.table);
            let outcome = match (object.kind, tables.get_mut(&table_key)) {
                (MasterKind::Table, _) => {
                    let mut item = Item::new(Artifact::Table, Sqlite);
                    item.set("name", table_key.as_str());
                    let mut table = CatalogTable::new(item);
                    let outcome = self.fill_table(&mut table, object);
                    tables.insert(table_key.clone(), table);
                    outcome
                }
                (MasterKind::Index, Some(table)) => self.add_index(table, object),
                (MasterKind::Index, None) => Ok(()),
                (MasterKind::View | MasterKind::Trigger, _) => self.add_view_or_trigger(schema, object),
            };
            if let Err(error) = outcome
                && let Some(table) = tables.get_mut(&table_key)
            {
                let StoredObject { kind, name, sql, .. } = object;
                let cause = error.message;
                table.unparsed =
                    Some(format!("its {} {name} was not understood ({cause}): {sql}", kind.name()));
            }
        }
        name_implied_parent_columns(&mut tables);
        schema.tables.extend(tables.into_values());
    }

    fn fill_table(&self, table: &mut CatalogTable, object: &StoredObject) -> Result<()> {
        let sql = &object.sql;
        if sql.contains(ANNOTATION_MARK) {
            for comment in words::comments(Sqlite, sql)? {
                table.annotate(comment);
            }
        }
        match (read(sql)?.body.map_err(not_understood)?, &object.virtual_columns) {
            (CreateBody::Table(definition), None) => self.fill(table, sql, &definition),
            (CreateBody::VirtualTable(module), Some(columns)) => {
                table.item.set("virtual", words::normalized(Sqlite, module.text(sql))?);
                table::add_virtual_columns(table, columns.as_ref().map_err(Clone::clone)?);
                Ok(())
            }
            _ => Err(makes_something_else()),
        }
    }

    fn add_index(&self, table: &mut CatalogTable, object: &StoredObject) -> Result<()> {
        let create = read(&object.sql)?;
        let CreateBody::Index(index) = create.body.map_err(not_understood)? else {
            return Err(makes_something_else());
        };
        let builder = IndexBuilder::new(self.canonicalizer, table, &object.sql);
        let item = builder.of_statement(Some(&object.name), create.modifiers.unique, &index)?;
        table.parts.push(item);
        Ok(())
    }

    /// It is added even if the result is an error.
    fn add_view_or_trigger(&self, schema: &mut Schema, object: &StoredObject) -> Result<()> {
        let mut item;
        let definition;
        if object.kind == MasterKind::View {
            item = Item::new(Artifact::View, Sqlite);
            item.set("name", self.key(&object.name));
            definition = definitions::view(&self.canonicalizer, &object.sql);
        } else {
            item = Item::new(Artifact::Trigger, Sqlite);
            item.set("name", object.name.as_str());
            item.set("table", self.key(&object.table));
            definition = definitions::trigger(&self.canonicalizer, &object.sql);
        }
        item.set("definition", definition.clone().unwrap_or_else(|_| unparsed(&object.sql)));
        schema.others.push(item);
        definition.map(drop)
    }
}

fn read(sql: &str) -> Result<Box<Create>> {
    match grammar::definition(Sqlite, sql).map_err(not_understood)? {
        Statement::Create(create) => Ok(create),
        _ => Err(makes_something_else()),
    }
}

fn not_understood(cause: NotUnderstood) -> Error {
    Error::new(Kind::BadSql, cause.to_string())
}

/// Only `writable_schema` can bring that about.
fn makes_something_else() -> Error {
    Error::new(Kind::BadSql, "its SQL makes another kind of object")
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::sqlite::schema::FileSchema;

    /// Each object is called `t`, and is on `t`.
    fn schema_of(objects: &[(MasterKind, &str)]) -> Schema {
        let object = |&(kind, sql): &(MasterKind, &str)| StoredObject {
            kind,
            name: "t".into(),
            table: "t".into(),
            sql: sql.into(),
            virtual_columns: None,
        };
        let file = FileSchema { schema: "main".into(), objects: objects.iter().map(object).collect() };
        schema(&SqliteCatalog { files: vec![file] }, &CatalogOptions::default())
    }

    #[test]
    fn syntax_of_the_future_in_a_check_spoils_only_that_check() {
        let schema = schema_of(&[(MasterKind::Table, "CREATE TABLE t (a CHECK (a FROBS 1))")]);
        let table = &schema.tables[0];
        assert_eq!(table.unparsed, None);
        assert_eq!(table.each(Artifact::Check).next().unwrap().text("expression"), "unparsed(a frobs 1)");
    }

    #[test]
    fn a_view_of_the_future_keeps_all_its_words() {
        let schema = schema_of(&[(MasterKind::View, "CREATE VIEW t AS FROM u |> FROB 1")]);
        assert_eq!(schema.others[0].text("definition"), "from u | > frob 1");
    }

    #[test]
    fn a_trigger_that_is_not_understood_is_listed_and_marks_its_table() {
        let trigger = "CREATE TRIGGER t DURING INSERT ON t BEGIN SELECT 1; END";
        let schema = schema_of(&[(MasterKind::Table, "CREATE TABLE t (a)"), (MasterKind::Trigger, trigger)]);
        assert_eq!(schema.others[0].text("definition"), format!("unparsed({trigger})"));
        assert!(schema.tables[0].unparsed.as_ref().unwrap().starts_with("its trigger t was not understood"));
    }
}
