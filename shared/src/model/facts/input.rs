//! A fact as a caller writes it, and its rows as the declared types.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::fields::{FieldMatcher, Misfit, listed};
use super::{FactState, Provenance, Source, TypedFact, cells, values};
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
    /// The rows may be anything that a program printed, such as an error's body, so those that
    /// don't fit are refused.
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
        Provenance {
            state,
            observed_at: self.observed_at,
            error: self.rows.clone().err(),
            ..Provenance::up(from)
        }
    }

    fn is_stale(&self, fact: &Fact, now: Instant) -> bool {
        let Some(observed_at) = self.observed_at else { return false };
        let is_old = now - observed_at > fact.max_age();
        // A time far in the future is a broken clock, and would otherwise never grow stale.
        let is_ahead = observed_at - now.max(Instant::now()) > fact.max_age();
        is_old || is_ahead
    }

    /// The declared columns of each row of the fact `name`. Errors name the place and never quote the value.
    pub fn typed(&self, name: &str, columns: &Map<ColumnType>) -> Result<TypedFact> {
        let refusal = |message: String| Error::new(Kind::BadFact, message).about(Subject::Fact(name.into()));
        match self.typed_rows(name, columns) {
            Ok(TypedFact { misfit: Some(misfit), .. }) if self.strict => Err(refusal(misfit)),
            Ok(typed) => Ok(typed),
            Err(error) if error.kind == Kind::Limit => Err(error.about(Subject::Fact(name.into()))),
            Err(error) => Err(refusal(error.message)),
        }
    }

    fn typed_rows(&self, name: &str, columns: &Map<ColumnType>) -> Result<TypedFact> {
        let Ok(rows) = self.rows else { return Ok(TypedFact::default()) };
        if let Some(header) = &self.header {
            return cells::typed_rows(name, header, rows, columns);
        }
        let mut matcher = FieldMatcher::new(columns);
        let mut typed = Rows::default();
        for (index, row) in json::elements(rows).enumerate() {
            let row = row.map_err(without_position)?;
            values::refuse_growth(name, &typed, rows)?;
            let place = format_args!("facts.{name}[{index}]");
            let fields = fields_of(row).map_err(|error| error.at(place))?;
            let arranged = match matcher.arrange(&fields) {
                Ok(_) if self.strict && fields.is_empty() => Err(Misfit::Foreign),
                arranged => arranged,
            };
            match arranged {
                Ok(arranged) => typed.push(&typed_row(place, &arranged, columns)?),
                Err(Misfit::Foreign) => {
                    return Ok(TypedFact::misfit(format!("{place}: it has none of {}", listed(columns))));
                }
                Err(Misfit::Twice(column)) => {
                    return Ok(TypedFact::misfit(format!("{place}: it has {column} twice")));
                }
            }
        }
        Ok(TypedFact::new(typed, matcher.absent_columns()))
    }
}

fn fields_of(row: &RawValue) -> Result<Map<&RawValue>> {
    if !is_object(row) {
        return Err(Error::input("expected an object"));
    }
    serde_json::from_str(row.get()).map_err(without_position)
}

/// `fields` has an item for each column.
fn typed_row(
    place: std::fmt::Arguments,
    fields: &[Option<&RawValue>],
    columns: &Map<ColumnType>,
) -> Result<Vec<Value>> {
    let mut typed = Vec::with_capacity(columns.len());
    for ((column, kind), field) in columns.iter().zip(fields) {
        let Some(json) = field else {
            typed.push(Value::Null);
            continue;
        };
        let Some(value) = values::from_json(json, *kind) else {
            return Err(Error::input(format!("{place}.{column}: {}", values::mismatch(json, *kind))));
        };
        typed.push(value);
    }
    Ok(typed)
}

fn is_list(json: &RawValue) -> bool {
    json.get().starts_with('[')
}

fn is_object(json: &RawValue) -> bool {
    json.get().starts_with('{')
}

/// A position within a fragment would only mislead.
fn without_position(error: serde_json::Error) -> Error {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    Error::input(cause)
}
