//! Probes for INSERT, UPDATE and DELETE. Each asks whether some one row would really go in, change
//! or go. If none would by itself, the statement as a whole changes nothing. Where a value can't be
//! known, the probe errs towards "needed".

mod candidate;
mod insert;
mod syntax;
mod volatility;

use std::collections::BTreeSet;

use super::action::Action;
use super::derive::Deriver;
use super::probe::{Doubt, Probe};
use crate::base::{Dialect, Error, Kind, Result};
use crate::engine::Engine;
use crate::engine::migrations::{Event, Hook, TargetColumn, WriteSettings, WriteTarget, underivable};
use crate::sql::cursor::Cursor;
use crate::sql::{lexer, quote};
use candidate::Candidate;
use syntax::{Assignment, Change, Or, Write};
use volatility::Volatility;

struct Builder<'a> {
    dialect: Dialect,
    write: &'a Write<'a>,
    engine: &'static dyn Engine,
    target: WriteTarget,
    volatility: Volatility,
}

/// A column's number, and its new value as SQL if that can be known.
type NewValue = (usize, Option<String>);

pub fn derive(deriver: &Deriver, text: &str) -> Result<Probe> {
    let db = deriver.sandbox.db;
    let dialect = db.dialect();
    let tokens = lexer::code(dialect, text)?;
    let sql = Cursor::new(dialect, text, &tokens);
    let mut write = Write::parse(sql).map_err(|error| match error.kind {
        Kind::BadSql => underivable(&format!("this form isn't understood ({})", error.message)),
        _ => error,
    })?;
    let mut settings = WriteSettings::default();
    for command in deriver.script.commands() {
        match &command.action {
            Action::WhileApplying(name) if name == "ignore_check_constraints" => {
                settings.ignores_checks = true
            }
            Action::ForeignKeys(true) => settings.enforces_foreign_keys = true,
            _ => {}
        }
    }
    let missing = || Error::new(Kind::MissingTable, format!("no such table: {}", write.table.name));
    let mut target =
        db.engine().write_target(deriver.sandbox, &write.table, settings)?.ok_or_else(missing)?;
    let dropped_triggers = deriver.neighbours().dropped_triggers();
    if write.is_shadowed() {
        write.table.schema = target.schema.clone();
    }
    target.hooks.retain(|hook| hook.trigger.as_deref().is_none_or(|name| !dropped_triggers.contains(&name)));
    let mut calls: BTreeSet<_> = sql.calls().collect();
    for default in target.columns.iter().filter_map(|column| column.default.as_deref()) {
        calls.extend(Cursor::new(dialect, default, &lexer::code(dialect, default)?).calls());
    }
    let builder = Builder {
        dialect,
        engine: db.engine(),
        write: &write,
        target,
        volatility: Volatility::of(db, &calls)?,
    };
    builder.volatility.refuse(write.with)?;
    match &write.change {
        Change::Insert { columns, source, upserts } => builder.insert(columns.as_deref(), *source, upserts),
        Change::Update { set, joined, filter } => builder.update(set, *joined, *filter),
        Change::Delete { joined, filter } => {
            builder.hook(Event::Delete, &[])?;
            Ok(Probe::Rows { sql: builder.select(&builder.matching(*joined, *filter)?), doubt: None })
        }
    }
}

fn any(conditions: impl IntoIterator<Item = String>) -> String {
    let conditions: Vec<_> = conditions.into_iter().collect();
    if conditions.is_empty() { "1 = 0".into() } else { format!("({})", conditions.join(" OR ")) }
}

fn condition(sql: Option<Cursor>) -> String {
    sql.map_or("1 = 1".into(), |sql| format!("({})", sql.text()))
}

impl Builder<'_> {
    fn select(&self, rest: &str) -> String {
        format!("{} SELECT 1 FROM {rest} LIMIT 1", self.write.with.text()).trim_start().into()
    }

    /// The FROM and WHERE of the rows that an UPDATE or a DELETE touches.
    fn matching(&self, joined: Option<Cursor>, filter: Option<Cursor>) -> Result<String> {
        joined.into_iter().chain(filter).try_for_each(|sql| self.volatility.refuse(sql))?;
        let joined = match joined {
            // To SQLite a comma is a join like any other, so a later USING could reach the target.
            Some(sql) if self.dialect == Dialect::Sqlite && sql.has_outside_brackets(&["join"]) => {
                format!(", ({})", sql.text())
            }
            Some(sql) => format!(", {}", sql.text()),
            None => String::new(),
        };
        Ok(format!("{}{joined} WHERE {}", self.write.from(), condition(filter)))
    }

    /// The hooks that this event sets off for a row. One that fires for the statement, rows or none, is refused.
    fn hook(&self, event: Event, set: &[Assignment]) -> Result<Vec<&Hook>> {
        let watches = |hook: &Hook| {
            event != Event::Update
                || hook.columns.is_empty()
                || set.iter().any(|own| hook.columns.contains(&own.column))
        };
        let hooks: Vec<_> =
            self.target.hooks.iter().filter(|hook| hook.events.contains(&event) && watches(hook)).collect();
        match hooks.iter().find(|hook| !hook.is_for_each_row) {
            Some(hook) => Err(underivable(&format!("{} fires even when no row changes", hook.description))),
            None => Ok(hooks),
        }
    }

    fn doubt(&self, hooks: &[&Hook], rows: &str) -> Option<Doubt> {
        let why = match hooks.first() {
            Some(hook) => format!("{} would fire on a row that doesn't change", hook.description),
            None if !self.target.is_ordinary => {
                "its target is not an ordinary table, so an equal value may still change something".into()
            }
            None => return None,
        };
        Some(Doubt { sql: self.select(rows), why })
    }

    fn update(&self, set: &[Assignment], joined: Option<Cursor>, filter: Option<Cursor>) -> Result<Probe> {
        let (rows, values) = (self.matching(joined, filter)?, self.new_values(set)?);
        let mut changes = self.changes(&values);
        if self.write.or == Or::Ignore {
            changes = format!("{changes} AND NOT {}", Candidate::updated(self, &values).is_refused()?);
        }
        if filter.is_some() {
            changes = self.engine.only_after(&condition(filter), &changes);
        }
        Ok(Probe::Rows {
            sql: self.select(&format!("{rows} AND {changes}")),
            doubt: self.doubt(&self.hook(Event::Update, set)?, &rows),
        })
    }

    fn column(&self, name: &str) -> Result<(usize, &TargetColumn)> {
        let place = self.target.place_of(name)?;
        Ok((place, &self.target.columns[place]))
    }

    fn stored(&self, column: &TargetColumn) -> String {
        format!("{}.{}", self.write.alias, quote(self.dialect, &column.name))
    }

    fn default(&self, column: &TargetColumn) -> Result<Option<String>> {
        let sql = column.default.as_deref().unwrap_or("NULL");
        let is_unknown =
            self.volatility.is_unknown(Cursor::new(self.dialect, sql, &lexer::code(self.dialect, sql)?));
        Ok((!is_unknown && !column.is_counted && !column.is_generated).then(|| sql.into()))
    }

    fn value(&self, column: &TargetColumn, sql: Cursor) -> Result<Option<String>> {
        if sql.at("default") {
            self.default(column)
        } else {
            Ok((!self.volatility.is_unknown(sql)).then(|| sql.text().into()))
        }
    }

    fn new_values(&self, set: &[Assignment]) -> Result<Vec<NewValue>> {
        let new_value = |assignment: &Assignment| {
            let (index, column) = self.column(&assignment.column)?;
            let value = self.value(column, assignment.value)?.map(|sql| match assignment.of_row {
                Some((wanted, count)) => {
                    let names: Vec<_> = (0..count).map(|n| format!("c{n}")).collect();
                    format!(
                        "(WITH canary_row({}) AS {sql} SELECT c{wanted} FROM canary_row)",
                        names.join(", ")
                    )
                }
                None => sql,
            });
            Ok((index, value))
        };
        set.iter().map(new_value).collect()
    }

    /// Whether storing any of the values would change the target's row. Equality is too kind for
    /// that: it can ignore letter case, and calls 1 and 1.0 the same.
    fn changes(&self, values: &[NewValue]) -> String {
        any(values.iter().map(|(index, value)| {
            let column = &self.target.columns[*index];
            match value {
                Some(value) => self.engine.would_change(column, &self.stored(column), value),
                None => "1 = 1".into(),
            }
        }))
    }
}
