//! Takes out of a term what says nothing: the casts that Postgres adds, `ELSE NULL`, `flag = 1`.

use super::casts::{self, CHOICES, Surroundings, type_of};
use super::term::{Infix, Lead, PhrasePart, Postfix, Prefix, Term, Tested};
use super::{Canonicalizer, stored};
use crate::base::Dialect;
use crate::catalog::types::{Portable, Rank, Type};

/// Functions whose integer arguments Postgres casts to double precision.
const ON_DOUBLES: [&str; 4] = ["sqrt", "power", "ln", "exp"];

/// `column` is the type of the column that the term is the default of.
pub fn whole(scope: &Canonicalizer, term: Term, column: Option<&Type>) -> Term {
    let around = Surroundings { beside: column.as_slice(), is_exact: false };
    numbered(scope, casts::remove(scope, inside(scope, term), around))
}

/// To SQLite true is 1. What is never compared across engines, such as a view, keeps Postgres's `true`.
fn numbered(scope: &Canonicalizer, term: Term) -> Term {
    match term {
        Term::Bool(truth)
            if scope.dialect == Dialect::Sqlite || (scope.columns.is_some() && !scope.tells_more_apart) =>
        {
            Term::Number(u8::from(truth).to_string())
        }
        other => other,
    }
}

/// Simplifies the operands, and leaves a cast of the whole alone.
fn inside(scope: &Canonicalizer, term: Term) -> Term {
    match term {
        Term::Cast(operand, kind) => cast(scope, inside(scope, *operand), kind),
        Term::Prefix(operator, operand) => whole(scope, *operand, None).prefixed(operator),
        Term::Postfix(operand, operator) => whole(scope, *operand, None).followed_by(operator),
        Term::Infix(operator, operands) => infix(scope, operator, operands),
        Term::In { negated, operand, mut list } => {
            list.insert(0, *operand);
            let mut list = together(scope, list, None);
            Term::In { negated, operand: Box::new(list.remove(0)), list }
        }
        Term::Call(name, arguments) => {
            let arguments = call_arguments(scope, &name, arguments);
            Term::Call(name, arguments)
        }
        Term::Array(items) => Term::Array(together(scope, items, None)),
        Term::Phrase(parts) => phrase(scope, parts),
        leaf => leaf,
    }
}

/// The cast of an array is one of each element.
fn cast(scope: &Canonicalizer, operand: Term, kind: Type) -> Term {
    match (operand, kind.element()) {
        (Term::Array(items), Some(element)) if !items.is_empty() => {
            inside(scope, Term::Array(items.into_iter().map(|item| item.cast(element.clone())).collect()))
        }
        (operand, _) => {
            casts::remove(scope, operand, Surroundings { beside: &[], is_exact: true }).cast(kind)
        }
    }
}

fn infix(scope: &Canonicalizer, operator: Infix, operands: Vec<Term>) -> Term {
    let mut operands = together(scope, operands, Some(&operator));
    // Both engines read a quoted value as the column that it is compared with.
    if let [column @ Term::Column(_), value @ Term::Text(_)] = &mut operands[..]
        && operator.is_comparison()
        && let Some(kind) = type_of(scope, column)
        && (kind.rank().is_some() || kind.portable == Portable::Timestamp)
    {
        *value = stored::constant(value.clone(), &kind);
    }
    truth_test(scope, operator, operands)
}

/// SQLite has no booleans, so its way to test one is to compare it.
fn truth_test(scope: &Canonicalizer, operator: Infix, mut operands: Vec<Term>) -> Term {
    let is_flag = |operand| type_of(scope, operand).is_some_and(|kind| kind.portable == Portable::Boolean);
    let truth = match &operands[..] {
        [flag, Term::Number(digit)] if (digit == "0" || digit == "1") && is_flag(flag) => digit == "1",
        _ => return Term::Infix(operator, operands),
    };
    match operator {
        Infix::Equal if truth => operands.remove(0),
        Infix::Equal => operands.remove(0).prefixed(Prefix::Not),
        Infix::NotDistinct => {
            operands.remove(0).followed_by(Postfix::Is { negated: false, value: Tested::Truth(truth) })
        }
        _ => Term::Infix(operator, operands),
    }
}

fn call_arguments(scope: &Canonicalizer, function: &str, arguments: Vec<Term>) -> Vec<Term> {
    if ON_DOUBLES.contains(&function) {
        return arguments.into_iter().map(|argument| unpromoted(scope, inside(scope, argument))).collect();
    }
    if scope.dialect == Dialect::Sqlite || CHOICES.contains(&function) {
        return together(scope, arguments, None);
    }
    // A function such as jsonb_build_object can tell true from 1.
    let mut truths = Vec::new();
    for (index, argument) in arguments.iter().enumerate() {
        if let Term::Bool(truth) = argument {
            truths.push((index, *truth));
        }
    }
    let mut arguments = together(scope, arguments, None);
    for (index, truth) in truths {
        arguments[index] = Term::Bool(truth);
    }
    arguments
}

/// Without a cast from an integer to double precision.
fn unpromoted(scope: &Canonicalizer, argument: Term) -> Term {
    let double = Type::named(Dialect::Postgres, "double precision");
    let is_integer = |term| type_of(scope, term).is_some_and(|kind| kind.rank() == Some(Rank::Integer));
    if matches!(&argument, Term::Cast(inner, kind) if *kind == double && is_integer(inner)) {
        return casts::remove(scope, argument, Surroundings { beside: &[&double], is_exact: false });
    }
    argument
}

fn phrase(scope: &Canonicalizer, parts: Vec<PhrasePart>) -> Term {
    let (leads, operands): (Vec<_>, Vec<_>) = parts.into_iter().map(|part| (part.lead, part.operand)).unzip();
    let mut parts = Vec::new();
    for (lead, operand) in leads.into_iter().zip(together(scope, operands, None)) {
        if lead != Lead::Else || operand != Term::Null {
            parts.push(PhrasePart { lead, operand });
        }
    }
    Term::Phrase(parts)
}

/// The type of one of several operands.
struct Typed {
    index: usize,
    kind: Type,
}

/// Simplifies operands that Postgres brings to a common type.
fn together(scope: &Canonicalizer, operands: Vec<Term>, operator: Option<&Infix>) -> Vec<Term> {
    let operands: Vec<_> = operands.into_iter().map(|operand| inside(scope, operand)).collect();
    let has_casts = operands.iter().any(|operand| matches!(operand, Term::Cast(..)));
    let types = if has_casts { lasting_types(scope, &operands) } else { Vec::new() };
    let is_exact = matches!(operator, Some(Infix::Divide | Infix::Remainder));
    let mut simplified = Vec::with_capacity(operands.len());
    for (index, operand) in operands.into_iter().enumerate() {
        let beside: Vec<_> =
            types.iter().filter(|other| other.index != index).map(|other| &other.kind).collect();
        if operator.is_some_and(|operator| casts::chooses_operator(scope, &operand, operator, &beside)) {
            simplified.push(operand);
        } else {
            simplified.push(numbered(
                scope,
                casts::remove(scope, operand, Surroundings { beside: &beside, is_exact }),
            ));
        }
    }
    simplified
}

/// Only an operand that keeps its type can give it to the others: one with no cast, or the first cast
/// of a column.
fn lasting_types(scope: &Canonicalizer, operands: &[Term]) -> Vec<Typed> {
    let first_cast =
        operands.iter().position(|operand| matches!(operand, Term::Cast(inner, _) if inner.reads_a_column()));
    let mut types: Vec<Typed> = Vec::new();
    for (index, operand) in operands.iter().enumerate() {
        if matches!(operand, Term::Cast(..)) && Some(index) != first_cast {
            continue;
        }
        // Two of a type are enough for each operand to have another of it, however long the list.
        if let Some(kind) = type_of(scope, operand)
            && types.iter().filter(|known| known.kind == kind).count() < 2
        {
            types.push(Typed { index, kind });
        }
    }
    types
}
