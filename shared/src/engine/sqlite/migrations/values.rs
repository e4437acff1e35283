//! On SQLite: a value gets its column's affinity when it is stored. A unary plus takes away an
//! expression's own affinity, so that a comparison with the column converts it in just that way.

use crate::base::Dialect;
use crate::engine::migrations::{ColumnValue, KeyPart, NewValues, StoredType, TargetColumn, UniqueIndex};
use crate::engine::sqlite::Sqlite;
use crate::sql::Affinity;
use crate::sql::quote;

impl NewValues for Sqlite {
    fn typed_for(&self, _: &TargetColumn, value: &str) -> String {
        format!("+({value})")
    }

    fn would_change(&self, column: &TargetColumn, stored: &str, value: &str) -> String {
        let differs = format!("{stored} COLLATE BINARY IS NOT +({value})");
        match column.stored_type {
            StoredType::Affinity(Affinity::Blob) => {
                format!("{differs} OR typeof({stored}) <> typeof({value})")
            }
            _ => differs,
        }
    }

    fn as_excluded(&self, column: &TargetColumn, value: &str) -> String {
        let if_it_fits = |stored_type: &StoredType| {
            let cast = format!("CAST({value} AS {})", stored_type.name());
            format!("WHEN typeof({value}) <> 'blob' AND {cast} = +{value} THEN {cast}")
        };
        let conversions = match &column.stored_type {
            StoredType::Affinity(Affinity::Blob) => return value.into(),
            StoredType::Affinity(Affinity::Integer | Affinity::Numeric) => {
                format!(
                    "{} {}",
                    if_it_fits(&StoredType::Affinity(Affinity::Integer)),
                    if_it_fits(&StoredType::Affinity(Affinity::Real))
                )
            }
            other => if_it_fits(other),
        };
        format!("(CASE {conversions} ELSE {value} END)")
    }

    /// A cast gives the column's affinity, but would also mangle a value that doesn't fit it.
    fn as_column(&self, column: &TargetColumn, value: &str) -> ColumnValue {
        let collate = column.collation.as_deref().map(collate).unwrap_or_default();
        if column.stored_type == StoredType::Affinity(Affinity::Blob) {
            return ColumnValue { sql: format!("{value}{collate}"), exact_if: None };
        }
        // A NUMERIC column stores 3.0 as an integer, where the cast alone would leave it a real.
        let converted = if column.stored_type == StoredType::Affinity(Affinity::Numeric) {
            &self.as_excluded(column, value)
        } else {
            value
        };
        let cast = format!("CAST({converted} AS {})", column.stored_type.name());
        ColumnValue { sql: format!("{cast}{collate}"), exact_if: Some(format!("{cast} IS +{value}")) }
    }

    fn same_key(&self, _: &UniqueIndex, parts: &[KeyPart]) -> String {
        let is_equal = |KeyPart { collation, stored, value }: &KeyPart| {
            format!("{stored}{} = +{value}", collate(collation.unwrap_or("binary")))
        };
        parts.iter().map(is_equal).collect::<Vec<_>>().join(" AND ")
    }

    /// A conversion never raises, so the condition can stand as it is.
    fn only_after(&self, _: &str, condition: &str) -> String {
        condition.into()
    }

    fn implied_columns(&self, columns: &[TargetColumn], _: Option<usize>) -> Vec<usize> {
        (0..columns.len()).filter(|place| !columns[*place].is_generated).collect()
    }
}

fn collate(collation: &str) -> String {
    format!(" COLLATE {}", quote(Dialect::Sqlite, collation))
}
