//! How the steps of a script bear on each other: what an earlier or a later one makes or removes.

use std::collections::{BTreeSet, HashMap};

use super::action::Action;
use super::properties;
use super::script::{Command, Script, Step};
use crate::engine::migrations::{ObjectClass, SchemaObject, may_be_same};
use crate::sql::Relation;
use crate::sql::ast::{FiringMode, Triggers};

/// A command, and the number of the step that it is in.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub step: usize,
    pub command: &'a Command,
}

/// A table, a view or a column that a step drops or renames.
pub struct Removal {
    pub step: usize,
    pub object: SchemaObject,
    pub is_rename: bool,
    /// A later statement makes one of that name, as the rebuild of a table does.
    pub is_made_again: bool,
    /// The same step does so, and no one can find the name missing meanwhile.
    pub leaves_no_gap: bool,
}

impl Removal {
    /// To a statement that reads it, a view is as good as a table.
    pub fn is_of(&self, object: &SchemaObject) -> bool {
        if self.object.has_rows() && object.has_rows() {
            return may_be_same(&self.object.name, &object.name);
        }
        self.object.may_be(object)
    }
}

/// What a script's steps make and remove, filed by name, so that no step has to go through all the others.
#[derive(Default)]
pub struct Order {
    /// The steps that make or remove an object, under its [`key`]. One with an explicit probe is left
    /// out, since it may never run.
    derived_steps: Places,
    /// All that the steps remove, whatever their probes, in their order.
    pub removals: Vec<Removal>,
    /// Places in `removals`, under the name of the relation that goes, or that loses a column.
    removals_from: Places,
    /// The steps that set a property, whatever their probes, under [`properties::filed_under`].
    setters: Places,
}

/// Ascending lists of numbers, by name.
#[derive(Default)]
struct Places(HashMap<String, Vec<usize>>);

impl Places {
    fn add(&mut self, name: String, place: usize) {
        self.0.entry(name).or_default().push(place);
    }

    fn of(&self, name: &str) -> &[usize] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }
}

/// Objects that may be the same have the same key.
fn key(object: &SchemaObject) -> String {
    match &object.owner {
        Some(table) if object.is_part_of_table() || object.class == ObjectClass::Policy => {
            format!("{}.{}", table.name, object.name.name)
        }
        _ => object.name.name.clone(),
    }
}

impl Order {
    pub fn of(steps: &[Step]) -> Self {
        let mut order = Self::default();
        for (step, own) in steps.iter().enumerate() {
            if let Some(Command { action, .. }) = own.derived() {
                for object in action.removed().iter().chain(action.made()) {
                    order.derived_steps.add(key(object), step);
                }
            }
            for command in &own.commands {
                order.note_removals(step, &command.action);
                if let Action::Properties(settings) = &command.action {
                    for setting in settings {
                        order.setters.add(properties::filed_under(&setting.target).into(), step);
                    }
                }
            }
        }
        order
    }

    fn note_removals(&mut self, step: usize, action: &Action) {
        for object in action.removed() {
            if object.has_rows() || object.class == ObjectClass::Column {
                let is_rename = matches!(action, Action::Rename { .. });
                self.removals_from.add(object.relation().name.clone(), self.removals.len());
                self.removals.push(Removal {
                    step,
                    object: object.clone(),
                    is_rename,
                    is_made_again: false,
                    leaves_no_gap: false,
                });
            }
        }
        let Some(made) = action.made() else { return };
        for place in self.removals_from.of(&made.relation().name) {
            let removal = &mut self.removals[*place];
            // A view that takes a table's name doesn't have that table's rows.
            let is_stand_in = removal.object.class == ObjectClass::Table && made.class == ObjectClass::View;
            if removal.is_of(made) && !is_stand_in {
                removal.is_made_again = true;
                removal.leaves_no_gap |= removal.step == step;
            }
        }
    }

    pub fn removals_by(&self, step: usize) -> &[Removal] {
        let before = |step| self.removals.partition_point(|removal| removal.step < step);
        &self.removals[before(step)..before(step + 1)]
    }
}

/// The rest of the script, as one of its steps sees it.
#[derive(Clone, Copy)]
pub struct Neighbours<'a> {
    script: &'a Script,
    step: usize,
}

impl<'a> Neighbours<'a> {
    pub fn of(script: &'a Script, step: usize) -> Self {
        Self { script, step }
    }

    /// The derived steps before this one and after it that make or remove something of the object's name.
    fn around(self, object: &SchemaObject) -> (&'a [usize], &'a [usize]) {
        let steps = self.script.order.derived_steps.of(&key(object));
        let before = &steps[..steps.partition_point(|step| *step < self.step)];
        let after = &steps[steps.partition_point(|step| *step <= self.step)..];
        (before, after)
    }

    fn placed(self, step: &usize) -> Option<Placed<'a>> {
        Some(Placed { step: *step, command: self.script.steps[*step].derived()? })
    }

    /// The nearest first.
    fn derived_before(self, object: &SchemaObject) -> impl Iterator<Item = Placed<'a>> + use<'a> {
        self.around(object).0.iter().rev().filter_map(move |step| self.placed(step))
    }

    pub fn derived_after(self, object: &SchemaObject) -> impl Iterator<Item = Placed<'a>> + use<'a> {
        self.around(object).1.iter().filter_map(move |step| self.placed(step))
    }

    /// Every later command, whatever its probe.
    pub fn all_after(self) -> impl Iterator<Item = Placed<'a>> {
        let steps = self.script.steps.iter().enumerate().skip(self.step + 1);
        steps.flat_map(|(step, own)| own.commands.iter().map(move |command| Placed { step, command }))
    }

    /// Those of these relations and of their columns, in order, whatever the later steps' probes.
    pub fn later_removals(self, relations: &[&Relation]) -> Vec<&'a Removal> {
        let order = &self.script.order;
        let mut places = BTreeSet::new();
        for relation in relations {
            for place in order.removals_from.of(&relation.name) {
                let removal = &order.removals[*place];
                if removal.step > self.step && may_be_same(relation, removal.object.relation()) {
                    places.insert(*place);
                }
            }
        }
        places.into_iter().map(|place| &order.removals[place]).collect()
    }

    pub fn is_removed_earlier(self, object: &SchemaObject) -> bool {
        self.derived_before(object).any(|earlier| earlier.command.action.removes(object))
    }

    /// Whether the step only makes a table, an index or a column, and so is probed by a name in the catalog.
    pub fn only_adds_a_name(self) -> bool {
        use ObjectClass::{Column, Index, Table};
        match self.script.steps[self.step].derived().map(|command| &command.action) {
            Some(Action::Create { object, replace: false, .. }) => {
                matches!(object.class, Table | Index { .. } | Column) && !self.is_removed_earlier(object)
            }
            _ => false,
        }
    }

    pub fn is_removed_later(self, object: &SchemaObject) -> bool {
        self.derived_after(object).any(|later| later.command.action.removes(object))
    }

    pub fn later_maker(self, object: &SchemaObject) -> Option<Placed<'a>> {
        self.derived_after(object).find(|later| later.command.action.makes(object))
    }

    pub fn earlier_maker(self, object: &SchemaObject) -> Option<Placed<'a>> {
        self.derived_before(object).find(|earlier| earlier.command.action.makes(object))
    }

    /// The nearest earlier step that makes or removes the object.
    pub fn latest_about(self, object: &SchemaObject) -> Option<Placed<'a>> {
        self.derived_before(object)
            .find(|earlier| earlier.command.action.makes(object) || earlier.command.action.removes(object))
    }

    /// The later commands that may set a property of something of this name, or of any name, in order.
    pub fn later_setters(self, name: Option<&str>) -> Vec<Placed<'a>> {
        let setters = &self.script.order.setters;
        let mut steps = match name {
            Some(name) => [setters.of(name), setters.of(properties::OF_MANY)].concat(),
            None => (0..self.script.steps.len()).collect(),
        };
        steps.sort();
        steps.dedup();
        let mut later = Vec::new();
        for step in steps.into_iter().filter(|step| *step > self.step) {
            later.extend(self.script.steps[step].commands.iter().map(|command| Placed { step, command }));
        }
        later
    }

    /// Whether a later statement gives the same pragma its last value.
    pub fn is_superseded(self, action: &Action) -> bool {
        self.all_after().any(|later| later.command.action.sets_same_pragma(action))
    }

    /// The first later command that removes what `action` makes, or makes what it removes.
    pub fn undoer(self, action: &Action) -> Option<&'a Command> {
        let undoer = |object| self.derived_after(object).find(|later| undoes(&later.command.action, action));
        let undoers = action.removed().iter().chain(action.made()).filter_map(undoer);
        undoers.min_by_key(|later| later.step).map(|later| later.command)
    }

    /// Whether the trigger of this name on this table is dropped or disabled whenever this step runs.
    pub fn is_trigger_off(self, name: &str, table: &Relation) -> bool {
        let trigger = SchemaObject::part(ObjectClass::Trigger, name, table);
        let latest = self.latest_about(&trigger);
        if latest.is_some_and(|latest| latest.command.action.removes(&trigger)) {
            return true;
        }
        let setters = self.script.order.setters.of(&table.name);
        let earlier = setters[..setters.partition_point(|step| *step < self.step)].iter().rev();
        for step in earlier.take_while(|step| latest.is_none_or(|latest| latest.step < **step)) {
            let own = &self.script.steps[*step];
            if let Some(firing) =
                own.commands.iter().rev().find_map(|command| command.action.firing_of(&trigger))
            {
                // ALL, USER and ONLY may leave on a trigger of a partition.
                let is_sure =
                    own.explicit.is_none() && matches!(firing.triggers, Triggers::Named(_)) && !firing.only;
                return is_sure && firing.mode == FiringMode::Disabled;
            }
        }
        false
    }
}

fn undoes(later: &Action, earlier: &Action) -> bool {
    let is_remade = |object| later.makes(object) && !is_replacement(earlier, object, later);
    earlier.made().is_some_and(|object| later.removes(object)) || earlier.removed().iter().any(is_remade)
}

/// DROP then CREATE of what has no rows of its own loses nothing, and so is one step.
fn is_replacement(earlier: &Action, object: &SchemaObject, later: &Action) -> bool {
    use ObjectClass::{Constraint, Domain, Index, MaterializedView, Policy, Routine, Trigger, View};
    matches!((earlier, later), (Action::Drop { .. }, Action::Create { .. }))
        && matches!(
            object.class,
            View | MaterializedView | Index { .. } | Trigger | Constraint { .. } | Policy | Routine | Domain
        )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Dialect;
    use crate::migrate::reader;

    fn script(text: &str) -> Script {
        reader::read(Dialect::Sqlite, text, None, &[]).unwrap()
    }

    /// The place of the statement that undoes the first.
    fn undoer(text: &str) -> Option<usize> {
        let script = script(text);
        Neighbours::of(&script, 0).undoer(&script.steps[0].commands[0].action).map(|later| later.statement)
    }

    #[test]
    fn making_a_table_again_undoes_its_drop_but_a_view_is_replaced() {
        assert_eq!(undoer("DROP TABLE t; DELETE FROM u; CREATE TABLE main.T (a)"), Some(2));
        assert_eq!(undoer("DROP VIEW v; CREATE VIEW v AS SELECT 1"), None);
    }

    #[test]
    fn a_step_with_an_explicit_probe_undoes_nothing() {
        assert_eq!(undoer("CREATE TABLE t (a);\n-- canary:probe SELECT 1\nDROP TABLE t"), None);
    }

    #[test]
    fn a_write_sees_only_the_later_removals_of_what_it_names() {
        let script = script("DROP TABLE a; DELETE FROM t; DROP TABLE c; DROP TABLE b; CREATE TABLE b (x)");
        let [a, b] = ["a", "b"].map(Relation::unqualified);
        let later = Neighbours::of(&script, 1).later_removals(&[&a, &b, &b]);
        assert_eq!(later.len(), 1);
        assert_eq!(later[0].object.name.name, "b");
        assert!(later[0].is_made_again);
    }

    #[test]
    fn a_trigger_is_out_of_the_way_until_it_is_made_again() {
        let script = script(
            "DROP TRIGGER g; DELETE FROM t; CREATE TRIGGER g DELETE ON t BEGIN SELECT 1; END; DELETE FROM t",
        );
        let is_dropped =
            |step| Neighbours::of(&script, step).is_trigger_off("g", &Relation::unqualified("t"));
        assert!(is_dropped(1));
        assert!(!is_dropped(3));
    }
}
