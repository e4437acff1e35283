//! What the engines' functions are: the words that read the clock, and SQLite's own list.

use crate::store::{flag, int, text};
use crate::{Database, Result, Value};

/// They are called without parentheses.
pub const CLOCK_WORDS: [&str; 5] =
    ["current_timestamp", "current_date", "current_time", "localtime", "localtimestamp"];

const DETERMINISTIC: i64 = 0x800;
const DIRECT_ONLY: i64 = 0x8_0000;

/// One form of a function.
pub struct Function {
    /// In lower case.
    pub name: String,
    pub built_in: bool,
    pub scalar: bool,
    pub deterministic: bool,
    pub direct_only: bool,
}

/// Those that a SQLite connection has now. Its host can add one at any time.
pub fn of_sqlite(db: &dyn Database) -> Result<Vec<Function>> {
    let function = |row: &Vec<Value>| Function {
        name: text(&row[0]).to_ascii_lowercase(),
        built_in: flag(&row[1]),
        scalar: row[2].as_str() == Some("s"),
        deterministic: int(&row[5]) & DETERMINISTIC != 0,
        direct_only: int(&row[5]) & DIRECT_ONLY != 0,
    };
    Ok(db.rows("PRAGMA function_list", &[])?.iter().map(function).collect())
}
