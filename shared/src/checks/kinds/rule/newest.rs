//! For `fresh`: finds the newest time in a column. A date is a whole day, which lasts until its end.

use super::shape::real_table;
use super::text::RuleSql;
use crate::base::time::{Instant, TimeSpan};
use crate::base::{Result, Value};
use crate::checks::compose::Composer;
use crate::engine::Row;
use crate::model::pack::Sql;
use crate::model::pack::kinds::Test;

const DAY_SECONDS: i64 = 24 * 60 * 60;
const DAY: TimeSpan = TimeSpan::seconds(DAY_SECONDS);

#[derive(Clone, Copy)]
pub struct Newest {
    /// The latest instant at which any of the times begins.
    pub start: Instant,
    /// The latest at which any is known to end.
    pub end: Instant,
}

/// The column or expression that a `fresh` rule reads.
pub struct TimeColumn {
    sql: String,
    /// Its type is one of the engine's own for times.
    sorts_by_time: bool,
    is_declared_as_date: bool,
}

impl TimeColumn {
    /// `None` for any other rule.
    pub fn of(rule: RuleSql, composer: &Composer) -> Result<Option<Self>> {
        let Some(sql) = rule.time()? else { return Ok(None) };
        let declared_type = declared_type(rule, composer)?.unwrap_or_default();
        Ok(Some(Self {
            sql,
            sorts_by_time: composer.sandbox.db.engine().sorts_by_time(&declared_type),
            is_declared_as_date: declared_type.eq_ignore_ascii_case("date"),
        }))
    }

    /// The aggregate whose value [`Self::read`] takes.
    pub fn maximum(&self) -> String {
        let time = &self.sql;
        if self.sorts_by_time {
            // What canary_epoch can't read, such as infinity, must not hide the rest.
            format!("max(CASE WHEN {time} < '9999-12-30' THEN {time} END)")
        } else {
            // Neither spellings nor units sort as their instants do.
            format!("max(canary_epoch({time}))")
        }
    }

    pub fn read(&self, maximum: &Value) -> Option<Newest> {
        let start = instant(maximum)?;
        // SQLite lets a DATE column hold any time, and drivers store a date there as its midnight.
        let is_date = self.is_declared_as_date && start.micros() % (DAY_SECONDS * 1_000_000) == 0;
        Some(Newest { start, end: if is_date { start + DAY } else { start } })
    }
}

/// If the table would be stale, but a date could still make it fresh, reads it again for a value that
/// is written as that date.
pub fn allow_for_dates(newest: &mut Newest, rule: RuleSql, composer: &Composer) -> Result<()> {
    let Test::Fresh { max_age, .. } = rule.rule.test else { return Ok(()) };
    let too_old = composer.inputs.now() - max_age;
    let midnight = too_old.micros().div_euclid(DAY_SECONDS * 1_000_000) * DAY_SECONDS;
    let day = Instant::EPOCH + TimeSpan::seconds(midnight);
    if newest.end > too_old || newest.start < day {
        return Ok(());
    }
    let Some(column) = TimeColumn::of(rule, composer)?.filter(|column| !column.sorts_by_time) else {
        return Ok(());
    };
    let time = column.sql;
    let sql = format!(
        "SELECT DISTINCT CAST({time} AS text) FROM {} WHERE CASE WHEN {} THEN canary_epoch({time}) = {midnight} END",
        rule.table()?,
        rule.filter()?.as_deref().unwrap_or("1 = 1")
    );
    composer.run(&Sql::portable(&sql), &mut |row: &dyn Row| {
        if row.get(0)?.as_str().is_some_and(is_date) {
            newest.end = day + DAY;
        }
        Ok(())
    })
}

/// However it is spelled, a date is what can still be read with a time of day after it.
fn is_date(text: &str) -> bool {
    // A time that was stored as JSON ends in a quote.
    Instant::parse(&format!("{} 00:00:00", text.trim().trim_end_matches('"'))).is_some()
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
