//! On Postgres: no script can switch foreign keys off.

use crate::base::Result;
use crate::engine::migrations::{BrokenReference, ForeignKeys};
use crate::engine::postgres::Postgres;
use crate::engine::{Database, Sandbox};
use crate::sql::Relation;

impl ForeignKeys for Postgres {
    fn foreign_key_switch(&self, _: &dyn Database) -> Result<Option<bool>> {
        Ok(None)
    }

    fn switch_foreign_keys(&self, _: &dyn Database, _: bool) {}

    /// A DROP deletes no row. With CASCADE it drops the foreign key.
    fn children_changed_by_drop(&self, _: &Sandbox, _: &Relation) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn has_tables(&self, _: &dyn Database) -> Result<bool> {
        Ok(true)
    }

    fn broken_references(&self, _: &dyn Database) -> Result<Vec<BrokenReference>> {
        Ok(Vec::new())
    }
}
