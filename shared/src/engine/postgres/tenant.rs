//! On Postgres: a tenant, which is one schema among many alike. It is first on the `search_path`, and the
//! usual schemas follow for their functions and types. Their tables must not stand in for its own.

use serde::Deserialize;

use crate::base::Result;
use crate::engine::{Database, SqlOrigin};

/// A relation in one of the later schemas of a `search_path`.
#[derive(Deserialize)]
pub struct OutsideRelation {
    pub schema: String,
    pub name: String,
    /// The tenant has one of the same name.
    pub is_hidden: bool,
}

const OUTSIDE: &str = "
    SELECT n.nspname::pg_catalog.text AS schema, c.relname::pg_catalog.text AS name,
           EXISTS (SELECT FROM pg_catalog.pg_class own JOIN pg_catalog.pg_namespace home ON home.oid = own.relnamespace
                   WHERE own.relname = c.relname AND home.nspname = $1::pg_catalog.name
                     AND home.nspname = ANY (pg_catalog.current_schemas(false))) AS is_hidden
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = ANY (pg_catalog.current_schemas(false)) AND n.nspname NOT IN ($1::pg_catalog.name, 'pg_catalog')
      AND c.relkind <> 'c'";

/// None unless the call is a tenant's.
pub fn outside_relations(db: &dyn Database, search_path: &str) -> Result<Vec<OutsideRelation>> {
    let Some(tenant) = db.tenant() else { return Ok(Vec::new()) };
    db.query_by(SqlOrigin::Repeated { search_path }, OUTSIDE, &[tenant.into()])
}
