//! Lowers the grammar's tree to a term: here its operators, and in `operand` what they apply to.
//!
//! `None` means that form 1 keeps the expression as words. Which ones it keeps is part of the form,
//! and so is the way in which depth is counted. The limit also bounds every recursion over a term.

use super::term::{Infix, Postfix, Term, Tested};
use super::{Canonicalizer, clauses, forms};
use crate::base::Dialect;
use crate::catalog::types::Type;
use crate::sql::ast::{
    BinaryOperator, CastSyntax, Expr, ExprKind, InSet, IsTest, Literal, LogicalOperator, PatternOperator,
    Span,
};
use crate::sql::{grammar, outline, words};

pub const DEEPEST: usize = 48;

/// Postgres allows longer operators, and backticks in them.
const MOST_SYMBOLS: usize = 8;
const SYMBOLS: &str = "+-*/<>=~!@#%^&|?";

pub struct Lowering<'a> {
    pub scope: &'a Canonicalizer<'a>,
    /// The text that the tree's spans are in.
    pub source: &'a str,
}

/// Reads a text that stands `depth` levels inside another.
pub fn text(scope: &Canonicalizer, sql: &str, depth: usize) -> Option<Term> {
    let tree = grammar::portable_expression(scope.dialect, sql).ok()?;
    Lowering { scope, source: sql }.expression(&tree, depth)
}

/// The operand that is written before the node's operator.
fn left_operand(expr: &Expr) -> Option<&Expr> {
    match &expr.kind {
        ExprKind::Logical { operands, .. } => operands.first(),
        ExprKind::Binary { left: operand, .. }
        | ExprKind::Is { operand, .. }
        | ExprKind::Between { operand, .. }
        | ExprKind::In { operand, .. }
        | ExprKind::Pattern { operand, .. }
        | ExprKind::Cast { operand, syntax: CastSyntax::Colons, .. }
        | ExprKind::Collate { operand, .. }
        | ExprKind::AtTimeZone { operand, .. }
        | ExprKind::Subscript { operand, .. } => Some(operand),
        _ => None,
    }
}

/// The node, its left operand, the left operand of that, and so on.
fn left_edge(expr: &Expr) -> impl Iterator<Item = &Expr> {
    std::iter::successors(Some(expr), |expr| left_operand(expr))
}

impl Lowering<'_> {
    pub fn text(&self, span: Span) -> &str {
        span.text(self.source)
    }

    /// What follows `start` inside `whole`.
    fn after(&self, start: Span, whole: Span) -> &str {
        &self.source[start.end..whole.end]
    }

    /// Operators are applied from left to right in a loop, since the tree may be far deeper than the
    /// limit. Each but AND and OR takes one level.
    pub fn expression(&self, expr: &Expr, mut depth: usize) -> Option<Term> {
        let mut edge: Vec<_> = left_edge(expr).collect();
        let mut left = edge.pop()?;
        let mut term = self.operand(left, depth + 1)?;
        if let ExprKind::Call(call) = &left.kind {
            for clause in outline::call_clauses(self.scope.dialect, self.after(call.parentheses, call.span))?
            {
                depth += 1;
                let inside = clauses::print(self.scope, clause.text, depth + 1).ok()?;
                term = term.followed_by(Postfix::Verbatim(format!("{} ({inside})", clause.keywords)));
            }
        }
        while let Some(node) = edge.pop() {
            match (&left.kind, &node.kind, &mut term) {
                // A run of subscripts is one operator.
                (
                    ExprKind::Subscript { .. },
                    ExprKind::Subscript { .. },
                    Term::Postfix(_, Postfix::Verbatim(subscripts)),
                ) => {
                    *subscripts +=
                        &clauses::print(self.scope, self.after(left.span, node.span), depth + 1).ok()?
                }
                _ => {
                    depth += usize::from(!matches!(node.kind, ExprKind::Logical { .. }));
                    if depth > DEEPEST {
                        return None;
                    }
                    term = self.operator(node, term, depth + 1)?;
                }
            }
            left = node;
        }
        if depth > DEEPEST { None } else { Some(term) }
    }

    pub fn list(&self, items: &[Expr], depth: usize) -> Option<Vec<Term>> {
        items.iter().map(|item| self.expression(item, depth)).collect()
    }

    /// Applies the node's operator to its left operand, which is lowered already.
    fn operator(&self, node: &Expr, left: Term, depth: usize) -> Option<Term> {
        Some(match &node.kind {
            ExprKind::Logical { operator, operands } => {
                let mut all = vec![left];
                all.extend(self.list(&operands[1..], depth)?);
                forms::chain(if *operator == LogicalOperator::And { Infix::And } else { Infix::Or }, all)
            }
            ExprKind::Binary { operator, right, .. } => {
                forms::binary(self.infix(*operator)?, left, self.expression(right, depth)?)
            }
            ExprKind::Is { operand, negated, test } => {
                // The NULL after IS counts as an operand, which ISNULL and NOT NULL don't have.
                if depth >= DEEPEST && matches!(test, IsTest::Null) {
                    let keywords = words::normalized(self.scope.dialect, self.after(operand.span, node.span));
                    if keywords.ok()?.starts_with("is ") {
                        return None;
                    }
                }
                self.is(left, *negated, test, depth)?
            }
            ExprKind::Between { negated, symmetric: false, low, high, .. } => {
                if !forms::can_be_repeated(&left) || left_edge(low).any(|node| self.binds_loosely(node)) {
                    return None;
                }
                forms::between(*negated, left, self.expression(low, depth)?, self.expression(high, depth)?)
            }
            ExprKind::Between { negated, symmetric: true, low, high, .. }
                if self.scope.goes_beyond_form_1() && forms::can_be_repeated(&left) =>
            {
                let (low, high) = (self.expression(low, depth)?, self.expression(high, depth)?);
                forms::between_either_way(*negated, left, low, high)?
            }
            ExprKind::In { negated, set, .. } => self.membership(left, *negated, set, depth)?,
            ExprKind::Pattern { operator, negated, pattern, escape, .. } => {
                let mut pattern = self.expression(pattern, depth)?;
                if let Some(escape) = escape {
                    pattern = Term::binary(Infix::Escape, pattern, self.expression(escape, depth)?);
                }
                Term::binary(Infix::Pattern { negated: *negated, operator: *operator }, left, pattern)
            }
            ExprKind::Cast { type_name, .. } if self.scope.goes_beyond_form_1() => {
                left.cast(Type::spelled(self.text(*type_name), self.scope.default_schema))
            }
            ExprKind::Cast { type_name, .. } => {
                let name = outline::type_name(self.text(*type_name))?;
                let spelling = self.scope.qualified(name.path.iter().map(String::as_str)) + &name.rest;
                left.cast(Type::named(self.scope.dialect, &spelling))
            }
            ExprKind::Collate { collation, .. } => {
                left.followed_by(Postfix::Collate(self.scope.path(collation)))
            }
            ExprKind::AtTimeZone { zone: Some(zone), .. } => {
                Term::Call("timezone".into(), vec![self.expression(zone, depth)?, left])
            }
            ExprKind::Subscript { operand, .. } => {
                let subscript =
                    clauses::print(self.scope, self.after(operand.span, node.span), depth).ok()?;
                left.followed_by(Postfix::Verbatim(subscript))
            }
            _ => return None,
        })
    }

    fn infix(&self, operator: BinaryOperator) -> Option<Infix> {
        let pattern = |negated, operator| Infix::Pattern { negated, operator };
        Some(match operator {
            BinaryOperator::Equal => Infix::Equal,
            BinaryOperator::NotEqual => Infix::NotEqual,
            BinaryOperator::Less => Infix::Less,
            BinaryOperator::LessOrEqual => Infix::LessOrEqual,
            BinaryOperator::Greater => Infix::Greater,
            BinaryOperator::GreaterOrEqual => Infix::GreaterOrEqual,
            BinaryOperator::Add => Infix::Add,
            BinaryOperator::Subtract => Infix::Subtract,
            BinaryOperator::Multiply => Infix::Multiply,
            BinaryOperator::Divide => Infix::Divide,
            BinaryOperator::Remainder => Infix::Remainder,
            BinaryOperator::Concatenate => Infix::Other("||".into()),
            BinaryOperator::Overlaps if self.scope.goes_beyond_form_1() => Infix::Other("OVERLAPS".into()),
            BinaryOperator::Overlaps => return None,
            BinaryOperator::Other(span) => match self.text(span) {
                "<<" => Infix::ShiftLeft,
                "~~" => pattern(false, PatternOperator::Like),
                "!~~" => pattern(true, PatternOperator::Like),
                "~~*" => pattern(false, PatternOperator::Ilike),
                "!~~*" => pattern(true, PatternOperator::Ilike),
                other if other.len() <= MOST_SYMBOLS && other.chars().all(|c| SYMBOLS.contains(c)) => {
                    Infix::Other(other.into())
                }
                _ => return None,
            },
        })
    }

    /// Whether the node's operator binds no tighter than BETWEEN does.
    fn binds_loosely(&self, node: &Expr) -> bool {
        use BinaryOperator::*;
        match node.kind {
            ExprKind::Binary { operator: Less | LessOrEqual | Greater | GreaterOrEqual, .. } => {
                self.scope.dialect == Dialect::Postgres
            }
            ExprKind::Binary { operator, .. } => matches!(operator, Equal | NotEqual),
            ExprKind::Is { .. }
            | ExprKind::In { .. }
            | ExprKind::Between { .. }
            | ExprKind::Pattern { .. } => true,
            _ => false,
        }
    }

    fn is(&self, left: Term, negated: bool, test: &IsTest, depth: usize) -> Option<Term> {
        let value = match test {
            IsTest::Null => Tested::Null,
            IsTest::Truth(truth) => Tested::Truth(*truth),
            IsTest::Unknown => Tested::Unknown,
            IsTest::SameAs(other) if self.text(other.span).eq_ignore_ascii_case("unknown") => Tested::Unknown,
            // SQLite looks through a COLLATE here.
            IsTest::SameAs(other)
                if let ExprKind::Collate { operand, .. } = &other.kind
                    && let ExprKind::Literal(Literal::Bool(truth)) = operand.kind =>
            {
                let test = left.followed_by(Postfix::Is { negated, value: Tested::Truth(truth) });
                return self.operator(other, test, depth);
            }
            IsTest::SameAs(other) => {
                return Some(forms::sameness(!negated, left, self.expression(other, depth)?));
            }
            IsTest::DistinctFrom(other) => {
                return Some(forms::sameness(negated, left, self.expression(other, depth)?));
            }
            // One word, such as DOCUMENT, is printed as if it were a column.
            IsTest::Other(span) => {
                return Some(forms::sameness(!negated, left, text(self.scope, self.text(*span), depth)?));
            }
        };
        Some(left.followed_by(Postfix::Is { negated, value }))
    }

    fn membership(&self, left: Term, negated: bool, set: &InSet, depth: usize) -> Option<Term> {
        if !forms::can_be_repeated(&left) {
            return None;
        }
        Some(match set {
            InSet::List(items) => forms::membership(negated, left, self.list(items, depth)?),
            // In a second pair of parentheses, a subquery is printed as a list of one value.
            InSet::Query(query) if self.text(query.span).starts_with('(') => {
                forms::membership(negated, left, vec![self.subquery(query, depth)?])
            }
            InSet::Query(query) => Term::binary(Infix::In { negated }, left, self.subquery(query, depth)?),
            InSet::Table(_) => return None,
        })
    }
}
