//! Writes whose text shows that their probes can never settle.
//!
//! Trying one isn't enough to learn that. On an empty table `SET price = price * 100` has nothing to
//! do, and if it weren't recorded then, it would convert the new rows at the next start.

use super::writes::Writes;
use crate::base::Result;
use crate::engine::migrations::may_be_same;
use crate::migrate::action::Action;
use crate::migrate::order::Neighbours;
use crate::migrate::script::{Command, Script};
use crate::sql::Relation;
use crate::sql::ast::{Assignment, BinaryOperator, Change, Expr, ExprKind, OnConflict, Span, Write};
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
        Change::Insert(insert) => Ok(insert
            .upserts
            .iter()
            .any(|upsert| keeps_changing(&reads, &upsert.assignments, upsert.filter.as_ref()))),
        Change::Update { assignments, filter, .. } => {
            Ok(keeps_changing(&reads, assignments, filter.as_ref()))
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
fn keeps_changing(reads: &Reads, assignments: &[Assignment], filter: Option<&Expr>) -> bool {
    let reads_column = |part: Span, name: &str| {
        let stored = reads.columns.iter().filter(|used| used.origin != Origin::Excluded);
        stored.into_iter().any(|used| used.name == name && part.contains(used.span))
    };
    let mut assigned = assignments.iter().flat_map(|set| &set.columns);
    if filter.is_some_and(|filter| assigned.any(|column| reads_column(filter.span, &column.folded))) {
        return false;
    }
    assignments.iter().any(|Assignment { columns, value, .. }| {
        let is_own = |column: &crate::sql::ast::Name| reads_column(value.span, &column.folded);
        is_clock(value, reads) || (is_arithmetic(value) && columns.iter().any(is_own))
    })
}

fn is_clock(value: &Expr, reads: &Reads) -> bool {
    let value = value.without_parentheses();
    let is_now =
        reads.functions.iter().any(|call| call.span.start == value.span.start && call.function.name == "now");
    is_now || matches!(value.kind, ExprKind::Clock)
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
    use crate::base::Dialect;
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
            "DELETE FROM t",
        ] {
            assert!(!first_never_settles(text), "{text}");
        }
    }
}
