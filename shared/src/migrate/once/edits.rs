//! An edited statement whose way was cleared by one that has had its one run, as a seed's is by the
//! DELETE above it. canary drops and deletes nothing a second time, so it refuses the edit.

use super::gist::{Gist, written_table};
use super::{Ledger, growth};
use crate::base::{Error, Kind, Result};
use crate::engine::migrations::{Condition, Lookup, ObjectClass, may_be_same};
use crate::migrate::action::Action;
use crate::migrate::look::Look;
use crate::migrate::order::Neighbours;
use crate::migrate::script::Script;
use crate::sql::Relation;
use crate::sql::ast::Change;

/// For a step that is due. `ran` are the steps that have run before it, in order.
pub fn refuse_edited_seed(ledger: &Ledger, script: &Script, step: usize, ran: &[usize]) -> Result<()> {
    let Some(command) = script.steps[step].derived().filter(|_| ledger.has_left_out_a_write(script, None))
    else {
        return Ok(());
    };
    let Some(table) = written_table(script.dialect, command) else { return Ok(()) };
    if !ledger.has_left_out_a_write(script, Some(&table)) {
        return Ok(());
    }
    for earlier in (0..step).rev() {
        let has_run = ran.binary_search(&earlier).is_ok();
        if (has_run || ledger.has_had_its_run(script, earlier)) && clears(script, earlier, &table)? {
            if has_run {
                return Ok(());
            }
            let problem = format!("it replaces an earlier write to {}, whose rows would stay", table.name);
            return Err(refusal(script, step, earlier, Error::new(Kind::NeedsProbe, problem)));
        }
    }
    Ok(())
}

fn clears(script: &Script, step: usize, table: &Relation) -> Result<bool> {
    let Some(command) = script.steps[step].derived() else { return Ok(false) };
    Ok(match &command.action {
        Action::Rows(tree) => {
            let write = tree.get(script.dialect, &command.sql)?;
            matches!(write.change, Change::Delete { .. }) && may_be_same(&write.table.relation(), table)
        }
        Action::Opaque(_) => match Gist::of(script.dialect, &command.sql) {
            Gist::Truncates(tables) => tables.iter().any(|own| may_be_same(own, table)),
            _ => false,
        },
        _ => script.order.removals_by(step).iter().any(|removal| {
            removal.object.class == ObjectClass::Table
                && may_be_same(&removal.object.name, table)
                && growth::is_created_anew(script, removal)
        }),
    })
}

/// The DROP that should make way for what this step makes, if it has had its run and is passed over.
pub fn skipped_drop(ledger: &Ledger, script: &Script, step: usize, ran: &[usize]) -> Option<usize> {
    let action = &script.steps[step].derived().filter(|_| ledger.takes_unprobed)?.action;
    let earlier = Neighbours::of(script, step).latest_about(action.made()?)?;
    let is_skipped =
        ledger.has_had_its_run(script, earlier.step) && ran.binary_search(&earlier.step).is_err();
    let needs_room = !matches!(action, Action::Create { replace: true, .. });
    (needs_room && is_skipped && matches!(earlier.command.action, Action::Drop { .. }))
        .then_some(earlier.step)
}

/// Fails if the name that the step gives is taken. `drop` is its [`skipped_drop`].
pub fn refuse_taken_name(look: &Look, step: usize, drop: usize) -> Result<()> {
    let made = look.script.steps[step].derived().and_then(|command| command.action.made());
    match made {
        Some(object) if growth::holds(look, &Condition::exists(object, Lookup::AsCreated))? => {
            let problem = format!("{} already exists", object.name.name);
            Err(refusal(look.script, step, drop, Error::new(Kind::Duplicate, problem)))
        }
        _ => Ok(()),
    }
}

fn refusal(script: &Script, step: usize, skipped: usize, mut error: Error) -> Error {
    let statement = script.steps[skipped].commands[0].statement + 1;
    error.message += &format!(", since statement {statement} has had its one run");
    let hint = "To run them all again, put them between BEGIN and COMMIT, under one \"-- canary:once NAME\".";
    script.place_step(step, error.hint(hint))
}
