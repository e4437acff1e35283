//! Reads expressions into the graph: the columns that they read, their equalities, and their subqueries.

use super::graph::{Link, NodeId, Origin};
use super::query::Reader;
use super::scope::{Column, Meaning, Scope, Sources, Unit};
use super::text::Piece;
use super::unsliceable;
use crate::base::limits::recurse;
use crate::base::{Dialect, Result};
use crate::sql::ast::*;
use crate::sql::resolve::SQLITE_IMPLICIT_COLUMNS;

/// What becomes of an expression's value.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    /// Only whether it is true matters, so NULL is as good as false.
    Truth,
    Value,
}

fn conjuncts(condition: &Expr) -> Vec<&Expr> {
    let mut found = Vec::new();
    let mut pending = vec![condition];
    while let Some(expr) = pending.pop().map(Expr::without_parentheses) {
        match &expr.kind {
            ExprKind::Logical { operator: LogicalOperator::And, operands } => {
                pending.extend(operands.iter().rev())
            }
            _ => found.push(expr),
        }
    }
    found
}

/// The values of a row, or the one value.
fn members(expr: &Expr) -> Vec<&Expr> {
    match &expr.without_parentheses().kind {
        ExprKind::Row(members) => members.iter().collect(),
        _ => vec![expr],
    }
}

/// SQLite takes such a name for a rowid before it looks at aliases or at an outer query. A slice has no rowid.
fn refuse_possible_rowid(path: &Path, unit: &Unit, scope: &Scope) -> Result<()> {
    let is_like_a_rowid = path.unqualified().is_some_and(|name| SQLITE_IMPLICIT_COLUMNS.contains(&name));
    let own_sources = Scope { aliases: &[], outer: None, ..*scope };
    if is_like_a_rowid && !matches!(own_sources.find(path), Meaning::Column { .. }) {
        let why = format!("{} may mean a rowid", unit.quoted(path.span()));
        return Err(unsliceable(why, "Read a declared column, with its table's name."));
    }
    Ok(())
}

impl Reader<'_> {
    pub fn expression<'q>(&mut self, expr: &'q Expr, unit: &mut Unit<'q>, scope: &Scope) -> Result<()> {
        self.walk(expr, Use::Value, unit, scope)
    }

    pub fn condition<'q>(&mut self, expr: &'q Expr, unit: &mut Unit<'q>, scope: &Scope) -> Result<()> {
        self.walk(expr, Use::Truth, unit, scope)
    }

    fn walk<'q>(&mut self, expr: &'q Expr, used: Use, unit: &mut Unit<'q>, scope: &Scope) -> Result<()> {
        let mut of_children = Use::Value;
        match &expr.kind {
            ExprKind::Column(path) => return self.column(path, unit, scope),
            ExprKind::SessionValue => {
                return Err(unsliceable(
                    format!("{} is another for each writer", unit.quoted(expr.span)),
                    "Read stored values alone.",
                ));
            }
            ExprKind::Star(Some(_)) => {
                return Err(unsliceable(
                    format!("{} reads a whole row", unit.quoted(expr.span)),
                    "Name its columns.",
                ));
            }
            ExprKind::Exists(query) => return self.query(query, unit, Some(scope)).map(drop),
            ExprKind::Subquery(query) | ExprKind::ArrayQuery(query) => {
                let columns = self.query(query, unit, Some(scope))?;
                self.read_all(&columns);
            }
            ExprKind::In { operand, negated, set } => match &**set {
                InSet::Query(query) => {
                    self.membership(operand, query, if *negated { Use::Value } else { used }, unit, scope)?
                }
                InSet::Table(table) => {
                    return Err(unsliceable(
                        format!("it has IN {}", unit.quoted(table.span)),
                        "Write IN (SELECT ...).",
                    ));
                }
                InSet::List(_) => {}
            },
            ExprKind::Binary { operator: BinaryOperator::Equal, left, right } => {
                if let ExprKind::Quantified { quantifier: Quantifier::Any, operand } = &right.kind
                    && let ExprKind::Subquery(query) = &operand.without_parentheses().kind
                {
                    self.membership(left, query, used, unit, scope)?;
                    return self.expression(left, unit, scope);
                }
            }
            ExprKind::Case(case) if case.operand.is_none() => {
                for branch in &case.branches {
                    recurse(|| self.condition(&branch.condition, unit, scope))?;
                }
                for result in case.branches.iter().map(|branch| &branch.result).chain(&case.otherwise) {
                    recurse(|| self.walk(result, used, unit, scope))?;
                }
                return Ok(());
            }
            ExprKind::Call(call) if self.is_aggregate(call) => {
                self.refuse_outer_aggregate(call, unit, scope)?
            }
            ExprKind::Parenthesized(_) | ExprKind::Logical { .. } => of_children = used,
            ExprKind::Is { test: IsTest::Truth(true), .. } => of_children = Use::Truth,
            _ => {}
        }
        expr.children()
            .into_iter()
            .try_for_each(|child| recurse(|| self.walk(child, of_children, unit, scope)))
    }

    fn column(&mut self, path: &Path, unit: &mut Unit, scope: &Scope) -> Result<()> {
        if self.schema.dialect == Dialect::Sqlite {
            refuse_possible_rowid(path, unit, scope)?;
        }
        match scope.find(path) {
            Meaning::Column { column, .. } | Meaning::Other(Some(column)) => {
                self.graph.read(column.node);
                if let Some(name) = path.unqualified() {
                    self.bare_names.push((name.into(), column.node));
                }
            }
            Meaning::Other(None) => {}
            Meaning::Unknown => {
                let why =
                    format!("{} is not a declared column of a table beside it", unit.quoted(path.span()));
                return Err(unsliceable(why, "Read declared columns, and neither a rowid nor a whole row."));
            }
        }
        // A slice has an alias, and no schema.
        if let [schema, .., table] = &path.qualifiers[..] {
            if scope.tables_named(&table.folded) > 1 {
                let why = format!("two tables around {} have one name", unit.quoted(path.span()));
                return Err(unsliceable(why, "Give each table an alias."));
            }
            unit.edits.push((
                Span { start: schema.span.start, end: table.span.start },
                vec![Piece::Text(String::new())],
            ));
        }
        Ok(())
    }

    /// Such an aggregate is one of the outer query's.
    fn refuse_outer_aggregate(&self, call: &Call, unit: &Unit, scope: &Scope) -> Result<()> {
        let is_outer = |part: &Expr| match &part.kind {
            ExprKind::Column(path) => Some(matches!(
                scope.find(path),
                Meaning::Column { is_outer: true, .. } | Meaning::Other(Some(_))
            )),
            _ => None,
        };
        let places: Vec<_> = call.expressions().flat_map(Expr::descendants).filter_map(is_outer).collect();
        if !places.is_empty() && !places.contains(&false) {
            let why = format!("{} aggregates only an outer query's columns", unit.quoted(call.span));
            return Err(unsliceable(why, "Move it into that query."));
        }
        Ok(())
    }

    /// `operand IN (query)`. With rows of other values left out, it can be false where it was NULL.
    fn membership<'q>(
        &mut self,
        operand: &Expr,
        query: &'q Query,
        used: Use,
        unit: &mut Unit<'q>,
        scope: &Scope,
    ) -> Result<()> {
        let results = self.query(query, unit, Some(scope))?;
        self.read_all(&results);
        let sought: Vec<_> =
            members(operand).into_iter().map(|member| self.plain(member, unit, scope)).collect();
        let has_no_null = results.iter().all(|result| result.is_not_null)
            && sought.iter().all(|column| column.as_ref().is_some_and(|column| column.is_not_null));
        let clause = unit.quoted(Span { start: operand.span.start, end: query.span.end });
        for (column, result) in sought.into_iter().zip(results) {
            match column {
                Some(column) if used == Use::Truth || has_no_null => {
                    self.lead(&column, &result, Link::Equal, &clause);
                }
                Some(column) => {
                    let why = format!(
                        "one NULL would change {clause} for every row; write it with EXISTS or NOT EXISTS"
                    );
                    self.graph.link(column.node, result.node, Link::Blocked(why));
                }
                None => {}
            }
        }
        Ok(())
    }

    /// The column whose very values an expression has, if there is one.
    fn plain(&mut self, expr: &Expr, unit: &Unit, scope: &Scope) -> Option<Column> {
        match &expr.without_parentheses().kind {
            ExprKind::Column(path) => match scope.find(path) {
                Meaning::Column { column, .. } => Some(column),
                _ => None,
            },
            // Postgres prints a view's varchar columns so.
            ExprKind::Cast { operand, type_name, .. } if self.schema.dialect == Dialect::Postgres => {
                let column = recurse(|| self.plain(operand, unit, scope))?;
                let own_type = &self.graph.nodes[column.node].comparison.as_ref()?.type_name;
                (own_type == "text" && type_name.text(unit.sql).eq_ignore_ascii_case("text"))
                    .then_some(column)
            }
            ExprKind::Call(call) if call.name.unqualified() == Some("coalesce") => {
                let [first, second] = call.values().collect::<Vec<_>>()[..] else { return None };
                let first = recurse(|| self.plain(first, unit, scope))?;
                // The queries of some kinds of check drop a column's affinity in this way.
                if let ExprKind::Literal(Literal::Null) = second.kind {
                    return Some(first);
                }
                let second = recurse(|| self.plain(second, unit, scope))?;
                self.are_matched(&first, &second).then(|| self.first_not_null(&first, &second))
            }
            _ => None,
        }
    }

    /// Like [`Self::plain`], but not for one of an outer query's columns.
    pub fn own_column(&mut self, expr: &Expr, unit: &Unit, scope: &Scope) -> Option<Column> {
        self.plain(expr, unit, &Scope { outer: None, ..*scope })
    }

    fn are_matched(&self, a: &Column, b: &Column) -> bool {
        self.matched.iter().any(|pair| pair.contains(&a.node) && pair.contains(&b.node))
    }

    /// What `coalesce` makes of two columns that an outer join has matched. It leads to both.
    pub fn first_not_null(&mut self, a: &Column, b: &Column) -> Column {
        let is_sound = self.are_matched(a, b);
        let node =
            self.graph.add(self.graph.nodes[a.node].comparison.clone().filter(|_| is_sound), Origin::Listed);
        for side in [a, b].into_iter().filter(|_| is_sound) {
            self.graph.link(node, side.node, Link::Inward);
        }
        Column { name: String::new(), node, is_padded: false, is_not_null: false }
    }

    /// Links the columns that a condition requires to be equal, and returns those that it does so by `=`.
    /// It can leave out only rows of the columns in `may_be_cut`.
    pub fn equalities(
        &mut self,
        condition: &Expr,
        may_be_cut: &[NodeId],
        unit: &Unit,
        scope: &Scope,
    ) -> Vec<[Column; 2]> {
        let mut pairs = Vec::new();
        for conjunct in conjuncts(condition) {
            let (left, right, is_null_safe) = match &conjunct.kind {
                ExprKind::Binary { operator: BinaryOperator::Equal, left, right } => (left, right, false),
                ExprKind::Is { operand, negated: false, test: IsTest::SameAs(other) }
                | ExprKind::Is { operand, negated: true, test: IsTest::DistinctFrom(other) } => {
                    (operand, other, true)
                }
                _ => continue,
            };
            for (left, right) in members(left).into_iter().zip(members(right)) {
                if let (Some(left), Some(right)) =
                    (self.plain(left, unit, scope), self.plain(right, unit, scope))
                {
                    let pair = [left, right];
                    self.equate(&pair, is_null_safe, may_be_cut, &unit.quoted(conjunct.span));
                    if !is_null_safe {
                        pairs.push(pair);
                    }
                }
            }
        }
        pairs
    }

    pub fn equate(&mut self, [a, b]: &[Column; 2], is_null_safe: bool, may_be_cut: &[NodeId], clause: &str) {
        for (from, to) in [(a, b), (b, a)] {
            let link = if !may_be_cut.contains(&to.node) {
                Link::Blocked(format!(
                    "{clause} leads only into a subquery, or into the side that an outer join pads"
                ))
            } else if to.is_padded || (is_null_safe && from.is_padded) {
                Link::Blocked(format!("an outer join may fill a column of {clause} with NULL"))
            } else if is_null_safe && !(from.is_not_null || to.is_not_null) {
                Link::NullSafe
            } else {
                Link::Equal
            };
            self.lead(from, to, link, clause);
        }
    }

    /// A value finds the same rows in another column only if both are compared in one way.
    fn lead(&mut self, from: &Column, to: &Column, link: Link, clause: &str) {
        let link = match [from, to].map(|column| self.graph.nodes[column.node].comparison.as_ref()) {
            [Some(ours), Some(theirs)] if ours == theirs => link,
            [Some(ours), Some(theirs)] => {
                let [ours, theirs] = [ours, theirs]
                    .map(|own| format!("{} {}", own.type_name, own.collation).trim().to_owned());
                Link::Blocked(format!(
                    "{clause} compares {ours} with {theirs}; give both columns one type and collation"
                ))
            }
            _ => Link::Blocked(format!("{clause} compares a computed value")),
        };
        self.graph.link(from.node, to.node, link);
    }

    /// A WHERE that has `c IS NOT NULL` leaves no row with a NULL there.
    pub fn note_not_nulls(&mut self, filter: &Expr, sources: &mut Sources, unit: &Unit) {
        for conjunct in conjuncts(filter) {
            if let ExprKind::Is { operand, negated: true, test: IsTest::Null } = &conjunct.kind
                && let Some(tested) = self.plain(operand, unit, &Scope { sources, aliases: &[], outer: None })
            {
                sources
                    .columns_mut()
                    .filter(|column| column.node == tested.node)
                    .for_each(|column| column.is_not_null = true);
            }
        }
    }
}
