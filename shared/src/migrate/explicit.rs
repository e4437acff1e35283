//! The probe that a user's own query makes.

use super::probe::Probe;
use crate::base::{Dialect, Result};
use crate::engine::{Database, read_query};
use crate::sql::admission::Parameters;
use crate::sql::ast::{Expr, ExprKind, Query, QueryBody, UnaryOperator};
use crate::sql::grammar;

/// `SELECT EXISTS (…)` and `SELECT count(*) …` always return a row, so there the value decides.
pub fn probe(db: &dyn Database, text: &str) -> Result<Probe> {
    let query = read_query(db, text, Parameters::Allowed).map_err(|error| error.at("its probe"))?;
    let sql = if is_measure(db.dialect(), text) {
        format!(
            "WITH canary_probe(found) AS (\n{}\n) SELECT 1 FROM canary_probe WHERE CAST(found AS integer) > 0",
            query.text
        )
    } else {
        format!("SELECT 1 FROM (\n{}\n) AS canary_probe", query.text)
    };
    Ok(Probe::Explicit { sql, query: query.into() })
}

/// Whether its one column begins with an EXISTS or a count. Any row of a query that isn't understood
/// means "needed", which is the safe side.
fn is_measure(dialect: Dialect, text: &str) -> bool {
    let Ok(query) = grammar::query(dialect, text) else { return false };
    let mut first = only_column(&query);
    while let Some(expr) = first {
        first = match &expr.kind {
            ExprKind::Exists(_) => return true,
            ExprKind::Call(call) => return call.name.name.folded == "count",
            ExprKind::Subquery(query) => only_column(query),
            ExprKind::Parenthesized(operand) | ExprKind::Unary { operator: UnaryOperator::Not, operand } => {
                Some(operand)
            }
            _ => expr.children().first().copied().filter(|operand| operand.span.start == expr.span.start),
        };
    }
    false
}

/// That of its first SELECT.
fn only_column(query: &Query) -> Option<&Expr> {
    let mut body = &query.body;
    loop {
        body = match body {
            QueryBody::Select(select) if select.items.len() == 1 => return Some(&select.items[0].expr),
            QueryBody::SetOperation { operands, .. } => operands.first()?,
            QueryBody::Parenthesized(query) => &query.body,
            _ => return None,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_value_decides_if_the_one_column_begins_with_a_measure() {
        for query in [
            "SELECT NOT EXISTS (SELECT 1) AND true",
            "WITH x AS (SELECT 1) SELECT COUNT(*)::int = 0 AS n FROM x",
            "SELECT (SELECT count(*) FROM t) > 0;",
            "(SELECT pg_catalog.count(*) FROM t) UNION SELECT 0",
        ] {
            assert!(is_measure(Dialect::Postgres, query), "{query}");
        }
    }

    #[test]
    fn otherwise_any_row_decides() {
        for query in [
            "SELECT count FROM t",
            "SELECT count(*), 1 FROM t",
            "SELECT 1 FROM t HAVING count(*) = 0",
            "SELECT -count(*) FROM t",
            "SELECT count(*) FROM t SOMEHOW NEW",
        ] {
            assert!(!is_measure(Dialect::Postgres, query), "{query}");
        }
    }
}
