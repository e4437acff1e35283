//! Deriving a step's probe from its statement, from the rest of the script, and from the schema.

use super::action::Action;
use super::gone::Backfill;
use super::order::Neighbours;
use super::probe::{Probe, Wanted};
use super::script::{Command, Script};
use super::survivors::{self, SkippedWrite};
use super::{explicit, rows};
use crate::base::{Error, Kind, Result};
use crate::engine::Sandbox;
use crate::engine::migrations::{Lookup, ObjectClass, SchemaObject, underivable};
use crate::sql::quote;

/// Use it inside the sandbox.
pub struct Deriver<'a> {
    pub sandbox: &'a Sandbox<'a>,
    pub script: &'a Script,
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
        Neighbours::of(self.script, self.step)
    }

    pub fn derive(&self) -> Result<Probe> {
        let step = &self.script.steps[self.step];
        let Some(command) = step.derived() else {
            return explicit::probe(self.sandbox.db, step.explicit.as_deref().unwrap_or_default());
        };
        self.refuse_undone(command)?;
        match &command.action {
            Action::Opaque(why) | Action::OpaqueRows(why) => Err(underivable(why)),
            Action::Outside(what) => Err(underivable(&format!("{what} always has work to do"))),
            Action::Rows(write) => {
                if let Some(backfill) = Backfill::of(self, &command.sql, write)? {
                    backfill.refuse_lost_column()?;
                }
                rows::derive(self, &command.sql, write)
            }
            Action::Create { object, replace, .. } => self.create(command, object, *replace),
            Action::Drop { objects, .. } => self.drop(objects),
            Action::Rename { from, to } => Ok(self.rename(from, to)),
            Action::UserVersion { .. } | Action::JournalMode { .. }
                if self.neighbours().is_superseded(&command.action) =>
            {
                Ok(Probe::Never)
            }
            Action::UserVersion { schema, version } => Ok(self.user_version(schema, *version)),
            Action::JournalMode { schema, mode } => {
                Ok(Probe::JournalMode { schema: schema.clone(), mode: mode.clone() })
            }
            Action::ForeignKeys(_) | Action::WhileApplying(_) | Action::Ignored => Ok(Probe::Never),
        }
    }

    /// The step as a skipped write, if its probe has failed with `error` because its source is gone.
    pub fn skipped_write(&self, error: &Error) -> Result<Option<SkippedWrite>> {
        if !matches!(error.kind, Kind::MissingTable | Kind::MissingColumn) {
            return Ok(None);
        }
        let Some(Command { sql, action: Action::Rows(write), .. }) = self.script.steps[self.step].derived()
        else {
            return Ok(None);
        };
        let backfill = match Backfill::of(self, sql, write) {
            Ok(Some(backfill)) if backfill.is_done(self)? => backfill,
            Ok(_) => return Ok(None),
            // It reads a SQLite view that is broken itself.
            Err(error) if error.is_unresolved() => return Ok(None),
            Err(error) => return Err(error),
        };
        let Some(removed_by) = backfill.removed_by else { return Ok(None) };
        let survivors = survivors::with_those_behind(self.sandbox, backfill.survivors())?;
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

    fn create(&self, command: &Command, object: &SchemaObject, replace: bool) -> Result<Probe> {
        if replace || self.neighbours().is_removed_earlier(object) {
            return Ok(Probe::Differs { objects: vec![self.as_defined(command, object)?], between: 0..0 });
        }
        let is_absent = format!("NOT {}", self.exists(object, Lookup::AsCreated));
        Ok(self.on_table(object, &is_absent, WithoutTable::Needed))
    }

    fn drop(&self, objects: &[SchemaObject]) -> Result<Probe> {
        let makers: Vec<_> = objects.iter().map(|object| self.neighbours().later_maker(object)).collect();
        let Some(last_maker) = makers.iter().flatten().map(|maker| maker.step).max() else {
            let present: Vec<_> = objects.iter().map(|object| self.remains(object)).collect();
            let any_is_present = format!("({})", present.join(" OR "));
            return Ok(self.on_table(&objects[0], &any_is_present, WithoutTable::MayBeDone));
        };
        let mut wanted = Vec::new();
        for (object, maker) in objects.iter().zip(makers) {
            wanted.push(match maker {
                Some(maker) => {
                    self.as_defined(maker.command, maker.command.action.made().unwrap_or(object))?
                }
                None => Wanted { object: object.clone(), definition: None },
            });
        }
        Ok(Probe::Differs { objects: wanted, between: self.step + 1..last_maker })
    }

    fn rename(&self, from: &SchemaObject, to: &SchemaObject) -> Probe {
        let has_old_name = self.remains(from);
        if from.is_optional && from.class == ObjectClass::Table {
            return Probe::when(&has_old_name);
        }
        // With neither name there it runs, so that the engine says what is missing.
        let needed = format!("({has_old_name} OR NOT {})", self.exists(to, Lookup::AsUsed));
        self.on_table(from, &needed, WithoutTable::MayBeDone)
    }

    fn user_version(&self, schema: &str, version: i64) -> Probe {
        if schema == "main" {
            return Probe::any_row(format!(
                "SELECT 1 FROM pragma_user_version WHERE user_version <> {version}"
            ));
        }
        let sql = format!("PRAGMA {}.user_version", quote(self.sandbox.db.dialect(), schema));
        Probe::Pragma { sql, wanted: version }
    }

    fn as_defined(&self, create: &Command, object: &SchemaObject) -> Result<Wanted> {
        if object.is_part_of_table() {
            return Err(underivable("it adds what the script has just removed"));
        }
        let definition = self.sandbox.db.engine().wanted_definition(&create.sql)?;
        Ok(Wanted { object: object.clone(), definition: Some(definition) })
    }

    /// A condition that holds if the object exists.
    pub fn exists(&self, object: &SchemaObject, lookup: Lookup) -> String {
        self.sandbox.db.engine().object_exists(self.sandbox.location, object, lookup)
    }

    /// A condition that holds if what the script removes is still there. A view that takes a table's
    /// name afterwards is not it.
    pub fn remains(&self, object: &SchemaObject) -> String {
        let exists = self.exists(object, Lookup::AsUsed);
        let view = SchemaObject::named(ObjectClass::View, object.name.clone());
        if object.class != ObjectClass::Table || self.neighbours().later_maker(&view).is_none() {
            return exists;
        }
        let is_view = self.sandbox.db.engine().object_is_view(self.sandbox.location, object);
        format!("({exists} AND NOT {is_view})")
    }

    /// The probe for the condition `needed`, in the light of what becomes of the object's table.
    ///
    /// A change to a table or a column that the script goes on to drop or rename is done once that is
    /// gone. Any other ALTER of a missing table is needed, so that the engine refuses it.
    fn on_table(&self, object: &SchemaObject, needed: &str, without_table: WithoutTable) -> Probe {
        let Some(table) = object.table() else { return Probe::when(needed) };
        if matches!(object.class, ObjectClass::NotNull { .. }) {
            let column = SchemaObject { class: ObjectClass::Column, ..object.clone() };
            if self.neighbours().is_removed_later(&column) {
                return Probe::when(&format!("{needed} AND {}", self.exists(&column, Lookup::AsUsed)));
            }
        }
        if object.is_optional || self.neighbours().is_removed_later(&table) {
            return Probe::when(&format!("{needed} AND {}", self.remains(&table)));
        }
        if object.is_part_of_table() && without_table == WithoutTable::MayBeDone {
            return Probe::when(&format!("{needed} OR NOT {}", self.exists(&table, Lookup::AsUsed)));
        }
        Probe::when(needed)
    }
}
