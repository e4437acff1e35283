//! Going through a script under the lock: each step is probed once those before it have run, and is
//! run if it has work.

use std::ops::Range;

use super::MigrationLine;
use super::action::Action;
use super::look::{Look, ProbedStep};
use super::once::{self, Renewal, edits, growth};
use super::order::Neighbours;
use super::prober::Prober;
use super::rebuild;
use super::script::{Command, Step};
use super::seeds::SeedRun;
use super::survivors::SkippedWrite;
use crate::base::{Error, Finally, Kind, Result};
use crate::engine::migrations::SchemaStamp;
use crate::engine::{Sandbox, Scope};

pub struct Runner<'a> {
    prober: &'a Prober<'a>,
    lines: &'a mut [MigrationLine],
    look: Look<'a>,
    /// That of the schema which `look` has read.
    stamp: Option<SchemaStamp>,
    /// The writes skipped so far. A step can become needed, and so a threat to their sources, only once
    /// those before it have run.
    skipped: Vec<SkippedWrite>,
    /// Steps ahead that a DROP encloses, and that have had no work since anything last ran.
    idle_ahead: Range<usize>,
    /// The latest such step that had work.
    work_ahead: Option<usize>,
    renewal: Renewal,
    run: Run,
}

/// Numbers of steps, in order.
#[derive(Default)]
pub struct Run {
    pub ran: Vec<usize>,
    /// Those that are known to run once and have no record yet, whether they ran or were found done.
    pub once: Vec<usize>,
}

impl<'a> Runner<'a> {
    pub fn new(prober: &'a Prober<'a>, lines: &'a mut [MigrationLine]) -> Self {
        let look = prober.look();
        Self {
            prober,
            lines,
            look,
            stamp: None,
            skipped: Vec::new(),
            idle_ahead: 0..0,
            work_ahead: None,
            renewal: Renewal::default(),
            run: Run::default(),
        }
    }

    /// The step at which the work begins, if there is any. Nothing is run.
    pub fn find_work(&mut self) -> Result<Option<usize>> {
        let script = &*self.prober.script;
        let mut step = 0;
        while step < script.steps.len() {
            if let Some(run) = script.seed_run_at(step)
                && let Some(needed) = self.probe_run(run)?
            {
                if needed.contains(&true) {
                    return Ok(Some(step));
                }
                step = run.steps.end;
            } else if self.is_needed(step)? {
                return Ok(Some(step));
            } else {
                step += 1;
            }
        }
        Ok(None)
    }

    /// `first` is what [`Self::find_work`] gave.
    pub fn run_from(mut self, first: usize) -> Result<Run> {
        let db = self.prober.db;
        let script = &*self.prober.script;
        let mut restoring = Vec::new();
        for command in script.commands() {
            if let Action::WhileApplying(setting) = &command.action {
                restoring.extend(db.engine().restoring_statement(db, setting)?);
            }
        }
        let _restore = Finally(|| restoring.iter().for_each(|sql| drop(db.execute(sql, &[]))));

        for line in self.lines.iter_mut() {
            line.changes = Some(0);
        }
        self.renewal = Renewal::new(&self.prober.ledger, script);
        let mut step = 0;
        while step < script.steps.len() {
            if step >= first
                && let Some(run) = script.seed_run_at(step)
                && let Some(needed) = self.probe_run(run)?
            {
                self.run_seeds(run, &needed)?;
                step = run.steps.end;
                continue;
            }
            if step >= first && self.must_run(step)? {
                self.refuse_threat(step)?;
                self.run_needed(step)?;
            } else {
                self.pass_over(step)?;
            }
            step += 1;
        }
        Ok(self.run)
    }

    /// Ask it when the step's turn has come.
    fn must_run(&mut self, step: usize) -> Result<bool> {
        let Prober { ledger, script, .. } = self.prober;
        let is_needed = self.is_needed(step)?;
        let is_due = self.run.once.last() == Some(&step);
        if !is_needed || (is_due && self.is_done_already(step)?) {
            let runs_again = self.may_run_again(step) && self.afresh(|runner| runner.must_run_again(step))?;
            if is_due && !runs_again {
                once::note_marked(script, &[step], self.lines);
            }
            return Ok(runs_again);
        }
        if is_due {
            edits::refuse_edited_seed(ledger, script, step, &self.run.ran)?;
        }
        if let Some(drop) = edits::skipped_drop(ledger, script, step, &self.run.ran) {
            self.examine(step, |look, _| edits::refuse_taken_name(look, step, drop))?;
        }
        Ok(true)
    }

    /// Whether a step that runs once has done so, though the record doesn't have it under its name.
    fn is_done_already(&mut self, step: usize) -> Result<bool> {
        let Prober { ledger, script, .. } = self.prober;
        if ledger.former_name(script, step).is_some() {
            return Ok(true);
        }
        Ok(growth::may_have_lost_its_probe(script, step)
            && self.examine(step, |look, _| growth::is_done_already(look, step))?)
    }

    fn may_run_again(&self, step: usize) -> bool {
        !self.renewal.is_empty() && self.prober.ledger.has_had_its_run(&self.prober.script, step)
    }

    /// Call it inside a snapshot.
    fn must_run_again(&self, step: usize) -> Result<bool> {
        let other = self.look.for_step(step)?;
        self.renewal.must_run_again(other.as_ref().unwrap_or(&self.look), step)
    }

    /// Runs `body` with a look at the database as it is now, under the step's settings.
    fn examine<T>(&mut self, step: usize, body: impl FnOnce(&Look, &mut Renewal) -> Result<T>) -> Result<T> {
        self.afresh(|runner| {
            let other = runner.look.for_step(step)?;
            body(other.as_ref().unwrap_or(&runner.look), &mut runner.renewal)
        })
    }

    /// `needed` is what each had to do before any of them ran.
    fn run_seeds(&mut self, run: &SeedRun, needed: &[bool]) -> Result<()> {
        let idle = needed.iter().take_while(|is_needed| !**is_needed).count();
        for (step, was_needed) in run.steps.clone().zip(needed).skip(idle) {
            if run.only_adds {
                self.refuse_threat(step)?;
                let command = &self.prober.script.steps[step].commands[0];
                let changes = self.run_command(step, command)?;
                self.lines[command.statement].needed = changes > 0;
                if changes > 0 {
                    self.run.ran.push(step);
                }
            } else if *was_needed || self.is_needed(step)? {
                self.refuse_threat(step)?;
                self.run_needed(step)?;
            }
        }
        Ok(())
    }

    fn run_needed(&mut self, step: usize) -> Result<()> {
        self.prober.ledger.refuse_emptying(&self.prober.script, step)?;
        self.run.ran.push(step);
        for command in &self.prober.script.steps[step].commands {
            self.run_command(step, command)?;
            self.lines[command.statement].needed = true;
        }
        Ok(())
    }

    /// A setting holds for the rest of the script, even if its own step has no work.
    fn pass_over(&mut self, step: usize) -> Result<()> {
        for command in &self.prober.script.steps[step].commands {
            if matches!(command.action, Action::WhileApplying(_)) {
                self.run_command(step, command)?;
            }
        }
        Ok(())
    }

    fn run_command(&mut self, step: usize, command: &Command) -> Result<u64> {
        let script = &*self.prober.script;
        self.idle_ahead = 0..0;
        rebuild::refuse_cascade(&self.look.sandbox, script, step, command)
            .map_err(|error| script.place(command.statement, error))?;
        let changes_schema = command.action.made().is_some() || !command.action.removed().is_empty();
        if changes_schema && self.renewal.follows(step) {
            self.examine(step, |look, renewal| renewal.note_schema_change(look, command))
                .map_err(|error| script.place(command.statement, error))?;
        }
        let changes = self
            .execute_under_settings(&script.steps[step], command)
            .map_err(|error| script.place(command.statement, error))?;
        if !changes_schema && self.renewal.follows(step) {
            self.renewal.note_write(script.dialect, command, changes);
        }
        *self.lines[command.statement].changes.get_or_insert(0) += changes;
        Ok(changes)
    }

    fn execute_under_settings(&self, step: &Step, command: &Command) -> Result<u64> {
        let Prober { db, script, .. } = self.prober;
        let stretch = script.session.stretch_of(command.statement);
        let other = self.look.under(stretch)?;
        let sandbox = &other.as_ref().unwrap_or(&self.look).sandbox;
        let settings = script.session.in_force(stretch).for_statements(*db);
        settings.around(*db, &mut || self.execute(sandbox, step, command))
    }

    /// Returns the number of rows that it changed. Under an explicit probe it runs just as it is written.
    fn execute(&self, sandbox: &Sandbox, step: &Step, command: &Command) -> Result<u64> {
        let Prober { db, params, .. } = self.prober;
        let execute = |sql: &str| db.execute_by(sandbox.origin(), sql, params);
        let is_derived = step.explicit.is_none();
        match &command.action {
            Action::Rows(_) | Action::OpaqueRows(_) | Action::Opaque(_) => return execute(&command.sql),
            Action::Create { concurrently: true, .. } | Action::Drop { concurrently: true, .. } => {
                return Err(needs_no_transaction("CONCURRENTLY"));
            }
            Action::Copy(copy) => {
                let written = &self.prober.script.statements[command.statement];
                return copy.load(*db, sandbox.origin(), &written.sql, written.line);
            }
            Action::Set(_) | Action::PassedOver(_) => {}
            Action::Outside(what) => return Err(needs_no_transaction(what)),
            Action::Ignored | Action::ForeignKeys(_) => {}
            Action::Drop { tolerant_sql, .. } if is_derived => {
                execute(tolerant_sql)?;
            }
            Action::Create { object, .. } if is_derived => {
                for sql in db.engine().clear_failed_attempt(sandbox, object)? {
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

    /// Runs `body` under a new snapshot, having forgotten the schema if that has changed.
    fn afresh<T>(&mut self, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.prober.db.within(Scope::Snapshot, || {
            self.forget_changed_schema()?;
            body(self)
        })
    }

    fn forget_changed_schema(&mut self) -> Result<()> {
        let db = self.prober.db;
        let stamp = db.engine().schema_counter(db)?;
        if stamp.is_none() || stamp != self.stamp {
            self.look = self.prober.look();
            self.stamp = stamp;
        }
        Ok(())
    }

    fn probe_run(&mut self, run: &SeedRun) -> Result<Option<Vec<bool>>> {
        self.afresh(|runner| Ok(runner.look.probe_run(run)?.map(|probed| probed.needed)))
    }

    fn is_needed(&mut self, step: usize) -> Result<bool> {
        if self.prober.script.steps[step].switches_journal_mode() {
            return Ok(false);
        }
        if Neighbours::of(&self.prober.script, step).only_adds_a_name() {
            self.forget_changed_schema()?;
            let probed = self.look.without_sandboxes(|| self.look.probe(step))?;
            self.has_work(step, probed)
        } else {
            self.afresh(|runner| runner.has_work(step, runner.look.probe(step)?))
        }
    }

    fn has_work(&mut self, step: usize, probed: ProbedStep) -> Result<bool> {
        if probed.runs_once() && probed.is_needed() && self.run.once.last() != Some(&step) {
            self.run.once.push(step);
        }
        self.skipped.extend(probed.skipped.map(|write| *write));
        Ok(probed.needed? || self.any_has_work(probed.encloses.unwrap_or(0..0))?)
    }

    /// For the steps between a DROP and its CREATE. Many DROPs may enclose the same ones.
    fn any_has_work(&mut self, steps: Range<usize>) -> Result<bool> {
        if self.work_ahead.is_some_and(|step| steps.contains(&step)) {
            return Ok(true);
        }
        for step in steps {
            if self.idle_ahead.contains(&step) {
                continue;
            }
            if self.look.probe(step)?.needed.unwrap_or(true)
                || (self.may_run_again(step) && self.must_run_again(step)?)
            {
                self.work_ahead = Some(step);
                return Ok(true);
            }
            let start = if step == self.idle_ahead.end { self.idle_ahead.start } else { step };
            self.idle_ahead = start..step + 1;
        }
        Ok(false)
    }

    /// Fails if the step, which is about to run, could destroy what a skipped write would have saved.
    fn refuse_threat(&mut self, step: usize) -> Result<()> {
        self.skipped.retain(|write| !write.survivors.is_empty());
        if self.skipped.is_empty() {
            return Ok(());
        }
        self.afresh(|runner| {
            for write in &mut runner.skipped {
                if let Some(refusal) = runner.look.refusal(write, step)? {
                    return Err(refusal);
                }
            }
            Ok(())
        })
    }
}

fn needs_no_transaction(what: &str) -> Error {
    let message = format!("{what} can't run inside a transaction, and a function always has one");
    Error::new(Kind::Unsupported, message).hint(
        "Run that statement by itself, after dropping any invalid index of that name; \
         the script will then find it done.",
    )
}
