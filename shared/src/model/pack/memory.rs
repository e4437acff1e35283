//! The definition of what a check remembers between cycles.

use serde::{Deserialize, Serialize};

use super::{Fact, Names, Sql};
use crate::base::json::Map;
use crate::base::time::TimeSpan;
use crate::engine::check_sql::ColumnType;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Memory {
    /// The relation that the check's SQL reads.
    pub name: String,
    pub columns: Map<ColumnType>,
    pub key: Names,
    /// Rows to add or replace.
    pub remember: Sql,
    /// Keys to drop, before those rows are added.
    pub forget: Option<Sql>,
    /// How long a row lasts after it was last remembered.
    pub keep: TimeSpan,
}

impl Memory {
    /// Every memory has this column and the next, in Unix seconds.
    pub const FIRST_SEEN: &str = "first_seen";
    pub const LAST_SEEN: &str = "last_seen";

    /// The relation's shape: memory reaches SQL as a fact does.
    pub fn as_fact(&self) -> Fact {
        let mut columns = self.columns.clone();
        columns.insert(Self::FIRST_SEEN.into(), ColumnType::Real);
        columns.insert(Self::LAST_SEEN.into(), ColumnType::Real);
        Fact { columns, ..Fact::default() }
    }
}
