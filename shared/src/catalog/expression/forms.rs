//! Spellings that mean the same, built as one term.

use super::term::{Infix, Postfix, Prefix, Term, Tested};

/// IN and BETWEEN repeat their operand, which nesting would multiply. A larger one isn't repeated.
const LARGEST_REPEATED: usize = 64;

pub fn can_be_repeated(operand: &Term) -> bool {
    operand.size() <= LARGEST_REPEATED
}

/// One flat run of ANDs or of ORs.
pub fn chain(operator: Infix, operands: Vec<Term>) -> Term {
    let mut flat = Vec::new();
    for operand in operands {
        match operand {
            Term::Infix(own, inner) if own == operator => flat.extend(inner),
            other => flat.push(other),
        }
    }
    if flat.len() == 1 { flat.remove(0) } else { Term::Infix(operator, flat) }
}

pub fn prefixed(operator: Prefix, operand: Term) -> Term {
    match (operator, operand) {
        (Prefix::Minus, Term::Number(digits)) if !digits.starts_with('-') => {
            Term::Number(format!("-{digits}"))
        }
        (Prefix::Plus, number @ Term::Number(_)) => number,
        (Prefix::Not, Term::Infix(Infix::Distinct, operands)) => Term::Infix(Infix::NotDistinct, operands),
        (_, operand) => operand.prefixed(operator),
    }
}

/// Postgres prints IN as `= ANY`, and NOT IN as `<> ALL`.
pub fn binary(operator: Infix, left: Term, right: Term) -> Term {
    let quantifier = match operator {
        Infix::Equal => "any",
        Infix::NotEqual => "all",
        _ => return Term::binary(operator, left, right),
    };
    if let Term::Call(name, arguments) = &right
        && name == quantifier
        && let [array] = &arguments[..]
        && can_be_repeated(&left)
        && let Some(list) = elements(array)
    {
        return membership(operator == Infix::NotEqual, left, list);
    }
    Term::binary(operator, left, right)
}

fn elements(array: &Term) -> Option<Vec<Term>> {
    match array {
        Term::Array(list) => Some(list.clone()),
        // The cast moves to the elements when the schema is dumped and restored.
        Term::Cast(array, kind) => {
            let Term::Array(list) = &**array else { return None };
            let element = kind.element()?;
            Some(list.iter().map(|item| item.clone().cast(element.clone())).collect())
        }
        _ => None,
    }
}

/// As Postgres stores it: constants stay a list if there are several, and the rest become comparisons.
pub fn membership(negated: bool, operand: Term, mut list: Vec<Term>) -> Term {
    let is_constant = |item: &Term| !item.reads_a_column();
    let mut parts = Vec::new();
    if list.is_empty() || list.iter().filter(|item| is_constant(item)).count() > 1 {
        let constants = list.extract_if(.., |item| is_constant(item)).collect();
        parts.push(Term::In { negated, operand: Box::new(operand.clone()), list: constants });
    }
    let comparison = if negated { Infix::NotEqual } else { Infix::Equal };
    for item in list {
        parts.push(Term::binary(comparison.clone(), operand.clone(), item));
    }
    chain(if negated { Infix::And } else { Infix::Or }, parts)
}

/// As Postgres stores it: two comparisons.
pub fn between(negated: bool, operand: Term, low: Term, high: Term) -> Term {
    let [to_low, to_high, joined] = if negated {
        [Infix::Less, Infix::Greater, Infix::Or]
    } else {
        [Infix::GreaterOrEqual, Infix::LessOrEqual, Infix::And]
    };
    chain(joined, vec![Term::binary(to_low, operand.clone(), low), Term::binary(to_high, operand, high)])
}

/// BETWEEN SYMMETRIC, as Postgres stores it. `None` if a bound is too large to be repeated.
pub fn between_either_way(negated: bool, operand: Term, one: Term, other: Term) -> Option<Term> {
    if !can_be_repeated(&one) || !can_be_repeated(&other) {
        return None;
    }
    let upwards = between(negated, operand.clone(), one.clone(), other.clone());
    let downwards = between(negated, operand, other, one);
    Some(chain(if negated { Infix::And } else { Infix::Or }, vec![upwards, downwards]))
}

/// A comparison to which NULL is a value like any other.
pub fn sameness(is_same: bool, left: Term, right: Term) -> Term {
    match right {
        Term::Null => left.followed_by(Postfix::Is { negated: !is_same, value: Tested::Null }),
        right => Term::binary(if is_same { Infix::NotDistinct } else { Infix::Distinct }, left, right),
    }
}

pub fn call(name: &str, arguments: Vec<Term>) -> Term {
    let now = || Term::Verbatim("CURRENT_TIMESTAMP".into());
    let name = match (name, &arguments[..]) {
        ("now" | "transaction_timestamp", []) => return now(),
        ("datetime", [Term::Text(text)]) if text == "now" => return now(),
        ("like_escape", [_, _]) => return Term::Infix(Infix::Escape, arguments),
        ("ifnull", _) => "coalesce",
        ("btrim", _) => "trim",
        ("char_length" | "character_length", _) => "length",
        _ => name,
    };
    Term::Call(name.into(), arguments)
}

/// A fraction keeps its decimal places: `x / 2` and `x / 2.0` differ, and so do 1.5 and 1.50 as text.
pub fn number(text: &str) -> Term {
    let text = text.to_ascii_lowercase().replace('_', "");
    Term::Number(match text.strip_prefix("0x").and_then(|digits| i64::from_str_radix(digits, 16).ok()) {
        Some(hex) => hex.to_string(),
        None if text.starts_with('.') => format!("0{text}"),
        None => text,
    })
}
