//! What to do about an error that comes from the engine's rules, and who holds the lock.

use super::script::Script;
use crate::base::{Error, Kind};
use crate::engine::{Database, locks};
use crate::sql::lexer;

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
            let tokens = script
                .commands()
                .filter_map(|command| lexer::code(db.dialect(), &command.sql).ok())
                .flatten();
            let names: Vec<_> = tokens.filter_map(|token| token.name(db.dialect())).collect();
            let uses_table = |table: &str| names.iter().any(|name| name == table);
            locks::blame(db, error, &|holder| db.engine().may_block_migration(holder, &uses_table))
        }
        _ => error,
    }
}
