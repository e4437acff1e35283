//! A position in a list of tokens, with the moves that a recursive-descent parser needs. A cursor is
//! also a piece of the source, so what a grammar doesn't look into keeps its exact text.

use super::Relation;
use super::lexer::{Class, Token};
use crate::base::{Dialect, Error, Kind, Result};

/// Parentheses in `tokens` balance.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub dialect: Dialect,
    source: &'a str,
    pub tokens: &'a [Token<'a>],
}

impl<'a> Cursor<'a> {
    pub fn new(dialect: Dialect, source: &'a str, tokens: &'a [Token<'a>]) -> Self {
        Self { dialect, source, tokens }
    }

    /// A cursor over other tokens of the same source.
    pub fn with_tokens<'b>(&self, tokens: &'b [Token<'b>]) -> Cursor<'b>
    where
        'a: 'b,
    {
        Cursor { tokens, ..*self }
    }

    pub fn is_empty(&self) -> bool {
        self.tokens.is_empty()
    }

    /// What remains, as it was written.
    pub fn text(&self) -> &'a str {
        self.tokens
            .first()
            .zip(self.tokens.last())
            .map_or("", |(first, last)| &self.source[first.start..last.end()])
    }

    pub fn unexpected(&self, expected: &str) -> Error {
        let found = self
            .tokens
            .first()
            .map_or("the end".into(), |token| format!("{:?}", crate::base::value::cut(token.text)));
        Error::new(Kind::BadSql, format!("expected {expected}, found {found}"))
    }

    /// Whether these space-separated keywords or symbols come next.
    pub fn at(&self, words: &str) -> bool {
        let mut tokens = self.tokens.iter();
        words.split(' ').all(|word| tokens.next().is_some_and(|token| token.is(word)))
    }

    pub fn at_any(&self, choices: &[&str]) -> bool {
        choices.iter().any(|words| self.at(words))
    }

    pub fn eat(&mut self, words: &str) -> bool {
        let found = self.at(words);
        if found {
            self.take(words.split(' ').count());
        }
        found
    }

    pub fn eat_any<'w>(&mut self, choices: &[&'w str]) -> Option<&'w str> {
        choices.iter().copied().find(|words| self.eat(words))
    }

    pub fn expect(&mut self, words: &str) -> Result<()> {
        if self.eat(words) { Ok(()) } else { Err(self.unexpected(&words.to_uppercase())) }
    }

    pub fn expect_any<'w>(&mut self, choices: &[&'w str]) -> Result<&'w str> {
        self.eat_any(choices).ok_or_else(|| self.unexpected(&choices.join(" or ").to_uppercase()))
    }

    pub fn end(&self) -> Result<()> {
        if self.is_empty() { Ok(()) } else { Err(self.unexpected("the end")) }
    }

    /// Splits off the next `count` tokens.
    pub fn take(&mut self, count: usize) -> Self {
        let taken;
        (taken, self.tokens) = self.tokens.split_at(count.min(self.tokens.len()));
        Self { tokens: taken, ..*self }
    }

    /// An identifier, folded as the engine folds it. SQLite also takes a string for one.
    pub fn name(&mut self) -> Result<String> {
        let name = self.tokens.first().and_then(|token| match token.class {
            Class::String if self.dialect == Dialect::Sqlite => Some(token.unquoted().to_ascii_lowercase()),
            _ => token.name(self.dialect),
        });
        let mut name = name.ok_or_else(|| self.unexpected("a name"))?;
        name.truncate(name.floor_char_boundary(self.dialect.pick(usize::MAX, 63)));
        self.take(1);
        Ok(name)
    }

    pub fn relation(&mut self) -> Result<Relation> {
        let first = self.name()?;
        Ok(if self.eat(".") {
            Relation { schema: Some(first), name: self.name()? }
        } else {
            Relation { schema: None, name: first }
        })
    }

    /// The length of the next token, or of the bracketed run that it opens.
    fn unit(&self) -> usize {
        let mut depth = 0;
        let closes = |token: &Token| {
            depth += i32::from(token.is("(") || token.is("[")) - i32::from(token.is(")") || token.is("]"));
            depth <= 0
        };
        self.tokens.iter().position(closes).map_or(self.tokens.len(), |last| last + 1)
    }

    pub fn take_unit(&mut self) -> Self {
        self.take(self.unit())
    }

    /// The inside of the parentheses that come next.
    pub fn group(&mut self) -> Result<Self> {
        if !self.at("(") {
            return Err(self.unexpected("\"(\""));
        }
        let mut inside = self.take_unit();
        inside.take(1);
        Ok(inside.take(inside.tokens.len().saturating_sub(1)))
    }

    pub fn optional_group(&mut self) -> Option<Self> {
        self.at("(").then(|| self.group().ok())?
    }

    /// All up to the first of `stops` that stands outside brackets.
    pub fn until(&mut self, stops: &[&str]) -> Self {
        let mut ahead = *self;
        while !ahead.is_empty() && !ahead.at_any(stops) {
            // A keyword after a dot is a name, and this FROM starts no clause.
            if ahead.eat(".") || !ahead.eat("distinct from") {
                ahead.take_unit();
            }
        }
        self.take(self.tokens.len() - ahead.tokens.len())
    }

    /// The clause that `keyword` starts, if it comes next.
    pub fn clause(&mut self, keyword: &str, stops: &[&str]) -> Option<Self> {
        self.eat(keyword).then(|| self.until(stops))
    }

    pub fn has_outside_brackets(mut self, words: &[&str]) -> bool {
        self.until(words);
        !self.is_empty()
    }

    /// The items of a list with commas.
    pub fn items(mut self) -> Vec<Self> {
        let mut items = Vec::new();
        while !self.is_empty() {
            items.push(self.until(&[","]));
            self.take(1);
        }
        items
    }

    pub fn names(self) -> Result<Vec<String>> {
        self.items()
            .into_iter()
            .map(|mut item| item.name().and_then(|name| item.end().map(|()| name)))
            .collect()
    }

    /// The name that is all of this piece, if it is one.
    pub fn sole_name(&self) -> Option<String> {
        let mut piece = *self;
        piece.name().ok().filter(|_| piece.is_empty())
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.tokens.iter().any(|token| token.name(self.dialect).is_some_and(|own| own == name))
    }

    /// Every name that stands where a function could.
    pub fn calls(&self) -> impl Iterator<Item = String> + use<'a> {
        let dialect = self.dialect;
        self.tokens.windows(2).filter(|two| two[1].is("(")).filter_map(move |two| two[0].name(dialect))
    }

    /// The text without what can't matter: spacing, comments, and the quotes and case of names.
    pub fn normalized(&self) -> String {
        let word = |token: &Token| match token.name(self.dialect) {
            // To SQLite this may be a string.
            Some(name) if token.text.starts_with('"') && token.unquoted() != name => token.text.into(),
            Some(name)
                if name
                    .bytes()
                    .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_') =>
            {
                name
            }
            Some(name) => super::quote(Dialect::Postgres, &name),
            None => token.text.into(),
        };
        self.tokens.iter().map(word).collect::<Vec<_>>().join(" ")
    }

    /// Skips a WITH clause, and returns it.
    pub fn with_clause(&mut self) -> Result<Self> {
        let mut start = *self;
        if self.eat("with") {
            self.eat("recursive");
            loop {
                self.name()?;
                self.optional_group();
                self.expect("as")?;
                self.eat_any(&["materialized", "not materialized"]);
                self.group()?;
                if !self.eat(",") {
                    break;
                }
            }
        }
        Ok(start.take(start.tokens.len() - self.tokens.len()))
    }
}
