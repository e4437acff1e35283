//! Postgres's binary values that both the extension and the command read. They are written out
//! here, so that they don't depend on a session's time zone, date style or number of digits.

use crate::base::Value;
use crate::base::time::Instant;

/// Postgres counts from the year 2000.
const EPOCH_MICROS: i64 = 946_684_800_000_000;
pub const DAY_MICROS: i64 = 86_400_000_000;

/// A `real` goes through its shortest digits, so that 0.1 is 0.1.
pub fn real(number: f32) -> Value {
    Value::Real(number.to_string().parse().unwrap_or(f64::NAN))
}

/// `None` for one that is infinite, or whose year has more than four digits.
pub fn timestamp(micros: i64) -> Option<String> {
    let instant = Instant::from_micros(micros.checked_add(EPOCH_MICROS)?)?;
    Some(instant.to_string())
}

/// `None` as for [`timestamp`].
pub fn date(days: i32) -> Option<String> {
    let midnight = timestamp(i64::from(days).checked_mul(DAY_MICROS)?)?;
    Some(midnight.trim_end_matches("T00:00:00Z").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_count_from_the_year_2000() {
        assert_eq!(timestamp(1_500_000).unwrap(), "2000-01-01T00:00:01.5Z");
        assert_eq!(date(-1).unwrap(), "1999-12-31");
    }

    #[test]
    fn infinity_is_no_time() {
        assert_eq!(timestamp(i64::MAX), None);
        assert_eq!(date(i32::MIN), None);
    }
}
