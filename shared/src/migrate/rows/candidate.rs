//! A row that a statement would store, and the constraints that would turn it away.

use super::{Builder, NewValue, any};
use crate::base::Result;
use crate::engine::migrations::{TargetColumn, UniqueIndex};
use crate::sql::cursor::Cursor;
use crate::sql::{lexer, quote};

pub struct Candidate<'a> {
    builder: &'a Builder<'a>,
    /// SQL for each of the table's columns; `None` if it can't be known.
    values: Vec<Option<String>>,
    /// The columns that an UPDATE sets. It checks no constraint but theirs.
    set: Option<Vec<usize>>,
}

impl<'a> Candidate<'a> {
    pub fn inserted(builder: &'a Builder<'a>, values: Vec<Option<String>>) -> Self {
        Self { builder, values, set: None }
    }

    pub fn updated(builder: &'a Builder<'a>, new: &[NewValue]) -> Self {
        let mut values: Vec<_> = builder
            .target
            .columns
            .iter()
            .map(|column| (!column.is_generated).then(|| builder.stored(column)))
            .collect();
        for (index, value) in new {
            values[*index] = value.as_ref().map(|value| format!("({value})"));
        }
        Self { builder, values, set: Some(new.iter().map(|(index, _)| *index).collect()) }
    }

    fn mentioned(&self, sql: &str) -> Result<Vec<(usize, &'a TargetColumn)>> {
        let tokens = lexer::code(self.builder.dialect, sql)?;
        let sql = Cursor::new(self.builder.dialect, sql, &tokens);
        Ok(self
            .builder
            .target
            .columns
            .iter()
            .enumerate()
            .filter(|(_, column)| sql.mentions(&column.name))
            .collect())
    }

    /// An expression of the table's own, such as a CHECK, on this row. It is NULL if that can't be known.
    fn evaluate(&self, sql: &str) -> Result<String> {
        let dialect = self.builder.dialect;
        let (mut columns, mut exact) = (vec!["1".to_owned()], vec!["1 = 1".to_owned()]);
        for (index, column) in self.mentioned(sql)? {
            let Some(value) = &self.values[index] else { return Ok("NULL".into()) };
            let value = self.builder.engine.as_column(column, value);
            exact.extend(value.exact_if);
            columns.push(format!("{} AS {}", value.sql, quote(dialect, &column.name)));
        }
        let table = quote(dialect, &self.builder.write.table.name);
        Ok(format!(
            "(SELECT {sql} FROM (SELECT {} WHERE {}) AS {table})",
            columns.join(", "),
            exact.join(" AND ")
        ))
    }

    fn value(&self, index: usize, column: &TargetColumn) -> Result<Option<String>> {
        let Some(sql) = column.default.as_deref().filter(|_| column.is_generated) else {
            return Ok(self.values[index].clone());
        };
        Ok(Some(self.evaluate(sql)?)
            .filter(|value| value != "NULL")
            .map(|value| self.builder.engine.typed_for(column, &value)))
    }

    /// Whether the row of the innermost table in scope has this row's key.
    fn shares(&self, unique: &UniqueIndex, qualifier: &str) -> Result<String> {
        let (dialect, mut conditions) = (self.builder.dialect, Vec::new());
        for key in &unique.keys {
            let (theirs, ours) = match key.column.as_deref().and_then(|name| self.builder.column(name).ok()) {
                Some((index, column)) => {
                    (format!("{qualifier}.{}", quote(dialect, &column.name)), self.value(index, column)?)
                }
                None => {
                    (format!("({})", key.sql), Some(self.evaluate(&key.sql)?).filter(|value| value != "NULL"))
                }
            };
            let Some(ours) = ours else { return Ok("1 = 0".into()) };
            let own =
                key.column.as_deref().and_then(|name| self.builder.column(name).ok()?.1.collation.as_deref());
            conditions.push(self.builder.engine.same_key(
                unique,
                key.collation.as_deref().or(own),
                &theirs,
                &ours,
            ));
        }
        if let Some(predicate) = &unique.predicate {
            conditions.extend([format!("({predicate})"), self.evaluate(predicate)?]);
        }
        Ok(conditions.join(" AND "))
    }

    /// Whether the table has a row with this one's key, for which `and` holds. That row goes by the
    /// statement's name for the target.
    pub fn collides(&self, unique: &UniqueIndex, and: Option<&str>) -> Result<String> {
        let write = self.builder.write;
        let shares = self.shares(unique, &write.alias)?;
        Ok(match and {
            None => format!("EXISTS (SELECT 1 FROM {} WHERE {shares})", write.from()),
            Some(and) => format!(
                "EXISTS (SELECT 1 FROM {} WHERE {shares} AND CASE WHEN {shares} THEN {and} END)",
                write.from()
            ),
        })
    }

    /// Whether SQLite's OR IGNORE would skip this row.
    pub fn is_refused(&self) -> Result<String> {
        let target = &self.builder.target;
        let applies = |columns: &[(usize, &TargetColumn)]| {
            self.set.as_ref().is_none_or(|set| columns.iter().any(|(index, _)| set.contains(index)))
        };
        let mut refusals = Vec::new();
        for column in
            target.columns.iter().enumerate().filter(|column| column.1.refuses_null && applies(&[*column]))
        {
            refusals.extend(self.values[column.0].as_ref().map(|value| format!("{value} IS NULL")));
        }
        for check in &target.checks {
            if applies(&self.mentioned(check)?) {
                refusals.push(format!("{} IS FALSE", self.evaluate(check)?));
            }
        }
        for unique in &target.unique_indexes {
            refusals.push(if self.set.is_none() {
                self.collides(unique, None)?
            } else {
                self.collides_with_another(unique)?
            });
        }
        Ok(any(refusals))
    }

    /// An updated row's old key is still in the table, so a match counts only if it isn't that one.
    fn collides_with_another(&self, unique: &UniqueIndex) -> Result<String> {
        let (builder, dialect) = (self.builder, self.builder.dialect);
        // The new values are computed first: inside the subquery, their names would mean the other row's.
        let named = |(index, value): (usize, &Option<String>)| {
            value.as_ref().map(|_| format!("canary_new.canary_{index}"))
        };
        let renamed =
            Self { builder, values: self.values.iter().enumerate().map(named).collect(), set: None };
        let columns = self
            .values
            .iter()
            .enumerate()
            .filter_map(|(index, value)| Some(format!("+{} AS canary_{index}", value.as_ref()?)));
        let columns = columns.collect::<Vec<_>>().join(", ");
        let same_row = builder.target.columns.iter().map(|column| {
            format!(
                "canary_other.{} COLLATE BINARY IS {}",
                quote(dialect, &column.name),
                builder.stored(column)
            )
        });
        Ok(format!(
            "EXISTS (SELECT 1 FROM (SELECT {columns}) AS canary_new CROSS JOIN {} AS canary_other WHERE {} AND NOT ({}))",
            builder.write.table.sql(dialect),
            renamed.shares(unique, "canary_other")?,
            same_row.collect::<Vec<_>>().join(" AND "),
        ))
    }
}
