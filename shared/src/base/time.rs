//! Instants and durations, read from their ordinary spellings.

use std::fmt;
use std::ops::{Add, Sub};

use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::base::Value;

const MICROS: i64 = 1_000_000;

/// Microseconds since the Unix epoch: the finest that Postgres keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(i64);

impl Instant {
    pub const EPOCH: Self = Self(0);

    pub fn now() -> Self {
        Self(Timestamp::now().as_microsecond())
    }

    pub fn from_micros(micros: i64) -> Option<Self> {
        Timestamp::from_microsecond(micros).ok().map(|_| Self(micros))
    }

    pub fn micros(self) -> i64 {
        self.0
    }

    pub fn seconds(self) -> f64 {
        self.0 as f64 / MICROS as f64
    }

    fn from_seconds(seconds: f64) -> Option<Self> {
        seconds.is_finite().then(|| Self::from_micros((seconds * MICROS as f64).round() as i64))?
    }

    /// ISO 8601 with `T` or a space, where no zone means UTC; or Unix seconds.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        Self::iso(text).or_else(|| {
            // Go, Ruby and `date` write a space before the offset, or name the zone.
            let text =
                text.strip_suffix("UTC").or_else(|| text.strip_suffix("GMT")).unwrap_or(text).trim_end();
            Self::iso(&text.replace(" +", "+").replace(" -", "-").replace(" Z", "Z"))
                .or_else(|| Self::from_seconds(text.parse().ok()?))
        })
    }

    fn iso(text: &str) -> Option<Self> {
        let pieces = Pieces::parse(text).ok()?;
        let offset = match pieces.to_numeric_offset() {
            None if pieces.time_zone_annotation().is_some() => return None,
            offset => offset.unwrap_or(Offset::UTC),
        };
        let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        offset.to_timestamp(civil).ok().map(|instant| Self(instant.as_microsecond()))
    }

    pub fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::Text(text) => Self::parse(text),
            Value::Json(text) => Self::parse(text.trim_matches('"')),
            Value::Bool(_) => None,
            number => Self::from_seconds(number.as_f64()?),
        }
    }
}

impl fmt::Display for Instant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = if self.0 < 0 { Timestamp::MIN } else { Timestamp::MAX };
        Timestamp::from_microsecond(self.0).unwrap_or(end).fmt(f)
    }
}

impl From<Instant> for Value {
    fn from(instant: Instant) -> Self {
        Self::Text(instant.to_string())
    }
}

impl Serialize for Instant {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Instant {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = serde_json::Value::deserialize(deserializer)?;
        let instant = json.as_str().map_or_else(|| Self::from_seconds(json.as_f64()?), Self::parse);
        instant.ok_or_else(|| {
            de::Error::custom("expected a time such as \"2026-01-02T03:04:05Z\", or Unix seconds")
        })
    }
}

/// A length of time. Only a difference of instants can be negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(i64);

impl Span {
    pub const ZERO: Self = Self(0);

    pub const fn seconds(seconds: i64) -> Self {
        Self(seconds * MICROS)
    }

    /// Zero if it is negative.
    pub fn duration(self) -> std::time::Duration {
        std::time::Duration::from_micros(self.0.max(0) as u64)
    }

    /// `90s`, `15m`, `1h30m`, `7d` and the like; a day is 24 hours.
    pub fn parse(text: &str) -> Result<Self, String> {
        let days_are_fixed = jiff::SpanRelativeTo::days_are_24_hours();
        let span = text.trim().parse::<jiff::Span>().and_then(|span| span.to_duration(days_are_fixed));
        span.ok()
            .filter(|span| !span.is_negative() && span.as_hours() < 24 * 366 * 100)
            .map(|span| Self(span.as_micros() as i64))
            .ok_or_else(|| format!("{text:?} is not a duration such as \"90s\", \"15m\" or \"24h\""))
    }
}

impl From<std::time::Duration> for Span {
    fn from(duration: std::time::Duration) -> Self {
        Self(duration.as_micros().try_into().unwrap_or(i64::MAX))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{:#}", SignedDuration::from_micros(self.0)).replace(' ', "").replace('µ', "u"))
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => Self::parse(&text).map_err(de::Error::custom),
            _ => Err(de::Error::custom(
                "expected a duration with its unit, such as \"90s\", \"15m\" or \"24h\"",
            )),
        }
    }
}

impl Sub for Instant {
    type Output = Span;
    fn sub(self, earlier: Self) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Span> for Instant {
    type Output = Self;
    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl Sub<Span> for Instant {
    type Output = Self;
    fn sub(self, span: Span) -> Self {
        Self(self.0.saturating_sub(span.0))
    }
}
