//! Examples: rows for the relations that a check reads, and the verdict that they must give.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value as Json;

use super::{Names, Severity};
use crate::base::json::{self, Map};
use crate::base::limits::deeply;
use crate::base::time::Instant;
use crate::engine::check_sql::ColumnType;
use crate::model::verdict::Status;

/// Values by the name of their column. It is held as JSON text, since a map would take a kilobyte for
/// each row, and only a proof reads it.
#[derive(Clone, Debug)]
pub struct ExampleRow(Box<str>);

impl ExampleRow {
    pub fn fields(&self) -> Map<Json> {
        let mut reader = serde_json::Deserializer::from_str(&self.0);
        reader.disable_recursion_limit();
        deeply(|| Map::deserialize(&mut reader)).expect("it was written from such a map")
    }
}

impl Serialize for ExampleRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.fields().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ExampleRow {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(json::write(&Map::<Json>::deserialize(deserializer)?).into()))
    }
}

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
    pub defaults: Map<Json>,
    /// For the examples that give none.
    pub rows: Option<Vec<ExampleRow>>,
}
