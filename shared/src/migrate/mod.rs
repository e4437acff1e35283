//! `migrate_if_needed`: find out with reads whether a script has anything to do, and only then lock.
//!
//! `reader` and `classify` turn the text into a `script` of steps. `derive` gives each step a `probe`,
//! with `rows` for a write. `prober` asks the probes, and `apply` runs the steps that have work.

mod action;
mod apply;
mod classify;
mod derive;
mod explain;
mod explicit;
mod foreign_keys;
mod gone;
mod options;
mod order;
mod outcome;
mod plan;
mod pragma;
mod probe;
mod prober;
mod reader;
mod required;
mod rows;
mod script;
mod survivors;

pub use options::MigrationOptions;
pub use outcome::{MigrationLine, MigrationOutcome, MigrationStatus};
pub use plan::{PLAN_COLUMNS, plan, probes};
use prober::Prober;

use crate::base::{Error, Kind, Result};
use crate::engine::{Scope, Session};
use crate::store::Store;

/// `text` is the script. It can be absent if the options have a probe.
pub fn migrate(
    store: &mut Store,
    session: &Session,
    text: Option<&str>,
    options: &MigrationOptions,
) -> Result<MigrationOutcome> {
    let db = store.db();
    let prober = Prober::new(store, session, text, options)?;
    let outcome = db.within(Scope::LockWait(options.lock_timeout()), || {
        db.retry_on_busy(options.lock_timeout(), || required::refuse_unknown_checks(store, options))?;
        let needed = needed_steps(store, &prober, options)?;
        if !needed.contains(&true) {
            return Ok((MigrationStatus::UpToDate, prober.script.lines(&needed)));
        }
        if !options.apply {
            return Ok((MigrationStatus::Needed, prober.script.lines(&needed)));
        }
        apply::apply(store, &prober, &needed, options)
    });
    match outcome {
        Ok((status, lines)) => Ok(MigrationOutcome::new(status, lines, text.is_some())),
        Err(error) => Err(explain::explain(db, &prober.script, error)),
    }
}

/// Whether each step is needed, as far as that can be told without the lock.
fn needed_steps(store: &Store, prober: &Prober, options: &MigrationOptions) -> Result<Vec<bool>> {
    let db = store.db();
    match db.retry_on_busy(options.lock_timeout(), || prober.survey(store)) {
        // Postgres shows another session's finished migration through the catalog before it does
        // through the snapshot. Only under the lock is the answer sure.
        Err(error) if options.apply && db.schema_may_have_moved() && may_be_race(&error) => {
            Ok(vec![true; prober.script.steps.len()])
        }
        needed => needed,
    }
}

fn may_be_race(error: &Error) -> bool {
    error.kind == Kind::Rewritten || error.is_unresolved()
}
