//! Writes whose text shows that their probes can never settle.
//!
//! Trying one isn't enough to learn that. On an empty table `SET price = price * 100` has nothing to
//! do, and if it weren't recorded then, it would convert the new rows at the next start.

use super::writes::Writes;
use crate::base::{Dialect, Result};
use crate::engine;
use crate::engine::migrations::may_be_same;
use crate::migrate::action::Action;
use crate::migrate::order::Neighbours;
use crate::migrate::rows::CLOCK_CALLS;
use crate::migrate::script::{Command, Script};
use crate::sql::Relation;
use crate::sql::ast::{
    Assignment, BinaryOperator, Change, Expr, ExprKind, IsTest, LogicalOperator, OnConflict, Span, Write,
};
use crate::sql::resolve::{self, Origin, Reads, Role};

/// Whether the step would find work after every run, on any table that has a row for it.
pub fn never_settles(script: &Script, step: usize) -> Result<bool> {
    let Some(Command { sql, action: Action::Rows(tree), .. }) = script.steps[step].derived() else {
        return Ok(false);
    };
    let write = tree.get(script.dialect, sql)?;
    let reads = resolve::write(script.dialect, &write, resolve::UNKNOWN_SCHEMA);
    let resolves_conflicts = matches!(write.or, Some(OnConflict::Ignore | OnConflict::Replace));
    match &write.change {
        Change::Insert(insert) if insert.upserts.is_empty() && !resolves_conflicts => {
            Ok(!can_run_out_of_rows(script, step, &write, &reads)?)
        }
        Change::Insert(insert) => Ok(insert.upserts.iter().any(|upsert| {
            keeps_changing(script.dialect, sql, &reads, &upsert.assignments, upsert.filter.as_ref())
        })),
        Change::Update { assignments, filter, .. } => {
            Ok(keeps_changing(script.dialect, sql, &reads, assignments, filter.as_ref()))
        }
        Change::Delete { .. } => Ok(false),
    }
}

/// A plain INSERT can, if it looks at its own table, or if a later step takes its source or its table away.
fn can_run_out_of_rows(script: &Script, step: usize, write: &Write, reads: &Reads) -> Result<bool> {
    let table = write.table.relation();
    let sources: Vec<_> =
        reads.relations.iter().filter(|used| used.role != Role::Written).map(|used| &used.relation).collect();
    if sources.is_empty() {
        return Ok(false);
    }
    let is_source = |relation: &Relation| sources.iter().any(|source| may_be_same(source, relation));
    if is_source(&table) || !Neighbours::of(script, step).later_removals(&sources).is_empty() {
        return Ok(true);
    }
    let writes = Writes::of(script)?;
    Ok(sources.iter().any(|source| writes.changes_after(step, source)))
}

/// Whether a column gets the time, or a sum of its own value, and no row leaves the filter by that.
fn keeps_changing(
    dialect: Dialect,
    sql: &str,
    reads: &Reads,
    assignments: &[Assignment],
    filter: Option<&Expr>,
) -> bool {
    let reads_assigned = |part: Span, set: &Assignment| {
        let mut stored = reads.columns.iter().filter(|used| used.origin != Origin::Excluded);
        stored.any(|used| part.contains(used.span) && set.columns.iter().any(|own| own.folded == used.name))
    };
    let always_changes = |set: &Assignment| {
        is_clock(dialect, sql, &set.value)
            || (is_arithmetic(&set.value) && reads_assigned(set.value.span, set))
    };
    for condition in filter.into_iter().flat_map(conditions) {
        for set in assignments {
            // Neither the time nor a sum makes a column NULL.
            let still_holds = always_changes(set) && is_not_null_test(condition);
            if reads_assigned(condition.span, set) && !still_holds {
                return false;
            }
        }
    }
    assignments.iter().any(always_changes)
}

/// What the filter joins with AND.
fn conditions(filter: &Expr) -> &[Expr] {
    match &filter.without_parentheses().kind {
        ExprKind::Logical { operator: LogicalOperator::And, operands } => operands,
        _ => std::slice::from_ref(filter),
    }
}

fn is_not_null_test(condition: &Expr) -> bool {
    match &condition.without_parentheses().kind {
        ExprKind::Is { operand, negated: true, test: IsTest::Null } => {
            matches!(operand.kind, ExprKind::Column(_))
        }
        _ => false,
    }
}

fn is_clock(dialect: Dialect, sql: &str, value: &Expr) -> bool {
    let is_now = |argument: &Expr| argument.span.text(sql).eq_ignore_ascii_case("'now'");
    match &value.without_parentheses().kind {
        ExprKind::Clock => true,
        ExprKind::Call(call) => {
            let name = call.name.name.folded.as_str();
            let is_of_now = call.arguments.is_empty() || call.values().any(is_now);
            CLOCK_CALLS.contains(&name) || (is_of_now && engine::of(dialect).time_functions().contains(&name))
        }
        // Such as `now() - interval '1 day'`.
        ExprKind::Binary { left: operand, .. } | ExprKind::Cast { operand, .. } => {
            is_clock(dialect, sql, operand)
        }
        _ => false,
    }
}

/// It may stand inside a cast or a call that only rounds it.
fn is_arithmetic(value: &Expr) -> bool {
    use BinaryOperator::{Add, Concatenate, Divide, Multiply, Subtract};
    match &value.kind {
        ExprKind::Binary { operator, .. } => {
            matches!(operator, Add | Subtract | Multiply | Divide | Concatenate)
        }
        ExprKind::Unary { .. } => true,
        ExprKind::Parenthesized(operand) | ExprKind::Cast { operand, .. } => is_arithmetic(operand),
        ExprKind::Call(call)
            if ["round", "floor", "ceil", "trunc"].contains(&call.name.name.folded.as_str()) =>
        {
            value.children().first().is_some_and(|argument| is_arithmetic(argument))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::migrate::reader;

    fn first_never_settles(text: &str) -> bool {
        never_settles(&reader::read(Dialect::Postgres, text, None, &[]).unwrap(), 0).unwrap()
    }

    #[test]
    fn these_have_work_after_every_run() {
        for text in [
            "INSERT INTO t VALUES (1)",
            "INSERT INTO t SELECT * FROM s; INSERT INTO s VALUES (1)",
            "UPDATE t SET a = round(a * 100)::int WHERE b = 1",
            "UPDATE t SET a = NOT a",
            "UPDATE t SET at = now()",
            "UPDATE t SET at = now() - interval '1 day'",
            "UPDATE t SET at = transaction_timestamp()",
            "UPDATE t SET a = a * 100 WHERE a IS NOT NULL",
            "INSERT INTO t VALUES (1) ON CONFLICT (id) DO UPDATE SET n = t.n + 1",
        ] {
            assert!(first_never_settles(text), "{text}");
        }
    }

    #[test]
    fn these_can_come_to_rest() {
        for text in [
            "INSERT INTO t SELECT 1 WHERE NOT EXISTS (SELECT FROM t)",
            "INSERT INTO t SELECT * FROM s; DELETE FROM s",
            "INSERT INTO t SELECT * FROM s; DROP TABLE s",
            "INSERT INTO t VALUES (1) ON CONFLICT (id) DO UPDATE SET n = excluded.n + 1",
            "UPDATE t SET a = a + 1 WHERE a < 5",
            "UPDATE t SET a = b + 1, c = lower(c), at = coalesce(at, now())",
            "UPDATE t SET at = now(), stale = NULL WHERE stale IS NOT NULL",
            "DELETE FROM t",
        ] {
            assert!(!first_never_settles(text), "{text}");
        }
    }

    #[test]
    fn sqlites_time_functions_read_the_clock_only_for_now() {
        for (value, expected) in [("datetime('now')", true), ("unixepoch()", true), ("date(made)", false)] {
            let script =
                reader::read(Dialect::Sqlite, &format!("UPDATE t SET at = {value}"), None, &[]).unwrap();
            assert_eq!(never_settles(&script, 0).unwrap(), expected, "{value}");
        }
    }
}
