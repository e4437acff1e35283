//! Waiting for a migration's locks without deadlocking an index that is being built concurrently.
//!
//! Such a build waits for every older snapshot, and a call always has one. If the call waits for a
//! lock of the builder's, the server ends one of the two, and a build that is ended leaves an invalid
//! index. So the call waits in spells shorter than the server's patience, and gives way between them.

use std::time::{Duration, Instant};

use crate::base::{Error, Kind, Result};
use crate::engine::migrations::Waits;
use crate::engine::{Database, Scope};

/// Runs `work` all or nothing, under the migration lock. It may be run again after a lock was in its way.
pub fn under_lock<T>(db: &dyn Database, timeout: Duration, mut work: impl FnMut() -> Result<T>) -> Result<T> {
    let engine = db.engine();
    let Some(spell) = engine.longest_safe_wait(db)?.filter(|spell| *spell < timeout) else {
        let attempt = || {
            db.within(Scope::Write { eager: true }, || engine.take_migration_lock(db).and_then(|()| work()))
        };
        return db.retry_on_busy(timeout, attempt);
    };
    let mut waited = Duration::ZERO;
    loop {
        let spell = spell.min(timeout - waited);
        let mut cut_short = Some(Waits::ForMigrationLock);
        let start = Instant::now();
        let result = db.within(Scope::Write { eager: true }, || {
            db.within(Scope::LockWait(spell), || engine.take_migration_lock(db))?;
            // A spell loses its place in a table's queue, so there it is used only while it must be.
            if engine.is_building_an_index(db)? {
                cut_short = Some(Waits::ForTables);
                db.within(Scope::LockWait(spell), &mut work)
            } else {
                cut_short = None;
                work()
            }
        });
        let (Err(error), Some(waits)) = (&result, cut_short) else { return result };
        if !error.kind.is_busy() || error.fatal {
            return result;
        }
        if let Some(pid) = engine.waiting_build(db, waits)? {
            return Err(gave_way(pid));
        }
        waited += start.elapsed().max(spell);
        if waited >= timeout {
            return result;
        }
    }
}

fn gave_way(pid: i64) -> Error {
    let message = format!(
        "the migration gave way to pid {pid}, which holds a lock that it needs \
         and waits for this transaction, as CREATE INDEX CONCURRENTLY does"
    );
    Error::new(Kind::GaveWay, message).hint("Nothing was changed. Try again, in a new transaction.")
}
