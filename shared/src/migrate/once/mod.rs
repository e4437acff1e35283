//! Statements that run once in a database's life: those that the script names, and under the option
//! `unprobed` those that no probe can decide.

pub mod edits;
mod gist;
pub mod growth;
mod heirs;
mod identity;
mod renewal;
mod settling;
mod writes;

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

pub use identity::UNNAMED;
use identity::{Identities, Remarks};
pub use renewal::Renewal;
pub use settling::never_settles;
pub use writes::Writes;

use super::action::Action;
use super::options::Unprobed;
use super::script::{Explicit, Script};
use super::{MigrationLine, MigrationOptions};
use crate::base::time::Instant;
use crate::base::{Error, Kind, Result};
use crate::engine::migrations::may_be_same;
use crate::sql::Relation;
use crate::sql::ast::{Change, Write};
use crate::store::{Connection, RecordedStatement, RecordedStatements};

/// What the record says of a step.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    /// Its probe decides.
    Probed,
    /// It runs once, and has yet to.
    Due,
    Done,
}

/// A script's steps, held against the database's record.
pub struct Ledger {
    pub takes_unprobed: bool,
    /// Whether any step can run once. If none can, the record is never read.
    pub is_used: bool,
    marks_applied: bool,
    identities: OnceCell<Identities>,
    recorded: RefCell<RecordedStatements>,
    /// Emptied whenever `recorded` changes.
    findings: RefCell<Findings>,
}

/// What comes of holding the whole record against the whole script. Each is worked out when it is needed.
#[derive(Default)]
struct Findings {
    heirs: OnceCell<BTreeMap<usize, String>>,
    /// The digests of the tables written by statements that only an earlier version of the script has.
    /// `None` stands for any table.
    writes_left_out: OnceCell<BTreeSet<Option<String>>>,
}

impl Ledger {
    pub fn new(script: &Script, options: &MigrationOptions) -> Self {
        let takes_unprobed = options.unprobed == Unprobed::Once;
        let has_named_step = script.steps.iter().any(|step| matches!(step.explicit, Some(Explicit::Once(_))));
        Self {
            takes_unprobed,
            is_used: takes_unprobed || has_named_step,
            marks_applied: options.mark_applied,
            identities: OnceCell::new(),
            recorded: RefCell::default(),
            findings: RefCell::default(),
        }
    }

    /// Call it inside a snapshot, before asking about any step, and again once the lock is held.
    pub fn read(&self, connection: &Connection) -> Result<()> {
        if self.is_used {
            self.recorded.replace(connection.recorded_statements()?);
            self.findings.take();
        }
        Ok(())
    }

    fn identities(&self, script: &Script) -> &Identities {
        self.identities.get_or_init(|| Identities::of_all_steps(script))
    }

    /// `None` if the step can't run once.
    pub fn name(&self, script: &Script, step: usize) -> Option<String> {
        match &script.steps[step].explicit {
            Some(Explicit::Once(name)) => Some(name.clone()),
            None if self.takes_unprobed => self.identities(script).name_by_text(script, step),
            _ => None,
        }
    }

    pub fn standing(&self, script: &Script, step: usize) -> Result<Standing> {
        let Some(name) = self.name(script, step) else { return Ok(Standing::Probed) };
        let is_named = script.steps[step].explicit.is_some();
        let has_changed =
            |record: &RecordedStatement| is_named && record.sha256 != identity::sha256(script, step);
        match self.recorded.borrow().get(&name) {
            Some(record) if Remarks::read(&record.kin).is_spent => Ok(Standing::Probed),
            Some(record) if self.marks_applied && (record.is_superseded || has_changed(record)) => {
                Ok(Standing::Due)
            }
            Some(record) if record.is_superseded => Err(script.place_step(step, superseded())),
            Some(_) => Ok(Standing::Done),
            None if is_named || self.former_name(script, step).is_some() || never_settles(script, step)? => {
                Ok(Standing::Due)
            }
            None => Ok(Standing::Probed),
        }
    }

    /// The name under which the step has run, if it has yet to be recorded under its new one.
    pub fn former_name(&self, script: &Script, step: usize) -> Option<String> {
        let findings = self.findings.borrow();
        findings.heirs.get_or_init(|| heirs::find(self, script, &self.recorded.borrow())).get(&step).cloned()
    }

    /// Whether the record has the step, in any state.
    pub fn has(&self, script: &Script, step: usize) -> bool {
        self.name(script, step).is_some_and(|name| {
            self.recorded.borrow().contains_key(&name) || self.former_name(script, step).is_some()
        })
    }

    /// The same, for a step that has no name of the script's.
    pub fn has_had_its_run(&self, script: &Script, step: usize) -> bool {
        script.steps[step].explicit.is_none() && self.has(script, step)
    }

    /// The records of unnamed statements that still stand, and that this script lacks.
    fn absent(&self, script: &Script) -> RecordedStatements {
        let mut absent = self.recorded.borrow().clone();
        for step in 0..script.steps.len() {
            if let Some(name) = self.identities(script).name_by_text(script, step) {
                absent.remove(&name);
            }
        }
        absent.retain(|name, record| name.starts_with(UNNAMED) && !record.is_superseded);
        absent
    }

    /// Whether an earlier version of the script has run a write that this one lacks, to this table or to any.
    fn has_left_out_a_write(&self, script: &Script, table: Option<&Relation>) -> bool {
        let findings = self.findings.borrow();
        let tables = findings.writes_left_out.get_or_init(|| {
            let kin = self.identities(script).kin(script);
            let mut tables = BTreeSet::new();
            for (name, record) in self.absent(script) {
                if kin.is_version_of(&name, &record.kin, &BTreeSet::new()) {
                    tables.insert(Remarks::read(&record.kin).writes.map(String::from));
                }
            }
            tables
        });
        match table {
            Some(_) => tables.contains(&None) || tables.contains(&Some(identity::table_digest(table))),
            None => !tables.is_empty(),
        }
    }

    /// Call it under the lock.
    pub fn record(&self, connection: &Connection, script: &Script, steps: &[usize]) -> Result<()> {
        self.record_as(connection, script, steps, false)
    }

    /// For writes that were done when this run removed a source of theirs. A later release may then remove
    /// the others. They keep their probes, so that a source which comes back is copied before it goes again.
    pub fn record_spent(&self, connection: &Connection, script: &Script, steps: &[usize]) -> Result<()> {
        self.record_as(connection, script, steps, true)
    }

    fn record_as(
        &self,
        connection: &Connection,
        script: &Script,
        steps: &[usize],
        is_spent: bool,
    ) -> Result<()> {
        if steps.is_empty() {
            return Ok(());
        }
        let kin = if self.takes_unprobed {
            self.identities(script).kin(script).stored()
        } else {
            Identities::of_no_steps().kin(script).stored()
        };
        let applied_at = Instant::now();
        let mut rows = Vec::new();
        for step in steps {
            let name = self.name(script, *step).ok_or_else(|| Error::internal("a step has no name"))?;
            let sha256 = identity::sha256(script, *step);
            let command = script.steps[*step].derived();
            let table = command.and_then(|command| gist::written_table(script.dialect, command));
            let writes = identity::table_digest(table.as_ref());
            let was = self.former_name(script, *step);
            let kin = Remarks { writes: Some(&writes), was: was.as_deref(), is_spent }.after(&kin);
            let record = RecordedStatement { revision: 0, sha256, applied_at, kin, is_superseded: false };
            rows.push((name, record));
        }
        self.store(connection, rows)
    }

    /// Notes which statements of the script's earlier versions this one has replaced, so that none of
    /// them can come back and pass for done. `ran` are the steps that have just run.
    pub fn supersede(&self, connection: &Connection, script: &Script, ran: &[usize]) -> Result<()> {
        let only_adds = |step: &usize| {
            let action = script.steps[*step].derived().map(|command| &command.action);
            matches!(action, Some(Action::Create { replace: false, .. })) && !self.has(script, *step)
        };
        if !self.takes_unprobed || ran.iter().all(only_adds) {
            return Ok(());
        }
        let absent = self.absent(script);
        if absent.is_empty() {
            return Ok(());
        }
        let kin = self.identities(script).kin(script);
        let shapes: BTreeSet<_> =
            ran.iter().map(|step| identity::shape(script, &mut [*step].into_iter())).collect();
        let mut rows = Vec::new();
        for (name, record) in absent {
            if kin.is_version_of(&name, &record.kin, &shapes) {
                rows.push((name, RecordedStatement { is_superseded: true, ..record }));
            }
        }
        self.store(connection, rows)
    }

    fn store(&self, connection: &Connection, mut rows: Vec<(String, RecordedStatement)>) -> Result<()> {
        let mut recorded = self.recorded.borrow_mut();
        for (name, record) in &mut rows {
            record.revision = recorded.get(name).map_or(1, |older| older.revision.saturating_add(1));
        }
        connection.record_statements(&rows)?;
        recorded.extend(rows);
        self.findings.take();
        Ok(())
    }

    /// Fails if the step, which is about to run, empties a table that an INSERT has already filled for good.
    pub fn refuse_emptying(&self, script: &Script, step: usize) -> Result<()> {
        let Some(command) = script.steps[step].derived().filter(|_| self.takes_unprobed) else {
            return Ok(());
        };
        let Action::Rows(tree) = &command.action else { return Ok(()) };
        let write = tree.get(script.dialect, &command.sql)?;
        if !matches!(write.change, Change::Delete { filter: None, .. }) {
            return Ok(());
        }
        for later in (step + 1..script.steps.len()).filter(|later| self.has(script, *later)) {
            let Some(other) = script.steps[later].derived() else { continue };
            let is_filled = match &other.action {
                Action::Rows(tree) => fills(&*tree.get(script.dialect, &other.sql)?, &write.table.relation()),
                Action::Copy(copy) => may_be_same(copy.table(), &write.table.relation()),
                _ => false,
            };
            if is_filled {
                let message = format!(
                    "it would delete the rows of statement {}, which has had its one run",
                    other.statement + 1
                );
                let hint = "Put the two between BEGIN and COMMIT, under one \"-- canary:once NAME\".";
                return Err(script.place_step(step, Error::new(Kind::NeedsProbe, message).hint(hint)));
            }
        }
        Ok(())
    }

    /// Says which named statements are no longer what they were when they ran.
    pub fn note_changes(&self, script: &Script, lines: &mut [MigrationLine]) {
        for (step, own) in script.steps.iter().enumerate() {
            if let Some(Explicit::Once(name)) = &own.explicit
                && let Some(record) = self.recorded.borrow().get(name)
                && record.sha256 != identity::sha256(script, step)
            {
                for command in &own.commands {
                    lines[command.statement].note = Some(format!(
                        "its text has changed since it ran as {name:?}; it runs again only under a new name"
                    ));
                }
            }
        }
    }
}

pub fn note_marked(script: &Script, marked: &[usize], lines: &mut [MigrationLine]) {
    for command in marked.iter().flat_map(|step| &script.steps[*step].commands) {
        lines[command.statement].note = Some("recorded as applied, and not run".into());
    }
}

fn fills(write: &Write, table: &Relation) -> bool {
    matches!(write.change, Change::Insert(_)) && may_be_same(&write.table.relation(), table)
}

/// Whether a write may have work only because a later step writes the same table, as the DELETE
/// before a seed has.
pub fn may_be_undone(script: &Script, step: usize) -> Result<bool> {
    let Some(command) = script.steps[step].derived() else { return Ok(false) };
    let Action::Rows(tree) = &command.action else { return Ok(false) };
    let write = tree.get(script.dialect, &command.sql)?;
    let table = write.table.relation();
    let writes = Writes::of(script)?;
    Ok(match write.change {
        // Seeds don't undo each other.
        Change::Insert(_) => writes.changes_after(step, &table),
        Change::Delete { .. } if writes.has_unread_after(step) => true,
        _ => writes.changes_after(step, &table) || writes.inserts_after(step, &table),
    })
}

fn superseded() -> Error {
    let message = "it has had its one run, but a version of the script without it has been applied since, \
                   so its work may be gone";
    Error::new(Kind::NeedsProbe, message).hint(
        "To run it again, put a line \"-- canary:once NAME\" above it. \
         If its work still stands, call with the option `mark_applied`.",
    )
}
