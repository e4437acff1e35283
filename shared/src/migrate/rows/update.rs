//! The probes of an UPDATE and of a DELETE.

use super::Builder;
use super::candidate::Candidate;
use crate::base::Result;
use crate::migrate::probe::Probe;
use crate::sql::ast::{Assignment, Event, Expr, FromItem, FromKind, JoinCondition, JoinKind, OnConflict};

impl Builder<'_> {
    pub(super) fn delete(&self, joined: Option<&FromItem>, filter: Option<&Expr>) -> Result<Probe> {
        self.hooks(Event::Delete, &[])?;
        Ok(Probe::any_row(self.select(&self.matching(joined, filter)?)))
    }

    pub(super) fn update(
        &self,
        assignments: &[Assignment],
        joined: Option<&FromItem>,
        filter: Option<&Expr>,
    ) -> Result<Probe> {
        let rows = self.matching(joined, filter)?;
        let values = self.new_values(assignments, &[])?;
        let mut changes = self.changes(&values);
        if self.write.or == Some(OnConflict::Ignore) {
            changes = format!("{changes} AND NOT {}", Candidate::updated(self, &values).is_refused());
        }
        if filter.is_some() {
            changes = self.engine.only_after(&self.condition(filter), &changes);
        }
        Ok(Probe::Rows {
            sql: self.select(&format!("{rows} AND {changes}")),
            doubt: self.doubt(&self.hooks(Event::Update, assignments)?, &rows),
        })
    }

    /// The FROM and WHERE of the rows that the statement touches.
    fn matching(&self, joined: Option<&FromItem>, filter: Option<&Expr>) -> Result<String> {
        let mut rows = self.aliased_table();
        if let Some(joined) = joined {
            self.volatility.refuse(joined.span)?;
            let sources = joined.span.text(self.sql);
            let apart = if is_plain_list(joined) { sources.into() } else { self.engine.join_apart(sources) };
            rows += &format!(", {apart}");
        }
        if let Some(filter) = filter {
            self.volatility.refuse(filter.span)?;
        }
        Ok(format!("{rows} WHERE {}", self.condition(filter)))
    }
}

/// Whether there are only commas between its sources.
fn is_plain_list(mut item: &FromItem) -> bool {
    while let FromKind::Join(join) = &item.kind {
        if join.kind != JoinKind::Comma || !matches!(join.condition, JoinCondition::None) {
            return false;
        }
        item = &join.left;
    }
    true
}
