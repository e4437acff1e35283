//! Splits SQL into tokens as each engine does. Storing and running a check needs no more than this,
//! so it works with whatever syntax an engine accepts, today or later.
//!
//! Each symbol but `::` is a token of its own. The grammar joins them into operators.

pub mod abridge;
mod scan;
pub mod unicode;

use std::borrow::Cow;

use super::ast::Span;
use crate::base::limits::{SQL_DEPTH, SQL_TOKENS};
use crate::base::{Dialect, Error, Kind, Result};

pub const POSTGRES_NAME_BYTES: usize = 63;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A keyword or a bare name.
    Word,
    Quoted,
    String,
    Number,
    Parameter,
    Symbol,
    Comment,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub class: Class,
    pub text: &'a str,
    pub start: usize,
}

impl<'a> Token<'a> {
    /// Whether this is the given keyword or symbol.
    pub fn is(&self, text: &str) -> bool {
        matches!(self.class, Class::Word | Class::Symbol) && self.text.eq_ignore_ascii_case(text)
    }

    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn span(&self) -> Span {
        Span { start: self.start, end: self.end() }
    }

    /// The text without its quotes.
    pub fn unquoted(&self) -> Cow<'a, str> {
        unquote(self.text)
    }

    /// If this is an identifier, the name it stands for, folded as the engine folds it.
    pub fn name(&self, dialect: Dialect) -> Option<String> {
        match self.class {
            Class::Quoted if dialect == Dialect::Postgres => Some(self.unquoted().into_owned()),
            Class::Word | Class::Quoted => Some(self.unquoted().to_ascii_lowercase()),
            _ => None,
        }
    }
}

/// A name as the engine keeps it: Postgres cuts a long one short.
pub fn shortened(dialect: Dialect, mut name: String) -> String {
    if dialect == Dialect::Postgres {
        name.truncate(name.floor_char_boundary(POSTGRES_NAME_BYTES));
    }
    name
}

/// The text of one token without its quotes, if it begins with one.
pub fn unquote(token: &str) -> Cow<'_, str> {
    match token.as_bytes() {
        [b'[', .., b']'] => token[1..token.len() - 1].into(),
        [first @ (b'"' | b'`' | b'\''), .., last] if first == last => {
            let mark = &token[..1];
            let inside = &token[1..token.len() - 1];
            if inside.contains(mark) { inside.replace(&mark.repeat(2), mark).into() } else { inside.into() }
        }
        _ => token.into(),
    }
}

pub fn line_of(sql: &str, offset: usize) -> usize {
    sql[..offset].matches('\n').count() + 1
}

fn malformed(sql: &str, offset: usize, problem: &str) -> Error {
    Error::new(Kind::BadSql, format!("{problem} on line {}", line_of(sql, offset)))
}

/// Gives all tokens but white space, one at a time. If it gives no error, quotes are closed, and
/// parentheses balance within the nesting limit.
pub struct Scanner<'a> {
    dialect: Dialect,
    sql: &'a str,
    /// `None` before the first token.
    position: Option<usize>,
    open_parentheses: Vec<usize>,
    is_written: bool,
}

impl<'a> Scanner<'a> {
    pub fn new(dialect: Dialect, sql: &'a str) -> Self {
        Self { dialect, sql, position: None, open_parentheses: Vec::new(), is_written: false }
    }

    /// For SQL that a user wrote. To SQLite a lone carriage return ends no comment, so the lines after
    /// it would be lost without a word, where Postgres would run them.
    pub fn written(dialect: Dialect, sql: &'a str) -> Self {
        Self { is_written: true, ..Self::new(dialect, sql) }
    }

    pub fn without_comments(self) -> impl Iterator<Item = Result<Token<'a>>> {
        self.filter(|token| !matches!(token, Ok(Token { class: Class::Comment, .. })))
    }

    /// Passes over a text that is not SQL. Call it after the first token.
    pub fn skip_to(&mut self, offset: usize) {
        self.position = Some(offset);
    }

    fn scan(&mut self) -> Result<Option<Token<'a>>> {
        let sql = self.sql;
        if self.position.is_none()
            && let Some(offset) = sql.find('\0')
        {
            return Err(malformed(sql, offset, "a NUL character"));
        }
        let mut start = self.position.unwrap_or(0);
        while start < sql.len() && scan::is_space(sql.as_bytes()[start]) {
            start += 1;
        }
        if start == sql.len() {
            return match self.open_parentheses.pop() {
                Some(offset) => Err(malformed(sql, offset, "an unclosed \"(\"")),
                None => Ok(None),
            };
        }
        let Some((class, length)) = scan::first_token(self.dialect, &sql[start..]) else {
            return Err(malformed(sql, start, "an unclosed quote or comment"));
        };
        let text = &sql[start..start + length];
        match (class, text.as_bytes()) {
            (Class::Symbol, [b'(']) => {
                self.open_parentheses.push(start);
                SQL_DEPTH.check(self.open_parentheses.len(), "the SQL")?;
            }
            (Class::Symbol, [b')']) if self.open_parentheses.pop().is_none() => {
                return Err(malformed(sql, start, "an unmatched \")\""));
            }
            (Class::Comment, [b'-', ..]) if self.is_written && text.trim_end().contains('\r') => {
                return Err(malformed(sql, start, "a comment runs on past a lone carriage return")
                    .hint("Save the SQL with LF or CRLF line ends."));
            }
            _ => {}
        }
        self.position = Some(start + length);
        Ok(Some(Token { class, text, start }))
    }
}

impl<'a> Iterator for Scanner<'a> {
    type Item = Result<Token<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        let token = self.scan();
        if token.is_err() {
            self.position = Some(self.sql.len());
            self.open_parentheses.clear();
        }
        token.transpose()
    }
}

/// Whether a string, a quoted name or a comment begins before `offset`, and is closed after it.
/// The text need not be well formed.
pub fn is_inside_a_token(dialect: Dialect, text: &str, offset: usize) -> bool {
    let mut end = 0;
    while end < offset {
        match scan::first_token(dialect, &text[end..]) {
            Some((_, length)) => end += length,
            None => return false,
        }
    }
    end > offset
}

/// All that a [`Scanner`] gives.
pub fn tokens(dialect: Dialect, sql: &str) -> Result<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    for token in Scanner::new(dialect, sql) {
        tokens.push(token?);
        SQL_TOKENS.check(tokens.len(), "the SQL")?;
    }
    Ok(tokens)
}

/// [`code`], without the middles of lists of constants; see [`abridge`].
pub fn abridged(dialect: Dialect, sql: &str) -> Result<Vec<Token<'_>>> {
    abridge::abridged(Scanner::new(dialect, sql))
}

/// The tokens that mean something: [`tokens`] without comments.
pub fn code(dialect: Dialect, sql: &str) -> Result<Vec<Token<'_>>> {
    let mut tokens = tokens(dialect, sql)?;
    tokens.retain(|token| token.class != Class::Comment);
    Ok(tokens)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Dialect::{Postgres, Sqlite};

    fn texts(dialect: Dialect, sql: &str) -> Vec<&str> {
        code(dialect, sql).unwrap().iter().map(|token| token.text).collect()
    }

    #[test]
    fn only_postgres_nests_comments() {
        let sql = "/* a /* b */ c */ d";
        assert_eq!(texts(Sqlite, sql), ["c", "*", "/", "d"]);
        assert_eq!(texts(Postgres, sql), ["d"]);
    }

    #[test]
    fn brackets_quote_a_name_only_on_sqlite() {
        assert_eq!(texts(Sqlite, "a[b c]"), ["a", "[b c]"]);
        assert_eq!(texts(Postgres, "a[b c]"), ["a", "[", "b", "c", "]"]);
    }

    #[test]
    fn a_postgres_string_ends_at_its_own_kind_of_quote() {
        assert_eq!(texts(Postgres, r"E'a\'' 'b\' $x$ $$ ' $x$"), [r"E'a\''", r"'b\'", "$x$ $$ ' $x$"]);
    }

    #[test]
    fn only_an_exponent_takes_a_sign() {
        assert_eq!(texts(Sqlite, "1e-3-.5 0x1e-3"), ["1e-3", "-", ".5", "0x1e", "-", "3"]);
        assert_eq!(texts(Sqlite, "0X1E+3"), ["0X1E", "+", "3"]);
    }

    #[test]
    fn a_sqlite_parameter_may_have_a_tcl_namespace() {
        assert_eq!(texts(Sqlite, "$::a::b + :c"), ["$::a::b", "+", ":c"]);
    }

    #[test]
    fn what_is_left_open_is_refused_with_its_line() {
        for sql in ["a\n'b", "a\n\"b", "a\n(b", "a\n)", "a\n/* b", "a\n$$ b", "a\n\0"] {
            let message = tokens(Postgres, sql).unwrap_err().message;
            assert!(message.ends_with("on line 2"), "{message}");
        }
    }
}
