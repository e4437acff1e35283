//! The SQL that a rule stands for.

use serde_json::Value as Json;

use crate::pack::{Rule, Sql, Test};
use crate::sql::{lexer, literal, quote};
use crate::{Dialect, Error, Result};

/// A table or a column, written as in SQL.
fn name(dialect: Dialect, text: &str) -> Result<String> {
    let not_a_name =
        |_| Error::input(format!("{text:?} is not a name")).hint("Put an unusual name in double quotes.");
    lexer::relation(dialect, text).map(|relation| relation.sql(dialect)).map_err(not_a_name)
}

pub fn names(dialect: Dialect, texts: &[String]) -> Result<Vec<String>> {
    texts.iter().map(|text| name(dialect, text)).collect()
}

/// A user's condition in parentheses, which it can't get out of: it shares a statement with others.
fn enclosed(dialect: Dialect, sql: &Sql) -> Result<String> {
    let text = sql.on(dialect)?;
    let enclosed = format!("({text}\n)");
    let (tokens, mut depth) = (lexer::code(dialect, &enclosed)?, 0);
    let closes_last = tokens.iter().position(|token| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth == 0
    });
    if tokens.len() < 3 || closes_last != Some(tokens.len() - 1) {
        return Err(Error::input(format!(
            "the condition {:?} is empty, or its parentheses don't match",
            crate::value::cut(text)
        )));
    }
    Ok(enclosed)
}

fn value(dialect: Dialect, json: &Json) -> Result<String> {
    match json {
        Json::String(text) => Ok(literal(dialect, text)),
        Json::Number(_) | Json::Bool(_) => Ok(json.to_string()),
        _ => Err(Error::input("`one_of` takes text, numbers and booleans")
            .hint("To allow NULL, leave it out with `where`.")),
    }
}

fn joined(columns: &[String], suffix: &str, separator: &str) -> String {
    columns.iter().map(|column| format!("{column}{suffix}")).collect::<Vec<_>>().join(separator)
}

impl Rule<'_> {
    pub fn table(&self, dialect: Dialect) -> Result<String> {
        name(dialect, self.table)
    }

    /// Which rows it examines, if not all.
    pub fn scope(&self, dialect: Dialect) -> Result<Option<String>> {
        self.filter.map(|sql| enclosed(dialect, sql)).transpose()
    }

    /// For a rule that judges each row by itself: true of a row that violates it.
    pub fn breach(&self, dialect: Dialect) -> Result<Option<String>> {
        let breach = match self.test {
            Test::Holds(sql) => format!("{} IS NOT TRUE", enclosed(dialect, sql)?),
            Test::NotNull(columns) => format!("({})", joined(&names(dialect, columns)?, " IS NULL", " OR ")),
            Test::OneOf(column, values) => {
                let values: Vec<_> = values.iter().map(|json| value(dialect, json)).collect::<Result<_>>()?;
                format!("({} IN ({})) IS NOT TRUE", name(dialect, column)?, values.join(", "))
            }
            _ => return Ok(None),
        };
        // Unlike AND, CASE keeps the rule away from rows on which it might raise.
        Ok(Some(
            self.scope(dialect)?
                .map_or(breach.clone(), |scope| format!("CASE WHEN {scope} THEN {breach} ELSE 1 = 0 END")),
        ))
    }

    /// For `fresh`: its column.
    pub fn clock(&self, dialect: Dialect) -> Result<Option<String>> {
        if let Test::Fresh(column, _) = self.test { name(dialect, column).map(Some) } else { Ok(None) }
    }

    /// For a rule that compares rows with other rows: a query for its violations, with these columns
    /// as their evidence. As in a constraint, a key with a NULL in it is neither repeated nor dangling.
    pub fn comparison(&self, dialect: Dialect, shown: &[String]) -> Result<Option<String>> {
        let (Test::Unique(columns) | Test::References(columns, _)) = self.test else { return Ok(None) };
        let (table, columns) = (self.table(dialect)?, names(dialect, columns)?);
        let scope = self.scope(dialect)?.map(|scope| format!("{scope} AND ")).unwrap_or_default();
        let (rows, list) = (
            format!("FROM {table} WHERE {scope}{}", joined(&columns, " IS NOT NULL", " AND ")),
            columns.join(", "),
        );
        let Test::References(_, parent) = self.test else {
            return Ok(Some(format!(
                "SELECT {list}, count(*) AS row_count {rows} GROUP BY {list} HAVING count(*) > 1"
            )));
        };
        let parts = parent.trim().strip_suffix(')').and_then(|parent| parent.rsplit_once('('));
        let parts =
            parts.map(|(parent, keys)| (parent, keys.split(',').map(String::from).collect::<Vec<_>>()));
        let (parent, keys) = parts.filter(|(_, keys)| keys.len() == columns.len()).ok_or_else(|| {
            Error::input("`references` must name a table, and as many of its columns as `column` does")
                .hint("Write it like users(id).")
        })?;
        let keys: Vec<_> = names(dialect, &keys)?.iter().map(|key| format!("canary_parent.{key}")).collect();
        let (parent, own) =
            (name(dialect, parent)?, quote(dialect, &lexer::relation(dialect, self.table)?.name));
        let equal: Vec<_> =
            keys.iter().zip(&columns).map(|(key, column)| format!("{key} = {own}.{column}")).collect();
        // Each is the form that its engine runs in one pass, whether or not the parent has an index.
        let dangles = dialect.pick(
            format!(
                "CASE WHEN ({list}) IN (SELECT {} FROM {parent} AS canary_parent) THEN 0 ELSE 1 END",
                keys.join(", ")
            ),
            format!("NOT EXISTS (SELECT 1 FROM {parent} AS canary_parent WHERE {})", equal.join(" AND ")),
        );
        Ok(Some(format!("SELECT {} {rows} AND {dangles}", shown.join(", "))))
    }

    /// One query with every part of it, for validation.
    pub fn trial(&self, dialect: Dialect, key: &[String]) -> Result<Sql> {
        let parts = [self.scope(dialect)?, self.breach(dialect)?, self.clock(dialect)?, Some("1".into())];
        let parts: Vec<_> = parts.into_iter().flatten().chain(names(dialect, key)?).collect();
        let plain = format!("SELECT {} FROM {}", parts.join(", "), self.table(dialect)?);
        Ok(Sql::portable(&self.comparison(dialect, &parts)?.unwrap_or(plain)))
    }
}
