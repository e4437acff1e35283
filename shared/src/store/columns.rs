//! The types of the state tables' columns.
//!
//! Users can write to these tables, and SQLite takes any value in any column. One damaged value must
//! not stop every cycle, or hold back other checks' alerts, so each reader says what stands in for it.

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::base::time::Instant;
use crate::base::{Error, Kind, Result, Value, json};
use crate::model::alert_state::AlertKind;
use crate::model::pack::Severity;
use crate::model::verdict::Status;

/// A stored value; `None` if it is NULL, or is not a `T`.
pub(super) struct MaybeDamaged<T>(pub Option<T>);

impl<T> MaybeDamaged<T> {
    pub fn or(self, stand_in: T) -> T {
        self.0.unwrap_or(stand_in)
    }

    pub fn or_default(self) -> T
    where
        T: Default,
    {
        self.0.unwrap_or_default()
    }
}

impl<'de, T: Column> Deserialize<'de> for MaybeDamaged<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        Ok(Self(T::from_stored(Value::deserialize(deserializer)?)))
    }
}

pub(super) trait Column: Sized {
    fn from_stored(value: Value) -> Option<Self>;
}

impl Column for String {
    fn from_stored(value: Value) -> Option<Self> {
        match value {
            Value::Text(text) | Value::Json(text) => Some(text),
            other => other.text().map(String::from),
        }
    }
}

impl Column for i64 {
    fn from_stored(value: Value) -> Option<Self> {
        value.as_int()
    }
}

/// Times are stored as microseconds since the Unix epoch.
impl Column for Instant {
    fn from_stored(value: Value) -> Option<Self> {
        Self::from_micros(value.as_int()?)
    }
}

impl Column for Status {
    fn from_stored(value: Value) -> Option<Self> {
        variant_named(&value)
    }
}

impl Column for Severity {
    fn from_stored(value: Value) -> Option<Self> {
        variant_named(&value)
    }
}

impl Column for AlertKind {
    fn from_stored(value: Value) -> Option<Self> {
        variant_named(&value)
    }
}

fn variant_named<T: DeserializeOwned>(value: &Value) -> Option<T> {
    T::deserialize(StrDeserializer::<de::value::Error>::new(value.as_str()?)).ok()
}

/// A column of JSON text that canary itself must understand.
pub(super) fn stored_json<T: DeserializeOwned>(value: &Value) -> Result<T> {
    json::parse(value.as_str().unwrap_or_default())
        .map_err(|error| Error::new(Kind::Corrupt, format!("canary's stored state is damaged: {error}")))
}

/// A JSON document that is handed on as it was stored, with the fields that this version doesn't
/// know. If it is damaged, it is serialized as a string.
#[derive(Clone, Debug, PartialEq)]
pub struct JsonText(pub(super) String);

impl JsonText {
    pub fn of(value: &impl Serialize) -> Self {
        Self(json::write(value))
    }

    pub fn read<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        json::parse(&self.0)
    }
}

impl From<JsonText> for Value {
    fn from(text: JsonText) -> Self {
        Self::Json(text.0)
    }
}

impl Serialize for JsonText {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        match self.read::<serde_json::Value>() {
            Ok(document) => document.serialize(serializer),
            Err(_) => serializer.serialize_str(&self.0),
        }
    }
}

impl<'de> Deserialize<'de> for JsonText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        Ok(Self::of(&serde_json::Value::deserialize(deserializer)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_of_another_type_or_name_is_damaged() {
        assert_eq!(Status::from_stored("fail".into()), Some(Status::Fail));
        assert_eq!(Status::from_stored("fine".into()), None);
        assert_eq!(Status::from_stored(Value::Int(0)), None);
        assert_eq!(i64::from_stored("1".into()), None);
        assert_eq!(Instant::from_stored(Value::Int(i64::MAX)), None);
    }

    #[test]
    fn a_stored_document_keeps_its_digits_and_its_order() {
        let stored = r#"{"z":1.50,"a":[12345678901234567890123]}"#;
        assert_eq!(json::write(&json::parse::<JsonText>(stored).unwrap()), stored);
    }

    #[test]
    fn a_damaged_document_is_shown_as_a_string() {
        assert_eq!(json::write(&JsonText("{".into())), r#""{""#);
    }
}
