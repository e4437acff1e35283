//! Where canonical form 1 cuts a text, to respell the pieces between the cuts.
//!
//! The cuts are part of a stored format: users' declarations hold hashes of its output, so nothing
//! here may change. They go by words alone and claim nothing about meaning. Only the grammar says
//! whether a piece is an expression, and a piece that is none is kept word by word.

mod words;

use words::Words;

use super::Rewriter;
use super::ast::Span;
use super::lexer::{self, Class, Token};
use crate::base::{Dialect, Result};

const BEFORE_LIST: [&str; 6] = ["select distinct", "select", "group by", "order by", "partition by", "set"];
const BEFORE_RUN: [&str; 4] = ["where", "on", "having", "when"];
#[rustfmt::skip]
const AFTER_RUN: [&str; 29] = [
    ",", ";", "as", "from", "where", "group by", "having", "window", "order by", "limit", "union", "except",
    "intersect", "asc", "desc", "nulls", "join", "inner", "left join", "left outer", "right join", "right outer",
    "full", "cross", "natural", "begin", "execute", "for each", "on conflict",
];
/// Words that may be left out with no change of meaning.
const NOISE: [&str; 4] = ["as", "inner", "outer", "asc"];

const PHRASE_WORDS: [&str; 8] = ["from", "for", "in", "placing", "both", "leading", "trailing", "distinct"];
const PHRASE_FUNCTIONS: [&str; 5] = ["extract", "substring", "position", "overlay", "trim"];

#[derive(Debug, PartialEq)]
pub enum Cut<'a> {
    /// A keyword or a bare name in lower case, or a constant or a symbol as it was written.
    Word(String),
    /// A quoted name, folded as the engine folds it.
    Quoted(String),
    /// The inside of parentheses.
    Group(&'a str),
    /// Words that stand where an expression can.
    Run { text: &'a str, alias: Option<String> },
}

/// The pieces of a query, of a trigger's body or of any other clauses, without the default schema.
pub fn clauses<'a>(dialect: Dialect, sql: &'a str, default_schema: &str) -> Result<Vec<Cut<'a>>> {
    let tokens = lexer::code(dialect, sql)?;
    let mut words = Words::new(sql, &tokens);
    let mut pieces = Vec::new();
    let mut is_in_list = false;
    while let Some(token) = words.tokens.first() {
        let listing = if is_in_list && words.eat(",") { Some(",") } else { words.eat_any(&BEFORE_LIST) };
        if let Some(keyword) = listing.or_else(|| words.eat_any(&BEFORE_RUN)) {
            is_in_list = listing.is_some();
            pieces.push(Cut::Word(keyword.into()));
            pieces.push(run(dialect, words.until(&AFTER_RUN)));
        } else if let Some(inside) = words.group() {
            pieces.push(Cut::Group(inside));
        } else {
            words.take(1);
            if token.is("from") || token.is(";") {
                is_in_list = false;
            }
            match token.name(dialect) {
                _ if NOISE.iter().any(|noise| token.is(noise)) => {}
                Some(name) if name == default_schema && words.eat(".") => {}
                Some(name) if token.class == Class::Quoted => pieces.push(Cut::Quoted(name)),
                Some(name) => pieces.push(Cut::Word(name)),
                None => pieces.push(Cut::Word(token.text.into())),
            }
        }
    }
    Ok(pieces)
}

/// An alias needs no AS. It is set apart after a parenthesis or a lone word.
fn run<'a>(dialect: Dialect, mut words: Words<'a, '_>) -> Cut<'a> {
    let is_null_test = |token: &Token| token.is("isnull") || token.is("notnull");
    let alias = match words.tokens {
        [.., last] if is_null_test(last) => None,
        [.., before, last] if before.is(")") && !last.is("end") => last.name(dialect),
        [only, last] if only.class != Class::Symbol && !only.is("not") => last.name(dialect),
        _ => None,
    };
    let text = words.take(words.tokens.len() - usize::from(alias.is_some())).text();
    Cut::Run { text, alias }
}

#[derive(Debug, PartialEq)]
pub enum Arguments<'a> {
    /// What stands between the commas.
    List(Vec<&'a str>),
    /// SQL's own syntax, as in `TRIM(BOTH FROM a)` and `count(DISTINCT a)`.
    Phrase(Vec<Labelled<'a>>),
}

/// Keywords in capitals, and the text that they introduce.
#[derive(Debug, PartialEq)]
pub struct Labelled<'a> {
    pub keywords: String,
    pub text: &'a str,
}

/// Cuts up what stands inside the parentheses of a call.
pub fn arguments<'a>(dialect: Dialect, function: &str, sql: &'a str) -> Result<Arguments<'a>> {
    let tokens = lexer::code(dialect, sql)?;
    let mut words = Words::new(sql, &tokens);
    if words.at_any(&PHRASE_WORDS) || (PHRASE_FUNCTIONS.contains(&function) && words.has_any(&PHRASE_WORDS)) {
        let mut parts = Vec::new();
        while !words.tokens.is_empty() {
            let keywords: Vec<_> = std::iter::from_fn(|| words.eat_any(&PHRASE_WORDS)).collect();
            let text = words.until(&PHRASE_WORDS).text();
            parts.push(Labelled { keywords: keywords.join(" ").to_uppercase(), text });
        }
        return Ok(Arguments::Phrase(parts));
    }
    let mut items = Vec::new();
    while !words.tokens.is_empty() {
        items.push(words.until(&[","]).text());
        words.take(1);
    }
    Ok(Arguments::List(items))
}

/// The clauses after a call's arguments, each without its parentheses. `None` if one has none.
pub fn call_clauses(dialect: Dialect, sql: &str) -> Option<Vec<Labelled<'_>>> {
    let tokens = lexer::code(dialect, sql).ok()?;
    let mut words = Words::new(sql, &tokens);
    let mut clauses = Vec::new();
    while !words.tokens.is_empty() {
        let keywords = words.eat_any(&["filter", "over", "within group"])?.to_uppercase();
        clauses.push(Labelled { keywords, text: words.group()? });
    }
    Some(clauses)
}

#[derive(Debug, PartialEq)]
pub struct TypeName {
    /// Its schema, if it has one, and its first word.
    pub path: Vec<String>,
    /// Its further words, its size and its brackets.
    pub rest: String,
}

/// A type after Postgres's `::`. `None` for one that form 1 keeps as words, such as `interval day`.
pub fn type_name(sql: &str) -> Option<TypeName> {
    let tokens = lexer::code(Dialect::Postgres, sql).ok()?;
    let mut words = Words::new(sql, &tokens);
    let mut path = Vec::new();
    while path.is_empty() || words.eat(".") {
        path.push(words.take(1).tokens.first()?.name(Dialect::Postgres)?);
    }
    let mut rest = String::new();
    while !words.tokens.is_empty() {
        if words.at_any(&["(", "[ ]"]) {
            rest += words.take_unit().text();
        } else {
            rest.push(' ');
            rest += words.eat_any(&["varying", "precision", "with time zone", "without time zone"])?;
        }
    }
    Some(TypeName { path, rest })
}

/// A Postgres query without `qualifier.`, which stays only in subqueries and right after FROM.
pub fn without_qualifier(query: &str, qualifier: &str) -> Result<String> {
    let tokens = lexer::code(Dialect::Postgres, query)?;
    let mut words = Words::new(query, &tokens);
    let mut rewriter = Rewriter::new(query);
    let mut is_after_from = false;
    while let Some(token) = words.tokens.first() {
        if let [_, dot, ..] = words.tokens
            && dot.is(".")
            && !is_after_from
            && token.name(Dialect::Postgres).is_some_and(|name| name == qualifier)
        {
            rewriter.replace(Span { start: token.start, end: dot.end() }, "");
            words.take(2);
            continue;
        }
        is_after_from = token.is("from");
        if words.at_any(&["( select", "( with"]) {
            words.take_unit();
        } else {
            words.take(1);
        }
    }
    rewriter.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn word(text: &str) -> Cut<'_> {
        Cut::Word(text.into())
    }

    #[test]
    fn a_query_is_cut_into_runs_and_words() {
        let sql = "SELECT f(a, b) x, a IS DISTINCT FROM t.from FROM main.t AS [U], (SELECT 1)";
        let expected = [
            word("select"),
            Cut::Run { text: "f(a, b)", alias: Some("x".into()) },
            word(","),
            Cut::Run { text: "a IS DISTINCT FROM t.from", alias: None },
            word("from"),
            word("t"),
            Cut::Quoted("u".into()),
            word(","),
            Cut::Group("SELECT 1"),
        ];
        assert_eq!(clauses(Dialect::Sqlite, sql, "main").unwrap(), expected);
    }

    #[test]
    fn only_some_functions_have_keywords_between_their_arguments() {
        let cut = |function| arguments(Dialect::Postgres, function, "a IN (b, c)").unwrap();
        assert_eq!(cut("f"), Arguments::List(vec!["a IN (b, c)"]));
        let parts = vec![
            Labelled { keywords: "".into(), text: "a" },
            Labelled { keywords: "IN".into(), text: "(b, c)" },
        ];
        assert_eq!(cut("position"), Arguments::Phrase(parts));
    }

    #[test]
    fn a_named_window_is_no_clause_with_parentheses() {
        assert_eq!(call_clauses(Dialect::Sqlite, " FILTER (WHERE a) OVER ()").unwrap().len(), 2);
        assert_eq!(call_clauses(Dialect::Sqlite, " OVER w"), None);
    }

    #[test]
    fn a_type_keeps_its_size_and_brackets() {
        let expected = TypeName { path: vec!["character".into()], rest: " varying(3)[]".into() };
        assert_eq!(type_name("CHARACTER VARYING (3) []"), Some(expected));
        assert_eq!(type_name("interval day"), None);
    }

    #[test]
    fn a_subquery_keeps_its_qualifiers() {
        let bare = without_qualifier("SELECT t.a, (SELECT t.b) FROM t.t", "t").unwrap();
        assert_eq!(bare, "SELECT a, (SELECT t.b) FROM t.t");
    }
}
