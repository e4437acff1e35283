//! The locks that a migration takes, telling when the schema has changed, and the engine's refusals.

use std::time::Duration;

use super::ObjectClass;
use crate::base::{Error, Result, Value};
use crate::engine::Database;
use crate::engine::locks::Holder;

/// It changes whenever the derivation of a probe might.
#[derive(Clone, PartialEq)]
pub struct SchemaStamp(pub Vec<Value>);

/// What a statement does, as far as that decides which lock it takes.
#[derive(Clone, Copy)]
pub enum Work {
    Rows,
    Create(ObjectClass),
    DropOrRename,
    /// It sets a property by ALTER TABLE, or the like.
    Alter,
    Comment,
    /// It makes or drops an index CONCURRENTLY.
    Concurrent,
    /// It needs the whole database to itself, outside any transaction.
    WholeDatabase,
    Other,
}

/// What a migration was waiting for.
#[derive(Clone, Copy, PartialEq)]
pub enum Waits {
    ForMigrationLock,
    ForTables,
}

pub trait Applying {
    /// Waits until no other migration runs in this database. Call it first in an eager write scope.
    fn take_migration_lock(&self, db: &dyn Database) -> Result<()>;

    /// How long a wait for a lock can last with no risk of being taken for a deadlock. `None` if the
    /// engine looks for none.
    fn longest_safe_wait(&self, db: &dyn Database) -> Result<Option<Duration>>;

    /// Whether another session is building an index in this database.
    fn is_building_an_index(&self, db: &dyn Database) -> Result<bool>;

    /// A session that waits for this transaction to end, and that may hold what this one `waits` for.
    fn waiting_build(&self, db: &dyn Database, waits: Waits) -> Result<Option<i64>>;

    /// `None` if a change can't be told.
    fn schema_stamp(&self, db: &dyn Database) -> Result<Option<SchemaStamp>>;

    /// A cheaper one, which can be compared only inside one transaction.
    fn schema_counter(&self, db: &dyn Database) -> Result<Option<SchemaStamp>>;

    /// Whether the stamp stands for the schema that has been read, and never will for another.
    fn is_stamp_reliable(&self, db: &dyn Database) -> bool;

    /// The engine's name for the strongest lock that the work takes.
    fn lock_taken_by(&self, work: Work) -> &'static str;

    /// Whether this holder can be in the way of a script, given a test for the tables that it uses.
    fn may_block_migration(&self, holder: &Holder, uses_table: &dyn Fn(&str) -> bool) -> bool;

    /// What to do about an error that comes from one of the engine's own rules.
    fn migration_hint(&self, error: &Error) -> Option<&'static str>;

    /// A statement that puts a setting back as it is, for after a script has changed it.
    /// `None` if the end of the transaction does that.
    fn restoring_statement(&self, db: &dyn Database, setting: &str) -> Result<Option<String>>;
}

/// The hint for a statement that can't run while a cursor reads its table.
pub const OPEN_CURSOR_HINT: &str = "A statement on this connection still has a cursor open. \
    Finish it, and call migrate_if_needed from a SELECT with no FROM.";
