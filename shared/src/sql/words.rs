//! A text as its plain words, for comparing what no tree describes.

use super::lexer::{self, Class, Token};
use super::write::quote_portably;
use crate::base::{Dialect, Result};

/// The text without what can't matter: spacing, comments, and the quotes and case of names.
/// Canonical forms hold it, so it must never change.
pub fn normalized(dialect: Dialect, sql: &str) -> Result<String> {
    Ok(normalized_tokens(dialect, &lexer::code(dialect, sql)?))
}

pub fn normalized_tokens(dialect: Dialect, tokens: &[Token]) -> String {
    let is_plain = |name: &str| name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    let word = |token: &Token| match token.name(dialect) {
        // To SQLite this may be a string.
        Some(name) if token.text.starts_with('"') && token.unquoted() != name => token.text.into(),
        Some(name) if is_plain(&name) => name,
        Some(name) => quote_portably(&name),
        None => token.text.into(),
    };
    tokens.iter().map(word).collect::<Vec<_>>().join(" ")
}

/// Each word or quoted name of the text, folded as the engine folds it, whatever it stands for.
pub fn names(dialect: Dialect, sql: &str) -> Result<Vec<String>> {
    Ok(lexer::code(dialect, sql)?.iter().filter_map(|token| token.name(dialect)).collect())
}

/// Each token of the text, without its quotes.
pub fn unquoted(dialect: Dialect, sql: &str) -> Result<Vec<String>> {
    Ok(lexer::code(dialect, sql)?.iter().map(|token| token.unquoted().into_owned()).collect())
}

/// One string or quoted name, without its quotes.
pub fn unquote(word: &str) -> String {
    lexer::unquote(word).into_owned()
}

/// The type that a SQLite column declares: its tokens without their quotes, and a space between each two.
pub fn sqlite_type(declared: &str) -> Result<String> {
    let tokens = lexer::code(Dialect::Sqlite, declared)?;
    // To SQLite the brackets of an array are an empty name in quotes.
    let words = tokens.iter().map(|token| if token.text == "[]" { "[]".into() } else { token.unquoted() });
    Ok(words.collect::<Vec<_>>().join(" "))
}

/// Each comment of the text, with its marks.
pub fn comments(dialect: Dialect, sql: &str) -> Result<Vec<&str>> {
    let tokens = lexer::tokens(dialect, sql)?;
    Ok(tokens.iter().filter(|token| token.class == Class::Comment).map(|token| token.text).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_loses_its_quotes_but_not_its_brackets() {
        assert_eq!(sqlite_type("\"big\" [int][]").unwrap(), "big int []");
    }

    #[test]
    fn a_string_holds_no_comment() {
        assert_eq!(comments(Dialect::Sqlite, "'-- a' /* b */ -- c").unwrap(), ["/* b */", "-- c"]);
    }

    #[test]
    fn only_what_could_be_a_string_keeps_its_case() {
        let sql = "SELECT  [A], `b c`, \"D\", 'E' -- f";
        assert_eq!(normalized(Dialect::Sqlite, sql).unwrap(), r#"select a , "b c" , "D" , 'E'"#);
    }
}
