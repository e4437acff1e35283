//! The canonical text of a term. It reads back the same on both engines, so it has parentheses
//! wherever their precedence could differ.

use std::fmt::{self, Display, Formatter};

use super::term::{Infix, Lead, PhrasePart, Postfix, Prefix, Term, Tested};
use crate::base::Dialect;
use crate::sql::ast::PatternOperator;
use crate::sql::write::{literal, quote_portably};

/// The plain names that are quoted, lest they be read back as keywords.
#[rustfmt::skip]
const RESERVED: [&str; 30] = [
    "and", "as", "asc", "between", "case", "check", "collate", "current_date", "current_time", "current_timestamp",
    "default", "desc", "distinct", "else", "end", "false", "for", "from", "group", "in", "is", "not", "null", "or",
    "order", "select", "then", "true", "when", "with",
];

/// A name, in quotes only if it needs them.
pub fn identifier(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| c.is_ascii_lowercase() || c == '_')
        && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_');
    if is_plain && !RESERVED.contains(&name) { name.into() } else { quote_portably(name) }
}

impl Display for Term {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Bool(truth) => truth.fmt(f),
            Self::Number(text) | Self::Column(text) | Self::Verbatim(text) => f.write_str(text),
            // SQLite's strings are the standard's, in which a backslash is nothing special.
            Self::Text(text) => f.write_str(&literal(Dialect::Sqlite, text)),
            Self::Call(name, arguments) => write!(f, "{name}({})", list(arguments)),
            Self::Prefix(operator, operand) if matches!(**operand, Self::Number(_)) => {
                write!(f, "{operator}({operand})")
            }
            Self::Prefix(operator, operand) => write!(f, "{operator}{}", as_operand(operand)),
            Self::Postfix(operand, operator) => write!(f, "{} {operator}", as_operand(operand)),
            Self::Infix(operator, operands) => f.write_str(&infix(operator, operands)),
            Self::In { negated, operand, list: items } => {
                write!(f, "{} {}IN ({})", as_operand(operand), not(*negated), list(items))
            }
            Self::Cast(operand, kind) => write!(f, "CAST({operand} AS {})", kind.native),
            Self::Array(items) => write!(f, "ARRAY[{}]", list(items)),
            Self::Phrase(parts) => f.write_str(&phrase(parts)),
        }
    }
}

fn as_operand(term: &Term) -> String {
    match term {
        Term::Infix(Infix::Escape, _) => term.to_string(),
        Term::Infix(..) | Term::Prefix(..) | Term::Postfix(..) | Term::In { .. } => format!("({term})"),
        _ => term.to_string(),
    }
}

/// AND and OR bind more loosely than anything else on both engines.
fn infix(operator: &Infix, operands: &[Term]) -> String {
    let print = |operand: &Term| {
        let is_logical = matches!(operand, Term::Infix(own, _) if own.is_logical());
        if operator.is_logical() && !is_logical { operand.to_string() } else { as_operand(operand) }
    };
    let operands: Vec<_> = operands.iter().map(print).collect();
    operands.join(&format!(" {operator} "))
}

fn list(items: &[Term]) -> String {
    let items: Vec<_> = items.iter().map(Term::to_string).collect();
    items.join(", ")
}

fn phrase(parts: &[PhrasePart]) -> String {
    let mut words = Vec::new();
    for part in parts {
        words.extend([part.lead.to_string(), part.operand.to_string()]);
    }
    words.retain(|word| !word.is_empty());
    words.join(" ")
}

fn not(negated: bool) -> &'static str {
    if negated { "NOT " } else { "" }
}

impl Display for Prefix {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Not => "NOT ",
            Self::Minus => "-",
            Self::Plus => "+",
            Self::BitNot => "~",
        })
    }
}

impl Display for Postfix {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Is { negated, value } => {
                let value = match value {
                    Tested::Null => "NULL",
                    Tested::Truth(true) => "TRUE",
                    Tested::Truth(false) => "FALSE",
                    Tested::Unknown => "UNKNOWN",
                };
                write!(f, "IS {}{value}", not(*negated))
            }
            Self::Collate(collation) => write!(f, "COLLATE {collation}"),
            Self::Verbatim(text) => f.write_str(text),
        }
    }
}

impl Display for Infix {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Self::In { negated } | Self::Pattern { negated, .. } = self {
            f.write_str(not(*negated))?;
        }
        f.write_str(match self {
            Self::And => "AND",
            Self::Or => "OR",
            Self::Equal => "=",
            Self::NotEqual => "<>",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
            Self::ShiftLeft => "<<",
            Self::Distinct => "IS DISTINCT FROM",
            Self::NotDistinct => "IS NOT DISTINCT FROM",
            Self::In { .. } => "IN",
            Self::Pattern { operator, .. } => match operator {
                PatternOperator::Like => "LIKE",
                PatternOperator::Ilike => "ILIKE",
                PatternOperator::SimilarTo => "SIMILAR TO",
                PatternOperator::Glob => "GLOB",
                PatternOperator::Regexp => "REGEXP",
                PatternOperator::Match => "MATCH",
            },
            Self::Escape => "ESCAPE",
            Self::Other(symbols) => symbols,
        })
    }
}

impl Display for Lead {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Case => "CASE",
            Self::When => "WHEN",
            Self::Then => "THEN",
            Self::Else => "ELSE",
            Self::End => "END",
            Self::Keywords(keywords) => keywords,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_quoted_only_if_it_would_read_back_as_something_else() {
        assert_eq!(identifier("_job2"), "_job2");
        assert_eq!(identifier("Job"), r#""Job""#);
        assert_eq!(identifier("2a"), r#""2a""#);
        assert_eq!(identifier("null"), r#""null""#);
    }
}
