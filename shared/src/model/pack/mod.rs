//! Packs as users write them. The same types, as JSON, are what the store keeps.

mod check;
mod example;
mod memory;
mod observer;
mod orphans;
pub mod params;
mod read;
mod rule;
mod text;
mod validate;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use check::{Attestation, Check, Form, Need};
pub use example::{Example, ExampleData};
pub use memory::Memory;
pub use observer::{Observer, Witness};
pub use orphans::{Child, Orphans};
pub use params::Params;
pub use read::{bundled, bundled_packs, bundled_scope, read_check, read_pack};
pub use rule::{Bounds, Rule, Test};
pub use text::{Names, Sql};

use crate::base::Dialect;
use crate::base::json::Map;
use crate::base::time::Span;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pack {
    pub name: String,
    pub description: Option<String>,
    #[serde(default)]
    pub facts: Map<Fact>,
    #[serde(default)]
    pub views: Map<Sql>,
    #[serde(default)]
    pub params: Params,
    #[serde(default)]
    pub optional_columns: Map<Map<Type>>,
    #[serde(default)]
    pub example_data: Map<ExampleData>,
    #[serde(default, rename = "check", alias = "checks")]
    pub checks: Vec<Arc<Check>>,
}

/// What the checks of one pack have in common.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct PackScope {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub facts: Map<Fact>,
    pub views: Map<Sql>,
    pub params: Params,
    /// By table, the columns that older installs lack.
    pub optional_columns: Map<Map<Type>>,
    pub example_data: Map<ExampleData>,
}

impl Pack {
    /// Without the checks that are for the other engine, and valid for this one.
    pub fn fitted(mut self, dialect: Dialect) -> crate::base::Result<Self> {
        self.checks.retain(|check| check.is_for(dialect));
        self.validate(dialect).map(|()| self)
    }

    pub fn shared(&self) -> PackScope {
        PackScope {
            description: self.description.clone(),
            facts: self.facts.clone(),
            views: self.views.clone(),
            params: self.params.clone(),
            optional_columns: self.optional_columns.clone(),
            example_data: self.example_data.clone(),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fact {
    pub columns: Map<Type>,
    pub max_age: Option<Span>,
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
    pub fn max_age(&self) -> Span {
        self.max_age.unwrap_or(Span::seconds(15 * 60))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    Text,
    Integer,
    Real,
    Numeric,
    Boolean,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Minor,
    #[default]
    Major,
    Critical,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Minor => "minor",
            Self::Major => "major",
            Self::Critical => "critical",
        }
    }

    pub fn parse(name: &str) -> Option<Self> {
        [Self::Minor, Self::Major, Self::Critical].into_iter().find(|severity| severity.name() == name)
    }
}

/// Ids and pack names match whatever their letter case.
pub fn fold(id: &str) -> String {
    id.to_lowercase()
}
