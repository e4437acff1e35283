//! A rule as one query whose rows are its violations.

use super::shape::Shape;
use super::text::RuleSql;
use crate::base::Result;
use crate::checks::compose::Composer;
use crate::checks::explain::ViolationQuery;
use crate::model::pack::kinds::{Bounds, Rule, Test};
use crate::sql::write::quote_all;

pub fn query(rule: &Rule, composer: &Composer) -> Result<ViolationQuery> {
    let sql = RuleSql::new(rule, composer.dialect());
    let table = sql.table()?;
    let examined = match sql.filter()? {
        Some(filter) => format!("{table} WHERE {filter}"),
        None => table.clone(),
    };
    let too_few = format!("count(*) < {}", rule.min_rows);

    let (rows, width, key_length) = match &rule.test {
        Test::RowCount(Bounds { min, max }) => {
            let least = rule.min_rows.max(min.unwrap_or(0));
            let too_many = max.map(|max| format!(" OR row_count > {max}")).unwrap_or_default();
            let count = format!("SELECT count(*) AS row_count FROM {examined}");
            return Ok(of_totals(&count, &format!("row_count < {least}{too_many}")));
        }
        Test::Fresh { max_age, .. } => {
            let time = sql.time()?.unwrap_or_default();
            let limit = max_age.duration().as_secs_f64();
            let totals = format!("SELECT count(*) AS row_count, {} AS age FROM {examined}", least_age(&time));
            let fault = format!(
                "row_count < {} OR age IS NULL OR age >= {limit} OR age < -{limit} - 86400",
                rule.min_rows
            );
            return Ok(of_totals(&totals, &fault));
        }
        Test::Unique(columns) => (sql.repeats(columns)?, columns.len() + 1, columns.len()),
        test => {
            let shown = Shape::read(sql, composer)?.shown(&composer.entry.check, sql, composer)?;
            let list = quote_all(composer.dialect(), &shown.columns);
            let rows = match test {
                Test::References { columns, parent } => sql.dangling(columns, parent, &list)?,
                _ => format!(
                    "SELECT {list} FROM {table} WHERE {} IS NOT TRUE",
                    sql.requirement()?.unwrap_or_default()
                ),
            };
            (rows, shown.columns.len(), shown.key_length)
        }
    };
    if rule.min_rows == 0 {
        return Ok(ViolationQuery::keyed_by_first(&rows, key_length));
    }
    let nulls = vec!["NULL"; width].join(", ");
    let short = format!("SELECT {nulls} WHERE (SELECT {too_few} FROM {examined})");
    Ok(ViolationQuery::keyed_by_first(&format!("{rows}\nUNION ALL\n{short}"), key_length))
}

fn of_totals(totals: &str, fault: &str) -> ViolationQuery {
    ViolationQuery::keyed_by_first(&format!("SELECT * FROM ({totals}) AS totals WHERE {fault}"), 1)
}

/// The seconds since the newest time ended. A date lasts for its whole day.
fn least_age(time: &str) -> String {
    let is_date = format!("canary_match(CAST({time} AS text), '^[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}$')");
    format!("min(canary_now() - canary_epoch({time}) - CASE WHEN {is_date} THEN 86400 ELSE 0 END)")
}
