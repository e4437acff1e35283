//! Operands: literals, names, subqueries, CASE, CAST, arrays and rows.

use super::statement::Until;
use super::{Parsed, Parser, keywords};
use crate::sql::ast::*;
use crate::sql::lexer::Class;

const CLOCK_WORDS: [&str; 3] = ["current_timestamp", "current_date", "current_time"];
const POSTGRES_CLOCK_WORDS: [&str; 2] = ["localtime", "localtimestamp"];
pub const POSTGRES_SESSION_WORDS: [&str; 6] =
    ["current_user", "current_role", "session_user", "user", "current_catalog", "current_schema"];

impl Parser<'_> {
    /// An operand with the subscripts and fields that follow it.
    pub fn operand(&mut self) -> Parsed<Expr> {
        let start = self.position;
        let mut expr = Expr { kind: self.bare_operand()?, span: self.span_from(start) };
        while self.is_postgres() && (self.at("[") || self.at(".")) {
            self.push_down()?;
            expr = Expr { kind: self.indirection(Box::new(expr))?, span: self.span_from(start) };
        }
        Ok(expr)
    }

    fn indirection(&mut self, operand: Box<Expr>) -> Parsed<ExprKind> {
        if self.eat(".") {
            let name = if self.eat("*") { None } else { Some(Box::new(self.label()?)) };
            return Ok(ExprKind::Field { operand, name });
        }
        self.expect("[")?;
        let mut bounds = Vec::new();
        if !self.at(":") {
            bounds.push(self.expression()?);
        }
        if self.eat(":") && !self.at("]") {
            bounds.push(self.expression()?);
        }
        self.expect("]").map(|()| ExprKind::Subscript { operand, bounds })
    }

    fn bare_operand(&mut self) -> Parsed<ExprKind> {
        match self.class(0) {
            Some(Class::Number) => self.number(),
            Some(Class::String) if self.is_sqlite() && self.at_offset(1, ".") => self.named(),
            Some(Class::String) => Ok(ExprKind::Literal(self.string())),
            Some(Class::Parameter) => {
                self.advance(1);
                Ok(ExprKind::Parameter)
            }
            Some(Class::Quoted) => self.named(),
            Some(Class::Word) => self.keyword_operand()?.map_or_else(|| self.named(), Ok),
            _ if self.at("(") => self.group(),
            _ if self.takes_bare_star && self.eat("*") => Ok(ExprKind::Star(None)),
            // A pack's or a script's `:name`, which is replaced before Postgres sees it.
            _ if self.at(":") && self.class(1) == Some(Class::Word) && self.is_joined(1) => {
                self.advance(2);
                Ok(ExprKind::Parameter)
            }
            _ => self.expected("an expression"),
        }
    }

    /// Postgres 14 reads `1from` as two tokens, so letters in a number are never passed over.
    fn number(&mut self) -> Parsed<ExprKind> {
        let text = self.peek(0).map_or("", |token| token.text).as_bytes();
        let is_number = match text {
            [b'0', b'x' | b'X', digits @ ..] => {
                digits.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b'_')
            }
            [b'0', b'o' | b'O' | b'b' | b'B', digits @ ..] => {
                digits.iter().all(|byte| byte.is_ascii_digit() || *byte == b'_')
            }
            _ => text.iter().all(|byte| byte.is_ascii_digit() || b"._eE+-".contains(byte)),
        };
        if !is_number {
            return self.expected("a space between a number and a word");
        }
        self.advance(1);
        Ok(ExprKind::Literal(Literal::Number))
    }

    /// Postgres joins strings that have a line break between them.
    fn string(&mut self) -> Literal {
        let mut literal = match self.peek(0).map(|token| token.text.as_bytes()[0]) {
            Some(b'\'') => Literal::String,
            Some(b'x' | b'X') => Literal::Bytes,
            _ => Literal::SpecialString,
        };
        self.advance(1);
        while self.is_postgres() && self.class(0) == Some(Class::String) {
            self.advance(1);
            if literal == Literal::String {
                literal = Literal::SpecialString;
            }
        }
        literal
    }

    /// Postgres's `b'…'`, `n'…'` and `u&'…'`.
    fn prefixed_string(&mut self) -> Option<Literal> {
        if self.at_unicode_escapes() && self.class(2) == Some(Class::String) {
            self.advance(2);
            self.string();
            if self.eat("uescape") {
                self.string();
            }
            return Some(Literal::SpecialString);
        }
        if self.class(1) != Some(Class::String) || !self.is_joined(1) || !self.at_any(&["b", "n"]) {
            return None;
        }
        let literal = if self.at("b") { Literal::Bytes } else { Literal::SpecialString };
        self.advance(1);
        self.string();
        Some(literal)
    }

    /// `None` if the word is a name.
    fn keyword_operand(&mut self) -> Parsed<Option<ExprKind>> {
        if self.at_offset(1, ".") {
            return Ok(None);
        }
        Ok(Some(if self.eat("null") {
            ExprKind::Literal(Literal::Null)
        } else if self.eat("true") {
            ExprKind::Literal(Literal::Bool(true))
        } else if self.eat("false") {
            ExprKind::Literal(Literal::Bool(false))
        } else if self.eat("case") {
            ExprKind::Case(Box::new(self.case()?))
        } else if self.eat("cast (") {
            self.cast()?
        } else if self.at("exists (") {
            self.advance(1);
            ExprKind::Exists(Box::new(self.parenthesized(Self::query)?))
        } else if self.eat_any(&CLOCK_WORDS) || (self.is_postgres() && self.eat_any(&POSTGRES_CLOCK_WORDS)) {
            if self.is_postgres() && self.at("(") {
                self.skip_group()?;
            }
            ExprKind::Clock
        } else if self.is_postgres() {
            return self.postgres_keyword_operand();
        } else {
            return Ok(None);
        }))
    }

    fn postgres_keyword_operand(&mut self) -> Parsed<Option<ExprKind>> {
        Ok(Some(if self.eat("default") {
            ExprKind::Default
        } else if !self.at("current_schema (") && self.eat_any(&POSTGRES_SESSION_WORDS) {
            ExprKind::SessionValue
        } else if self.at("array (") {
            self.advance(1);
            ExprKind::ArrayQuery(Box::new(self.parenthesized(Self::query)?))
        } else if self.at("array [") {
            self.advance(1);
            self.array()?
        } else if self.eat("row ( )") {
            ExprKind::Row(Vec::new())
        } else if self.at("row (") {
            self.advance(1);
            ExprKind::Row(self.expression_list()?)
        } else if self.at("collation for (") {
            let name = self.label()?;
            self.advance(1);
            ExprKind::Call(Box::new(self.call(name.into())?))
        } else {
            return Ok(self.prefixed_string().map(ExprKind::Literal));
        }))
    }

    /// A column, a call, or a string with its type in front.
    fn named(&mut self) -> Parsed<ExprKind> {
        if let Some(cast) = self.typed_string() {
            return Ok(cast);
        }
        let is_call = self.at_offset(1, "(") && self.is_name(0, keywords::can_name_a_function);
        if !is_call && !self.at_name() {
            return self.expected("an expression");
        }
        let first = self.label()?;
        let path = self.path_from(first)?;
        if self.at("(") {
            Ok(ExprKind::Call(Box::new(self.call(path)?)))
        } else if self.eat(". *") {
            Ok(ExprKind::Star(Some(Box::new(path))))
        } else {
            Ok(ExprKind::Column(Box::new(path)))
        }
    }

    /// Postgres's `date '2026-01-02'` and `interval '1' day`.
    fn typed_string(&mut self) -> Option<ExprKind> {
        if self.is_sqlite() {
            return None;
        }
        let start = self.position;
        let is_interval = self.at("interval");
        let type_name = self.element_type_name().ok().filter(|_| self.class(0) == Some(Class::String));
        let Some(type_name) = type_name else {
            self.position = start;
            return None;
        };
        let text_start = self.position;
        let operand = Expr { kind: ExprKind::Literal(self.string()), span: self.span_from(text_start) };
        if is_interval {
            self.interval_fields();
        }
        Some(ExprKind::Cast { operand: Box::new(operand), type_name, syntax: CastSyntax::Prefix })
    }

    /// What a parenthesis opens: a subquery, a row, or an expression.
    fn group(&mut self) -> Parsed<ExprKind> {
        if self.at_parenthesized_query() {
            return Ok(ExprKind::Subquery(Box::new(self.parenthesized(Self::query)?)));
        }
        if self.is_portable && self.eat("( )") {
            return Ok(ExprKind::Row(Vec::new()));
        }
        Ok(match <[Expr; 1]>::try_from(self.expression_list()?) {
            Ok([only]) => ExprKind::Parenthesized(Box::new(only)),
            Err(several) => ExprKind::Row(several),
        })
    }

    pub fn subquery(&mut self) -> Parsed<Expr> {
        let start = self.position;
        let query = self.parenthesized(Self::query)?;
        Ok(Expr { kind: ExprKind::Subquery(Box::new(query)), span: self.span_from(start) })
    }

    /// A subquery that is an argument, and so has no parentheses of its own.
    pub fn bare_query(&mut self) -> Parsed<Expr> {
        let query = self.query()?;
        Ok(Expr { span: query.span, kind: ExprKind::Subquery(Box::new(query)) })
    }

    fn case(&mut self) -> Parsed<Case> {
        let operand = if self.at("when") { None } else { Some(self.expression()?) };
        let mut branches = Vec::new();
        while let Some(condition) = self.clause("when", Self::expression)? {
            self.expect("then")?;
            branches.push(CaseBranch { condition, result: self.expression()? });
        }
        let otherwise = self.clause("else", Self::expression)?;
        self.expect("end").map(|()| Case { operand, branches, otherwise })
    }

    fn cast(&mut self) -> Parsed<ExprKind> {
        let operand = Box::new(self.expression()?);
        self.expect("as")?;
        let type_name = if self.is_portable { self.skip(Until::Closer)? } else { self.type_name()? };
        self.expect(")").map(|()| ExprKind::Cast { operand, type_name, syntax: CastSyntax::Call })
    }

    fn array(&mut self) -> Parsed<ExprKind> {
        self.expect("[")?;
        let elements = if self.at("]") { Vec::new() } else { self.list(Self::array_element)? };
        self.expect("]").map(|()| ExprKind::Array(elements))
    }

    fn array_element(&mut self) -> Parsed<Expr> {
        if !self.at("[") {
            return self.expression();
        }
        let start = self.position;
        Ok(Expr { kind: self.nested(Self::array)?, span: self.span_from(start) })
    }
}
