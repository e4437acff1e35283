//! An expression reduced to its meaning: no parentheses, no qualifiers, and one node for all spellings.

use crate::catalog::types::Type;
use crate::sql::ast::PatternOperator;

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Null,
    Bool(bool),
    Number(String),
    Text(String),
    /// As it is printed, with any quotes.
    Column(String),
    /// Printed as it is: a keyword, a blob, a subquery.
    Verbatim(String),
    Call(String, Vec<Term>),
    Prefix(Prefix, Box<Term>),
    Postfix(Box<Term>, Postfix),
    /// Two operands; any number for AND and OR.
    Infix(Infix, Vec<Term>),
    In {
        negated: bool,
        operand: Box<Term>,
        list: Vec<Term>,
    },
    Cast(Box<Term>, Type),
    Array(Vec<Term>),
    /// A CASE, or the arguments of a call such as `substring(a FROM 2)`.
    Phrase(Vec<PhrasePart>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Prefix {
    Not,
    Minus,
    Plus,
    BitNot,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Postfix {
    Is {
        negated: bool,
        value: Tested,
    },
    Collate(String),
    /// Printed as it is: subscripts, or a call's FILTER, OVER or WITHIN GROUP.
    Verbatim(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tested {
    Null,
    Truth(bool),
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Infix {
    And,
    Or,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    Distinct,
    NotDistinct,
    /// The right operand is a subquery.
    In {
        negated: bool,
    },
    Pattern {
        negated: bool,
        operator: PatternOperator,
    },
    /// Joins a pattern to its escape character.
    Escape,
    /// Symbols that no rewrite needs to know.
    Other(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct PhrasePart {
    pub lead: Lead,
    pub operand: Term,
}

/// What stands before an operand in a phrase.
#[derive(Clone, Debug, PartialEq)]
pub enum Lead {
    Case,
    When,
    Then,
    Else,
    End,
    /// A function's own keywords, in capitals. Its first argument may have none.
    Keywords(String),
}

impl Infix {
    pub fn is_logical(&self) -> bool {
        matches!(self, Self::And | Self::Or)
    }

    pub fn is_comparison(&self) -> bool {
        use Infix::*;
        matches!(self, Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual)
    }

    pub fn is_arithmetic(&self) -> bool {
        matches!(self, Self::Add | Self::Subtract | Self::Multiply | Self::Divide | Self::Remainder)
    }
}

impl Term {
    /// What stands where a phrase has keywords and no operand, as after END.
    pub const NOTHING: Self = Self::Verbatim(String::new());

    pub fn binary(operator: Infix, left: Self, right: Self) -> Self {
        Self::Infix(operator, vec![left, right])
    }

    pub fn prefixed(self, operator: Prefix) -> Self {
        Self::Prefix(operator, Box::new(self))
    }

    pub fn followed_by(self, operator: Postfix) -> Self {
        Self::Postfix(Box::new(self), operator)
    }

    pub fn cast(self, kind: Type) -> Self {
        Self::Cast(Box::new(self), kind)
    }

    pub fn operands(&self) -> Vec<&Self> {
        match self {
            Self::Call(_, all) | Self::Infix(_, all) | Self::Array(all) => all.iter().collect(),
            Self::Prefix(_, one) | Self::Postfix(one, _) | Self::Cast(one, _) => vec![one],
            Self::In { operand, list, .. } => list.iter().chain([&**operand]).collect(),
            Self::Phrase(parts) => parts.iter().map(|part| &part.operand).collect(),
            _ => Vec::new(),
        }
    }

    /// The same node, with each of its operands changed.
    pub fn with_operands(self, change: &dyn Fn(Self) -> Self) -> Self {
        let each = |terms: Vec<Self>| terms.into_iter().map(change).collect();
        match self {
            Self::Call(name, arguments) => Self::Call(name, each(arguments)),
            Self::Infix(operator, operands) => Self::Infix(operator, each(operands)),
            Self::Array(items) => Self::Array(each(items)),
            Self::Prefix(operator, operand) => change(*operand).prefixed(operator),
            Self::Postfix(operand, operator) => change(*operand).followed_by(operator),
            Self::Cast(operand, kind) => change(*operand).cast(kind),
            Self::In { negated, operand, list } => {
                Self::In { negated, operand: Box::new(change(*operand)), list: each(list) }
            }
            Self::Phrase(parts) => {
                let changed =
                    |part: PhrasePart| PhrasePart { lead: part.lead, operand: change(part.operand) };
                Self::Phrase(parts.into_iter().map(changed).collect())
            }
            leaf => leaf,
        }
    }

    pub fn reads_a_column(&self) -> bool {
        matches!(self, Self::Column(_)) || self.operands().into_iter().any(Self::reads_a_column)
    }

    /// The number of its nodes.
    pub fn size(&self) -> usize {
        1 + self.operands().into_iter().map(Self::size).sum::<usize>()
    }
}
