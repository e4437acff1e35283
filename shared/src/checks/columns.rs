//! Finds columns by name in a query's result.

use std::rc::Rc;

use crate::base::{Error, Kind, Result};
use crate::engine::rows::without_tables;

/// Postgres folds a bare name to lower case and SQLite keeps it, so a name matches in any case.
pub fn position(columns: &[String], name: &str) -> Option<usize> {
    let exact = columns.iter().position(|column| column == name);
    exact.or_else(|| columns.iter().position(|column| column.eq_ignore_ascii_case(name)))
}

/// The names of a composed statement's columns. Under SQLite's `PRAGMA full_column_names` each comes
/// with those of its subquery and its table in front.
pub fn unqualified(columns: Vec<String>) -> Vec<String> {
    let is_qualified = columns.iter().all(|column| column.starts_with("canary_rows."));
    if is_qualified { without_tables(columns) } else { columns }
}

/// Where the columns that a check's `field` names are in its result.
pub fn positions(columns: &[String], field: &str, names: &[String]) -> Result<Vec<usize>> {
    let missing = |name: &str| {
        let message =
            format!("`{field}` names the column {name:?}, but the query returns only {}", columns.join(", "));
        Error::new(Kind::BadResult, message).suggest_if_near(name, columns)
    };
    names.iter().map(|name| position(columns, name).ok_or_else(|| missing(name))).collect()
}

/// Names for JSON, where a repeated one would hide a value. SQLite numbers repeats the same way.
pub fn distinct<'a>(columns: impl IntoIterator<Item = &'a String>) -> Rc<[String]> {
    let mut names: Vec<String> = Vec::new();
    for column in columns {
        let mut name = column.clone();
        let mut repeat = 0;
        while names.contains(&name) {
            repeat += 1;
            name = format!("{column}:{repeat}");
        }
        names.push(name);
    }
    names.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exact_spelling_comes_before_another_letter_case() {
        let columns = ["ID", "id"].map(String::from);
        assert_eq!(position(&columns, "id"), Some(1));
        assert_eq!(position(&columns, "Id"), Some(0));
        assert_eq!(position(&columns, "key"), None);
    }

    #[test]
    fn a_repeated_name_gets_a_number_that_is_not_taken() {
        assert_eq!(*distinct(&["a", "a:1", "a"].map(String::from)), ["a", "a:1", "a:2"]);
    }
}
