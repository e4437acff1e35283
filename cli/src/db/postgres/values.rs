//! Values to and from a Postgres connection, as the extension binds and reads them.

use canary_core::Value;
use canary_core::api::postgres_values::{self, DAY_MICROS};
use postgres_protocol::Oid;
use tokio_postgres::types::Type;

/// Leaves a parameter's type to the place where it is used.
const UNTYPED: Oid = 0;

/// A parameter, which is sent as text.
#[derive(Clone, Copy)]
pub struct Parameter<'a> {
    pub value: &'a Value,
    pub type_oid: Oid,
}

impl<'a> Parameter<'a> {
    /// For canary's own SQL: each kind of value has one type.
    pub fn typed(value: &'a Value) -> Self {
        let kind = match value {
            Value::Bool(_) => Type::BOOL,
            Value::Int(_) => Type::INT8,
            Value::Real(_) => Type::FLOAT8,
            Value::Decimal(_) => Type::NUMERIC,
            Value::Blob(_) => Type::BYTEA,
            Value::Null | Value::Text(_) | Value::Json(_) => Type::TEXT,
        };
        Self { value, type_oid: kind.oid() }
    }

    /// For a user's SQL: it has the type that a constant would have, and so a string has none yet.
    pub fn like_a_constant(value: &'a Value) -> Self {
        match value {
            Value::Int(number) if i32::try_from(*number).is_ok() => {
                Self { value, type_oid: Type::INT4.oid() }
            }
            Value::Null | Value::Text(_) | Value::Json(_) => Self { value, type_oid: UNTYPED },
            _ => Self::typed(value),
        }
    }

    pub fn is_untyped(&self) -> bool {
        self.type_oid == UNTYPED
    }
}

/// How a column's values are read. A domain comes as the type under it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ColumnType {
    Bool,
    Integer,
    Float4,
    Float8,
    Numeric,
    PaddedText,
    Bytes,
    Json,
    Date,
    Timestamp {
        has_zone: bool,
    },
    /// Text, or any other type as the server prints it.
    Text,
}

impl ColumnType {
    pub fn of(oid: Oid) -> Self {
        match Type::from_oid(oid).unwrap_or(Type::TEXT) {
            Type::BOOL => Self::Bool,
            Type::INT2 | Type::INT4 | Type::INT8 | Type::OID => Self::Integer,
            Type::FLOAT4 => Self::Float4,
            Type::FLOAT8 => Self::Float8,
            Type::NUMERIC => Self::Numeric,
            Type::BPCHAR => Self::PaddedText,
            Type::BYTEA => Self::Bytes,
            Type::JSON | Type::JSONB => Self::Json,
            Type::DATE => Self::Date,
            Type::TIMESTAMP => Self::Timestamp { has_zone: false },
            Type::TIMESTAMPTZ => Self::Timestamp { has_zone: true },
            _ => Self::Text,
        }
    }

    /// A type whose text depends on the session's settings is asked for in binary.
    pub fn is_binary(self) -> bool {
        matches!(self, Self::Float4 | Self::Float8 | Self::Bytes | Self::Date | Self::Timestamp { .. })
    }

    /// `None` if the bytes are not a value of this type.
    pub fn decode(self, bytes: &[u8]) -> Option<Value> {
        let text = || str::from_utf8(bytes).ok();
        Some(match self {
            Self::Bool => Value::Bool(bytes == b"t"),
            Self::Integer => Value::Int(text()?.parse().ok()?),
            Self::Float4 => postgres_values::real(f32::from_be_bytes(bytes.try_into().ok()?)),
            Self::Float8 => Value::Real(f64::from_be_bytes(bytes.try_into().ok()?)),
            Self::Numeric => Value::Decimal(text()?.into()),
            Self::PaddedText => text()?.trim_end_matches(' ').into(),
            Self::Bytes => Value::Blob(bytes.into()),
            Self::Json => Value::Json(text()?.into()),
            Self::Date => date(i32::from_be_bytes(bytes.try_into().ok()?)).into(),
            Self::Timestamp { has_zone } => {
                timestamp(i64::from_be_bytes(bytes.try_into().ok()?), has_zone).into()
            }
            Self::Text => Value::from_text_bytes(bytes),
        })
    }
}

fn date(days: i32) -> String {
    match days {
        i32::MAX => "infinity".into(),
        i32::MIN => "-infinity".into(),
        _ => postgres_values::date(days).unwrap_or_else(|| far_date(days.into())),
    }
}

/// One too far off for the core is written as Postgres writes it in the ISO style, in UTC.
fn timestamp(micros: i64, has_zone: bool) -> String {
    match micros {
        i64::MAX => return "infinity".into(),
        i64::MIN => return "-infinity".into(),
        _ => {}
    }
    if let Some(text) = postgres_values::timestamp(micros) {
        return text;
    }
    let on_the_first_day = postgres_values::timestamp(micros.rem_euclid(DAY_MICROS)).unwrap_or_default();
    let time = on_the_first_day.trim_start_matches("2000-01-01T").trim_end_matches('Z');
    let zone = if has_zone { "+00" } else { "" };
    format!("{} {time}{zone}", far_date(micros.div_euclid(DAY_MICROS)))
}

/// Postgres has no date that is too early for the core. The calendar repeats every 400 years, so
/// a late one is a date of the years 2000 to 2399 with another year.
fn far_date(days: i64) -> String {
    const DAYS_IN_400_YEARS: i64 = 146_097;
    let near = postgres_values::date(days.rem_euclid(DAYS_IN_400_YEARS) as i32).unwrap_or_default();
    let (year, month_and_day) = near.split_once('-').unwrap_or_default();
    let year = year.parse::<i64>().unwrap_or_default() + 400 * days.div_euclid(DAYS_IN_400_YEARS);
    format!("{year}-{month_and_day}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_after_the_year_9999_is_written_as_postgres_writes_it() {
        assert_eq!(date(2_921_940), "10000-01-01");
        assert_eq!(timestamp(2_921_940 * DAY_MICROS + 1_500_000, true), "10000-01-01 00:00:01.5+00");
    }

    #[test]
    fn bytes_of_the_wrong_shape_are_no_value() {
        assert_eq!(ColumnType::Float8.decode(&[0; 4]), None);
        assert_eq!(ColumnType::Integer.decode(b"1.5"), None);
    }
}
