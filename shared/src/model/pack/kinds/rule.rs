//! The definition of a rule: a check on one table that needs no query.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::base::time::TimeSpan;
use crate::base::{Error, Result};
use crate::model::pack::{CheckDefinition, Sql};

const TESTS: &str = "`holds`, `not_null`, `unique`, `one_of`, `references`, `fresh` or `row_count`";

#[derive(Debug)]
pub struct Rule {
    /// As it is written in SQL, like the names of the columns.
    pub table: String,
    /// Which rows it examines, if not all.
    pub filter: Option<Sql>,
    pub test: Test,
    pub min_rows: u64,
    /// This many violations still pass.
    pub tolerate: u64,
}

#[derive(Debug)]
pub enum Test {
    Holds(Sql),
    NotNull(Vec<String>),
    Unique(Vec<String>),
    OneOf {
        column: String,
        values: Vec<Json>,
    },
    References {
        columns: Vec<String>,
        /// A table and its columns, as in `users(id)`.
        parent: String,
    },
    Fresh {
        /// A column, or an expression that converts one.
        column: String,
        max_age: TimeSpan,
    },
    RowCount(Bounds),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bounds {
    pub min: Option<u64>,
    pub max: Option<u64>,
}

impl Rule {
    /// `None` if the definition has none of a rule's fields.
    pub(super) fn of(definition: &CheckDefinition) -> Result<Option<Self>> {
        let mut tests = written_tests(definition);
        if tests.len() > 1 {
            return Err(
                Error::input("it has several rules").hint("Make each a check; they will share a scan.")
            );
        }
        let (table, test) = match (&definition.table, tests.pop()) {
            (Some(table), Some(test)) => (table, test),
            (None, None) if !has_settings(definition) => return Ok(None),
            _ => return Err(Error::input(format!("a rule needs `table`, and one of {TESTS}"))),
        };
        let rule = Self {
            table: table.clone(),
            filter: definition.filter.clone(),
            test,
            min_rows: definition.min_rows.unwrap_or(0),
            tolerate: definition.tolerate.unwrap_or(0),
        };
        match rule.test.column_problem(definition.column.len()).or_else(|| rule.vacuity()) {
            Some(problem) => Err(Error::input(problem)),
            None => Ok(Some(rule)),
        }
    }

    /// Why its verdict would be the same whatever the table holds, if that is so.
    fn vacuity(&self) -> Option<&'static str> {
        match &self.test {
            Test::NotNull(columns) | Test::Unique(columns) if columns.is_empty() => Some("its list is empty"),
            Test::OneOf { values, .. } if values.is_empty() => Some("its list is empty"),
            Test::RowCount(Bounds { min: None | Some(0), max: None }) => {
                Some("`row_count` has no bound, and so can never fail")
            }
            Test::RowCount(Bounds { min: Some(min), max: Some(max) }) if min > max => {
                Some("`row_count` has `min` above `max`")
            }
            Test::Fresh { .. } | Test::RowCount(_) if self.tolerate > 0 => {
                Some("it has one violation at most, so with `tolerate` it could never fail")
            }
            _ => None,
        }
    }
}

impl Test {
    /// What is wrong with giving this test a `column` of so many names, if anything.
    fn column_problem(&self, count: usize) -> Option<&'static str> {
        match self {
            Self::OneOf { .. } | Self::Fresh { .. } if count != 1 => {
                Some("`one_of` and `fresh` need one `column`")
            }
            Self::References { .. } if count == 0 => Some("`references` needs `column`"),
            Self::Holds(_) | Self::NotNull(_) | Self::Unique(_) | Self::RowCount(_) if count > 0 => {
                Some("`column` goes only with `one_of`, `references` and `fresh`")
            }
            _ => None,
        }
    }
}

fn written_tests(definition: &CheckDefinition) -> Vec<Test> {
    let column = || definition.column.first().cloned().unwrap_or_default();
    let tests = [
        definition.holds.clone().map(Test::Holds),
        definition.not_null.as_ref().map(|columns| Test::NotNull(columns.to_vec())),
        definition.unique.as_ref().map(|columns| Test::Unique(columns.to_vec())),
        definition.one_of.clone().map(|values| Test::OneOf { column: column(), values }),
        definition
            .references
            .clone()
            .map(|parent| Test::References { columns: definition.column.to_vec(), parent }),
        definition.fresh.map(|max_age| Test::Fresh { column: column(), max_age }),
        definition.row_count.map(Test::RowCount),
    ];
    tests.into_iter().flatten().collect()
}

/// Whether it has a field that means something only to a rule.
fn has_settings(definition: &CheckDefinition) -> bool {
    definition.filter.is_some()
        || definition.min_rows.is_some()
        || definition.tolerate.is_some()
        || !definition.column.is_empty()
}
