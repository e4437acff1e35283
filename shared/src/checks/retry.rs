//! Judging again under a new snapshot, when a migration has overtaken the first.
//!
//! A bare query under READ COMMITTED takes its snapshot once it has its locks. A check is called by a
//! statement that has one already, so to give the same answer it must start again.

use super::{Batch, CommonOptions};
use crate::base::Result;
use crate::engine::{Backend, Database};

/// Each attempt may wait behind one more migration. After the last, the verdict says to try again.
const MOST_ATTEMPTS: usize = 5;

/// `judge` opens a snapshot, and returns what it found under it.
pub fn until_schema_settles<T: AsRef<Batch>>(
    db: &dyn Database,
    options: &CommonOptions,
    mut judge: impl FnMut() -> Result<T>,
) -> Result<T> {
    let mut attempts = 1;
    loop {
        let found = judge()?;
        if attempts == MOST_ATTEMPTS || !found.as_ref().is_overtaken() || !renew_snapshot(db, options) {
            return Ok(found);
        }
        attempts += 1;
    }
}

fn renew_snapshot(db: &dyn Database, options: &CommonOptions) -> bool {
    let Backend::Postgres(postgres) = db.backend() else { return false };
    // Facts that the calling statement has read agree with its snapshot alone.
    let facts_may_be_read = postgres.session().has_computed_argument && options.facts.iter().next().is_some();
    !facts_may_be_read && postgres.renew_snapshot()
}
