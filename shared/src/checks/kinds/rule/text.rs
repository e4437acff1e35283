//! The SQL that a rule stands for.

use serde_json::Value as Json;

use crate::base::{Dialect, Error, Result};
use crate::engine;
use crate::model::pack::Sql;
use crate::model::pack::kinds::{Rule, Test};
use crate::sql::admission::enclose_condition;
use crate::sql::{Relation, grammar, literal, quote};

#[derive(Clone, Copy)]
pub struct RuleSql<'a> {
    pub rule: &'a Rule,
    dialect: Dialect,
}

impl<'a> RuleSql<'a> {
    pub fn new(rule: &'a Rule, dialect: Dialect) -> Self {
        Self { rule, dialect }
    }

    pub fn relation(&self) -> Result<Relation> {
        self.name(&self.rule.table)
    }

    pub fn table(&self) -> Result<String> {
        Ok(self.relation()?.sql(self.dialect))
    }

    /// The name of a table or a column, which a rule writes as in SQL.
    pub fn name(&self, text: &str) -> Result<Relation> {
        Relation::read(self.dialect, text).map_err(|_| {
            Error::input(format!("{text:?} is not a name")).hint("Put an unusual name in double quotes.")
        })
    }

    /// Which rows it examines, if not all.
    pub fn filter(&self) -> Result<Option<String>> {
        self.rule.filter.as_ref().map(|sql| self.condition(sql)).transpose()
    }

    /// A user's condition, which shares a statement with others.
    pub fn condition(&self, sql: &Sql) -> Result<String> {
        enclose_condition(self.dialect, sql.on(self.dialect)?)
    }

    /// For a rule that judges each row by itself: true of a row that violates it.
    pub fn breach(&self) -> Result<Option<String>> {
        let breach = match &self.rule.test {
            Test::Holds(sql) => format!("{} IS NOT TRUE", self.condition(sql)?),
            Test::NotNull(columns) => {
                let tests: Vec<_> =
                    self.columns(columns)?.iter().map(|column| format!("{column} IS NULL")).collect();
                format!("({})", tests.join(" OR "))
            }
            Test::OneOf { column, values } => {
                let values: Vec<_> = values.iter().map(|json| self.value(json)).collect::<Result<_>>()?;
                format!("({} IN ({})) IS NOT TRUE", self.column(column)?, values.join(", "))
            }
            _ => return Ok(None),
        };
        Ok(Some(match self.filter()? {
            // Unlike AND, CASE keeps the rule away from rows on which it might raise.
            Some(filter) => format!("CASE WHEN {filter} THEN {breach} ELSE 1 = 0 END"),
            None => breach,
        }))
    }

    /// For `fresh`: its column, or an expression that converts one.
    pub fn time(&self) -> Result<Option<String>> {
        let Test::Fresh { column, .. } = &self.rule.test else { return Ok(None) };
        self.column(column).or_else(|_| self.condition(&Sql::portable(column))).map(Some)
    }

    /// For `unique`: each combination that repeats, and how often.
    pub fn repeats(&self, columns: &[String]) -> Result<String> {
        let columns = self.columns(columns)?;
        let list = columns.join(", ");
        let table = self.table()?;
        let examined = self.has_whole_key(&columns)?;
        Ok(format!(
            "SELECT {list}, count(*) FROM {table} WHERE {examined} GROUP BY {list} HAVING count(*) > 1"
        ))
    }

    /// For `references`: the select list `shown`, of each row that has no parent.
    pub fn dangling(&self, columns: &[String], parent: &str, shown: &str) -> Result<String> {
        let columns = self.columns(columns)?;
        let examined = self.has_whole_key(&columns)?;
        let written = grammar::table_with_columns(self.dialect, parent).ok();
        let Some((parent, keys)) = written.filter(|(_, keys)| keys.len() == columns.len()) else {
            return Err(Error::input(
                "`references` must name a table, and as many of its columns as `column` does",
            )
            .hint("Write it like users(id)."));
        };
        let mut parent_keys = Vec::new();
        let mut matches = Vec::new();
        for (index, (key, column)) in keys.iter().zip(&columns).enumerate() {
            parent_keys
                .push(format!("canary_parent.{} AS canary_key_{index}", quote(self.dialect, &key.folded)));
            matches.push(format!(
                "canary_key_{index} = {}",
                engine::of(self.dialect).foreign_key_operand(column)
            ));
        }
        // Unlike NOT EXISTS, a join makes SQLite build the index that the parent may lack.
        Ok(format!(
            "SELECT {shown} FROM {} LEFT JOIN (SELECT {} FROM {} AS canary_parent) AS canary_keys ON {}
             WHERE {examined} AND canary_key_0 IS NULL",
            self.table()?,
            parent_keys.join(", "),
            parent.relation().sql(self.dialect),
            matches.join(" AND ")
        ))
    }

    /// One query that has every part of the rule in it. It is read, and never run.
    pub fn with_every_part(&self, key: &[String]) -> Result<Sql> {
        let mut parts = Vec::new();
        parts.extend(self.filter()?);
        parts.extend(self.breach()?);
        parts.extend(self.time()?);
        parts.push("1".into());
        parts.extend(self.columns(key)?);
        let list = parts.join(", ");
        let sql = match &self.rule.test {
            Test::Unique(columns) => self.repeats(columns)?,
            Test::References { columns, parent } => self.dangling(columns, parent, &list)?,
            _ => format!("SELECT {list} FROM {}", self.table()?),
        };
        Ok(Sql::portable(&sql))
    }

    /// True of an examined row with no NULL in these columns. As in a constraint, a key with a NULL
    /// in it is neither repeated nor dangling.
    fn has_whole_key(&self, columns: &[String]) -> Result<String> {
        let mut conditions = Vec::from_iter(self.filter()?);
        conditions.extend(columns.iter().map(|column| format!("{column} IS NOT NULL")));
        Ok(conditions.join(" AND "))
    }

    /// With the table's name, since Postgres reads a missing column that is named like its table as
    /// the whole row.
    fn column(&self, text: &str) -> Result<String> {
        let table = quote(self.dialect, &self.relation()?.name);
        Ok(format!("{table}.{}", self.name(text)?.sql(self.dialect)))
    }

    fn columns(&self, texts: &[String]) -> Result<Vec<String>> {
        texts.iter().map(|text| self.column(text)).collect()
    }

    fn value(&self, json: &Json) -> Result<String> {
        match json {
            Json::String(text) => Ok(literal(self.dialect, text)),
            Json::Number(_) | Json::Bool(_) => Ok(json.to_string()),
            _ => Err(Error::input("`one_of` takes text, numbers and booleans")
                .hint("To allow NULL, leave it out with `where`.")),
        }
    }
}
