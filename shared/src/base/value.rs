//! A value from either engine: its order, its identity and its JSON.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt::Write;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::base::limits::EVIDENCE_BYTES;

/// Rows that several readers share.
pub type Rows = std::rc::Rc<Vec<Vec<Value>>>;

/// It can be deserialized only as a field of a decoded row.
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
        str::from_utf8(bytes).map_or_else(|_| Self::Blob(bytes.into()), Self::from)
    }

    /// A list or an object becomes its JSON text.
    pub fn from_json(json: &Json) -> crate::base::Result<Self> {
        Ok(match json {
            Json::Null => Self::Null,
            Json::Bool(b) => (*b).into(),
            Json::Number(n) if n.as_str().contains(['e', 'E']) => {
                n.as_f64().ok_or_else(|| crate::base::Error::input("the number is out of range"))?.into()
            }
            Json::Number(n) => n.as_i64().map_or_else(|| Self::Decimal(n.to_string()), Self::Int),
            Json::String(text) if text.contains('\0') => {
                return Err(crate::base::Error::input("it has a NUL character"));
            }
            Json::String(text) => text.as_str().into(),
            nested => nested.to_string().into(),
        })
    }

    pub fn json(value: &impl Serialize) -> Self {
        Self::Json(crate::base::json::write(value))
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
            Self::Real(x) if x.is_infinite() => if *x > 0.0 { "Infinity" } else { "-Infinity" }.into(),
            Self::Real(x) => x.to_string().into(),
            Self::Blob(bytes) => format!("\\x{}", hex(bytes)).into(),
        })
    }

    /// One form for each meaning: `3`, `3.0` and a numeric `3.00` all become `Int(3)`.
    pub fn canonical(self) -> Self {
        const TWO_POW_63: f64 = 9_223_372_036_854_775_808.0;
        match self {
            Self::Bool(b) => Self::Int(b.into()),
            Self::Real(x) if x.fract() == 0.0 && (-TWO_POW_63..TWO_POW_63).contains(&x) => {
                Self::Int(x as i64)
            }
            Self::Real(x) if x.is_finite() => Self::Decimal(x.to_string()),
            Self::Decimal(mut digits) => {
                if digits.contains('.') {
                    digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
                }
                digits.parse().map_or(Self::Decimal(digits), Self::Int)
            }
            other => other,
        }
    }

    /// Orders canonical values as SQLite's BINARY does: NULL, numbers, text by its bytes, blobs.
    pub fn order(&self, other: &Self) -> Ordering {
        let class = |value: &Self| match value {
            Self::Null => 0,
            Self::Bool(_) | Self::Int(_) | Self::Real(_) | Self::Decimal(_) => 1,
            Self::Text(_) | Self::Json(_) => 2,
            Self::Blob(_) => 3,
        };
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            (Self::Text(a) | Self::Json(a), Self::Text(b) | Self::Json(b)) => a.cmp(b),
            (Self::Blob(a), Self::Blob(b)) => a.cmp(b),
            _ => class(self).cmp(&class(other)).then_with(|| {
                let (a, b) = (self.as_f64().unwrap_or(0.0), other.as_f64().unwrap_or(0.0));
                // Numbers that one double can't tell apart are ordered by their digits.
                let digits =
                    || if a < 0.0 { other.text().cmp(&self.text()) } else { self.text().cmp(&other.text()) };
                a.total_cmp(&b).then_with(digits)
            }),
        }
    }

    /// Drops what [`Self::evidence`] would cut anyway, so that huge values aren't held.
    pub fn bounded(self) -> Self {
        const KEPT: usize = EVIDENCE_BYTES + 4;
        match self {
            Self::Text(text) | Self::Json(text) if text.len() > KEPT => {
                text[..text.floor_char_boundary(KEPT)].into()
            }
            Self::Blob(bytes) if bytes.len() > KEPT => Self::Blob(bytes[..KEPT].into()),
            other => other,
        }
    }

    /// Roughly the memory that the value takes.
    pub fn weight(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(text) | Self::Json(text) | Self::Decimal(text) => text.len(),
                Self::Blob(bytes) => bytes.len(),
                _ => 0,
            }
    }

    /// The whole value as JSON.
    pub fn to_json(&self) -> Json {
        match self {
            Self::Text(text) => text.as_str().into(),
            Self::Json(text) | Self::Decimal(text) => {
                crate::base::json::parse(text).unwrap_or_else(|_| text.as_str().into())
            }
            other => other.evidence(),
        }
    }

    /// The value as evidence: JSON that both engines can hold, cut at the limit.
    pub fn evidence(&self) -> Json {
        let exact = match self {
            Self::Null => Some(Json::Null),
            Self::Bool(b) => Some((*b).into()),
            Self::Int(n) => Some((*n).into()),
            Self::Real(x) if x.fract() == 0.0 && x.abs() < 1e15 => Some((*x as i64).into()),
            Self::Real(x) => serde_json::Number::from_f64(*x).map(Json::Number),
            Self::Decimal(text) | Self::Json(text) if text.len() <= EVIDENCE_BYTES && fits_jsonb(text) => {
                crate::base::json::parse(text).ok()
            }
            Self::Blob(bytes) if bytes.len() > EVIDENCE_BYTES => {
                return Self::Blob(bytes[..EVIDENCE_BYTES].into()).evidence();
            }
            _ => None,
        };
        exact.unwrap_or_else(|| cut(&self.text().unwrap_or_default()).into())
    }
}

/// `jsonb` has no NUL, and no number with an exponent of five digits or more.
fn fits_jsonb(text: &str) -> bool {
    let huge =
        |rest: &str| rest.trim_start_matches(['+', '-']).bytes().take_while(u8::is_ascii_digit).count() > 4;
    let after_digit = |at: usize| text[..at].ends_with(|c: char| c.is_ascii_digit());
    let in_string = |at: usize| text[..at].matches('"').count() % 2 == 1;
    !text.contains("\\u0000")
        && !text
            .match_indices(['e', 'E'])
            .any(|(at, _)| after_digit(at) && huge(&text[at + 1..]) && !in_string(at))
}

/// Bounds text for a verdict. NUL is replaced, because Postgres can't hold it.
pub fn cut(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(EVIDENCE_BYTES)];
    let mark = if kept.len() < text.len() { "...[cut]" } else { "" };
    kept.replace('\0', "\u{fffd}") + mark
}

/// A JSON number without its exponent.
pub fn exact_digits(json: &str) -> Option<Cow<'_, str>> {
    const MOST_DIGITS: usize = 1000;
    if json.len() > MOST_DIGITS || !json.starts_with(|c: char| c == '-' || c.is_ascii_digit()) {
        return None;
    }
    let Some((mantissa, exponent)) = json.split_once(['e', 'E']) else { return Some(json.into()) };
    let exponent =
        exponent.parse::<isize>().ok().filter(|exponent| exponent.unsigned_abs() <= MOST_DIGITS)?;
    let (sign, mantissa) = mantissa.split_at(mantissa.starts_with('-').into());
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let zeros = "0".repeat(exponent.unsigned_abs());
    let padded = format!("{zeros}{whole}{fraction}{zeros}0");
    let (whole, fraction) = padded.split_at((zeros.len() + whole.len()).checked_add_signed(exponent)?);
    Some(format!("{sign}{:0>1}.{fraction}", whole.trim_start_matches('0')).into())
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::with_capacity(bytes.len() * 2), |mut out, byte| {
        let _ = write!(out, "{byte:02x}");
        out
    })
}

pub fn order_keys(a: &[Value], b: &[Value]) -> Ordering {
    a.iter().zip(b).map(|(a, b)| a.order(b)).find(|order| order.is_ne()).unwrap_or(a.len().cmp(&b.len()))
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
