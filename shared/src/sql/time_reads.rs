//! Which values a query reads as times, and which of those it asks whether it could read.

use std::collections::BTreeSet;

use super::ast::{Call, Expr, ExprKind, IsTest, Literal};
use super::resolve::Parts;

/// Each gives NULL for what it can't read.
const TIME_HELPERS: [&str; 3] = ["canary_epoch", "canary_age", "canary_iso"];

/// Each value is the text of a helper's argument, in lower case and without spaces.
#[derive(Default)]
pub struct TimeReads {
    read: BTreeSet<String>,
    tested: BTreeSet<String>,
}

impl TimeReads {
    pub fn of(sql: &str, parts: &Parts) -> Self {
        let mut reads = Self::default();
        let mut tested_names = BTreeSet::new();
        for expr in parts.expressions.iter().flat_map(|expr| expr.descendants()) {
            reads.read.extend(time_read_by(expr, sql));
            if let Some(operand) = null_tested(expr) {
                reads.tested.extend(time_read_by(operand, sql));
                if let ExprKind::Column(path) = &operand.kind {
                    tested_names.insert(&path.name.folded);
                }
            }
        }
        for item in parts.selects.iter().flat_map(|select| &select.items) {
            if item.alias.as_ref().is_some_and(|alias| tested_names.contains(&alias.folded)) {
                reads.tested.extend(time_read_by(item.expr.without_parentheses(), sql));
            }
        }
        reads
    }

    pub fn add(&mut self, other: &Self) {
        self.read.extend(other.read.iter().cloned());
        self.tested.extend(other.tested.iter().cloned());
    }

    /// Whether there are times, and each is tested with IS NULL or IS NOT NULL. The query has then
    /// said what to do about one that can't be read.
    pub fn are_all_tested(&self) -> bool {
        !self.tested.is_empty() && self.read.is_subset(&self.tested)
    }
}

fn null_tested(expr: &Expr) -> Option<&Expr> {
    let ExprKind::Is { operand, test, .. } = &expr.kind else { return None };
    match test {
        IsTest::Null => Some(operand.without_parentheses()),
        IsTest::SameAs(other) | IsTest::DistinctFrom(other)
            if matches!(other.kind, ExprKind::Literal(Literal::Null)) =>
        {
            Some(operand.without_parentheses())
        }
        _ => None,
    }
}

/// `None` unless this is a call of a time helper on data. `canary_iso(canary_now() - 60)` reads none.
fn time_read_by(expr: &Expr, sql: &str) -> Option<String> {
    let ExprKind::Call(call) = &expr.kind else { return None };
    let argument = call.values().next().filter(|_| is_time_helper(call))?;
    let is_data = |part: &Expr| {
        matches!(part.kind, ExprKind::Column(_) | ExprKind::Subquery(_) | ExprKind::Literal(Literal::String))
    };
    if !argument.descendants().any(is_data) {
        return None;
    }
    Some(argument.span.text(sql).split_whitespace().collect::<String>().to_ascii_lowercase())
}

fn is_time_helper(call: &Call) -> bool {
    TIME_HELPERS.contains(&call.name.name.folded.as_str())
}

#[cfg(test)]
mod tests {
    use crate::base::Dialect;
    use crate::sql::UserQuery;
    use crate::sql::admission::Parameters;

    #[test]
    fn a_time_is_tested_only_by_a_test_of_the_same_value() {
        for (rest, expected) in [
            ("t WHERE canary_epoch(a) IS NULL", true),
            ("t WHERE (canary_epoch( A )) NOTNULL AND canary_age(a) > 1", true),
            ("t WHERE canary_epoch(a) IS NULL AND b > canary_iso(canary_now() - 60)", true),
            ("(SELECT canary_age(a) AS age FROM t) s WHERE age IS NULL OR age > 1", true),
            ("t WHERE canary_epoch(a) IS NULL OR canary_age(b) > 1", false),
            ("t WHERE a IS NOT NULL AND canary_age(a) > 1", false),
            ("t WHERE coalesce(canary_age(a), 0) > 1", false),
            ("t", false),
        ] {
            for dialect in [Dialect::Sqlite, Dialect::Postgres] {
                let sql = format!("SELECT 1 FROM {rest}");
                let query = UserQuery::parse(dialect, &sql, Parameters::Refused, None).unwrap();
                assert_eq!(query.times.are_all_tested(), expected, "{sql}");
            }
        }
    }
}
