//! On Postgres: whether another transaction has changed a definition since the snapshot was taken.
//!
//! The rows come from the snapshot, but the schema is always the newest. While the locks that a query
//! took are held, no more can change, so finding no change proves that both are of one instant.

use crate::base::{Result, Value};
use crate::engine::{Database, search_path};

const REWRITTEN: &str = include_str!("../../../../sql/postgres/rewritten.sql");
const REDEFINED: &str = include_str!("../../../../sql/postgres/redefined.sql");

/// True of a row that the snapshot sees, if a transaction that has since committed updated or deleted it.
/// `xmax` has only 32 bits, so it is counted from the oldest transaction that the snapshot can't see.
const SUPERSEDED: &str = "CASE WHEN xmax <> '0' THEN (
    SELECT CASE WHEN later < 2147483648 THEN pg_xact_status((oldest + later)::text::xid8) = 'committed' END
    FROM (SELECT pg_snapshot_xmin(pg_current_snapshot())::text::bigint) AS snapshot (oldest),
         LATERAL (SELECT (xmax::text::bigint - oldest) & 4294967295) AS distance (later)
) END";

/// A table that was read, and that looks empty to the snapshot since it has new storage.
pub fn first_rewritten(db: &dyn Database) -> Result<Option<String>> {
    Ok(db.query(REWRITTEN, &[])?.into_iter().next())
}

/// Anything that was read under this `search_path`, and that no longer means what it did.
pub fn first_redefined(db: &dyn Database, search_path: &str) -> Result<Option<String>> {
    let schemas = Value::json(&search_path::schemas(search_path));
    Ok(db.query(&REDEFINED.replace("@superseded", SUPERSEDED), &[schemas])?.into_iter().next())
}

/// Whether any lasting table or view has changed. It needs no lock.
pub fn is_any_relation_redefined(db: &dyn Database) -> Result<bool> {
    db.query_one(&any_relation_redefined(), &[])
}

/// The query behind [`is_any_relation_redefined`].
pub fn any_relation_redefined() -> String {
    format!(
        "SELECT EXISTS (SELECT FROM pg_class WHERE relpersistence <> 't' AND {SUPERSEDED})
             OR EXISTS (SELECT FROM pg_attribute WHERE {SUPERSEDED}
                        AND (SELECT relpersistence <> 't' FROM pg_class WHERE oid = attrelid))"
    )
}
