//! Instants and durations, read from their ordinary spellings.

mod numbers;
mod odd;
mod printed;
mod zones;

use std::fmt;
use std::ops::{Add, Sub};

use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
pub use odd::OddTimes;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
pub(crate) use zones::zone_offsets;

use crate::base::Value;

/// In a second.
const MICROS: i64 = 1_000_000;
const HOURS_IN_A_CENTURY: i64 = 24 * 366 * 100;
const UNIX_EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
/// The end of the year 9999. Its last day often stands for "never", and is past a [`Timestamp`]'s range.
const LAST_MICROS: i64 = 253_402_300_800 * MICROS - 1;

/// Microseconds since the Unix epoch: the finest that Postgres keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(i64);

impl Instant {
    pub const EPOCH: Self = Self(0);

    pub fn now() -> Self {
        Self(Timestamp::now().as_microsecond())
    }

    /// `None` outside the years -9999 to 9999.
    pub fn from_micros(micros: i64) -> Option<Self> {
        (Timestamp::MIN.as_microsecond()..=LAST_MICROS).contains(&micros).then_some(Self(micros))
    }

    pub fn micros(self) -> i64 {
        self.0
    }

    pub fn seconds(self) -> f64 {
        self.0 as f64 / MICROS as f64
    }

    /// The time between the two, whichever is first.
    pub fn distance_to(self, other: Self) -> TimeSpan {
        self.max(other) - self.min(other)
    }

    fn from_seconds(seconds: f64) -> Option<Self> {
        let micros = (seconds * MICROS as f64).round() as i64;
        (seconds.is_finite() && Timestamp::from_microsecond(micros).is_ok()).then_some(Self(micros))
    }

    /// ISO 8601, a count since the Unix epoch, or a time as a language prints it. No zone means UTC.
    pub fn parse(text: &str) -> Option<Self> {
        // A time that was stored as JSON has its quotes.
        let text = text.trim().trim_matches('"');
        Self::from_iso(text)
            .or_else(|| numbers::from_text(text))
            .or_else(|| printed::read(text))
            .or_else(|| Self::parse_plain(text))
    }

    /// Only ISO 8601, or Unix seconds. The catalog's canonical form depends on what this reads, so that
    /// must not change.
    pub fn parse_plain(text: &str) -> Option<Self> {
        let text = text.trim();
        if let Some(instant) = Self::from_iso(text) {
            return Some(instant);
        }
        // Go, Ruby and `date` write a space before the offset, or name the zone.
        let text = text.strip_suffix("UTC").or_else(|| text.strip_suffix("GMT")).unwrap_or(text).trim_end();
        let closed_up = text.replace(" +", "+").replace(" -", "-").replace(" Z", "Z");
        Self::from_iso(&closed_up).or_else(|| Self::from_seconds(text.parse().ok()?))
    }

    fn from_iso(text: &str) -> Option<Self> {
        let pieces = Pieces::parse(text).ok()?;
        let offset = match pieces.to_numeric_offset() {
            Some(offset) => offset,
            // There is no database of zones here, so a zone's name says nothing without its offset.
            None if pieces.time_zone_annotation().is_some() => return None,
            None => Offset::UTC,
        };
        let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        let timestamp = offset.to_timestamp(civil).ok()?;
        Some(Self(timestamp.as_microsecond()))
    }

    /// Text is parsed, and a number is a count since the Unix epoch.
    pub fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::Text(text) | Value::Json(text) => Self::parse(text),
            Value::Blob(bytes) => Self::parse(str::from_utf8(bytes).ok()?),
            Value::Int(count) => numbers::from_integer((*count).into()),
            Value::Real(count) => numbers::from_real(*count),
            Value::Decimal(digits) => numbers::from_text(digits),
            Value::Bool(_) | Value::Null => None,
        }
    }
}

/// ISO 8601 in UTC. Arithmetic can leave the range of years, and then the nearest end is shown.
impl fmt::Display for Instant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let micros = self.0.clamp(Timestamp::MIN.as_microsecond(), LAST_MICROS);
        write!(f, "{}Z", UNIX_EPOCH.saturating_add(SignedDuration::from_micros(micros)))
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
        let instant = match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => Self::parse(&text),
            serde_json::Value::Number(count) => numbers::from_text(&count.to_string()),
            _ => None,
        };
        let expected = r#"expected a time such as "2026-01-02T03:04:05Z", or Unix seconds"#;
        instant.ok_or_else(|| de::Error::custom(expected))
    }
}

/// A length of time. Only a difference of instants can be negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimeSpan(i64);

impl TimeSpan {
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
        match span {
            Ok(span) if !span.is_negative() && span.as_hours() < HOURS_IN_A_CENTURY => {
                Ok(Self(span.as_micros() as i64))
            }
            _ => Err(format!(r#"{text:?} is not a duration such as "90s", "15m" or "24h""#)),
        }
    }
}

impl From<std::time::Duration> for TimeSpan {
    fn from(duration: std::time::Duration) -> Self {
        Self(duration.as_micros().try_into().unwrap_or(i64::MAX))
    }
}

/// In ASCII and without spaces, as in `1h30m`.
impl fmt::Display for TimeSpan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let friendly = format!("{:#}", SignedDuration::from_micros(self.0));
        f.write_str(&friendly.replace(' ', "").replace('µ', "u"))
    }
}

impl Serialize for TimeSpan {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for TimeSpan {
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
    type Output = TimeSpan;
    fn sub(self, earlier: Self) -> TimeSpan {
        TimeSpan(self.0.saturating_sub(earlier.0))
    }
}

impl Add<TimeSpan> for Instant {
    type Output = Self;
    fn add(self, span: TimeSpan) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl Sub<TimeSpan> for Instant {
    type Output = Self;
    fn sub(self, span: TimeSpan) -> Self {
        Self(self.0.saturating_sub(span.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_ordinary_spelling_gives_the_same_instant() {
        let spellings = [
            "2026-01-02T03:04:05Z",
            " 2026-01-02 03:04:05 ",
            "2026-01-01T22:04:05-05:00",
            "2026-01-02 04:04:05 +0100",
            "2026-01-02 03:04:05 +0000 UTC",
            "2026-01-02 03:04:05 GMT",
            "2026-01-02T04:04:05+01:00[Europe/Paris]",
            "1767323045",
        ];
        for text in spellings {
            assert_eq!(Instant::parse(text), Some(Instant(1_767_323_045 * MICROS)), "{text}");
        }
    }

    #[test]
    fn what_is_ambiguous_or_out_of_range_is_no_instant() {
        for text in ["", "now", "01/02/2026", "2026-02-30", "2026-01-02T04:04[Europe/Paris]", "NaN", "1e300"]
        {
            assert_eq!(Instant::parse(text), None, "{text}");
        }
        assert_eq!(Instant::from_value(&Value::Bool(true)), None);
    }

    #[test]
    fn an_instant_past_the_last_year_can_still_be_shown() {
        let beyond = Instant::EPOCH + TimeSpan::from(std::time::Duration::MAX);
        assert!(beyond.to_string().starts_with("9999-"), "{beyond}");
    }

    #[test]
    fn a_distance_is_the_same_both_ways() {
        let later = Instant::EPOCH + TimeSpan::seconds(5);
        assert_eq!(later.distance_to(Instant::EPOCH), TimeSpan::seconds(5));
        assert_eq!(Instant::EPOCH.distance_to(later), TimeSpan::seconds(5));
    }

    #[test]
    fn a_span_is_shown_in_a_spelling_that_reads_back() {
        for (text, shown) in [("90s", "1m30s"), ("7d", "168h"), ("0s", "0s"), ("1500us", "1ms500us")] {
            let span = TimeSpan::parse(text).unwrap();
            assert_eq!(span.to_string(), shown);
            assert_eq!(TimeSpan::parse(shown), Ok(span));
        }
    }

    #[test]
    fn a_span_has_a_unit_of_fixed_length_and_is_neither_negative_nor_endless() {
        for text in ["", "60", "1 month", "-1s", "40000d"] {
            assert!(TimeSpan::parse(text).is_err(), "{text}");
        }
    }
}
