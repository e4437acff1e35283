//! Applying a script: take the lock, probe again, run what is needed, and prove that it converged.

use super::action::Action;
use super::foreign_keys::{Enforcement, Violations};
use super::prober::Prober;
use super::required::refuse_failing_checks;
use super::script::{Command, Step};
use super::{MigrationLine, MigrationOptions, MigrationStatus};
use crate::base::{Error, Finally, Kind, Result};
use crate::engine::locks::JournalMode;
use crate::engine::{Row, Scope};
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
        script.steps.iter().zip(needed).any(|(step, needed)| *needed && !switches_journal_mode(step));
    if !needs_transaction {
        let switched = switch_journal_modes(store, prober, needed, options)?;
        return Ok((status(switched.contains(&true)), script.lines(&switched)));
    }
    // This can refuse the script, so it comes before the switch, which is never rolled back.
    let enforcement = Enforcement::of(db, script)?;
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

fn switches_journal_mode(step: &Step) -> bool {
    step.derived().is_some_and(|command| matches!(command.action, Action::JournalMode { .. }))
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
    if !prober.survey(store)?.contains(&true) {
        return Ok(false);
    }
    refuse_failing_checks(store, options)?;
    let violations_before = if enforcement.is_unguarded { Some(Violations::find(db)?) } else { None };
    run_steps(store, prober, lines)?;
    if let Some(before) = violations_before {
        before.refuse_new(db)?;
    }
    refuse_divergence(store, prober)?;
    Ok(true)
}

fn run_steps(store: &Store, prober: &Prober, lines: &mut [MigrationLine]) -> Result<()> {
    let db = store.db();
    let script = &*prober.script;
    let mut restoring = Vec::new();
    for command in script.commands() {
        if let Action::WhileApplying(setting) = &command.action {
            restoring.extend(db.engine().restoring_statement(db, setting)?);
        }
    }
    let _restore = Finally(|| restoring.iter().for_each(|sql| drop(db.execute(sql, &[]))));

    for line in lines.iter_mut() {
        line.changes = Some(0);
    }
    let mut skipped = Vec::new();
    for (index, step) in script.steps.iter().enumerate() {
        let is_needed = !switches_journal_mode(step) && prober.is_needed(store, index, &mut skipped)?;
        for command in &step.commands {
            if !is_needed && !matches!(command.action, Action::WhileApplying(_)) {
                continue;
            }
            let changes =
                run(store, prober, step, command).map_err(|error| script.place(command.statement, error))?;
            let line = &mut lines[command.statement];
            line.needed |= is_needed;
            *line.changes.get_or_insert(0) += changes;
        }
    }
    Ok(())
}

/// Returns the number of rows that it changed. Under an explicit probe it runs just as it is written.
fn run(store: &Store, prober: &Prober, step: &Step, command: &Command) -> Result<u64> {
    let db = store.db();
    let sandbox = prober.sandbox(store);
    let execute = |sql: &str| db.run(sandbox.origin(), sql, &prober.params, &mut |_: &dyn Row| Ok(()));
    let is_derived = step.explicit.is_none();
    match &command.action {
        Action::Rows(_) | Action::OpaqueRows(_) | Action::Opaque(_) => return execute(&command.sql),
        Action::Create { concurrently: true, .. } | Action::Drop { concurrently: true, .. } => {
            return Err(needs_no_transaction("CONCURRENTLY"));
        }
        Action::Outside(what) => return Err(needs_no_transaction(what)),
        Action::Ignored | Action::ForeignKeys(_) => {}
        Action::Drop { tolerant_sql, .. } if is_derived => {
            execute(tolerant_sql)?;
        }
        Action::Create { object, .. } if is_derived => {
            for sql in db.engine().clear_failed_attempt(&sandbox, object)? {
                execute(&sql)?;
            }
            execute(&command.sql)?;
        }
        _ => {
            execute(&command.sql)?;
        }
    }
    Ok(0)
}

fn needs_no_transaction(what: &str) -> Error {
    let message = format!("{what} can't run inside a transaction, and a function always has one");
    Error::new(Kind::Unsupported, message).hint(
        "Run that statement by itself, after dropping any invalid index of that name; \
         the script will then find it done.",
    )
}

fn refuse_divergence(store: &Store, prober: &Prober) -> Result<()> {
    let steps = store.db().within(Scope::Snapshot, || prober.examine(store))?;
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
