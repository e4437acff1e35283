//! Finds where SQLite takes a "double-quoted" word for a string because no column has that name, and
//! tells a misspelt column from a string that was meant, as far as its place shows.

use std::collections::BTreeSet;
use std::ptr;

use super::ast::{BinaryOperator, Expr, ExprKind, InSet, Literal, Query, QueryBody, Quoting, Select, Span};
use super::resolve::{self, Origin, Parts, Schema};
use crate::base::Dialect;

/// Shorter words are one letter apart by chance.
const SHORTEST_SLIP: usize = 4;

#[derive(Debug, PartialEq)]
pub struct QuotedString {
    /// With its quotes.
    pub text: String,
    /// It stands where a constant makes no sense.
    pub is_a_typo: bool,
}

/// `query` was read from `sql`.
pub fn quoted_strings(sql: &str, query: &Query, schema: Schema) -> Vec<QuotedString> {
    let (reads, parts) = resolve::query_with_parts(Dialect::Sqlite, query, schema);
    let missing = reads.columns.iter().filter(|column| column.origin == Origin::Missing);
    let finder = Finder { missing: missing.map(|column| column.span).collect() };
    let expressions = || parts.expressions.iter().flat_map(|expr| expr.descendants());

    let mut typos = BTreeSet::new();
    for expr in expressions() {
        finder.add_typos_in(expr, &mut typos);
    }
    for expr in places_for_columns(&parts) {
        typos.extend(finder.word(expr).filter(Word::is_like_a_name).map(|word| word.span));
    }
    // Whoever puts strings in single quotes and names in double ones is likely to mean a name. But a view
    // may be by several hands, so the word must also be nearly a column's.
    let is_quoted_name = |expr: &Expr| double_quoted(expr).is_some() && finder.word(expr).is_none();
    let quotes_by_the_standard = !reads.strings.is_empty() && expressions().any(is_quoted_name);
    let relations: BTreeSet<_> = reads.relations.iter().map(|used| &used.relation).collect();
    let columns: BTreeSet<_> = relations.into_iter().filter_map(schema).flatten().collect();
    let is_nearly_a_column = |word: &Word| columns.iter().any(|column| word.is_a_slip_for(column));

    let mut found = Vec::new();
    for word in expressions().filter(|expr| matches!(expr.kind, ExprKind::Column(_))) {
        let Some(word) = finder.word(word) else { continue };
        let is_a_typo = typos.contains(&word.span) || (quotes_by_the_standard && is_nearly_a_column(&word));
        found.push(QuotedString { text: word.span.text(sql).into(), is_a_typo });
    }
    found
}

/// Each whole condition, each key to group by, and each result column that has no other name.
fn places_for_columns<'a>(parts: &Parts<'a>) -> Vec<&'a Expr> {
    let mut nameless: BTreeSet<_> =
        parts.later_operands.iter().map(|select| ptr::from_ref(*select)).collect();
    for expr in parts.expressions.iter().flat_map(|expr| expr.descendants()) {
        if let ExprKind::Exists(query) = &expr.kind
            && let QueryBody::Select(select) = &query.body
        {
            nameless.insert(ptr::from_ref::<Select>(select));
        }
    }
    let mut places = Vec::new();
    for &select in parts.selects.iter().filter(|select| select.from.is_some()) {
        places.extend(select.filter.iter().chain(&select.having).chain(&select.group_by));
        if !nameless.contains(&ptr::from_ref(select)) {
            places.extend(select.items.iter().filter(|item| item.alias.is_none()).map(|item| &item.expr));
        }
    }
    places
}

/// A name in double quotes.
struct Word<'a> {
    folded: &'a str,
    span: Span,
}

impl Word<'_> {
    /// To the date functions, `now` is the clock.
    fn is_like_a_name(&self) -> bool {
        self.folded.starts_with(|first: char| first.is_alphabetic() || first == '_') && self.folded != "now"
    }

    /// Whether one letter is missing, extra or wrong, or two have changed places.
    fn is_a_slip_for(&self, column: &str) -> bool {
        let are_long_enough = self.folded.len().min(column.len()) >= SHORTEST_SLIP;
        self.is_like_a_name() && are_long_enough && strsim::osa_distance(self.folded, column) == 1
    }
}

fn double_quoted(expr: &Expr) -> Option<Word<'_>> {
    match &expr.without_parentheses().kind {
        ExprKind::Column(path) if path.name.quoting == Quoting::Double => {
            Some(Word { folded: &path.name.folded, span: path.span() })
        }
        _ => None,
    }
}

struct Finder {
    /// Of the names that no column has.
    missing: BTreeSet<Span>,
}

impl Finder {
    /// If the expression is one that SQLite takes for a string.
    fn word<'a>(&self, expr: &'a Expr) -> Option<Word<'a>> {
        double_quoted(expr).filter(|word| self.missing.contains(&word.span))
    }

    fn add_typos_in(&self, expr: &Expr, typos: &mut BTreeSet<Span>) {
        let suspects = if is_a_test(expr) && self.is_constant(expr) {
            expr.descendants().collect()
        } else if takes_no_words(expr) {
            expr.children()
        } else {
            return;
        };
        let words = suspects.into_iter().filter_map(|suspect| self.word(suspect));
        typos.extend(words.filter(Word::is_like_a_name).map(|word| word.span));
    }

    fn is_constant(&self, expr: &Expr) -> bool {
        expr.descendants().all(|part| match &part.kind {
            ExprKind::Column(_) => self.word(part).is_some(),
            ExprKind::Subquery(_) | ExprKind::Exists(_) | ExprKind::Star(_) => false,
            ExprKind::In { set, .. } => matches!(**set, InSet::List(_)),
            _ => true,
        })
    }
}

/// `"stat" = 'bad'` is the same for every row, which nobody means.
fn is_a_test(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Binary { operator, .. } => *operator != BinaryOperator::Concatenate,
        ExprKind::Is { .. } | ExprKind::Between { .. } | ExprKind::In { .. } | ExprKind::Pattern { .. } => {
            true
        }
        _ => false,
    }
}

/// Nobody adds a word, puts a column before or after one, or takes its sum.
fn takes_no_words(expr: &Expr) -> bool {
    use BinaryOperator::*;
    match &expr.kind {
        ExprKind::Binary { operator, .. } => !matches!(operator, Equal | NotEqual | Concatenate | Other(_)),
        ExprKind::Unary { .. } | ExprKind::Logical { .. } | ExprKind::Cast { .. } => true,
        ExprKind::Call(call) => {
            let is_literal = |value: &Expr| matches!(value.kind, ExprKind::Literal(Literal::Number));
            let changes_case = matches!(call.name.name.folded.as_str(), "lower" | "upper");
            !changes_case && call.values().skip(1).all(is_literal)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::grammar;

    /// Each word, after `!` if it is a typo.
    fn found(sql: &str) -> String {
        let query = grammar::query(Dialect::Sqlite, sql).unwrap();
        let strings =
            quoted_strings(sql, &query, &|_| Some(vec!["id".into(), "status".into(), "parent".into()]));
        let shown =
            |found: &QuotedString| format!("{}{}", if found.is_a_typo { "!" } else { "" }, found.text);
        strings.iter().map(shown).collect::<Vec<_>>().join(" ").replace('"', "")
    }

    #[test]
    fn a_word_is_a_typo_where_a_constant_makes_no_sense() {
        for (sql, expected) in [
            (r#"SELECT id FROM t WHERE "stat" = 'bad'"#, "!stat"),
            (r#"SELECT id FROM t WHERE lower("stat") IN ('a', 'b')"#, "!stat"),
            (r#"SELECT id FROM t WHERE "gone at" IS NULL"#, "!gone at"),
            (r#"SELECT id FROM t WHERE id > "limt""#, "!limt"),
            (r#"SELECT id FROM t WHERE "actve""#, "!actve"),
            (r#"SELECT id, "stat" FROM t"#, "!stat"),
            (r#"SELECT sum("cnts") AS n FROM t GROUP BY "stat""#, "!cnts !stat"),
            (r#"SELECT id FROM t WHERE "id" = "parnt" AND "status" = 'bad'"#, "!parnt"),
            (
                r#"SELECT id FROM t WHERE "id" IN ("praent", "parend", "parents", 'a')"#,
                "!praent !parend !parents",
            ),
            (r#"SELECT id FROM t WHERE EXISTS (SELECT 1 FROM t WHERE "stat" LIKE 'b%')"#, "!stat"),
        ] {
            assert_eq!(found(sql), expected, "{sql}");
        }
    }

    #[test]
    fn a_word_may_be_meant_where_a_string_makes_sense() {
        for (sql, expected) in [
            (r#"SELECT "id" FROM t WHERE "status" = 'bad' ORDER BY "rowid""#, ""),
            (r#"SELECT id FROM t WHERE status = "bad" OR status IN ("a", "b")"#, "bad a b"),
            (r#"SELECT "id" FROM t WHERE "status" IN ('new', "bad", "is", "partner")"#, "bad is partner"),
            (r#"SELECT id FROM t WHERE status = "parents""#, "parents"),
            (r#"SELECT upper("eur") AS unit FROM t WHERE status = lower("bad")"#, "eur bad"),
            (r#"SELECT "a" AS kind FROM t UNION ALL SELECT "b" FROM t"#, "a b"),
            (r#"SELECT coalesce(status, "none") || "x" AS s FROM t"#, "none x"),
            (r#"SELECT CASE WHEN id THEN "yes" ELSE "no" END FROM t"#, "yes no"),
            (r#"SELECT id FROM t WHERE status > date("now") OR status < "2020-01-01""#, "now 2020-01-01"),
            (r#"SELECT id FROM t WHERE EXISTS (SELECT "x" FROM t)"#, "x"),
            (r#"SELECT column1 FROM (VALUES ("a"))"#, "a"),
        ] {
            assert_eq!(found(sql), expected, "{sql}");
        }
    }
}
