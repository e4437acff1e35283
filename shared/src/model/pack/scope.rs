//! A pack whose checks have been made, and what those checks have in common.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::{Check, ExampleData, Fact, Params, Sql};
use crate::base::json::Map;
use crate::engine::check_sql::ColumnType;

pub struct Pack {
    pub name: String,
    pub scope: Arc<PackScope>,
    pub checks: Vec<Arc<Check>>,
}

/// What the checks of one pack have in common. Its JSON is what the store keeps of a pack.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct PackScope {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub facts: Map<Fact>,
    pub views: Map<Sql>,
    pub params: Params,
    /// By table, the columns that older installs lack.
    pub optional_columns: Map<Map<ColumnType>>,
    pub example_data: Map<ExampleData>,
    /// The names in `facts`, by their lower case.
    #[serde(skip)]
    pub(super) fact_spellings: OnceLock<BTreeMap<String, Vec<String>>>,
}

impl PackScope {
    /// The names of its facts that are `name` in some letter case.
    pub fn facts_spelled_like(&self, name: &str) -> &[String] {
        let spellings = self.fact_spellings.get_or_init(|| {
            let mut spellings: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for fact in self.facts.keys() {
                spellings.entry(fact.to_ascii_lowercase()).or_default().push(fact.clone());
            }
            spellings
        });
        spellings.get(&name.to_ascii_lowercase()).map_or(&[], Vec::as_slice)
    }

    /// Whether any name in SQL can mean something else in this pack than outside it.
    pub fn defines_names(&self) -> bool {
        !self.facts.is_empty()
            || !self.views.is_empty()
            || !self.params.is_empty()
            || !self.optional_columns.is_empty()
    }
}
