//! Rules that a table's names and a sample of its rows make likely, and its schema doesn't enforce.

use super::names::Words;
use super::references::Parents;
use super::sample::{Counts, Sampler};
use super::starter::{Guess, GuessedRule, Label};
use super::tables::{SurveyedColumn, SurveyedTable};
use crate::base::{Result, Value};

/// Fewer rows than this show no habit.
const ENOUGH_ROWS: i64 = 20;
/// Fewer values than this are distinct by chance.
const ENOUGH_KEYS: i64 = 5;
const MOST_LABELS: usize = 12;
const LONGEST_LABEL: usize = 32;

pub fn guess(tables: &[SurveyedTable], sampler: &Sampler) -> Result<Vec<Guess>> {
    let parents = Parents::among(tables);
    let mut guesses = Vec::new();
    let mut row_counts = Vec::new();
    for table in tables.iter().filter(|table| table.is_applications_own) {
        let Some(counts) = sampler.counts(table)? else { continue };
        for (column, &values) in table.columns.iter().zip(&counts.values) {
            let sampled = SampledColumn { table, column, rows: counts.rows, values };
            guesses.extend(sampled.best_guess(&parents, sampler)?);
        }
        guesses.extend(not_null(table, &counts));
        // A pack needs a check that passes, and an empty table is the sign of a wrong database.
        if tables.len() == 1 || !Words::of(&table.relation.name).is_transient() {
            let why = "The table has rows. Drop this if it may be empty.";
            row_counts.push(about_table(table, GuessedRule::HasRows, why));
        }
    }
    guesses.extend(row_counts);
    Ok(guesses)
}

fn about_table(table: &SurveyedTable, rule: GuessedRule, why: &str) -> Guess {
    Guess { subject: table.key.clone(), table: table.relation.clone(), rule, why: why.into() }
}

fn not_null(table: &SurveyedTable, counts: &Counts) -> Option<Guess> {
    let mut columns = Vec::new();
    for (column, &values) in table.columns.iter().zip(&counts.values) {
        if column.is_nullable && !column.is_primary_key && values == counts.rows {
            columns.push(column.name.clone());
        }
    }
    if counts.rows < ENOUGH_ROWS || columns.is_empty() {
        return None;
    }
    Some(about_table(
        table,
        GuessedRule::NotNull { columns },
        "These columns allow NULL, but no row has one.",
    ))
}

struct SampledColumn<'a> {
    table: &'a SurveyedTable,
    column: &'a SurveyedColumn,
    /// How many rows the sample has.
    rows: i64,
    /// How many of them have a value in this column.
    values: i64,
}

impl SampledColumn<'_> {
    /// A column gets at most one rule: the first of these that fits.
    fn best_guess(&self, parents: &Parents, sampler: &Sampler) -> Result<Option<Guess>> {
        if self.column.is_in_foreign_key {
            return Ok(None);
        }
        if let Some(reference) = self.reference(parents) {
            return Ok(Some(reference));
        }
        if self.column.is_primary_key || self.column.has_unique_index || self.values < 2 {
            return Ok(None);
        }
        if let Some(unique) = self.unique(sampler)? {
            return Ok(Some(unique));
        }
        if self.column.is_checked {
            return Ok(None);
        }
        match self.amount() {
            Some(amount) => Ok(Some(amount)),
            None => self.one_of(sampler),
        }
    }

    fn reference(&self, parents: &Parents) -> Option<Guess> {
        let parent = parents.of(self.table, self.column)?;
        let rule = GuessedRule::References {
            column: self.column.name.clone(),
            parent: parent.table.relation.clone(),
            key: parent.key.name.clone(),
        };
        let name = &self.column.name;
        let why =
            format!("{name} looks like a reference to {}, but no foreign key says so.", parent.table.key);
        Some(self.guess(rule, why))
    }

    fn unique(&self, sampler: &Sampler) -> Result<Option<Guess>> {
        let column = self.column;
        let may_be_key = column.words.is_key() && column.has_type(&["text", "integer", "uuid"]);
        if !may_be_key
            || self.values < ENOUGH_KEYS
            || sampler.count_distinct(self.table, column)? != Some(self.values)
        {
            return Ok(None);
        }
        let why = format!("No {} repeats, but no index keeps it so.", column.name);
        Ok(Some(self.guess(GuessedRule::Unique { column: column.name.clone() }, why)))
    }

    fn amount(&self) -> Option<Guess> {
        let column = self.column;
        if !column.words.is_amount() || !column.has_type(&["integer", "numeric", "real"]) {
            return None;
        }
        let rule = GuessedRule::NotNegative { column: column.name.clone(), allows_null: self.has_nulls() };
        Some(self.guess(rule, format!("{} looks like an amount, and none is negative.", column.name)))
    }

    /// This puts real values into the pack, so a column that may be private must plainly be a state.
    fn one_of(&self, sampler: &Sampler) -> Result<Option<Guess>> {
        let column = self.column;
        let is_state = column.words.is_state();
        let may_be_shown = if is_state {
            column.is_free_text || column.has_type(&["integer"])
        } else {
            column.is_free_text && !column.words.is_private()
        };
        if !may_be_shown {
            return Ok(None);
        }
        let distinct = sampler.distinct(self.table, column, MOST_LABELS + 1)?;
        let Some(labels) = labels(&distinct, self.values, is_state) else { return Ok(None) };
        let why = format!(
            "{} has only {} values. Add any that just haven't occurred yet.",
            column.name,
            labels.len()
        );
        let rule = GuessedRule::OneOf { column: column.name.clone(), labels, allows_null: self.has_nulls() };
        Ok(Some(self.guess(rule, why)))
    }

    fn has_nulls(&self) -> bool {
        self.values < self.rows
    }

    fn guess(&self, rule: GuessedRule, why: String) -> Guess {
        let subject = format!("{}.{}", self.table.key, self.column.name);
        Guess { subject, table: self.table.relation.clone(), rule, why }
    }
}

/// The `distinct` ones among a column's `values`, if they look like a closed set. It takes less to
/// believe that of a column whose name says that it is a state.
fn labels(distinct: &[Value], values: i64, is_state: bool) -> Option<Vec<Label>> {
    let count = distinct.len() as i64;
    let enough = if is_state { 2 * count } else { ENOUGH_ROWS.max(10 * count) };
    if !(2..=MOST_LABELS).contains(&distinct.len()) || values < enough {
        return None;
    }
    distinct.iter().map(|value| label(value, is_state)).collect()
}

/// Without a telling name, only what reads like a programmer's constant: never a person's name, or a key.
fn label(value: &Value, is_state: bool) -> Option<Label> {
    if let Some(number) = value.as_int() {
        return Some(Label::Number(number));
    }
    let text = value.as_str()?;
    let fits = |c: char| {
        c.is_ascii_lowercase() || c == '_' || (is_state && (c.is_alphanumeric() || "-: .".contains(c)))
    };
    if (1..=LONGEST_LABEL).contains(&text.len()) && text.chars().all(fits) {
        return Some(Label::Text(text.into()));
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_closed_set(texts: &[&str], values: i64, is_state: bool) -> bool {
        let distinct: Vec<Value> = texts.iter().map(|text| (*text).into()).collect();
        labels(&distinct, values, is_state).is_some()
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
}
