//! A column's type and its default. The server says whether the stored text means what the script's
//! does, and the condition then looks for that text. A column that has changed since is found wanting.

use serde::Deserialize;

use super::targets::{Rows, oid_of};
use super::text;
use crate::base::{Kind, Result};
use crate::engine::migrations::underivable;
use crate::engine::postgres::migrations::printed::Server;
use crate::engine::{Sandbox, Scope};
use crate::sql::ast::ColumnType;

const STORED_TYPE: &str = "pg_catalog.format_type(a.atttypid, a.atttypmod)";

/// A default names no column, so printing it needs no table, and takes no lock on one.
const STORED_DEFAULT: &str = "(SELECT pg_catalog.pg_get_expr(adbin, 0) FROM pg_catalog.pg_attrdef \
     WHERE adrelid = a.attrelid AND adnum = a.attnum AND a.attgenerated = '')";

/// Any value comes back from these as it was.
const TEXT_TYPES: [&str; 4] = ["text", "varchar", "text[]", "varchar[]"];

/// A condition on the row `a` of `pg_attribute`.
pub fn has_type(sandbox: &Sandbox, rows: &Rows, wanted: &ColumnType) -> Result<String> {
    let sql = format!("SELECT {STORED_TYPE} FROM {}", rows.from);
    let Some(stored) = sandbox.db.query_by::<String>(sandbox.origin(), &sql, &[])?.pop() else {
        return Ok("false".into());
    };
    if is_same_type(sandbox, &wanted.name, &stored)? != Some(true) {
        return Ok("false".into());
    }
    let collation = match &wanted.collation {
        Some(collation) => oid_of("to_regcollation", collation),
        None => "(SELECT typcollation FROM pg_catalog.pg_type WHERE oid = a.atttypid)".into(),
    };
    Ok(format!("{STORED_TYPE} = {} AND a.attcollation = {collation}", text(&stored)))
}

/// A cast on the way, as in `TYPE numeric USING price::integer`, can change values and leave the type.
pub fn refuse_lossy_casts(sandbox: &Sandbox, wanted: &ColumnType) -> Result<()> {
    for cast in wanted.casts.iter().flatten() {
        if !is_lossless(sandbox, cast, &wanted.name)? {
            let why =
                format!("its USING casts to {cast}, and the column's type doesn't show whether that has run");
            return Err(underivable(&why));
        }
    }
    Ok(())
}

/// A type that doesn't exist yet passes, since the step is then needed, and will be probed again.
fn is_lossless(sandbox: &Sandbox, cast: &str, wanted: &str) -> Result<bool> {
    for harmless in [wanted].into_iter().chain(TEXT_TYPES) {
        if is_same_type(sandbox, cast, harmless)? != Some(false) {
            return Ok(true);
        }
    }
    let sql = format!("SELECT pg_catalog.format_type(pg_catalog.to_regtype({}), -1)", text(wanted));
    let without_limits: String = sandbox.db.query_one_by(sandbox.origin(), &sql, &[])?;
    Ok(is_same_type(sandbox, cast, &without_limits)? == Some(true))
}

fn is_same_type(sandbox: &Sandbox, written: &str, other: &str) -> Result<Option<bool>> {
    mean_the_same(sandbox, &format!("CAST(NULL AS {written})"), &format!("CAST(NULL AS {other})"))
}

#[derive(Deserialize)]
struct StoredDefault {
    expression: Option<String>,
    column_type: String,
    /// Postgres stores nothing for this column's `DEFAULT NULL`.
    omits_null: bool,
}

/// A condition on the row `a` of `pg_attribute`, which is one of `rows`.
pub fn has_default(sandbox: &Sandbox, rows: &Rows, wanted: Option<&str>) -> Result<String> {
    let Some(wanted) = wanted else { return Ok("NOT a.atthasdef".into()) };
    let sql = format!(
        "SELECT DISTINCT {STORED_DEFAULT} AS expression, {STORED_TYPE} AS column_type, a.atttypmod < 0 AND \
         (SELECT typtype <> 'd' FROM pg_catalog.pg_type WHERE oid = a.atttypid) AS omits_null FROM {}",
        rows.from
    );
    let mut ways = vec!["false".to_owned()];
    for stored in sandbox.db.query_by::<StoredDefault>(sandbox.origin(), &sql, &[])? {
        match &stored.expression {
            Some(expression) if is_same_default(sandbox, wanted, expression, &stored.column_type)? => {
                ways.push(format!("{STORED_DEFAULT} = {}", text(expression)));
            }
            None if stored.omits_null && is_same_default(sandbox, wanted, "NULL", &stored.column_type)? => {
                ways.push("NOT a.atthasdef".into());
            }
            _ => {}
        }
    }
    Ok(format!("({})", ways.join(" OR ")))
}

fn is_same_default(sandbox: &Sandbox, wanted: &str, stored: &str, column_type: &str) -> Result<bool> {
    // A string keeps this type when its column goes from varchar to text.
    if wanted.starts_with('\'') && stored.strip_prefix(wanted) == Some("::character varying") {
        return Ok(true);
    }
    // A bare constant gets its type from the column, as in a cast. But the items of an ARRAY don't.
    // A number isn't rounded until it is used.
    let column_type = if column_type.starts_with("numeric(") && !column_type.ends_with(']') {
        "numeric"
    } else {
        column_type
    };
    let cast = |expression| format!("CAST(({expression}) AS {column_type})");
    Ok(mean_the_same(sandbox, &cast(wanted), &cast(stored))? == Some(true)
        || mean_the_same(sandbox, wanted, stored)? == Some(true))
}

/// `None` if the server can't read one of the expressions, as when a step before has yet to make what it names.
fn mean_the_same(sandbox: &Sandbox, written: &str, printed: &str) -> Result<Option<bool>> {
    if written == printed {
        return Ok(Some(true));
    }
    let query = |expression| format!("SELECT ({expression}) AS v");
    let server = Server { sandbox, origin: sandbox.origin() };
    // The scope is a subtransaction, so that the probe can go on after an error.
    let answer =
        sandbox.db.within(Scope::Snapshot, || server.is_same_query(&query(written), &query(printed)));
    match answer {
        Err(error) if error.fatal || error.is_contention() || error.kind == Kind::Deferred => Err(error),
        answer => Ok(answer.ok()),
    }
}
