//! Operators that are made of symbols, and how tightly each kind of operator binds.

use super::Parser;
use crate::base::Dialect;
use crate::sql::ast::{BinaryOperator, Span};
use crate::sql::lexer::Class;

/// From the loosest to the tightest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    Lowest,
    Or,
    And,
    Not,
    /// On SQLite also `=`, `<>`, IN, BETWEEN and LIKE.
    Is,
    Comparison,
    /// Postgres's IN, BETWEEN and LIKE.
    Membership,
    OtherSymbols,
    Sum,
    Product,
    /// Postgres's `^`; SQLite's `||`, `->` and `->>`.
    Tight,
    TimeZone,
    Collate,
    Sign,
    Cast,
}

/// The longest first.
const SQLITE_OPERATORS: [&str; 20] = [
    "->>", "->", "||", "<=", ">=", "<>", "!=", "==", "<<", ">>", "=", "<", ">", "+", "-", "*", "/", "%", "&",
    "|",
];
const POSTGRES_SYMBOLS: &str = "+-*/<>=~!@#%^&|`?";
/// Postgres refuses a longer operator.
const MOST_SYMBOLS: usize = 63;

pub struct Symbols {
    pub operator: BinaryOperator,
    pub precedence: Precedence,
    pub span: Span,
    pub tokens: usize,
}

impl Parser<'_> {
    /// The operator that comes next, if it is made of symbols or is Postgres's `OPERATOR(…)`.
    pub fn symbols(&self) -> Option<Symbols> {
        let start = self.peek(0)?.start;
        if self.is_postgres() && self.at("operator (") {
            let tokens = self.after_group(1);
            let span = Span { start, end: self.peek(tokens - 1)?.end() };
            let precedence = Precedence::OtherSymbols;
            return Some(Symbols { operator: BinaryOperator::Other(span), precedence, span, tokens });
        }
        let run = &self.source[start..start + self.joined_symbols()];
        let text = match self.dialect {
            Dialect::Sqlite if self.is_portable && run.starts_with('~') => "~",
            Dialect::Sqlite => SQLITE_OPERATORS.into_iter().find(|known| run.starts_with(known))?,
            // `=>` names an argument.
            Dialect::Postgres => postgres_operator(run).filter(|text| *text != "=>" || self.is_portable)?,
        };
        let span = Span { start, end: start + text.len() };
        let (operator, precedence) = meaning(self.dialect, text, span);
        Some(Symbols { operator, precedence, span, tokens: text.len() })
    }

    /// The lexer gives each symbol as a token of one byte.
    fn joined_symbols(&self) -> usize {
        let continues = |ahead: &usize| {
            let is_symbol = self
                .peek(*ahead)
                .is_some_and(|token| token.class == Class::Symbol && POSTGRES_SYMBOLS.contains(token.text));
            is_symbol && (*ahead == 0 || self.is_joined(*ahead))
        };
        (0..MOST_SYMBOLS).take_while(continues).count()
    }
}

/// An operator ends in a sign only if it has a symbol that standard SQL lacks, so that `a<-1` reads as expected.
fn postgres_operator(run: &str) -> Option<&str> {
    if run.contains(['~', '!', '@', '#', '%', '^', '&', '|', '`', '?']) {
        return Some(run);
    }
    run.get(..run.trim_end_matches(['+', '-']).len().max(1))
}

fn meaning(dialect: Dialect, text: &str, span: Span) -> (BinaryOperator, Precedence) {
    use BinaryOperator::*;
    let equality = dialect.pick(Precedence::Is, Precedence::Comparison);
    match (text, dialect) {
        ("=", _) | ("==", Dialect::Sqlite) => (Equal, equality),
        ("<>" | "!=", _) => (NotEqual, equality),
        ("<", _) => (Less, Precedence::Comparison),
        ("<=", _) => (LessOrEqual, Precedence::Comparison),
        (">", _) => (Greater, Precedence::Comparison),
        (">=", _) => (GreaterOrEqual, Precedence::Comparison),
        ("+", _) => (Add, Precedence::Sum),
        ("-", _) => (Subtract, Precedence::Sum),
        ("*", _) => (Multiply, Precedence::Product),
        ("/", _) => (Divide, Precedence::Product),
        ("%", _) => (Remainder, Precedence::Product),
        ("||", _) => (Concatenate, dialect.pick(Precedence::Tight, Precedence::OtherSymbols)),
        ("->" | "->>", Dialect::Sqlite) | ("^", Dialect::Postgres) => (Other(span), Precedence::Tight),
        _ => (Other(span), Precedence::OtherSymbols),
    }
}
