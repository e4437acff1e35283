//! The server's settings that differ from one statement to the next.

use std::time::Duration;

use canary_core::sql::literal;
use canary_core::{Dialect, Error, Result};
use serde::Deserialize;

/// A limit of `None` is no limit.
#[derive(PartialEq)]
pub struct Settings {
    pub search_path: String,
    pub lock_timeout: Option<Duration>,
    pub statement_timeout: Option<Duration>,
}

impl Settings {
    /// The time limit comes last, so that it doesn't bear on setting the others.
    pub fn sql(&self) -> String {
        format!(
            "SELECT pg_catalog.set_config('search_path', {}, true);
             SET LOCAL lock_timeout = {}; SET LOCAL statement_timeout = {}",
            literal(Dialect::Postgres, &self.search_path),
            milliseconds(self.lock_timeout),
            milliseconds(self.statement_timeout),
        )
    }
}

/// Rounded up, so that the server never stops early. To Postgres, zero means for ever.
fn milliseconds(limit: Option<Duration>) -> u128 {
    limit.map_or(0, |limit| limit.as_nanos().div_ceil(1_000_000).clamp(1, i32::MAX as u128))
}

/// The session's own limits, as Postgres shows them.
#[derive(Deserialize)]
pub struct CallersLimits {
    lock_timeout: String,
    statement_timeout: String,
}

impl CallersLimits {
    pub const QUERY: &str = "SELECT pg_catalog.current_setting('lock_timeout') AS lock_timeout,
        pg_catalog.current_setting('statement_timeout') AS statement_timeout";

    pub fn lock_timeout(&self) -> Result<Option<Duration>> {
        limit(&self.lock_timeout)
    }

    pub fn statement_timeout(&self) -> Result<Option<Duration>> {
        limit(&self.statement_timeout)
    }
}

/// Postgres shows a limit in the largest unit that keeps it whole.
fn limit(shown: &str) -> Result<Option<Duration>> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_limit_never_becomes_no_limit() {
        assert_eq!(milliseconds(None), 0);
        assert_eq!(milliseconds(Some(Duration::ZERO)), 1);
        assert_eq!(milliseconds(Some(Duration::from_micros(1001))), 2);
    }

    #[test]
    fn a_limit_is_read_in_the_unit_that_postgres_shows() {
        assert_eq!(limit("0").unwrap(), None);
        assert_eq!(limit("1500ms").unwrap(), Some(Duration::from_millis(1500)));
        assert_eq!(limit("2min").unwrap(), Some(Duration::from_secs(120)));
        assert!(limit("2 fortnights").is_err());
    }
}
