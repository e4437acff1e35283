//! Times that are a count since the Unix epoch. Only its size tells the unit: it is the coarsest of
//! seconds, milliseconds, microseconds and nanoseconds in which the count has a four-digit year.

use super::Instant;

const NANOS_IN_EACH_UNIT: [i128; 4] = [1_000_000_000, 1_000_000, 1_000, 1];

pub fn from_integer(count: i128) -> Option<Instant> {
    if is_a_date_without_marks(count) {
        return None;
    }
    NANOS_IN_EACH_UNIT
        .iter()
        .find_map(|nanos| Instant::from_micros((count.checked_mul(*nanos)? / 1000).try_into().ok()?))
}

pub fn from_real(count: f64) -> Option<Instant> {
    if !count.is_finite() || is_a_date_without_marks(count as i128) {
        return None;
    }
    let micros = [count * 1e6, count * 1e3, count, count / 1e3];
    micros.iter().find_map(|micros| Instant::from_micros(micros.round() as i64))
}

/// An integer is read exactly, since a count of nanoseconds has more digits than a float.
pub fn from_text(text: &str) -> Option<Instant> {
    match text.parse::<i64>() {
        Ok(count) => from_integer(count.into()),
        Err(_) => from_real(text.parse().ok()?),
    }
}

/// As a count, 20260310115900 would be a time in the year 2612. With its milliseconds, it has 17 digits.
fn is_a_date_without_marks(count: i128) -> bool {
    const YEARS_1900_TO_2199: std::ops::Range<i128> = 19_000_101_000_000..22_000_101_000_000;
    let Some(digits) = [count, count / 1000].into_iter().find(|digits| YEARS_1900_TO_2199.contains(digits))
    else {
        return false;
    };
    let [second, minute, hour, day, month] = [0, 1, 2, 3, 4].map(|pair| digits / 100_i128.pow(pair) % 100);
    (1..=12).contains(&month) && (1..=31).contains(&day) && hour < 24 && minute < 60 && second < 60
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unit_changes_where_the_year_9999_ends() {
        let shown = |count| from_integer(count).unwrap().to_string();
        assert_eq!(shown(253_402_300_799), "9999-12-31T23:59:59Z");
        assert_eq!(shown(253_402_300_800), "1978-01-11T21:31:40.8Z");
        assert_eq!(shown(253_402_300_799_999), "9999-12-31T23:59:59.999Z");
        assert_eq!(shown(-631_152_000_000), "1950-01-01T00:00:00Z");
        assert_eq!(from_integer(i128::MAX), None);
    }

    #[test]
    fn a_date_without_marks_is_no_count() {
        for text in ["20260310115900", "20260310115900.5", "20260310115900123"] {
            assert_eq!(from_text(text), None, "{text}");
        }
    }
}
