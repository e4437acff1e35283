//! Values to and from a Postgres connection, as the extension binds and reads them.

use canary_core::Value;
use canary_core::api::postgres_values;
use canary_core::base::time::Instant;

/// The numbers of Postgres's own types, which never change.
mod oid {
    /// Leaves a parameter's type to the place where it is used.
    pub const UNTYPED: u32 = 0;
    pub const BOOL: u32 = 16;
    pub const BYTEA: u32 = 17;
    pub const INT8: u32 = 20;
    pub const INT2: u32 = 21;
    pub const INT4: u32 = 23;
    pub const TEXT: u32 = 25;
    pub const OID: u32 = 26;
    pub const JSON: u32 = 114;
    pub const FLOAT4: u32 = 700;
    pub const FLOAT8: u32 = 701;
    pub const BPCHAR: u32 = 1042;
    pub const DATE: u32 = 1082;
    pub const TIMESTAMP: u32 = 1114;
    pub const TIMESTAMPTZ: u32 = 1184;
    pub const NUMERIC: u32 = 1700;
    pub const JSONB: u32 = 3802;
}

/// A parameter, which is sent as text.
#[derive(Clone, Copy)]
pub struct Parameter<'a> {
    pub value: &'a Value,
    pub type_oid: u32,
}

impl<'a> Parameter<'a> {
    /// For canary's own SQL: each kind of value has one type.
    pub fn typed(value: &'a Value) -> Self {
        let kind = match value {
            Value::Bool(_) => oid::BOOL,
            Value::Int(_) => oid::INT8,
            Value::Real(_) => oid::FLOAT8,
            Value::Decimal(_) => oid::NUMERIC,
            Value::Blob(_) => oid::BYTEA,
            Value::Null | Value::Text(_) | Value::Json(_) => oid::TEXT,
        };
        Self { value, type_oid: kind }
    }

    /// For a user's SQL: it has the type that a constant would have, and so a string has none yet.
    pub fn like_a_constant(value: &'a Value) -> Self {
        match value {
            Value::Int(number) if i32::try_from(*number).is_ok() => Self { value, type_oid: oid::INT4 },
            Value::Null | Value::Text(_) | Value::Json(_) => Self { value, type_oid: oid::UNTYPED },
            _ => Self::typed(value),
        }
    }

    pub fn is_untyped(&self) -> bool {
        self.type_oid == oid::UNTYPED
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
    Timestamp,
    /// Text, or any other type as the server prints it.
    Text,
}

impl ColumnType {
    pub fn of(number: u32) -> Self {
        match number {
            oid::BOOL => Self::Bool,
            oid::INT2 | oid::INT4 | oid::INT8 | oid::OID => Self::Integer,
            oid::FLOAT4 => Self::Float4,
            oid::FLOAT8 => Self::Float8,
            oid::NUMERIC => Self::Numeric,
            oid::BPCHAR => Self::PaddedText,
            oid::BYTEA => Self::Bytes,
            oid::JSON | oid::JSONB => Self::Json,
            oid::DATE => Self::Date,
            oid::TIMESTAMP | oid::TIMESTAMPTZ => Self::Timestamp,
            _ => Self::Text,
        }
    }

    /// `None` if the bytes are not a value of this type. A time must be printed in the ISO style, and
    /// a float with all its digits.
    pub fn decode(self, bytes: &[u8]) -> Option<Value> {
        let text = || str::from_utf8(bytes).ok();
        Some(match self {
            Self::Bool => Value::Bool(bytes == b"t"),
            Self::Integer => Value::Int(text()?.parse().ok()?),
            Self::Float4 => postgres_values::real(text()?.parse().ok()?),
            Self::Float8 => Value::Real(text()?.parse().ok()?),
            Self::Numeric => Value::Decimal(text()?.into()),
            Self::PaddedText => text()?.trim_end_matches(' ').into(),
            Self::Bytes => Value::Blob(bytea(text()?)?),
            Self::Json => Value::Json(text()?.into()),
            Self::Date => {
                let midnight = instant(text()?, true).map(|instant| instant.to_string());
                midnight.as_deref().map_or(text()?, |midnight| midnight.trim_end_matches("T00:00:00Z")).into()
            }
            Self::Timestamp => {
                instant(text()?, false).map_or(text()?.into(), |instant| instant.to_string().into())
            }
            Self::Text => Value::from_text_bytes(bytes),
        })
    }
}

/// `None` for one that is infinite or too far off for the core, and so stays as Postgres prints it.
fn instant(printed: &str, is_date: bool) -> Option<Instant> {
    const FIRST_YEAR: i64 = 2000;
    const MICROS_IN_400_YEARS: i64 = 146_097 * postgres_values::DAY_MICROS;
    let before_christ = printed.strip_suffix(" BC");
    let (year, rest) = before_christ.unwrap_or(printed).split_once('-')?;
    let year = year.parse::<i64>().ok().filter(|_| year.len() == 4)?;
    let year = if before_christ.is_some() { 1 - year } else { year };
    let time = if is_date { " 00:00:00" } else { "" };
    let (local, offset) = split_off_offset(rest)?;
    // The calendar repeats every 400 years.
    let near = Instant::parse(&format!("{}-{local}{time}Z", FIRST_YEAR + year.rem_euclid(400)))?;
    let cycles = year.div_euclid(400) - FIRST_YEAR / 400;
    Instant::from_micros(near.micros() + cycles * MICROS_IN_400_YEARS - offset * 1_000_000)
}

/// The seconds by which the time's zone is ahead of UTC, which is `+05`, `+05:45` or `+05:41:16`.
fn split_off_offset(text: &str) -> Option<(&str, i64)> {
    let sign = text.rfind(['+', '-']).filter(|sign| text[..*sign].contains(' '));
    let Some(sign) = sign else { return Some((text, 0)) };
    let mut seconds = 0;
    for (part, unit) in text[sign + 1..].split(':').zip([3600, 60, 1]) {
        seconds += part.parse::<i64>().ok()? * unit;
    }
    Some((&text[..sign], if text[sign..].starts_with('-') { -seconds } else { seconds }))
}

/// In either value of `bytea_output`.
fn bytea(text: &str) -> Option<Vec<u8>> {
    if let Some(digits) = text.strip_prefix("\\x") {
        return canary_core::base::value::from_hex(digits);
    }
    let mut bytes = Vec::new();
    let mut rest = text;
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let length = if escape.starts_with('\\') { 1 } else { 3 };
        bytes.push(if length == 1 { b'\\' } else { u8::from_str_radix(escape.get(..length)?, 8).ok()? });
        rest = &escape[length..];
    }
    bytes.extend(rest.bytes());
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_the_same_in_every_zone() {
        for (printed, expected) in [
            ("2020-01-01 05:45:01.5+05:45", "2020-01-01T00:00:01.5Z"),
            ("1899-12-31 21:00:00-03", "1900-01-01T00:00:00Z"),
            ("2020-02-29 00:00:00", "2020-02-29T00:00:00Z"),
            ("10000-01-01 00:00:01.5+00", "10000-01-01 00:00:01.5+00"),
            ("-infinity", "-infinity"),
        ] {
            assert_eq!(ColumnType::Timestamp.decode(printed.as_bytes()), Some(expected.into()));
        }
    }

    #[test]
    fn bytes_are_read_in_both_of_their_spellings() {
        for printed in [r"\x00615c", r"\000a\\"] {
            assert_eq!(ColumnType::Bytes.decode(printed.as_bytes()), Some(Value::Blob(b"\0a\\".into())));
        }
    }

    #[test]
    fn text_of_the_wrong_shape_is_no_value() {
        assert_eq!(ColumnType::Integer.decode(b"1.5"), None);
    }
}
