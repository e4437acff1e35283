//! Times as languages print them, such as `Tue Mar 10 2026 12:59:00 GMT+0100 (CET)`. They have the
//! same parts in many orders, so each word is known by its shape. One that isn't known, or that
//! repeats or contradicts another, makes the whole unreadable.

use jiff::civil::{Date, Time};

use super::{Instant, UNIX_EPOCH, zones};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Default)]
struct Parts<'a> {
    year: Option<i16>,
    month: Option<i8>,
    day: Option<i8>,
    /// From Monday, which is 0.
    weekday: Option<i8>,
    time: Option<Time>,
    is_after_noon: Option<bool>,
    /// In seconds east of Greenwich.
    offset: Option<i32>,
    zone_name: Option<&'a str>,
}

pub fn read(text: &str) -> Option<Instant> {
    let (words, has_long_zone_name) = without_long_zone_name(text);
    let mut parts = Parts::default();
    for word in words.split_whitespace() {
        parts.add(word.trim_end_matches(','))?;
    }
    let offset = match (parts.offset, parts.zone_name) {
        (Some(offset), _) => offset,
        (None, Some(name)) => zones::offset_of_name(name)?,
        (None, None) if has_long_zone_name => return None,
        (None, None) => 0,
    };
    let local = parts.date()?.to_datetime(parts.time_of_day()?).duration_since(UNIX_EPOCH);
    Instant::from_micros(i64::try_from(local.as_micros()).ok()? - i64::from(offset) * super::MICROS)
}

/// JavaScript ends with the zone's name in parentheses, in any language, and Java in brackets.
fn without_long_zone_name(text: &str) -> (&str, bool) {
    match text.split_once(['(', '[']) {
        Some((words, _)) if text.ends_with([')', ']']) => (words, true),
        _ => (text, false),
    }
}

impl<'a> Parts<'a> {
    fn add(&mut self, word: &'a str) -> Option<()> {
        if word.starts_with(|first: char| first.is_ascii_digit()) {
            return self.add_digits(word);
        }
        if let Some(month) = position_in(&MONTHS, word) {
            return set_once(&mut self.month, month + 1);
        }
        if let Some(weekday) = position_in(&WEEKDAYS, word) {
            return set_once(&mut self.weekday, weekday);
        }
        if word.eq_ignore_ascii_case("am") || word.eq_ignore_ascii_case("pm") {
            return set_once(&mut self.is_after_noon, word.eq_ignore_ascii_case("pm"));
        }
        // Go's monotonic clock, which counts from the start of its process.
        if let Some(seconds) = word.strip_prefix("m=") {
            return seconds.parse::<f64>().ok().map(drop);
        }
        self.add_zone(word)
    }

    fn add_digits(&mut self, word: &'a str) -> Option<()> {
        match word.find(|character: char| !character.is_ascii_digit()) {
            None if word.len() == 4 => set_once(&mut self.year, word.parse().ok()?),
            None if word.len() <= 2 => set_once(&mut self.day, word.parse().ok()?),
            Some(4) => self.add_date(word),
            Some(1 | 2) => self.add_time(word),
            _ => None,
        }
    }

    /// Only with the year first is the order of a date's numbers certain.
    fn add_date(&mut self, word: &'a str) -> Option<()> {
        let (date, rest) = word.split_at_checked("2026-03-10".len())?;
        let date: Date = date.replace('/', "-").parse().ok()?;
        set_once(&mut self.year, date.year())?;
        set_once(&mut self.month, date.month())?;
        set_once(&mut self.day, date.day())?;
        if rest.is_empty() { Some(()) } else { self.add_time(rest.strip_prefix('T')?) }
    }

    /// A zone may follow it with no space between.
    fn add_time(&mut self, word: &'a str) -> Option<()> {
        let zone = word.trim_start_matches(|character| matches!(character, '0'..='9' | ':' | '.' | ','));
        let time = &word[..word.len() - zone.len()];
        let padding = if time.find(':')? == 1 { "0" } else { "" };
        set_once(&mut self.time, format!("{padding}{time}").parse().ok()?)?;
        if zone.is_empty() { Some(()) } else { self.add_zone(zone) }
    }

    /// `+01:00`, `CET` or `GMT+0100`.
    fn add_zone(&mut self, word: &'a str) -> Option<()> {
        self.time?;
        let (name, digits) = word.split_at(word.find(['+', '-']).unwrap_or(word.len()));
        if !name.is_empty() {
            if !zones::could_be_a_name(name) {
                return None;
            }
            set_once(&mut self.zone_name, name)?;
            // To POSIX `GMT+1` is west of Greenwich, and to most others east.
            if (1.."+0100".len()).contains(&digits.len()) {
                return self.offset.map(drop);
            }
        }
        if digits.is_empty() {
            return Some(());
        }
        // Go prints the offset again for a zone that has no name.
        let offset = zones::offset_of_digits(digits)?;
        if *self.offset.get_or_insert(offset) == offset { Some(()) } else { None }
    }

    fn date(&self) -> Option<Date> {
        let date = Date::new(self.year?, self.month?, self.day?).ok()?;
        let weekday = date.weekday().to_monday_zero_offset();
        if self.weekday.is_some_and(|named| named != weekday) { None } else { Some(date) }
    }

    fn time_of_day(&self) -> Option<Time> {
        let time = self.time.unwrap_or_default();
        let Some(is_after_noon) = self.is_after_noon else { return Some(time) };
        if !(1..=12).contains(&time.hour()) {
            return None;
        }
        let hour = time.hour() % 12 + if is_after_noon { 12 } else { 0 };
        Time::new(hour, time.minute(), time.second(), time.subsec_nanosecond()).ok()
    }
}

fn set_once<T>(part: &mut Option<T>, value: T) -> Option<()> {
    if part.replace(value).is_some() { None } else { Some(()) }
}

/// By the whole name, or by its first three letters.
fn position_in(names: &[&str], word: &str) -> Option<i8> {
    let is_named = |name: &&str| word.eq_ignore_ascii_case(name) || word.eq_ignore_ascii_case(&name[..3]);
    names.iter().position(is_named).map(|position| position as i8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_could_mean_two_times_or_none_is_unreadable() {
        for text in [
            "Tue Mar 10 12:59:00 CST 2026",
            "Tue Mar 10 12:59:00 IST 2026",
            "Tue Mar 10 2026 12:59:00 GMT+1",
            "Tue Mar 10 2026 12:59:00 (Central European Standard Time)",
            "Wed Mar 10 2026 12:59:00 GMT+0100",
            "Tue, 10 Mar 26 11:59:00 GMT",
            "Mar 10 12:59:00",
            "Mar 10 2026 13:59:00 PM",
            "2026-03-10 12:59:00 +0100 +0200",
            "2026-03-10 12:59:00 +0100 CET EET",
            "2026-03-10 12:59:00 +0100 later",
            "2026-03-10 12:59:00 +0160",
            "2026-03-10 2026-03-11",
            "0044-03-15 12:00:00+00 BC",
            "10/03/2026 12:59:00",
            "2026-03-1é 12:59:00",
            "Invalid Date",
        ] {
            assert_eq!(read(text), None, "{text}");
        }
    }

    #[test]
    fn twelve_is_the_first_hour_of_its_half_of_the_day() {
        assert_eq!(read("Mar 10, 2026, 12:05:00 AM"), read("2026-03-10 00:05:00"));
        assert_eq!(read("Mar 10, 2026, 12:05:00 PM"), read("2026-03-10 12:05:00"));
        assert_eq!(read("March 10, 2026 1:05 pm").unwrap().to_string(), "2026-03-10T13:05:00Z");
    }
}
