//! Operators and their operands, by precedence climbing.

use super::operator::Precedence;
use super::{Parsed, Parser};
use crate::base::Dialect;
use crate::sql::ast::*;
use crate::sql::lexer::Class;

/// An operator that follows an operand.
#[derive(Clone, Copy)]
enum Infix {
    Binary { operator: BinaryOperator, tokens: usize },
    Logical(LogicalOperator),
    Is,
    NullTest { negated: bool },
    In,
    Between,
    Pattern(PatternOperator),
    Collate,
    TimeZone,
    Cast,
}

const SQLITE_PATTERNS: &[(&str, PatternOperator)] = &[
    ("like", PatternOperator::Like),
    ("glob", PatternOperator::Glob),
    ("regexp", PatternOperator::Regexp),
    ("match", PatternOperator::Match),
];
const POSTGRES_PATTERNS: &[(&str, PatternOperator)] = &[
    ("like", PatternOperator::Like),
    ("ilike", PatternOperator::Ilike),
    ("similar to", PatternOperator::SimilarTo),
];

impl Parser<'_> {
    pub fn expression(&mut self) -> Parsed<Expr> {
        self.expression_above(Precedence::Lowest)
    }

    /// An expression whose operators all bind tighter than `floor`.
    pub fn expression_above(&mut self, floor: Precedence) -> Parsed<Expr> {
        self.nested(|parser| {
            let start = parser.position;
            let mut expr = parser.prefixed()?;
            while let Some((infix, precedence)) =
                parser.next_infix().filter(|(_, precedence)| *precedence > floor)
            {
                parser.push_down()?;
                let kind = parser.apply(infix, precedence, Box::new(expr))?;
                expr = Expr { kind, span: parser.span_from(start) };
            }
            Ok(expr)
        })
    }

    fn boxed_above(&mut self, floor: Precedence) -> Parsed<Box<Expr>> {
        self.expression_above(floor).map(Box::new)
    }

    /// An operand, after any operators in front of it.
    fn prefixed(&mut self) -> Parsed<Expr> {
        let start = self.position;
        let Some((operator, floor)) = self.eat_prefix() else { return self.operand() };
        let operand = self.boxed_above(floor)?;
        Ok(Expr { kind: ExprKind::Unary { operator, operand }, span: self.span_from(start) })
    }

    fn eat_prefix(&mut self) -> Option<(UnaryOperator, Precedence)> {
        if self.eat("not") {
            return Some((UnaryOperator::Not, Precedence::Not));
        }
        if (self.is_sqlite() || self.is_portable) && self.eat("~") {
            return Some((UnaryOperator::BitNot, Precedence::Sign));
        }
        let symbols = self.symbols()?;
        let is_postgres_prefix = self.is_postgres() && symbols.precedence == Precedence::OtherSymbols;
        let prefix = match symbols.span.text(self.source) {
            "-" => (UnaryOperator::Minus, Precedence::Sign),
            "+" => (UnaryOperator::Plus, Precedence::Sign),
            "~" => (UnaryOperator::BitNot, Precedence::OtherSymbols),
            _ if is_postgres_prefix => (UnaryOperator::Other(symbols.span), Precedence::OtherSymbols),
            _ => return None,
        };
        self.advance(symbols.tokens);
        Some(prefix)
    }

    fn next_infix(&self) -> Option<(Infix, Precedence)> {
        // On Postgres even AND can be a result column's label.
        if self.at(",") || self.at(")") || self.at_keyword_label() {
            return None;
        }
        if let Some(symbols) = self.symbols() {
            return Some((
                Infix::Binary { operator: symbols.operator, tokens: symbols.tokens },
                symbols.precedence,
            ));
        }
        let is_postgres = self.is_postgres();
        Some(if self.at("and") {
            (Infix::Logical(LogicalOperator::And), Precedence::And)
        } else if self.at("or") {
            (Infix::Logical(LogicalOperator::Or), Precedence::Or)
        } else if self.at("is") {
            (Infix::Is, Precedence::Is)
        } else if self.at("isnull") {
            (Infix::NullTest { negated: false }, Precedence::Is)
        } else if self.at("notnull") || ((!is_postgres || self.is_portable) && self.at("not null")) {
            (Infix::NullTest { negated: true }, Precedence::Is)
        } else if self.at("collate") {
            (Infix::Collate, Precedence::Collate)
        } else if is_postgres && self.at("::") {
            return Some((Infix::Cast, Precedence::Cast));
        } else if is_postgres && self.at_any(&["at time zone", "at local"]) {
            (Infix::TimeZone, Precedence::TimeZone)
        } else if is_postgres && self.at("overlaps") {
            (Infix::Binary { operator: BinaryOperator::Overlaps, tokens: 1 }, Precedence::Cast)
        } else {
            (self.next_membership()?, self.dialect.pick(Precedence::Is, Precedence::Membership))
        })
    }

    /// Whether the next word can't be an operator, since the select list's item ends with it.
    fn at_keyword_label(&self) -> bool {
        self.is_postgres()
            && !self.is_portable
            && self.class(0) == Some(Class::Word)
            && self.is_name(0, super::keywords::can_be_a_bare_column_alias)
            && self.peek(1).is_none_or(|next| [",", ")", ";", "from"].iter().any(|end| next.is(end)))
    }

    /// The operators that NOT may precede.
    fn next_membership(&self) -> Option<Infix> {
        let ahead = usize::from(self.at("not"));
        if self.at_offset(ahead, "in") {
            return Some(Infix::In);
        }
        if self.at_offset(ahead, "between") {
            return Some(Infix::Between);
        }
        let own = self.dialect.pick(SQLITE_PATTERNS, POSTGRES_PATTERNS);
        let borrowed = if self.is_portable { SQLITE_PATTERNS } else { &[] };
        let (_, operator) = own.iter().chain(borrowed).find(|(words, _)| self.at_offset(ahead, words))?;
        Some(Infix::Pattern(*operator))
    }

    /// Reads the operator that [`Self::next_infix`] has seen, and what follows it.
    fn apply(&mut self, infix: Infix, precedence: Precedence, operand: Box<Expr>) -> Parsed<ExprKind> {
        match infix {
            Infix::Binary { operator, tokens } => {
                self.advance(tokens);
                Ok(ExprKind::Binary { operator, left: operand, right: self.right_operand(precedence)? })
            }
            Infix::Logical(operator) => {
                let keyword = if operator == LogicalOperator::And { "and" } else { "or" };
                let mut operands = vec![*operand];
                while self.eat(keyword) {
                    operands.push(self.expression_above(precedence)?);
                }
                Ok(ExprKind::Logical { operator, operands })
            }
            Infix::Is => {
                self.advance(1);
                let negated = self.eat("not");
                Ok(ExprKind::Is { operand, negated, test: self.is_test()? })
            }
            Infix::NullTest { negated } => {
                self.eat_any(&["isnull", "notnull", "not null"]);
                Ok(ExprKind::Is { operand, negated, test: IsTest::Null })
            }
            Infix::In => {
                let negated = self.eat("not");
                self.advance(1);
                Ok(ExprKind::In { operand, negated, set: Box::new(self.in_set()?) })
            }
            Infix::Between => self.between(operand, precedence),
            Infix::Pattern(operator) => {
                let negated = self.eat("not");
                self.advance(if operator == PatternOperator::SimilarTo { 2 } else { 1 });
                let pattern = self.right_operand(precedence)?;
                let escape = if self.eat("escape") { Some(self.boxed_above(precedence)?) } else { None };
                Ok(ExprKind::Pattern { operator, operand, negated, pattern, escape })
            }
            Infix::Collate => {
                self.advance(1);
                Ok(ExprKind::Collate { operand, collation: Box::new(self.path()?) })
            }
            Infix::TimeZone => {
                let zone = if self.eat("at time zone") { Some(self.boxed_above(precedence)?) } else { None };
                if zone.is_none() {
                    self.expect("at local")?;
                }
                Ok(ExprKind::AtTimeZone { operand, zone })
            }
            Infix::Cast => {
                self.advance(1);
                Ok(ExprKind::Cast { operand, type_name: self.type_name()?, syntax: CastSyntax::Colons })
            }
        }
    }

    /// On Postgres it may be `ANY (…)` or `ALL (…)`, which ends the operand whatever follows.
    fn right_operand(&mut self, precedence: Precedence) -> Parsed<Box<Expr>> {
        if self.is_sqlite() || !self.at_any(&["any (", "some (", "all ("]) {
            return self.boxed_above(precedence);
        }
        let start = self.position;
        let quantifier = if self.at("all") { Quantifier::All } else { Quantifier::Any };
        self.advance(1);
        let operand = self.nested(|parser| {
            if parser.at_parenthesized_query() {
                parser.subquery()
            } else {
                parser.parenthesized(Self::expression)
            }
        })?;
        let kind = ExprKind::Quantified { quantifier, operand: Box::new(operand) };
        Ok(Box::new(Expr { kind, span: self.span_from(start) }))
    }

    fn between(&mut self, operand: Box<Expr>, precedence: Precedence) -> Parsed<ExprKind> {
        let negated = self.eat("not");
        self.advance(1);
        let symmetric = self.is_postgres() && !self.eat("asymmetric") && self.eat("symmetric");
        let low = self.boxed_above(Precedence::And)?;
        self.expect("and")?;
        Ok(ExprKind::Between { operand, negated, symmetric, low, high: self.boxed_above(precedence)? })
    }

    /// What follows IS or IS NOT.
    fn is_test(&mut self) -> Parsed<IsTest> {
        if self.eat("distinct from") {
            return self.boxed_above(Precedence::Is).map(IsTest::DistinctFrom);
        }
        if self.dialect == Dialect::Sqlite {
            let other = self.boxed_above(Precedence::Is)?;
            return Ok(match other.kind {
                ExprKind::Literal(Literal::Null) => IsTest::Null,
                ExprKind::Literal(Literal::Bool(truth)) => IsTest::Truth(truth),
                _ => IsTest::SameAs(other),
            });
        }
        let start = self.position;
        if self.eat("null") {
            Ok(IsTest::Null)
        } else if self.eat("true") {
            Ok(IsTest::Truth(true))
        } else if self.eat("false") {
            Ok(IsTest::Truth(false))
        } else if self.eat("unknown") {
            Ok(IsTest::Unknown)
        } else if self.eat("json") {
            self.eat_any(&["value", "scalar", "array", "object"]);
            self.eat_any(&["with unique keys", "with unique", "without unique keys", "without unique"]);
            Ok(IsTest::Other(self.span_from(start)))
        } else if self.is_portable {
            self.boxed_above(Precedence::Is).map(IsTest::SameAs)
        } else {
            if !self.eat("document") {
                self.eat_any(&["nfc", "nfd", "nfkc", "nfkd"]);
                self.expect("normalized")?;
            }
            Ok(IsTest::Other(self.span_from(start)))
        }
    }

    fn in_set(&mut self) -> Parsed<InSet> {
        if self.at_parenthesized_query() {
            self.parenthesized(Self::query).map(InSet::Query)
        } else if self.is_sqlite() && self.class(0) != Some(Class::Symbol) {
            self.table_without_alias().map(InSet::Table)
        } else if self.eat("( )") {
            Ok(InSet::List(Vec::new()))
        } else {
            self.expression_list().map(InSet::List)
        }
    }

    /// One or more, in parentheses.
    pub fn expression_list(&mut self) -> Parsed<Vec<Expr>> {
        self.parenthesized(|parser| parser.list(Self::expression))
    }
}
