//! Resolves INSERT, UPDATE and DELETE. A column that is only assigned to is not read.

use super::scope::{Column, Columns, NameScope, Provider, Source};
use super::{Resolver, Role};
use crate::sql::ast::*;

impl<'a> Resolver<'a> {
    /// Returns the columns of its RETURNING clause.
    pub(super) fn write(&mut self, write: &'a Write, outer: &NameScope) -> Columns {
        let outer = NameScope { tables: self.with(write.with.as_ref(), outer), ..*outer };
        // No CTE hides the target.
        let mut target = self.relation(write.table.relation(), write.table.span(), Role::Written);
        if let Some(alias) = &write.alias {
            target.name = Some(alias.folded.clone());
        }
        let (assignments, joined, filter) = match &write.change {
            Change::Insert(insert) => {
                self.insert(insert, &target, &outer);
                (&[][..], None, None)
            }
            Change::Update { assignments, joined, filter } => {
                (&assignments[..], joined.as_ref(), filter.as_ref())
            }
            Change::Delete { joined, filter } => (&[][..], joined.as_ref(), filter.as_ref()),
        };
        let mut star = target.columns.clone();
        let from = self.from(joined, vec![target], &[], &outer);
        star.append(from.star);

        let scope = outer.with_sources(&from.sources);
        let values = assignments.iter().map(|assignment| &assignment.value);
        let ordering = write.order_by.iter().map(|key| &key.expr);
        for expr in values.chain(filter).chain(ordering).chain(&write.limits) {
            self.expression(expr, &scope);
        }
        self.select_list(&write.returning, &star, &scope)
    }

    fn insert(&mut self, insert: &'a Insert, target: &Source, outer: &NameScope) {
        if let Some(source) = &insert.source {
            self.query(source, outer);
        }
        let columns = Columns {
            known: target
                .columns
                .known
                .iter()
                .map(|column| Column::new(&column.name, Provider::Excluded))
                .collect(),
            unknown: target.columns.unknown.iter().map(|_| Provider::Excluded).collect(),
        };
        let excluded = Source { needs_qualifier: true, ..Source::new(Some("excluded"), columns) };
        let sources = [target.clone(), excluded];
        let scope = outer.with_sources(&sources);
        for upsert in &insert.upserts {
            if let ConflictTarget::Keys { keys, predicate } = &upsert.target {
                for expr in keys.iter().map(|key| &key.expr).chain(predicate) {
                    self.expression(expr, &scope);
                }
            }
            for expr in upsert.assignments.iter().map(|assignment| &assignment.value).chain(&upsert.filter) {
                self.expression(expr, &scope);
            }
        }
    }
}
