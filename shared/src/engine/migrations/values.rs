//! SQL that treats a value as a write would: converted for its column, and compared with what is stored.
//!
//! Every `&str` here is a piece of SQL.

use super::{TargetColumn, UniqueIndex};

/// A new value, as one of the table's own expressions would see it.
pub struct ColumnValue {
    pub sql: String,
    /// A condition without which `sql` is not what would be stored.
    pub exact_if: Option<String>,
}

/// One column or expression of a unique index.
pub struct KeyPart<'a> {
    /// A name.
    pub collation: Option<&'a str>,
    pub stored: String,
    pub value: String,
}

pub trait NewValues {
    /// The value with the type that comparing it with the column needs.
    fn typed_for(&self, column: &TargetColumn, value: &str) -> String;

    /// A condition that holds if storing `value` over `stored` changes anything. Equality is too kind
    /// for that: it can ignore letter case, and calls 1 and 1.0 the same.
    fn would_change(&self, column: &TargetColumn, stored: &str, value: &str) -> String;

    /// What `excluded.column` is in an upsert, for a value that is [`Self::typed_for`] the column.
    fn as_excluded(&self, column: &TargetColumn, value: &str) -> String;

    /// The value for a CHECK, a generated column or an index's expression.
    fn as_column(&self, column: &TargetColumn, value: &str) -> ColumnValue;

    /// A condition that holds if the index takes the stored key and the new one for the same.
    fn same_key(&self, index: &UniqueIndex, parts: &[KeyPart]) -> String;

    /// `condition`, which stands after `filter AND`, in a form that is evaluated only where `filter` holds.
    fn only_after(&self, filter: &str, condition: &str) -> String;

    /// The places of the columns that an INSERT with no list of them fills. `width` is how many values
    /// a row of it has, if that is known.
    fn implied_columns(&self, columns: &[TargetColumn], width: Option<usize>) -> Vec<usize>;
}
