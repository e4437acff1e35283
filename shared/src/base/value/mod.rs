//! A value from either engine, and its conversions.

mod evidence;
mod order;

use std::borrow::Cow;
use std::fmt::Write;

pub use evidence::cut;
pub use order::order_keys;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::base::{Error, Result, json};

/// One cell of a row, or one parameter. It can be deserialized only as a field of a decoded row.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename = "$canary::Value")]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    Real(f64),
    /// Exact digits, without an exponent.
    Decimal(String),
    Text(String),
    Json(String),
    Blob(Vec<u8>),
}

impl Value {
    /// The name by which the decoder of rows knows this type from any other enum.
    pub(crate) const SERDE_NAME: &str = "$canary::Value";

    /// Text that isn't UTF-8 stays bytes, so that different values never compare equal.
    pub fn from_text_bytes(bytes: &[u8]) -> Self {
        match str::from_utf8(bytes) {
            Ok(text) => text.into(),
            Err(_) => Self::Blob(bytes.into()),
        }
    }

    /// A list or an object becomes its JSON text.
    pub fn from_json(json: &Json) -> Result<Self> {
        match json {
            Json::Null => Ok(Self::Null),
            Json::Bool(truth) => Ok(Self::Bool(*truth)),
            Json::Number(number) => Self::from_number(number),
            Json::String(text) if text.contains('\0') => Err(Error::input("it has a NUL character")),
            Json::String(text) => Ok(Self::Text(text.clone())),
            Json::Array(_) | Json::Object(_) => Ok(Self::Text(json.to_string())),
        }
    }

    /// A JSON number in canonical form, with all its digits; `None` where [`exact_digits`] has none.
    pub fn exact_number(json: &str) -> Option<Self> {
        Some(Self::Decimal(exact_digits(json)?.into()).canonical())
    }

    /// Like [`Self::text`], but bytes are read as UTF-8, and NULL is empty. SQLite can hold any bytes as text.
    pub fn lossy_text(&self) -> Cow<'_, str> {
        match self {
            Self::Blob(bytes) => String::from_utf8_lossy(bytes),
            other => other.text().unwrap_or_default(),
        }
    }

    /// A number keeps its exact digits, unless it has an exponent.
    fn from_number(number: &serde_json::Number) -> Result<Self> {
        if number.as_str().contains(['e', 'E']) {
            return number.as_f64().map(Self::Real).ok_or_else(|| Error::input("the number is out of range"));
        }
        match number.as_i64() {
            Some(integer) => Ok(Self::Int(integer)),
            None => Ok(Self::Decimal(number.to_string())),
        }
    }

    pub fn json(value: &impl Serialize) -> Self {
        Self::Json(json::write(value))
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(n) => Some(*n),
            Self::Bool(b) => Some(i64::from(*b)),
            _ => None,
        }
    }

    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Real(x) => Some(*x),
            Self::Decimal(digits) => digits.parse().ok(),
            _ => self.as_int().map(|n| n as f64),
        }
    }

    /// The double that is this decimal, if there is one.
    pub fn exact_f64(&self) -> Option<f64> {
        self.as_f64().filter(|x| Self::Real(*x).canonical() == self.clone().canonical())
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) | Self::Json(text) => Some(text),
            _ => None,
        }
    }

    /// The value as people and Postgres's input functions read it; `None` for NULL.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        Some(match self {
            Self::Null => return None,
            Self::Text(text) | Self::Json(text) | Self::Decimal(text) => text.into(),
            Self::Bool(b) => b.to_string().into(),
            Self::Int(n) => n.to_string().into(),
            Self::Real(f64::INFINITY) => "Infinity".into(),
            Self::Real(f64::NEG_INFINITY) => "-Infinity".into(),
            Self::Real(x) => x.to_string().into(),
            Self::Blob(bytes) => format!("\\x{}", hex(bytes)).into(),
        })
    }

    /// Roughly the memory that the value takes.
    pub fn weight(&self) -> usize {
        let on_the_heap = match self {
            Self::Text(text) | Self::Json(text) | Self::Decimal(text) => text.len(),
            Self::Blob(bytes) => bytes.len(),
            Self::Null | Self::Bool(_) | Self::Int(_) | Self::Real(_) => 0,
        };
        size_of::<Self>() + on_the_heap
    }

    /// Like [`Self::evidence`], but text and JSON are never cut.
    pub fn to_json(&self) -> Json {
        match self {
            Self::Text(text) => text.as_str().into(),
            Self::Json(text) | Self::Decimal(text) => {
                json::parse(text).unwrap_or_else(|_| text.as_str().into())
            }
            other => other.evidence(),
        }
    }
}

/// A JSON number without its exponent; `None` for other JSON, and for a number of too many digits.
pub fn exact_digits(json: &str) -> Option<Cow<'_, str>> {
    const MOST_DIGITS: usize = 1000;
    if json.len() > MOST_DIGITS || !json.starts_with(|c: char| c == '-' || c.is_ascii_digit()) {
        return None;
    }
    let Some((mantissa, exponent)) = json.split_once(['e', 'E']) else { return Some(json.into()) };
    let exponent: isize = exponent.parse().ok()?;
    if exponent.unsigned_abs() > MOST_DIGITS {
        return None;
    }
    let sign = if mantissa.starts_with('-') { "-" } else { "" };
    let unsigned = &mantissa[sign.len()..];
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));

    // With enough zeros on each side, the point can move either way and still have a digit after it.
    let zeros = "0".repeat(exponent.unsigned_abs());
    let padded = format!("{zeros}{whole}{fraction}{zeros}0");
    let point = (zeros.len() + whole.len()).checked_add_signed(exponent)?;
    let (whole, fraction) = padded.split_at(point);
    Some(format!("{sign}{:0>1}.{fraction}", whole.trim_start_matches('0')).into())
}

/// Such as "1 check" or "2 checks".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn hex(bytes: &[u8]) -> String {
    let mut digits = String::with_capacity(bytes.len() * 2);
    for byte in bytes {
        // Writing to a string can't fail.
        let _ = write!(digits, "{byte:02x}");
    }
    digits
}

pub fn from_hex(digits: &str) -> Option<Vec<u8>> {
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok()).collect()
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<i64> for Value {
    fn from(n: i64) -> Self {
        Self::Int(n)
    }
}

impl From<u64> for Value {
    fn from(n: u64) -> Self {
        Self::Int(i64::try_from(n).unwrap_or(i64::MAX))
    }
}

impl From<f64> for Value {
    fn from(x: f64) -> Self {
        Self::Real(x)
    }
}

impl From<bool> for Value {
    fn from(b: bool) -> Self {
        Self::Bool(b)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from_json(text: &str) -> Result<Value> {
        Value::from_json(&json::parse(text).unwrap())
    }

    #[test]
    fn json_keeps_its_exact_numbers() {
        assert_eq!(from_json("9007199254740993").unwrap(), Value::Int(9_007_199_254_740_993));
        assert_eq!(from_json("1.50").unwrap(), Value::Decimal("1.50".into()));
        assert_eq!(from_json("1e2").unwrap(), Value::Real(100.0));
        assert_eq!(from_json("[1, 2]").unwrap(), "[1,2]".into());
    }

    #[test]
    fn json_that_no_engine_could_bind_is_refused() {
        assert_eq!(from_json("1e999").unwrap_err().message, "the number is out of range");
        assert_eq!(from_json(r#""\u0000""#).unwrap_err().message, "it has a NUL character");
    }

    #[test]
    fn text_that_is_not_utf8_stays_bytes() {
        assert_eq!(Value::from_text_bytes(b"a"), "a".into());
        assert_eq!(Value::from_text_bytes(b"\xff"), Value::Blob(vec![255]));
    }

    #[test]
    fn a_decimal_is_a_double_only_if_no_digit_is_lost() {
        assert_eq!(Value::Decimal("0.10".into()).exact_f64(), Some(0.1));
        assert_eq!(Value::Decimal("0.10000000000000000001".into()).exact_f64(), None);
    }

    #[test]
    fn an_exponent_moves_the_point() {
        for (json, expected) in [("12", "12"), ("1.5e3", "1500"), ("-12E-4", "-0.0012"), ("0.05e+1", "0.5")] {
            let digits = Value::Decimal(exact_digits(json).unwrap().into());
            assert_eq!(digits.canonical().text().unwrap(), expected);
        }
        assert_eq!(exact_digits("1e1001"), None);
        assert_eq!(exact_digits("true"), None);
    }
}
