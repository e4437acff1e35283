//! One look at the database: deriving and asking steps' probes while the schema stays as it is.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use super::derive::Deriver;
use super::once::Standing;
use super::probe::Probe;
use super::prober::Prober;
use super::rows;
use super::script::Script;
use super::seeds::SeedRun;
use super::survivors::SkippedWrite;
use crate::base::time::Instant;
use crate::base::{Error, Finally, Kind, Result};
use crate::engine::migrations::{WriteSettings, WriteTarget};
use crate::engine::session::Context;
use crate::engine::{Master, Row, Sandbox};
use crate::sql::Relation;

/// Use it inside a snapshot. It remembers what it reads of the schema, so make a new one after a change.
pub struct Look<'a> {
    pub sandbox: Sandbox<'a>,
    pub script: &'a Script,
    prober: &'a Prober<'a>,
    targets: Rc<RefCell<Vec<KnownTarget>>>,
    /// Whether each function that was asked about is volatile.
    functions: Rc<RefCell<BTreeMap<String, bool>>>,
    /// Which of the script's settings it looks under. Names can mean other things under others.
    stretch: usize,
    guard: Rc<Cell<Guard>>,
}

/// What keeps a probe from changing anything.
#[derive(Clone, Copy, Default, PartialEq)]
enum Guard {
    #[default]
    OwnSandbox,
    /// It needs none of its own: one is open already, or it runs nothing of the user's.
    Provided,
    /// The same, after an error, which has spoiled the scope that is open.
    Spoiled,
}

struct KnownTarget {
    table: Relation,
    stretch: usize,
    replaces_rows: bool,
    target: Rc<WriteTarget>,
}

/// A script's writes come table by table, or go round a few.
const TARGETS_REMEMBERED: usize = 64;

/// What became of one step's probe.
pub struct ProbedStep {
    /// `None` if none could be derived, or if it wasn't kept.
    pub probe: Option<Box<Probe>>,
    pub needed: Result<bool>,
    /// If the step is a DROP, the steps between it and its CREATE. Likewise for a property that is set again.
    pub encloses: Option<Range<usize>>,
    /// Set if the step is a write that is done because its source is gone.
    pub skipped: Option<Box<SkippedWrite>>,
}

/// What the one probe of a run of seeds has found.
pub struct ProbedRun {
    pub probe: Probe,
    /// For each of its steps.
    pub needed: Vec<bool>,
}

impl ProbedStep {
    pub fn answered(needed: Result<bool>) -> Self {
        Self { probe: None, needed, encloses: None, skipped: None }
    }

    pub fn runs_once(&self) -> bool {
        matches!(self.probe.as_deref(), Some(Probe::Once(_)))
    }

    pub fn is_needed(&self) -> bool {
        matches!(self.needed, Ok(true))
    }
}

/// In its methods an outer error ends the whole attempt, and an inner one is one step's alone.
impl<'a> Look<'a> {
    pub fn new(sandbox: Sandbox<'a>, prober: &'a Prober<'a>) -> Self {
        let script = &*prober.script;
        Self {
            sandbox,
            script,
            prober,
            targets: Rc::default(),
            functions: Rc::default(),
            stretch: 0,
            guard: Rc::default(),
        }
    }

    /// The same look under the settings of that stretch of the script. `None` if it is under them already.
    pub fn under(&self, stretch: usize) -> Result<Option<Self>> {
        if stretch == self.stretch {
            return Ok(None);
        }
        let own_path = self.script.session.in_force(stretch).search_path(self.sandbox.db)?;
        let search_path = own_path.unwrap_or_else(|| self.sandbox.search_path.clone());
        let sandbox = Sandbox { search_path, master: Master::default(), ..self.sandbox };
        Ok(Some(Self {
            stretch,
            targets: self.targets.clone(),
            functions: self.functions.clone(),
            guard: self.guard.clone(),
            ..Self::new(sandbox, self.prober)
        }))
    }

    pub fn for_step(&self, step: usize) -> Result<Option<Self>> {
        self.under(self.script.session.stretch_of_step(&self.script.steps[step]))
    }

    pub fn in_sandbox<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.guard.get() != Guard::OwnSandbox {
            return body().inspect_err(|_| self.guard.set(Guard::Spoiled));
        }
        self.sandbox.enter(Context::at(Instant::now()), || {
            self.script.session.in_force(self.stretch).for_probes().set(self.sandbox.db)?;
            body()
        })
    }

    /// Runs `body` with no sandbox for each probe. On Postgres that is a subtransaction, whose end takes
    /// the longer the more tables the transaction has made.
    pub fn without_sandboxes<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        self.guard.set(Guard::Provided);
        let _restore = Finally(|| self.guard.set(Guard::OwnSandbox));
        body()
    }

    /// Probes steps that have the same settings in one sandbox, up to the first for which `is_last` holds.
    /// `None` if they must be probed one by one, as they are when anything is amiss.
    pub fn probe_together(
        &self,
        steps: Range<usize>,
        is_last: &dyn Fn(&ProbedStep) -> bool,
    ) -> Result<Option<Vec<ProbedStep>>> {
        if let Some(look) = self.for_step(steps.start)? {
            return look.probe_together(steps, is_last);
        }
        let probe_all = || {
            let mut probed = Vec::new();
            for step in steps {
                probed.push(self.probe(step)?);
                if self.guard.get() == Guard::Spoiled {
                    return Err(Error::internal("a probe has failed"));
                }
                if probed.last().is_some_and(is_last) {
                    break;
                }
            }
            Ok(probed)
        };
        match self.in_sandbox(|| self.without_sandboxes(probe_all)) {
            Err(error) if ends_the_attempt(&error) => Err(error),
            answer => Ok(answer.ok()),
        }
    }

    pub fn probe(&self, step: usize) -> Result<ProbedStep> {
        self.unless_it_runs_once(step, Self::ask)
    }

    /// Derives the step's probe without asking it, only to learn whether it has one.
    pub fn rehearse(&self, step: usize) -> Result<ProbedStep> {
        self.unless_it_runs_once(step, Self::derive_only)
    }

    fn unless_it_runs_once(
        &self,
        step: usize,
        probe: fn(&Self, usize) -> Result<ProbedStep>,
    ) -> Result<ProbedStep> {
        let ledger = &self.prober.ledger;
        let once = |needed| {
            let probe = ledger.name(self.script, step).map(|name| Box::new(Probe::Once(name)));
            ProbedStep { probe, ..ProbedStep::answered(needed) }
        };
        match ledger.standing(self.script, step) {
            Ok(Standing::Probed) => {}
            standing => return Ok(once(standing.map(|standing| standing == Standing::Due))),
        }
        let probed = probe(self.for_step(step)?.as_ref().unwrap_or(self), step)?;
        let is_missing = |error: &Error| matches!(error.kind, Kind::MissingTable | Kind::MissingColumn);
        // A step that is both probed and recorded is a write whose source the script has used up.
        if (probed.skipped.is_some() || probed.needed.as_ref().is_err_and(is_missing))
            && ledger.has(self.script, step)
        {
            return Ok(once(Ok(false)));
        }
        let has_none = probed.needed.as_ref().is_err_and(|error| error.kind == Kind::NeedsProbe);
        Ok(if has_none && ledger.name(self.script, step).is_some() { once(Ok(true)) } else { probed })
    }

    fn ask(&self, step: usize) -> Result<ProbedStep> {
        let deriver = Deriver { look: self, step };
        let mut probe = None;
        let answer = self.in_sandbox(|| {
            probe.insert(Box::new(deriver.derive()?)).ask(
                &self.sandbox,
                self.sandbox.origin(),
                &self.prober.params,
            )
        });
        match probe.as_deref() {
            Some(Probe::Noted(note)) => self.prober.notes.borrow_mut().insert(step, note.clone()),
            _ => self.prober.notes.borrow_mut().remove(&step),
        };
        let encloses = match probe.as_deref() {
            Some(Probe::Differs { between, .. }) => Some(between.clone()),
            Some(Probe::Properties { between, .. }) if !between.is_empty() => Some(between.clone()),
            _ => None,
        };
        let needed = match answer {
            Ok(needed) => Ok(needed),
            Err(error) if ends_the_attempt(&error) => return Err(error),
            // What is stored resolves, so a definition that doesn't yet is another one.
            Err(error) if encloses.is_some() && error.is_unresolved() => Ok(true),
            Err(error) if !matches!(error.kind, Kind::MissingTable | Kind::MissingColumn) => {
                Err(self.place(step, error))
            }
            Err(error) => match self.in_sandbox(|| deriver.skipped_write(&error))? {
                Some(write) => {
                    let probe = Some(Box::new(Probe::Never));
                    return Ok(ProbedStep {
                        probe,
                        needed: Ok(false),
                        encloses,
                        skipped: Some(Box::new(write)),
                    });
                }
                None => Err(self.place(step, error)),
            },
        };
        Ok(ProbedStep { probe, needed, encloses, skipped: None })
    }

    fn derive_only(&self, step: usize) -> Result<ProbedStep> {
        match self.in_sandbox(|| Deriver { look: self, step }.derive()) {
            Ok(_) => Ok(ProbedStep::answered(Ok(true))),
            Err(error) if ends_the_attempt(&error) => Err(error),
            Err(error) => Ok(ProbedStep::answered(Err(self.place(step, error)))),
        }
    }

    /// `None` if its steps must be probed one by one, as they are when anything is amiss.
    pub fn probe_run(&self, run: &SeedRun) -> Result<Option<ProbedRun>> {
        if let Some(look) = self.for_step(run.steps.start)? {
            return look.probe_run(run);
        }
        let ledger = &self.prober.ledger;
        if run.steps.clone().any(|step| ledger.has(self.script, step))
            || ledger.standing(self.script, run.steps.start)? != Standing::Probed
        {
            return Ok(None);
        }
        let answer = self.in_sandbox(|| {
            let Some(sql) = rows::derive_for_run(&Deriver { look: self, step: run.steps.start }, run)? else {
                return Ok(None);
            };
            let mut needed = vec![false; run.steps.len()];
            self.sandbox.db.run(self.sandbox.origin(), &sql, &self.prober.params, &mut |row: &dyn Row| {
                let place = row.get(0)?.as_int().and_then(|number| needed.get_mut(number as usize));
                *place.ok_or_else(|| Error::internal("a probe has found a row that its seed lacks"))? = true;
                Ok(())
            })?;
            Ok(Some(ProbedRun { probe: Probe::any_row(sql), needed }))
        });
        match answer {
            Err(error) if ends_the_attempt(&error) => Err(error),
            // The answer will come, so its steps needn't ask one by one meanwhile.
            Err(error) if error.kind == Kind::Deferred => {
                Ok(Some(ProbedRun { probe: Probe::Never, needed: vec![false; run.steps.len()] }))
            }
            answer => Ok(answer.unwrap_or(None)),
        }
    }

    /// Why the step `later` must not run after `write` was skipped, if there is a reason.
    pub fn refusal(&self, write: &mut SkippedWrite, later: usize) -> Result<Option<Error>> {
        if write.survivors.is_empty() {
            return Ok(None);
        }
        if let Some(look) = self.for_step(later)? {
            return look.refusal(write, later);
        }
        let threat = match self.in_sandbox(|| write.first_threat(&self.sandbox, self.script, later)) {
            Ok(threat) => threat,
            Err(error) if ends_the_attempt(&error) => return Err(error),
            // What can't be examined may do anything.
            Err(_) => self.script.steps[later].commands.first().map(|command| command.statement),
        };
        Ok(threat.map(|statement| write.refusal(self.script, statement)))
    }

    /// The table that a write to this name reaches. Call it inside the sandbox.
    pub fn write_target(&self, table: &Relation, replaces_rows: bool) -> Result<Option<Rc<WriteTarget>>> {
        let mut targets = self.targets.borrow_mut();
        let is_it = |known: &&KnownTarget| {
            known.table == *table && known.stretch == self.stretch && known.replaces_rows == replaces_rows
        };
        if let Some(known) = targets.iter().rfind(is_it) {
            return Ok(Some(known.target.clone()));
        }
        let settings = WriteSettings { replaces_rows, ..self.script.settings };
        let target = self.sandbox.db.engine().write_target(&self.sandbox, table, settings)?.map(Rc::new);
        if let Some(target) = &target {
            if targets.len() == TARGETS_REMEMBERED {
                targets.remove(0);
            }
            targets.push(KnownTarget {
                table: table.clone(),
                stretch: self.stretch,
                replaces_rows,
                target: target.clone(),
            });
        }
        Ok(target)
    }

    /// Those of the functions with these names that are volatile.
    pub fn volatile_functions(&self, mut names: BTreeSet<String>) -> Result<BTreeSet<String>> {
        let db = self.sandbox.db;
        let mut known = self.functions.borrow_mut();
        if names.iter().any(|name| !known.contains_key(name)) {
            let volatile = db.engine().volatile_functions(db, &names)?;
            known.extend(names.iter().map(|name| (name.clone(), volatile.contains(name))));
        }
        names.retain(|name| known[name]);
        Ok(names)
    }

    fn place(&self, step: usize, error: Error) -> Error {
        self.script.place_step(step, self.sandbox.db.name_schema_race(error))
    }
}

pub fn ends_the_attempt(error: &Error) -> bool {
    error.fatal || error.is_contention()
}
