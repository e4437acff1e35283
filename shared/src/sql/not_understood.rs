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

/// A position in a text, as people count it.
#[derive(Clone, Copy)]
pub struct Place {
    offset: usize,
    line: usize,
    column: usize,
}

impl Place {
    pub const START: Self = Self { offset: 0, line: 1, column: 1 };

    pub fn moved_to(self, source: &str, offset: usize) -> Self {
        let mut place = if offset < self.offset { Self::START } else { self };
        for character in source[place.offset..offset].chars() {
            if character == '\n' {
                place.line += 1;
                place.column = 1;
            } else {
                place.column += 1;
            }
        }
        Self { offset, ..place }
    }

    pub fn with(self, cause: Cause) -> NotUnderstood {
        NotUnderstood { line: self.line, column: self.column, cause }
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
