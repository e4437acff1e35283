//! The expression of a generated column, from its table's text on SQLite.

use crate::base::Dialect;
use crate::sql::ast::{CreateBody, Statement};
use crate::sql::grammar;

/// `None` if the text isn't understood, or has no such column.
pub fn of<'a>(create_table: &'a str, column: &str) -> Option<&'a str> {
    let Statement::Create(create) = grammar::statement(Dialect::Sqlite, create_table).ok()? else {
        return None;
    };
    let CreateBody::Table(table) = create.body.ok()? else { return None };
    let column = table.columns.iter().find(|defined| defined.name.folded.eq_ignore_ascii_case(column))?;
    Some(column.generated.as_ref()?.clause.span.text(create_table))
}
