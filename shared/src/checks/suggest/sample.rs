//! Questions about a table's first rows. A table that can't be read gives no answer, and no error.

use super::tables::{SurveyedColumn, SurveyedTable};
use crate::base::time::Instant;
use crate::base::{Dialect, Error, Kind, Result, Value};
use crate::engine::session::Context;
use crate::engine::{Row, Sandbox};
use crate::sql::quote;

pub const SAMPLED_ROWS: i64 = 100_000;
/// Fewer rows than this show no habit.
pub const ENOUGH_ROWS: i64 = 20;
/// SQLite compares each aggregate of a statement with every other, so a wider table takes several.
const MOST_COUNTED_AT_ONCE: usize = 100;

pub struct Sampler<'a> {
    pub sandbox: &'a Sandbox<'a>,
}

/// A value, and how many rows have it.
pub struct Tally {
    pub value: Value,
    pub rows: i64,
}

impl Sampler<'_> {
    pub fn dialect(&self) -> Dialect {
        self.sandbox.db.dialect()
    }

    /// Fills in how many rows the table's sample has, and how many values each column.
    pub fn count(&self, table: &mut SurveyedTable) -> Result<()> {
        let mut values = Vec::new();
        // On Postgres a table may have no column.
        for start in (0..table.columns.len().max(1)).step_by(MOST_COUNTED_AT_ONCE) {
            let columns: Vec<_> = table.columns.iter().skip(start).take(MOST_COUNTED_AT_ONCE).collect();
            let mut list = String::from("count(*)");
            for column in &columns {
                list += &format!(", count({})", self.quoted(column));
            }
            let sql = format!("SELECT {list} FROM {}", self.first_rows(table, &columns));
            let Some(counts) = self.row_of_counts(&sql)? else { return Ok(()) };
            table.rows = counts[0];
            values.extend_from_slice(&counts[1..]);
        }
        for (column, values) in table.columns.iter_mut().zip(values) {
            column.values = values;
        }
        table.is_sampled = true;
        Ok(())
    }

    /// The select list `counts`, over the sampled rows that meet `filter`. Both may read these columns,
    /// and the one that marks a row as deleted.
    pub fn numbers<const N: usize>(
        &self,
        table: &SurveyedTable,
        columns: &[&SurveyedColumn],
        counts: &str,
        filter: Option<&str>,
    ) -> Result<Option<[i64; N]>> {
        let mut columns = columns.to_vec();
        if let Some(mark) = table.deletion_mark()
            && columns.iter().all(|column| column.name != mark.name)
        {
            columns.push(mark);
        }
        let sql = format!(
            "SELECT {counts} FROM {} WHERE {}",
            self.first_rows(table, &columns),
            filter.unwrap_or("1 = 1")
        );
        Ok(self.row_of_counts(&sql)?.and_then(|counts| counts.try_into().ok()))
    }

    /// At most `limit` of the column's values, without NULL.
    pub fn tallies(
        &self,
        table: &SurveyedTable,
        column: &SurveyedColumn,
        limit: usize,
    ) -> Result<Vec<Tally>> {
        let name = self.quoted(column);
        let rows = self.first_rows(table, &[column]);
        // No label is that long, and sorting whole documents would be slow.
        let value = if column.is_free_text {
            format!("CASE WHEN length({name}) <= 100 THEN {name} END")
        } else {
            name.clone()
        };
        let sql =
            format!("SELECT {value}, count(*) FROM {rows} WHERE {name} IS NOT NULL GROUP BY 1 LIMIT {limit}");
        let mut tallies = Vec::new();
        let read = self.run(&sql, &mut |row| {
            tallies.push(Tally { value: row.get(0)?, rows: count_at(row, 1)? });
            Ok(())
        })?;
        Ok(if read.is_some() { tallies } else { Vec::new() })
    }

    fn row_of_counts(&self, sql: &str) -> Result<Option<Vec<i64>>> {
        let mut counts = None;
        let read = self.run(sql, &mut |row| {
            counts = Some((0..row.width()).map(|position| count_at(row, position)).collect::<Result<_>>()?);
            Ok(())
        })?;
        Ok(read.and(counts))
    }

    fn quoted(&self, column: &SurveyedColumn) -> String {
        quote(self.dialect(), &column.name)
    }

    /// With `*`, each question about one column would cost as much as there are columns.
    fn first_rows(&self, table: &SurveyedTable, columns: &[&SurveyedColumn]) -> String {
        let list: Vec<_> = columns.iter().map(|column| self.quoted(column)).collect();
        let table = table.relation.sql(self.dialect());
        format!("(SELECT {} FROM {table} LIMIT {SAMPLED_ROWS}) AS sample", list.join(", "))
    }

    /// A lock is still an error, or the pack would depend on the moment at which it was asked for.
    fn run(&self, sql: &str, mut receive: &mut dyn FnMut(&dyn Row) -> Result<()>) -> Result<Option<u64>> {
        let read = || self.sandbox.db.run(self.sandbox.origin(), sql, &[], &mut receive);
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
