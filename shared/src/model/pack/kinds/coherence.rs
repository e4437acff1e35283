//! The definition of a check on two reads that must agree, key by key.

use crate::model::pack::{CheckDefinition, Sql};

#[derive(Debug)]
pub struct Coherence {
    pub left: Sql,
    pub right: Sql,
}

impl Coherence {
    pub(super) fn of(definition: &CheckDefinition) -> Option<Self> {
        Some(Self { left: definition.left.clone()?, right: definition.right.clone()? })
    }
}
