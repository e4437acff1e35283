//! The kinds of check, each with the fields that only it has. `checks::kinds` has a file of the same
//! name for each, which judges it.

mod attestation;
mod coherence;
mod observer;
mod orphans;
mod queries;
mod query;
mod rule;

pub use attestation::Attestation;
pub use coherence::Coherence;
pub use observer::{Observer, Witness};
pub use orphans::{Child, Orphans};
pub use queries::GeneratedQueries;
pub use query::PlainQuery;
pub use rule::{Bounds, Rule, Test};

use super::CheckDefinition;
use crate::base::{Error, Result};

const ONE_KIND: &str = "give one of: `query`; both `left` and `right`; `table` with a rule; `queries`; `orphans`; `observer`; `attest`";

/// How a check finds its violations.
#[derive(Debug)]
pub enum CheckKind {
    Query(PlainQuery),
    Coherence(Coherence),
    Observer(Observer),
    Attestation(Attestation),
    Orphans(Orphans),
    Queries(GeneratedQueries),
    Rule(Rule),
    /// Its stored definition can't be used, for this cause. That spoils only this check.
    Unreadable(Error),
}

impl CheckKind {
    pub(super) fn of(definition: &CheckDefinition) -> Result<Self> {
        let candidates = [
            PlainQuery::of(definition).map(Self::Query),
            Coherence::of(definition).map(Self::Coherence),
            definition.observer.clone().map(Self::Observer),
            definition.attest.clone().map(Self::Attestation),
            definition.orphans.clone().map(Self::Orphans),
            GeneratedQueries::of(definition).map(Self::Queries),
            Rule::of(definition)?.map(Self::Rule),
        ];
        let has_lone_side = definition.left.is_some() != definition.right.is_some();
        let mut kinds = candidates.into_iter().flatten();
        match (kinds.next(), kinds.next()) {
            (Some(kind), None) if !has_lone_side => Ok(kind),
            _ => Err(Error::input(ONE_KIND)),
        }
    }

    /// As `canary_invariants` shows it.
    pub fn name(&self) -> Option<&'static str> {
        match self {
            Self::Query(_) => Some("query"),
            Self::Coherence(_) => Some("coherence"),
            Self::Observer(_) => Some("observer"),
            Self::Attestation(_) => Some("attestation"),
            Self::Orphans(_) => Some("orphans"),
            Self::Queries(_) => Some("queries"),
            Self::Rule(_) => Some("rule"),
            Self::Unreadable(_) => None,
        }
    }
}
