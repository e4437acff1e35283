//! A table's rebuild may not delete or change another table's rows through a foreign key.
//!
//! SQLite deletes a table's rows before it drops it. With foreign keys on, that cascades, though the
//! script means to keep those rows in the table that takes its place.

use super::action::Action;
use super::script::{Command, Script};
use crate::base::{Error, Kind, Result, Subject};
use crate::engine::Sandbox;
use crate::engine::migrations::{ObjectClass, SchemaObject, may_be_same};
use crate::sql::ast::Change;
use crate::sql::words;

/// Call it just before the command runs.
pub fn refuse_cascade(sandbox: &Sandbox, script: &Script, step: usize, command: &Command) -> Result<()> {
    let Action::Drop { objects, .. } = &command.action else { return Ok(()) };
    for table in objects.iter().filter(|object| object.class == ObjectClass::Table) {
        for child in sandbox.db.engine().children_changed_by_drop(sandbox, &table.name)? {
            if !is_rebuilt(script, step, command, table)? || is_discarded(script, step, command, &child)? {
                continue;
            }
            let message = format!(
                "dropping {} to rebuild it would delete or change rows of {child}, through its foreign key; \
                 begin the script with PRAGMA foreign_keys = OFF",
                table.name.name
            );
            let hint = "Nothing was changed. PRAGMA defer_foreign_keys doesn't stop a cascade.";
            return Err(Error::new(Kind::Unsupported, message).about(Subject::Relation(child)).hint(hint));
        }
    }
    Ok(())
}

/// Whether the script makes the table again, or has set it aside under this name, or has copied from it.
fn is_rebuilt(script: &Script, step: usize, drop: &Command, table: &SchemaObject) -> Result<bool> {
    if script.order.removals_by(step).iter().any(|removal| removal.is_made_again && removal.is_of(table)) {
        return Ok(true);
    }
    for earlier in script.commands().take_while(|command| command.statement < drop.statement) {
        let may_copy = match &earlier.action {
            Action::Rename { to, .. } if to.may_be(table) => return Ok(true),
            Action::Rows(tree) => {
                let write = tree.get(script.dialect, &earlier.sql)?;
                matches!(write.change, Change::Insert(_))
                    && !may_be_same(&write.table.relation(), &table.name)
            }
            Action::OpaqueRows(_) => true,
            _ => false,
        };
        if may_copy && words::names(script.dialect, &earlier.sql)?.contains(&table.name.name) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the next statement that names this table drops it for good, so that its rows don't matter.
fn is_discarded(script: &Script, step: usize, drop: &Command, table: &str) -> Result<bool> {
    for (later, own) in script.steps.iter().enumerate().skip(step) {
        for command in own.commands.iter().filter(|command| command.statement > drop.statement) {
            if words::names(script.dialect, &command.sql)?.iter().any(|name| name == table) {
                let mut removals = script.order.removals_by(later).iter();
                let is_for_good =
                    removals.any(|removal| removal.object.name.name == table && !removal.is_made_again);
                return Ok(is_for_good && matches!(command.action, Action::Drop { .. }));
            }
        }
    }
    Ok(false)
}
