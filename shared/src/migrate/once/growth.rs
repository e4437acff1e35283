//! A script that grows from release to release. A statement that had a probe, and so has no record, can
//! lose that probe to one that is appended. It must not run a second time for that.

use crate::base::{Kind, Result};
use crate::engine::migrations::{Condition, Lookup, ObjectClass, SchemaObject};
use crate::migrate::action::Action;
use crate::migrate::look::Look;
use crate::migrate::order::{Neighbours, Removal};
use crate::migrate::script::{Command, Script};
use crate::sql::resolve::{self, Role};

/// Whether the step may be one that runs once only because of a later one.
pub fn may_have_lost_its_probe(script: &Script, step: usize) -> bool {
    script.steps[step].derived().is_some_and(|command| {
        Neighbours::of(script, step).undoer(&command.action).is_some()
            || command.action.made().is_some_and(is_nameless_constraint)
    })
}

fn is_nameless_constraint(object: &SchemaObject) -> bool {
    matches!(object.class, ObjectClass::Constraint { .. }) && object.name.name.is_empty()
}

/// Whether such a step would be found done if the script ended with it. Ask once those before it have run.
pub fn is_done_already(look: &Look, step: usize) -> Result<bool> {
    let Some(command) = look.script.steps[step].derived() else { return Ok(false) };
    match &command.action {
        Action::Create { object, .. } if Neighbours::of(look.script, step).is_removed_earlier(object) => {
            has_definition(look, command, object)
        }
        _ => is_in_effect(look, step),
    }
}

/// Whether what the step makes is there, and what it removes is gone.
pub fn is_in_effect(look: &Look, step: usize) -> Result<bool> {
    let Some(command) = look.script.steps[step].derived() else { return Ok(false) };
    let exists = |object: &SchemaObject| Condition::exists(object, Lookup::AsUsed);
    let condition = match &command.action {
        Action::Create { object, .. } if is_nameless_constraint(object) => {
            return has_definition(look, command, object);
        }
        Action::Create { object, replace: false, .. } => Condition::exists(object, Lookup::AsCreated),
        Action::Rename { from, to } => exists(from).negated().and(exists(to)),
        Action::Drop { objects, .. } => {
            let mut all = Vec::new();
            for object in objects {
                all.push(exists(object).negated());
                // Without its table it runs, so that the engine says what is missing.
                if let Some(table) = object.table().filter(|_| object.is_part_of_table())
                    && !Neighbours::of(look.script, step).is_removed_later(&table)
                {
                    all.push(exists(&table));
                }
            }
            Condition::All(all)
        }
        _ => return Ok(false),
    };
    holds(look, &condition)
}

pub fn holds(look: &Look, condition: &Condition) -> Result<bool> {
    let sandbox = &look.sandbox;
    look.in_sandbox(|| sandbox.db.engine().holds(sandbox, sandbox.origin(), condition))
}

fn has_definition(look: &Look, command: &Command, object: &SchemaObject) -> Result<bool> {
    let sandbox = &look.sandbox;
    let is_stored =
        || sandbox.db.engine().wanted_definition(&command.sql)?.is_stored(sandbox, sandbox.origin(), object);
    match look.in_sandbox(is_stored) {
        Err(error) if error.kind == Kind::NeedsProbe || error.is_unresolved() => Ok(false),
        answer => answer,
    }
}

/// Whether the step is a write from a table or a column that the script drops and then creates anew.
/// After a whole run its probe would read the new one, which it was never meant for.
pub fn has_another_source_now(script: &Script, step: usize) -> Result<bool> {
    let Some(Command { sql, action: Action::Rows(tree), .. }) = script.steps[step].derived() else {
        return Ok(false);
    };
    let write = tree.get(script.dialect, sql)?;
    let reads = resolve::write(script.dialect, &write, resolve::UNKNOWN_SCHEMA);
    let is_read = |object: &SchemaObject| match object.class {
        ObjectClass::Column => reads.columns.iter().any(|column| column.name == object.name.name),
        _ => reads
            .relations
            .iter()
            .any(|used| used.role != Role::Written && used.relation.name == object.name.name),
    };
    let named: Vec<_> = reads.relations.iter().map(|used| &used.relation).collect();
    let removals = Neighbours::of(script, step).later_removals(&named);
    Ok(removals.iter().any(|removal| is_created_anew(script, removal) && is_read(&removal.object)))
}

/// Whether it drops a table or a column, and a later statement creates an empty one of that name.
pub fn is_created_anew(script: &Script, removal: &Removal) -> bool {
    let maker = || Neighbours::of(script, removal.step).later_maker(&removal.object);
    matches!(removal.object.class, ObjectClass::Table | ObjectClass::Column)
        && !removal.is_rename
        && maker().is_some_and(|maker| matches!(maker.command.action, Action::Create { .. }))
}
