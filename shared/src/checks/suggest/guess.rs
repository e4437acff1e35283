//! A guess: a check as TOML, with the grounds for it.

use super::sample::SAMPLED_ROWS;
use super::spelling::{self, string};
use super::tables::{SurveyedColumn, SurveyedTable};

/// Guesses with one id are alternatives, the likeliest first.
pub struct Guess {
    pub id: String,
    /// What the names and the schema suggest.
    pub why: String,
    /// The rows that bear on it, as in "30 rows with a value". `None` if there are none, or if `why` tells.
    pub evidence: Option<String>,
    /// With up to this many violations, the data is more likely at fault than the guess.
    pub most_exceptions: u64,
    /// The columns whose values may be shown of an exception.
    pub shown: Vec<String>,
    /// The catalog's key of a table that it reads, and that has more rows than were sampled.
    pub large_table: Option<String>,
    /// The names alone don't justify it, so it is worth nothing until it has been judged.
    pub is_hunch: bool,
    /// The lines of the check after its id.
    fields: String,
}

/// How many exceptions so many rows may have, and still nearly obey a rule.
pub fn few_among(rows: i64) -> u64 {
    (rows / 10).max((rows / 4).min(3)).unsigned_abs()
}

impl Guess {
    /// `kind` ends its id.
    pub fn new(table: &SurveyedTable, column: Option<&SurveyedColumn>, kind: &str, why: String) -> Self {
        let id = match column {
            Some(column) => format!("{}.{}.{kind}", table.key, column.name),
            None => format!("{}.{kind}", table.key),
        };
        let guess = Self {
            id,
            why,
            evidence: None,
            most_exceptions: 0,
            shown: table.harmless_key(),
            large_table: None,
            is_hunch: false,
            fields: String::new(),
        };
        guess.reading(table)
    }

    /// One that is a rule on the table.
    pub fn rule(table: &SurveyedTable, column: Option<&SurveyedColumn>, kind: &str, why: String) -> Self {
        let name = spelling::table(&table.relation, spelling::name_in_rule);
        Self::new(table, column, kind, why).with("table", &string(&name))
    }

    /// Adds a field, whose value is TOML already.
    pub fn with(mut self, field: &str, value: &str) -> Self {
        self.fields += &format!("{field} = {value}\n");
        self
    }

    pub fn with_column(self, column: &SurveyedColumn) -> Self {
        self.with("column", &string(&spelling::name_in_rule(&column.name)))
    }

    /// Limits a rule to the rows that meet the condition, if there is one.
    pub fn only_where(self, condition: Option<&str>) -> Self {
        match condition {
            Some(condition) => self.with("where", &string(condition)),
            None => self,
        }
    }

    pub fn reading(mut self, table: &SurveyedTable) -> Self {
        if table.rows >= SAMPLED_ROWS {
            self.large_table = Some(table.key.clone());
        }
        self
    }

    /// So many of the sampled rows bear on it. `which` describes them, and may be empty.
    pub fn resting_on(mut self, rows: i64, which: &str) -> Self {
        if rows > 0 {
            let bound = if self.large_table.is_some() { "at least " } else { "" };
            let noun = if rows == 1 { "row" } else { "rows" };
            self.evidence = Some(format!("{bound}{rows} {noun} {which}").trim_end().into());
        }
        self
    }

    /// If it has so few exceptions, they are shown by their keys and these columns.
    pub fn excusing(mut self, most_exceptions: u64, shown: &[&str]) -> Self {
        self.most_exceptions = most_exceptions;
        self.shown.extend(shown.iter().map(|&name| name.to_owned()));
        self
    }

    pub fn toml(&self) -> String {
        format!("[[check]]\nid = {}\n{}", string(&self.id), self.fields)
    }
}

#[cfg(test)]
mod tests {
    use super::few_among;

    #[test]
    fn a_few_is_a_tenth_and_somewhat_more_of_a_small_table() {
        assert_eq!([0, 3, 4, 12, 30, 1000].map(few_among), [0, 0, 1, 3, 3, 100]);
    }
}
