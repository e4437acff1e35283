//! A fact as a caller writes it, and its rows as the declared types.

use std::rc::Rc;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{Provenance, Source, State};
use crate::base::Rows;
use crate::base::json::Map;
use crate::base::time::Instant;
use crate::base::value::{cut, exact_digits};
use crate::base::{Error, Result, Value};
use crate::model::pack::{Fact, Type};

/// Rows stay text until a declaration says which fields to keep.
pub struct FactInput<'a> {
    pub rows: std::result::Result<&'a RawValue, String>,
    pub observed_at: Option<Instant>,
    /// If there is one, each row is a list of text cells, as in CSV.
    pub header: Option<Vec<String>>,
    /// The rows may be anything that a program printed, such as an error's body.
    pub strict: bool,
}

impl<'de: 'a, 'a> Deserialize<'de> for FactInput<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        Self::from_json(<&RawValue>::deserialize(deserializer)?)
            .map_err(|error| D::Error::custom(error.message))
    }
}

impl<'a> FactInput<'a> {
    pub fn read(text: &'a str) -> Result<Self> {
        Self::from_json(crate::base::json::read_any(text, "the fact", &crate::base::limits::OPTIONS)?)
    }

    fn from_json(json: &'a RawValue) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Envelope<'a> {
            #[serde(borrow)]
            rows: Option<&'a RawValue>,
            observed_at: Option<Instant>,
            error: Option<String>,
            header: Option<Vec<String>>,
            #[serde(default)]
            strict: bool,
        }
        let is_list = |json: &RawValue| json.get().starts_with('[');
        let envelope = match json.get().as_bytes()[0] {
            b'[' => Some(Envelope {
                rows: Some(json),
                observed_at: None,
                error: None,
                header: None,
                strict: false,
            }),
            b'{' => Some(crate::base::json::parse(json.get()).map_err(without_position)?),
            _ => None,
        };
        match envelope {
            Some(Envelope { rows: Some(rows), observed_at, error: None, header, strict })
                if is_list(rows) =>
            {
                Ok(Self { rows: Ok(rows), observed_at, header, strict })
            }
            Some(Envelope { rows: None, observed_at, error: Some(error), header: None, .. }) => {
                Ok(Self { rows: Err(cut(&error)), observed_at, header: None, strict: false })
            }
            _ => Err(Error::input(
                r#"expected a list of rows, {"rows": [...], "observed_at": ...} or {"error": ...}"#,
            )),
        }
    }

    pub fn provenance(&self, from: Source, fact: &Fact, now: Instant) -> Provenance {
        // A time far in the future is a broken clock, and would otherwise never grow stale.
        let is_ahead = |at| at - now.max(Instant::now()) > fact.max_age();
        let stale = self.observed_at.is_some_and(|at| now - at > fact.max_age() || is_ahead(at));
        let state = match self.rows {
            Err(_) => State::Unavailable,
            Ok(_) if stale => State::Stale,
            Ok(_) => State::Up,
        };
        Provenance { state, from: Some(from), observed_at: self.observed_at, error: self.rows.clone().err() }
    }

    /// The declared columns of each row. Errors name the place and never quote the value.
    pub fn typed(&self, name: &str, columns: &Map<Type>) -> Result<Rows> {
        let Ok(rows) = self.rows else { return Ok(Rows::default()) };
        let rows: Vec<&RawValue> = serde_json::from_str(rows.get()).map_err(without_position)?;
        if let Some(header) = &self.header {
            return super::cells::typed(name, header, &rows, columns).map(Rc::new);
        }
        let typed = |(index, row): (usize, &RawValue)| {
            if !row.get().starts_with('{') {
                return Err(Error::input(format!("facts.{name}[{index}]: expected an object")));
            }
            let fields: Map<&RawValue> = serde_json::from_str(row.get())
                .map_err(|error| without_position(error).at(format_args!("facts.{name}[{index}]")))?;
            if self.strict
                && let Some(problem) = foreign(&fields, columns)
            {
                return Err(Error::input(format!("facts.{name}[{index}]: {problem}")));
            }
            let field = |(column, kind): (&String, &Type)| match fields.get(column) {
                None => Ok(Value::Null),
                Some(json) => value(json.get(), *kind).ok_or_else(|| {
                    Error::input(format!("facts.{name}[{index}].{column}: {}", mismatch(json, *kind)))
                }),
            };
            columns.iter().map(field).collect()
        };
        rows.into_iter().enumerate().map(typed).collect::<Result<_>>().map(Rc::new)
    }
}

/// Why a row would be read as NULLs that nobody meant.
fn foreign(fields: &Map<&RawValue>, columns: &Map<Type>) -> Option<String> {
    let absent: Vec<_> =
        columns.keys().map(String::as_str).filter(|name| !fields.contains_key(*name)).collect();
    let miscased = absent.iter().find(|name| fields.keys().any(|field| field.eq_ignore_ascii_case(name)));
    let none = || (absent.len() == columns.len()).then(|| format!("it has none of {}", absent.join(", ")));
    miscased.map(|name| format!("it spells {name} in another letter case")).or_else(none)
}

/// Rows as the JSON that [`FactInput::read`] reads back.
pub fn write_rows<'a>(rows: impl Iterator<Item = impl Iterator<Item = (&'a String, &'a Value)>>) -> String {
    let object = |row| {
        serde_json::Value::from_iter(Iterator::map(row, |(name, value): (&String, &Value)| {
            (name, value.to_json())
        }))
    };
    format!("[{}]", rows.map(|row| object(row).to_string()).collect::<Vec<_>>().join(","))
}

/// A position within a fragment would only mislead.
fn without_position(error: serde_json::Error) -> Error {
    let message = error.to_string();
    Error::input(message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause))
}

pub(super) fn value(json: &str, kind: Type) -> Option<Value> {
    let number = || exact_digits(json).map(|digits| Value::Decimal(digits.into()).canonical());
    match (kind, json) {
        (_, "null") => Some(Value::Null),
        (Type::Boolean, "true" | "1") => Some(true.into()),
        (Type::Boolean, "false" | "0") => Some(false.into()),
        (Type::Boolean, _) => None,
        (Type::Text, _) => {
            serde_json::from_str::<String>(json).ok().filter(|text| !text.contains('\0')).map(Value::from)
        }
        (Type::Integer, _) => json.parse().ok().or_else(|| number()?.as_int()).map(Value::Int),
        (Type::Real, _) => json.parse().ok().filter(|x: &f64| x.is_finite()).map(Value::Real),
        (Type::Numeric, _) => number(),
    }
}

pub(super) fn expected(kind: Type) -> &'static str {
    match kind {
        Type::Text => "text",
        Type::Integer => "a 64-bit integer",
        Type::Real | Type::Numeric => "a number",
        Type::Boolean => "a boolean",
    }
}

fn mismatch(json: &RawValue, kind: Type) -> String {
    let found = match json.get().as_bytes()[0] {
        b'"' if kind == Type::Text => "a string with a NUL or half a surrogate pair",
        b'"' => "a string",
        b'[' => "a list",
        b'{' => "an object",
        b't' | b'f' => "a boolean",
        _ if matches!(kind, Type::Text | Type::Boolean) => "a number",
        _ => "a number that doesn't fit",
    };
    format!("expected {}, found {found}", expected(kind))
}
