//! A position in a list of tokens, and the moves that every rule of the grammar is made of.

use std::cell::Cell;

use super::keywords;
use crate::base::Dialect;
use crate::base::limits::{GRAMMAR_DEPTH, need_room, recurse};
use crate::sql::ast::{Name, Path, Quoting, Span};
use crate::sql::lexer::{self, Class, POSTGRES_NAME_BYTES, Token};
use crate::sql::not_understood::Place;
use crate::sql::{Cause, NotUnderstood, Understood};

/// About what a tree takes, with what is resolved from it.
const BYTES_PER_TOKEN: usize = 128;

/// Why a rule stopped. It is cheap to make, since some rules are only tried.
#[derive(Clone, Copy)]
pub struct Stop {
    token: usize,
    pub reason: Reason,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    Expected(&'static str),
    UnknownStatement,
    RunsOn,
    TooDeep,
}

pub type Parsed<T> = Result<T, Stop>;

pub struct Parser<'a> {
    pub dialect: Dialect,
    /// SQLite's operators are taken too, and any word for a name.
    pub is_portable: bool,
    /// `*` is an operand, even in a subquery: it is what remains of `t.*` without its qualifier.
    pub takes_bare_star: bool,
    pub source: &'a str,
    tokens: Vec<Token<'a>>,
    /// For each `(`, the position of its `)`.
    closers: Vec<usize>,
    /// The position of the next token.
    pub position: usize,
    /// How deep in the tree the node that is being read will be, and how deep its lowest leaf.
    depth: usize,
    deepest: usize,
    /// Where the latest explanation pointed. Many parts may need one, and each counts lines from there.
    last_place: Cell<Place>,
}

impl<'a> Parser<'a> {
    /// Reads all of `source` by one rule.
    pub fn read<T>(dialect: Dialect, source: &'a str, rule: fn(&mut Self) -> Parsed<T>) -> Understood<T> {
        Self::new(dialect, source, lexer::code(dialect, source))?.read_all(rule)
    }

    /// The same, but the tree lacks the middles of lists of constants; see [`lexer::abridge`].
    pub fn read_abridged<T>(
        dialect: Dialect,
        source: &'a str,
        rule: fn(&mut Self) -> Parsed<T>,
    ) -> Understood<T> {
        Self::new(dialect, source, lexer::abridged(dialect, source))?.read_all(rule)
    }

    fn read_all<T>(self, rule: fn(&mut Self) -> Parsed<T>) -> Understood<T> {
        let mut parser = self;
        let result = recurse(|| rule(&mut parser));
        result.and_then(|tree| parser.expect_end().map(|()| tree)).map_err(|stop| parser.explain(stop))
    }

    fn new(
        dialect: Dialect,
        source: &'a str,
        tokens: crate::base::Result<Vec<Token<'a>>>,
    ) -> Understood<Self> {
        let tokens = tokens
            .and_then(|tokens| need_room(tokens.len() * BYTES_PER_TOKEN, "the SQL").map(|()| tokens))
            .map_err(|error| Place::START.with(Cause::Malformed(error.message)))?;
        let mut closers = vec![0; tokens.len()];
        let mut open = Vec::new();
        for (position, token) in tokens.iter().enumerate() {
            if token.is("(") {
                open.push(position);
            } else if token.is(")")
                && let Some(opener) = open.pop()
            {
                closers[opener] = position;
            }
        }
        let last_place = Cell::new(Place::START);
        Ok(Self {
            dialect,
            is_portable: false,
            takes_bare_star: false,
            last_place,
            source,
            tokens,
            closers,
            position: 0,
            depth: 0,
            deepest: 0,
        })
    }

    pub fn explain(&self, stop: Stop) -> NotUnderstood {
        let token = self.tokens.get(stop.token);
        let text =
            token.map_or("", |token| &token.text[..token.text.floor_char_boundary(POSTGRES_NAME_BYTES)]);
        let found = match token.map(|token| token.class) {
            None => "the end".into(),
            Some(Class::String) => "a string".into(),
            Some(Class::Number) => "a number".into(),
            Some(_) => format!("{text:?}"),
        };
        let is_word = token.is_some_and(|token| token.class == Class::Word);
        let cause = match stop.reason {
            Reason::Expected(expected) => Cause::Unexpected { expected, found },
            Reason::UnknownStatement if is_word => Cause::UnknownStatement(text.to_uppercase()),
            Reason::UnknownStatement => Cause::Unexpected { expected: "a statement", found },
            Reason::RunsOn => Cause::RunsOn,
            Reason::TooDeep => Cause::TooDeep,
        };
        let place =
            self.last_place.get().moved_to(self.source, token.map_or(self.source.len(), |token| token.start));
        self.last_place.set(place);
        place.with(cause)
    }

    pub fn is_sqlite(&self) -> bool {
        self.dialect == Dialect::Sqlite
    }

    pub fn is_postgres(&self) -> bool {
        self.dialect == Dialect::Postgres
    }

    pub fn stop<T>(&self, reason: Reason) -> Parsed<T> {
        Err(Stop { token: self.position, reason })
    }

    pub fn expected<T>(&self, what: &'static str) -> Parsed<T> {
        self.stop(Reason::Expected(what))
    }

    // Looking ahead.

    pub fn peek(&self, ahead: usize) -> Option<Token<'a>> {
        self.tokens.get(self.position + ahead).copied()
    }

    pub fn class(&self, ahead: usize) -> Option<Class> {
        self.peek(ahead).map(|token| token.class)
    }

    /// Whether these space-separated keywords or symbols come `ahead` tokens from here.
    pub fn at_offset(&self, ahead: usize, words: &str) -> bool {
        let mut rest = words.as_bytes();
        for token in self.tokens.get(self.position + ahead..).unwrap_or_default() {
            let Some((word, after)) = rest.split_at_checked(token.text.len()) else { return false };
            if !matches!(token.class, Class::Word | Class::Symbol)
                || !word.eq_ignore_ascii_case(token.text.as_bytes())
            {
                return false;
            }
            match after {
                [] => return true,
                [b' ', more @ ..] => rest = more,
                _ => return false,
            }
        }
        false
    }

    pub fn at(&self, words: &str) -> bool {
        self.at_offset(0, words)
    }

    pub fn at_any(&self, choices: &[&str]) -> bool {
        choices.iter().any(|words| self.at(words))
    }

    /// Whether the token `ahead` follows the one before it with nothing between.
    pub fn is_joined(&self, ahead: usize) -> bool {
        self.peek(ahead - 1).zip(self.peek(ahead)).is_some_and(|(first, second)| first.end() == second.start)
    }

    /// How far ahead the token after a group is, given how far ahead its `(` is.
    pub fn after_group(&self, opener: usize) -> usize {
        self.closers[self.position + opener] + 1 - self.position
    }

    pub fn at_statement_end(&self) -> bool {
        self.peek(0).is_none_or(|token| token.is(";"))
    }

    // Moving on.

    pub fn advance(&mut self, count: usize) {
        self.position = self.tokens.len().min(self.position + count);
    }

    pub fn eat(&mut self, words: &str) -> bool {
        let found = self.at(words);
        if found {
            self.advance(1 + words.bytes().filter(|byte| *byte == b' ').count());
        }
        found
    }

    pub fn eat_any(&mut self, choices: &[&str]) -> bool {
        choices.iter().any(|words| self.eat(words))
    }

    /// The first of `choices` whose keywords come next.
    pub fn eat_choice<T: Copy>(&mut self, choices: &[T], keywords: fn(T) -> &'static str) -> Option<T> {
        choices.iter().copied().find(|choice| self.eat(keywords(*choice)))
    }

    pub fn expect(&mut self, words: &'static str) -> Parsed<()> {
        if self.eat(words) { Ok(()) } else { self.expected(words) }
    }

    fn expect_end(&self) -> Parsed<()> {
        if self.peek(0).is_none() { Ok(()) } else { self.expected("the end") }
    }

    /// Passes over a group whose contents can't matter, and returns the span inside its parentheses.
    pub fn skip_group(&mut self) -> Parsed<Span> {
        if !self.at("(") {
            return self.expected("(");
        }
        let first = self.position + 1;
        self.advance(self.after_group(0) - 1);
        let inside = self.span_from(first);
        self.advance(1);
        Ok(inside)
    }

    /// From the token at `start` to the last one that was read. Empty if none was.
    pub fn span_from(&self, start: usize) -> Span {
        let end = self.position.checked_sub(1).map_or(0, |last| self.tokens[last].end());
        Span { start: if start < self.position { self.tokens[start].start } else { end }, end }
    }

    // Combining rules.

    /// Reads a node that will hang under another. Whatever walks or drops the tree relies on this bound.
    pub fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= GRAMMAR_DEPTH {
            return self.stop(Reason::TooDeep);
        }
        self.depth += 1;
        let beside = std::mem::replace(&mut self.deepest, self.depth);
        let result = recurse(|| rule(self));
        self.deepest = self.deepest.max(beside);
        self.depth -= 1;
        result
    }

    /// Notes that all which the innermost [`Self::nested`] has read gets a new parent, as the left
    /// operand of an operator does.
    pub fn push_down(&mut self) -> Parsed<()> {
        if self.deepest >= GRAMMAR_DEPTH {
            return self.stop(Reason::TooDeep);
        }
        self.deepest += 1;
        Ok(())
    }

    pub fn parenthesized<T>(&mut self, rule: fn(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.expect("(")?;
        let inside = rule(self)?;
        self.expect(")").map(|()| inside)
    }

    /// One or more, with commas between them.
    pub fn list<T>(&mut self, rule: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![rule(self)?];
        while self.eat(",") {
            items.push(rule(self)?);
        }
        items.shrink_to_fit();
        Ok(items)
    }

    /// What follows `keywords`, if they come next.
    pub fn clause<T>(&mut self, keywords: &str, rule: fn(&mut Self) -> Parsed<T>) -> Parsed<Option<T>> {
        if self.eat(keywords) { rule(self).map(Some) } else { Ok(None) }
    }

    /// The list that follows `keywords`; empty if they don't come next.
    pub fn list_clause<T>(&mut self, keywords: &str, rule: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        if self.eat(keywords) { self.list(rule) } else { Ok(Vec::new()) }
    }

    // Names.

    /// Whether the token `ahead` is a quoted name, or a word that `allows` lets be one.
    pub fn is_name(&self, ahead: usize, allows: fn(Dialect, &str) -> bool) -> bool {
        self.peek(ahead).is_some_and(|token| match token.class {
            Class::Word => self.is_portable || allows(self.dialect, token.text),
            Class::Quoted => true,
            Class::String => self.is_sqlite() && token.text.starts_with('\''),
            _ => false,
        })
    }

    pub fn at_name(&self) -> bool {
        self.is_name(0, keywords::can_be_a_name)
    }

    /// Postgres's `U&"…"` and `U&'…'`, which the lexer gives as three tokens.
    pub fn at_unicode_escapes(&self) -> bool {
        self.is_postgres()
            && self.at("u &")
            && self.is_joined(1)
            && self.is_joined(2)
            && self.peek(2).is_some_and(|token| token.text.starts_with(['"', '\'']))
    }

    pub fn name(&mut self) -> Parsed<Name> {
        if self.at_name() { self.label() } else { self.expected("a name") }
    }

    /// A name in a place where even a keyword is one.
    pub fn label(&mut self) -> Parsed<Name> {
        let Some(token) = self.peek(0).filter(|_| self.is_name(0, |_, _| true)) else {
            return self.expected("a name");
        };
        if self.at_unicode_escapes() {
            return self.expected("a name without Unicode escapes");
        }
        let quoting = match token.class {
            Class::Word => Quoting::Bare,
            _ if token.text.starts_with('"') => Quoting::Double,
            _ => Quoting::Other,
        };
        let mut folded = token.unquoted().into_owned();
        if self.is_sqlite() || quoting == Quoting::Bare {
            folded.make_ascii_lowercase();
        }
        self.advance(1);
        Ok(Name { folded: lexer::shortened(self.dialect, folded), quoting, span: token.span() })
    }

    /// A list of names in parentheses; empty if no parenthesis comes next.
    pub fn optional_names(&mut self) -> Parsed<Vec<Name>> {
        if self.at("(") { self.parenthesized(|parser| parser.list(Self::name)) } else { Ok(Vec::new()) }
    }

    pub fn path(&mut self) -> Parsed<Path> {
        let first = self.name()?;
        self.path_from(first)
    }

    /// Stops before a `.*`.
    pub fn path_from(&mut self, first: Name) -> Parsed<Path> {
        let mut path = Path::from(first);
        while !self.at(". *") && self.eat(".") {
            let qualifier = std::mem::replace(&mut path.name, self.label()?);
            path.qualifiers.push(qualifier);
        }
        Ok(path)
    }
}
