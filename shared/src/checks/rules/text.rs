//! The SQL that a rule stands for.

use serde_json::Value as Json;

use crate::base::{Dialect, Error, Result};
use crate::model::pack::{Rule, Sql, Test};
use crate::sql::{lexer, literal, quote};

/// A table or a column, written as in SQL.
fn name(dialect: Dialect, text: &str) -> Result<String> {
    let not_a_name =
        |_| Error::input(format!("{text:?} is not a name")).hint("Put an unusual name in double quotes.");
    lexer::relation(dialect, text).map(|relation| relation.sql(dialect)).map_err(not_a_name)
}

/// `users(a, b)` as a table and its columns.
fn parent(dialect: Dialect, text: &str) -> Option<(String, Vec<String>)> {
    let tokens = lexer::code(dialect, text).ok()?;
    let open = tokens.iter().position(|token| token.is("("))?;
    let (_, inside) = tokens[open + 1..].split_last().filter(|(close, _)| close.is(")"))?;
    let column =
        |tokens: &[lexer::Token]| if let [one] = tokens { name(dialect, one.text).ok() } else { None };
    let columns = inside.split(|token| token.is(",")).map(column).collect::<Option<_>>()?;
    Some((name(dialect, &text[..tokens[open].start]).ok()?, columns))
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
            crate::base::value::cut(text)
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

    /// With the table's name, since Postgres reads a missing column that is named like its table as the whole row.
    fn columns(&self, dialect: Dialect, texts: &[String]) -> Result<Vec<String>> {
        let own = quote(dialect, &lexer::relation(dialect, self.table)?.name);
        texts.iter().map(|text| name(dialect, text).map(|column| format!("{own}.{column}"))).collect()
    }

    /// Which rows it examines, if not all.
    pub fn scope(&self, dialect: Dialect) -> Result<Option<String>> {
        self.filter.map(|sql| enclosed(dialect, sql)).transpose()
    }

    /// For a rule that judges each row by itself: true of a row that violates it.
    pub fn breach(&self, dialect: Dialect) -> Result<Option<String>> {
        let breach = match self.test {
            Test::Holds(sql) => format!("{} IS NOT TRUE", enclosed(dialect, sql)?),
            Test::NotNull(columns) => {
                format!("({})", joined(&self.columns(dialect, columns)?, " IS NULL", " OR "))
            }
            Test::OneOf(column, values) => {
                let values: Vec<_> = values.iter().map(|json| value(dialect, json)).collect::<Result<_>>()?;
                format!(
                    "({} IN ({})) IS NOT TRUE",
                    self.columns(dialect, &[column.into()])?.concat(),
                    values.join(", ")
                )
            }
            _ => return Ok(None),
        };
        // Unlike AND, CASE keeps the rule away from rows on which it might raise.
        Ok(Some(
            self.scope(dialect)?
                .map_or(breach.clone(), |scope| format!("CASE WHEN {scope} THEN {breach} ELSE 1 = 0 END")),
        ))
    }

    /// For `fresh`: its column, or an expression that converts one.
    pub fn clock(&self, dialect: Dialect) -> Result<Option<String>> {
        let Test::Fresh(column, _) = self.test else { return Ok(None) };
        let named = self.columns(dialect, &[column.into()]).map(|one| one.concat());
        named.or_else(|_| enclosed(dialect, &Sql::portable(column))).map(Some)
    }

    /// For a rule that compares rows with other rows: a query for its violations, with these columns
    /// as their evidence. As in a constraint, a key with a NULL in it is neither repeated nor dangling.
    pub fn comparison(&self, dialect: Dialect, shown: &[String]) -> Result<Option<String>> {
        let (Test::Unique(columns) | Test::References(columns, _)) = self.test else { return Ok(None) };
        let (table, columns) = (self.table(dialect)?, self.columns(dialect, columns)?);
        let scope = self.scope(dialect)?.map(|scope| format!("{scope} AND ")).unwrap_or_default();
        let (examined, list) = (scope + &joined(&columns, " IS NOT NULL", " AND "), columns.join(", "));
        let Test::References(_, text) = self.test else {
            return Ok(Some(format!(
                "SELECT {list}, count(*) FROM {table} WHERE {examined} GROUP BY {list} HAVING count(*) > 1"
            )));
        };
        let (parent, keys) =
            parent(dialect, text).filter(|(_, keys)| keys.len() == columns.len()).ok_or_else(|| {
                Error::input("`references` must name a table, and as many of its columns as `column` does")
                    .hint("Write it like users(id).")
            })?;
        // As a foreign key compares on SQLite: with the parent's collation, and with its affinity alone.
        let pair = |(number, (key, column)): (usize, (&String, &String))| {
            (
                format!("canary_parent.{key} AS canary_key_{number}"),
                format!("canary_key_{number} = {}{column}", dialect.pick("+", "")),
            )
        };
        let (keys, equal): (Vec<_>, Vec<_>) = keys.iter().zip(&columns).enumerate().map(pair).unzip();
        // Unlike NOT EXISTS, a join makes SQLite build the index that the parent may lack.
        Ok(Some(format!(
            "SELECT {} FROM {table} LEFT JOIN (SELECT {} FROM {parent} AS canary_parent) AS canary_keys ON {}
             WHERE {examined} AND canary_key_0 IS NULL",
            shown.join(", "),
            keys.join(", "),
            equal.join(" AND ")
        )))
    }

    /// One query with every part of it, for validation.
    pub fn trial(&self, dialect: Dialect, key: &[String]) -> Result<Sql> {
        let parts = [self.scope(dialect)?, self.breach(dialect)?, self.clock(dialect)?, Some("1".into())];
        let parts: Vec<_> = parts.into_iter().flatten().chain(self.columns(dialect, key)?).collect();
        let plain = format!("SELECT {} FROM {}", parts.join(", "), self.table(dialect)?);
        Ok(Sql::portable(&self.comparison(dialect, &parts)?.unwrap_or(plain)))
    }
}
