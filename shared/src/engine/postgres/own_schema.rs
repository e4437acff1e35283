//! On Postgres: canary's own schema, whose tables have names that applications use too. A role named
//! `canary` has it first on its `search_path`.

use crate::base::{Error, Kind, Result};
use crate::engine::{Database, Sandbox, SqlOrigin, read_query};
use crate::sql::admission::Parameters;

pub const OWN_SCHEMA: &str = "canary";

/// How a check's `search_path` ends if, and only if, it reaches a shared schema.
const SHARED_ENDING: &str = "canary, pg_temp";

/// Whose things the schema of that name holds.
#[derive(PartialEq)]
pub enum Occupants {
    /// The extension is not installed.
    Application,
    Extension,
    /// A superuser named `canary` puts each new table there.
    Both,
}

pub fn occupants(db: &dyn Database) -> Result<Occupants> {
    let sql = "SELECT EXISTS (
                   SELECT FROM pg_depend d
                   WHERE d.refclassid = 'pg_namespace'::regclass AND d.refobjid = to_regnamespace($1)
                     AND d.classid <> 'pg_default_acl'::regclass
                     AND NOT EXISTS (SELECT FROM pg_depend m
                                     WHERE (m.classid, m.objid, m.refobjid, m.deptype) = (d.classid, d.objid, e.oid, 'e')))
               FROM pg_extension e WHERE extname = 'canary'";
    Ok(match db.query::<bool>(sql, &[OWN_SCHEMA.into()])?.first() {
        None => Occupants::Application,
        Some(false) => Occupants::Extension,
        Some(true) => Occupants::Both,
    })
}

/// Whether this bare name would find one of canary's relations, for want of one of the application's.
/// For a tenant, any relation outside its schema is such a stand-in.
pub fn would_stand_in(db: &dyn Database, origin: SqlOrigin, name: &str) -> Result<bool> {
    Ok(stand_ins(db, origin)?.iter().any(|own| own == name))
}

/// Refuses a query that would read one of canary's relations by a bare name.
pub fn refuse_stand_ins(sandbox: &Sandbox, sql: &str) -> Result<()> {
    let own = stand_ins(sandbox.db, sandbox.repeated())?;
    if own.is_empty() {
        return Ok(());
    }
    let query = read_query(sandbox.db, sql, Parameters::Allowed)?;
    match own.iter().find(|name| query.possible_relations.contains(*name)) {
        Some(name) => {
            let message = match sandbox.db.tenant() {
                Some(tenant) => format!("the tenant's schema {tenant:?} has no relation {name:?}"),
                None => format!("the only relation {name:?} is canary's own"),
            };
            Err(Error::new(Kind::MissingTable, message))
        }
        None => Ok(()),
    }
}

fn stand_ins(db: &dyn Database, origin: SqlOrigin) -> Result<Vec<String>> {
    let (SqlOrigin::User { search_path } | SqlOrigin::Repeated { search_path }) = origin else {
        return Ok(Vec::new());
    };
    if db.tenant().is_some() {
        let outside = super::tenant::outside_relations(db, search_path)?;
        return Ok(outside.into_iter().filter(|other| !other.is_hidden).map(|other| other.name).collect());
    }
    if !search_path.strip_suffix(SHARED_ENDING).is_some_and(|rest| rest.is_empty() || rest.ends_with(", ")) {
        return Ok(Vec::new());
    }
    let sql = "SELECT c.relname::pg_catalog.text
               FROM pg_catalog.pg_extension e
               JOIN pg_catalog.pg_depend d ON d.refobjid = e.oid AND d.refclassid = e.tableoid AND d.deptype = 'e'
               JOIN pg_catalog.pg_class c ON c.oid = d.objid AND c.tableoid = d.classid
               WHERE e.extname = 'canary' AND c.relnamespace <> e.extnamespace AND pg_catalog.pg_table_is_visible(c.oid)";
    db.query_by(origin, sql, &[])
}
