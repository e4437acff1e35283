//! On Postgres: a literal takes its type from its column, so every new value is cast to that.

use crate::base::Dialect;
use crate::engine::migrations::{ColumnValue, NewValues, TargetColumn, UniqueIndex};
use crate::engine::postgres::Postgres;
use crate::sql::quote;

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

    fn same_key(&self, index: &UniqueIndex, collation: Option<&str>, stored: &str, value: &str) -> String {
        let equals = if index.are_nulls_equal { "IS NOT DISTINCT FROM" } else { "=" };
        match collation {
            Some(name) => format!("{stored} COLLATE {} {equals} {value}", quote(Dialect::Postgres, name)),
            None => format!("{stored} {equals} {value}"),
        }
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
