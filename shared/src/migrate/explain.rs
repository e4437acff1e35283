//! What to do about an error that comes from the engine's rules, and who holds the lock.

use super::script::{Command, Script};
use crate::base::{Error, Kind};
use crate::engine::{Database, locks};
use crate::sql::words;

pub fn explain(db: &dyn Database, script: &Script, error: Error) -> Error {
    if let Some(hint) = db.engine().migration_hint(&error) {
        return error.hint(hint);
    }
    if error.hint.is_some() {
        return error;
    }
    match error.kind {
        Kind::StaleSnapshot => error.hint(
            "Another connection has written since this transaction or statement first read. \
             End it, and call again outside it, or after BEGIN IMMEDIATE.",
        ),
        Kind::ReadOnly => error.hint(
            "There is work to do, but it can't be applied here. Apply it on a connection that can write.",
        ),
        Kind::Busy => {
            // Any name in the script may be that of a table which it locks, as a foreign key's parent is.
            let names_in = |command: &Command| words::names(db.dialect(), &command.sql).unwrap_or_default();
            let names: Vec<_> = script.commands().flat_map(names_in).collect();
            let uses_table = |table: &str| names.iter().any(|name| name == table);
            locks::blame(db, error, &|holder| db.engine().may_block_migration(holder, &uses_table))
        }
        _ => error,
    }
}
