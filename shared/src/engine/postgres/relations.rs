//! On Postgres: finding a relation along a `search_path`, and its columns.

use serde::Deserialize;

use super::Postgres;
use crate::base::{Dialect, Error, Result};
use crate::engine::relations::{Located, LocatedColumn, Location, Relations};
use crate::engine::{Database, SqlOrigin};
use crate::sql::Relation;

const COLUMNS: &str = include_str!("../../../../sql/postgres/relation-columns.sql");

/// The relation that this name means under the `search_path` of `origin`.
pub fn oid(db: &dyn Database, origin: SqlOrigin, relation: &Relation) -> Result<Option<i64>> {
    let sql = "SELECT pg_catalog.to_regclass($1)::pg_catalog.oid";
    db.query_one_by(origin, sql, &[relation.sql(Dialect::Postgres).into()])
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
        #[derive(Deserialize)]
        struct Listed {
            name: String,
            declared_type: String,
            key_position: Option<u32>,
        }
        let Some(oid) = oid(db, origin, relation)? else { return Ok(None) };
        let column = |Listed { name, declared_type, key_position }| LocatedColumn {
            name,
            declared_type,
            key_position,
        };
        let columns = db.query(COLUMNS, &[oid.into()])?.into_iter().map(column).collect();
        Ok(Some(Located { relation: relation.clone(), columns }))
    }
}
