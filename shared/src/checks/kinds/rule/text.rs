//! The SQL that a rule stands for.

use serde_json::Value as Json;

use crate::base::{Dialect, Error, Result};
use crate::engine;
use crate::engine::check_sql::ForeignKey;
use crate::model::pack::Sql;
use crate::model::pack::kinds::{Rule, Test};
use crate::sql::admission::enclose_condition;
use crate::sql::write::join_conditions;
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

    /// Whether it judges each row by itself, and so has a [`Self::requirement`].
    pub fn judges_each_row(&self) -> bool {
        matches!(self.rule.test, Test::Holds(_) | Test::NotNull(_) | Test::OneOf { .. })
    }

    /// For a rule that judges each row by itself: true of every row but those that violate it.
    pub fn requirement(&self) -> Result<Option<String>> {
        let requirement = match &self.rule.test {
            Test::Holds(sql) => self.condition(sql)?,
            Test::NotNull(columns) => self.have_values(&self.columns(columns)?),
            Test::OneOf { column, values } => {
                let mut values: Vec<_> = values.iter().map(|json| self.value(json)).collect::<Result<_>>()?;
                // Postgres gives a list the column's type, but compares a `real` with a lone 0.1 as doubles.
                if let [only] = &values[..] {
                    values.push(only.clone());
                }
                format!("({} IN ({}))", self.column(column)?, values.join(", "))
            }
            _ => return Ok(None),
        };
        Ok(Some(match self.filter()? {
            // Unlike OR, CASE keeps the rule away from rows on which it might raise.
            Some(filter) => format!("(CASE WHEN {filter} THEN {requirement} ELSE 1 = 1 END)"),
            None => requirement,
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
        let parent_columns: Vec<_> = keys.iter().map(|key| quote(self.dialect, &key.folded)).collect();
        let parent = parent.relation().sql(self.dialect);
        let key = ForeignKey { columns: &columns, parent: &parent, parent_columns: &parent_columns };
        let lacks_parent = engine::of(self.dialect).lacks_parent(&key);
        Ok(format!("SELECT {shown} FROM {} WHERE {examined} AND {lacks_parent}", self.table()?))
    }

    /// One query that has every part of the rule in it. It is read, and never run.
    pub fn with_every_part(&self, key: &[String]) -> Result<Sql> {
        let mut parts = Vec::new();
        parts.extend(self.filter()?);
        parts.extend(self.requirement()?);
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
        conditions.push(self.have_values(columns));
        Ok(conditions.join(" AND "))
    }

    fn have_values(&self, columns: &[String]) -> String {
        let engine = engine::of(self.dialect);
        let conditions: Vec<_> = columns.iter().map(|column| engine.has_value(column)).collect();
        join_conditions(&conditions, "AND")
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
