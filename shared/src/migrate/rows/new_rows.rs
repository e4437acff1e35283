//! The rows that an INSERT gives, as a relation that its probe can read.

use std::collections::BTreeSet;

use super::seed::{self, Seed, SeedRow, SeedValue};
use super::{Builder, volatility};
use crate::base::{Error, Kind, Result};
use crate::migrate::probe::Probe;
use crate::sql::ast::{Expr, ExprKind, Insert, Query, QueryBody, Select, SelectItem, Span, ValuesRow};
use crate::sql::{Rewriter, quote};

/// The relation `canary_new`, with the columns `canary_0`, `canary_1`… in the table's order. Those names
/// can't capture any in the statement's own expressions.
pub struct NewRows {
    /// As a FROM clause would have it.
    pub sql: String,
    /// SQL for each of the table's columns in one of these rows; `None` if it can't be known.
    pub values: Vec<Option<String>>,
    /// If the rows are listed, `sql` has a placeholder for them.
    seed: Option<Seed>,
}

impl NewRows {
    /// The probe that is made of these rows' SQL, with any list in its place.
    pub fn complete(self, probe: Probe) -> Result<Probe> {
        let Some(seed) = self.seed else { return Ok(probe) };
        let is_long = seed.is_long();
        let probe = Probe::Batched { probe: Box::new(probe), seed };
        if is_long { Ok(probe) } else { probe.without_batches() }
    }
}

/// Which of the table's columns an INSERT's source fills.
struct Filled {
    /// The place of the column for each value of a row.
    places: Vec<usize>,
    /// The statement has no list of columns.
    is_implied: bool,
    /// The places for which some row has a value that can't be known.
    unknown: BTreeSet<usize>,
    seed: Option<Seed>,
}

impl Builder<'_> {
    pub(super) fn new_rows(&self, insert: &Insert) -> Result<NewRows> {
        let columns = &self.target.columns;
        let mut filled = Filled {
            places: Vec::new(),
            is_implied: insert.columns.is_empty(),
            unknown: BTreeSet::new(),
            seed: None,
        };
        for name in &insert.columns {
            filled.places.push(self.target.place_of(&name.folded)?);
        }
        let query = match &insert.source {
            Some(source) => self.source_query(source, &mut filled)?,
            None => {
                filled.places.clear();
                "SELECT 1".into()
            }
        };

        let mut list = Vec::new();
        let mut values = Vec::new();
        for (place, column) in columns.iter().enumerate() {
            let value = if filled.places.contains(&place) {
                Some(format!("c{place}"))
            } else {
                self.defaults[place].clone()
            };
            // An unknown value is left out, since a domain may refuse the NULL that stands for it.
            let Some(value) = value.filter(|_| !filled.unknown.contains(&place)) else {
                values.push(None);
                continue;
            };
            list.push(format!("{} AS canary_{place}", self.engine.typed_for(column, &value)));
            values.push(Some(format!("canary_new.canary_{place}")));
        }
        let mut names: Vec<_> = filled.places.iter().map(|place| format!("c{place}")).collect();
        if self.numbers_rows {
            names.push("canary_row".into());
            list.push("canary_row".into());
        } else {
            list.push("1 AS canary_row".into());
        }

        let names = if names.is_empty() { "none".into() } else { names.join(", ") };
        let given = quote(self.dialect, "canary_given");
        let list = list.join(", ");
        let sql = format!("(WITH {given}({names}) AS ({query}) SELECT {list} FROM {given}) AS canary_new");
        Ok(NewRows { sql, values, seed: filled.seed })
    }

    /// The statement's VALUES or SELECT, with NULL for each value that can't be known.
    fn source_query(&self, source: &Query, filled: &mut Filled) -> Result<String> {
        if filled.is_implied {
            filled.places = self.engine.implied_columns(&self.target.columns, None);
        }
        match &source.body {
            QueryBody::Values(rows)
                if source.with.is_none() && source.order_by.is_empty() && !source.is_limited =>
            {
                self.listed_rows(rows, filled)
            }
            QueryBody::Select(select) if self.can_blank_values(source, select) => {
                self.selected_rows(source, &select.items, filled)
            }
            _ => {
                self.volatility.refuse(source.span)?;
                Ok(source.span.text(self.sql).into())
            }
        }
    }

    /// Where the values decide which rows there are, they must stay. Under a LIMIT they stay if they can.
    fn can_blank_values(&self, source: &Query, select: &Select) -> bool {
        let has_star = select.items.iter().any(|item| matches!(item.expr.kind, ExprKind::Star(_)));
        let is_arranged = select.distinct || !select.group_by.is_empty() || !source.order_by.is_empty();
        let can_stay = source.is_limited && !self.volatility.is_volatile(source.span);
        !(select.items.is_empty() || has_star || is_arranged || can_stay)
    }

    fn listed_rows(&self, rows: &[ValuesRow], filled: &mut Filled) -> Result<String> {
        let mut seed_rows = Vec::with_capacity(rows.len());
        for (index, row) in rows.iter().enumerate() {
            self.fit_width(row.values.len(), filled)?;
            let mut values = Vec::with_capacity(row.values.len());
            for (position, value) in row.values.iter().enumerate() {
                let sql = self.listed_value(position, value, filled);
                values.push(SeedValue { written: value.span.text(self.sql).into(), sql });
            }
            let end = rows.get(index + 1).map_or(row.span.end, |next| next.span.start);
            seed_rows.push(SeedRow { values, following: self.sql[row.span.end..end].into() });
        }
        let columns = filled.places.iter().map(|place| self.target.columns[*place].clone()).collect();
        filled.seed =
            Some(Seed { dialect: self.dialect, columns, rows: seed_rows, is_numbered: self.numbers_rows });
        Ok(seed::PLACEHOLDER.into())
    }

    fn listed_value(&self, position: usize, value: &Expr, filled: &mut Filled) -> String {
        // The engine refuses a value that has no column.
        let Some(&place) = filled.places.get(position) else { return value.span.text(self.sql).into() };
        match self.given(place, value) {
            Some(sql) => self.engine.typed_for(&self.target.columns[place], sql),
            None => {
                filled.unknown.insert(place);
                "NULL".into()
            }
        }
    }

    fn selected_rows(&self, source: &Query, items: &[SelectItem], filled: &mut Filled) -> Result<String> {
        let list_start = items.first().map_or(source.span.end, |first| first.expr.span.start);
        let list_end = items.last().map_or(source.span.end, |last| span_with_alias(last).end);
        self.volatility.refuse(Span { start: source.span.start, end: list_start })?;
        self.volatility.refuse(Span { start: list_end, end: source.span.end })?;
        self.fit_width(items.len(), filled)?;

        let mut rewriter = Rewriter::new(self.sql);
        for (item, place) in items.iter().zip(&filled.places) {
            if self.volatility.is_unknown(item.expr.span) {
                filled.unknown.insert(*place);
                // The alias goes too: a condition that reads it must fail, rather than see a NULL.
                rewriter.replace(span_with_alias(item), self.blank(item.expr.span)?);
            }
        }
        rewriter.render(source.span)
    }

    /// A NULL in place of a selected value. An aggregate in that value makes one row of any number, even
    /// of none, so it must stay in the query, though its result isn't used.
    fn blank(&self, value: Span) -> Result<String> {
        let calls = volatility::calls(&self.reads).filter(|call| value.contains(call.span));
        let names: BTreeSet<_> = calls.map(|call| call.function.name.clone()).collect();
        if names.is_empty() || self.engine.aggregate_functions(self.db, &names)?.is_empty() {
            return Ok("NULL".into());
        }
        Ok(format!("CASE WHEN 1 = 0 THEN {} END", value.text(self.sql)))
    }

    /// Without a list of columns, the number of values says which are filled.
    fn fit_width(&self, width: usize, filled: &mut Filled) -> Result<()> {
        if !filled.is_implied || width == filled.places.len() {
            return Ok(());
        }
        filled.places =
            self.engine.implied_columns(&self.target.columns, Some(width.min(filled.places.len())));
        if width == filled.places.len() {
            return Ok(());
        }
        let message =
            format!("{} has {} columns, but it gives {width} values", self.table.name, filled.places.len());
        Err(Error::new(Kind::BadSql, message).hint("List the columns that it fills."))
    }
}

fn span_with_alias(item: &SelectItem) -> Span {
    Span {
        start: item.expr.span.start,
        end: item.alias.as_ref().map_or(item.expr.span, |alias| alias.span).end,
    }
}
