//! SQLite's journal mode: read it first, and never report a switch that didn't happen.

use std::time::Duration;

use crate::base::{Dialect, Error, Kind, Result, Subject};
use crate::engine::locks::{JournalMode, blame};
use crate::engine::sqlite::relations::attached_files;
use crate::engine::{Database, Scope, Transaction};
use crate::sql::quote;

/// The real path of one of the connection's databases; `None` for a database in memory.
pub fn path_of(db: &dyn Database, schema: &str) -> Result<Option<String>> {
    let file = attached_files(db)?.into_iter().find(|file| file.schema.eq_ignore_ascii_case(schema));
    Ok(file.and_then(|file| file.path))
}

pub fn current(db: &dyn Database, schema: &str) -> Result<JournalMode> {
    let schema = quote(Dialect::Sqlite, schema);
    // A connection learns that another has switched to WAL only when it next reads the file.
    db.execute(&format!("PRAGMA {schema}.schema_version"), &[])?;
    db.query_one(&format!("PRAGMA {schema}.journal_mode"), &[])
}

/// Entering WAL ignores the busy timeout, so the waiting is done here.
pub fn switch(db: &dyn Database, schema: &str, mode: JournalMode, timeout: Duration) -> Result<bool> {
    let path = path_of(db, schema)?.unwrap_or_else(|| ":memory:".into());
    let attempts = || db.retry_on_busy(timeout, || try_switch(db, schema, mode));
    db.within(Scope::LockWait(timeout), attempts).map_err(|error| {
        let error =
            error.at(format_args!("can't switch {path} to {mode}")).about(Subject::Database(path.clone()));
        if !error.is_contention() {
            return error;
        }
        blame(db, error, &|holder| holder.object.as_ref().is_none_or(|object| *object == path))
    })
}

fn try_switch(db: &dyn Database, schema: &str, mode: JournalMode) -> Result<bool> {
    if current(db, schema)? == mode {
        return Ok(false);
    }
    if db.transaction() != Transaction::None {
        return Err(Error::new(Kind::Unsupported, "a transaction or a cursor is open on this connection")
            .hint("End it, and make the call from a SELECT with no FROM."));
    }
    let pragma = format!("PRAGMA {}.journal_mode = {mode}", quote(Dialect::Sqlite, schema));
    let result: JournalMode = db.query_one(&pragma, &[])?;
    if result != mode {
        return Err(Error::new(Kind::Unsupported, format!("SQLite kept the mode {result}")));
    }
    Ok(true)
}
