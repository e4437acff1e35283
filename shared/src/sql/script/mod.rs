//! Splits a script into statements, as the engine's own client would. It needs only tokens, so a
//! statement that the grammar doesn't know still ends where it should.

mod file;
mod markers;

pub use file::{PassedOver, ScriptFile, split_file};

use super::ast::Span;
use super::lexer::{Class, Scanner, Token};
use crate::base::limits::STATEMENTS;
use crate::base::{Dialect, Result};

/// One statement, with the comments that belong to it.
#[derive(Debug, Default)]
pub struct Piece {
    /// From its first word to its last, without the semicolon. `None` if there are only comments.
    pub code: Option<Span>,
    /// The line on which its code begins, or else its first comment.
    pub line: usize,
    /// Each with its marks. These stand between the last semicolon and its first word.
    pub comments_above: Vec<Span>,
    pub comments_inside: Vec<Span>,
    /// The lines that follow a COPY, up to its `\.`. Only [`split_file`] finds them.
    pub data: Option<Span>,
}

impl Piece {
    fn unless_empty(self) -> Option<Self> {
        if self.code.is_none() && self.comments_above.is_empty() { None } else { Some(self) }
    }
}

/// A semicolon in a trigger's or a function's body ends no statement.
pub fn split(dialect: Dialect, script: &str) -> Result<Vec<Piece>> {
    let mut splitter = Splitter::default();
    for token in Scanner::written(dialect, script) {
        splitter.take(token?)?;
    }
    splitter.finish(script)
}

#[derive(Default)]
struct Splitter<'a> {
    pieces: Vec<Piece>,
    piece: Piece,
    nesting: Nesting<'a>,
}

impl<'a> Splitter<'a> {
    /// Returns whether the token is a semicolon that ends a statement.
    fn take(&mut self, token: Token<'a>) -> Result<bool> {
        match (token.class, &mut self.piece.code) {
            (Class::Comment, None) => self.piece.comments_above.push(token.span()),
            (Class::Comment, Some(_)) => self.piece.comments_inside.push(token.span()),
            _ if self.nesting.is_ended_by(token) => return self.end_piece().map(|()| true),
            (_, code) => code.get_or_insert(token.span()).end = token.end(),
        }
        Ok(false)
    }

    fn end_piece(&mut self) -> Result<()> {
        self.pieces.extend(std::mem::take(&mut self.piece).unless_empty());
        self.nesting = Nesting::default();
        STATEMENTS.check(self.pieces.len(), "the script")
    }

    fn has_begun(&self) -> bool {
        self.piece.code.is_some()
    }

    /// Whether the next token is in parentheses, or in the body of a trigger or a function.
    fn is_nested(&self) -> bool {
        self.nesting.parentheses > 0 || self.nesting.in_body
    }

    /// Whether `next` is the STDIN of `COPY … FROM STDIN`.
    fn is_source_of_copy(&self, next: Token) -> bool {
        let follows_from = || self.nesting.previous.is_some_and(|previous| previous.is("from"));
        self.nesting.is_copy && !self.is_nested() && next.is("stdin") && follows_from()
    }

    /// For the statement that has just ended.
    fn give_data(&mut self, data: Span) {
        if let Some(piece) = self.pieces.last_mut() {
            piece.data = Some(data);
        }
    }

    fn finish(mut self, script: &str) -> Result<Vec<Piece>> {
        self.end_piece()?;
        let mut line = 1;
        let mut counted = 0;
        for piece in &mut self.pieces {
            let start =
                piece.code.or(piece.comments_above.first().copied()).map_or(counted, |span| span.start);
            line += script[counted..start].matches('\n').count();
            counted = start;
            piece.line = line;
        }
        Ok(self.pieces)
    }
}

/// How far into its statement a token is.
#[derive(Default)]
struct Nesting<'a> {
    words_seen: usize,
    previous: Option<Token<'a>>,
    parentheses: usize,
    is_create: bool,
    is_copy: bool,
    is_trigger: bool,
    in_body: bool,
}

impl<'a> Nesting<'a> {
    /// Takes in the statement's next token, and returns whether that is the semicolon which ends it.
    fn is_ended_by(&mut self, token: Token<'a>) -> bool {
        let previous = self.previous.replace(token);
        let follows = |word: &str| previous.is_some_and(|previous| previous.is(word));
        self.words_seen += 1;
        self.is_create |= self.words_seen == 1 && token.is("create");
        self.is_copy |= self.words_seen == 1 && token.is("copy");
        self.is_trigger |= self.words_seen <= 3 && token.is("trigger");
        if token.is("(") {
            self.parentheses += 1;
        } else if token.is(")") {
            self.parentheses = self.parentheses.saturating_sub(1);
        }
        if self.parentheses > 0 {
            return false;
        }
        let opens_a_trigger = self.is_trigger && token.is("begin") && !follows(".");
        if self.is_create && (opens_a_trigger || (token.is("atomic") && follows("begin"))) {
            self.in_body = true;
        } else if token.is("end") && (follows(";") || follows("atomic")) {
            self.in_body = false;
        }
        token.is(";") && !self.in_body
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn statements(dialect: Dialect, script: &str) -> Vec<&str> {
        split(dialect, script).unwrap().iter().filter_map(|piece| Some(piece.code?.text(script))).collect()
    }

    #[test]
    fn a_semicolon_in_a_body_or_a_string_ends_nothing() {
        let trigger =
            "CREATE TEMP TRIGGER t AFTER INSERT ON a BEGIN SELECT CASE WHEN 1 THEN ';' END; SELECT 2; END";
        assert_eq!(statements(Dialect::Sqlite, &format!("{trigger}; ;SELECT 3")), [trigger, "SELECT 3"]);
        let function = "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 1; SELECT 2; END";
        assert_eq!(
            statements(Dialect::Postgres, &format!("{function}; DO $$ ; $$")),
            [function, "DO $$ ; $$"]
        );
    }

    #[test]
    fn a_statement_has_its_line_and_its_comments() {
        let script = "SELECT 1;\n-- above\nSELECT /* inside */ 2;\n-- alone";
        let pieces = split(Dialect::Sqlite, script).unwrap();
        assert_eq!(pieces.iter().map(|piece| piece.line).collect::<Vec<_>>(), [1, 3, 4]);
        assert_eq!(pieces[1].comments_above[0].text(script), "-- above");
        assert_eq!(pieces[1].comments_inside[0].text(script), "/* inside */");
        assert!(pieces[2].code.is_none());
    }
}
