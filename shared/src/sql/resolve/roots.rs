//! Follows a column back through aliases, subqueries and CTEs, to where its values come from.
//! Nothing here does anything unless the resolver is tracing.

use std::collections::BTreeSet;

use super::Resolver;
use super::scope::{Columns, NameScope, Source};
use crate::sql::ast::{Expr, FromItem, FromKind, Span};

/// A column has one root, or behind a UNION several.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Root {
    /// `relation` is an index in [`super::Reads::relations`].
    Stored { relation: usize, column: String },
    /// The expression of a select list that stands here, without its parentheses.
    Computed(Span),
    /// A column that can't be followed further than the source or the CTE that stands here.
    Opaque { source: Span, column: String },
}

impl Resolver<'_> {
    /// In a join of a table with itself each side has other rows, so the later one gets roots of its own.
    pub(super) fn trace_source(
        &self,
        source: &mut Source,
        item: &FromItem,
        beside: &[Source],
        outer: &NameScope,
    ) {
        if !self.is_tracing {
            return;
        }
        source.span = item.span;
        let around = outer.levels().flat_map(|level| level.sources).filter(|other| other.name != source.name);
        let mut in_sight = BTreeSet::new();
        for other in beside.iter().chain(around) {
            for column in &other.columns.known {
                in_sight.extend(&column.roots);
            }
        }
        let first_use =
            source.relation.filter(|_| matches!(item.kind, FromKind::Table { .. })).and_then(|index| {
                let relations = &self.reads.relations;
                relations.iter().position(|used| used.relation == relations[index].relation)
            });
        for column in &mut source.columns.known {
            if let Some(relation) = first_use {
                column.roots = vec![Root::Stored { relation, column: column.real_name.clone() }];
            }
            if column.roots.iter().any(|root| in_sight.contains(root)) {
                column.roots.clear();
            }
        }
        self.trace_the_rest(&mut source.columns, item.span);
    }

    /// The columns that have no root yet get this source for one.
    pub(super) fn trace_the_rest(&self, columns: &mut Columns, source: Span) {
        for column in columns.known.iter_mut().filter(|column| self.is_tracing && column.roots.is_empty()) {
            column.roots.push(Root::Opaque { source, column: column.name.clone() });
        }
    }

    /// The roots of an item of a select list, which has been resolved.
    pub(super) fn roots_of_item(&self, item: &Expr) -> Vec<Root> {
        if !self.is_tracing {
            return Vec::new();
        }
        let span = item.without_parentheses().span;
        self.parts.roots.get(&span).cloned().unwrap_or_else(|| vec![Root::Computed(span)])
    }

    /// Adds the roots of a later operand of a UNION or one of its kin.
    pub(super) fn trace_operand(&self, result: &mut Columns, operand: Columns) {
        if !self.is_tracing {
            return;
        }
        let lines_up = result.unknown.is_empty() && operand.unknown.is_empty();
        for (position, column) in result.known.iter_mut().enumerate() {
            match operand.known.get(position) {
                Some(other) if lines_up && !other.roots.is_empty() && !column.roots.is_empty() => {
                    column.roots.extend_from_slice(&other.roots);
                    column.roots.sort();
                    column.roots.dedup();
                }
                _ => column.roots.clear(),
            }
        }
    }

    /// Records these as roots of the name that stands here.
    pub(super) fn trace(&mut self, span: Span, roots: &[Root]) {
        if self.is_tracing && !roots.is_empty() {
            self.parts.roots.entry(span).or_default().extend_from_slice(roots);
        }
    }

    /// Any of these sources whose columns aren't known may have the name.
    pub(super) fn trace_unknown(&mut self, span: Span, name: &str, sources: &[&Source]) {
        if !self.is_tracing {
            return;
        }
        for source in sources.iter().filter(|source| !source.columns.unknown.is_empty()) {
            self.trace(span, &[Root::Opaque { source: source.span, column: name.into() }]);
        }
    }

    /// The name is an alias from the select list of a select around it.
    pub(super) fn trace_alias(&mut self, span: Span, name: &str) {
        if !self.is_tracing {
            return;
        }
        let around = self.parts.selects.iter().rev().filter(|select| select.span.contains(span));
        let mut items = around.flat_map(|select| &select.items);
        if let Some(item) = items.find(|item| item.alias.as_ref().is_some_and(|alias| alias.folded == name)) {
            self.trace(span, &[Root::Computed(item.expr.without_parentheses().span)]);
        }
    }
}
