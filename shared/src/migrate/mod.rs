//! `migrate_if_needed`: find out with reads whether a script has anything to do, and only then lock.
//!
//! `reader` and `classify` turn the text into a `script` of steps. `derive` gives each step a `probe`,
//! with `rows` for a write. A `look` asks one probe, and a `survey` all of them. `apply` takes the lock,
//! and its `runner` runs the steps that have work.

mod action;
mod apply;
mod classify;
mod copied;
mod copy;
mod defined;
mod derive;
mod directive;
mod explain;
mod explicit;
mod foreign_keys;
mod gone;
mod header;
mod lineage;
mod look;
mod mentions;
mod once;
mod options;
mod order;
mod outcome;
mod outlived;
mod paths;
mod plan;
mod pragma;
mod probe;
mod prober;
mod properties;
mod reader;
mod rebuild;
mod refusal;
mod required;
mod rows;
mod runner;
mod script;
mod seeds;
mod settings;
mod sqlite_dump;
mod survey;
mod survivors;
mod tenant;
mod turn;
mod unexplained;

pub use options::MigrationOptions;
pub use outcome::{MigrationLine, MigrationOutcome, MigrationStatus};
pub use plan::{PLAN_COLUMNS, plan, probes};
use prober::Prober;
use survey::Purpose;

use crate::base::{Error, Kind, Result};
use crate::engine::{Backend, Scope};
use crate::store::Store;

/// `text` is the script. It can be absent if the options have a probe.
pub fn migrate(
    store: &mut Store,
    text: Option<&str>,
    options: &MigrationOptions,
) -> Result<MigrationOutcome> {
    let db = store.db();
    let prober = Prober::new(store, text, options)?;
    // A probe needn't agree with the calling statement, and a newer snapshot is less often overtaken.
    if let Backend::Postgres(postgres) = db.backend() {
        postgres.renew_snapshot();
    }
    let purpose = if options.apply { Purpose::BeforeApplying } else { Purpose::Answers };
    let outcome = db.within(Scope::LockWait(options.lock_timeout()), || {
        db.retry_on_busy(options.lock_timeout(), || required::refuse_unknown_checks(store, options))?;
        let needed = needed_steps(&prober, purpose, options)?;
        if !needed.contains(&true) {
            return Ok((MigrationStatus::UpToDate, prober.script.lines(&needed)));
        }
        if options.apply {
            apply::apply(store, &prober, &needed, options)
        } else if options.mark_applied {
            only_mark(&prober, options)
        } else {
            Ok((MigrationStatus::Needed, prober.script.lines(&needed)))
        }
    });
    match outcome {
        Ok((status, lines)) => Ok(MigrationOutcome::new(status, prober.annotated(lines), text.is_some())),
        Err(error) => Err(explain::explain(db, &prober.script, error)),
    }
}

/// The status is `needed` if other statements still have work.
fn only_mark(prober: &Prober, options: &MigrationOptions) -> Result<(MigrationStatus, Vec<MigrationLine>)> {
    let timeout = options.lock_timeout();
    let mut marked = prober.db.retry_on_busy(timeout, || apply::steps_to_mark(prober))?;
    if !marked.is_empty() {
        marked = turn::under_lock(prober.db, timeout, || apply::mark(prober))?;
    }
    let needed = needed_steps(prober, Purpose::Answers, options)?;
    let mut lines = prober.script.lines(&needed);
    once::note_marked(&prober.script, &marked, &mut lines);
    let status = match (needed.contains(&true), marked.is_empty()) {
        (true, _) => MigrationStatus::Needed,
        (false, true) => MigrationStatus::UpToDate,
        (false, false) => MigrationStatus::Applied,
    };
    Ok((status, lines))
}

/// Whether each step is needed, as far as that can be told without the lock.
fn needed_steps(prober: &Prober, purpose: Purpose, options: &MigrationOptions) -> Result<Vec<bool>> {
    let db = prober.db;
    match db.retry_on_busy(options.lock_timeout(), || prober.needed_steps(purpose)) {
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
