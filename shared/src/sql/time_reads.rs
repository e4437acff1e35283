//! Which values some statements read as times, and what they do when a helper gives NULL for one.

use std::collections::{BTreeMap, BTreeSet};

use super::ast::{BinaryOperator, Expr, ExprKind, IsTest, Literal, Span, UnaryOperator};
use super::resolve::{self, Parts, Role, Root};
use super::value_numbers::{Numberer, Numbers};
use super::{Relation, grammar, lexer};
use crate::base::time::OddTimes;
use crate::base::{Dialect, Result};

/// Each gives NULL for what it can't read.
pub const TIME_HELPERS: [&str; 3] = ["canary_epoch", "canary_age", "canary_iso"];

/// These give NULL for an infinite time too.
const FINITE_HELPERS: [&str; 2] = ["canary_epoch", "canary_iso"];

/// A table or a view that exists.
pub struct KnownTable {
    /// With its schema.
    pub relation: Relation,
    pub columns: Vec<String>,
}

pub type FindTable<'a> = &'a dyn Fn(&Relation) -> Result<Option<KnownTable>>;

#[derive(Default)]
pub struct TimeReads {
    numbers: Numbers,
    read: BTreeSet<usize>,
    tested: BTreeSet<usize>,
    /// The values that a condition would let through if they were that infinity and not NULL.
    sought: Vec<(usize, OddTimes)>,
    has_statement_not_understood: bool,
}

impl TimeReads {
    pub fn add(&mut self, dialect: Dialect, sql: &str, find_table: FindTable) -> Result<()> {
        let (Ok(query), Ok(tokens)) = (grammar::query(dialect, sql), lexer::abridged(dialect, sql)) else {
            self.has_statement_not_understood = true;
            return Ok(());
        };
        let mut tables = BTreeMap::new();
        for used in resolve::query(dialect, &query, resolve::UNKNOWN_SCHEMA).relations {
            if used.role == Role::Read
                && !tables.contains_key(&used.relation)
                && let Some(table) = find_table(&used.relation)?
            {
                tables.insert(used.relation, table);
            }
        }
        let schema = |named: &Relation| Some(tables.get(named)?.columns.clone());
        let (reads, parts) = resolve::traced_query(dialect, &query, &schema);
        let mut relations = Vec::new();
        for used in &reads.relations {
            relations.push(tables.get(&used.relation).map_or(&used.relation, |table| &table.relation));
        }
        let mut numberer = Numberer {
            dialect,
            tokens: &tokens,
            roots: &parts.roots,
            relations: &relations,
            numbers: &mut self.numbers,
            known: BTreeMap::new(),
        };
        for time in expressions(&parts).filter_map(|expr| time_given_to(&TIME_HELPERS, expr)) {
            self.read.extend(numberer.values(time));
        }
        for time in null_tested_times(&parts) {
            self.tested.extend(numberer.values(time));
        }
        for (time, infinity) in sought_infinities(&parts) {
            self.sought.extend(numberer.values(time).into_iter().map(|value| (value, infinity)));
        }
        Ok(())
    }

    /// Whether there are times, and each is tested with IS NULL or IS NOT NULL. The statements have then
    /// said what to do about one that can't be read.
    pub fn are_all_tested(&self) -> bool {
        !self.has_statement_not_understood && !self.tested.is_empty() && self.read.is_subset(&self.tested)
    }

    /// Whether a condition on an untested time would find one of these infinities, were it not NULL.
    pub fn would_find(&self, met: OddTimes) -> bool {
        self.sought.iter().any(|(value, infinity)| met.has(*infinity) && !self.tested.contains(value))
    }
}

fn expressions<'a>(parts: &Parts<'a>) -> impl Iterator<Item = &'a Expr> {
    parts.expressions.iter().flat_map(|expr| expr.descendants())
}

/// Where the argument stands, if this is a call of one of the helpers on data.
/// `canary_iso(canary_now() - 60)` reads none.
fn time_given_to(helpers: &[&str], expr: &Expr) -> Option<Span> {
    let ExprKind::Call(call) = &expr.kind else { return None };
    let argument = call.values().next().filter(|_| helpers.contains(&call.name.name.folded.as_str()))?;
    let is_data = |part: &Expr| {
        matches!(part.kind, ExprKind::Column(_) | ExprKind::Subquery(_) | ExprKind::Literal(Literal::String))
    };
    argument.descendants().any(is_data).then(|| argument.without_parentheses().span)
}

/// It follows each test for NULL through names, casts and arithmetic, all of which keep a NULL.
fn null_tested_times(parts: &Parts) -> Vec<Span> {
    use BinaryOperator::{Add, Divide, Multiply, Subtract};
    let mut unfollowed_items = BTreeMap::new();
    for item in parts.selects.iter().flat_map(|select| &select.items) {
        unfollowed_items.insert(item.expr.without_parentheses().span, &item.expr);
    }
    let mut times = Vec::new();
    let mut pending: Vec<_> = expressions(parts).filter_map(null_tested).collect();
    while let Some(expr) = pending.pop() {
        match &expr.kind {
            ExprKind::Parenthesized(_)
            | ExprKind::Cast { .. }
            | ExprKind::Binary { operator: Add | Subtract | Multiply | Divide, .. } => {
                pending.extend(expr.children())
            }
            ExprKind::Column(path) => {
                for root in parts.roots.get(&path.span()).into_iter().flatten() {
                    if let Root::Computed(item) = root {
                        pending.extend(unfollowed_items.remove(item));
                    }
                }
            }
            _ => times.extend(time_given_to(&TIME_HELPERS, expr)),
        }
    }
    times
}

fn null_tested(expr: &Expr) -> Option<&Expr> {
    let ExprKind::Is { operand, test, .. } = &expr.kind else { return None };
    match test {
        IsTest::Null => Some(operand),
        IsTest::SameAs(other) | IsTest::DistinctFrom(other)
            if matches!(other.kind, ExprKind::Literal(Literal::Null)) =>
        {
            Some(operand)
        }
        _ => None,
    }
}

/// Each time that a WHERE or a HAVING wants to be early or late, with the infinity that would be so.
fn sought_infinities(parts: &Parts) -> Vec<(Span, OddTimes)> {
    use BinaryOperator::{Add, Greater, GreaterOrEqual, Less, LessOrEqual, Subtract};
    let mut sought = Vec::new();
    // Each with whether the clause wants it great, which for a condition means true.
    let conditions = parts.selects.iter().flat_map(|select| select.filter.iter().chain(&select.having));
    let mut pending: Vec<_> = conditions.map(|condition| (condition, true)).collect();
    while let Some((expr, wants_great)) = pending.pop() {
        match &expr.kind {
            ExprKind::Parenthesized(_)
            | ExprKind::Logical { .. }
            | ExprKind::Binary { operator: Add, .. } => {
                pending.extend(expr.children().into_iter().map(|child| (child, wants_great)));
            }
            ExprKind::Unary { operator: UnaryOperator::Not | UnaryOperator::Minus, operand } => {
                pending.push((operand, !wants_great));
            }
            ExprKind::Binary { operator: Greater | GreaterOrEqual | Subtract, left: great, right: small }
            | ExprKind::Binary { operator: Less | LessOrEqual, left: small, right: great } => {
                pending.push((great, wants_great));
                pending.push((small, !wants_great));
            }
            _ => {
                let infinity = if wants_great { OddTimes::INFINITY } else { OddTimes::MINUS_INFINITY };
                sought.extend(time_given_to(&FINITE_HELPERS, expr).map(|time| (time, infinity)));
            }
        }
    }
    sought
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `t` has the columns `a` and `b`, and `u` has `a` and `c`.
    fn reads(dialect: Dialect, rest: &str) -> TimeReads {
        let find_table = |named: &Relation| {
            let relation = Relation { schema: Some("main".into()), name: named.name.clone() };
            let columns = vec!["a".into(), if named.name == "t" { "b" } else { "c" }.into()];
            Ok(Some(KnownTable { relation, columns }))
        };
        let mut reads = TimeReads::default();
        reads.add(dialect, &format!("SELECT 1 FROM {rest}"), &find_table).unwrap();
        reads
    }

    fn assert_tested(expected: bool, cases: &[&str]) {
        for rest in cases {
            for dialect in [Dialect::Sqlite, Dialect::Postgres] {
                assert_eq!(reads(dialect, rest).are_all_tested(), expected, "{dialect:?}: {rest}");
            }
        }
    }

    #[test]
    fn a_time_is_tested_by_a_test_of_its_value_under_any_name() {
        assert_tested(
            true,
            &[
                "t WHERE canary_epoch(a) IS NULL",
                "t WHERE (canary_epoch( (A) )) NOTNULL AND canary_age(\"a\") > 1",
                "t WHERE canary_epoch(a) IS NULL AND b > canary_iso(canary_now() - 60)",
                "t, u WHERE canary_epoch(t.b) IS NULL OR canary_age(b) > 1",
                "t WHERE canary_epoch(a) - canary_epoch(b) IS NULL",
                "t WHERE canary_epoch(coalesce(t.a, b)) IS NULL OR canary_age(COALESCE(a, t.b)) > 1",
                "t x WHERE canary_epoch(x.a) IS NULL UNION SELECT 1 FROM main.t y WHERE canary_age(y.a) > 1",
                "(SELECT canary_age(a) AS age FROM t) s WHERE age IS NULL OR age > 1",
                "(SELECT a AS began FROM t WHERE canary_epoch(a) NOTNULL) s WHERE canary_age(began) > 1",
                "(WITH c AS (SELECT * FROM t WHERE canary_age(a) > 1) SELECT * FROM c) s WHERE canary_iso(a) IS NULL",
                "(SELECT canary_age(a) AS age FROM t UNION SELECT canary_age(c) FROM u) s WHERE age IS NULL",
                "t, json_each(b) j WHERE canary_epoch(j.value) IS NULL OR canary_age(value) > 1",
            ],
        );
        let aliased = "(SELECT canary_age(a) AS age FROM t WHERE age IS NULL) s";
        assert!(reads(Dialect::Sqlite, aliased).are_all_tested());
    }

    #[test]
    fn a_time_is_not_tested_by_a_test_of_another_value() {
        assert_tested(
            false,
            &[
                "t",
                "t WHERE canary_epoch(a) IS NULL OR canary_age(b) > 1",
                "t WHERE a IS NOT NULL AND canary_age(a) > 1",
                "t WHERE coalesce(canary_age(a), 0) > 1",
                "t WHERE canary_epoch(a) IS NULL UNION SELECT 1 FROM u WHERE canary_age(a) > 1",
                "t x WHERE canary_epoch(x.a) IS NULL UNION SELECT 1 FROM u x WHERE canary_age(x.a) > 1",
                "t WHERE canary_epoch(a) IS NULL OR EXISTS (SELECT 1 FROM u WHERE canary_age(a) > 1)",
                "t x, t y WHERE canary_epoch(x.a) IS NULL OR canary_age(y.a) > 1",
                "t x, (SELECT a FROM t) y WHERE canary_epoch(x.a) IS NULL OR canary_age(y.a) > 1",
                "t WHERE canary_epoch(b ->> 'At') IS NULL OR canary_age(b ->> 'at') > 1",
                "u, (SELECT canary_age(a) AS c FROM t) s WHERE u.c IS NULL OR s.c > 1",
                "(SELECT a FROM t WHERE canary_epoch(a) NOTNULL UNION SELECT a FROM u) s WHERE canary_age(a) > 1",
                "t, json_each(a) j, json_each(b) k WHERE canary_epoch(j.value) IS NULL OR canary_age(k.value) > 1",
            ],
        );
    }

    #[test]
    fn a_statement_that_is_not_understood_may_read_any_time() {
        let mut reads = reads(Dialect::Sqlite, "t WHERE canary_epoch(a) IS NULL");
        reads
            .add(Dialect::Sqlite, "SELECT canary_age(b) FROM a FUTURE JOIN b SOMEHOW c", &|_| Ok(None))
            .unwrap();
        assert!(!reads.are_all_tested());
    }

    #[test]
    fn a_comparison_seeks_the_infinity_that_would_meet_it() {
        for (condition, finds_early, finds_late) in [
            ("canary_epoch(a) < 5", true, false),
            ("b = 1 AND (5 <= canary_iso(a))", false, true),
            ("canary_now() - canary_epoch(a) > 5", true, false),
            ("NOT canary_epoch(a) + 1 < 5", false, true),
            ("canary_epoch(a) = 5 OR canary_age(a) > 5", false, false),
            ("canary_epoch(a) NOTNULL AND canary_epoch(a) < 5", false, false),
        ] {
            let reads = reads(Dialect::Postgres, &format!("t WHERE {condition}"));
            assert_eq!(reads.would_find(OddTimes::MINUS_INFINITY), finds_early, "{condition}");
            assert_eq!(reads.would_find(OddTimes::INFINITY), finds_late, "{condition}");
        }
    }
}
