//! Finds the parameters in a text. They are replaced before any grammar or engine reads it.

use super::ast::Span;
use super::lexer::{Class, Scanner, Token};
use crate::base::{Dialect, Result};

#[derive(Debug, PartialEq)]
pub struct Parameter<'a> {
    /// `:`, `$`, `@` or `?`.
    pub sigil: char,
    /// What follows the sigil.
    pub name: &'a str,
    pub span: Span,
    /// It stands in Postgres's square brackets, where `:name` can also be the end of a slice.
    pub may_be_a_slice: bool,
}

/// In a Postgres CREATE, `$1` belongs to the function that it defines, and so is left out.
pub fn find(dialect: Dialect, sql: &str) -> Result<Vec<Parameter<'_>>> {
    let mut tokens = Scanner::new(dialect, sql).without_comments();
    let mut next = tokens.next().transpose()?;
    let mut parameters = Vec::new();
    let mut brackets = 0_usize;
    let is_definition = dialect == Dialect::Postgres && next.is_some_and(|first| first.is("create"));
    while let Some(token) = next {
        next = tokens.next().transpose()?;
        if token.is("[") {
            brackets += 1;
        } else if token.is("]") {
            brackets = brackets.saturating_sub(1);
        }
        if is_definition && token.class == Class::Parameter {
            continue;
        }
        let Some(end) = parameter_end(&token, next.as_ref()) else { continue };
        parameters.push(Parameter {
            sigil: char::from(token.text.as_bytes()[0]),
            name: &sql[token.start + 1..end],
            span: Span { start: token.start, end },
            may_be_a_slice: brackets > 0 && token.is(":"),
        });
    }
    Ok(parameters)
}

/// Where the parameter ends that `token` begins, if it begins one.
fn parameter_end(token: &Token, next: Option<&Token>) -> Option<usize> {
    if token.class == Class::Parameter {
        return Some(token.end());
    }
    // Postgres has no `:name` of its own, so the lexer gives that as two tokens.
    let is_its_name = |next: &&Token| next.class == Class::Word && next.start == token.end();
    if token.is(":") { next.filter(is_its_name).map(Token::end) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(dialect: Dialect, sql: &str) -> Vec<&str> {
        find(dialect, sql).unwrap().iter().map(|parameter| parameter.name).collect()
    }

    #[test]
    fn strings_comments_and_casts_hold_no_parameter() {
        assert_eq!(names(Dialect::Postgres, "SELECT :a, $1, b::text, ':c' -- :d"), ["a", "1"]);
        assert_eq!(names(Dialect::Sqlite, "SELECT :a, @b, $c, ?4, [:e]"), ["a", "b", "c", "4"]);
    }

    #[test]
    fn a_function_keeps_its_own_parameters() {
        assert_eq!(names(Dialect::Postgres, "CREATE FUNCTION f(int) RETURNS int RETURN $1 + :a"), ["a"]);
    }

    #[test]
    fn the_end_of_a_slice_is_told_apart() {
        let found = find(Dialect::Postgres, "SELECT a[1:n], :m").unwrap();
        assert!(found[0].may_be_a_slice);
        assert!(!found[1].may_be_a_slice);
    }
}
