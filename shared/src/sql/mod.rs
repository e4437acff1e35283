//! SQL as text: quoting, and just enough reading to be safe without a grammar.

pub(crate) mod create;
pub(crate) mod cursor;
pub mod lexer;
pub(crate) mod query;
pub(crate) mod sqlite_table;

use crate::base::Dialect;

/// They read the clock, and are called without parentheses.
pub const CLOCK_WORDS: [&str; 5] =
    ["current_timestamp", "current_date", "current_time", "localtime", "localtimestamp"];

/// Quotes an identifier. SQLite reads a double-quoted name that matches no column as a string, which
/// would hide a missing column, so it gets backticks.
pub fn quote(dialect: Dialect, name: &str) -> String {
    let mark = dialect.pick("`", "\"");
    format!("{mark}{}{mark}", name.replace(mark, &mark.repeat(2)))
}

/// The name of a table or view, folded as the engine folds it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Relation {
    pub schema: Option<String>,
    pub name: String,
}

impl Relation {
    /// The quoted schema and a dot, if there is a schema.
    pub fn prefix(&self, dialect: Dialect) -> String {
        self.schema.as_ref().map(|schema| quote(dialect, schema) + ".").unwrap_or_default()
    }

    pub fn sql(&self, dialect: Dialect) -> String {
        self.prefix(dialect) + &quote(dialect, &self.name)
    }
}

/// Quotes a string. On Postgres it reads the same whatever `standard_conforming_strings` says.
pub fn literal(dialect: Dialect, text: &str) -> String {
    let quoted = format!("'{}'", text.replace('\'', "''"));
    if dialect == Dialect::Postgres && text.contains('\\') {
        format!("E{}", quoted.replace('\\', "\\\\"))
    } else {
        quoted
    }
}
