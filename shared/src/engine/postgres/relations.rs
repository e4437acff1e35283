//! On Postgres: finding a relation along a `search_path`, and its columns.

use serde::Deserialize;

use super::{Postgres, own_schema};
use crate::base::{Dialect, Error, Result};
use crate::engine::relations::{Located, LocatedColumn, Location, Relations};
use crate::engine::{Database, SqlOrigin};
use crate::sql::Relation;

const COLUMNS: &str = include_str!("../../../../sql/postgres/relation-columns.sql");
const NAMES: &str = include_str!("../../../../sql/postgres/relation-names.sql");

/// The relation that this name means under the `search_path` of `origin`.
pub fn oid(db: &dyn Database, origin: SqlOrigin, relation: &Relation) -> Result<Option<i64>> {
    let sql = "SELECT pg_catalog.to_regclass($1)::pg_catalog.oid";
    db.query_one_by(origin, sql, &[relation.sql(Dialect::Postgres).into()])
}

#[derive(Deserialize)]
pub struct Column {
    pub name: String,
    pub declared_type: String,
    /// Its place in the primary key, from 1.
    pub key_position: Option<u32>,
    /// Always `None` under [`Defaults::LeftOut`].
    pub default_sql: Option<String>,
    pub is_generated: bool,
    pub is_identity: bool,
    pub is_in_ordinary_table: bool,
    /// That of its relation.
    pub schema: String,
}

/// Printing a default waits for its table's lock.
#[derive(PartialEq)]
pub enum Defaults {
    Printed,
    LeftOut,
}

pub fn columns(db: &dyn Database, oid: i64, defaults: Defaults) -> Result<Vec<Column>> {
    db.query(COLUMNS, &[oid.into(), (defaults == Defaults::Printed).into()])
}

impl Relations for Postgres {
    fn location(&self, db: &dyn Database) -> Result<Location> {
        let session = db.postgres().ok_or_else(|| Error::internal("this is no Postgres connection"))?;
        Ok(Location { database: session.database.clone(), attached: Vec::new() })
    }

    fn locate(
        &self,
        db: &dyn Database,
        _: &Location,
        origin: SqlOrigin,
        relation: &Relation,
    ) -> Result<Option<Located>> {
        if relation.schema.is_none() && own_schema::would_stand_in(db, origin, &relation.name)? {
            return Ok(None);
        }
        let Some(oid) = oid(db, origin, relation)? else { return Ok(None) };
        let columns = columns(db, oid, Defaults::LeftOut)?;
        let schema = columns.first().map(|column| column.schema.clone()).or_else(|| relation.schema.clone());
        let located = |Column { name, declared_type, key_position, .. }| LocatedColumn {
            name,
            declared_type,
            key_position,
        };
        Ok(Some(Located {
            relation: Relation { schema, name: relation.name.clone() },
            columns: columns.into_iter().map(located).collect(),
        }))
    }

    fn relation_names(
        &self,
        db: &dyn Database,
        _: &Location,
        origin: SqlOrigin,
        schema: Option<&str>,
    ) -> Result<Vec<String>> {
        db.query_by(origin, NAMES, &[schema.unwrap_or_default().into()])
    }
}
