//! Whether a stored view, index or trigger is the one that a CREATE would make, without making it.

use super::SchemaObject;
use crate::base::Result;
use crate::engine::{Sandbox, SqlOrigin};

/// What a CREATE says, in the form in which its engine can compare it.
pub trait Definition {
    /// Whether the object exists, and is defined like this. Call it inside the sandbox.
    fn is_stored(&self, sandbox: &Sandbox, origin: SqlOrigin, object: &SchemaObject) -> Result<bool>;
}

pub trait StoredDefinitions {
    /// One that can't be compared is refused a probe.
    fn wanted_definition(&self, create: &str) -> Result<Box<dyn Definition>>;
}
