//! The probe that a user's own query makes.

use super::probe::Probe;
use crate::base::Result;
use crate::engine::Database;
use crate::sql::cursor::Cursor;
use crate::sql::lexer;
use crate::sql::query::Query;

/// `SELECT EXISTS (…)` and `SELECT count(*) …` always return a row, so there the value decides.
pub fn probe(db: &dyn Database, text: &str) -> Result<Probe> {
    let query = Query::with_parameters(db, text).map_err(|error| error.at("its probe"))?;
    let tokens = lexer::code(db.dialect(), &query.text)?;
    let mut select = Cursor::new(db.dialect(), &query.text, &tokens);
    select.with_clause()?;
    let columns = select
        .clause("select", &["from", "where", "union", "except", "intersect"])
        .map(Cursor::items)
        .unwrap_or_default();
    let is_measure = |mut column: Cursor| {
        while column.eat_any(&["not", "(", "select"]).is_some() {}
        column.at_any(&["exists (", "count ("])
    };
    let sql = match columns[..] {
        [column] if is_measure(column) => {
            format!(
                "WITH canary_probe(found) AS (\n{}\n) SELECT 1 FROM canary_probe WHERE CAST(found AS integer) > 0",
                query.text
            )
        }
        _ => format!("SELECT 1 FROM (\n{}\n) AS canary_probe", query.text),
    };
    Ok(Probe::Explicit { sql, query: query.into() })
}
