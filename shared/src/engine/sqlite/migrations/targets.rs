//! On SQLite: the table that a statement writes, from the CREATE statements that are stored for it.

use serde::Deserialize;

use crate::base::{Dialect, Result};
use crate::engine::migrations::{
    Event, Hook, StoredType, TargetColumn, UniqueIndex, WriteSettings, WriteTarget, WriteTargets,
};
use crate::engine::sqlite::{Sqlite, relations};
use crate::engine::{Database, Sandbox};
use crate::sql::create::{Create, Index, Trigger};
use crate::sql::cursor::Cursor;
use crate::sql::sqlite_table::{Table, affinity};
use crate::sql::{Relation, lexer, literal, quote};

/// A row of `sqlite_master`.
#[derive(Deserialize)]
struct StoredObject {
    sql: String,
    is_trigger: bool,
}

impl WriteTargets for Sqlite {
    fn write_target(
        &self,
        sandbox: &Sandbox,
        table: &Relation,
        settings: WriteSettings,
    ) -> Result<Option<WriteTarget>> {
        let db = sandbox.db;
        let mut target = WriteTarget {
            schema: None,
            columns: Vec::new(),
            unique_indexes: Vec::new(),
            checks: Vec::new(),
            hooks: Vec::new(),
            is_ordinary: true,
        };
        let mut schemas: Vec<_> = sandbox.location.attached.iter().collect();
        schemas.sort_by_key(|schema| *schema != "temp");
        for schema in schemas {
            let is_searched = table.schema.as_ref().is_none_or(|named| named == schema);
            for object in stored_for(db, schema, &table.name)? {
                // A temporary trigger can be on a table of any schema.
                if is_searched || (schema == "temp" && object.is_trigger) {
                    add_definition(&mut target, &object.sql)?;
                }
            }
            if !target.is_ordinary {
                target.columns = untyped_columns(db, schema, &table.name)?;
            }
            if target.columns.is_empty() {
                continue;
            }
            if settings.ignores_checks {
                target.checks.clear();
            }
            target.hooks.extend(delete_actions(db, schema, &table.name, settings)?);
            target.schema = Some(schema.clone());
            return Ok(Some(target));
        }
        Ok(None)
    }
}

/// The table itself, and the indexes and triggers on it.
fn stored_for(db: &dyn Database, schema: &str, table: &str) -> Result<Vec<StoredObject>> {
    let sql = format!(
        "SELECT sql, type = 'trigger' AS is_trigger FROM {}.sqlite_master
         WHERE tbl_name = $1 COLLATE NOCASE AND sql NOT NULL",
        quote(Dialect::Sqlite, schema)
    );
    db.query(&sql, &[table.into()])
}

/// Those of a view or a virtual table.
fn untyped_columns(db: &dyn Database, schema: &str, table: &str) -> Result<Vec<TargetColumn>> {
    let untyped = |column: relations::Column| TargetColumn {
        name: column.name,
        stored_type: StoredType::Any,
        collation: None,
        refuses_null: false,
        default: None,
        is_generated: column.is_hidden,
        is_counted: false,
    };
    Ok(relations::columns(db, schema, table)?.into_iter().map(untyped).collect())
}

/// The foreign keys that change another row when one of the table's is deleted.
fn delete_actions(
    db: &dyn Database,
    schema: &str,
    table: &str,
    settings: WriteSettings,
) -> Result<Vec<Hook>> {
    let sql = format!(
        "SELECT t.name
         FROM pragma_foreign_keys, {}.sqlite_master t, pragma_foreign_key_list(t.name, $2) k
         WHERE (foreign_keys OR $3) AND t.type = 'table' AND k.\"table\" = $1 COLLATE NOCASE
           AND k.on_delete NOT IN ('NO ACTION', 'RESTRICT')",
        quote(Dialect::Sqlite, schema)
    );
    let children: Vec<String> =
        db.query(&sql, &[table.into(), schema.into(), settings.enforces_foreign_keys.into()])?;
    let hook = |child: &String| Hook {
        trigger: None,
        description: format!("the foreign key from {child}"),
        events: vec![Event::Delete],
        columns: Vec::new(),
        is_before: false,
        is_for_each_row: true,
    };
    Ok(children.iter().map(hook).collect())
}

/// Takes in the CREATE statement of the table, or of an index or a trigger on it.
fn add_definition(target: &mut WriteTarget, sql: &str) -> Result<()> {
    let tokens = lexer::code(Dialect::Sqlite, sql)?;
    let create = Create::parse(Cursor::new(Dialect::Sqlite, sql, &tokens))?;
    let name = create.name.as_ref().map_or("", |name| &name.name);
    match create.kind {
        "index" if create.is("unique") => {
            target.unique_indexes.push(UniqueIndex::of(name, &Index::parse(create.body)?));
        }
        "index" => {}
        "trigger" => target.hooks.push(Hook::of(name, Trigger::parse(create.body)?)),
        "table" if !create.is("virtual") => add_table(target, &Table::parse(create.body)?),
        _ => target.is_ordinary = false,
    }
    Ok(())
}

fn add_table(target: &mut WriteTarget, table: &Table) {
    target.unique_indexes.extend(table.uniques.iter().map(|unique| UniqueIndex::new(&unique.keys, None)));
    target.checks = table.checks.iter().map(|check| check.text().into()).collect();
    for column in &table.columns {
        let is_rowid = table.rowid() == Some(&column.name);
        let default = column.default_text().map(|text| literal(Dialect::Sqlite, &text));
        target.columns.push(TargetColumn {
            name: column.name.clone(),
            stored_type: match affinity(column.declared_type.text(), table.strict) {
                "integer" => StoredType::Integer,
                "real" => StoredType::Real,
                "text" => StoredType::Text,
                "blob" => StoredType::Any,
                _ => StoredType::Numeric,
            },
            collation: column.collation.clone(),
            refuses_null: column.not_null.is_some() && !is_rowid,
            default: default
                .or(column.default.or(column.generated.map(|(sql, _)| sql)).map(|sql| sql.text().into())),
            is_generated: column.generated.is_some(),
            is_counted: is_rowid,
        });
    }
}
