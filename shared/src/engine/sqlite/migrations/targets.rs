//! On SQLite: the table that a statement writes, from the CREATE statements that are stored for it.

use super::foreign_keys::{ActingKey, acting_keys};
use crate::base::{Dialect, Result};
use crate::engine::migrations::{
    ForeignKeys, Hook, StoredType, TargetColumn, UniqueIndex, WriteSettings, WriteTarget, WriteTargets,
    read_stored, stored_body,
};
use crate::engine::sqlite::schema::MasterKind;
use crate::engine::sqlite::{Sqlite, relations};
use crate::engine::{Database, Sandbox};
use crate::sql::ast::{
    ColumnDefault, ColumnDefinition, Create, CreateBody, Event, ObjectKind, OnConflict, TableDefinition,
};
use crate::sql::{Affinity, Relation, literal};

impl WriteTargets for Sqlite {
    fn write_target(
        &self,
        sandbox: &Sandbox,
        table: &Relation,
        settings: WriteSettings,
    ) -> Result<Option<WriteTarget>> {
        let db = sandbox.db;
        let mut target = WriteTarget::empty();
        let mut schemas: Vec<_> = sandbox.location.attached.iter().collect();
        schemas.sort_by_key(|schema| *schema != "temp");
        for schema in schemas {
            let is_searched = table.schema.as_ref().is_none_or(|named| named == schema);
            for entry in sandbox.master.about(db, schema, &table.name)? {
                // A temporary trigger can be on a table of any schema.
                let is_reached = is_searched || (schema == "temp" && entry.kind == MasterKind::Trigger);
                if is_reached
                    && entry.table == table.name
                    && let Some(sql) = entry.sql()?
                {
                    add_definition(&mut target, sql, &*read_stored(sandbox, sql)?)?;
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
            if settings.replaces_rows {
                target.hooks.extend(delete_actions(db, schema, &table.name, settings)?);
            }
            target.schema = Some(schema.clone());
            return Ok(Some(target));
        }
        Ok(None)
    }
}

/// Those of a view or a virtual table.
fn untyped_columns(db: &dyn Database, schema: &str, table: &str) -> Result<Vec<TargetColumn>> {
    let untyped = |column: relations::Column| TargetColumn {
        name: column.name,
        stored_type: StoredType::Affinity(Affinity::Blob),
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
    if !settings.enforces_foreign_keys && Sqlite.foreign_key_switch(db)? != Some(true) {
        return Ok(Vec::new());
    }
    let hook = |key: &ActingKey| Hook {
        trigger: None,
        description: format!("the foreign key from {}", key.child),
        events: vec![Event::Delete],
        columns: Vec::new(),
        is_before: false,
        is_for_each_row: true,
    };
    Ok(acting_keys(db, schema, table)?.iter().map(hook).collect())
}

/// Takes in the CREATE statement of the table, or of an index or a trigger on it.
fn add_definition(target: &mut WriteTarget, sql: &str, create: &Create) -> Result<()> {
    if matches!(create.kind, ObjectKind::Index | ObjectKind::Trigger) {
        return target.add_index_or_trigger(sql, create);
    }
    if create.kind == ObjectKind::Table
        && !create.modifiers.is_virtual
        && let CreateBody::Table(table) = stored_body(create)?
    {
        add_table(target, sql, table);
    } else {
        target.is_ordinary = false;
    }
    Ok(())
}

fn add_table(target: &mut WriteTarget, sql: &str, table: &TableDefinition) {
    target
        .unique_indexes
        .extend(table.uniques.iter().map(|unique| UniqueIndex::new(sql, &unique.keys, None)));
    target.checks = table.checks.iter().map(|check| check.span.text(sql).into()).collect();
    target.replaces_on_conflict =
        table.uniques.iter().any(|unique| unique.on_conflict == OnConflict::Replace);
    let rowid = table.rowid();
    for column in &table.columns {
        let is_rowid = rowid == Some(&column.name.folded);
        target.columns.push(TargetColumn {
            name: column.name.folded.clone(),
            stored_type: StoredType::Affinity(Affinity::of(column.declared_type.text(sql), table.strict)),
            collation: column.collation.as_ref().map(|name| name.folded.clone()),
            refuses_null: column.not_null.is_some() && !is_rowid,
            default: default_or_expression(sql, column),
            is_generated: column.generated.is_some(),
            is_counted: is_rowid,
        });
    }
}

fn default_or_expression(sql: &str, column: &ColumnDefinition) -> Option<String> {
    match &column.default {
        Some(ColumnDefault::Text(text)) => Some(literal(Dialect::Sqlite, text)),
        Some(ColumnDefault::Expression(clause)) => Some(clause.span.text(sql).into()),
        None => column.generated.as_ref().map(|generated| generated.clause.span.text(sql).into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::migrations::read_create;

    #[test]
    fn a_table_gives_its_columns_keys_and_checks() {
        let mut target = WriteTarget::empty();
        let sql = "CREATE TABLE t (id INTEGER NOT NULL PRIMARY KEY, Tag VARCHAR DEFAULT new, n AS (id * 2), CHECK (n > 0))";
        add_definition(&mut target, sql, &read_create(Dialect::Sqlite, sql).unwrap().unwrap()).unwrap();
        let [id, tag, n] = &target.columns[..] else { panic!("three columns") };
        assert!(id.is_counted);
        assert!(!id.refuses_null);
        assert_eq!(tag.name, "tag");
        assert_eq!(tag.stored_type.name(), "text");
        assert_eq!(tag.default.as_deref(), Some("'new'"));
        assert_eq!(n.default.as_deref(), Some("id * 2"));
        assert_eq!(target.checks, ["n > 0"]);
        assert_eq!(target.unique_indexes[0].keys[0].column.as_deref(), Some("id"));
    }
}
