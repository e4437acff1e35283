//! The definition of a check whose queries are written by a query.

use crate::model::pack::{CheckDefinition, Sql};

#[derive(Debug)]
pub struct GeneratedQueries {
    /// Each of its rows is a query, whose rows are violations.
    pub generator: Sql,
    /// Whether it may have no rows. Otherwise that is more likely a misspelt name or a missing grant.
    pub allows_empty: bool,
}

impl GeneratedQueries {
    pub(super) fn of(definition: &CheckDefinition) -> Option<Self> {
        Some(Self { generator: definition.queries.clone()?, allows_empty: definition.allow_empty })
    }
}
