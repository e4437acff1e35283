//! A write that is done because the script has removed its source.

use super::action::Action;
use super::derive::Deriver;
use crate::base::{Error, Kind, Result};
use crate::engine::migrations::{Lookup, ObjectClass};
use crate::sql::cursor::Cursor;
use crate::sql::lexer;

/// Whether `error` is about a table or column that a later step removes, and that is gone: the
/// backfill from it has then been done.
pub fn source_is_gone(deriver: &Deriver, error: &Error) -> Result<bool> {
    let (db, step) = (deriver.sandbox.db, deriver.step);
    let Some(command) =
        deriver.script.steps[step].derived().filter(|command| matches!(command.action, Action::Rows))
    else {
        return Ok(false);
    };
    let class = match error.kind {
        Kind::MissingColumn => ObjectClass::Column,
        Kind::MissingTable => ObjectClass::Table,
        _ => return Ok(false),
    };
    let tokens = lexer::code(db.dialect(), &command.sql)?;
    let sql = Cursor::new(db.dialect(), &command.sql, &tokens);
    let message = error.message.to_lowercase();
    let removed = deriver.script.steps[step + 1..]
        .iter()
        .flat_map(|step| &step.commands)
        .flat_map(|later| later.action.removed());
    for object in removed.filter(|object| object.class == class) {
        let named = message
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .any(|word| word == object.name.name.to_lowercase());
        if (named || object.name.name.contains(' ') && message.contains(&object.name.name.to_lowercase()))
            && object.owner.as_ref().is_none_or(|table| sql.mentions(&table.name))
            && !db.has_rows(
                deriver.sandbox.origin(),
                &format!("SELECT 1 WHERE {}", deriver.exists(object, Lookup::AsUsed)),
                &[],
            )?
        {
            return Ok(true);
        }
    }
    Ok(false)
}
