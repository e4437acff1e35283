//! SQLite's journal mode: read it first, and never report a switch that didn't happen.

use std::time::Duration;

use crate::base::{Dialect, Error, Kind, Result};
use crate::engine::Database;
use crate::engine::{Scope, Transaction};
use crate::sql::quote;
use crate::store::text;

const MODES: [&str; 6] = ["delete", "truncate", "persist", "memory", "wal", "off"];

/// SQLite itself would ignore a misspelt mode.
pub fn known(mode: &str) -> Result<&'static str> {
    let unknown = || {
        Error::input(format!("{:?} is not a journal mode", crate::base::value::cut(mode)))
            .suggest(mode, MODES)
    };
    MODES.into_iter().find(|known| known.eq_ignore_ascii_case(mode)).ok_or_else(unknown)
}

/// The real paths of the connection's databases, or of one; none for a database in memory.
pub fn files(db: &dyn Database, schema: Option<&str>) -> Result<Vec<String>> {
    let attached = db.rows("PRAGMA database_list", &[])?;
    let wanted =
        attached.iter().filter(|row| schema.is_none_or(|schema| text(&row[1]).eq_ignore_ascii_case(schema)));
    Ok(wanted.map(|row| text(&row[2])).filter(|file| !file.is_empty()).collect())
}

fn pragma(db: &dyn Database, schema: &str, assignment: &str) -> Result<String> {
    let rows =
        db.rows(&format!("PRAGMA {}.journal_mode{assignment}", quote(Dialect::Sqlite, schema)), &[])?;
    Ok(rows.first().map(|row| text(&row[0])).unwrap_or_default())
}

/// A connection learns that another has switched to WAL only when it next reads the file.
pub fn current(db: &dyn Database, schema: &str) -> Result<String> {
    db.rows(&format!("PRAGMA {}.schema_version", quote(Dialect::Sqlite, schema)), &[])?;
    pragma(db, schema, "")
}

/// Whether it had to be switched. Entering WAL ignores the busy timeout, so the waiting is ours.
pub fn switch(db: &dyn Database, schema: &str, mode: &str, timeout: Duration) -> Result<bool> {
    if db.dialect() != Dialect::Sqlite {
        return Err(Error::new(Kind::Unsupported, "only SQLite has journal modes"));
    }
    let mode = known(mode)?;
    let file = files(db, Some(schema))?.pop().unwrap_or(":memory:".into());
    let attempt = || {
        let current = current(db, schema)?;
        if current == mode {
            return Ok(false);
        }
        if db.transaction() != Transaction::None {
            return Err(Error::new(
                Kind::Unsupported,
                "a transaction or a cursor is open on this connection",
            )
            .hint("End it, and make the call from a SELECT with no FROM."));
        }
        match pragma(db, schema, &format!(" = {mode}"))? {
            result if result == mode => Ok(true),
            result => Err(Error::new(Kind::Unsupported, format!("SQLite kept the mode {result}"))),
        }
    };
    db.within(Scope::LockWait(timeout), || db.retry_on_busy(timeout, attempt)).map_err(|error| {
        let error = error.at(format_args!("can't switch {file} to {mode}"));
        let relevant = |holder: &super::Holder| holder.object.as_ref().is_none_or(|object| *object == file);
        if error.is_contention() { super::blame(db, error, &relevant) } else { error }
    })
}
