//! The definition of a check on two reads that must agree, key by key.

use crate::base::Value;
use crate::model::pack::{CheckDefinition, Sql};

#[derive(Debug)]
pub struct Coherence {
    pub left: Sql,
    pub right: Sql,
    /// Numbers this close are equal. It is canonical.
    pub within: Option<Value>,
}

impl Coherence {
    pub(super) fn of(definition: &CheckDefinition) -> Option<Self> {
        let within = definition.within.as_ref().and_then(|within| Value::exact_number(within.as_str()));
        Some(Self { left: definition.left.clone()?, right: definition.right.clone()?, within })
    }
}
