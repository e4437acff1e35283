//! Runs of one-row INSERTs that differ only in their constants. One probe asks about a whole run, and
//! only its first statement is parsed, so that a seed of thousands costs little more than running it.

use std::ops::Range;

use super::script::Step;
use crate::base::Dialect;
use crate::sql::ast::{Change, OnConflict, QueryBody, Write};
use crate::sql::listed_rows;

/// Fewer statements than this are probed one by one.
const SHORTEST: usize = 8;

/// A run ends at either size, so that the engine never has to parse much at once.
const LONGEST: usize = 500;
const MOST_BYTES: usize = 128 << 10;

pub struct SeedRun {
    pub steps: Range<usize>,
    /// A statement of it that has nothing to do changes no row if it is run all the same.
    pub only_adds: bool,
    /// The texts before and after each statement's row.
    head: String,
    tail: String,
    /// The text of each value that is no constant.
    values: Vec<Option<String>>,
    bytes: usize,
}

impl SeedRun {
    /// The run that this statement would begin as the step `step`, if it is of the right form.
    pub fn begun_by(dialect: Dialect, step: usize, sql: &str, write: &Write) -> Option<Self> {
        let Change::Insert(insert) = &write.change else { return None };
        let source = insert.source.as_ref()?;
        let QueryBody::Values(rows) = &source.body else { return None };
        let [row] = &rows[..] else { return None };
        if source.with.is_some() || !source.order_by.is_empty() || source.is_limited {
            return None;
        }
        let values = listed_rows::other_than_constants(dialect, row.span.text(sql))?;
        let updates = insert.upserts.iter().any(|upsert| !upsert.assignments.is_empty());
        Some(Self {
            steps: step..step + 1,
            only_adds: !updates && write.or != Some(OnConflict::Replace),
            head: sql[..row.span.start].into(),
            tail: sql[row.span.end..].into(),
            values: values.into_iter().map(|value| value.map(String::from)).collect(),
            bytes: sql.len(),
        })
    }

    /// Takes the statement in as the step `step`, if it is the next of the run.
    pub fn takes(&mut self, dialect: Dialect, step: usize, sql: &str) -> bool {
        if step != self.steps.end || self.steps.len() == LONGEST || self.bytes > MOST_BYTES {
            return false;
        }
        let values = self.row_of(sql).and_then(|row| listed_rows::other_than_constants(dialect, row));
        let is_alike =
            values.is_some_and(|values| values.into_iter().eq(self.values.iter().map(Option::as_deref)));
        if is_alike {
            self.steps.end += 1;
            self.bytes += sql.len();
        }
        is_alike
    }

    pub fn is_worth_a_probe(&self) -> bool {
        self.steps.len() >= SHORTEST
    }

    /// One INSERT with the rows of all its statements.
    pub fn as_one_statement(&self, steps: &[Step]) -> String {
        let commands = steps[self.steps.clone()].iter().flat_map(|step| &step.commands);
        let rows: Vec<_> = commands.filter_map(|command| self.row_of(&command.sql)).collect();
        format!("{}{}{}", self.head, rows.join(", "), self.tail)
    }

    fn row_of<'a>(&self, sql: &'a str) -> Option<&'a str> {
        sql.strip_prefix(&self.head)?.strip_suffix(&self.tail)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::migrate::reader;

    fn runs(statements: &[String]) -> Vec<Range<usize>> {
        let script = reader::read(Dialect::Sqlite, &statements.join(";\n"), None, &[]).unwrap();
        script.seeds.iter().map(|run| run.steps.clone()).collect()
    }

    fn seeds(count: usize) -> Vec<String> {
        (0..count).map(|number| format!("INSERT OR IGNORE INTO t VALUES (-{number}, 'a', date())")).collect()
    }

    #[test]
    fn a_run_is_neither_short_nor_endless() {
        assert!(runs(&seeds(SHORTEST - 1)).is_empty());
        assert_eq!(runs(&seeds(LONGEST + 10)), [0..LONGEST, LONGEST..LONGEST + 10]);
    }

    #[test]
    fn any_difference_but_in_a_constant_ends_a_run() {
        for other in [
            "INSERT OR IGNORE INTO u VALUES (1, 'a', date())",
            "INSERT OR IGNORE INTO t VALUES (1, 'a', time())",
            "INSERT OR IGNORE INTO t VALUES (1, 'a', '2020')",
            "INSERT OR IGNORE INTO t VALUES (1, 'now', date())",
            "INSERT OR IGNORE INTO t VALUES (random(), 'a', date())",
            "INSERT OR IGNORE INTO t VALUES (1, 'a', date(), 2)",
            "INSERT OR IGNORE INTO t VALUES (1, 'a', date()), (2, 'a', date())",
            "INSERT OR IGNORE INTO t VALUES (1, 'a', date()) RETURNING (1)",
            "-- canary:probe SELECT 1\nINSERT OR IGNORE INTO t VALUES (1, 'a', date())",
        ] {
            let statements = [seeds(10), vec![other.into()], seeds(10)].concat();
            assert_eq!(runs(&statements), [0..10, 11..21], "{other}");
        }
    }
}
