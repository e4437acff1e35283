//! The parts of a Postgres query that EXPLAIN doesn't print: limits, lists of VALUES, windows, DISTINCT ON,
//! ONLY, and what is compared with a subquery. Each is reduced to words that are the same as written and as Postgres prints it.

use super::Rewriter;
use super::ast::Span;
use super::lexer::{self, Class, Token};
use crate::base::{Dialect, Result};

/// One of these ends a clause.
const CLAUSES: [&str; 10] =
    ["where", "group", "order", "limit", "offset", "fetch", "for", "union", "intersect", "except"];
/// One of these comes before the left side of a comparison.
const BEFORE_OPERAND: [&str; 12] =
    ["select", "where", "on", "having", "and", "or", "not", "when", "then", "else", "by", ","];
/// Postgres adds these or leaves them out.
const NOISE: [&str; 10] = ["(", ")", "as", "asc", "cast", "first", "next", "only", "row", "rows"];
/// The words after the first of a type's name, as Postgres prints them.
const IN_TYPE: [&str; 8] = ["precision", "varying", "with", "without", "time", "zone", "[", "]"];

/// Sorted, since Postgres has its own order for some clauses.
pub fn parts(sql: &str) -> Result<Vec<String>> {
    let tokens = lexer::code(Dialect::Postgres, sql)?;
    let mut parts = Vec::new();
    for (at, token) in tokens.iter().enumerate().filter(|(_, token)| token.class == Class::Word) {
        let after = &tokens[at + 1..];
        let is_next = |word: &str| after.first().is_some_and(|next| next.is(word));
        match token.text.to_ascii_lowercase().as_str() {
            "limit" | "fetch" => parts.push(format!("limit {}", words(clause(after), false))),
            word @ ("offset" | "values" | "window") => {
                parts.push(format!("{word} {}", words(clause(after), true)))
            }
            "over" => parts.push(format!("over {}", words(&after[..group_length(after)], true))),
            "distinct" if is_next("on") => {
                parts.push(format!("distinct on {}", words(&after[1..][..group_length(&after[1..])], true)));
            }
            "union" if is_next("all") => parts.push("union all".into()),
            "only" if !tokens[..at].last().is_some_and(|last| last.is("row") || last.is("rows")) => {
                parts.push(format!("only {}", words(relation_name(after), false)));
            }
            "for" if ["update", "share", "no", "key"].into_iter().any(is_next) => {
                parts.push(format!("for {}", after[0].text.to_ascii_lowercase()));
            }
            "in" | "any" | "some" | "all" if is_subquery(after) => {
                parts.push(format!("compared {}", words(left_side(&tokens[..=at]), true)));
            }
            _ => {}
        }
    }
    parts.sort();
    Ok(parts)
}

/// Each WHERE, ON and HAVING, in order. Two spellings of one condition may differ here.
pub fn conditions(sql: &str) -> Result<Vec<String>> {
    let tokens = lexer::code(Dialect::Postgres, sql)?;
    let begins_one = |at: &usize| ["where", "on", "having"].iter().any(|word| tokens[*at].is(word));
    let condition = |at: usize| {
        let words = words(clause(&tokens[at + 1..]), true).replace("! =", "< >");
        words.split_whitespace().filter_map(as_printed).collect::<Vec<_>>().join(" ")
    };
    Ok((0..tokens.len()).filter(begins_one).map(condition).collect())
}

/// What Postgres prints for a word of a condition. An IN list becomes `= ANY (ARRAY[…])`.
fn as_printed(word: &str) -> Option<&str> {
    match word {
        "any" | "array" | "[" | "]" | "inner" | "outer" => None,
        "in" => Some("="),
        "like" => Some("~~"),
        word => Some(word),
    }
}

/// The planner calls `current_setting` for its estimates, and that raises if the setting isn't there.
/// So each call with one argument gets a second. It is spelt apart from any that a user writes.
pub fn without_missing_settings(sql: &str) -> Result<String> {
    let tokens = lexer::code(Dialect::Postgres, sql)?;
    let mut rewriter = Rewriter::new(sql);
    for at in (0..tokens.len()).filter(|at| tokens[*at].is("current_setting")) {
        let call = &tokens[at + 1..][..group_length(&tokens[at + 1..])];
        if let [_, arguments @ .., close] = call
            && !arguments.iter().any(|token| token.is(","))
        {
            let place = Span { start: close.start, end: close.start };
            rewriter.replace(place, ", pg_catalog.pg_backend_pid() IS NOT NULL");
        }
    }
    rewriter.finish()
}

/// The one at the start, with its schema.
fn relation_name<'a>(tokens: &'a [Token<'a>]) -> &'a [Token<'a>] {
    let length = if tokens.get(1).is_some_and(|next| next.is(".")) { 3 } else { group_length(tokens) };
    tokens.get(..length).unwrap_or(tokens)
}

fn is_subquery(after: &[Token]) -> bool {
    let inner = after.iter().find(|token| !token.is("("));
    after.first().is_some_and(|next| next.is("("))
        && inner.is_some_and(|first| ["select", "with", "values", "table"].iter().any(|word| first.is(word)))
}

/// That of the parentheses at the start with all inside them, or else of one token.
fn group_length(tokens: &[Token]) -> usize {
    let mut depth = 0;
    for (at, token) in tokens.iter().enumerate() {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        if depth <= 0 {
            return at + 1;
        }
    }
    tokens.len()
}

fn clause<'a>(tokens: &'a [Token<'a>]) -> &'a [Token<'a>] {
    let ends = |token: &Token| token.is(")") || token.is(";") || CLAUSES.iter().any(|word| token.is(word));
    let mut length = 0;
    while tokens.get(length).is_some_and(|token| !ends(token)) {
        length += group_length(&tokens[length..]);
    }
    &tokens[..length]
}

/// `tokens` end with IN, ANY, SOME or ALL. Postgres prints `= ANY` as IN, and NOT IN with its NOT outside.
fn left_side<'a>(tokens: &'a [Token<'a>]) -> &'a [Token<'a>] {
    let operand = match tokens {
        [operand @ .., not, within] if not.is("not") && within.is("in") => operand,
        [operand @ .., equals, any] if equals.is("=") && (any.is("any") || any.is("some")) => operand,
        [operand @ .., within] if within.is("in") => operand,
        with_operator => with_operator,
    };
    let mut depth = 0;
    for (at, token) in operand.iter().enumerate().rev() {
        depth += i32::from(token.is(")")) - i32::from(token.is("("));
        if depth < 0 || (depth == 0 && BEFORE_OPERAND.iter().any(|word| token.is(word))) {
            return &operand[at + 1..];
        }
    }
    operand
}

/// Without qualifiers, casts and quotes. A frame's ROWS counts, and that of FETCH FIRST doesn't.
fn words(tokens: &[Token], keeps_rows: bool) -> String {
    let mut words = String::new();
    let mut rest = tokens;
    while let [token, after @ ..] = rest {
        rest = after;
        let is_frame = keeps_rows && token.is("rows") && !after.is_empty();
        if token.is("::") {
            rest = after_type(after);
        } else if token.class != Class::Number && after.first().is_some_and(|next| next.is(".")) {
            rest = &after[1..];
        } else if is_frame || !NOISE.iter().any(|word| token.is(word)) {
            words += &token.name(Dialect::Postgres).unwrap_or_else(|| token.unquoted().into());
            // A negative number is printed as a string.
            words += if token.is("-") { "" } else { " " };
        }
    }
    words
}

fn after_type<'a>(mut rest: &'a [Token<'a>]) -> &'a [Token<'a>] {
    rest = rest.get(1..).unwrap_or_default();
    loop {
        rest = match rest {
            [dot, _, after @ ..] if dot.is(".") => after,
            [open, ..] if open.is("(") => &rest[group_length(rest)..],
            [word, after @ ..] if IN_TYPE.iter().any(|own| word.is(own)) => after,
            _ => return rest,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_is_the_same_as_postgres_prints_it() {
        for (written, printed) in [
            ("SELECT a FROM t LIMIT 5 OFFSET 2", "SELECT t.a FROM t OFFSET 2 LIMIT 5;"),
            ("SELECT a FROM t FETCH FIRST 5 ROWS ONLY", "SELECT t.a FROM t LIMIT 5"),
            ("VALUES (-1, 'a'), (2, 'b')", "VALUES ('-1'::integer,'a'::character varying(3)), (2,'b'::text)"),
            (
                "SELECT rank() OVER (ORDER BY a ASC) FROM t",
                "SELECT rank() OVER (ORDER BY t.a) AS rank FROM t",
            ),
            (
                "SELECT 1 WHERE x AND v NOT IN (SELECT 1)",
                "SELECT 1 WHERE (x AND (NOT ((t.v)::text IN ( SELECT 1))))",
            ),
            ("SELECT a = ANY (SELECT 1)", "SELECT (t.a IN ( SELECT 1))"),
        ] {
            assert_eq!(parts(written).unwrap(), parts(printed).unwrap(), "{written}");
        }
    }

    #[test]
    fn each_edit_that_a_plan_hides_is_seen() {
        for (before, after) in [
            ("SELECT 1 LIMIT 5", "SELECT 1 LIMIT 6"),
            ("SELECT 1 LIMIT 5", "SELECT 1 OFFSET 5"),
            ("VALUES (1), (2)", "VALUES (1), (-2)"),
            ("SELECT sum(a) OVER (ROWS 1 PRECEDING)", "SELECT sum(a) OVER (RANGE 1 PRECEDING)"),
            ("SELECT a IN (SELECT 1)", "SELECT b IN (SELECT 1)"),
            ("SELECT a > ALL (SELECT 1)", "SELECT a > ANY (SELECT 1)"),
        ] {
            assert_ne!(parts(before).unwrap(), parts(after).unwrap(), "{after}");
        }
    }
}
