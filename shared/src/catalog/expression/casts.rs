//! Which casts change nothing. Postgres prints those that it adds just like the ones that people
//! write, so a cast goes only where the expression would have had that type anyway.

use super::term::{Infix, Lead, Postfix, Prefix, Term};
use super::{Canonicalizer, forms, identifier, stored};
use crate::base::Dialect;
use crate::catalog::types::{Rank, Type};

/// Functions that give one of their arguments.
pub const CHOICES: [&str; 4] = ["coalesce", "nullif", "greatest", "least"];

/// Where a cast stands.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    /// The types of the other operands.
    pub beside: &'a [&'a Type],
    /// Even an integer's promotion matters, as in a division.
    pub is_exact: bool,
}

impl Surroundings<'_> {
    /// Whether another operand would promote a number to this type anyway.
    fn promotes_to(self, kind: &Type) -> bool {
        kind.rank() > Some(Rank::Integer) && self.beside.iter().any(|other| other.rank() >= kind.rank())
    }
}

/// Postgres has operators for mixed integers and mixed floats, so it adds neither of these casts: one
/// makes the arithmetic 64 bits wide, and the other rounds to single precision.
pub fn chooses_operator(scope: &Canonicalizer, operand: &Term, operator: &Infix, beside: &[&Type]) -> bool {
    let Term::Cast(inner, kind) = operand else { return false };
    match (&**inner, kind.base.as_str()) {
        (Term::Number(digits), "bigint") => {
            matches!(operator, Infix::Add | Infix::Subtract | Infix::Multiply | Infix::ShiftLeft)
                && digits.parse::<i32>().is_ok()
                && !beside.iter().any(|other| other.base == "bigint" || other.rank() > Some(Rank::Integer))
        }
        (inner, "real") => {
            inner.reads_a_column() && type_of(scope, inner).is_none_or(|own| own.base != "real")
        }
        _ => false,
    }
}

/// Drops the cast around `term`, if there is one and it changes nothing.
pub fn remove(scope: &Canonicalizer, term: Term, around: Surroundings) -> Term {
    let Term::Cast(operand, kind) = term else { return term };
    match *operand {
        Term::Null => Term::Null,
        operand if kind.is_bounded() => operand.cast(kind),
        Term::Text(text) => of_text(scope, text, kind, around),
        operand => of_value(scope, operand, kind, around),
    }
}

fn of_text(scope: &Canonicalizer, text: String, kind: Type, around: Surroundings) -> Term {
    // On its way to another type, this one loses its trailing spaces.
    if around.is_exact && kind.base == "bpchar" && text.ends_with(' ') {
        return Term::Text(text).cast(kind);
    }
    if kind.is_text() {
        return Term::Text(text);
    }
    if kind.rank().is_some() && stored::is_number(&text) {
        return of_value(scope, forms::number(&text), kind, around);
    }
    if let Some(digits) = text.strip_prefix("\\x").filter(|_| kind.base == "bytea") {
        return Term::Verbatim(format!("x'{digits}'"));
    }
    let is_implied = around.beside.iter().any(|other| other.base == kind.base)
        || (kind.base == "regclass" && around.beside.is_empty())
        || kind.base == "regconfig";
    if is_implied { Term::Text(text) } else { Term::Text(text).cast(kind) }
}

fn of_value(scope: &Canonicalizer, operand: Term, kind: Type, around: Surroundings) -> Term {
    let Some(own) = type_of(scope, &operand) else { return operand.cast(kind) };
    let is_promoted = own.rank().is_some() && own.rank() < kind.rank();
    let is_same_rank = own.rank().is_some() && own.rank() == kind.rank();
    let changes_nothing = match &operand {
        // A SQLite column can hold any kind of value, so this cast does something. The plus keeps it
        // from being dropped when the text is read again, as Postgres would read it.
        Term::Column(_) if scope.dialect == Dialect::Sqlite && is_same_rank => {
            return operand.prefixed(Prefix::Plus).cast(kind);
        }
        // Single precision changes most fractions.
        Term::Number(digits) if kind.base == "real" && digits.contains('.') => false,
        Term::Number(_) if is_same_rank || (is_promoted && !around.is_exact) => true,
        _ => {
            own.base == kind.base
                || (own.base == "varchar" && kind.base == "text")
                || (is_promoted && around.promotes_to(&kind))
        }
    };
    if changes_nothing { operand } else { operand.cast(kind) }
}

/// The type, where it is plain to see.
pub fn type_of(scope: &Canonicalizer, term: &Term) -> Option<Type> {
    let named = |name| Some(Type::named(Dialect::Postgres, name));
    match term {
        Term::Number(digits) => named(if digits.contains('.') { "numeric" } else { "integer" }),
        Term::Column(printed) => {
            let columns = scope.columns?;
            let quoted =
                || columns.iter().find(|(name, _)| identifier(name) == *printed).map(|(_, kind)| kind);
            columns.get(printed).or_else(quoted).cloned()
        }
        Term::Cast(_, kind) => Some(kind.clone()),
        Term::Prefix(Prefix::Minus, operand) | Term::Postfix(operand, Postfix::Collate(_)) => {
            type_of(scope, operand)
        }
        Term::Infix(operator, operands) if operator.is_arithmetic() => {
            widest(scope, operands.iter()).filter(|kind| kind.rank().is_some())
        }
        Term::Call(name, arguments)
            if CHOICES.contains(&name.as_str()) || name == "abs" || name == "round" =>
        {
            widest(scope, arguments.iter())
        }
        Term::Call(name, _) if name == "length" => named("integer"),
        Term::Phrase(parts) => {
            let results = parts.iter().filter(|part| matches!(part.lead, Lead::Then | Lead::Else));
            widest(scope, results.map(|part| &part.operand))
        }
        _ => None,
    }
}

/// Of several types of the highest rank, the first.
fn widest<'a>(scope: &Canonicalizer, terms: impl DoubleEndedIterator<Item = &'a Term>) -> Option<Type> {
    terms.rev().filter_map(|term| type_of(scope, term)).max_by_key(Type::rank)
}
