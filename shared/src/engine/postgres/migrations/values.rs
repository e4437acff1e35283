//! On Postgres: a literal takes its type from its column, so every new value is cast to that.

use crate::base::Dialect;
use crate::engine::migrations::{ColumnValue, KeyPart, NewValues, TargetColumn, UniqueIndex};
use crate::engine::postgres::Postgres;
use crate::sql::quote;

/// Each of these parts of a key doubles the number of cases in its condition.
const MOST_PARTS_IN_CASES: usize = 4;

impl NewValues for Postgres {
    fn typed_for(&self, column: &TargetColumn, value: &str) -> String {
        format!("CAST(({value}) AS {})", column.stored_type.name())
    }

    fn would_change(&self, column: &TargetColumn, stored: &str, value: &str) -> String {
        format!("pg_catalog.record_image_ne(ROW({stored}), ROW({}))", self.typed_for(column, value))
    }

    fn as_excluded(&self, _: &TargetColumn, value: &str) -> String {
        value.into()
    }

    fn as_column(&self, _: &TargetColumn, value: &str) -> ColumnValue {
        ColumnValue { sql: value.into(), exact_if: None }
    }

    /// No index serves IS NOT DISTINCT FROM. So where NULLs are equal, there is a case for each way
    /// in which the parts can be NULL, and each case is one search of the index.
    fn same_key(&self, index: &UniqueIndex, parts: &[KeyPart]) -> String {
        if !index.are_nulls_equal {
            return parts.iter().map(are_equal).collect::<Vec<_>>().join(" AND ");
        }
        let mut cases = vec!["true".to_owned()];
        for (place, part) in parts.iter().enumerate() {
            let mut ways = vec![are_equal(part), are_both_null(part)];
            if place >= MOST_PARTS_IN_CASES {
                ways = vec![format!("({})", ways.join(" OR "))];
            }
            cases = cases
                .iter()
                .flat_map(|case| ways.iter().map(move |way| format!("{case} AND {way}")))
                .collect();
        }
        format!("({})", cases.join(" OR "))
    }

    /// Postgres orders conditions as it likes, and a new value may raise on a row that isn't touched.
    fn only_after(&self, filter: &str, condition: &str) -> String {
        format!("CASE WHEN {filter} THEN {condition} END")
    }

    /// The columns after the last value get their defaults.
    fn implied_columns(&self, columns: &[TargetColumn], width: Option<usize>) -> Vec<usize> {
        (0..columns.len()).take(width.unwrap_or(usize::MAX)).collect()
    }
}

fn are_equal(KeyPart { collation, stored, value }: &KeyPart) -> String {
    match collation {
        Some(name) => format!("{stored} COLLATE {} = {value}", quote(Dialect::Postgres, name)),
        None => format!("{stored} = {value}"),
    }
}

/// IS NULL also holds of a row whose fields are all NULL.
fn are_both_null(KeyPart { stored, value, .. }: &KeyPart) -> String {
    format!("{stored} IS NULL AND pg_catalog.num_nulls({stored}, {value}) = 2")
}
