//! A change of the schema that can't run any more, because later steps have dropped or renamed what it names.
//!
//! It is done if its object goes the same way. An object that stays must be there under the new
//! names: one that is missing or has another definition is an error, since nothing can make it now.

use std::collections::BTreeMap;

use super::action::Action;
use super::derive::Deriver;
use super::lineage::{Lineage, Stage, Whereabouts};
use super::mentions::{self, Mention};
use super::probe::Probe;
use super::script::Command;
use crate::base::{Error, Kind, Result, Subject};
use crate::engine::migrations::{Condition, Lookup, ObjectClass, SchemaObject};
use crate::sql::ast::Span;
use crate::sql::{Relation, Rewriter, words};

/// A command that makes an object, and what later steps drop or rename of that which it names.
pub struct Dependent<'a> {
    deriver: Deriver<'a>,
    command: &'a Command,
    object: &'a SchemaObject,
    sources: Vec<Source<'a>>,
}

struct Source<'a> {
    mention: Mention,
    lineage: Lineage<'a>,
    whereabouts: Whereabouts<'a>,
}

impl Source<'_> {
    fn is_dropped(&self) -> bool {
        matches!(self.whereabouts, Whereabouts::Dropped)
    }
}

impl<'a> Dependent<'a> {
    /// `None` if the step makes nothing, or if all that it names stays as it is.
    pub fn of(deriver: &Deriver<'a>, step: usize) -> Result<Option<Self>> {
        let script = deriver.look.script;
        let deriver = Deriver { look: deriver.look, step };
        let Some(command) = script.steps[step].derived() else { return Ok(None) };
        let Some(object) = command.action.made() else { return Ok(None) };
        let sql = defining_sql(&deriver, command, object);
        let mut sources = Vec::new();
        for mention in mentions_at_stake(&deriver, sql, object)? {
            let lineage = Lineage::of(script, step, &mention.object);
            // Only a table that is rebuilt can lose a column which the script doesn't name.
            let is_rebuilt = lineage.dropped_by.is_some_and(|removal| removal.is_made_again);
            if lineage.is_eventful() && (is_rebuilt || !mention.is_unresolved) {
                sources.push(Source { whereabouts: lineage.whereabouts(&deriver)?, mention, lineage });
            }
        }
        Ok(if sources.is_empty() { None } else { Some(Self { deriver, command, object, sources }) })
    }

    /// Whether the database will show that the step has run, even if a later one drops its object.
    pub fn leaves_a_trace(&self) -> bool {
        matches!(self.command.action, Action::Create { .. }) && self.object.class != ObjectClass::Column
    }

    /// Whether a later step takes the object away, by its name or along with something that it names.
    fn is_doomed(&self) -> bool {
        let drops_dependents = self.deriver.look.sandbox.db.engine().drops_dependents();
        let takes_it_along = |source: &Source| {
            let table = source.mention.object.table().unwrap_or_else(|| source.mention.object.clone());
            let is_own_table = self.object.owner.as_ref() == Some(&table.name);
            source.lineage.dropped_by.is_some_and(|removal| match removal.object.class {
                _ if drops_dependents => true,
                // SQLite drops no column that anything else names, but for a trigger's UPDATE OF.
                ObjectClass::Column => self.object.class != ObjectClass::Trigger,
                _ => is_own_table,
            })
        };
        self.sources.iter().any(takes_it_along) || self.deriver.neighbours().is_removed_later(self.object)
    }

    /// The first of its sources that has changed, if that keeps it from running.
    fn obstacle(&self) -> Option<&Source<'a>> {
        // A SQLite view or trigger outlasts a table that it reads, and can be made without it.
        let is_doomed = self.is_doomed();
        let mut changed =
            self.sources.iter().filter(|source| !matches!(source.whereabouts, Whereabouts::Unchanged));
        changed.find(|source| is_doomed || !source.is_dropped())
    }

    pub fn is_outlived(&self) -> bool {
        self.obstacle().is_some()
    }

    /// Whether it has gone already, along with something that it names.
    pub fn is_gone(&self) -> bool {
        self.is_doomed() && self.sources.iter().any(Source::is_dropped)
    }

    /// `None` while it can still run. The probe finds no work here, and is sound for an older database.
    pub fn probe(&self) -> Result<Option<Probe>> {
        let Some(obstacle) = self.obstacle() else { return Ok(None) };
        let is_replaced = matches!(self.command.action, Action::Create { replace: true, .. })
            || self.deriver.neighbours().is_removed_earlier(self.object);
        // These have no name by which to tell whether a later step removes them.
        let is_nameless = matches!(self.object.class, ObjectClass::PrimaryKey | ObjectClass::Validation);
        let must_stay = !(self.is_doomed() || self.object.is_optional || is_nameless);
        if must_stay && !self.has_stayed(is_replaced)? && !may_be_changed_later(&self.deriver, self.object)? {
            let problem = format!("{} is missing or has another definition", self.object.name.name);
            return Err(half_way(&obstacle.mention.object, &problem));
        }
        let mut needed = obstacle.lineage.is_unchanged();
        if !is_replaced {
            needed = needed.and(Condition::exists(self.object, Lookup::AsCreated).negated());
        }
        Ok(Some(Probe::Objects(needed)))
    }

    /// Whether the object is there, as the renames would have left it.
    fn has_stayed(&self, compares_definition: bool) -> Result<bool> {
        let sandbox = &self.deriver.look.sandbox;
        let object = with_table_renamed(&self.deriver, self.object)?.unwrap_or_else(|| self.object.clone());
        if !compares_definition || object.is_part_of_table() {
            return self.deriver.holds(&Condition::exists(&object, Lookup::AsCreated));
        }
        let definition = sandbox.db.engine().wanted_definition(&self.with_new_names()?)?;
        definition.is_stored(sandbox, sandbox.origin(), &object)
    }

    /// The command's text, with the changes that the engine has made to the stored definition.
    fn with_new_names(&self) -> Result<String> {
        let db = self.deriver.look.sandbox.db;
        let sql = &self.command.sql;
        let mut new_names: BTreeMap<Span, String> = BTreeMap::new();
        for Source { mention, whereabouts, .. } in &self.sources {
            if let Whereabouts::Renamed(Stage { named_by: Some(rename), .. }) = whereabouts
                && let Some((_, new)) = words::placed_names(db.dialect(), rename)?.pop()
            {
                let old = mention.span.text(sql);
                new_names.insert(mention.span, db.engine().as_renamed(old, new.text(rename), mention.place));
            }
        }
        let mut rewriter = Rewriter::new(sql);
        for (span, name) in new_names {
            rewriter.replace(span, name);
        }
        rewriter.finish()
    }
}

/// Fails if the command removes a column or a constraint that its table still has under a later name.
pub fn refuse_left_over(deriver: &Deriver, command: &Command) -> Result<()> {
    for object in command.action.removed() {
        if object.is_part_of_table()
            && !object.is_optional
            && let Some(table) = object.table()
            && let Some(left_over) = with_table_renamed(deriver, object)?
            && deriver.holds(&Condition::exists(&left_over, Lookup::AsUsed))?
            && !may_be_changed_later(deriver, object)?
        {
            return Err(half_way(&table, &format!("{} is still there", object.name.name)));
        }
    }
    Ok(())
}

/// The object on its table's new name, if that has been renamed and is to stay.
fn with_table_renamed(deriver: &Deriver, object: &SchemaObject) -> Result<Option<SchemaObject>> {
    let Some(table) = object.table() else { return Ok(None) };
    let lineage = Lineage::of(deriver.look.script, deriver.step, &table);
    if lineage.dropped_by.is_none()
        && let Whereabouts::Renamed(stage) = lineage.whereabouts(deriver)?
    {
        return Ok(Some(SchemaObject { owner: Some(stage.object.name), ..object.clone() }));
    }
    Ok(None)
}

/// Whether a later statement, of any kind and under any probe, may make or remove something of its name.
fn may_be_changed_later(deriver: &Deriver, object: &SchemaObject) -> Result<bool> {
    let name = &object.name.name;
    for later in deriver.neighbours().all_after() {
        let action = &later.command.action;
        if action.removed().iter().chain(action.made()).any(|changed| changed.name.name == *name) {
            return Ok(true);
        }
        if matches!(action, Action::Opaque(_) | Action::Drop { .. }) {
            let words = words::names(deriver.look.script.dialect, &later.command.sql)?;
            if words.iter().any(|word| word == name || word == "cascade") {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn half_way(renamed: &SchemaObject, problem: &str) -> Error {
    let name = renamed.name.name.clone();
    let (kind, what, subject) = match renamed.class {
        ObjectClass::Column => (Kind::MissingColumn, "column", Subject::Column(name.clone())),
        _ => (Kind::MissingTable, "table", Subject::Relation(name.clone())),
    };
    let message = format!("no such {what}: {name}; a later statement has renamed it, but {problem}");
    Error::new(kind, message)
        .about(subject)
        .hint("Move the statement below the rename, and use the new name.")
}

/// A VALIDATE CONSTRAINT depends on whatever the constraint does.
fn defining_sql<'a>(deriver: &Deriver<'a>, command: &'a Command, object: &SchemaObject) -> &'a str {
    if object.class == ObjectClass::Validation {
        let constraint =
            SchemaObject { class: ObjectClass::Constraint { is_foreign_key: false }, ..object.clone() };
        if let Some(maker) = deriver.neighbours().earlier_maker(&constraint) {
            return &maker.command.sql;
        }
    }
    &command.sql
}

/// What the statement names. It isn't read unless a later step removes something of a table among its words.
fn mentions_at_stake(deriver: &Deriver, sql: &str, object: &SchemaObject) -> Result<Vec<Mention>> {
    let script = deriver.look.script;
    let mut later = script.order.removals.iter().rev().take_while(|removal| removal.step > deriver.step);
    let can_mention = object.owner.is_some() || (object.has_rows() && object.class != ObjectClass::Table);
    if !can_mention || later.all(|removal| removal.object.class == ObjectClass::View && removal.is_made_again)
    {
        return Ok(Vec::new());
    }
    let words: Vec<_> = words::names(script.dialect, sql)?.iter().map(Relation::unqualified).collect();
    if deriver.neighbours().later_removals(&words.iter().collect::<Vec<_>>()).is_empty() {
        return Ok(Vec::new());
    }
    let mut columns = BTreeMap::new();
    for Mention { object, .. } in mentions::find(script.dialect, sql, &|_| None)? {
        if object.class == ObjectClass::Table && !columns.contains_key(&object.name) {
            columns.insert(object.name.clone(), columns_restored(deriver, &object)?);
        }
    }
    mentions::find(script.dialect, sql, &|table| columns.get(table).cloned().flatten())
}

/// The table's columns under its name of today, with those that later steps remove put back.
fn columns_restored(deriver: &Deriver, table: &SchemaObject) -> Result<Option<Vec<String>>> {
    let sandbox = &deriver.look.sandbox;
    let lineage = Lineage::of(deriver.look.script, deriver.step, table);
    let today = match lineage.whereabouts(deriver)? {
        Whereabouts::Unchanged => table.name.clone(),
        Whereabouts::Renamed(stage) => stage.object.name,
        Whereabouts::Dropped => return Ok(None),
    };
    let mut columns = match sandbox.db.engine().columns_as_used(sandbox, &today) {
        Ok(Some(columns)) => columns,
        Ok(None) => return Ok(None),
        // It is a SQLite view that is broken itself.
        Err(error) if error.is_unresolved() => return Ok(None),
        Err(error) => return Err(error),
    };
    let names: Vec<_> = lineage.stages.iter().map(|stage| &stage.object.name).collect();
    for removal in deriver.neighbours().later_removals(&names) {
        if removal.object.class == ObjectClass::Column && !columns.contains(&removal.object.name.name) {
            columns.push(removal.object.name.name.clone());
        }
    }
    Ok(Some(columns))
}
