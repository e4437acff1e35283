//! A statement that is held until it is sent, and the settings that it runs under.

use std::time::Duration;

use canary_core::{Error, Result, Value};

use crate::pipeline::Pipeline;
use crate::{About, Parameter};

#[derive(Clone, Debug)]
pub struct Statement {
    sql: String,
    /// Each with its type.
    params: Vec<(u32, Value)>,
}

impl Statement {
    pub fn new(sql: &str, params: &[Parameter]) -> Self {
        Self { sql: sql.into(), params: params.iter().map(|own| (own.type_oid, own.value.clone())).collect() }
    }

    pub fn fixed(sql: &str) -> Self {
        Self::new(sql, &[])
    }

    /// It sets them until the transaction ends, or its savepoint is rolled back.
    pub fn setting(settings: &[(&str, &str)]) -> Self {
        let mut calls = Vec::new();
        let mut values = Vec::new();
        for (name, value) in settings {
            values.push(Value::from(*value));
            calls.push(format!("pg_catalog.set_config('{name}', ${}, true)", values.len()));
        }
        let params: Vec<_> = values.iter().map(Parameter::typed).collect();
        Self::new(&format!("SELECT {}", calls.join(", ")), &params)
    }

    pub fn send(&self, pipeline: &mut Pipeline) -> Result<()> {
        let params: Vec<_> =
            self.params.iter().map(|(type_oid, value)| Parameter { value, type_oid: *type_oid }).collect();
        pipeline.send(&self.sql, &params)
    }
}

/// Rounded up, so that the server never stops early. To Postgres, zero means for ever.
pub fn milliseconds(limit: Option<Duration>) -> String {
    limit.map_or(0, |limit| limit.as_nanos().div_ceil(1_000_000).clamp(1, i32::MAX as u128)).to_string()
}

/// Postgres shows a limit in the largest unit that keeps it whole. `None` is no limit.
pub fn limit(shown: &str) -> Result<Option<Duration>> {
    let unreadable = || Error::internal(format_args!("the server shows a time limit of {shown:?}"));
    let digits = shown.trim_end_matches(char::is_alphabetic);
    let count: u64 = digits.parse().map_err(|_| unreadable())?;
    let unit_ms = match &shown[digits.len()..] {
        "" | "ms" => 1,
        "s" => 1000,
        "min" => 60_000,
        "h" => 3_600_000,
        "d" => 86_400_000,
        _ => return Err(unreadable()),
    };
    Ok(if count == 0 { None } else { Some(Duration::from_millis(count.saturating_mul(unit_ms))) })
}

impl About {
    /// Those that canary's SQL and the reading of values rest on, where the session has others.
    /// 'ISO' keeps the session's order of day and month.
    pub(super) fn settings_to_fix(&self, fixes_printing: bool) -> Vec<(&'static str, &'static str)> {
        let loses_digits = self.extra_float_digits.starts_with(['-', '0']);
        let wanted = [
            ("standard_conforming_strings", "on", self.standard_conforming_strings != "on"),
            ("array_nulls", "on", self.array_nulls != "on"),
            ("DateStyle", "ISO", fixes_printing && !self.date_style.starts_with("ISO")),
            ("extra_float_digits", "1", fixes_printing && loses_digits),
        ];
        wanted.into_iter().filter(|(_, _, differs)| *differs).map(|(name, value, _)| (name, value)).collect()
    }

    /// It puts back all that a call can have changed in its caller's transaction.
    pub(super) fn restoring(&self) -> Statement {
        Statement::setting(&[
            ("search_path", &self.search_path),
            ("standard_conforming_strings", &self.standard_conforming_strings),
            ("array_nulls", &self.array_nulls),
            ("DateStyle", &self.date_style),
            ("extra_float_digits", &self.extra_float_digits),
            ("lock_timeout", &self.lock_timeout),
        ])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_limit_never_becomes_no_limit() {
        assert_eq!(milliseconds(None), "0");
        assert_eq!(milliseconds(Some(Duration::ZERO)), "1");
        assert_eq!(milliseconds(Some(Duration::from_micros(1001))), "2");
    }

    #[test]
    fn a_limit_is_read_in_the_unit_that_postgres_shows() {
        assert_eq!(limit("0").unwrap(), None);
        assert_eq!(limit("1500ms").unwrap(), Some(Duration::from_millis(1500)));
        assert_eq!(limit("2min").unwrap(), Some(Duration::from_secs(120)));
        assert!(limit("2 fortnights").is_err());
    }
}
