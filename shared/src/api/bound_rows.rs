//! The virtual table through which SQLite reads the facts of the check that is running.

use super::Table;
use crate::base::{Error, Result, Value, limits};
use crate::engine::Session;

pub const NAME: &str = "canary_bound_rows";

pub fn columns() -> impl Iterator<Item = String> {
    (0..limits::COLUMNS.max).map(|column| format!("c{column}"))
}

/// The argument is the number of one of the running check's relations.
pub fn read(session: &Session, args: &[Value]) -> Result<Table> {
    let number = args.first().and_then(Value::as_int);
    let index = number.and_then(|number| usize::try_from(number).ok());
    let rows = session.context(|context| context.bound.get(index?).cloned());
    let rows = rows.ok_or_else(|| Error::input(format!("{NAME} is for canary's own use")))?;
    Ok(Table::streamed(move || Box::new(rows.iter().map(Ok))))
}
