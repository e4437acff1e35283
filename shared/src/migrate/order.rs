//! How the steps of a script bear on each other: what an earlier or a later one makes or removes.

use std::ops::Range;

use super::action::Action;
use super::script::{Command, Script, Step};
use crate::engine::migrations::{ObjectClass, SchemaObject, may_be_same};
use crate::sql::Relation;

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

/// All that the steps remove, whatever their probes.
pub fn removals(steps: &[Step]) -> Vec<Removal> {
    let mut removals = Vec::new();
    for (step, own) in steps.iter().enumerate() {
        for Command { action, .. } in &own.commands {
            for object in action.removed() {
                if object.has_rows() || object.class == ObjectClass::Column {
                    let is_rename = matches!(action, Action::Rename { .. });
                    removals.push(Removal { step, object: object.clone(), is_rename, is_made_again: false });
                }
            }
            let Some(made) = action.made() else { continue };
            for removal in &mut removals {
                // A view that takes a table's name doesn't have that table's rows.
                let is_stand_in =
                    removal.object.class == ObjectClass::Table && made.class == ObjectClass::View;
                removal.is_made_again |= removal.is_of(made) && !is_stand_in;
            }
        }
    }
    removals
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

    /// Those that make or remove something. A step with an explicit probe is left out, since it may never run.
    fn derived_in(self, steps: Range<usize>) -> impl Iterator<Item = Placed<'a>> {
        let within = self.script.schema_steps.iter().copied().filter(move |step| steps.contains(step));
        within.filter_map(move |step| Some(Placed { step, command: self.script.steps[step].derived()? }))
    }

    fn derived_before(self) -> impl Iterator<Item = Placed<'a>> {
        self.derived_in(0..self.step)
    }

    fn derived_after(self) -> impl Iterator<Item = Placed<'a>> {
        self.derived_in(self.step + 1..self.script.steps.len())
    }

    /// Every later command, whatever its probe.
    fn all_after(self) -> impl Iterator<Item = Placed<'a>> {
        let steps = self.script.steps.iter().enumerate().skip(self.step + 1);
        steps.flat_map(|(step, own)| own.commands.iter().map(move |command| Placed { step, command }))
    }

    /// Those of the relations that are `named`, and of their columns, whatever the later steps' probes.
    pub fn later_removals(self, named: &dyn Fn(&Relation) -> bool) -> Vec<&'a Removal> {
        let all = &self.script.removals;
        let later = &all[all.partition_point(|removal| removal.step <= self.step)..];
        later
            .iter()
            .filter(|Removal { object, .. }| named(object.owner.as_ref().unwrap_or(&object.name)))
            .collect()
    }

    pub fn is_removed_earlier(self, object: &SchemaObject) -> bool {
        self.derived_before().any(|earlier| earlier.command.action.removes(object))
    }

    pub fn is_removed_later(self, object: &SchemaObject) -> bool {
        self.derived_after().any(|later| later.command.action.removes(object))
    }

    pub fn later_maker(self, object: &SchemaObject) -> Option<Placed<'a>> {
        self.derived_after().find(|later| later.command.action.makes(object))
    }

    /// Whether a later statement gives the same pragma its last value.
    pub fn is_superseded(self, action: &Action) -> bool {
        self.all_after().any(|later| later.command.action.sets_same_pragma(action))
    }

    /// The first later command that removes what `action` makes, or makes what it removes.
    pub fn undoer(self, action: &Action) -> Option<&'a Command> {
        if !action.makes_or_removes() {
            return None;
        }
        self.derived_after().map(|later| later.command).find(|later| undoes(&later.action, action))
    }

    /// The names of the triggers that are out of the way whenever this step runs.
    pub fn dropped_triggers(self) -> Vec<&'a str> {
        let mut dropped: Vec<&SchemaObject> = Vec::new();
        for earlier in self.derived_before() {
            let action = &earlier.command.action;
            dropped.retain(|trigger| !action.makes(trigger));
            dropped.extend(action.removed().iter().filter(|object| object.class == ObjectClass::Trigger));
        }
        dropped.into_iter().map(|trigger| trigger.name.name.as_str()).collect()
    }
}

fn undoes(later: &Action, earlier: &Action) -> bool {
    let is_remade = |object| later.makes(object) && !is_replacement(earlier, object, later);
    earlier.made().is_some_and(|object| later.removes(object)) || earlier.removed().iter().any(is_remade)
}

/// DROP then CREATE of a view, an index or a trigger loses nothing, and so is one step.
fn is_replacement(earlier: &Action, object: &SchemaObject, later: &Action) -> bool {
    matches!((earlier, later), (Action::Drop { .. }, Action::Create { .. }))
        && matches!(object.class, ObjectClass::View | ObjectClass::Index { .. } | ObjectClass::Trigger)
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
    fn a_write_looks_only_at_the_steps_that_change_the_schema() {
        let script = script("DROP TABLE a; DELETE FROM t; DELETE FROM t; DROP TABLE b; CREATE TABLE b (x)");
        assert_eq!(script.schema_steps, [0, 3, 4]);
        let later = Neighbours::of(&script, 1).later_removals(&|_| true);
        assert_eq!(later.len(), 1);
        assert_eq!(later[0].object.name.name, "b");
        assert!(later[0].is_made_again);
    }

    #[test]
    fn a_trigger_is_out_of_the_way_until_it_is_made_again() {
        let script = script(
            "DROP TRIGGER g; DELETE FROM t; CREATE TRIGGER g DELETE ON t BEGIN SELECT 1; END; DELETE FROM t",
        );
        assert_eq!(Neighbours::of(&script, 1).dropped_triggers(), ["g"]);
        assert!(Neighbours::of(&script, 3).dropped_triggers().is_empty());
    }
}
