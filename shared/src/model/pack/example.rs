//! Examples: rows for the relations that a check reads, and the verdict that they must give.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{Names, Severity};
use crate::base::json::Map;
use crate::base::time::Instant;
use crate::engine::check_sql::ColumnType;
use crate::model::verdict::Status;

/// Values by the name of their column.
pub type ExampleRow = Map<Json>;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Example {
    pub name: String,
    pub expect: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub severity: Option<Severity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub violations: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub now: Option<Instant>,
    /// By the name of a table, a fact or the check's memory.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub rows: Map<Vec<ExampleRow>>,
    /// Facts whose collector failed, or tables that are missing.
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    pub unavailable: Names,
    /// Facts that nobody supplied, or the memory if no cycle has run.
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    pub not_read: Names,
    /// Cycles that come first, oldest first, and leave their memory and markers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<Earlier>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Earlier {
    /// In seconds.
    pub ago: u32,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub rows: Map<Vec<ExampleRow>>,
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    pub unavailable: Names,
}

/// What a pack's examples have in common for one relation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ExampleData {
    /// A table's columns, so that the examples run where it doesn't exist.
    pub columns: Map<ColumnType>,
    /// For the columns that a row leaves out.
    pub defaults: ExampleRow,
    /// For the examples that give none.
    pub rows: Option<Vec<ExampleRow>>,
}
