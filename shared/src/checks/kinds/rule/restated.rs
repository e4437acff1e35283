//! A rule as one query whose rows are its violations.

use super::shape::{Shape, Shown};
use super::text::RuleSql;
use crate::base::Result;
use crate::checks::compose::Composer;
use crate::checks::explain::ViolationQuery;
use crate::model::pack::Check;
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

    let (rows, Shown { columns, key_length }) = match &rule.test {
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
        _ => violating_rows(sql, &composer.entry.check, &Shape::read(sql, composer)?, composer)?,
    };
    if rule.min_rows == 0 {
        return Ok(ViolationQuery::keyed_by_first(&rows, key_length));
    }
    let nulls = vec!["NULL"; columns.len()].join(", ");
    let short = format!("SELECT {nulls} WHERE (SELECT {too_few} FROM {examined})");
    Ok(ViolationQuery::keyed_by_first(&format!("{rows}\nUNION ALL\n{short}"), key_length))
}

/// For a rule about rows, and not about their totals: a query for its violations' evidence.
pub fn violating_rows(
    sql: RuleSql,
    check: &Check,
    shape: &Shape,
    composer: &Composer,
) -> Result<(String, Shown)> {
    if let Test::Unique(key) = &sql.rule.test {
        let mut columns = Vec::new();
        for column in key {
            columns.push(sql.name(column)?.name);
        }
        columns.push("row_count".into());
        return Ok((sql.repeats(key)?, Shown { columns, key_length: key.len() }));
    }
    let shown = shape.shown(check, sql, composer)?;
    let list = quote_all(composer.dialect(), &shown.columns);
    let rows = match &sql.rule.test {
        Test::References { columns, parent } => sql.dangling(columns, parent, &list)?,
        _ => format!(
            "SELECT {list} FROM {} WHERE {} IS NOT TRUE",
            sql.table()?,
            sql.requirement()?.unwrap_or_default()
        ),
    };
    Ok((rows, shown))
}

fn of_totals(totals: &str, fault: &str) -> ViolationQuery {
    ViolationQuery::keyed_by_first(&format!("SELECT * FROM ({totals}) AS totals WHERE {fault}"), 1)
}

/// The seconds since the newest time ended. A date lasts for its whole day.
fn least_age(time: &str) -> String {
    let is_date = format!("canary_match(CAST({time} AS text), '^[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}$')");
    format!("min(canary_now() - canary_epoch({time}) - CASE WHEN {is_date} THEN 86400 ELSE 0 END)")
}
