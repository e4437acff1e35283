//! A row that a statement would store, and the constraints that would turn it away.

use super::values::NewValue;
use super::{Builder, any, own_reads};
use crate::engine::migrations::{KeyPart, UniqueIndex};
use crate::sql::quote;
use crate::sql::write::join_conditions;

pub struct Candidate<'a> {
    builder: &'a Builder<'a>,
    /// SQL for each of the table's columns; `None` if it can't be known.
    values: Vec<Option<String>>,
    /// The places of the columns that an UPDATE sets. It checks no constraint but theirs.
    set: Option<Vec<usize>>,
}

impl<'a> Candidate<'a> {
    pub fn inserted(builder: &'a Builder<'a>, values: Vec<Option<String>>) -> Self {
        Self { builder, values, set: None }
    }

    pub fn updated(builder: &'a Builder<'a>, new: &[NewValue]) -> Self {
        let mut values = Vec::new();
        for column in &builder.target.columns {
            values.push(if column.is_generated { None } else { Some(builder.stored(column)) });
        }
        for value in new {
            values[value.place] = value.sql.as_ref().map(|sql| format!("({sql})"));
        }
        Self { builder, values, set: Some(new.iter().map(|value| value.place).collect()) }
    }

    /// A condition that holds if the table has a row with this one's key, for which `and` holds. That row
    /// goes by the statement's name for the table.
    pub fn collides(&self, unique: &UniqueIndex, and: Option<&str>) -> String {
        let table = self.builder.aliased_table();
        let shares = self.shares_key(unique, &self.builder.alias);
        match and {
            None => format!("EXISTS (SELECT 1 FROM {table} WHERE {shares})"),
            Some(and) => {
                format!("EXISTS (SELECT 1 FROM {table} WHERE {shares} AND CASE WHEN {shares} THEN {and} END)")
            }
        }
    }

    /// A condition that holds if SQLite's OR IGNORE would skip this row.
    pub fn is_refused(&self) -> String {
        let target = &self.builder.target;
        let mut refusals = Vec::new();
        for (place, column) in target.columns.iter().enumerate() {
            if column.refuses_null
                && self.is_checked(&[place])
                && let Some(value) = &self.values[place]
            {
                refusals.push(format!("{value} IS NULL"));
            }
        }
        for check in &target.checks {
            if let Some(places) = self.columns_read_by(check)
                && self.is_checked(&places)
                && let Some(result) = self.evaluate_on(check, &places)
            {
                refusals.push(format!("{result} IS FALSE"));
            }
        }
        for unique in &target.unique_indexes {
            refusals.push(match self.set {
                None => self.collides(unique, None),
                Some(_) => self.collides_with_another(unique),
            });
        }
        any(refusals)
    }

    /// Whether the statement checks a constraint on these columns.
    fn is_checked(&self, places: &[usize]) -> bool {
        self.set.as_ref().is_none_or(|set| places.iter().any(|place| set.contains(place)))
    }

    /// The places of the columns in one of the table's own expressions; `None` if it isn't understood.
    fn columns_read_by(&self, sql: &str) -> Option<Vec<usize>> {
        let read = own_reads(self.builder.dialect, &self.builder.table, sql)?.columns;
        let columns = &self.builder.target.columns;
        Some(
            (0..columns.len())
                .filter(|place| read.iter().any(|used| used.name == columns[*place].name))
                .collect(),
        )
    }

    /// An expression of the table's own, such as a CHECK, on this row; `None` if that can't be known.
    fn evaluate(&self, sql: &str) -> Option<String> {
        self.evaluate_on(sql, &self.columns_read_by(sql)?)
    }

    /// `places` are those of the columns that it reads.
    fn evaluate_on(&self, sql: &str, places: &[usize]) -> Option<String> {
        let builder = self.builder;
        let mut columns = vec!["1".to_owned()];
        let mut exact = vec!["1 = 1".to_owned()];
        for place in places {
            let column = &builder.target.columns[*place];
            let value = builder.engine.as_column(column, self.values[*place].as_ref()?);
            exact.extend(value.exact_if);
            columns.push(format!("{} AS {}", value.sql, quote(builder.dialect, &column.name)));
        }
        let table = quote(builder.dialect, &builder.table.name);
        Some(format!(
            "(SELECT {sql} FROM (SELECT {} WHERE {}) AS {table})",
            columns.join(", "),
            join_conditions(&exact, "AND")
        ))
    }

    /// What the row has in the column at this place, even if that is generated.
    fn value(&self, place: usize) -> Option<String> {
        let column = &self.builder.target.columns[place];
        match &column.default {
            Some(sql) if column.is_generated => {
                Some(self.builder.engine.typed_for(column, &self.evaluate(sql)?))
            }
            _ => self.values[place].clone(),
        }
    }

    /// A condition that holds if the row `qualifier`, which is the innermost in scope, has this row's key.
    fn shares_key(&self, unique: &UniqueIndex, qualifier: &str) -> String {
        self.shares_known_key(unique, qualifier).unwrap_or("1 = 0".into())
    }

    fn shares_known_key(&self, unique: &UniqueIndex, qualifier: &str) -> Option<String> {
        let Builder { dialect, engine, target, .. } = self.builder;
        let mut parts = Vec::new();
        for key in &unique.keys {
            let collation = key.collation.as_deref();
            parts.push(match key.column.as_deref().and_then(|name| target.place_of(name).ok()) {
                Some(place) => KeyPart {
                    collation: collation.or(target.columns[place].collation.as_deref()),
                    stored: format!("{qualifier}.{}", quote(*dialect, &target.columns[place].name)),
                    value: self.value(place)?,
                },
                None => {
                    KeyPart { collation, stored: format!("({})", key.sql), value: self.evaluate(&key.sql)? }
                }
            });
        }
        let mut conditions = vec![engine.same_key(unique, &parts)];
        if let Some(predicate) = &unique.predicate {
            conditions.extend([format!("({predicate})"), self.evaluate(predicate)?]);
        }
        Some(conditions.join(" AND "))
    }

    /// An updated row's old key is still in the table, so a match counts only if it isn't that one.
    fn collides_with_another(&self, unique: &UniqueIndex) -> String {
        let builder = self.builder;
        // The new values are computed first: inside the subquery, their names would mean the other row's.
        let mut computed = Vec::new();
        let mut renamed = Self::inserted(builder, vec![None; self.values.len()]);
        for (place, value) in self.values.iter().enumerate() {
            if let Some(value) = value {
                computed.push(format!("+{value} AS canary_{place}"));
                renamed.values[place] = Some(format!("canary_new.canary_{place}"));
            }
        }
        let mut same_row = Vec::new();
        for column in &builder.target.columns {
            let name = quote(builder.dialect, &column.name);
            same_row.push(format!("canary_other.{name} COLLATE BINARY IS {}", builder.stored(column)));
        }
        format!(
            "EXISTS (SELECT 1 FROM (SELECT {}) AS canary_new CROSS JOIN {} AS canary_other WHERE {} AND NOT {})",
            computed.join(", "),
            builder.table.sql(builder.dialect),
            renamed.shares_key(unique, "canary_other"),
            join_conditions(&same_row, "AND"),
        )
    }
}
