//! For `fresh`: finds the newest time in a column. A date is a whole day, which lasts until its end.

use super::shape::real_table;
use super::text::RuleSql;
use crate::base::time::{Instant, TimeSpan};
use crate::base::{Result, Value};
use crate::checks::compose::Composer;
use crate::model::pack::kinds::Test;

const DAY_SECONDS: i64 = 24 * 60 * 60;

#[derive(Clone, Copy)]
pub struct Newest {
    /// The latest instant at which any of the times begins.
    pub start: Instant,
    /// The latest at which any ends.
    pub end: Instant,
}

/// The aggregates from which a rule's [`Newest`] is read.
pub struct NewestSql {
    pub of_all: String,
    /// Among the values that are written as a date, unless the column's type says what they all are.
    pub of_dates: Option<String>,
    is_date_column: bool,
}

impl NewestSql {
    /// `None` for any other rule.
    pub fn of(sql: RuleSql, composer: &Composer) -> Result<Option<Self>> {
        let Some(time) = sql.time()? else { return Ok(None) };
        let examined = sql.filter()?.unwrap_or_else(|| "1 = 1".into());
        let declared_type = declared_type(sql, composer)?.unwrap_or_default();
        let is_date_column = declared_type.eq_ignore_ascii_case("date");
        if composer.sandbox.db.engine().sorts_by_time(&declared_type) {
            // What canary_epoch can't read, such as infinity, must not hide the rest.
            let of_all =
                format!("max(CASE WHEN {time} < '9999-12-30' THEN {time} END) FILTER (WHERE {examined})");
            return Ok(Some(Self { of_all, of_dates: None, is_date_column }));
        }
        // Each value is read, since neither spellings nor units sort as their instants do.
        let text = format!("trim(CAST({time} AS text))");
        // As in 20260310, 2026-03-10, and the same in JSON's quotes.
        let is_date = format!(
            "CASE length({text}) WHEN 8 THEN 1 = 1 WHEN 10 THEN substr({text}, 5, 1) = '-'
             WHEN 12 THEN substr({text}, 6, 1) = '-' END"
        );
        Ok(Some(Self {
            of_all: format!("max(canary_epoch({time})) FILTER (WHERE {examined})"),
            of_dates: Some(format!(
                "max(CASE WHEN {is_date} THEN canary_epoch({time}) END) FILTER (WHERE {examined})"
            )),
            is_date_column,
        }))
    }

    /// From the values of the two aggregates.
    pub fn read(&self, of_all: &Value, of_dates: &Value) -> Option<Newest> {
        let start = instant(of_all)?;
        // SQLite lets a DATE column hold any time, and drivers store a date there as its midnight.
        let date = if self.is_date_column && is_midnight(start) { Some(start) } else { instant(of_dates) };
        let end = match date {
            Some(date) if is_midnight(date) => start.max(date + TimeSpan::seconds(DAY_SECONDS)),
            _ => start,
        };
        Some(Newest { start, end })
    }
}

/// `None` for an expression, and for a column of something that the pack defines.
fn declared_type(sql: RuleSql, composer: &Composer) -> Result<Option<String>> {
    if let Test::Fresh { column, .. } = &sql.rule.test
        && let Ok(column) = sql.name(column)
        && let Some(table) = real_table(sql, composer)?
    {
        return Ok(table.column(&column.name).map(|column| column.declared_type.clone()));
    }
    Ok(None)
}

/// A number has come from `canary_epoch`, and so is in seconds however large it is.
fn instant(value: &Value) -> Option<Instant> {
    match value {
        Value::Real(seconds) => Instant::from_micros((seconds * 1e6).round() as i64),
        other => Instant::from_value(other),
    }
}

fn is_midnight(instant: Instant) -> bool {
    instant.micros() % (DAY_SECONDS * 1_000_000) == 0
}
