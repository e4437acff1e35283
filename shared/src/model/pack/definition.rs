//! Packs and checks as users write them. The order of a check's fields is that of its stored JSON.

use serde::{Deserialize, Serialize};

use super::kinds::{Attestation, Bounds, Observer, Orphans};
use super::{Example, ExampleData, Fact, Memory, Names, PackScope, Params, Severity, Sql};
use crate::base::Dialect;
use crate::base::json::Map;
use crate::base::time::TimeSpan;
use crate::engine::check_sql::ColumnType;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "struct Pack")]
pub struct PackDefinition {
    pub name: String,
    description: Option<String>,
    #[serde(default)]
    facts: Map<Fact>,
    #[serde(default)]
    views: Map<Sql>,
    #[serde(default)]
    params: Params,
    #[serde(default)]
    optional_columns: Map<Map<ColumnType>>,
    #[serde(default)]
    example_data: Map<ExampleData>,
    #[serde(default, rename = "check", alias = "checks")]
    pub checks: Vec<CheckDefinition>,
}

impl PackDefinition {
    pub(super) fn from_parts(name: &str, scope: &PackScope, checks: Vec<CheckDefinition>) -> Self {
        Self {
            name: name.into(),
            description: scope.description.clone(),
            facts: scope.facts.clone(),
            views: scope.views.clone(),
            params: scope.params.clone(),
            optional_columns: scope.optional_columns.clone(),
            example_data: scope.example_data.clone(),
            checks,
        }
    }

    pub fn scope(&self) -> PackScope {
        PackScope {
            description: self.description.clone(),
            facts: self.facts.clone(),
            views: self.views.clone(),
            params: self.params.clone(),
            optional_columns: self.optional_columns.clone(),
            example_data: self.example_data.clone(),
            ..PackScope::default()
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "struct Check")]
pub struct CheckDefinition {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub severity: Severity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runbook: Option<String>,
    /// The columns that identify one violation; the first column if empty.
    #[serde(skip_serializing_if = "Names::is_empty")]
    pub key: Names,
    /// Evidence columns whose text is JSON.
    #[serde(skip_serializing_if = "Names::is_empty")]
    pub json: Names,
    #[serde(skip_serializing_if = "Names::is_empty")]
    pub needs: Names,
    #[serde(skip_serializing_if = "Names::is_empty")]
    pub optional: Names,
    /// Optional facts that can only add violations.
    #[serde(skip_serializing_if = "Names::is_empty")]
    pub additive: Names,
    /// A mismatch with a fact from outside the snapshot may be a race.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reconfirm: bool,
    /// Facts of its own, for a check that has no pack.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub facts: Map<Fact>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<Sql>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left: Option<Sql>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub right: Option<Sql>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observer: Option<Observer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attest: Option<Attestation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub orphans: Option<Orphans>,
    /// Each of its rows is a query, whose rows are violations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queries: Option<Sql>,
    /// `queries` may have no rows.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub allow_empty: bool,
    /// This and the next eleven make a rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    pub filter: Option<Sql>,
    #[serde(alias = "columns", skip_serializing_if = "Names::is_empty")]
    pub column: Names,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holds: Option<Sql>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_null: Option<Names>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unique: Option<Names>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub one_of: Option<Vec<serde_json::Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub references: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fresh: Option<TimeSpan>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row_count: Option<Bounds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_rows: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tolerate: Option<u64>,
    /// On the other engine, its pack goes without it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only: Option<Dialect>,
    /// Optional facts that are required while their query returns a row.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub needs_if: Map<Sql>,
    /// By reason, queries whose rows keep the check from passing.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub blind_if: Map<Sql>,
    #[serde(rename = "example", alias = "examples", skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<Example>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirm_after: Option<TimeSpan>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Memory>,
    /// How old the last cycle may be for the memory to be trusted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_gap: Option<TimeSpan>,
    /// In `left` and `right`, numbers this close are equal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub within: Option<serde_json::Number>,
    #[serde(skip_serializing_if = "Names::is_empty")]
    pub tags: Names,
    /// How long a cycle leaves it alone after a pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every: Option<TimeSpan>,
    /// A COMMIT that would violate it fails.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub enforce: bool,
    /// Writes note their keys, and judging rechecks only those.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub track: bool,
    /// How often a tracked check is judged in full all the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub full_every: Option<TimeSpan>,
}

impl CheckDefinition {
    pub fn is_for(&self, dialect: Dialect) -> bool {
        self.only.is_none_or(|only| only == dialect)
    }
}
