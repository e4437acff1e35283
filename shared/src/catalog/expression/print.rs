//! The canonical text of an expression. It reads back the same on both engines, so it has parentheses
//! wherever their precedence could differ.

use std::fmt::{self, Display, Formatter};

use super::Expr;
use crate::base::Dialect;
use crate::sql::{literal, quote};

/// The words that our own grammar would take for something other than a name.
const RESERVED: [&str; 30] = [
    "and",
    "as",
    "asc",
    "between",
    "case",
    "check",
    "collate",
    "current_date",
    "current_time",
    "current_timestamp",
    "default",
    "desc",
    "distinct",
    "else",
    "end",
    "false",
    "for",
    "from",
    "group",
    "in",
    "is",
    "not",
    "null",
    "or",
    "order",
    "select",
    "then",
    "true",
    "when",
    "with",
];

pub fn identifier(name: &str) -> String {
    let plain = name.starts_with(|c: char| c.is_ascii_lowercase() || c == '_')
        && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_');
    if plain && !RESERVED.contains(&name) { name.into() } else { quote(Dialect::Postgres, name) }
}

impl Expr {
    fn operands(&self) -> Vec<&Self> {
        match self {
            Self::Call(_, all) | Self::Infix(_, all) | Self::Array(all) => all.iter().collect(),
            Self::Prefix(_, one) | Self::Postfix(one, _) | Self::Cast(one, _) => vec![one],
            Self::In { operand, list, .. } => list.iter().chain([&**operand]).collect(),
            Self::Phrase(parts) => parts.iter().map(|(_, operand)| operand).collect(),
            _ => Vec::new(),
        }
    }

    pub(super) fn reads_a_column(&self) -> bool {
        matches!(self, Self::Column(_)) || self.operands().iter().any(|operand| operand.reads_a_column())
    }

    pub(super) fn size(&self) -> usize {
        1 + self.operands().iter().map(|operand| operand.size()).sum::<usize>()
    }

    fn is_logical(&self) -> bool {
        matches!(self, Self::Infix(operator, _) if operator == "AND" || operator == "OR")
    }

    fn as_operand(&self) -> String {
        match self {
            Self::Infix(operator, _) if operator == "ESCAPE" => self.to_string(),
            Self::Infix(..) | Self::Prefix(..) | Self::Postfix(..) | Self::In { .. } => format!("({self})"),
            _ => self.to_string(),
        }
    }
}

fn list(items: &[Expr]) -> String {
    items.iter().map(Expr::to_string).collect::<Vec<_>>().join(", ")
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Bool(truth) => truth.fmt(f),
            Self::Number(text) | Self::Column(text) | Self::Verbatim(text) => f.write_str(text),
            Self::Text(text) => f.write_str(&literal(Dialect::Sqlite, text)),
            Self::Call(name, args) => write!(f, "{name}({})", list(args)),
            Self::Prefix(operator, operand) if matches!(**operand, Self::Number(_)) => {
                write!(f, "{operator}({operand})")
            }
            Self::Prefix(operator, operand) => write!(f, "{operator}{}", operand.as_operand()),
            Self::Postfix(operand, operator) => write!(f, "{} {operator}", operand.as_operand()),
            Self::Infix(operator, operands) => {
                let bare = |operand: &Self| {
                    if self.is_logical() && !operand.is_logical() {
                        operand.to_string()
                    } else {
                        operand.as_operand()
                    }
                };
                f.write_str(&operands.iter().map(bare).collect::<Vec<_>>().join(&format!(" {operator} ")))
            }
            Self::In { negated, operand, list: items } => write!(
                f,
                "{} {}IN ({})",
                operand.as_operand(),
                if *negated { "NOT " } else { "" },
                list(items)
            ),
            Self::Cast(operand, kind) => write!(f, "CAST({operand} AS {})", kind.native),
            Self::Array(items) => write!(f, "ARRAY[{}]", list(items)),
            Self::Phrase(parts) => {
                let words = parts.iter().flat_map(|(words, operand)| [words.clone(), operand.to_string()]);
                f.write_str(&words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "))
            }
        }
    }
}
