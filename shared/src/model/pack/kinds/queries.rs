//! The definition of a check whose queries are written by a query.

use crate::model::pack::{CheckDefinition, Sql};

#[derive(Debug)]
pub struct GeneratedQueries {
    /// Each of its rows is a query, whose rows are violations.
    pub generator: Sql,
}

impl GeneratedQueries {
    pub(super) fn of(definition: &CheckDefinition) -> Option<Self> {
        Some(Self { generator: definition.queries.clone()? })
    }
}
