//! The ways in which a select makes one row of several: groups, windows and DISTINCT ON.

use super::graph::NodeId;
use super::query::{Listed, Reader};
use super::scope::{Scope, Unit};
use super::text::Piece;
use crate::base::Dialect;
use crate::sql::ast::*;

/// Only these columns of a select's sources can say which rows matter.
pub struct Gate {
    pub open_to: Vec<NodeId>,
    /// Why no other can.
    pub why: String,
}

impl Reader<'_> {
    /// One for each way in which the select makes a row of several.
    pub fn gates(
        &mut self,
        select: &Select,
        order_by: &[OrderKey],
        listed: &[Listed],
        unit: &mut Unit,
        scope: &Scope,
    ) -> Vec<Gate> {
        let results = select.items.iter().map(|item| &item.expr).chain(order_by.iter().map(|key| &key.expr));
        let calls: Vec<_> =
            results.chain(&select.distinct_on).flat_map(Expr::descendants).filter_map(as_call).collect();
        let aggregate = calls.iter().find(|call| self.is_aggregate(call));
        let mut gates = Vec::new();
        if let (Some(first), Some(last)) = (select.group_by.first(), select.group_by.last()) {
            let clause = unit.quoted(Span { start: first.span.start, end: last.span.end });
            let mut open_to = self.key_nodes(&select.group_by, listed, unit, scope);
            self.add_dependent_columns(&mut open_to, last.span.end, unit);
            gates.push(Gate {
                open_to,
                why: format!("the GROUP BY {clause} puts rows of several keys together"),
            });
        } else if aggregate.is_some() || select.having.is_some() {
            let what = aggregate.map_or("HAVING".into(), |call| unit.quoted(call.span));
            gates.push(Gate { open_to: Vec::new(), why: format!("{what} is over the rows of every key") });
        }
        let without_aliases = Scope { aliases: &[], ..*scope };
        for call in calls {
            let Some(window) = &call.over else { continue };
            let why = format!("the window of {} isn't partitioned by the key", unit.quoted(call.span));
            gates.push(Gate {
                open_to: self.key_nodes(partition_of(window, select), &[], unit, &without_aliases),
                why,
            });
        }
        if !select.distinct_on.is_empty() {
            let why = "DISTINCT ON chooses among the rows of several keys".into();
            gates.push(Gate { open_to: self.distinct_nodes(&select.distinct_on, listed, unit, scope), why });
        }
        gates
    }

    /// Unlike in GROUP BY, a bare name in DISTINCT ON means a result column before a column of the sources.
    fn distinct_nodes(
        &mut self,
        keys: &[Expr],
        listed: &[Listed],
        unit: &Unit,
        scope: &Scope,
    ) -> Vec<NodeId> {
        let mut nodes = Vec::new();
        for key in keys {
            let name = match &key.without_parentheses().kind {
                ExprKind::Column(path) => path.unqualified(),
                _ => None,
            };
            match listed.iter().find(|item| Some(item.name.as_str()) == name) {
                Some(item) => nodes.extend(item.inner.as_ref().map(|column| column.node)),
                None => nodes.extend(self.key_nodes(std::slice::from_ref(key), listed, unit, scope)),
            }
        }
        nodes
    }

    /// The plain columns among some keys, which may give a result column by its number.
    fn key_nodes(&mut self, keys: &[Expr], listed: &[Listed], unit: &Unit, scope: &Scope) -> Vec<NodeId> {
        let mut nodes = Vec::new();
        for key in keys {
            let column = match ordinal(key, unit) {
                Some(number) => listed.get(number.wrapping_sub(1)).and_then(|item| item.inner.clone()),
                None => self.own_column(key, unit, scope),
            };
            nodes.extend(column.map(|column| column.node));
        }
        nodes
    }

    /// To group by a table's primary key is to group by all its columns. Postgres no longer sees that
    /// once the table is a slice, so it is told, at the end of the clause.
    fn add_dependent_columns(&mut self, grouped: &mut Vec<NodeId>, end: usize, unit: &mut Unit) {
        let mut pieces = Vec::new();
        for (index, occurrence) in self.graph.occurrences.iter().enumerate() {
            let key = &occurrence.table.primary_key;
            let is_grouped = |column: &usize| {
                occurrence.table.columns[*column].is_not_null && grouped.contains(&occurrence.nodes[*column])
            };
            if !key.is_empty() && occurrence.table.is_unique_by(key) && key.iter().all(is_grouped) {
                grouped.extend(&occurrence.nodes);
                pieces.push(Piece::GroupedColumns(index));
            }
        }
        if self.schema.dialect == Dialect::Postgres {
            unit.edits.push((Span { start: end, end }, pieces));
        }
    }
}

fn as_call(expr: &Expr) -> Option<&Call> {
    if let ExprKind::Call(call) = &expr.kind { Some(call) } else { None }
}

fn ordinal(key: &Expr, unit: &Unit) -> Option<usize> {
    key.without_parentheses().span.text(unit.sql).parse().ok()
}

fn partition_of<'q>(mut window: &'q Window, select: &'q Select) -> &'q [Expr] {
    for _ in &select.windows {
        let is_base =
            |named: &&NamedWindow| window.base.as_ref().is_some_and(|base| base.folded == named.name.folded);
        match select.windows.iter().find(is_base) {
            Some(named) if window.partition_by.is_empty() => window = &named.window,
            _ => break,
        }
    }
    &window.partition_by
}

/// SQLite reads a number as a position even with a sign or a collation.
pub fn may_be_a_position(mut key: &Expr, unit: &Unit) -> bool {
    while let ExprKind::Parenthesized(operand)
    | ExprKind::Collate { operand, .. }
    | ExprKind::Unary { operand, .. } = &key.kind
    {
        key = operand;
    }
    ordinal(key, unit).is_some()
}
