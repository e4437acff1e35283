//! Telling the tables whose rows an INSERT copies from those in which it only looks something up.
//!
//! In `old JOIN names`, no row of `names` goes anywhere without one of `old`. In `old UNION names`, each does.

use crate::sql::ast::{Change, FromItem, FromKind, JoinKind, QueryBody, Span, Write};

/// Whether rows of the relation that is named at `place` could go in, if those named at `lost` had none.
pub fn is_copied(write: &Write, place: Span, lost: &[Span]) -> bool {
    let Change::Insert(insert) = &write.change else { return false };
    let mut pending: Vec<_> = insert.source.iter().map(|query| &query.body).collect();
    let mut gives_rows = false;
    while let Some(body) = pending.pop() {
        match body {
            QueryBody::SetOperation { operands, .. } => pending.extend(operands),
            QueryBody::Parenthesized(query) => pending.push(&query.body),
            QueryBody::Select(select) if select.from.as_ref().is_some_and(|from| is_empty(from, lost)) => {
                if select.span.contains(place) {
                    return false;
                }
            }
            _ => gives_rows = true,
        }
    }
    gives_rows
}

/// Whether it surely has no row, if the relations that are named at `lost` have none.
fn is_empty(item: &FromItem, lost: &[Span]) -> bool {
    let mut pending = vec![item];
    while let Some(item) = pending.pop() {
        match &item.kind {
            FromKind::Table { name, .. } if lost.iter().any(|span| span.contains(name.name.span)) => {
                return true;
            }
            FromKind::Parenthesized(inner) => pending.push(inner),
            FromKind::Subquery(query) => {
                if let QueryBody::Select(select) = &query.body {
                    pending.extend(&select.from);
                }
            }
            FromKind::Join(join) => match join.kind {
                JoinKind::Comma | JoinKind::Cross | JoinKind::Inner => {
                    pending.extend([&join.left, &join.right])
                }
                JoinKind::Left => pending.push(&join.left),
                JoinKind::Right => pending.push(&join.right),
                JoinKind::Full => {}
            },
            FromKind::Table { .. } | FromKind::Functions { .. } => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Dialect;
    use crate::migrate::action::WriteTree;

    #[test]
    fn a_table_is_copied_unless_each_of_its_rows_needs_one_that_is_lost() {
        for (query, expected) in [
            ("SELECT a FROM old UNION SELECT a FROM kept", true),
            ("SELECT a FROM kept LEFT JOIN old USING (a)", true),
            ("SELECT a FROM kept WHERE a NOT IN (SELECT a FROM old)", true),
            ("SELECT a FROM old LEFT JOIN kept USING (a)", false),
            ("SELECT a FROM kept, old UNION SELECT 1", false),
            ("WITH c AS (SELECT a FROM kept) SELECT a FROM c JOIN old USING (a)", false),
        ] {
            let sql = format!("INSERT INTO t {query}");
            let span =
                |name: &str| sql.find(name).map(|start| Span { start, end: start + name.len() }).unwrap();
            let write = WriteTree(None).get(Dialect::Postgres, &sql).unwrap();
            assert_eq!(is_copied(&write, span("kept"), &[span("old")]), expected, "{query}");
        }
    }
}
