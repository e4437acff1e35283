//! The sources that a skipped write still has, and whether a later step could destroy what they hold.
//!
//! A write that has lost one source is skipped, so nothing copies the rows of its other sources.
//! That is harmless only while no later step that has work to do can change them.
//!
//! A step that comes after the lost source's removal is usually one that a later release has added,
//! long after the write ran. There, only the loss of a whole source is refused.

use super::action::Action;
use super::script::{Command, Script};
use crate::base::{Error, Result};
use crate::engine::Sandbox;
use crate::engine::migrations::{Hook, ObjectClass, SchemaObject, may_be_same};
use crate::sql::Relation;
use crate::sql::ast::{
    Assignment, Change, CommonTableBody, Event, OnConflict, Property, Setting, Target, Write,
};

/// A relation that exists, and that a skipped write would have read.
#[derive(Clone)]
pub struct Survivor {
    pub relation: Relation,
    /// The columns that are read; `None` for all of them.
    pub columns: Option<Vec<String>>,
    /// The write reads only the rows that it changes, so a row that is deleted needs it no longer.
    pub is_changed_in_place: bool,
    /// The script has since put another table in its place.
    pub is_rebuilt: bool,
}

/// A write that counts as done because the script has removed a source of it.
pub struct SkippedWrite {
    pub step: usize,
    /// The step that removes the source which it misses.
    pub removed_by: usize,
    /// The failure of its probe, which names what is missing.
    pub missing: Error,
    pub survivors: Vec<Survivor>,
}

impl Survivor {
    fn reads(&self, column: &str) -> bool {
        self.columns.as_ref().is_none_or(|names| names.iter().any(|name| name == column))
    }
}

/// Adds the relations that hold the survivors' rows, through any number of views.
pub fn with_those_behind(sandbox: &Sandbox, mut survivors: Vec<Survivor>) -> Result<Vec<Survivor>> {
    let named = survivors.iter().map(|survivor| survivor.relation.clone()).collect();
    for relation in reachable(named, &|relation| sandbox.db.engine().relations_behind(sandbox, relation))? {
        survivors.push(Survivor { relation, columns: None, is_changed_in_place: false, is_rebuilt: false });
    }
    Ok(survivors)
}

/// The relations that `next` leads to from the `unvisited`, in one move or more.
fn reachable(
    mut unvisited: Vec<Relation>,
    next: &dyn Fn(&Relation) -> Result<Vec<Relation>>,
) -> Result<Vec<Relation>> {
    let mut found = Vec::new();
    while let Some(relation) = unvisited.pop() {
        for other in next(&relation)? {
            if !found.contains(&other) {
                found.push(other.clone());
                unvisited.push(other);
            }
        }
    }
    Ok(found)
}

impl SkippedWrite {
    /// The first statement of a later, needed step that could destroy what a survivor holds.
    /// Call it inside the sandbox, for each such step in order, since it follows their renames.
    pub fn first_threat(&mut self, sandbox: &Sandbox, script: &Script, step: usize) -> Result<Option<usize>> {
        for command in &script.steps[step].commands {
            let is_threat = if step <= self.removed_by {
                self.is_threatened_by(sandbox, script, command)?
            } else {
                self.loses_whole_source(script, step, command)?
            };
            if is_threat {
                return Ok(Some(command.statement));
            }
            if let Action::Rename { from, to } = &command.action
                && from.has_rows()
            {
                let rename = |survivor: &Survivor| Survivor { relation: to.name.clone(), ..survivor.clone() };
                let renamed: Vec<_> = self.named(&from.name).map(rename).collect();
                self.survivors.extend(renamed);
            }
        }
        Ok(None)
    }

    /// The error for a script in which the statement `threat` would run.
    pub fn refusal(&self, script: &Script, threat: usize) -> Error {
        let mut error = self.missing.clone();
        error.message += &format!(
            "; it can't be skipped, since statement {} could destroy what its other sources hold",
            threat + 1
        );
        let hint = "Restore what is missing. If the write has done its work, give it an explicit probe \
                    or take it out of the script.";
        script.place_step(self.step, error.hint(hint))
    }

    fn named(&self, relation: &Relation) -> impl Iterator<Item = &Survivor> {
        self.survivors.iter().filter(move |survivor| may_be_same(&survivor.relation, relation))
    }

    /// Whether the action empties a survivor, or drops one for good.
    fn loses_whole_source(&self, script: &Script, step: usize, command: &Command) -> Result<bool> {
        let is_source = |table: &Relation| {
            self.named(table).any(|survivor| !survivor.is_changed_in_place && !survivor.is_rebuilt)
        };
        Ok(match &command.action {
            Action::Rows(tree) => {
                let write = tree.get(script.dialect, &command.sql)?;
                matches!(write.change, Change::Delete { filter: None, .. })
                    && is_source(&write.table.relation())
            }
            Action::Drop { .. } => script.order.removals_by(step).iter().any(|removal| {
                let is_for_good = !removal.is_rename && !removal.is_made_again;
                is_for_good && removal.object.class == ObjectClass::Table && is_source(&removal.object.name)
            }),
            _ => false,
        })
    }

    fn is_threatened_by(&self, sandbox: &Sandbox, script: &Script, command: &Command) -> Result<bool> {
        match &command.action {
            Action::Opaque(_) | Action::OpaqueRows(_) | Action::Copy(_) => Ok(true),
            Action::Set(_) | Action::PassedOver(_) => Ok(false),
            Action::Rows(tree) => {
                let write = &*tree.get(script.dialect, &command.sql)?;
                if self.is_overwritten_by(write) || may_write_anywhere(sandbox, script, write)? {
                    return Ok(true);
                }
                let changes_stored_rows = deletes(write) || !assigned_columns(write).is_empty();
                Ok(changes_stored_rows
                    && self.is_reached_by_cascade(sandbox, script, &write.table.relation())?)
            }
            // It takes along the columns that it computes.
            Action::Drop { objects, cascade: true, .. } if objects[0].class == ObjectClass::Routine => {
                Ok(true)
            }
            Action::Drop { objects, .. } => {
                for object in objects {
                    // SQLite deletes a table's rows before it drops it.
                    let is_table = object.class == ObjectClass::Table;
                    if self.is_lost_with(object)
                        || (is_table && self.is_reached_by_cascade(sandbox, script, &object.name)?)
                    {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            Action::Rename { from, .. } => Ok(from.class == ObjectClass::Column && self.is_lost_with(from)),
            Action::Properties(settings) => Ok(settings.iter().any(|setting| self.is_converted_by(setting))),
            Action::Create { .. }
            | Action::Header(_)
            | Action::JournalMode { .. }
            | Action::ForeignKeys(_)
            | Action::WhileApplying(_)
            | Action::Ignored
            | Action::Outside(_) => Ok(false),
        }
    }

    /// Whether foreign keys can carry a change of `table` to a survivor, or to a table with a trigger.
    fn is_reached_by_cascade(&self, sandbox: &Sandbox, script: &Script, table: &Relation) -> Result<bool> {
        let engine = sandbox.db.engine();
        for child in reachable(vec![table.clone()], &|parent| engine.cascading_children(sandbox, parent))? {
            let target = engine.write_target(sandbox, &child, script.settings)?;
            let has_trigger =
                target.is_some_and(|target| target.hooks.iter().any(|hook| hook.trigger.is_some()));
            if has_trigger || self.named(&child).next().is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_lost_with(&self, dropped: &SchemaObject) -> bool {
        match (dropped.class, &dropped.owner) {
            (ObjectClass::Table | ObjectClass::MaterializedView, _) => {
                self.named(&dropped.name).next().is_some()
            }
            (ObjectClass::Column, Some(table)) => {
                self.named(table).any(|survivor| survivor.reads(&dropped.name.name))
            }
            // CASCADE takes tables and columns along.
            (ObjectClass::Schema | ObjectClass::Type | ObjectClass::Domain | ObjectClass::Extension, _) => {
                true
            }
            _ => false,
        }
    }

    /// A new type can round or cut a column's values.
    fn is_converted_by(&self, setting: &Setting) -> bool {
        let Target::Part { name, owner, .. } = &setting.target else { return false };
        matches!(setting.property, Property::Type(_))
            && self.named(owner).any(|survivor| survivor.reads(name))
    }

    fn is_overwritten_by(&self, write: &Write) -> bool {
        let assigned = assigned_columns(write);
        let is_overwritten = |survivor: &Survivor| {
            if survivor.is_changed_in_place {
                assigned.iter().any(|column| survivor.reads(column))
            } else {
                deletes(write) || !assigned.is_empty()
            }
        };
        self.named(&write.table.relation()).any(|survivor| replaces(write) || is_overwritten(survivor))
    }
}

fn replaces(write: &Write) -> bool {
    write.or == Some(OnConflict::Replace)
}

fn deletes(write: &Write) -> bool {
    matches!(write.change, Change::Delete { .. }) || replaces(write)
}

/// The columns that it sets in rows that exist.
fn assigned_columns(write: &Write) -> Vec<&str> {
    let assignments: Vec<&Assignment> = match &write.change {
        Change::Insert(insert) => insert.upserts.iter().flat_map(|upsert| &upsert.assignments).collect(),
        Change::Update { assignments, .. } => assignments.iter().collect(),
        Change::Delete { .. } => Vec::new(),
    };
    assignments.iter().flat_map(|set| &set.columns).map(|name| name.folded.as_str()).collect()
}

/// Whether it can write elsewhere: in its WITH clause, through a view, or by a trigger.
fn may_write_anywhere(sandbox: &Sandbox, script: &Script, write: &Write) -> Result<bool> {
    let mut common_tables = write.with.iter().flat_map(|with| &with.tables);
    if common_tables.any(|table| matches!(table.body, CommonTableBody::Write(_))) {
        return Ok(true);
    }
    let table = write.table.relation();
    let Some(target) = sandbox.db.engine().write_target(sandbox, &table, script.settings)? else {
        return Ok(false);
    };
    let assigned = assigned_columns(write);
    let fires = |hook: &Hook| {
        let is_watched =
            |column: &&str| hook.columns.is_empty() || hook.columns.iter().any(|own| own == column);
        hook.events.iter().any(|event| match event {
            Event::Insert => matches!(write.change, Change::Insert(_)),
            Event::Update => assigned.iter().any(is_watched),
            _ => deletes(write),
        })
    };
    Ok(!target.is_ordinary || target.hooks.iter().filter(|hook| hook.trigger.is_some()).any(fires))
}
