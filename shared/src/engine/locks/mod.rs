//! Who holds the database's locks, and naming them in an error about contention.

mod holder;
mod journal_mode;
pub mod mask;

use std::time::Duration;

pub use holder::{COLUMNS, FileLock, Holder, Lock};
pub use journal_mode::JournalMode;

use super::Database;
use crate::base::{Error, Kind, Result};

/// How long an error's list of holders can be.
const MOST_NAMED: usize = 8;

pub trait Locks {
    fn lock_holders(&self, db: &dyn Database) -> Result<Vec<Holder>>;

    /// Whether a lock of this very process can be in the way of its own connection.
    fn can_block_own_process(&self) -> bool;

    /// Whether the schema has a journal, and keeps it in another mode. It takes no write lock.
    fn journal_mode_differs(&self, db: &dyn Database, schema: &str, mode: JournalMode) -> Result<bool>;

    /// Returns whether it had to be switched. A switch that didn't happen is an error.
    fn switch_journal_mode(
        &self,
        db: &dyn Database,
        schema: &str,
        mode: JournalMode,
        timeout: Duration,
    ) -> Result<bool>;
}

/// For a client that recent SQLite won't let make any call, since compiling one reads the schema.
pub fn holders_of_file(path: &str) -> Vec<Holder> {
    super::sqlite::locks::processes::holders(&[path.into()])
}

/// Adds to an error about contention who is in the way, among the holders that are relevant.
pub fn blame(db: &dyn Database, error: Error, is_relevant: &dyn Fn(&Holder) -> bool) -> Error {
    let engine = db.engine();
    let Ok(mut holders) = engine.lock_holders(db) else { return error };
    holders.retain(|holder| {
        let is_waiting = holder.granted == Some(false);
        let can_block = !holder.is_self || engine.can_block_own_process();
        can_block && !is_waiting && is_relevant(holder)
    });
    name_holders(error, holders)
}

/// Adds the holders to an error's message, those most likely to be in the way first.
pub fn name_holders(mut error: Error, mut holders: Vec<Holder>) -> Error {
    holders.sort_by_key(|holder| (holder.pid.is_none(), holder.lock.only_reads(), holder.is_self));
    let mut named: Vec<_> = holders.iter().take(MOST_NAMED).map(describe).collect();
    if holders.len() > MOST_NAMED {
        named.push(format!("and {} more", holders.len() - MOST_NAMED));
    }
    let list = if named.is_empty() { "nobody any more".into() } else { named.join("; ") };
    error.message += &format!("; held by {list}");
    if error.kind == Kind::Busy {
        error = error.with_kind(Kind::LockHeld);
    }
    error.hint("End the holder's work, or raise lock_timeout_ms. canary_lock_holders lists them all.")
}

fn describe(holder: &Holder) -> String {
    let Some(pid) = holder.pid else { return holder.command.clone() };
    let own = if holder.is_self { ", this process" } else { "" };
    let object = holder.object.as_deref().unwrap_or_default();
    format!("pid {pid} ({}{own}) on {object}: {:.200}", holder.lock, holder.command)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holder(pid: i64, lock: FileLock) -> Holder {
        Holder {
            pid: Some(pid),
            lock: Lock::File(lock),
            object: Some("a.db".into()),
            ..Holder::unseen("app".into())
        }
    }

    fn message(holders: Vec<Holder>) -> String {
        name_holders(Error::new(Kind::Busy, "locked"), holders).message
    }

    #[test]
    fn writers_are_named_before_readers_and_what_was_not_seen_comes_last() {
        let holders =
            vec![Holder::unseen("more".into()), holder(1, FileLock::Read), holder(2, FileLock::Write)];
        assert_eq!(
            message(holders),
            "locked; held by pid 2 (write) on a.db: app; pid 1 (read) on a.db: app; more"
        );
    }

    #[test]
    fn a_long_list_of_holders_is_cut_and_counted() {
        let holders = (1..=11).map(|pid| holder(pid, FileLock::Read)).collect();
        assert!(message(holders).ends_with("pid 8 (read) on a.db: app; and 3 more"));
    }
}
