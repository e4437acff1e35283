//! The probes that compare definitions: how the script leaves an object, once its later statements have
//! replaced or amended it, and what a DROP before its CREATE would take along.

use std::ops::Range;

use super::action::Action;
use super::derive::Deriver;
use super::order::{Neighbours, Placed};
use super::outlived::Dependent;
use super::probe::{Probe, Wanted};
use super::script::Command;
use crate::base::{Kind, Result};
use crate::engine::migrations::{Condition, Definition, Lookup, ObjectClass, SchemaObject, underivable};
use crate::engine::{Sandbox, SqlOrigin};

/// That of a statement which a later one replaces. Whatever is stored will do.
struct AnyDefinition(Lookup);

impl Definition for AnyDefinition {
    fn is_stored(&self, sandbox: &Sandbox, origin: SqlOrigin, object: &SchemaObject) -> Result<bool> {
        sandbox.db.engine().holds(sandbox, origin, &Condition::exists(object, self.0))
    }
}

/// How the script leaves an object, and the last step that has a say in that.
struct Outcome {
    wanted: Wanted,
    last_step: usize,
}

/// The object that a statement makes or amends, and where it looks for that.
fn subject(made: &SchemaObject) -> (SchemaObject, Lookup) {
    let (class, lookup) = match made.class {
        ObjectClass::RoutineAttributes => (ObjectClass::Routine, Lookup::AsUsed),
        ObjectClass::Validation => (ObjectClass::Constraint { is_foreign_key: false }, Lookup::AsUsed),
        class => (class, Lookup::AsCreated),
    };
    (SchemaObject { class, ..made.clone() }, lookup)
}

fn is_amendment(made: &SchemaObject) -> bool {
    matches!(made.class, ObjectClass::RoutineAttributes | ObjectClass::Validation)
}

impl<'a> Deriver<'a> {
    /// The probe of a CREATE or an ADD. `None` if its name alone decides.
    pub fn create_by_definition(
        &self,
        command: &'a Command,
        object: &SchemaObject,
        replace: bool,
    ) -> Result<Option<Probe>> {
        let is_remade = self.neighbours().is_removed_earlier(object);
        if !replace && !is_remade && !self.is_compared_when_new(object)? {
            return Ok(None);
        }
        if self.has_lost_its_table(object)? {
            return Ok(Some(Probe::Never));
        }
        let own = Placed { step: self.step, command };
        let outcome = match self.last_replacement(self.step, object)? {
            Some(_) if !replace => return Ok(None),
            Some(last) => {
                let (object, lookup) = subject(object);
                let wanted = Wanted { object, definition: Some(Box::new(AnyDefinition(lookup))) };
                Outcome { wanted, last_step: last.step }
            }
            None => self.outcome(own, object)?,
        };
        // A step between this and the last may count on the definition that it has meanwhile.
        let between = if replace { self.until(outcome.last_step) } else { 0..0 };
        Ok(Some(Probe::Differs { objects: vec![outcome.wanted], between }))
    }

    /// The probe of a DROP. `None` if the script makes none of its objects again.
    pub fn drop_by_definition(&self, objects: &[SchemaObject], cascade: bool) -> Result<Option<Probe>> {
        let mut wanted = Vec::new();
        let mut last_step = None;
        for object in objects {
            let absent = Wanted { object: object.clone(), definition: None };
            let Some((maker, made)) = self.maker_of(object)? else {
                wanted.push(absent);
                continue;
            };
            // What can't be made again is not dropped for its own sake.
            if let Some(dependent) = Dependent::of(self, maker.step)?.filter(Dependent::is_outlived) {
                last_step = last_step.max(Some(if dependent.is_gone() { self.step } else { maker.step }));
                continue;
            }
            if self.has_lost_its_table(made)? {
                return Ok(Some(Probe::Never));
            }
            if !self.is_one_object((object, Lookup::AsUsed), (made, Lookup::AsCreated))? {
                wanted.push(absent);
            }
            let mut outcomes = vec![self.outcome(maker, made)?];
            for dependent in self.dependents_of(object, cascade)? {
                outcomes.extend(self.outcome_of_dependent(object, dependent)?);
            }
            for outcome in outcomes {
                last_step = last_step.max(Some(outcome.last_step));
                wanted.push(outcome.wanted);
            }
        }
        Ok(last_step.map(|last_step| Probe::Differs { objects: wanted, between: self.until(last_step) }))
    }

    /// The steps after this one and before `last_step`.
    pub fn until(&self, last_step: usize) -> Range<usize> {
        self.step + 1..last_step.max(self.step + 1)
    }

    /// Whether a plain CREATE is compared. It is then needed if another definition is stored, so that the
    /// engine refuses it. But no definition tells, if the script goes on to change it in an unknown way.
    fn is_compared_when_new(&self, object: &SchemaObject) -> Result<bool> {
        let tables: Vec<_> = object.owner.iter().collect();
        let is_table_changed = || !self.neighbours().later_removals(&tables).is_empty();
        match object.class {
            ObjectClass::Routine | ObjectClass::Policy | ObjectClass::Domain => {
                Ok(!is_table_changed() && self.unexplained_changes(self.step, object).is_empty())
            }
            ObjectClass::Constraint { .. } if object.name.name.is_empty() && is_table_changed() => {
                Err(underivable("the constraint has no name, and the script goes on to change its table"))
            }
            ObjectClass::Constraint { .. } => Ok(object.name.name.is_empty()),
            _ => Ok(false),
        }
    }

    /// Whether its table is missing, where the statement or the script lets it be.
    fn has_lost_its_table(&self, object: &SchemaObject) -> Result<bool> {
        let Some(table) = object.table() else { return Ok(false) };
        if !object.is_optional && !self.neighbours().is_removed_later(&table) {
            return Ok(false);
        }
        self.holds(&self.remains(&table).negated())
    }

    /// The later statement that makes the object again, and the object as that names it.
    fn maker_of<'o>(&self, object: &'o SchemaObject) -> Result<Option<(Placed<'a>, &'o SchemaObject)>>
    where
        'a: 'o,
    {
        if let Some(maker) = self.neighbours().later_maker(object) {
            return Ok(Some((maker, maker.command.action.made().unwrap_or(object))));
        }
        let (ObjectClass::Constraint { .. }, Some(table)) = (object.class, &object.owner) else {
            return Ok(None);
        };
        // A constraint that is added with no name may get this one.
        let engine = self.look.sandbox.db.engine();
        for later in self.neighbours().derived_after(&SchemaObject::part(object.class, "", table)) {
            match engine.wanted_definition(&later.command.sql) {
                Ok(definition) if definition.would_be_named(object) => return Ok(Some((later, object))),
                Err(error) if error.kind != Kind::NeedsProbe => return Err(error),
                _ => {}
            }
        }
        Ok(None)
    }

    fn outcome(&self, maker: Placed<'a>, made: &SchemaObject) -> Result<Outcome> {
        let last = self.last_replacement(maker.step, made)?.unwrap_or(maker);
        let mut definition = self.look.sandbox.db.engine().wanted_definition(&last.command.sql)?;
        let mut last_step = last.step;
        for later in self.later_about(last.step, made)? {
            if later.command.action.made().is_some_and(is_amendment) {
                definition.leave_to(&later.command.sql);
                last_step = later.step;
            }
        }
        if let (ObjectClass::Trigger, Some(table)) = (made.class, &made.owner) {
            for later in Neighbours::of(self.look.script, last.step).later_setters(Some(&table.name)) {
                if later.command.action.firing_of(made).is_some() {
                    definition.leave_to(&later.command.sql);
                }
            }
        }
        if made.class == ObjectClass::MaterializedView {
            for step in self.unexplained_changes(last.step, made) {
                for later in &self.look.script.steps[*step].commands {
                    definition.leave_to(&later.sql);
                }
            }
        }
        Ok(Outcome { wanted: Wanted { object: made.clone(), definition: Some(definition) }, last_step })
    }

    /// Without CASCADE, only a relation takes anything along: its indexes and triggers.
    fn dependents_of(&self, dropped: &SchemaObject, cascade: bool) -> Result<Vec<SchemaObject>> {
        if !cascade && !dropped.has_rows() {
            return Ok(Vec::new());
        }
        self.look.sandbox.db.engine().taken_along(&self.look.sandbox, dropped, cascade)
    }

    /// What the script would leave of an object that goes with the `dropped` one, if that can be told.
    fn outcome_of_dependent(
        &self,
        dropped: &SchemaObject,
        dependent: SchemaObject,
    ) -> Result<Option<Outcome>> {
        use ObjectClass::{Index, MaterializedView, Policy, Trigger, View};
        let Some((maker, made)) = self.maker_of(&dependent)? else {
            // What others have put on a view is kept. Other kinds may come from the body of a table.
            let is_gone = dropped.class != View
                && matches!(dependent.class, View | MaterializedView | Index { .. } | Trigger | Policy)
                && !self.look.script.unexplained.has_any_after(self.step);
            let wanted = Wanted { object: dependent, definition: None };
            return Ok(Some(Outcome { wanted, last_step: self.step }).filter(|_| is_gone));
        };
        if !self.unexplained_changes(maker.step, made).is_empty() {
            return Ok(None);
        }
        match self.outcome(maker, made) {
            // What is on a view is in no other step's way, as a table's trigger or constraint may be.
            Ok(outcome) if dropped.has_rows() => Ok(Some(Outcome { last_step: self.step, ..outcome })),
            Ok(outcome) => Ok(Some(outcome)),
            Err(error) if error.kind == Kind::NeedsProbe => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The last CREATE OR REPLACE after `step` of the object that `step` makes.
    fn last_replacement(&self, step: usize, made: &SchemaObject) -> Result<Option<Placed<'a>>> {
        let replaces = |later: &Placed| match &later.command.action {
            Action::Create { object, replace, .. } => *replace && !is_amendment(object),
            _ => false,
        };
        Ok(self.later_about(step, made)?.into_iter().rfind(replaces))
    }

    /// The steps after `step` that make or amend its object, until one removes that.
    fn later_about(&self, step: usize, made: &SchemaObject) -> Result<Vec<Placed<'a>>> {
        let (object, lookup) = subject(made);
        let mut found = Vec::new();
        for later in Neighbours::of(self.look.script, step).derived_after(&object) {
            if later.command.action.removes(&object) {
                break;
            }
            if let Some((other, its_lookup)) = later.command.action.made().map(subject)
                && other.may_be(&object)
                && self.is_one_object((&object, lookup), (&other, its_lookup))?
            {
                found.push(later);
            }
        }
        Ok(found)
    }

    /// For two that may be one. Unless they are named alike, only the catalog can tell.
    fn is_one_object(&self, a: (&SchemaObject, Lookup), b: (&SchemaObject, Lookup)) -> Result<bool> {
        if a.0.is_named_like(b.0) {
            return Ok(true);
        }
        self.look.sandbox.db.engine().is_one_object(&self.look.sandbox, a, b)
    }

    fn unexplained_changes(&self, step: usize, object: &SchemaObject) -> &'a [usize] {
        self.look.script.unexplained.changing(&object.name.name, step)
    }
}
