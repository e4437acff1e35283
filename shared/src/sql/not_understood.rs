//! What the grammar answers when it doesn't know a form. That says nothing about whether the engine does.

use std::fmt;

use crate::base::limits::GRAMMAR_DEPTH;

pub type Understood<T> = Result<T, NotUnderstood>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NotUnderstood {
    /// Both count from 1, in the text that was read.
    pub line: usize,
    pub column: usize,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// `found` describes the token, and never quotes a string or a number, which may be private.
    Unexpected {
        expected: &'static str,
        found: String,
    },
    /// A kind of statement that the grammar doesn't have, by its first word in capitals.
    UnknownStatement(String),
    /// Another statement begins here, with no semicolon before it.
    RunsOn,
    TooDeep,
    /// The text can't even be split into tokens. The lexer's message has the place.
    Malformed(String),
}

impl NotUnderstood {
    pub(super) fn at(source: &str, offset: usize, cause: Cause) -> Self {
        let line_start = source[..offset].rfind('\n').map_or(0, |newline| newline + 1);
        let column = source[line_start..offset].chars().count() + 1;
        Self { line: super::lexer::line_of(source, offset), column, cause }
    }
}

impl fmt::Display for NotUnderstood {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            Cause::Malformed(message) => return f.write_str(message),
            Cause::Unexpected { expected, found } => write!(f, "expected {expected}, found {found}")?,
            Cause::UnknownStatement(verb) => write!(f, "canary doesn't read this kind of {verb} statement")?,
            Cause::RunsOn => f.write_str("another statement begins without a semicolon")?,
            Cause::TooDeep => write!(f, "it is nested past the limit of {GRAMMAR_DEPTH} levels")?,
        }
        write!(f, " at line {}, column {}", self.line, self.column)
    }
}
