//! Which expressions can give the statement another value than they gave its probe.

use std::collections::BTreeSet;

use crate::base::{Dialect, Result};
use crate::engine::Database;
use crate::engine::migrations::underivable;
use crate::sql::CLOCK_WORDS;
use crate::sql::cursor::Cursor;
use crate::sql::lexer::Class;

const CLOCK_CALLS: [&str; 4] = ["now", "transaction_timestamp", "statement_timestamp", "canary_now"];
const SQLITE_TIME_CALLS: [&str; 5] = ["date", "time", "datetime", "julianday", "unixepoch"];

pub struct Volatility(BTreeSet<String>);

impl Volatility {
    /// Looks up those of `calls` that are volatile in any of their forms.
    pub fn of(db: &dyn Database, calls: &BTreeSet<String>) -> Result<Self> {
        let mut names =
            if calls.is_empty() { BTreeSet::new() } else { db.engine().volatile_functions(db, calls)? };
        names.retain(|name| !CLOCK_CALLS.contains(&name.as_str()));
        Ok(Self(names))
    }

    /// A predicate may read the clock: the probe's answer is then right for its instant.
    pub fn refuse(&self, sql: Cursor) -> Result<()> {
        match sql.calls().find(|name| self.0.contains(name)) {
            Some(name) => {
                Err(underivable(&format!("which rows it touches depends on the volatile function {name}()")))
            }
            None => Ok(()),
        }
    }

    /// A value that is volatile, or the time, is taken to differ from whatever is stored.
    pub fn is_unknown(&self, sql: Cursor) -> bool {
        let is_now = |three: &[crate::sql::lexer::Token]| {
            SQLITE_TIME_CALLS.iter().any(|name| three[0].is(name)) && three[1].is("(") && three[2].is(")")
        };
        sql.calls().any(|name| self.0.contains(&name) || CLOCK_CALLS.contains(&name.as_str()))
            || sql.tokens.iter().any(|token| CLOCK_WORDS.iter().any(|word| token.is(word)))
            || (sql.dialect == Dialect::Sqlite
                && sql.calls().any(|name| name == "strftime" || SQLITE_TIME_CALLS.contains(&name.as_str())))
                && (sql.tokens.windows(3).any(is_now)
                    || sql.tokens.iter().any(|token| {
                        token.class == Class::String && token.text.eq_ignore_ascii_case("'now'")
                    }))
    }
}
