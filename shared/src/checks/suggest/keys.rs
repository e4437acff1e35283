//! Columns that identify their rows: with no index to keep them unique, or with one that tells `Ann` from `ann`.

use super::guess::{Guess, few_among};
use super::sample::Sampler;
use super::spelling::{self, list, string};
use super::tables::{SurveyedColumn, SurveyedTable};
use crate::base::Result;

/// Fewer values than this are distinct by chance.
const ENOUGH_KEYS: i64 = 5;
/// With fewer, one repeat shows that the column is no key.
const ENOUGH_TO_EXCUSE_A_REPEAT: i64 = 20;
/// One value in this many may repeat another.
const VALUES_FOR_EACH_REPEAT: i64 = 50;

/// The values of a column in the sampled rows that aren't deleted.
struct Key<'a> {
    table: &'a SurveyedTable,
    column: &'a SurveyedColumn,
    values: i64,
}

pub fn guess(table: &SurveyedTable, column: &SurveyedColumn, sampler: &Sampler) -> Result<Vec<Guess>> {
    let words = &column.words;
    let is_indexed = column.is_primary_key || column.has_unique_index;
    let lacks_index = !is_indexed
        && !column.is_in_unique_index
        && words.is_key()
        && column.has_type(&["text", "integer", "uuid"]);
    let minds_case = column.is_free_text && !column.ignores_case && (words.is_handle() || words.is_name());
    if column.values < ENOUGH_KEYS || !(lacks_index || minds_case) {
        return Ok(Vec::new());
    }
    let name = column.sql();
    let folded = if minds_case { format!("lower({name})") } else { name.clone() };
    let counts = format!("count({name}), count(DISTINCT {name}), count(DISTINCT {folded})");
    let Some([values, distinct, distinct_folded]) =
        sampler.numbers(table, &[column], &counts, table.not_deleted())?
    else {
        return Ok(Vec::new());
    };
    let repeats = values - distinct;
    let excused =
        if values < ENOUGH_TO_EXCUSE_A_REPEAT { 0 } else { (values / VALUES_FOR_EACH_REPEAT).max(1) };
    if values < ENOUGH_KEYS || repeats > if lacks_index { excused } else { 0 } {
        return Ok(Vec::new());
    }

    let key = Key { table, column, values };
    let has_twins = distinct_folded < distinct;
    let mut guesses = Vec::new();
    if lacks_index && minds_case && words.is_handle() && !has_twins {
        let why =
            format!("{} looks like a key in any letter case, but no index keeps it unique.", column.name);
        guesses.push(key.ignoring_case("unique", why));
    } else if lacks_index {
        guesses.push(key.exactly(excused));
    }
    if has_twins || (minds_case && is_indexed && (words.is_handle() || words.0 == ["name"])) {
        let why =
            format!("{} is unique, but nothing keeps two from differing only in letter case.", column.name);
        guesses.push(key.ignoring_case("unique_ignoring_case", why));
    }
    Ok(guesses)
}

impl Key<'_> {
    fn exactly(&self, excused: i64) -> Guess {
        let Self { table, column, values } = *self;
        let why = format!("{} looks like a key, but no index keeps it unique.", column.name);
        Guess::rule(table, Some(column), "unique", why)
            .with("unique", &list(&[string(&spelling::name_in_rule(&column.name))]))
            .only_where(table.not_deleted())
            .resting_on(values, "with a value")
            .excusing(excused.unsigned_abs(), &self.shown())
    }

    /// Each row of a clash is a violation, so that it can be named without its value.
    fn ignoring_case(&self, kind: &str, why: String) -> Guess {
        let Self { table, column, values } = *self;
        let name = column.sql();
        let mut selected: Vec<_> = table.primary_key().iter().map(|key| key.sql()).collect();
        if !column.is_primary_key {
            selected.push(name.clone());
        }
        let selected = selected.join(", ");
        let filter = table.not_deleted().map(|condition| format!(" AND {condition}")).unwrap_or_default();
        let query = [
            format!("SELECT {selected} FROM ("),
            format!("  SELECT {selected}, count(*) OVER (PARTITION BY lower({name})) AS alike"),
            format!("  FROM {} WHERE {name} IS NOT NULL{filter}) AS named", table.sql()),
            "WHERE alike > 1".into(),
        ];
        Guess::new(table, Some(column), kind, why)
            .with("query", &spelling::query(&query))
            .resting_on(values, "with a value")
            .excusing(2 * few_among(values), &self.shown())
    }

    fn shown(&self) -> Vec<&str> {
        if self.column.words.is_private() { Vec::new() } else { vec![&self.column.name] }
    }
}
