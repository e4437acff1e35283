//! The definition of a check on two reads that must agree, key by key.

use crate::base::Value;
use crate::base::value::exact_digits;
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
        let digits = definition.within.as_ref().and_then(|within| exact_digits(within.as_str()));
        let within = digits.map(|digits| Value::Decimal(digits.into()).canonical());
        Some(Self { left: definition.left.clone()?, right: definition.right.clone()?, within })
    }
}
