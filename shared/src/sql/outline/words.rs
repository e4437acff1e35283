//! A stretch of tokens, from whose front pieces are cut.

use crate::sql::lexer::Token;

#[derive(Clone, Copy)]
pub struct Words<'a, 't> {
    source: &'a str,
    pub tokens: &'t [Token<'a>],
}

impl<'a, 't> Words<'a, 't> {
    pub fn new(source: &'a str, tokens: &'t [Token<'a>]) -> Self {
        Self { source, tokens }
    }

    /// As it was written.
    pub fn text(self) -> &'a str {
        match (self.tokens.first(), self.tokens.last()) {
            (Some(first), Some(last)) => &self.source[first.start..last.end()],
            _ => "",
        }
    }

    /// Whether these space-separated keywords or symbols come next.
    fn at(self, words: &str) -> bool {
        let mut tokens = self.tokens.iter();
        words.split(' ').all(|word| tokens.next().is_some_and(|token| token.is(word)))
    }

    pub fn at_any(self, choices: &[&str]) -> bool {
        choices.iter().any(|words| self.at(words))
    }

    /// Whether one of these stands anywhere outside parentheses and brackets.
    pub fn has_any(mut self, choices: &[&str]) -> bool {
        self.until(choices);
        !self.tokens.is_empty()
    }

    pub fn eat(&mut self, words: &str) -> bool {
        let found = self.at(words);
        if found {
            self.take(words.split(' ').count());
        }
        found
    }

    pub fn eat_any(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        choices.iter().copied().find(|words| self.eat(words))
    }

    pub fn take(&mut self, count: usize) -> Self {
        let (taken, rest) = self.tokens.split_at(count.min(self.tokens.len()));
        self.tokens = rest;
        Self { tokens: taken, ..*self }
    }

    /// Cuts off one token, or all that it opens if it is a parenthesis or a bracket.
    pub fn take_unit(&mut self) -> Self {
        let mut depth = 0;
        for (index, token) in self.tokens.iter().enumerate() {
            match token.text {
                "(" | "[" => depth += 1,
                ")" | "]" => depth -= 1,
                _ => {}
            }
            if depth <= 0 {
                return self.take(index + 1);
            }
        }
        self.take(self.tokens.len())
    }

    /// The inside of the parentheses that come next, if any do.
    pub fn group(&mut self) -> Option<&'a str> {
        if !self.at("(") {
            return None;
        }
        let mut inside = self.take_unit();
        inside.take(1);
        Some(inside.take(inside.tokens.len().saturating_sub(1)).text())
    }

    /// Cuts off all up to the first of `stops` that stands outside parentheses and brackets.
    pub fn until(&mut self, stops: &[&str]) -> Self {
        let mut ahead = *self;
        while !ahead.tokens.is_empty() && !ahead.at_any(stops) {
            // This FROM starts no clause.
            if ahead.eat("distinct from") {
                continue;
            }
            // A keyword after a dot is a name.
            ahead.eat(".");
            ahead.take_unit();
        }
        self.take(self.tokens.len() - ahead.tokens.len())
    }
}
