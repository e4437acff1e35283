//! The sources that a skipped write still has, and whether a later step could destroy what they hold.
//!
//! A write that has lost one source is skipped, so nothing copies the rows of its other sources.
//! That is harmless only while no later step that has work to do can change them.
//!
//! A step that comes after the lost source's removal is usually one that a later release has added,
//! long after the write ran. There, a table whose rows it would have copied is still guarded. Of one in
//! which it only looks something up, only the loss of the whole is refused.

use super::action::Action;
use super::script::{Command, Script};
use crate::base::{Error, Result};
use crate::engine::Sandbox;
use crate::engine::migrations::{Hook, ObjectClass, SchemaObject, WriteTarget, may_be_same};
use crate::sql::ast::{Change, Event, OnConflict, Property, Setting, Target, Write};
use crate::sql::{Relation, words};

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
    /// The write would have copied its rows, even with no row in the sources that are gone.
    pub is_copied: bool,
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
    let behind = |relation: &Relation| sandbox.db.engine().relations_behind(sandbox, relation);
    for Survivor { relation: named, is_copied, .. } in survivors.clone() {
        for relation in reachable(vec![named], &behind)? {
            survivors.push(Survivor {
                relation,
                columns: None,
                is_changed_in_place: false,
                is_rebuilt: false,
                is_copied,
            });
        }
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
                    || self.loses_copied_rows(sandbox, script, command)?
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
            Action::Opaque(_) | Action::OpaqueRows(_) => {
                let words = words::names(script.dialect, &command.sql)?;
                words.first().is_some_and(|verb| verb == "truncate")
                    && words.iter().any(|word| is_source(&Relation::unqualified(word)))
            }
            _ => false,
        })
    }

    /// A statement that isn't understood counts here only if it names such a table.
    fn loses_copied_rows(&self, sandbox: &Sandbox, script: &Script, command: &Command) -> Result<bool> {
        let survivors: Vec<_> =
            self.survivors.iter().filter(|survivor| survivor.is_copied).cloned().collect();
        if survivors.is_empty() {
            return Ok(false);
        }
        if matches!(command.action, Action::Opaque(_) | Action::OpaqueRows(_)) {
            return Ok(survivors
                .iter()
                .any(|survivor| words::has_word(&command.sql, &survivor.relation.name)));
        }
        Self { survivors, missing: self.missing.clone(), ..*self }.is_threatened_by(sandbox, script, command)
    }

    fn is_threatened_by(&self, sandbox: &Sandbox, script: &Script, command: &Command) -> Result<bool> {
        match &command.action {
            Action::Opaque(_) | Action::OpaqueRows(_) | Action::Copy(_) => Ok(true),
            Action::Set(_) | Action::PassedOver(_) => Ok(false),
            Action::Rows(tree) => {
                let write = &*tree.get(script.dialect, &command.sql)?;
                let table = write.table.relation();
                let target = sandbox.db.engine().write_target(sandbox, &table, script.settings)?;
                let effect = Effect::of(write, target.as_ref());
                if self.is_overwritten_by(&table, &effect)
                    || may_write_anywhere(write, &effect, target.as_ref())
                {
                    return Ok(true);
                }
                Ok(effect.changes_stored_rows() && self.is_reached_by_cascade(sandbox, script, &table)?)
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

    fn is_overwritten_by(&self, table: &Relation, effect: &Effect) -> bool {
        self.named(table).any(|survivor| {
            if survivor.is_changed_in_place {
                effect.replaces || effect.assigned.iter().any(|column| survivor.reads(column))
            } else {
                effect.changes_stored_rows()
            }
        })
    }
}

/// What a write can do to the rows that its table has.
struct Effect<'a> {
    /// It puts out a row that is in the way of another.
    replaces: bool,
    deletes: bool,
    assigned: Vec<&'a str>,
}

impl<'a> Effect<'a> {
    fn of(write: &'a Write, target: Option<&WriteTarget>) -> Self {
        let is_delete = matches!(write.change, Change::Delete { .. });
        let replaces = match write.or {
            Some(resolution) => resolution == OnConflict::Replace,
            None => !is_delete && target.is_some_and(|target| target.replaces_on_conflict),
        };
        Self { replaces, deletes: is_delete || replaces, assigned: assigned_columns(write) }
    }

    fn changes_stored_rows(&self) -> bool {
        self.deletes || !self.assigned.is_empty()
    }
}

/// The columns that it sets in rows that exist.
fn assigned_columns(write: &Write) -> Vec<&str> {
    write.assignments().into_iter().flat_map(|set| &set.columns).map(|name| name.folded.as_str()).collect()
}

/// Whether it can write elsewhere: in its WITH clause, through a view, or by a trigger.
fn may_write_anywhere(write: &Write, effect: &Effect, target: Option<&WriteTarget>) -> bool {
    if write.writes_in_with_clause() {
        return true;
    }
    let Some(target) = target else { return false };
    let fires = |hook: &Hook| {
        let is_watched =
            |column: &&str| hook.columns.is_empty() || hook.columns.iter().any(|own| own == column);
        hook.events.iter().any(|event| match event {
            Event::Insert => matches!(write.change, Change::Insert(_)),
            Event::Update => effect.assigned.iter().any(is_watched),
            _ => effect.deletes,
        })
    };
    !target.is_ordinary || target.hooks.iter().filter(|hook| hook.trigger.is_some()).any(fires)
}
