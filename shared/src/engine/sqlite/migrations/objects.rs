//! On SQLite: asking `sqlite_master` and the table pragmas for an object.

use crate::base::{Dialect, Result};
use crate::engine::Sandbox;
use crate::engine::migrations::{Lookup, ObjectClass, ObjectQueries, SchemaObject};
use crate::engine::relations::Location;
use crate::engine::sqlite::Sqlite;
use crate::sql::{Relation, UserQuery, literal, quote};

impl ObjectQueries for Sqlite {
    fn object_exists(&self, location: &Location, object: &SchemaObject, lookup: Lookup) -> String {
        let name = &object.name.name;
        let query = match (object.class, &object.owner) {
            (ObjectClass::Column, Some(table)) => select_column(table, name),
            (ObjectClass::NotNull { .. }, Some(table)) => select_column(table, name) + " AND \"notnull\"",
            _ => select_object("1", location, object, lookup),
        };
        format!("EXISTS ({query})")
    }

    fn object_is_view(&self, location: &Location, relation: &SchemaObject) -> String {
        format!("'view' IN ({})", select_object("type", location, relation, Lookup::AsUsed))
    }

    /// Unlike a check, a statement finds a temporary relation first.
    fn columns_as_used(&self, sandbox: &Sandbox, relation: &Relation) -> Result<Option<Vec<String>>> {
        let schema = relation.schema.clone().unwrap_or("temp".into());
        let mut located = sandbox.locate(&Relation { schema: Some(schema), name: relation.name.clone() })?;
        if located.is_none() && relation.schema.is_none() {
            located = sandbox.locate(relation)?;
        }
        Ok(located.map(|located| located.columns.into_iter().map(|column| column.name).collect()))
    }

    fn relations_behind(&self, sandbox: &Sandbox, relation: &Relation) -> Result<Vec<Relation>> {
        let view = SchemaObject::named(ObjectClass::View, relation.clone());
        let sql =
            select_object("CASE type WHEN 'view' THEN sql END", sandbox.location, &view, Lookup::AsUsed);
        let definitions: Vec<Option<String>> = sandbox.db.query_by(sandbox.origin(), &sql, &[])?;
        let mut relations = Vec::new();
        for create in definitions.iter().flatten() {
            let query = UserQuery::of_view(Dialect::Sqlite, create)?;
            match &query.reads {
                Ok(reads) => relations.extend(reads.relations.iter().map(|used| used.relation.clone())),
                Err(_) => relations.extend(query.possible_relations.iter().map(Relation::unqualified)),
            }
        }
        Ok(relations)
    }

    fn cascading_children(&self, sandbox: &Sandbox, table: &Relation) -> Result<Vec<Relation>> {
        let parent = SchemaObject::named(ObjectClass::Table, table.clone());
        let mut children = Vec::new();
        for schema in schemas(sandbox.location, &parent, Lookup::AsUsed) {
            let sql = format!(
                "SELECT lower(t.name) FROM {}.sqlite_master t, pragma_foreign_key_list(t.name, $2) k
                 WHERE t.type = 'table' AND k.\"table\" = $1 COLLATE NOCASE
                   AND (k.on_delete NOT IN ('NO ACTION', 'RESTRICT') OR k.on_update NOT IN ('NO ACTION', 'RESTRICT'))",
                quote(Dialect::Sqlite, schema)
            );
            let names: Vec<String> = sandbox.db.query(&sql, &[table.name.as_str().into(), schema.into()])?;
            children.extend(names.into_iter().map(|name| Relation { schema: Some(schema.into()), name }));
        }
        Ok(children)
    }

    /// A CREATE that fails leaves nothing behind.
    fn clear_failed_attempt(&self, _: &Sandbox, _: &SchemaObject) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

fn text(text: &str) -> String {
    literal(Dialect::Sqlite, text)
}

fn select_column(table: &Relation, column: &str) -> String {
    let arguments = match &table.schema {
        Some(schema) => format!("{}, {}", text(&table.name), text(schema)),
        None => text(&table.name),
    };
    format!("SELECT 1 FROM pragma_table_xinfo({arguments}) WHERE name = {} COLLATE NOCASE", text(column))
}

/// A query for these `columns` of the object's row in `sqlite_master`, in each schema where it can be.
pub fn select_object(columns: &str, location: &Location, object: &SchemaObject, lookup: Lookup) -> String {
    let types = match object.class {
        ObjectClass::Index { .. } => "'index'",
        ObjectClass::Trigger => "'trigger'",
        _ => "'table', 'view'",
    };
    let name = text(&object.name.name);
    let mut queries = Vec::new();
    for schema in schemas(location, object, lookup) {
        let prefix = if schema == "main" { String::new() } else { quote(Dialect::Sqlite, schema) + "." };
        queries.push(format!(
            "SELECT {columns} FROM {prefix}sqlite_master WHERE type IN ({types}) AND name = {name} COLLATE NOCASE"
        ));
    }
    queries.join(" UNION ALL ")
}

fn schemas<'a>(location: &'a Location, object: &'a SchemaObject, lookup: Lookup) -> Vec<&'a str> {
    if let Some(schema) = &object.name.schema {
        return vec![schema];
    }
    let is_reached = |schema: &&str| match lookup {
        Lookup::AsUsed => true,
        // An index or a trigger goes where its table is.
        Lookup::AsCreated => *schema == "main" || (*schema == "temp" && object.owner.is_some()),
    };
    location.attached.iter().map(String::as_str).filter(is_reached).collect()
}
