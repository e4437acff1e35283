//! Probes for INSERT, UPDATE and DELETE. Each asks whether some one row would really go in, change
//! or go. If none would by itself, the statement as a whole changes nothing. Where a value can't be
//! known, the probe errs towards "needed".

mod candidate;
mod insert;
mod new_rows;
mod seed;
mod update;
mod values;
mod volatility;

use std::rc::Rc;

use super::action::WriteTree;
use super::derive::Deriver;
use super::gone::Backfill;
use super::order::Neighbours;
use super::probe::{Doubt, Probe};
use super::seeds::SeedRun;
use crate::base::{Dialect, Error, Kind, Result, Subject};
use crate::engine::migrations::{Hook, TargetColumn, WriteTarget, underivable};
use crate::engine::{Database, Engine};
use crate::sql::ast::{Assignment, Change, Event, Expr, OnConflict, Span, Write};
use crate::sql::resolve::{self, Reads};
use crate::sql::write::join_conditions;
use crate::sql::{Relation, grammar, quote};
pub use seed::Seed;
pub use volatility::CLOCK_CALLS;
use volatility::Volatility;

/// A write and its table. Each kind of write has a file that builds its probe from this.
struct Builder<'a> {
    db: &'a dyn Database,
    dialect: Dialect,
    engine: &'static dyn Engine,
    sql: &'a str,
    write: &'a Write,
    reads: Reads,
    volatility: Volatility,
    table: Relation,
    /// The name that the table goes by in the statement, quoted.
    alias: String,
    target: Rc<WriteTarget>,
    neighbours: Neighbours<'a>,
    /// The probe returns the place of each listed row that has work, from 0, and not just one row.
    numbers_rows: bool,
    /// SQL for each column's default; `None` if its value can't be known.
    defaults: Vec<Option<String>>,
}

/// `write` was read from `sql`.
pub fn derive(deriver: &Deriver, sql: &str, write: &Write) -> Result<Probe> {
    Builder::new(deriver, sql, write)?.probe()
}

/// A query for the places in the run of the statements that have work. `None` if there is more to ask.
pub fn derive_for_run(deriver: &Deriver, run: &SeedRun) -> Result<Option<String>> {
    let script = deriver.look.script;
    let sql = run.as_one_statement(&script.steps);
    let write = WriteTree(None).get(script.dialect, &sql)?;
    if let Some(backfill) = Backfill::of(deriver, &sql, &write)? {
        backfill.refuse_lost_column()?;
    }
    let builder = Builder { numbers_rows: true, ..Builder::new(deriver, &sql, &write)? };
    match builder.probe()?.without_batches()? {
        Probe::Rows { sql, doubt: None } => Ok(Some(sql)),
        _ => Ok(None),
    }
}

fn refuse_unsound_form(write: &Write) -> Result<()> {
    if write.writes_in_with_clause() {
        return Err(underivable("its WITH clause writes"));
    }
    if matches!(&write.change, Change::Insert(insert) if insert.discards_identities) {
        return Err(underivable("it discards the values that it gives"));
    }
    if !write.order_by.is_empty() || !write.limits.is_empty() {
        return Err(underivable("it has a LIMIT"));
    }
    Ok(())
}

/// What one of the table's own expressions reads; `None` if it isn't understood.
fn own_reads(dialect: Dialect, table: &Relation, sql: &str) -> Option<Reads> {
    let expr = grammar::expression(dialect, sql).ok()?;
    Some(resolve::expression(dialect, &expr, table, resolve::UNKNOWN_SCHEMA))
}

fn any(conditions: Vec<String>) -> String {
    if conditions.is_empty() { "1 = 0".into() } else { join_conditions(&conditions, "OR") }
}

impl<'a> Builder<'a> {
    fn new(deriver: &Deriver<'a>, sql: &'a str, write: &'a Write) -> Result<Self> {
        refuse_unsound_form(write)?;
        let db = deriver.look.sandbox.db;
        let dialect = db.dialect();
        let mut table = write.table.relation();
        let Some(target) = deriver.look.write_target(&table, write.or == Some(OnConflict::Replace))? else {
            return Err(Error::new(Kind::MissingTable, format!("no such table: {}", table.name))
                .about(Subject::Relation(table.name)));
        };
        // A CTE of the table's name never hides it from the statement, but would from a query.
        if write.with.iter().flat_map(|with| &with.tables).any(|own| own.name.folded == table.name) {
            table.schema = target.schema.clone();
        }

        let reads = resolve::write(dialect, write, resolve::UNKNOWN_SCHEMA);
        let read_default = |column: &TargetColumn| own_reads(dialect, &table, column.default.as_deref()?);
        let default_reads: Vec<_> = target.columns.iter().map(read_default).collect();
        let calls = default_reads.iter().flatten().chain([&reads]).flat_map(volatility::calls);
        let volatile =
            deriver.look.volatile_functions(calls.map(|call| call.function.name.clone()).collect())?;

        let known_default = |(column, reads): (&TargetColumn, Option<Reads>)| {
            if column.is_counted || column.is_generated {
                return None;
            }
            let Some(sql) = &column.default else { return Some("NULL".into()) };
            let whole = Span { start: 0, end: sql.len() };
            if Volatility::of(dialect, sql, &reads?, &volatile).is_unknown(whole) {
                None
            } else {
                Some(sql.clone())
            }
        };
        Ok(Self {
            db,
            dialect,
            engine: db.engine(),
            sql,
            write,
            volatility: Volatility::of(dialect, sql, &reads, &volatile),
            reads,
            alias: quote(dialect, write.alias.as_ref().map_or(&table.name, |alias| &alias.folded)),
            table,
            defaults: target.columns.iter().zip(default_reads).map(known_default).collect(),
            target,
            neighbours: deriver.neighbours(),
            numbers_rows: false,
        })
    }

    fn probe(&self) -> Result<Probe> {
        if let Some(with) = &self.write.with {
            self.volatility.refuse(with.span)?;
        }
        match &self.write.change {
            Change::Insert(insert) => self.insert(insert),
            Change::Update { assignments, joined, filter } => {
                self.update(assignments, joined.as_ref(), filter.as_ref())
            }
            Change::Delete { joined, filter } => self.delete(joined.as_ref(), filter.as_ref()),
        }
    }

    /// A query for any one row of `rows`, which is all that follows a FROM.
    fn select(&self, rows: &str) -> String {
        let select = if self.numbers_rows {
            format!("SELECT canary_new.canary_row FROM {rows}")
        } else {
            format!("SELECT 1 FROM {rows} LIMIT 1")
        };
        match &self.write.with {
            Some(with) => format!("{} {select}", with.span.text(self.sql)),
            None => select,
        }
    }

    /// The table as a FROM clause would have it.
    fn aliased_table(&self) -> String {
        // A new row can conflict only with the table's own.
        let excludes_heirs = self.target.has_heirs && matches!(self.write.change, Change::Insert(_));
        let only = if self.write.only || excludes_heirs { "ONLY " } else { "" };
        format!("{only}{} AS {}", self.table.sql(self.dialect), self.alias)
    }

    fn condition(&self, filter: Option<&Expr>) -> String {
        filter.map_or("1 = 1".into(), |filter| format!("({})", filter.span.text(self.sql)))
    }

    /// The column's value in the row that is stored.
    fn stored(&self, column: &TargetColumn) -> String {
        format!("{}.{}", self.alias, quote(self.dialect, &column.name))
    }

    /// The hooks that this event sets off for a row. One that fires for the statement, rows or none, is refused.
    fn hooks(&self, event: Event, assignments: &[Assignment]) -> Result<Vec<&Hook>> {
        let is_watching = |hook: &Hook| {
            let mut assigned = assignments.iter().flat_map(|assignment| &assignment.columns);
            event != Event::Update
                || hook.columns.is_empty()
                || assigned.any(|column| hook.columns.contains(&column.folded))
        };
        let is_off = |hook: &Hook| {
            hook.trigger.as_ref().is_some_and(|name| self.neighbours.is_trigger_off(name, &self.table))
        };
        let hooks: Vec<_> = self
            .target
            .hooks
            .iter()
            .filter(|hook| hook.events.contains(&event) && is_watching(hook) && !is_off(hook))
            .collect();
        match hooks.iter().find(|hook| !hook.is_for_each_row) {
            Some(hook) => Err(underivable(&format!("{} fires even when no row changes", hook.description))),
            None => Ok(hooks),
        }
    }

    /// Why touching any of `rows` may change something, even if their values stay as they are.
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
}
