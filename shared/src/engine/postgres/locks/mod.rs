//! On Postgres: the sessions that hold or wait for the database's locks.

use std::time::Duration;

use super::Postgres;
use crate::base::{Error, Kind, Result};
use crate::engine::Database;
use crate::engine::locks::{Holder, JournalMode, Locks, mask};

const HOLDERS: &str = include_str!("../../../../../sql/postgres/lock-holders.sql");

impl Locks for Postgres {
    fn lock_holders(&self, db: &dyn Database) -> Result<Vec<Holder>> {
        // A transaction otherwise keeps its first look at pg_stat_activity.
        db.execute("SELECT pg_stat_clear_snapshot()", &[])?;
        let mut holders: Vec<Holder> = db.query(HOLDERS, &[])?;
        for holder in &mut holders {
            holder.command = mask::query(&holder.command);
        }
        Ok(holders)
    }

    /// A process is one session, and a session never waits for itself.
    fn can_block_own_process(&self) -> bool {
        false
    }

    fn journal_mode_differs(&self, _: &dyn Database, _: &str, _: JournalMode) -> Result<bool> {
        Err(no_journal_modes())
    }

    fn switch_journal_mode(&self, _: &dyn Database, _: &str, _: JournalMode, _: Duration) -> Result<bool> {
        Err(no_journal_modes())
    }
}

fn no_journal_modes() -> Error {
    Error::new(Kind::Unsupported, "only SQLite has journal modes")
}
