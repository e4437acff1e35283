//! How the steps of a script bear on each other: what an earlier or a later one makes or removes.

use std::ops::Range;

use super::action::Action;
use super::script::{Command, Script};
use crate::engine::migrations::{ObjectClass, SchemaObject};

/// A command, and the number of the step that it is in.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub step: usize,
    pub command: &'a Command,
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

    /// A step with an explicit probe is left out, since it may never run.
    fn derived_in(self, steps: Range<usize>) -> impl Iterator<Item = Placed<'a>> {
        steps.filter_map(move |step| Some(Placed { step, command: self.script.steps[step].derived()? }))
    }

    fn derived_before(self) -> impl Iterator<Item = Placed<'a>> {
        self.derived_in(0..self.step)
    }

    fn derived_after(self) -> impl Iterator<Item = Placed<'a>> {
        self.derived_in(self.step + 1..self.script.steps.len())
    }

    /// Every later command, whatever its probe.
    pub fn all_after(self) -> impl Iterator<Item = Placed<'a>> {
        let steps = self.script.steps.iter().enumerate().skip(self.step + 1);
        steps.flat_map(|(step, own)| own.commands.iter().map(move |command| Placed { step, command }))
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
        if action.made().is_none() && action.removed().is_empty() {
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
