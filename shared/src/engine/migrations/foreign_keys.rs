//! Switching the enforcement of foreign keys, and finding the rows that break one.

use crate::base::Result;
use crate::engine::{Database, Sandbox};
use crate::sql::Relation;

/// What a reference points at. A rebuild can change a child's table and rowid, but not this.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct MissingParent {
    /// The parent table, or the engine's words for a foreign key that has no parent key at all.
    pub table: String,
    /// A digest of the key's values.
    pub key: String,
}

/// A row that points at a parent which isn't there.
pub struct BrokenReference {
    pub child_table: String,
    pub parent: MissingParent,
}

pub trait ForeignKeys {
    /// Whether the connection enforces them; `None` if that can't be switched off.
    fn foreign_key_switch(&self, db: &dyn Database) -> Result<Option<bool>>;

    /// It has no effect inside a transaction, or where there is no switch.
    fn switch_foreign_keys(&self, db: &dyn Database, on: bool);

    /// The other tables with rows that a foreign key would delete or change if this one were dropped now.
    fn children_changed_by_drop(&self, sandbox: &Sandbox, table: &Relation) -> Result<Vec<String>>;

    /// Whether the database may have a table, besides the engine's and canary's own.
    fn has_tables(&self, db: &dyn Database) -> Result<bool>;

    /// Those that got in while the switch was off.
    fn broken_references(&self, db: &dyn Database) -> Result<Vec<BrokenReference>>;
}
