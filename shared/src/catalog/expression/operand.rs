//! Lowers what operators apply to: constants, names, calls, CASE and subqueries.

use super::lower::{self, DEEPEST, Lowering};
use super::term::{Lead, PhrasePart, Postfix, Prefix, Term};
use super::{Canonicalizer, clauses, forms, identifier};
use crate::base::Dialect;
use crate::catalog::types::Type;
use crate::sql::ast::{
    Call, Case, CastSyntax, Expr, ExprKind, Literal, Name, Path, Query, QueryBody, Quoting, Span,
    UnaryOperator,
};
use crate::sql::grammar::POSTGRES_SESSION_WORDS;
use crate::sql::outline::{self, Arguments, Labelled};
use crate::sql::words;
use crate::sql::write::quote_portably;

/// Postgres's keywords, which form 1 also prints in capitals where they are SQLite's names.
const LOCAL_CLOCKS: [&str; 2] = ["localtime", "localtimestamp"];

fn is_local_clock(name: &Name) -> bool {
    name.quoting == Quoting::Bare && LOCAL_CLOCKS.contains(&name.folded.as_str())
}

/// In capitals, with any precision.
fn clock(text: &str) -> Term {
    Term::Verbatim(match text.split_once('(') {
        Some((keyword, rest)) => {
            let precision = rest.strip_suffix(')').unwrap_or(rest);
            format!("{}({})", keyword.trim().to_uppercase(), precision.trim())
        }
        None => text.to_uppercase(),
    })
}

/// The keyword that a text begins with, in lower case.
fn first_keyword(text: &str) -> String {
    text.chars().take_while(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect()
}

impl Lowering<'_> {
    pub fn operand(&self, expr: &Expr, depth: usize) -> Option<Term> {
        if depth > DEEPEST {
            return None;
        }
        let text = self.text(expr.span);
        let goes_further = self.scope.goes_beyond_form_1();
        match &expr.kind {
            ExprKind::Cast { operand, type_name, syntax } if goes_further => {
                let mut spelling = self.text(*type_name).to_owned();
                // The fields of an interval follow its string.
                if *syntax == CastSyntax::Prefix {
                    spelling = format!("{spelling} {}", &self.source[operand.span.end..expr.span.end]);
                }
                Some(
                    self.expression(operand, depth)?
                        .cast(Type::spelled(&spelling, self.scope.default_schema)),
                )
            }
            ExprKind::Field { operand, name: Some(name) } if goes_further => {
                let field = format!(".{}", identifier(&self.scope.name(&name.folded)));
                Some(self.expression(operand, depth)?.followed_by(Postfix::Verbatim(field)))
            }
            ExprKind::Unary { operator: UnaryOperator::Other(symbols), operand } if goes_further => {
                Some(Term::Call(self.text(*symbols).into(), vec![self.expression(operand, depth)?]))
            }
            ExprKind::Literal(literal) => self.literal(*literal, text),
            ExprKind::Column(path) => self.column(path),
            ExprKind::Star(None) => Some(Term::Verbatim("*".into())),
            ExprKind::SessionValue if self.scope.tells_more_apart => {
                Some(Term::Verbatim(text.to_uppercase()))
            }
            ExprKind::Default | ExprKind::SessionValue => {
                Some(Term::Column(identifier(&text.to_ascii_lowercase())))
            }
            ExprKind::Clock => Some(clock(text)),
            ExprKind::Parenthesized(inner) => self.expression(inner, depth),
            ExprKind::Row(items) => Some(Term::Call("row".into(), self.list(items, depth)?)),
            ExprKind::Array(items) if goes_further || !text.starts_with('[') => {
                Some(Term::Array(self.list(items, depth)?))
            }
            ExprKind::Unary { operator, operand } => {
                let operator = match operator {
                    UnaryOperator::Not => Prefix::Not,
                    UnaryOperator::Minus => Prefix::Minus,
                    UnaryOperator::Plus => Prefix::Plus,
                    UnaryOperator::BitNot => Prefix::BitNot,
                    UnaryOperator::Other(_) => return None,
                };
                Some(forms::prefixed(operator, self.expression(operand, depth)?))
            }
            ExprKind::Subquery(query) => self.subquery(query, depth),
            // These keywords are printed as if they were functions.
            ExprKind::Exists(query) | ExprKind::ArrayQuery(query) => {
                Some(Term::Call(first_keyword(text), vec![self.subquery(query, depth)?]))
            }
            ExprKind::Quantified { operand, .. } => {
                let operand = match &operand.kind {
                    ExprKind::Subquery(query) => self.subquery(query, depth),
                    _ => self.expression(operand, depth),
                };
                Some(Term::Call(first_keyword(text), vec![operand?]))
            }
            ExprKind::Case(case) => self.case(case, depth),
            ExprKind::Cast { operand, type_name, syntax: CastSyntax::Call } => {
                let spelling = clauses::print(self.scope, self.text(*type_name), depth).ok()?;
                Some(self.expression(operand, depth)?.cast(Type::cast_to(self.scope.dialect, &spelling)))
            }
            ExprKind::Call(call) => self.call(call, depth),
            _ => None,
        }
    }

    fn literal(&self, literal: Literal, text: &str) -> Option<Term> {
        let is_one_word = || words::unquoted(self.scope.dialect, text).is_ok_and(|words| words.len() == 1);
        let goes_further = self.scope.goes_beyond_form_1();
        match literal {
            Literal::SpecialString
                if goes_further
                    && is_one_word()
                    && let Some(text) = words::special_string(text) =>
            {
                Some(Term::Text(text))
            }
            Literal::Bytes if goes_further && let Some(bits) = text.strip_prefix(['b', 'B']) => {
                Some(Term::Text(words::unquote(bits)).cast(Type::named(Dialect::Postgres, "bit")))
            }
            Literal::Null => Some(Term::Null),
            Literal::Bool(truth) => Some(Term::Bool(truth)),
            Literal::Number => Some(forms::number(text)),
            Literal::String => Some(Term::Text(words::unquote(text))),
            Literal::Bytes if is_one_word() => Some(Term::Verbatim(text.to_ascii_lowercase())),
            Literal::SpecialString if is_one_word() => Some(Term::Verbatim(text.into())),
            Literal::Bytes | Literal::SpecialString => None,
        }
    }

    fn column(&self, path: &Path) -> Option<Term> {
        let first = path.qualifiers.first().unwrap_or(&path.name);
        let written = self.text(first.span);
        let is_qualified = !path.qualifiers.is_empty();
        let is_truth = written.eq_ignore_ascii_case("true") || written.eq_ignore_ascii_case("false");
        // SQLite takes a string or one of these keywords for a table's name, and form 1 doesn't.
        if is_qualified && (written.starts_with('\'') || is_truth || is_local_clock(first)) {
            return None;
        }
        if is_local_clock(first) {
            return Some(clock(written));
        }
        let may_be_a_string = self.scope.dialect == Dialect::Sqlite && first.quoting == Quoting::Double;
        let name = self.scope.name(&path.name.folded);
        Some(match self.scope.columns {
            _ if self.scope.tells_more_apart && !is_qualified && POSTGRES_SESSION_WORDS.contains(&&*name) => {
                Term::Column(quote_portably(&name))
            }
            // To SQLite, double quotes around what is no column make a string.
            Some(columns) if may_be_a_string && !columns.contains_key(&name) => {
                Term::Text(words::unquote(written))
            }
            Some(_) => Term::Column(identifier(&name)),
            // In a view or a trigger it can't be told whether this is such a string, so its case is kept.
            None if may_be_a_string && !is_qualified => Term::Column(identifier(&words::unquote(written))),
            None => {
                let parts = path.qualifiers.iter().chain([&path.name]);
                let parts: Vec<_> = parts.map(|part| identifier(&self.scope.name(&part.folded))).collect();
                Term::Column(parts.join("."))
            }
        })
    }

    /// `depth` is that of the parentheses around the query.
    pub fn subquery(&self, query: &Query, depth: usize) -> Option<Term> {
        if depth > DEEPEST {
            return None;
        }
        let text = self.text(query.span);
        if matches!(first_keyword(text).as_str(), "select" | "with" | "values") {
            return self.query_text(text, depth);
        }
        let has_clauses = !query.order_by.is_empty() || query.is_limited || query.locks_rows;
        match &query.body {
            QueryBody::Parenthesized(inner) if !has_clauses => self.subquery(inner, depth + 1),
            _ => None,
        }
    }

    /// A query's columns need not be the table's.
    fn query_text(&self, sql: &str, depth: usize) -> Option<Term> {
        let columns = if self.scope.tells_more_apart { None } else { self.scope.columns };
        let query = clauses::print(&Canonicalizer { columns, ..*self.scope }, sql, depth).ok()?;
        Some(Term::Verbatim(format!("({query})")))
    }

    fn case(&self, case: &Case, depth: usize) -> Option<Term> {
        let part = |lead, expr| Some(PhrasePart { lead, operand: self.expression(expr, depth)? });
        let mut parts = vec![match &case.operand {
            Some(operand) => part(Lead::Case, operand)?,
            None => PhrasePart { lead: Lead::Case, operand: Term::NOTHING },
        }];
        for branch in &case.branches {
            parts.push(part(Lead::When, &branch.condition)?);
            parts.push(part(Lead::Then, &branch.result)?);
        }
        if let Some(otherwise) = &case.otherwise {
            parts.push(part(Lead::Else, otherwise)?);
        }
        parts.push(PhrasePart { lead: Lead::End, operand: Term::NOTHING });
        Some(Term::Phrase(parts))
    }

    /// Without the clauses after its arguments, which count as operators.
    fn call(&self, call: &Call, depth: usize) -> Option<Term> {
        let dialect = self.scope.dialect;
        let Span { start, end } = call.parentheses;
        // COLLATION FOR has a second keyword here.
        if !words::unquoted(dialect, &self.source[call.name.span().end..start]).ok()?.is_empty() {
            return None;
        }
        if call.name.qualifiers.is_empty() && is_local_clock(&call.name.name) {
            return Some(clock(&self.source[call.span.start..end]));
        }
        let name = self.scope.path(&call.name);
        let inside = self.source[start + 1..end - 1].trim();
        if let Some(Expr { kind: ExprKind::Subquery(query), span }) = call.values().next()
            && *span == query.span
        {
            return Some(Term::Call(name, vec![self.query_text(inside, depth)?]));
        }
        let items = match outline::arguments(dialect, &name, inside).ok()? {
            Arguments::List(items) => items,
            Arguments::Phrase(parts) => return self.phrase(name, parts, depth),
        };
        let mut values = call.values();
        let mut arguments = Vec::new();
        for item in items {
            arguments.push(match values.next() {
                Some(value) if self.text(value.span) == item => self.expression(value, depth)?,
                // It is more than a value, as `days => 1` is.
                _ => lower::text(self.scope, item, depth)?,
            });
        }
        // SQLite takes these in a default, and then fails every insert.
        if dialect == Dialect::Sqlite && matches!(name.as_str(), "now" | "transaction_timestamp") {
            return Some(Term::Call(format!("sqlite.{name}"), arguments));
        }
        Some(forms::call(&name, arguments))
    }

    /// A call in SQL's own syntax. `TRIM(BOTH a FROM b)` and its kin become plain calls.
    fn phrase(&self, name: String, written: Vec<Labelled>, depth: usize) -> Option<Term> {
        let trim = match written.first()?.keywords.split(' ').next() {
            Some("BOTH") => Some("trim"),
            Some("LEADING") => Some("ltrim"),
            Some("TRAILING") => Some("rtrim"),
            _ => None,
        };
        let mut parts = Vec::new();
        for Labelled { keywords, text } in written {
            parts.push(PhrasePart {
                lead: Lead::Keywords(keywords),
                operand: lower::text(self.scope, text, depth)?,
            });
        }
        Some(match trim {
            Some(function) => {
                Term::Call(function.into(), parts.into_iter().rev().map(|part| part.operand).collect())
            }
            None => Term::Call(name, vec![Term::Phrase(parts)]),
        })
    }
}
