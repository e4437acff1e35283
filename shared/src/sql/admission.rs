//! What a user's SQL must satisfy to be stored. These rules go by words alone, so that whether a pack
//! installs never depends on what the grammar knows. They must never refuse more than they do.

use std::collections::BTreeSet;

use super::lexer::{self, Class, Scanner, Token};
use crate::base::value::cut;
use crate::base::{Dialect, Error, Kind, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Parameters {
    Allowed,
    /// An unbound parameter is NULL on SQLite, so the query would find nothing and pass.
    Refused,
}

/// Refuses what is plainly not one query that only reads. The engines enforce that themselves; this
/// refuses early, with a better message, and without depending on the grammar.
pub fn refuse_unless_one_query(dialect: Dialect, sql: &str) -> Result<()> {
    read_only_tokens(dialect, sql, Parameters::Refused).map(drop)
}

/// Whether two queries differ only in spacing, comments and the letter case of words.
pub fn are_the_same_query(dialect: Dialect, first: &str, second: &str) -> Result<bool> {
    refuse_unless_one_query(dialect, first)?;
    refuse_unless_one_query(dialect, second)?;
    let words = |sql| Scanner::new(dialect, sql).without_comments().flatten().filter(|token| !token.is(";"));
    let are_alike = |a: Token, b: Token| a.text == b.text || (a.class == Class::Word && b.is(a.text));
    let mut others = words(second);
    Ok(words(first).all(|a| others.next().is_some_and(|b| are_alike(a, b))) && others.next().is_none())
}

/// The bare names that follow FROM or JOIN, in lower case, but for those that also stand before `AS (`.
/// It doesn't say what a query reads: it picks, among the relations that the grammar finds, those that
/// can be refused at once.
pub fn plain_names(dialect: Dialect, sql: &str) -> Result<BTreeSet<String>> {
    let tokens = lexer::abridged(dialect, sql)?;
    let mut names = BTreeSet::new();
    for [before, name] in tokens.array_windows() {
        if name.class == Class::Word && (before.is("from") || before.is("join")) {
            names.insert(name.text.to_ascii_lowercase());
        }
    }
    for [name, next, last] in tokens.array_windows() {
        if name.class == Class::Word && next.is("as") && last.is("(") {
            names.remove(&name.text.to_ascii_lowercase());
        }
    }
    Ok(names)
}

/// A user's condition in parentheses that it can't get out of, whether or not it is understood.
pub fn enclose_condition(dialect: Dialect, condition: &str) -> Result<String> {
    let enclosed = format!("({condition}\n)");
    let tokens = lexer::abridged(dialect, &enclosed)?;
    let mut depth = 0;
    for (position, token) in tokens.iter().enumerate() {
        if token.is("(") {
            depth += 1;
        } else if token.is(")") {
            depth -= 1;
        }
        if depth > 0 {
            continue;
        }
        if position > 1 && position == tokens.len() - 1 {
            return Ok(enclosed);
        }
        break;
    }
    Err(Error::input(format!("the condition {:?} is empty, or its parentheses don't match", cut(condition))))
}

/// Abridged. At least one token, and neither comments nor the closing semicolon.
pub(super) fn read_only_tokens(
    dialect: Dialect,
    sql: &str,
    parameters: Parameters,
) -> Result<Vec<Token<'_>>> {
    const ONLY_READS: &str = "only a query that reads is allowed";
    let mut tokens = lexer::abridge::abridged(Scanner::written(dialect, sql))?;
    while tokens.pop_if(|token| token.is(";")).is_some() {}
    let refuse = |kind, token: &Token, problem: &str| {
        let line = lexer::line_of(sql, token.start);
        Err(Error::new(kind, format!("{problem}, but line {line} has {:?}", token.text)))
    };
    let Some(first) = tokens.iter().find(|token| !token.is("(")) else {
        return Err(Error::new(Kind::BadSql, "the SQL is empty"));
    };
    if !["select", "with", "values", "table"].iter().any(|word| first.is(word)) {
        return refuse(Kind::WriteAttempt, first, ONLY_READS);
    }
    if let Some(semicolon) = tokens.iter().find(|token| token.is(";")) {
        return refuse(Kind::WriteAttempt, semicolon, "only one statement is allowed");
    }
    if let Some([_, keyword, _]) = tokens.array_windows().find(|three| marks_a_write(three)) {
        return refuse(Kind::WriteAttempt, keyword, ONLY_READS);
    }
    match tokens.iter().find(|token| token.class == Class::Parameter) {
        Some(parameter) if parameters == Parameters::Refused => {
            refuse(Kind::BadSql, parameter, "nothing is bound to a query")
        }
        _ => Ok(tokens),
    }
}

/// INTO is reserved on both engines, and marks INSERT, REPLACE, MERGE and SELECT INTO.
fn marks_a_write([before, token, after]: &[Token; 3]) -> bool {
    let is_into = token.is("into") && !before.is(".") && !before.is("as");
    is_into || ((before.is("(") || before.is(")")) && token.is("delete") && after.is("from"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_condition_cannot_leave_its_parentheses() {
        assert_eq!(enclose_condition(Dialect::Sqlite, "(a) = ')' -- b").unwrap(), "((a) = ')' -- b\n)");
        for condition in ["", "-- a", "a) OR (b", "(a"] {
            assert!(enclose_condition(Dialect::Sqlite, condition).is_err(), "{condition}");
        }
    }

    #[test]
    fn a_plain_name_may_follow_a_comment_and_is_never_in_quotes() {
        let sql = r#"WITH w AS (SELECT 1) SELECT FROM /* a */ T, 'join u' JOIN "v" JOIN w"#;
        assert_eq!(Vec::from_iter(plain_names(Dialect::Postgres, sql).unwrap()), ["t"]);
    }
}
