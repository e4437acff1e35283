//! Splits SQL into tokens as each engine does. Storing and running a check needs no more than this,
//! so it works with whatever syntax an engine accepts, today or later.
//!
//! Each symbol but `::` is a token of its own. The grammar joins them into operators.

use std::borrow::Cow;

use super::ast::Span;
use crate::base::limits::SQL_DEPTH;
use crate::base::{Dialect, Error, Kind, Result};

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

/// The text of one token without its quotes, if it begins with one.
pub fn unquote(token: &str) -> Cow<'_, str> {
    match token.as_bytes() {
        [b'[', .., b']'] => token[1..token.len() - 1].into(),
        [first @ (b'"' | b'`' | b'\''), .., last] if first == last => {
            let (mark, inside) = (&token[..1], &token[1..token.len() - 1]);
            if inside.contains(mark) { inside.replace(&mark.repeat(2), mark).into() } else { inside.into() }
        }
        _ => token.into(),
    }
}

pub fn line_of(sql: &str, offset: usize) -> usize {
    sql[..offset].matches('\n').count() + 1
}

fn syntax(sql: &str, offset: usize, problem: &str) -> Error {
    Error::new(Kind::BadSql, format!("{problem} on line {}", line_of(sql, offset)))
}

/// All tokens but white space. Quotes are closed, and parentheses balance within the nesting limit.
pub fn tokens(dialect: Dialect, sql: &str) -> Result<Vec<Token<'_>>> {
    if let Some(offset) = sql.find('\0') {
        return Err(syntax(sql, offset, "a NUL character"));
    }
    let (mut tokens, mut open, mut start) = (Vec::new(), Vec::new(), 0);
    while start < sql.len() {
        let rest = &sql[start..];
        if matches!(rest.as_bytes()[0], b' ' | b'\t'..=b'\r') {
            start += 1;
            continue;
        }
        let (class, length) =
            next(dialect, rest).ok_or_else(|| syntax(sql, start, "an unclosed quote or comment"))?;
        let token = Token { class, text: &rest[..length], start };
        if token.is("(") {
            open.push(start);
            SQL_DEPTH.check(open.len(), "the SQL")?;
        } else if token.is(")") && open.pop().is_none() {
            return Err(syntax(sql, start, "an unmatched \")\""));
        }
        tokens.push(token);
        start += length;
    }
    open.pop().map_or(Ok(tokens), |offset| Err(syntax(sql, offset, "an unclosed \"(\"")))
}

/// [`tokens`] of SQL that a user wrote. To SQLite a lone carriage return ends no comment, so the lines
/// after it would be lost without a word, where Postgres would run them.
pub fn written(dialect: Dialect, sql: &str) -> Result<Vec<Token<'_>>> {
    let tokens = tokens(dialect, sql)?;
    match tokens.iter().find(|token| token.text.starts_with("--") && token.text.trim_end().contains('\r')) {
        Some(comment) => Err(syntax(sql, comment.start, "a comment runs on past a lone carriage return")
            .hint("Save the SQL with LF or CRLF line ends.")),
        None => Ok(tokens),
    }
}

/// The tokens that mean something: [`tokens`] without comments.
pub fn code(dialect: Dialect, sql: &str) -> Result<Vec<Token<'_>>> {
    let mut tokens = tokens(dialect, sql)?;
    tokens.retain(|token| token.class != Class::Comment);
    Ok(tokens)
}

fn in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// The class and length of the token that starts `rest`; `None` if it never ends.
fn next(dialect: Dialect, rest: &str) -> Option<(Class, usize)> {
    let bytes = rest.as_bytes();
    let postgres = dialect == Dialect::Postgres;
    let run = |from: usize, accept: &dyn Fn(u8) -> bool| {
        from + bytes[from..].iter().take_while(|b| accept(**b)).count()
    };
    Some(match *bytes {
        [b'-', b'-', ..] => (Class::Comment, run(2, &|b| b != b'\n' && !(postgres && b == b'\r'))),
        [b'/', b'*', ..] if postgres => (Class::Comment, nested_comment(bytes)?),
        [b'/', b'*', ..] => (Class::Comment, rest[2..].find("*/").map_or(rest.len(), |end| end + 4)),
        [b'\'', ..] => (Class::String, quoted(bytes, false)?),
        [b'e' | b'E', b'\'', ..] if postgres => (Class::String, 1 + quoted(&bytes[1..], true)?),
        [b'x' | b'X', b'\'', ..] => (Class::String, 1 + quoted(&bytes[1..], false)?),
        [b'"', ..] => (Class::Quoted, quoted(bytes, false)?),
        [b'`', ..] if !postgres => (Class::Quoted, quoted(bytes, false)?),
        [b'[', ..] if !postgres => (Class::Quoted, rest.find(']')? + 1),
        [b'$', b'0'..=b'9', ..] => (Class::Parameter, run(1, &in_name)),
        [b'$', ..] if postgres => match run(1, &|b| in_name(b) && b != b'$') {
            end if bytes.get(end) == Some(&b'$') => {
                let tag = &rest[..=end];
                (Class::String, rest[tag.len()..].find(tag)? + 2 * tag.len())
            }
            end => (Class::Parameter, end),
        },
        [b':', b':', ..] => (Class::Symbol, 2),
        [b'?', ..] if !postgres => (Class::Parameter, run(1, &|b| b.is_ascii_digit())),
        [b':' | b'@' | b'$', second, ..] if !postgres && in_name(second) => {
            (Class::Parameter, run(1, &in_name))
        }
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            match run(1, &|b| b.is_ascii_alphanumeric() || b == b'.' || b == b'_') {
                end if matches!(bytes[end - 1..], [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..])
                    && !rest.starts_with("0x") =>
                {
                    (Class::Number, run(end + 1, &|b| b.is_ascii_digit()))
                }
                end => (Class::Number, end),
            }
        }
        [first, ..] if in_name(first) => (Class::Word, run(1, &in_name)),
        _ => (Class::Symbol, 1),
    })
}

/// The length of a quoted token, in which a doubled quote stands for one.
fn quoted(bytes: &[u8], backslashes: bool) -> Option<usize> {
    let mut at = 1;
    loop {
        match *bytes.get(at)? {
            b'\\' if backslashes => at += 2,
            byte if byte != bytes[0] => at += 1,
            _ if bytes.get(at + 1) == Some(&bytes[0]) => at += 2,
            _ => return Some(at + 1),
        }
    }
}

fn nested_comment(bytes: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        (at, depth) = match bytes.get(at..at + 2)? {
            b"/*" => (at + 2, depth + 1),
            b"*/" => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    Some(at)
}

// SHIM
pub fn relation(dialect: Dialect, text: &str) -> Result<super::Relation> {
    super::Relation::read(dialect, text)
}
