//! On Postgres: no script can switch foreign keys off.

use crate::base::Result;
use crate::engine::Database;
use crate::engine::migrations::{BrokenReference, ForeignKeys};
use crate::engine::postgres::Postgres;

impl ForeignKeys for Postgres {
    fn foreign_key_switch(&self, _: &dyn Database) -> Result<Option<bool>> {
        Ok(None)
    }

    fn switch_foreign_keys(&self, _: &dyn Database, _: bool) {}

    fn broken_references(&self, _: &dyn Database) -> Result<Vec<BrokenReference>> {
        Ok(Vec::new())
    }
}
