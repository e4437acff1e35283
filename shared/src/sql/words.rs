//! A text as its plain words, for comparing what no tree describes.

use super::Rewriter;
use super::ast::Span;
use super::lexer::{self, Class, Token};
use super::write::quote_portably;
use crate::base::{Dialect, Result};

/// The text without what can't matter: spacing, comments, and the quotes and case of names.
/// Canonical forms hold it, so it must never change.
pub fn normalized(dialect: Dialect, sql: &str) -> Result<String> {
    Ok(normalized_tokens(dialect, &lexer::code(dialect, sql)?))
}

/// Visits each token but comments, with bare words in lower case. Unlike [`normalized`] it takes a text
/// of any length. One that isn't all SQL, such as a COPY with its data, is visited whole.
/// Records of migrations hold digests of this, so it must never change.
pub fn for_each_significant(dialect: Dialect, sql: &str, visit: &mut dyn FnMut(&str)) {
    let tokens = || lexer::Scanner::new(dialect, sql).without_comments();
    let is_copy = tokens().next().is_some_and(|first| first.is_ok_and(|first| first.is("copy")));
    if is_copy || tokens().any(|token| token.is_err()) {
        return visit(sql);
    }
    for token in tokens().flatten() {
        match token.class {
            Class::Word => visit(&token.text.to_ascii_lowercase()),
            _ => visit(token.text),
        }
    }
}

fn is_plain(name: &str) -> bool {
    name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
}

fn normalized_tokens(dialect: Dialect, tokens: &[Token]) -> String {
    let word = |token: &Token| match token.name(dialect) {
        // To SQLite this may be a string.
        Some(name) if token.text.starts_with('"') && token.unquoted() != name => token.text.into(),
        Some(name) if is_plain(&name) => name,
        Some(name) => quote_portably(&name),
        None => token.text.into(),
    };
    tokens.iter().map(word).collect::<Vec<_>>().join(" ")
}

/// Postgres's SQL out of its [`normalized`] words, which have a space inside `<>` and after the B of `B'1'`.
pub fn rejoined(words: &str) -> Result<String> {
    let is_operator = |token: &Token| token.class == Class::Symbol && "+-*/<>=~!@#%^&|?".contains(token.text);
    let tokens = lexer::code(Dialect::Postgres, words)?;
    let mut sql = String::new();
    for (index, token) in tokens.iter().enumerate() {
        let is_joined = tokens[..index].last().is_none_or(|before| {
            let starts_a_comment = matches!((before.text, token.text), ("-", "-") | ("/", "*"));
            (is_operator(before) && is_operator(token) && !starts_a_comment)
                || (before.is("b") && token.class == Class::String)
        });
        if !is_joined {
            sql.push(' ');
        }
        sql += token.text;
    }
    Ok(sql)
}

/// The text with each name cut as Postgres cuts a long one.
pub fn with_short_names(sql: &str) -> Result<String> {
    let mut rewriter = Rewriter::new(sql);
    for token in lexer::code(Dialect::Postgres, sql)? {
        if let Some(name) = token.name(Dialect::Postgres)
            && name.len() > lexer::POSTGRES_NAME_BYTES
        {
            let short = lexer::shortened(Dialect::Postgres, name);
            let needs_quotes = !is_plain(&short) || short.starts_with(|c: char| c.is_ascii_digit());
            rewriter.replace(token.span(), if needs_quotes { quote_portably(&short) } else { short });
        }
    }
    rewriter.finish()
}

/// What one of Postgres's `$$…$$` or `E'…'` strings holds. `None` for any other token, and for an escape
/// that gives a character by its number.
pub fn special_string(token: &str) -> Option<String> {
    if let Some(rest) = token.strip_prefix('$') {
        let (tag, rest) = rest.split_once('$')?;
        return rest.strip_suffix(&format!("${tag}$")).map(String::from);
    }
    let mut characters = token.strip_prefix(['e', 'E'])?.strip_prefix('\'')?.strip_suffix('\'')?.chars();
    let mut text = String::new();
    while let Some(character) = characters.next() {
        text.push(match character {
            '\'' => characters.next()?,
            '\\' => match characters.next()? {
                'b' => '\x08',
                'f' => '\x0c',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                '0'..='7' | 'x' | 'u' | 'U' | 'v' => return None,
                other => other,
            },
            other => other,
        });
    }
    Some(text)
}

/// Whether one of its strings means another text when Postgres's `standard_conforming_strings` is off.
pub fn has_backslash_in_plain_string(sql: &str) -> bool {
    let is_such = |token: Token| token.text.starts_with('\'') && token.text.contains('\\');
    sql.contains('\\') && lexer::Scanner::new(Dialect::Postgres, sql).flatten().any(is_such)
}

/// Each word or quoted name of the text, folded as the engine folds it, whatever it stands for.
pub fn names(dialect: Dialect, sql: &str) -> Result<Vec<String>> {
    Ok(lexer::abridged(dialect, sql)?.iter().filter_map(|token| token.name(dialect)).collect())
}

/// Each word that can be a name, folded, and where it stands.
pub fn placed_names(dialect: Dialect, sql: &str) -> Result<Vec<(String, Span)>> {
    let placed = |token: &Token| Some((token.name(dialect)?, token.span()));
    Ok(lexer::code(dialect, sql)?.iter().filter_map(placed).collect())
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

/// Where a word stands by itself in a text, even inside a string or a comment.
pub fn places_of<'t>(text: &'t str, word: &'t str) -> impl Iterator<Item = usize> + 't {
    let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
    let starts = text.match_indices(word).map(|(start, _)| start);
    starts.filter(move |start| {
        !text[..*start].ends_with(is_in_word) && !text[start + word.len()..].starts_with(is_in_word)
    })
}

/// Whether the text has the name as a word, in any case, even inside a string or a body.
pub fn has_word(text: &str, name: &str) -> bool {
    !name.is_empty() && places_of(&text.to_lowercase(), &name.to_lowercase()).next().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_loses_its_quotes_but_not_its_brackets() {
        assert_eq!(sqlite_type("\"big\" [int][]").unwrap(), "big int []");
    }

    #[test]
    fn rejoined_symbols_never_start_a_comment() {
        assert_eq!(rejoined("a < > b '1' - - 1 / * 2").unwrap(), "a <> b'1' - - 1 / * 2");
    }

    #[test]
    fn a_special_string_is_read_or_left_alone() {
        assert_eq!(special_string("$a$it's$$$a$").unwrap(), "it's$$");
        assert_eq!(special_string(r"E'a\t''\'\\'").unwrap(), "a\t''\\");
        assert_eq!(special_string(r"E'\x41'"), None);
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

    #[test]
    fn a_name_is_found_in_a_body_but_not_in_a_longer_word() {
        assert!(has_word("DO $$ GRANT ALL ON V TO x $$", "v"));
        assert!(has_word(r#"TRUNCATE "order-items""#, "order-items"));
        assert!(!has_word("DO $$ REVOKE ALL ON v_2 FROM x $$", "v"));
    }
}
