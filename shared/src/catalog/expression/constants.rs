//! Constants as Postgres prints them: it keeps the value of `interval '1 hour'`, and gives back `'01:00:00'`.
//! Only the server knows all the spellings of a value, so it is asked. This is no part of form 1.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::Canonicalizer;
use super::casts::{CHOICES, type_of};
use super::term::{Infix, Term};
use crate::base::{Dialect, Result};
use crate::catalog::long_names;
use crate::catalog::types::{Portable, Type};
use crate::engine::schema::Constant;
use crate::sql::Relation;

/// The server's own types that have several spellings for a value. Reading one runs none of a user's code.
#[rustfmt::skip]
const RESPELLED: [&str; 31] = [
    "boolean", "bytea", "uuid", "jsonb", "money", "inet", "cidr", "macaddr", "macaddr8", "tsvector", "tsquery",
    "date", "time", "time with time zone", "timestamp", "timestamp with time zone", "interval",
    "smallint", "integer", "bigint", "numeric", "real", "double precision", "point", "circle",
    "int4range", "int8range", "numrange", "daterange", "tsrange", "tstzrange",
];
const INTERVAL_WORDS: [&str; 8] = ["interval", "year", "month", "day", "hour", "minute", "second", "to"];
/// What these stand for depends on when they are read.
const MOMENTS: [&str; 4] = ["now", "today", "tomorrow", "yesterday"];
/// Besides comparisons, the operators that read a string as the type of their other operand.
const ON_ONE_TYPE: [&str; 3] = ["@>", "<@", "&&"];

/// Gives the server's spelling of a constant; `None` if it refuses it.
pub type Speller<'a> = &'a dyn Fn(&Constant) -> Result<Option<String>>;

/// What the server has said. An expression may be read on a stack of its own, from which the server can't
/// be called. So reading one only notes what it lacks, and is done again after [`Self::learn`].
#[derive(Default)]
pub struct Spellings {
    known: RefCell<BTreeMap<Constant, Option<String>>>,
    lacking: RefCell<BTreeSet<Constant>>,
}

impl Spellings {
    /// Asks for all that was lacking, and tells whether there was any.
    pub fn learn(&self, speller: Speller) -> Result<bool> {
        let lacking = self.lacking.take();
        for constant in &lacking {
            self.known.borrow_mut().insert(constant.clone(), speller(constant)?);
        }
        Ok(!lacking.is_empty())
    }

    fn of(&self, text: &str, kind: &Type) -> Option<String> {
        let constant = Constant { text: text.into(), type_name: type_to_ask_for(text, kind)? };
        let known = self.known.borrow().get(&constant).cloned();
        if known.is_none() {
            self.lacking.borrow_mut().insert(constant);
        }
        known.flatten()
    }
}

/// It goes into SQL, so it is made of nothing but known words and digits.
fn type_to_ask_for(text: &str, kind: &Type) -> Option<String> {
    let element = kind.base.strip_suffix("[]");
    let base = element.unwrap_or(&kind.base);
    let is_on_the_clock = ["date", "time", "ts"].iter().any(|start| base.starts_with(start));
    if is_on_the_clock && MOMENTS.iter().any(|word| text.to_ascii_lowercase().contains(word)) {
        return None;
    }
    if is_interval(kind) {
        return Some(kind.native.clone());
    }
    if RESPELLED.contains(&base) {
        return Some(kind.base.clone());
    }
    // Any other array is respelled only around its elements.
    element.map(|_| "text[]".into())
}

/// With any fields and precision, which decide how its text is read.
fn is_interval(kind: &Type) -> bool {
    let name = kind.native.trim_end_matches(|c: char| c.is_ascii_digit() || c == '(' || c == ')');
    name.starts_with("interval") && name.split(' ').all(|word| INTERVAL_WORDS.contains(&word))
}

fn named(name: &str) -> Type {
    Type::named(Dialect::Postgres, name)
}

/// The term with its constants as Postgres would print them. A bare string is read as `expected`.
pub fn respelled(scope: &Canonicalizer, term: Term, expected: Option<&Type>) -> Term {
    let Some(spellings) = scope.spellings else { return term };
    let constant = |text: &str, kind: &Type| spellings.of(text, kind).map(|text| typed(text, kind));
    let whole = match (&term, expected) {
        (Term::Text(text), Some(kind)) if is_interval(kind) => constant(text, kind),
        (Term::Text(text), Some(kind)) => constant(text, &Type::spelled(&kind.base, scope.default_schema)),
        (Term::Number(digits), _) if digits.contains('e') => constant(digits, &named("numeric")),
        (Term::Cast(operand, kind), _) => match &**operand {
            Term::Text(text) => constant(text, kind),
            Term::Array(items) if items.is_empty() => Some(Term::Text("{}".into()).cast(kind.clone())),
            _ => None,
        },
        (Term::Call(name, arguments), _) if name == "nextval" => {
            sequence(scope, arguments).map(|sequence| Term::Call(name.clone(), vec![Term::Text(sequence)]))
        }
        _ => None,
    };
    whole.unwrap_or_else(|| {
        let expected = type_of_strings_in(scope, &term, expected);
        term.with_operands(&|operand| respelled(scope, operand, expected.as_ref()))
    })
}

fn typed(text: String, kind: &Type) -> Term {
    match kind.base.as_str() {
        "boolean" => Term::Bool(text == "true"),
        // Its fields and its precision have done their work.
        _ if is_interval(kind) => Term::Text(text).cast(named("interval")),
        _ => Term::Text(text).cast(kind.clone()),
    }
}

/// The type that Postgres gives to a bare string among the term's operands, where that is plain to see.
fn type_of_strings_in(scope: &Canonicalizer, term: &Term, expected: Option<&Type>) -> Option<Type> {
    let shared = || {
        let kind = term.operands().into_iter().find_map(|operand| type_of(scope, operand))?;
        Some(named(if is_interval(&kind) { "interval" } else { &kind.base }))
    };
    let is_instant = |operand: &Term| match operand {
        Term::Verbatim(keyword) => keyword.contains("TIMESTAMP") && !keyword.contains('\''),
        _ => type_of(scope, operand).is_some_and(|kind| kind.portable == Portable::Timestamp),
    };
    match term {
        Term::Infix(Infix::Add, operands) if operands.iter().any(is_instant) => Some(named("interval")),
        Term::Infix(operator, _) if operator.is_comparison() => shared(),
        Term::Infix(Infix::Distinct | Infix::NotDistinct, _) | Term::In { .. } => shared(),
        Term::Infix(Infix::Other(symbols), _) if ON_ONE_TYPE.contains(&symbols.as_str()) => shared(),
        Term::Call(name, _) if CHOICES.contains(&name.as_str()) => shared(),
        Term::Cast(operand, kind) if matches!(**operand, Term::Array(_)) => Some(kind.clone()),
        // Under no cast, an array of strings is one of text.
        Term::Array(_) => expected.and_then(Type::element).filter(|element| !element.is_text()),
        _ => None,
    }
}

/// One name for the sequence that `nextval` is given.
fn sequence(scope: &Canonicalizer, arguments: &[Term]) -> Option<String> {
    let argument = match arguments {
        [Term::Cast(operand, kind)] if kind.base == "regclass" => operand,
        [argument] => argument,
        _ => return None,
    };
    let Term::Text(text) = argument else { return None };
    let Relation { schema, name } = Relation::read(Dialect::Postgres, text).ok()?;
    let schema = schema.unwrap_or_else(|| scope.default_schema.into());
    Some(Relation { schema: Some(schema), name: long_names::cut(&name) }.sql(Dialect::Postgres))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_server_is_asked_only_for_its_own_types() {
        let asked = |name| type_to_ask_for("1", &named(name));
        assert_eq!(asked("interval day to second(3)").unwrap(), "interval day to second(3)");
        assert_eq!(asked("timestamp(0)").unwrap(), "timestamp");
        assert_eq!(asked("mood[]").unwrap(), "text[]");
        assert_eq!(asked("mood"), None);
        assert_eq!(asked("interval(f(1))"), None);
        assert_eq!(asked("interval_of_ours"), None);
    }

    #[test]
    fn a_moment_has_no_lasting_spelling() {
        assert_eq!(type_to_ask_for("Today", &named("date")), None);
    }
}
