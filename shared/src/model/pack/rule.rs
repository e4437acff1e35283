//! Rules: checks on one table that need no query.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{Check, Sql};
use crate::base::time::Span;
use crate::base::{Error, Result};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bounds {
    pub min: Option<u64>,
    pub max: Option<u64>,
}

#[derive(Clone, Copy)]
pub enum Test<'a> {
    Holds(&'a Sql),
    NotNull(&'a [String]),
    Unique(&'a [String]),
    OneOf(&'a str, &'a [Json]),
    /// Columns, and their parent as in `users(id)`.
    References(&'a [String], &'a str),
    Fresh(&'a str, Span),
    RowCount(Bounds),
}

#[derive(Clone, Copy)]
pub struct Rule<'a> {
    pub table: &'a str,
    pub filter: Option<&'a Sql>,
    pub test: Test<'a>,
    pub min_rows: u64,
    pub tolerate: u64,
}

const RULES: &str = "`holds`, `not_null`, `unique`, `one_of`, `references`, `fresh` or `row_count`";

impl Check {
    /// `None` if it has none of a rule's fields.
    pub fn rule(&self) -> Result<Option<Rule<'_>>> {
        let first = self.column.first().map_or("", String::as_str);
        let tests = [
            self.holds.as_ref().map(Test::Holds),
            self.not_null.as_deref().map(Test::NotNull),
            self.unique.as_deref().map(Test::Unique),
            self.one_of.as_deref().map(|values| Test::OneOf(first, values)),
            self.references.as_deref().map(|parent| Test::References(&self.column, parent)),
            self.fresh.map(|age| Test::Fresh(first, age)),
            self.row_count.map(Test::RowCount),
        ];
        let mut tests = tests.into_iter().flatten();
        let has_settings =
            self.filter.is_some() || self.min_rows.or(self.tolerate).is_some() || !self.column.is_empty();
        let (table, test) = match (&self.table, tests.next(), tests.next()) {
            (None, None, _) if !has_settings => return Ok(None),
            (Some(table), Some(test), None) => (table, test),
            (_, _, Some(_)) => {
                return Err(
                    Error::input("it has several rules").hint("Make each a check; they will share a scan.")
                );
            }
            _ => return Err(Error::input(format!("a rule needs `table`, and one of {RULES}"))),
        };
        let (min_rows, tolerate) = (self.min_rows.unwrap_or(0), self.tolerate.unwrap_or(0));
        let problem = match (test, self.column.len()) {
            (Test::OneOf(..) | Test::Fresh(..), 0 | 2..) => "`one_of` and `fresh` need one `column`",
            (Test::References(..), 0) => "`references` needs `column`",
            (Test::Holds(_) | Test::NotNull(_) | Test::Unique(_) | Test::RowCount(_), 1..) => {
                "`column` goes only with `one_of`, `references` and `fresh`"
            }
            (Test::NotNull([]) | Test::Unique([]) | Test::OneOf(_, []), _) => "its list is empty",
            (Test::RowCount(Bounds { min: None | Some(0), max: None }), _) => {
                "`row_count` has no bound, and so can never fail"
            }
            (Test::RowCount(Bounds { min: Some(min), max: Some(max) }), _) if min > max => {
                "`row_count` has `min` above `max`"
            }
            (Test::Fresh(..) | Test::RowCount(_), _) if tolerate > 0 => {
                "it has one violation at most, so with `tolerate` it could never fail"
            }
            _ => return Ok(Some(Rule { table, filter: self.filter.as_ref(), test, min_rows, tolerate })),
        };
        Err(Error::input(problem))
    }
}
