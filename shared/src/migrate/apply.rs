//! Applying a script: take the lock, probe again, run what is needed, and prove that it converged.

use super::action::Action;
use super::foreign_keys::{Enforcement, Violations};
use super::object::{Catalog, Class};
use super::prober::Prober;
use super::script::Command;
use super::{MigrationLine, MigrationOptions, MigrationStatus};
use crate::base::Finally;
use crate::base::{Dialect, Error, Kind, Result};
use crate::checks::{self, Evaluator, Purpose};
use crate::engine::locks::JournalMode;
use crate::engine::{Backend, Row, Scope};
use crate::store::{Store, flag, int, text};

/// "canary" in ASCII. One migration at a time runs in a Postgres database.
pub(super) const ADVISORY_LOCK: i64 = 0x6361_6e61_7279;

pub(super) fn apply(
    store: &mut Store,
    prober: &Prober,
    needed: &[bool],
    options: &MigrationOptions,
) -> Result<(MigrationStatus, Vec<MigrationLine>)> {
    let (db, script, timeout) = (store.db, &*prober.script, options.lock_timeout());
    if script.statements.is_empty() {
        return Err(Error::input("the probe found work, but there is no script to apply"));
    }
    db.retry_on_busy(timeout, || require(store, prober, options))?;
    let is_journal = |step: usize| {
        script.steps[step].derived().is_some_and(|command| matches!(command.action, Action::JournalMode(..)))
    };
    let (journal_steps, others): (Vec<_>, Vec<_>) =
        (0..needed.len()).filter(|step| needed[*step]).partition(|step| is_journal(*step));
    let enforcement = if others.is_empty() { Enforcement::default() } else { Enforcement::of(db, script)? };
    let mut switched = vec![false; needed.len()];
    for step in journal_steps {
        if let Action::JournalMode(schema, mode) = &script.steps[step].commands[0].action {
            switched[step] = db
                .engine()
                .switch_journal_mode(db, schema, JournalMode::named(mode)?, timeout)
                .map_err(|error| script.place_step(step, error))?;
        }
    }
    if others.is_empty() {
        return Ok((
            if switched.contains(&true) { MigrationStatus::Applied } else { MigrationStatus::UpToDate },
            script.lines(&switched),
        ));
    }

    let enforce = |on| match db.backend() {
        Backend::Sqlite(sqlite) => Some(sqlite.enforce_foreign_keys(on)),
        Backend::Postgres(_) => None,
    };
    let before = enforcement.wanted.and_then(enforce);
    let _restore = Finally(|| _ = before.and_then(enforce));
    let mut report = script.lines(&switched);
    let applied = db.retry_on_busy(timeout, || {
        report = script.lines(&switched);
        db.within(Scope::Write { eager: true }, || {
            lock(store)?;
            if !prober.survey(store)?.contains(&true) {
                return Ok(false);
            }
            require(store, prober, options)?;
            let violations = enforcement.is_unguarded.then(|| Violations::find(db)).transpose()?;
            run_steps(store, prober, &mut report)?;
            violations.map_or(Ok(()), |before| before.refuse_new(db))?;
            refuse_divergence(store, prober).map(|()| true)
        })
    })?;
    Ok((if applied { MigrationStatus::Applied } else { MigrationStatus::UpToDate }, report))
}

/// SQLite has its write lock already.
fn lock(store: &Store) -> Result<()> {
    let db = store.db;
    if db.dialect() == Dialect::Sqlite {
        return Ok(());
    }
    let state = db.rows("SELECT current_setting('transaction_read_only') = 'on', current_setting('transaction_isolation') NOT LIKE 'read%'", &[])?;
    if flag(&state[0][0]) {
        return Err(Error::new(Kind::ReadOnly, "the transaction is read-only"));
    }
    if flag(&state[0][1]) {
        let message = "this transaction's snapshot predates the migration lock, so it could miss a migration that has just finished";
        return Err(Error::new(Kind::Unsupported, message)
            .hint("Apply it after BEGIN ISOLATION LEVEL READ COMMITTED."));
    }
    db.execute("SELECT pg_advisory_xact_lock($1)", &[ADVISORY_LOCK.into()]).map(drop)
}

fn require(store: &mut Store, prober: &Prober, options: &MigrationOptions) -> Result<()> {
    if options.require.is_empty() {
        return Ok(());
    }
    let plain = checks::Options::default();
    let panel = store.read(|store| {
        Evaluator::new(store, prober.session, &plain)
            .panel(checks::select(store, Some(&options.require))?, Purpose::Verdict)
    })?;
    match panel.verdicts().iter().find(|verdict| verdict.status != checks::Status::Pass) {
        Some(verdict) => Err(Error::new(
            Kind::Assertion,
            format!("a required check does not pass, so nothing was changed: {}", verdict.summary()),
        )),
        None => Ok(()),
    }
}

fn run_steps(store: &Store, prober: &Prober, report: &mut [MigrationLine]) -> Result<()> {
    let (db, script) = (store.db, &*prober.script);
    let mut settings = Vec::new();
    for command in script.commands() {
        if let Action::WhileApplying(name) = &command.action {
            let value = db.rows(&format!("PRAGMA {name}"), &[])?.first().map_or(0, |row| int(&row[0]));
            // Turning this one off would forget the violations that it has deferred; COMMIT resets it.
            settings.extend((name != "defer_foreign_keys").then(|| format!("PRAGMA {name} = {value}")));
        }
    }
    let _restore = Finally(|| settings.iter().for_each(|sql| drop(db.execute(sql, &[]))));

    for (index, step) in script.steps.iter().enumerate() {
        let needed = !matches!(step.derived(), Some(Command { action: Action::JournalMode(..), .. }))
            && prober.is_needed(store, index)?;
        for command in step
            .commands
            .iter()
            .filter(|command| needed || matches!(command.action, Action::WhileApplying(_)))
        {
            let changes = run(store, prober, command, step.explicit.is_some())
                .map_err(|error| script.place(command.statement, error))?;
            let line = &mut report[command.statement];
            (line.needed, line.changes) = (line.needed || needed, Some(line.changes.unwrap_or(0) + changes));
        }
    }
    report.iter_mut().for_each(|line| line.changes = line.changes.or(Some(0)));
    Ok(())
}

fn refuse_divergence(store: &Store, prober: &Prober) -> Result<()> {
    let (db, script) = (store.db, &*prober.script);
    let again = db.within(Scope::Snapshot, || prober.examine(store))?;
    for (step, finding) in again.into_iter().enumerate() {
        if finding.needed? {
            let message = "the migration doesn't converge: its probe still says \"needed\" after it has run, so it would take the lock at every start";
            return Err(script.place_step(step, Error::new(Kind::NeedsProbe, message).hint("It was rolled back. See that the statement is idempotent and that no later one undoes it, or give it a probe that its work turns false.")));
        }
    }
    Ok(())
}

fn run(store: &Store, prober: &Prober, command: &Command, explicit: bool) -> Result<u64> {
    let (db, sandbox) = (store.db, prober.sandbox(store));
    let execute = |sql: &str| db.run(sandbox.origin(), sql, &prober.params, &mut |_: &dyn Row| Ok(()));
    let outside = |what: &str| {
        Error::new(Kind::Unsupported, format!("{what} can't run inside a transaction, and a function always has one"))
            .hint("Run that statement by itself, after dropping any invalid index of that name; the script will then find it done.")
    };
    match &command.action {
        Action::Create { concurrently: true, .. } | Action::Drop { concurrently: true, .. } => {
            Err(outside("CONCURRENTLY"))
        }
        Action::Outside(what) => Err(outside(what)),
        Action::Ignored | Action::ForeignKeys(_) => Ok(0),
        Action::Rows => execute(&command.sql),
        Action::Drop { again, .. } if !explicit => execute(again).map(|_| 0),
        Action::Create { object, .. }
            if !explicit && db.postgres().is_some() && matches!(object.class, Class::Index { .. }) =>
        {
            // What a failed build left behind would make IF NOT EXISTS skip this one.
            let found = Catalog { dialect: Dialect::Postgres, attached: &[] }.invalid_index(object);
            for row in db.rows_by(sandbox.origin(), &found, &[])? {
                execute(&format!("DROP INDEX {}", text(&row[0])))?;
            }
            execute(&command.sql).map(|_| 0)
        }
        _ => execute(&command.sql).map(|_| 0),
    }
}
