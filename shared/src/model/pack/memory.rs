//! The definition of what a check remembers between cycles.

use serde::{Deserialize, Serialize};

use super::{Fact, Names, Sql, Type};
use crate::base::json::Map;
use crate::base::time::Span;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Memory {
    /// The relation that the check's SQL reads.
    pub name: String,
    pub columns: Map<Type>,
    pub key: Names,
    /// Rows to add or replace.
    pub remember: Sql,
    /// Keys to drop, before those rows are added.
    pub forget: Option<Sql>,
    /// How long a row lasts after it was last remembered.
    pub keep: Span,
}

impl Memory {
    /// Columns that every memory has, in Unix seconds.
    pub const TIMES: [&str; 2] = ["first_seen", "last_seen"];

    /// The relation's shape: memory reaches SQL as a fact does.
    pub fn as_fact(&self) -> Fact {
        let mut columns = self.columns.clone();
        columns.extend(Self::TIMES.map(|name| (name.into(), Type::Real)));
        Fact { columns, ..Fact::default() }
    }
}
