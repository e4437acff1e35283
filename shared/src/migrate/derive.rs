//! Deriving a step's probe from its statement, from the rest of the script, and from the schema.

use super::action::Action;
use super::gone::Backfill;
use super::look::Look;
use super::order::Neighbours;
use super::outlived::{self, Dependent};
use super::probe::Probe;
use super::script::{Command, Explicit};
use super::survivors::{self, SkippedWrite};
use super::{explicit, properties, rows};
use crate::base::{Error, Kind, Result};
use crate::engine::migrations::{Condition, Lookup, ObjectClass, SchemaObject, read_create, underivable};

/// Use it inside the sandbox.
pub struct Deriver<'a> {
    pub look: &'a Look<'a>,
    pub step: usize,
}

/// What a condition on an object says while the object's table is missing.
#[derive(PartialEq)]
enum WithoutTable {
    Needed,
    MayBeDone,
}

impl<'a> Deriver<'a> {
    pub fn neighbours(&self) -> Neighbours<'a> {
        Neighbours::of(self.look.script, self.step)
    }

    pub fn holds(&self, condition: &Condition) -> Result<bool> {
        let sandbox = &self.look.sandbox;
        sandbox.db.engine().holds(sandbox, sandbox.origin(), condition)
    }

    pub fn derive(&self) -> Result<Probe> {
        let step = &self.look.script.steps[self.step];
        let command = match (&step.explicit, step.commands.first()) {
            (Some(Explicit::Probe(query)), _) => return explicit::probe(self.look.sandbox.db, query),
            (None, Some(command)) => command,
            _ => return Err(Error::internal("only the record decides this step")),
        };
        let dependent = Dependent::of(self, self.step)?;
        if !dependent.as_ref().is_some_and(Dependent::leaves_a_trace) {
            self.refuse_undone(command)?;
        }
        outlived::refuse_left_over(self, command)?;
        if let Some(dependent) = dependent
            && let Some(probe) = dependent.probe()?
        {
            return Ok(probe);
        }
        match &command.action {
            Action::Opaque(why) | Action::OpaqueRows(why) => Err(underivable(why)),
            Action::Copy(_) => Err(underivable(super::copy::WHY_UNPROBED)),
            Action::Set(_) | Action::PassedOver(_) => Ok(Probe::Never),
            Action::Outside(what) => Err(underivable(&format!("{what} always has work to do"))),
            Action::Rows(tree) => {
                let write = &*tree.get(self.look.script.dialect, &command.sql)?;
                if let Some(backfill) = Backfill::of(self, &command.sql, write)? {
                    backfill.refuse_lost_column()?;
                }
                rows::derive(self, &command.sql, write)
            }
            Action::Create { object, replace, .. } => self.create(command, object, *replace),
            Action::Drop { objects, cascade, .. } => self.drop(objects, *cascade),
            Action::Rename { from, to } => Ok(self.rename(from, to)),
            Action::Properties(settings) => properties::derive(self, settings),
            Action::Header(_) | Action::JournalMode { .. }
                if self.neighbours().is_superseded(&command.action) =>
            {
                Ok(Probe::Never)
            }
            Action::Header(pragma) => pragma.derive(self),
            Action::JournalMode { schema, mode } => {
                Ok(Probe::JournalMode { schema: schema.clone(), mode: mode.clone() })
            }
            Action::ForeignKeys(_) | Action::WhileApplying(_) | Action::Ignored => Ok(Probe::Never),
        }
    }

    /// The step as a skipped write, if `error`, which names something missing, comes of its source being gone.
    pub fn skipped_write(&self, error: &Error) -> Result<Option<SkippedWrite>> {
        let Some(Command { sql, action: Action::Rows(tree), .. }) =
            self.look.script.steps[self.step].derived()
        else {
            return Ok(None);
        };
        let write = &*tree.get(self.look.script.dialect, sql)?;
        let backfill = match Backfill::of(self, sql, write) {
            Ok(Some(backfill)) if backfill.is_done(self)? => backfill,
            Ok(_) => return Ok(None),
            // It reads a SQLite view that is broken itself.
            Err(error) if error.is_unresolved() => return Ok(None),
            Err(error) => return Err(error),
        };
        let Some(removed_by) = backfill.removed_by else { return Ok(None) };
        let survivors = survivors::with_those_behind(&self.look.sandbox, backfill.survivors())?;
        Ok(Some(SkippedWrite { step: self.step, removed_by, missing: error.clone(), survivors }))
    }

    /// No state of the database shows whether a step has run, if a later one takes its work back.
    fn refuse_undone(&self, command: &Command) -> Result<()> {
        match self.neighbours().undoer(&command.action) {
            Some(later) if later.statement == command.statement => {
                Err(underivable("one of its actions undoes another"))
            }
            Some(later) => Err(underivable(&format!("statement {} undoes it", later.statement + 1))),
            None => Ok(()),
        }
    }

    fn create(&self, command: &'a Command, object: &SchemaObject, replace: bool) -> Result<Probe> {
        if let Some(probe) = self.create_by_definition(command, object, replace)? {
            return Ok(probe);
        }
        if let Some(note) = self.name_is_taken(command, object)? {
            return Ok(Probe::Noted(note));
        }
        let is_absent = Condition::exists(object, Lookup::AsCreated).negated();
        Ok(self.on_table(object, is_absent, WithoutTable::Needed))
    }

    /// Something else that has the object's name is not that object. It fails the statement, as it
    /// would bare; under IF NOT EXISTS this gives the note that says so.
    fn name_is_taken(&self, command: &Command, object: &SchemaObject) -> Result<Option<String>> {
        let sandbox = &self.look.sandbox;
        let Some(holder) = sandbox.db.engine().other_of_that_name(sandbox, object)? else { return Ok(None) };
        if object.table().is_some_and(|table| self.neighbours().is_removed_later(&table)) {
            return Ok(None);
        }
        let message = format!("the name {} belongs to {holder}", object.name.name);
        if read_create(self.look.script.dialect, &command.sql)?.is_ok_and(|create| create.if_not_exists) {
            return Ok(Some(format!("it makes nothing, since {message}")));
        }
        Err(Error::new(Kind::Duplicate, message).hint("Drop that one first, or choose another name."))
    }

    fn drop(&self, objects: &[SchemaObject], cascade: bool) -> Result<Probe> {
        if let Some(probe) = self.drop_by_definition(objects, cascade)? {
            return Ok(probe);
        }
        let any_is_present = Condition::Any(objects.iter().map(|object| self.remains(object)).collect());
        Ok(self.on_table(&objects[0], any_is_present, WithoutTable::MayBeDone))
    }

    fn rename(&self, from: &SchemaObject, to: &SchemaObject) -> Probe {
        let has_old_name = self.remains(from);
        if from.is_optional && from.class == ObjectClass::Table {
            return Probe::Objects(has_old_name);
        }
        // With neither name there it runs, so that the engine says what is missing.
        let needed = has_old_name.or(Condition::exists(to, Lookup::AsUsed).negated());
        self.on_table(from, needed, WithoutTable::MayBeDone)
    }

    /// That what the script removes is still there. A view that takes a table's name afterwards is not it.
    pub fn remains(&self, object: &SchemaObject) -> Condition {
        let exists = Condition::exists(object, Lookup::AsUsed);
        let view = SchemaObject::named(ObjectClass::View, object.name.clone());
        if object.class != ObjectClass::Table || self.neighbours().later_maker(&view).is_none() {
            return exists;
        }
        exists.and(Condition::IsView(object.clone()).negated())
    }

    /// The probe for the condition `needed`, in the light of what becomes of the object's table.
    ///
    /// A change to a table or a column that the script goes on to drop or rename is done once that is
    /// gone. Any other ALTER of a missing table is needed, so that the engine refuses it.
    fn on_table(&self, object: &SchemaObject, needed: Condition, without_table: WithoutTable) -> Probe {
        let Some(table) = object.table() else { return Probe::Objects(needed) };
        if matches!(object.class, ObjectClass::NotNull { .. }) {
            let column = SchemaObject { class: ObjectClass::Column, ..object.clone() };
            if self.neighbours().is_removed_later(&column) {
                return Probe::Objects(needed.and(Condition::exists(&column, Lookup::AsUsed)));
            }
        }
        if object.is_optional || self.neighbours().is_removed_later(&table) {
            return Probe::Objects(needed.and(self.remains(&table)));
        }
        if object.is_part_of_table() && without_table == WithoutTable::MayBeDone {
            return Probe::Objects(needed.or(Condition::exists(&table, Lookup::AsUsed).negated()));
        }
        Probe::Objects(needed)
    }
}
