//! Pairs of times in one row, of which one can't come before the other.

use super::guess::{Guess, few_among};
use super::sample::Sampler;
use super::spelling::string;
use super::tables::{SurveyedColumn, SurveyedTable};
use crate::base::{Dialect, Result};

/// Fewer pairs than this are in order by chance.
const ENOUGH_PAIRS: i64 = 3;
/// Frameworks stamp every table with the time of its last update, even a short list of constants.
const ENOUGH_UPDATES: i64 = 10;

/// What a name has at one end only to say that it is a time.
const ENDINGS: &[&str] = &["timestamp", "datetime", "date", "time", "utc", "unix", "at", "on", "ts"];
const BEGINNINGS: &[&str] = &["dateof", "date", "time"];

/// Events, each with those that can only follow it. The rest of the two names must be the same, as in
/// `trial_start` and `trial_end`. A time is compared with the first that it has of these.
const ORDER: &[(&[&str], &[&str])] = &[
    (
        &["start", "starts", "started", "begin", "begins", "began"],
        &["end", "ends", "ended", "stop", "stopped", "finish", "finished", "completed", "due"],
    ),
    (&["from"], &["to", "until", "till", "thru", "through"]),
    (&["first"], &["last"]),
    (&["open", "opens", "opened"], &["close", "closes", "closed"]),
    (&["checkin", "checkedin"], &["checkout", "checkedout"]),
    (&["departure", "departed"], &["arrival", "arrived"]),
    (&["pickup"], &["dropoff"]),
    (&["shipped", "ship", "sent"], &["delivered", "delivery", "received", "read"]),
    (&["birth", "born"], &["death", "died", "hire", "hired"]),
    (&["hire", "hired"], &["termination", "terminated"]),
    (&["rental", "rented", "borrowed", "loan"], &["return", "returned", "due"]),
    (&["issue", "issued", "invoice"], &["due", "paid", "expires", "expiry", "expiration"]),
    (
        &["order", "ordered", "placed"],
        &["paid", "ship", "shipped", "delivered", "required", "cancelled", "canceled"],
    ),
    (
        &["created", "create", "creation", "inserted", "joined"],
        &[
            "updated",
            "update",
            "lastupdate",
            "lastupdated",
            "modified",
            "lastmodified",
            "edited",
            "deleted",
            "closed",
            "completed",
            "finished",
            "resolved",
            "cancelled",
            "canceled",
            "confirmed",
            "approved",
            "paid",
            "shipped",
            "delivered",
            "sent",
            "started",
            "processed",
            "expires",
            "revoked",
            "lastlogin",
        ],
    ),
];

struct Time<'a> {
    column: &'a SurveyedColumn,
    /// `shipped`, for `shipped_at` and for `DateShipped`.
    event: String,
}

pub fn guess(table: &SurveyedTable, sampler: &Sampler) -> Result<Vec<Guess>> {
    let times: Vec<_> = table.columns.iter().filter_map(Time::of).collect();
    let mut guesses = Vec::new();
    for time in &times {
        let later = time.column;
        let Some(earlier) = time.predecessor(&times) else { continue };
        if earlier.is_checked && later.is_checked {
            continue;
        }
        let both = format!("{} IS NOT NULL AND {} IS NOT NULL", earlier.sql(), later.sql());
        let Some([pairs]) = sampler.numbers(table, &[earlier, later], "count(*)", Some(&both))? else {
            continue;
        };
        let is_stamp = time.event.contains("update") || time.event.contains("modified");
        if pairs < if is_stamp { ENOUGH_UPDATES } else { ENOUGH_PAIRS } {
            continue;
        }
        let why = format!("{} can't come before {}, by their names.", later.name, earlier.name);
        let may_be_null = earlier.is_nullable || later.is_nullable;
        let is_private = time.event.contains("death") || earlier.words.joined().contains("birth");
        let shown = [earlier.name.as_str(), &later.name];
        let guess = Guess::rule(table, Some(later), "in_order", why)
            .with("holds", &string(&comparison(earlier, later, sampler.dialect())))
            .only_where(if may_be_null { Some(&both) } else { None })
            .resting_on(pairs, "with both")
            .excusing(few_among(pairs), if is_private { &[] } else { &shown });
        guesses.push(guess);
    }
    Ok(guesses)
}

/// Times in text may be written in several ways, and so aren't compared as text. A date is a whole day.
fn comparison(earlier: &SurveyedColumn, later: &SurveyedColumn, dialect: Dialect) -> String {
    let is_native =
        |column: &SurveyedColumn| dialect == Dialect::Postgres && column.has_type(&["timestamp", "date"]);
    let is_date = |column: &SurveyedColumn| {
        column.has_type(&["date"]) || (column.is_free_text && column.words.joined().ends_with("date"))
    };
    let is_native = is_native(earlier) && is_native(later);
    let are_numbers = earlier.has_type(&["integer", "real"]) && earlier.portable_type == later.portable_type;
    let ends_with_its_day = is_date(later) && !is_date(earlier);
    let earlier = earlier.sql();
    let later = later.sql();
    if is_native && ends_with_its_day {
        format!("{later} >= CAST({earlier} AS date)")
    } else if is_native || are_numbers {
        format!("{later} >= {earlier}")
    } else if ends_with_its_day {
        format!("canary_epoch({later}) + 86400 > canary_epoch({earlier})")
    } else {
        format!("canary_epoch({later}) >= canary_epoch({earlier})")
    }
}

impl<'a> Time<'a> {
    /// Text and numbers are times only if their names say so.
    fn of(column: &'a SurveyedColumn) -> Option<Self> {
        let name = column.words.joined();
        let event = event_in(&name);
        let is_named_so = event.len() < name.len() || name.starts_with("valid") || name.ends_with("ed");
        let may_hold_times = column.is_free_text || column.is_number();
        if column.has_type(&["timestamp", "date"]) || (may_hold_times && is_named_so && event.len() > 1) {
            return Some(Self { column, event: event.into() });
        }
        None
    }

    fn predecessor(&self, times: &[Time<'a>]) -> Option<&'a SurveyedColumn> {
        let names = names_before(&self.event);
        let found = names.iter().find_map(|name| times.iter().find(|time| time.event == *name))?;
        // `created` and `deleted` may be flags.
        let is_bare_number =
            |time: &Time| time.column.is_number() && time.column.words.joined() == time.event;
        if is_bare_number(self) && self.event != "updated" && self.event != "modified" {
            return None;
        }
        Some(found.column)
    }
}

fn event_in(name: &str) -> &str {
    let is_known =
        |event: &str| ORDER.iter().any(|(before, after)| before.contains(&event) || after.contains(&event));
    // The end of `last_update` is no date, nor that of `creation` an "on".
    if is_known(name) {
        return name;
    }
    let without_ending = ENDINGS.iter().find_map(|ending| name.strip_suffix(ending));
    let without_beginning = || BEGINNINGS.iter().find_map(|beginning| name.strip_prefix(beginning));
    without_ending.or_else(without_beginning).unwrap_or(name)
}

/// What the events that must come before this one may be called, the nearest first.
fn names_before(event: &str) -> Vec<String> {
    let mut names = Vec::new();
    for (before, after) in ORDER {
        for word in *after {
            if let Some(rest) = event.strip_suffix(word) {
                names.extend(before.iter().map(|earlier| format!("{rest}{earlier}")));
            } else if let Some(rest) = event.strip_prefix(word) {
                names.extend(before.iter().map(|earlier| format!("{earlier}{rest}")));
            }
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_names_are_in_order_only_if_they_are_about_the_same_thing() {
        let cases = [
            ("createdat", "updatedat", true),
            ("createdate", "lastupdate", true),
            ("datejoined", "lastlogin", true),
            ("trialstart", "trialend", true),
            ("validfrom", "validuntil", true),
            ("firstseenat", "lastseenat", true),
            ("trialstart", "periodend", false),
            ("updatedat", "createdat", false),
            ("createdat", "publishedat", false),
        ];
        for (earlier, later, expected) in cases {
            let is_before = names_before(event_in(later)).iter().any(|name| name == event_in(earlier));
            assert_eq!(is_before, expected, "{earlier} {later}");
        }
    }
}
