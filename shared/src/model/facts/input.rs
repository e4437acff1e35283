//! A fact as a caller writes it, and its rows as the declared types.

use std::rc::Rc;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::{FactState, Provenance, Source, cells, values};
use crate::base::json::{self, Map};
use crate::base::limits::OPTIONS;
use crate::base::time::Instant;
use crate::base::value::cut;
use crate::base::{Error, Kind, Result, Rows, Subject, Value};
use crate::engine::check_sql::ColumnType;
use crate::model::pack::Fact;

const SHAPES: &str = r#"expected a list of rows, {"rows": [...], "observed_at": ...} or {"error": ...}"#;

/// Rows stay text until a declaration says which fields to keep.
pub struct FactInput<'a> {
    /// A list of rows, or the collector's error.
    pub rows: std::result::Result<&'a RawValue, String>,
    pub observed_at: Option<Instant>,
    /// If there is one, each row is a list of text cells, as in CSV.
    header: Option<Vec<String>>,
    /// The rows may be anything that a program printed, such as an error's body.
    strict: bool,
}

/// The spelling of a fact that says more than its rows.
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

impl<'de: 'a, 'a> Deserialize<'de> for FactInput<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(deserializer)?;
        Self::from_json(json).map_err(|error| D::Error::custom(error.message))
    }
}

impl<'a> FactInput<'a> {
    pub fn read(text: &'a str) -> Result<Self> {
        Self::from_json(json::read_any(text, "the fact", &OPTIONS)?)
    }

    /// A fact whose collector failed.
    pub fn unavailable(error: &str) -> Self {
        Self { rows: Err(error.into()), observed_at: None, header: None, strict: false }
    }

    fn from_json(json: &'a RawValue) -> Result<Self> {
        if is_list(json) {
            return Ok(Self { rows: Ok(json), observed_at: None, header: None, strict: false });
        }
        if !is_object(json) {
            return Err(Error::input(SHAPES));
        }
        match json::parse(json.get()).map_err(without_position)? {
            Envelope { rows: Some(rows), error: None, observed_at, header, strict } if is_list(rows) => {
                Ok(Self { rows: Ok(rows), observed_at, header, strict })
            }
            Envelope { rows: None, error: Some(error), header: None, observed_at, .. } => {
                Ok(Self { observed_at, ..Self::unavailable(&cut(&error)) })
            }
            _ => Err(Error::input(SHAPES)),
        }
    }

    pub fn provenance(&self, from: Source, fact: &Fact, now: Instant) -> Provenance {
        let state = match self.rows {
            Err(_) => FactState::Unavailable,
            Ok(_) if self.is_stale(fact, now) => FactState::Stale,
            Ok(_) => FactState::Up,
        };
        Provenance { state, from: Some(from), observed_at: self.observed_at, error: self.rows.clone().err() }
    }

    fn is_stale(&self, fact: &Fact, now: Instant) -> bool {
        let Some(observed_at) = self.observed_at else { return false };
        let is_old = now - observed_at > fact.max_age();
        // A time far in the future is a broken clock, and would otherwise never grow stale.
        let is_ahead = observed_at - now.max(Instant::now()) > fact.max_age();
        is_old || is_ahead
    }

    /// The declared columns of each row of the fact `name`. Errors name the place and never quote the value.
    pub fn typed(&self, name: &str, columns: &Map<ColumnType>) -> Result<Rows> {
        match self.typed_rows(name, columns) {
            Ok(rows) => Ok(Rc::new(rows)),
            Err(error) => Err(Error::new(Kind::BadFact, error.message).about(Subject::Fact(name.into()))),
        }
    }

    fn typed_rows(&self, name: &str, columns: &Map<ColumnType>) -> Result<Vec<Vec<Value>>> {
        let Ok(rows) = self.rows else { return Ok(Vec::new()) };
        let rows: Vec<&RawValue> = serde_json::from_str(rows.get()).map_err(without_position)?;
        if let Some(header) = &self.header {
            return cells::typed_rows(name, header, &rows, columns);
        }
        rows.iter().enumerate().map(|(index, row)| self.typed_row(name, index, row, columns)).collect()
    }

    fn typed_row(
        &self,
        name: &str,
        index: usize,
        row: &RawValue,
        columns: &Map<ColumnType>,
    ) -> Result<Vec<Value>> {
        let in_row = |error: Error| error.at(format_args!("facts.{name}[{index}]"));
        if !is_object(row) {
            return Err(in_row(Error::input("expected an object")));
        }
        let fields: Map<&RawValue> =
            serde_json::from_str(row.get()).map_err(|error| in_row(without_position(error)))?;
        if self.strict {
            refuse_foreign_row(&fields, columns).map_err(in_row)?;
        }
        let mut typed = Vec::with_capacity(columns.len());
        for (column, kind) in columns.iter() {
            let Some(json) = fields.get(column) else {
                typed.push(Value::Null);
                continue;
            };
            let Some(value) = values::from_json(json, *kind) else {
                let problem = values::mismatch(json, *kind);
                return Err(Error::input(format!("facts.{name}[{index}].{column}: {problem}")));
            };
            typed.push(value);
        }
        Ok(typed)
    }
}

fn is_list(json: &RawValue) -> bool {
    json.get().starts_with('[')
}

fn is_object(json: &RawValue) -> bool {
    json.get().starts_with('{')
}

/// Refuses a row that would be read as NULLs that nobody meant.
fn refuse_foreign_row(fields: &Map<&RawValue>, columns: &Map<ColumnType>) -> Result<()> {
    let absent: Vec<_> =
        columns.keys().map(String::as_str).filter(|name| !fields.contains_key(*name)).collect();
    for name in &absent {
        if fields.keys().any(|field| field.eq_ignore_ascii_case(name)) {
            return Err(Error::input(format!("it spells {name} in another letter case")));
        }
    }
    if absent.len() == columns.len() {
        return Err(Error::input(format!("it has none of {}", absent.join(", "))));
    }
    Ok(())
}

/// Rows as the JSON that [`FactInput::read`] reads back. Each row is its columns' names and values.
pub fn write_rows<'a>(rows: impl Iterator<Item = impl Iterator<Item = (&'a String, &'a Value)>>) -> String {
    let mut objects = Vec::new();
    for row in rows {
        let object: Json = row.map(|(name, value)| (name, value.to_json())).collect();
        objects.push(object.to_string());
    }
    format!("[{}]", objects.join(","))
}

/// A position within a fragment would only mislead.
fn without_position(error: serde_json::Error) -> Error {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    Error::input(cause)
}
