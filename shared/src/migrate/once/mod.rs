//! Statements that run once in a database's life: those that the script names, and under the option
//! `unprobed` those that no probe can decide.

mod identity;
mod settling;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;

use identity::Identities;
pub use identity::UNNAMED;
pub use settling::never_settles;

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
        }
    }

    /// Call it inside a snapshot, before asking about any step, and again once the lock is held.
    pub fn read(&self, connection: &Connection) -> Result<()> {
        if self.is_used {
            self.recorded.replace(connection.recorded_statements()?);
        }
        Ok(())
    }

    fn identities(&self, script: &Script) -> &Identities {
        self.identities.get_or_init(|| {
            if self.takes_unprobed { Identities::of_all_steps(script) } else { Identities::of_named_steps() }
        })
    }

    /// `None` if the step can't run once.
    pub fn name(&self, script: &Script, step: usize) -> Option<String> {
        if self.is_used { self.identities(script).name(script, step) } else { None }
    }

    pub fn standing(&self, script: &Script, step: usize) -> Result<Standing> {
        let Some(name) = self.name(script, step) else { return Ok(Standing::Probed) };
        match self.recorded.borrow().get(&name) {
            Some(record) if !record.is_superseded => Ok(Standing::Done),
            Some(_) if self.marks_applied => Ok(Standing::Due),
            Some(_) => Err(script.place_step(step, superseded())),
            None if script.steps[step].explicit.is_some() || never_settles(script, step)? => {
                Ok(Standing::Due)
            }
            None => Ok(Standing::Probed),
        }
    }

    /// Whether the record has the step, in any state.
    pub fn has(&self, script: &Script, step: usize) -> bool {
        self.name(script, step).is_some_and(|name| self.recorded.borrow().contains_key(&name))
    }

    /// Call it under the lock.
    pub fn record(&self, connection: &Connection, script: &Script, steps: &[usize]) -> Result<()> {
        if steps.is_empty() {
            return Ok(());
        }
        let kin = self.identities(script).kin(script).stored();
        let applied_at = Instant::now();
        let mut rows = Vec::new();
        for step in steps {
            let name = self.name(script, *step).ok_or_else(|| Error::internal("a step has no name"))?;
            let sha256 = identity::sha256(script, *step);
            let record =
                RecordedStatement { revision: 0, sha256, applied_at, kin: kin.clone(), is_superseded: false };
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
        let mut absent = self.recorded.borrow().clone();
        for name in (0..script.steps.len()).filter_map(|step| self.name(script, step)) {
            absent.remove(&name);
        }
        absent.retain(|name, record| name.starts_with(UNNAMED) && !record.is_superseded);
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
    let mut later_actions = script.steps[step + 1..].iter().flat_map(|later| &later.commands);
    if matches!(write.change, Change::Delete { .. })
        && later_actions
            .any(|later| matches!(later.action, Action::OpaqueRows(_) | Action::Opaque(_) | Action::Copy(_)))
    {
        return Ok(true);
    }
    settling::any_later_write(script, step, &|later| {
        let are_both_seeds = fills(&write, &table) && fills(later, &table);
        may_be_same(&later.table.relation(), &table) && !are_both_seeds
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
