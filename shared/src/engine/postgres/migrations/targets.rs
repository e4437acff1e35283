//! On Postgres: the table that a statement writes, from the catalog and the definitions that it prints.

use serde::Deserialize;

use crate::base::{Error, Result};
use crate::engine::Sandbox;
use crate::engine::migrations::{
    StoredType, TargetColumn, WriteSettings, WriteTarget, WriteTargets, read_stored, underivable,
};
use crate::engine::postgres::Postgres;
use crate::engine::postgres::relations::{self, Defaults};
use crate::sql::Relation;

const RULES: &str = include_str!("../../../../../sql/postgres/target-rules.sql");

#[derive(Deserialize)]
struct ListedRule {
    is_rewrite_rule: bool,
    is_inheritance: bool,
    definition: Option<String>,
}

impl WriteTargets for Postgres {
    fn write_target(
        &self,
        sandbox: &Sandbox,
        table: &Relation,
        _: WriteSettings,
    ) -> Result<Option<WriteTarget>> {
        let db = sandbox.db;
        let Some(oid) = relations::oid(db, sandbox.origin(), table)? else { return Ok(None) };
        let columns = relations::columns(db, oid, Defaults::Printed)?;
        let mut target = WriteTarget {
            schema: columns.first().map(|column| column.schema.clone()),
            is_ordinary: columns.iter().all(|column| column.is_in_ordinary_table),
            columns: columns.into_iter().map(target_column).collect(),
            ..WriteTarget::empty()
        };
        for rule in db.query::<ListedRule>(RULES, &[oid.into()])? {
            if rule.is_rewrite_rule {
                return Err(underivable("its table has a rule"));
            }
            if rule.is_inheritance {
                target.has_heirs = true;
                continue;
            }
            let sql = rule.definition.ok_or_else(Error::schema_moved)?;
            target.add_index_or_trigger(&sql, &*read_stored(sandbox, &sql)?)?;
        }
        Ok(Some(target))
    }
}

fn target_column(listed: relations::Column) -> TargetColumn {
    TargetColumn {
        name: listed.name,
        stored_type: StoredType::Named(listed.declared_type),
        collation: None,
        refuses_null: false,
        default: listed.default_sql,
        is_generated: listed.is_generated,
        is_counted: listed.is_identity,
    }
}
