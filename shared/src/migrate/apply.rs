//! Applying a script: take the lock, probe again, run what is needed, and prove that it converged.

use super::action::Action;
use super::foreign_keys::Enforcement;
use super::header;
use super::once::{self, Standing};
use super::prober::Prober;
use super::refusal::refuse_failed_steps;
use super::required::refuse_failing_checks;
use super::runner::{Run, Runner};
use super::script::{Command, Script};
use super::survey::Purpose;
use super::turn::under_lock;
use super::{MigrationLine, MigrationOptions, MigrationStatus};
use crate::base::{Error, Finally, Kind, Result};
use crate::checks::triggers::suspension;
use crate::engine::Scope;
use crate::engine::locks::JournalMode;
use crate::sql::words;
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
    let has_shaped_file =
        script.steps.iter().zip(&switched).any(|(step, switched)| *switched && !step.switches_journal_mode());

    let _restore = enforcement.switch_to.map(|on| {
        db.engine().switch_foreign_keys(db, on);
        Finally(move || db.engine().switch_foreign_keys(db, !on))
    });
    under_lock(db, timeout, || {
        let mut lines = script.lines(&switched);
        let marked = if options.mark_applied { mark(prober)? } else { Vec::new() };
        let is_applied = apply_under_lock(store, prober, options, &enforcement, &mut lines)?;
        once::note_marked(script, &marked, &mut lines);
        Ok((status(is_applied || has_shaped_file || !marked.is_empty()), lines))
    })
}

/// The steps that the option `mark_applied` has yet to record.
pub fn steps_to_mark(prober: &Prober) -> Result<Vec<usize>> {
    let script = &*prober.script;
    let probed_steps = prober.db.within(Scope::Snapshot, || prober.survey(Purpose::OwnAnswers))?;
    let mut steps = Vec::new();
    for (step, probed) in probed_steps.iter().enumerate().filter(|(_, probed)| probed.is_needed()) {
        if probed.runs_once() || (prober.ledger.takes_unprobed && once::may_be_undone(script, step)?) {
            steps.push(step);
        }
    }
    Ok(steps)
}

/// Records them, and returns them. Call it under the lock.
pub fn mark(prober: &Prober) -> Result<Vec<usize>> {
    let steps = steps_to_mark(prober)?;
    prober.ledger.record(&prober.connection, &prober.script, &steps)?;
    Ok(steps)
}

fn status(is_applied: bool) -> MigrationStatus {
    if is_applied { MigrationStatus::Applied } else { MigrationStatus::UpToDate }
}

/// The mode can't change inside a transaction, and nor can the shape of an empty file. Returns, for each
/// step, whether it switched one.
fn switch_journal_modes(
    store: &Store,
    prober: &Prober,
    needed: &[bool],
    options: &MigrationOptions,
) -> Result<Vec<bool>> {
    let db = store.db();
    let mut switched = vec![false; needed.len()];
    for (index, step) in prober.script.steps.iter().enumerate() {
        let shape = || header::shape_empty_file(db, &prober.script, index);
        let has_shaped = db.retry_on_busy(options.lock_timeout(), shape);
        switched[index] =
            has_shaped.map_err(|error| prober.script.place_step(index, error))? && needed[index];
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
    db.within(Scope::Snapshot, || prober.ledger.read(&prober.connection))?;
    let mut runner = Runner::new(prober, lines);
    let Some(first_work) = runner.find_work()? else { return Ok(false) };
    refuse_failing_checks(store, options)?;
    let lifted = suspension::lift(store, &|name| may_touch(&prober.script, first_work, name))?;
    let violations_before = enforcement.violations_to_compare(db)?;
    let run = runner.run_from(first_work)?;
    if let Some(before) = violations_before {
        before.refuse_new(db)?;
    }
    record(prober, &run)?;
    refuse_divergence(prober)?;
    lifted.restore(store)?;
    Ok(true)
}

/// Whether a step from `first` on names this table or view. Triggers follow a rename by themselves, and
/// could not be made again for a check that has the old name.
fn may_touch(script: &Script, first: usize, name: &str) -> bool {
    let commands = script.steps[first..].iter().flat_map(|step| &step.commands);
    let mut changes = commands.filter(|command| !matches!(command.action, Action::Rename { .. }));
    changes.any(|command| words::has_word(&command.sql, name))
}

/// Records the steps that run once. Under `unprobed`, so does any whose probe hasn't settled after a whole run.
fn record(prober: &Prober, run: &Run) -> Result<()> {
    let Prober { db, connection, script, ledger, .. } = prober;
    ledger.record(connection, script, &run.once)?;
    if ledger.takes_unprobed {
        let steps = db.within(Scope::Snapshot, || prober.survey(Purpose::OwnAnswers))?;
        let replaces_a_source =
            script.order.removals.iter().any(|removal| once::growth::is_created_anew(script, removal));
        let mut unsettled = Vec::new();
        let mut spent = Vec::new();
        for (step, probed) in steps.iter().enumerate() {
            let is_unsettled = !matches!(probed.needed, Ok(false))
                || (replaces_a_source
                    && ledger.standing(script, step)? == Standing::Probed
                    && once::growth::has_another_source_now(script, step)?);
            if is_unsettled && ledger.name(script, step).is_some() {
                unsettled.push(step);
            } else if let Some(write) = &probed.skipped
                && run.ran.binary_search(&write.removed_by).is_ok()
                && ledger.name(script, step).is_some()
            {
                spent.push(step);
            }
        }
        ledger.record(connection, script, &unsettled)?;
        ledger.record_spent(connection, script, &spent)?;
    }
    ledger.supersede(connection, script, &run.ran)
}

fn refuse_divergence(prober: &Prober) -> Result<()> {
    let mut steps = prober.db.within(Scope::Snapshot, || prober.survey(Purpose::OwnAnswers))?;
    for (index, step) in steps.iter_mut().enumerate().filter(|(_, step)| step.is_needed()) {
        let message = "the migration doesn't converge: its probe still says \"needed\" after it has run, \
                       so it would take the lock at every start";
        let error = Error::new(Kind::NeedsProbe, message).hint(
            "It was rolled back. See that the statement is idempotent and that no later one undoes it, \
             give it a probe that its work turns false, or let it run once, with the option \
             \"unprobed\": \"once\".",
        );
        step.needed = Err(prober.script.place_step(index, error));
    }
    refuse_failed_steps(prober, &steps)
}
