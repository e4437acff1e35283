//! The definition of a check for rows, in any of several tables, that point at nothing.

use serde::{Deserialize, Serialize};

use crate::model::pack::{Severity, Sql};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Orphans {
    /// The table that they should point at, and its column.
    pub parent: String,
    pub column: String,
    /// An empty parent is then left to the pack's observer.
    #[serde(default)]
    pub skip_if_parent_is_empty: bool,
    pub from: Vec<Child>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Child {
    /// A table, or one of the check's facts.
    pub table: String,
    /// The parent's column name by default.
    pub column: Option<String>,
    /// What identifies a row in the evidence; `id` by default.
    pub id: Option<String>,
    #[serde(rename = "where")]
    pub filter: Option<Sql>,
    /// Older installs lack the table.
    #[serde(default)]
    pub optional: bool,
    pub severity: Option<Severity>,
    /// The evidence's count that its rows add to; `row_count` by default.
    pub count_as: Option<String>,
}

impl Orphans {
    /// The child's column that should point at the parent.
    pub fn column_of<'a>(&'a self, child: &'a Child) -> &'a str {
        child.column.as_deref().unwrap_or(&self.column)
    }
}

impl Child {
    pub fn id_column(&self) -> &str {
        self.id.as_deref().unwrap_or("id")
    }

    pub fn count_name(&self) -> &str {
        self.count_as.as_deref().unwrap_or("row_count")
    }
}
