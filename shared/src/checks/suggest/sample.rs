//! Questions about a table's first rows. A table that can't be read gives no answer, and no error.

use std::slice::from_ref;

use super::tables::{SurveyedColumn, SurveyedTable};
use crate::base::time::Instant;
use crate::base::{Error, Kind, Result, Value};
use crate::engine::session::Context;
use crate::engine::{Row, Sandbox};
use crate::sql::quote;

const SAMPLED_ROWS: usize = 100_000;
/// SQLite compares each aggregate of a statement with every other, so a wider table takes several.
const MOST_COUNTED_AT_ONCE: usize = 100;

pub struct Sampler<'a> {
    pub sandbox: &'a Sandbox<'a>,
}

pub struct Counts {
    pub rows: i64,
    /// For each column in order, how many of the rows have a value in it.
    pub values: Vec<i64>,
}

impl Sampler<'_> {
    pub fn counts(&self, table: &SurveyedTable) -> Result<Option<Counts>> {
        let mut whole: Option<Counts> = None;
        for columns in table.columns.chunks(MOST_COUNTED_AT_ONCE) {
            let Some(counts) = self.counts_of(table, columns)? else { return Ok(None) };
            match &mut whole {
                Some(whole) => whole.values.extend(counts.values),
                None => whole = Some(counts),
            }
        }
        // On Postgres a table may have no column.
        if whole.is_none() { self.counts_of(table, &[]) } else { Ok(whole) }
    }

    fn counts_of(&self, table: &SurveyedTable, columns: &[SurveyedColumn]) -> Result<Option<Counts>> {
        let mut list = String::from("count(*)");
        for column in columns {
            list += &format!(", count({})", self.quoted(column));
        }
        let sql = format!("SELECT {list} FROM {}", self.first_rows(table, columns));
        let mut counts = None;
        let mut receive = |row: &dyn Row| {
            let values = (1..row.width()).map(|position| count_at(row, position)).collect::<Result<_>>()?;
            counts = Some(Counts { rows: count_at(row, 0)?, values });
            Ok(())
        };
        let read = self.attempt(|| self.sandbox.db.run(self.sandbox.origin(), &sql, &[], &mut receive))?;
        Ok(read.and(counts))
    }

    pub fn count_distinct(&self, table: &SurveyedTable, column: &SurveyedColumn) -> Result<Option<i64>> {
        let rows = self.first_rows(table, from_ref(column));
        let sql = format!("SELECT count(DISTINCT {}) FROM {rows}", self.quoted(column));
        self.attempt(|| self.sandbox.db.query_one_by(self.sandbox.origin(), &sql, &[]))
    }

    /// At most `limit` of the column's values, without NULL.
    pub fn distinct(
        &self,
        table: &SurveyedTable,
        column: &SurveyedColumn,
        limit: usize,
    ) -> Result<Vec<Value>> {
        let name = self.quoted(column);
        let rows = self.first_rows(table, from_ref(column));
        let sql = format!("SELECT DISTINCT {name} FROM {rows} WHERE {name} IS NOT NULL LIMIT {limit}");
        Ok(self.attempt(|| self.sandbox.db.query_by(self.sandbox.origin(), &sql, &[]))?.unwrap_or_default())
    }

    fn quoted(&self, column: &SurveyedColumn) -> String {
        quote(self.sandbox.db.dialect(), &column.name)
    }

    /// With `*`, each question about one column would cost as much as there are columns.
    fn first_rows(&self, table: &SurveyedTable, columns: &[SurveyedColumn]) -> String {
        let list: Vec<_> = columns.iter().map(|column| self.quoted(column)).collect();
        let table = table.relation.sql(self.sandbox.db.dialect());
        format!("(SELECT {} FROM {table} LIMIT {SAMPLED_ROWS}) AS sample", list.join(", "))
    }

    /// A lock is still an error, or the pack would depend on the moment at which it was asked for.
    fn attempt<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        match self.sandbox.enter(Context::at(Instant::now()), read) {
            Ok(answer) => Ok(Some(answer)),
            Err(error) if error.fatal || error.is_contention() => Err(error),
            Err(_) => Ok(None),
        }
    }
}

fn count_at(row: &dyn Row, position: usize) -> Result<i64> {
    row.get(position)?.as_int().ok_or_else(|| Error::new(Kind::BadResult, "a count is no integer"))
}
