//! Applying a script: take the lock, probe again, run what is needed, and prove that it converged.

use super::action::Action;
use super::foreign_keys::{Enforcement, Violations};
use super::prober::Prober;
use super::required::refuse_failing_checks;
use super::runner::Runner;
use super::script::Command;
use super::survey::{Purpose, survey};
use super::{MigrationLine, MigrationOptions, MigrationStatus};
use crate::base::{Error, Finally, Kind, Result};
use crate::engine::Scope;
use crate::engine::locks::JournalMode;
use crate::store::Store;

/// `needed` says which steps had work when they were probed without the lock.
pub fn apply(
    store: &mut Store,
    prober: &Prober,
    needed: &[bool],
    options: &MigrationOptions,
) -> Result<(MigrationStatus, Vec<MigrationLine>)> {
    let db = store.db();
    let script = &*prober.script;
    let timeout = options.lock_timeout();
    if script.statements.is_empty() {
        return Err(Error::input("the probe found work, but there is no script to apply"));
    }
    db.retry_on_busy(timeout, || refuse_failing_checks(store, options))?;

    let needs_transaction =
        script.steps.iter().zip(needed).any(|(step, needed)| *needed && !step.switches_journal_mode());
    if !needs_transaction {
        let switched = switch_journal_modes(store, prober, needed, options)?;
        return Ok((status(switched.contains(&true)), script.lines(&switched)));
    }
    // These can refuse the script, so they come before the switch, which is never rolled back.
    let enforcement = Enforcement::of(db, script)?;
    if script.steps.iter().zip(needed).any(|(step, needed)| *needed && step.switches_journal_mode()) {
        super::needed_steps(prober, Purpose::Answers, options)?;
    }
    let switched = switch_journal_modes(store, prober, needed, options)?;

    let _restore = enforcement.switch_to.map(|on| {
        db.engine().switch_foreign_keys(db, on);
        Finally(move || db.engine().switch_foreign_keys(db, !on))
    });
    db.retry_on_busy(timeout, || {
        let mut lines = script.lines(&switched);
        let work = || apply_under_lock(store, prober, options, &enforcement, &mut lines);
        let is_applied = db.within(Scope::Write { eager: true }, work)?;
        Ok((status(is_applied), lines))
    })
}

fn status(is_applied: bool) -> MigrationStatus {
    if is_applied { MigrationStatus::Applied } else { MigrationStatus::UpToDate }
}

/// The mode can't change inside a transaction. Returns, for each step, whether it switched one.
fn switch_journal_modes(
    store: &Store,
    prober: &Prober,
    needed: &[bool],
    options: &MigrationOptions,
) -> Result<Vec<bool>> {
    let db = store.db();
    let mut switched = vec![false; needed.len()];
    for (index, step) in prober.script.steps.iter().enumerate() {
        if needed[index]
            && let Some(Command { action: Action::JournalMode { schema, mode }, .. }) = step.derived()
        {
            switched[index] = JournalMode::named(mode)
                .and_then(|mode| db.engine().switch_journal_mode(db, schema, mode, options.lock_timeout()))
                .map_err(|error| prober.script.place_step(index, error))?;
        }
    }
    Ok(switched)
}

/// Returns false if another migration has done the work meanwhile.
fn apply_under_lock(
    store: &mut Store,
    prober: &Prober,
    options: &MigrationOptions,
    enforcement: &Enforcement,
    lines: &mut [MigrationLine],
) -> Result<bool> {
    let db = store.db();
    db.engine().take_migration_lock(db)?;
    let mut runner = Runner::new(prober, lines);
    let Some(first_work) = runner.find_work()? else { return Ok(false) };
    refuse_failing_checks(store, options)?;
    let violations_before = if enforcement.is_unguarded { Some(Violations::find(db)?) } else { None };
    runner.run_from(first_work)?;
    if let Some(before) = violations_before {
        before.refuse_new(db)?;
    }
    refuse_divergence(prober)?;
    Ok(true)
}

fn refuse_divergence(prober: &Prober) -> Result<()> {
    let steps = prober.db.within(Scope::Snapshot, || survey(&prober.look(), Purpose::Answers))?;
    for (index, step) in steps.into_iter().enumerate() {
        if step.needed? {
            let message = "the migration doesn't converge: its probe still says \"needed\" after it has run, \
                           so it would take the lock at every start";
            let error = Error::new(Kind::NeedsProbe, message).hint(
                "It was rolled back. See that the statement is idempotent and that no later one undoes it, \
                 or give it a probe that its work turns false.",
            );
            return Err(prober.script.place_step(index, error));
        }
    }
    Ok(())
}
