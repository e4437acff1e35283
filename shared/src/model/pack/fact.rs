//! The declaration of a fact: its columns, and where its rows may come from.

use serde::{Deserialize, Serialize};

use super::Sql;
use crate::base::json::Map;
use crate::base::time::TimeSpan;
use crate::engine::check_sql::ColumnType;

const DEFAULT_MAX_AGE: TimeSpan = TimeSpan::seconds(15 * 60);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fact {
    pub columns: Map<ColumnType>,
    pub max_age: Option<TimeSpan>,
    /// A table or view that holds the fact, if it exists.
    pub relation: Option<String>,
    /// A query that stands in when nothing else supplies the fact.
    pub default: Option<Sql>,
    /// What the verdict's message adds when the default was used.
    pub default_note: Option<String>,
    /// False forbids `canary_report` to keep a copy.
    pub store: Option<bool>,
}

impl Fact {
    pub fn max_age(&self) -> TimeSpan {
        self.max_age.unwrap_or(DEFAULT_MAX_AGE)
    }

    pub fn may_be_stored(&self) -> bool {
        self.store != Some(false)
    }

    /// Where the column is in each of the fact's rows.
    pub fn position(&self, column: &str) -> Option<usize> {
        self.columns.keys().position(|name| name == column)
    }
}
