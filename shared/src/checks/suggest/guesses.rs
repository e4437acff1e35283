//! Collects the rules that names and a sample of the rows make likely, and that the schema doesn't enforce.

use super::guess::Guess;
use super::names::Words;
use super::references::{self, Links, Parents};
use super::sample::{ENOUGH_ROWS, Sampler};
use super::spelling::{self, list, string};
use super::tables::{SurveyedColumn, SurveyedTable};
use super::{keys, mirrors, states, times};
use crate::base::Result;

pub fn guess(tables: &[SurveyedTable], sampler: &Sampler) -> Result<Vec<Guess>> {
    let parents = Parents::among(tables);
    let links = Links::among(tables, &parents);
    let mut guesses = Vec::new();
    let mut row_counts = Vec::new();
    for table in tables.iter().filter(|table| table.is_sampled) {
        for column in table.columns.iter().filter(|column| !column.is_in_foreign_key) {
            match parents.of(table, column) {
                Some(parent) => guesses.extend(references::guess(table, column, parent)),
                None => guesses.extend(about_values(table, column, &links, sampler)?),
            }
        }
        guesses.extend(times::guess(table, sampler)?);
        guesses.extend(not_null(table));
        // A pack needs a check that passes, and an empty table is the sign of a wrong database.
        if table.rows > 0 && (tables.len() == 1 || !Words::of(&table.relation.name).is_transient()) {
            let why = "The table has rows. Drop this if it may be empty.";
            row_counts
                .push(Guess::rule(table, None, "row_count", why.into()).with("row_count", "{ min = 1 }"));
        }
    }
    guesses.extend(row_counts);
    Ok(guesses)
}

/// For a column that refers to nothing.
fn about_values(
    table: &SurveyedTable,
    column: &SurveyedColumn,
    links: &Links,
    sampler: &Sampler,
) -> Result<Vec<Guess>> {
    if column.values < 2 {
        return Ok(Vec::new());
    }
    let keys = keys::guess(table, column, sampler)?;
    if !keys.is_empty() || column.is_primary_key || column.has_unique_index {
        return Ok(keys);
    }
    let mut guesses = mirrors::guess(table, column, links, sampler)?;
    // What equals a count needs no check that it isn't negative.
    let is_count = !column.words.is_total() && guesses.iter().any(|mirror| !mirror.is_hunch);
    if !column.is_checked && !is_count {
        match not_negative(table, column) {
            Some(amount) => guesses.push(amount),
            None => guesses.extend(states::guess(table, column, sampler)?),
        }
    }
    Ok(guesses)
}

fn not_negative(table: &SurveyedTable, column: &SurveyedColumn) -> Option<Guess> {
    if !column.words.is_amount() || !column.is_number() {
        return None;
    }
    let why = format!("{} looks like an amount, and none is negative.", column.name);
    let mut guess = Guess::rule(table, Some(column), "holds", why)
        .with("holds", &string(&format!("{} >= 0", column.sql())))
        .only_where(table.without_nulls(column).as_deref())
        .resting_on(column.values, "with a value");
    // Only judging it looks for a negative one.
    guess.is_hunch = true;
    Some(guess)
}

fn not_null(table: &SurveyedTable) -> Option<Guess> {
    let mut columns = Vec::new();
    for column in &table.columns {
        if column.is_nullable && !column.is_primary_key && column.values == table.rows {
            columns.push(string(&spelling::name_in_rule(&column.name)));
        }
    }
    if table.rows < ENOUGH_ROWS || columns.is_empty() {
        return None;
    }
    let why = "These columns allow NULL, but no row has one.";
    Some(
        Guess::rule(table, None, "not_null", why.into())
            .with("not_null", &list(&columns))
            .resting_on(table.rows, ""),
    )
}
