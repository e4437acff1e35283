//! What to do about an error that comes from the engine's rules, and who holds the lock.

use super::apply::ADVISORY_LOCK;
use super::script::Script;
use crate::base::{Dialect, Error, Kind};
use crate::engine::locks;
use crate::sql::{Relation, lexer};
use crate::store::Store;

const SQLITE_LOCKED: i32 = 6;

pub(super) fn explain(store: &Store, script: &Script, error: Error) -> Error {
    let (db, sqlite) = (store.db, store.db.dialect() == Dialect::Sqlite);
    match error.kind {
        _ if error.sqlstate() == "55P04" => error.hint("The script is one transaction. Add the value in a call of its own, before this one."),
        _ if error.hint.is_some() => error,
        _ if (sqlite && error.sqlite_code() & 0xff == SQLITE_LOCKED) || error.sqlstate() == "55006" => {
            error.hint("A statement on this connection still has a cursor open. Finish it, and call migrate_if_needed from a SELECT with no FROM.")
        }
        Kind::StaleSnapshot => error.hint("Another connection has written since this transaction or statement first read. End it, and call again outside it, or after BEGIN IMMEDIATE."),
        Kind::ReadOnly => error.hint("There is work to do, but it can't be applied here. Apply it on a connection that can write."),
        _ if error.sqlstate() == "25001" => error.hint("A function always has a transaction. Run that statement by itself."),
        Kind::Busy => {
            let tokens = script.commands().filter_map(|command| lexer::code(db.dialect(), &command.sql).ok()).flatten();
            let names: Vec<_> = tokens.filter_map(|token| token.name(db.dialect())).collect();
            let is_relevant = |object: &str| {
                let Ok(Relation { name, .. }) = lexer::relation(db.dialect(), object) else { return object == format!("advisory lock {ADVISORY_LOCK}") };
                names.contains(&name)
            };
            locks::blame(db, error, &|holder| sqlite || holder.object.as_deref().is_some_and(is_relevant))
        }
        _ => error,
    }
}
