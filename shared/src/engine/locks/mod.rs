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

/// Said in place of "nobody": the holder may have let go, but it may also be on another host.
pub const NO_HOLDER: &str = "no holder is visible from here";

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
pub fn holders_of_files(paths: &[String]) -> Vec<Holder> {
    super::sqlite::locks::processes::holders(paths)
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
    holders.sort_by_key(|holder| (holder.is_unseen(), holder.lock.only_reads(), holder.is_self));
    let mut named: Vec<_> = holders.iter().take(MOST_NAMED).map(describe).collect();
    if holders.len() > MOST_NAMED {
        named.push(format!("and {} more", holders.len() - MOST_NAMED));
    }
    let seen = holders.iter().filter(|holder| !holder.is_unseen());
    if seen.clone().next().is_none() {
        named.insert(0, NO_HOLDER.into());
    } else {
        named[0].insert_str(0, "held by ");
        if seen.clone().all(|holder| holder.is_self && holder.lock.only_reads()) {
            named.push(format!("apart from this process, {NO_HOLDER}"));
        }
    }
    error.message += &format!("; {}", named.join("; "));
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
    fn a_holder_that_is_not_seen_is_not_said_to_be_nobody() {
        assert_eq!(message(Vec::new()), "locked; no holder is visible from here");
        assert_eq!(
            message(vec![Holder::unseen("why".into())]),
            "locked; no holder is visible from here; why"
        );
        let own = Holder { is_self: true, ..holder(1, FileLock::Open) };
        assert!(message(vec![own]).ends_with("; apart from this process, no holder is visible from here"));
    }

    #[test]
    fn a_long_list_of_holders_is_cut_and_counted() {
        let holders = (1..=11).map(|pid| holder(pid, FileLock::Read)).collect();
        assert!(message(holders).ends_with("pid 8 (read) on a.db: app; and 3 more"));
    }
}
