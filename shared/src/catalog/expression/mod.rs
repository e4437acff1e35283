//! One spelling for each meaning of an expression, on both engines. Only rewrites that keep the
//! meaning are made, so two texts that still differ may be equal, but never the other way round.

mod casts;
mod forms;
mod parse;
mod print;
mod statement;

use std::collections::BTreeMap;

pub use print::identifier;
pub use statement::statement;

use super::types::Type;
use crate::base::limits::deeply;
use crate::base::time::Instant;
use crate::base::{Dialect, Result, Value};
use crate::sql::create::Key;
use crate::sql::cursor::Cursor;

#[derive(Clone, Debug, PartialEq)]
enum Expr {
    Null,
    Bool(bool),
    Number(String),
    Text(String),
    Column(String),
    /// Printed as it is: a keyword, a blob, a subquery.
    Verbatim(String),
    Call(String, Vec<Expr>),
    Prefix(String, Box<Expr>),
    Postfix(Box<Expr>, String),
    /// Two operands; any number for AND and OR.
    Infix(String, Vec<Expr>),
    In {
        negated: bool,
        operand: Box<Expr>,
        list: Vec<Expr>,
    },
    Cast(Box<Expr>, Type),
    Array(Vec<Expr>),
    /// Keywords, each followed by an expression, as in CASE.
    Phrase(Vec<(String, Expr)>),
}

/// What an expression's names mean.
#[derive(Clone, Copy)]
pub struct Canonicalizer<'a> {
    pub dialect: Dialect,
    pub default_schema: &'a str,
    /// The columns of its table; `None` in a view or a trigger.
    pub columns: Option<&'a BTreeMap<String, Type>>,
    /// Names are lower-cased, to compare with an engine that ignores their case.
    pub folds_names: bool,
}

/// What can't be parsed is kept token by token, and says so.
fn unparsed(sql: Cursor) -> String {
    format!("unparsed({})", sql.normalized())
}

/// A constant as a column of this type holds it.
fn stored(expr: Expr, column: &Type) -> Expr {
    let number = |text: &str| {
        Some(Value::Decimal(crate::base::value::exact_digits(text)?.into()).canonical().text()?.into_owned())
    };
    let is_number = |text: &str| text.parse::<f64>().is_ok_and(f64::is_finite);
    match (expr, column.portable.as_str()) {
        (Expr::Number(text) | Expr::Text(text), "integer" | "real" | "numeric") if is_number(&text) => {
            Expr::Number(number(&text).unwrap_or(text))
        }
        (Expr::Number(text), "text") => Expr::Text(text),
        // The cast is what is left of an earlier type, or says what the column does anyway.
        (Expr::Cast(value, kind), "json" | "real")
            if kind.portable == column.portable
                && (kind.base != "real" || column.base == "real")
                && !matches!(*value, Expr::Cast(..)) =>
        {
            stored(*value, column)
        }
        (Expr::Text(text), "json") => {
            Expr::Text(serde_json::from_str(&text).map_or(text, |mut json: serde_json::Value| {
                json.sort_all_objects();
                json.to_string()
            }))
        }
        (Expr::Text(text), "timestamp") => {
            Expr::Text(Instant::parse(&text).map_or(text, |at| at.to_string()))
        }
        (other, _) => other,
    }
}

impl<'a> Canonicalizer<'a> {
    pub fn with_columns(&self, columns: &'a BTreeMap<String, Type>) -> Self {
        Self { columns: Some(columns), ..*self }
    }

    pub fn parsed<T>(&self, sql: &str, read: impl FnOnce(Cursor) -> Result<T>) -> Result<T> {
        read(Cursor::new(self.dialect, sql, &crate::sql::lexer::code(self.dialect, sql)?))
    }

    pub fn expression_text(&self, sql: &str) -> Result<String> {
        self.parsed(sql, |sql| Ok(self.expression(sql)))
    }

    pub fn default_text(&self, sql: &str, column: &Type) -> Result<Option<String>> {
        self.parsed(sql, |sql| Ok(self.default(sql, column)))
    }

    pub fn clause_text(&self, sql: &str) -> Result<String> {
        self.parsed(sql, |sql| Ok(statement(self, sql)))
    }

    pub fn key_text(&self, text: &str, collations: &BTreeMap<String, String>) -> Result<String> {
        self.parsed(text, |sql| match &Key::list(sql)?[..] {
            [key] => Ok(self.key(key, collations)),
            _ => Ok(text.into()),
        })
    }

    pub fn expression(&self, sql: Cursor) -> String {
        deeply(|| {
            parse::whole(self, sql, 0)
                .map_or_else(|_| unparsed(sql), |expr| casts::simplify(self, expr, None).to_string())
        })
    }

    /// A default as its column stores it; `None` for NULL.
    pub fn default(&self, sql: Cursor, column: &Type) -> Option<String> {
        deeply(|| {
            parse::whole(self, sql, 0)
                .map_or_else(|_| Some(unparsed(sql)), |expr| self.as_stored(expr, column))
        })
    }

    fn as_stored(&self, expr: Expr, column: &Type) -> Option<String> {
        let expr = match (expr, self.dialect) {
            (Expr::Bool(truth), Dialect::Postgres) if column.is_text() => Expr::Text(truth.to_string()),
            // The number is stored, and not its spelling.
            (Expr::Number(digits), Dialect::Sqlite) if column.portable == "text" => {
                let whole = digits.parse::<i64>().ok().map(|number| number.to_string());
                Expr::Text(
                    whole
                        .or(digits.parse::<f64>().ok().map(|number| format!("{number:?}")))
                        .unwrap_or(digits),
                )
            }
            (expr, _) => expr,
        };
        Some(match stored(casts::simplify(self, expr, Some(column)), column) {
            Expr::Null => return None,
            Expr::Number(text) | Expr::Text(text)
                if column.portable == "boolean" && (text == "0" || text == "1") =>
            {
                (text == "1").to_string()
            }
            other => other.to_string(),
        })
    }

    /// A key of an index. `collations` are its table's columns' own, which a key has unless it says otherwise.
    pub fn key(&self, key: &Key, collations: &BTreeMap<String, String>) -> String {
        let column = key
            .column()
            .map(|name| self.name(&name))
            // To SQLite, a quoted name that is no column's is a string.
            .filter(|name| {
                self.dialect == Dialect::Postgres
                    || self.columns.is_none_or(|columns| columns.contains_key(name))
            });
        let mut text = column.as_deref().map_or_else(|| self.expression(key.expression), identifier);
        if column.is_none() && !text.ends_with(')') || text.starts_with('(') {
            text = format!("({text})");
        }
        let collation = key.collation.as_ref().or_else(|| collations.get(column.as_ref()?));
        if let Some(collation) = collation.filter(|name| !["binary", "default"].contains(&name.as_str())) {
            text += &format!(" COLLATE {}", identifier(&self.name(collation)));
        }
        if !key.class.is_empty() {
            text += &format!(" {}", statement(self, key.class));
        }
        text + if key.descending { " DESC" } else { "" }
            + key.nulls_first.map_or("", |first| if first { " NULLS FIRST" } else { " NULLS LAST" })
    }

    pub fn name(&self, name: &str) -> String {
        if self.folds_names { name.to_ascii_lowercase() } else { name.into() }
    }

    /// A function's or a type's name, without a schema that goes without saying.
    fn qualified(&self, parts: &[String]) -> String {
        let implied = parts.len() > 1 && (parts[0] == self.default_schema || parts[0] == "pg_catalog");
        parts[usize::from(implied)..]
            .iter()
            .map(|part| identifier(&self.name(part)))
            .collect::<Vec<_>>()
            .join(".")
    }
}
