//! The definition of a check that is one query, each of whose rows is a violation.

use crate::model::pack::{CheckDefinition, Sql};

#[derive(Debug)]
pub struct PlainQuery {
    pub sql: Sql,
    /// A mismatch with a fact from outside the snapshot may be a race.
    pub reconfirm: bool,
}

impl PlainQuery {
    pub(super) fn of(definition: &CheckDefinition) -> Option<Self> {
        Some(Self { sql: definition.query.clone()?, reconfirm: definition.reconfirm })
    }
}
