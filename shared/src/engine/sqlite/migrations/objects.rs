//! On SQLite: asking `sqlite_master` and the table pragmas for an object.

use std::rc::Rc;

use crate::base::{Dialect, Result};
use crate::engine::migrations::{Answers, Condition, Lookup, ObjectClass, ObjectQueries, SchemaObject};
use crate::engine::relations::Location;
use crate::engine::sqlite::Sqlite;
use crate::engine::sqlite::master::Entry;
use crate::engine::sqlite::schema::MasterKind;
use crate::engine::{Row, Sandbox, SqlOrigin};
use crate::sql::{Relation, UserQuery, literal, quote};

/// Each answer is the one that the SQL of [`ObjectQueries`] gives, without a search through all objects.
impl Answers for Sandbox<'_> {
    fn exists(&self, object: &SchemaObject, lookup: Lookup) -> Result<bool> {
        match (object.class, &object.owner) {
            (ObjectClass::Column, Some(table)) => has_column(self, table, &object.name.name),
            (ObjectClass::NotNull { .. }, Some(_)) => {
                let sql = Condition::exists(object, lookup).query(&Sqlite, self.location);
                self.db.has_rows(self.origin(), &sql, &[])
            }
            _ => Ok(!stored(self, object, lookup)?.is_empty()),
        }
    }

    fn is_view(&self, relation: &SchemaObject) -> Result<bool> {
        Ok(stored(self, relation, Lookup::AsUsed)?.iter().any(|entry| entry.kind == MasterKind::View))
    }
}

impl ObjectQueries for Sqlite {
    fn holds(&self, sandbox: &Sandbox, _: SqlOrigin, condition: &Condition) -> Result<bool> {
        condition.evaluate(sandbox)
    }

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

    fn other_of_that_name(&self, sandbox: &Sandbox, object: &SchemaObject) -> Result<Option<String>> {
        if !matches!(
            object.class,
            ObjectClass::Table | ObjectClass::View | ObjectClass::Index { .. } | ObjectClass::Trigger
        ) {
            return Ok(None);
        }
        let is_it = |entry: &Rc<Entry>| match &object.owner {
            Some(table) => entry.table == table.name,
            None => (entry.kind == MasterKind::View) == (object.class == ObjectClass::View),
        };
        let entries = stored(sandbox, object, Lookup::AsCreated)?;
        if entries.iter().any(is_it) {
            return Ok(None);
        }
        Ok(entries.first().map(|other| match other.kind {
            MasterKind::Index => format!("an index on the table {}", other.table),
            MasterKind::Trigger => format!("a trigger on {}", other.table),
            kind => format!("a {}", kind.name()),
        }))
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
        let mut relations = Vec::new();
        for entry in
            stored(sandbox, &view, Lookup::AsUsed)?.iter().filter(|entry| entry.kind == MasterKind::View)
        {
            let query = UserQuery::of_view(Dialect::Sqlite, entry.sql()?.unwrap_or_default())?;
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

fn has_column(sandbox: &Sandbox, table: &Relation, column: &str) -> Result<bool> {
    const NAME: usize = 1;
    let pragma = Relation { schema: table.schema.clone(), name: "table_xinfo".into() }.sql(Dialect::Sqlite);
    let sql = format!("PRAGMA {pragma}({})", text(&table.name));
    let mut is_found = false;
    sandbox.db.run(SqlOrigin::Canary, &sql, &[], &mut |row: &dyn Row| {
        is_found = is_found || row.get(NAME)?.text().is_some_and(|name| name.eq_ignore_ascii_case(column));
        Ok(())
    })?;
    Ok(is_found)
}

/// The object's row in `sqlite_master`, in each schema that has one and where it can be.
pub fn stored(sandbox: &Sandbox, object: &SchemaObject, lookup: Lookup) -> Result<Vec<Rc<Entry>>> {
    let name = &object.name.name;
    let mut entries = Vec::new();
    for schema in schemas(sandbox.location, object, lookup) {
        entries.extend(sandbox.master.about(sandbox.db, schema, name)?);
    }
    entries.retain(|entry| entry.name == *name && kinds(object.class).contains(&entry.kind));
    Ok(entries)
}

/// The types in `sqlite_master` that share the names of this class.
fn kinds(class: ObjectClass) -> &'static [MasterKind] {
    match class {
        ObjectClass::Index { .. } => &[MasterKind::Index],
        ObjectClass::Trigger => &[MasterKind::Trigger],
        _ => &[MasterKind::Table, MasterKind::View],
    }
}

/// A query for these `columns` of what [`stored`] finds.
fn select_object(columns: &str, location: &Location, object: &SchemaObject, lookup: Lookup) -> String {
    let types = kinds(object.class).iter().map(|kind| text(kind.name())).collect::<Vec<_>>().join(", ");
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

pub fn schemas<'a>(location: &'a Location, object: &'a SchemaObject, lookup: Lookup) -> Vec<&'a str> {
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
