//! On SQLite: the processes that hold the database's files, and the journal mode.

mod journal;
#[cfg(target_os = "linux")]
pub mod processes;
#[cfg(target_os = "linux")]
mod ranges;

#[cfg(not(target_os = "linux"))]
pub mod processes {
    use crate::engine::locks::Holder;

    pub fn holders(_: &[String]) -> Vec<Holder> {
        vec![Holder::unseen("the holders can be found only on Linux; try lsof or fuser".into())]
    }
}

use std::time::Duration;

use super::Sqlite;
use super::relations::attached_files;
use crate::base::Result;
use crate::engine::Database;
use crate::engine::locks::{Holder, JournalMode, Locks};

impl Locks for Sqlite {
    fn lock_holders(&self, db: &dyn Database) -> Result<Vec<Holder>> {
        let paths: Vec<_> = attached_files(db)?.into_iter().filter_map(|file| file.path).collect();
        Ok(processes::holders(&paths))
    }

    /// The holder may be another connection of this process.
    fn can_block_own_process(&self) -> bool {
        true
    }

    /// A database in memory has no journal to choose, and the bare pragma does nothing there.
    fn journal_mode_differs(&self, db: &dyn Database, schema: &str, mode: JournalMode) -> Result<bool> {
        Ok(journal::current(db, schema)? != mode && journal::path_of(db, schema)?.is_some())
    }

    fn switch_journal_mode(
        &self,
        db: &dyn Database,
        schema: &str,
        mode: JournalMode,
        timeout: Duration,
    ) -> Result<bool> {
        journal::switch(db, schema, mode, timeout)
    }
}
