//! Constants as a column holds them: `'007'` in a column of integers is 7.

use super::term::Term;
use super::{Canonicalizer, simplify};
use crate::base::time::Instant;
use crate::base::{Dialect, Value};
use crate::catalog::types::{Portable, Type};

/// The text of a column's default; `None` for NULL.
pub fn default(scope: &Canonicalizer, term: Term, column: &Type) -> Option<String> {
    let term = match (term, scope.dialect) {
        (Term::Bool(truth), Dialect::Postgres) if column.is_text() => Term::Text(truth.to_string()),
        (Term::Number(digits), Dialect::Sqlite) if column.portable == Portable::Text => {
            Term::Text(as_sqlite_text(digits))
        }
        (term, _) => term,
    };
    match constant(simplify::whole(scope, term, Some(column)), column) {
        Term::Null => None,
        Term::Number(digit) | Term::Text(digit)
            if column.portable == Portable::Boolean && (digit == "0" || digit == "1") =>
        {
            Some((digit == "1").to_string())
        }
        other => Some(other.to_string()),
    }
}

/// SQLite stores the number, and not its spelling.
fn as_sqlite_text(digits: String) -> String {
    if let Ok(whole) = digits.parse::<i64>() {
        return whole.to_string();
    }
    digits.parse::<f64>().map_or(digits, |number| format!("{number:?}"))
}

pub fn is_number(text: &str) -> bool {
    text.parse::<f64>().is_ok_and(f64::is_finite)
}

/// Any other term stays as it is.
pub fn constant(term: Term, column: &Type) -> Term {
    match (term, &column.portable) {
        (Term::Number(text) | Term::Text(text), _) if column.rank().is_some() && is_number(&text) => {
            Term::Number(shortest_digits(&text).unwrap_or(text))
        }
        (Term::Number(text), Portable::Text) => Term::Text(text),
        // The cast is what is left of an earlier type, or says what the column does anyway.
        (Term::Cast(value, kind), Portable::Json | Portable::Real)
            if kind.portable == column.portable
                && (kind.base != "real" || column.base == "real")
                && !matches!(*value, Term::Cast(..)) =>
        {
            constant(*value, column)
        }
        (Term::Text(text), Portable::Json) => Term::Text(sorted_json(&text).unwrap_or(text)),
        (Term::Text(text), Portable::Timestamp) => {
            Term::Text(Instant::parse_plain(&text).map_or(text, |at| at.to_string()))
        }
        (other, _) => other,
    }
}

fn shortest_digits(text: &str) -> Option<String> {
    Some(Value::exact_number(text)?.text()?.into_owned())
}

fn sorted_json(text: &str) -> Option<String> {
    let mut json: serde_json::Value = serde_json::from_str(text).ok()?;
    json.sort_all_objects();
    Some(json.to_string())
}
