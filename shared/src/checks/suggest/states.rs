//! Columns that hold one of a few labels, such as a status.

use super::guess::{Guess, few_among};
use super::sample::{ENOUGH_ROWS, Sampler, Tally};
use super::spelling::{list, string};
use super::tables::{SurveyedColumn, SurveyedTable};
use crate::base::{Result, Value};

const MOST_LABELS: usize = 12;
/// With the misspelt ones.
const MOST_VALUES: usize = 2 * MOST_LABELS;
const LONGEST_LABEL: usize = 32;
/// Shorter labels differ by one letter on purpose, as `EUR` and `EUA` do.
const SHORTEST_MISSPELT: usize = 4;
/// A label is at least this many times as frequent as a misspelling of it.
const RARITY: i64 = 3;

/// This puts real values into the pack, so a column that may be private must plainly be a state.
pub fn guess(table: &SurveyedTable, column: &SurveyedColumn, sampler: &Sampler) -> Result<Option<Guess>> {
    let is_state = column.words.is_state();
    let may_be_shown = if is_state {
        column.is_free_text || (column.has_type(&["integer"]) && column.words.is_numbered_state())
    } else {
        column.is_free_text && !column.words.is_private()
    };
    if !may_be_shown {
        return Ok(None);
    }
    let tallies = sampler.tallies(table, column, MOST_VALUES + 1)?;
    let mut usual = Vec::new();
    let mut stray_rows = 0;
    for tally in &tallies {
        if is_state && is_stray(tally, &tallies, column.values) {
            stray_rows += tally.rows;
        } else {
            usual.push(&tally.value);
        }
    }
    if tallies.len() > MOST_VALUES {
        return Ok(None);
    }
    let Some(labels) = labels(&usual, column.values, is_state) else { return Ok(None) };
    let but = if stray_rows > 0 { ", but for some that look like slips" } else { "" };
    let why = format!(
        "{} has only {} values{but}. Add any that just haven't occurred yet.",
        column.name,
        labels.len()
    );
    // Without strays, a value beyond the sample is more likely one more label than a fault.
    let most_exceptions = if stray_rows > 0 { few_among(column.values) } else { 0 };
    let guess = Guess::rule(table, Some(column), "one_of", why)
        .with_column(column)
        .with("one_of", &list(&labels))
        .only_where(table.without_nulls(column).as_deref())
        .resting_on(column.values, "with a value")
        .excusing(most_exceptions, &[&column.name]);
    Ok(Some(guess))
}

/// Whether a rare value is blank, or a frequent one in another case or with one letter wrong.
fn is_stray(tally: &Tally, all: &[Tally], values: i64) -> bool {
    let tidy = |tally: &Tally| tally.value.as_str().map(|text| text.trim().to_lowercase());
    let Some(text) = tidy(tally).filter(|text| text.len() <= LONGEST_LABEL) else { return false };
    if tally.rows.unsigned_abs() > few_among(values) {
        return false;
    }
    let is_meant = |label: String| {
        let may_be_misspelt =
            label.len() >= SHORTEST_MISSPELT && !label.contains(|c: char| c.is_ascii_digit());
        label == text
            || (may_be_misspelt && label.len() <= LONGEST_LABEL && strsim::osa_distance(&label, &text) == 1)
    };
    text.is_empty()
        || all.iter().filter(|other| other.rows >= RARITY * tally.rows).filter_map(tidy).any(is_meant)
}

/// The `distinct` ones among a column's `values` as TOML, if they look like a closed set. It takes less
/// to believe that of a column whose name says that it is a state.
fn labels(distinct: &[&Value], values: i64, is_state: bool) -> Option<Vec<String>> {
    let count = distinct.len() as i64;
    let enough = if is_state { 2 * count } else { ENOUGH_ROWS.max(10 * count) };
    if !(2..=MOST_LABELS).contains(&distinct.len()) || values < enough {
        return None;
    }
    let mut labels: Vec<_> = distinct.iter().map(|value| label(value, is_state)).collect::<Option<_>>()?;
    labels.sort();
    Some(labels)
}

/// Without a telling name, only what reads like a programmer's constant: never a person's name, or a key.
fn label(value: &Value, is_state: bool) -> Option<String> {
    if let Some(number) = value.as_int() {
        return Some(number.to_string());
    }
    let text = value.as_str()?;
    let fits = |c: char| {
        c.is_ascii_lowercase() || c == '_' || (is_state && (c.is_alphanumeric() || "-: .".contains(c)))
    };
    if (1..=LONGEST_LABEL).contains(&text.len()) && text.chars().all(fits) {
        return Some(string(text));
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_closed_set(texts: &[&str], values: i64, is_state: bool) -> bool {
        let distinct: Vec<Value> = texts.iter().map(|text| (*text).into()).collect();
        labels(&distinct.iter().collect::<Vec<_>>(), values, is_state).is_some()
    }

    #[test]
    fn a_state_needs_fewer_rows_to_show_its_labels() {
        assert!(is_closed_set(&["new", "paid"], 4, true));
        assert!(!is_closed_set(&["new", "paid"], 3, true));
        assert!(is_closed_set(&["new", "paid"], 20, false));
        assert!(!is_closed_set(&["new", "paid"], 19, false));
    }

    #[test]
    fn one_value_or_too_many_are_no_set() {
        assert!(!is_closed_set(&["new"], 1000, true));
        assert!(!is_closed_set(&["new"; MOST_LABELS + 1], 1000, true));
    }

    #[test]
    fn what_could_be_a_name_or_a_key_is_not_shown() {
        assert!(!is_closed_set(&["new", "Ada Lovelace"], 1000, false));
        assert!(!is_closed_set(&["new", "sk_4f9a"], 1000, false));
        assert!(!is_closed_set(&["new", "ada@example.org"], 1000, true));
        assert!(is_closed_set(&["new", "On hold"], 1000, true));
    }

    #[test]
    fn a_rare_value_is_a_stray_only_beside_one_like_it() {
        let tally = |text: &str, rows| Tally { value: text.into(), rows };
        let usual = [tally("paid", 50), tally("tier1", 50)];
        for (text, expected) in
            [("Paid ", true), ("piad", true), ("", true), ("unpaid", false), ("tier2", false)]
        {
            assert_eq!(is_stray(&tally(text, 1), &usual, 101), expected, "{text}");
        }
        assert!(!is_stray(&tally("Paid", 40), &usual, 140));
    }
}
