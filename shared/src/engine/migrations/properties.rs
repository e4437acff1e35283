//! Whether the properties that a statement sets have the values that its script leaves them with.

use crate::base::Result;
use crate::engine::Sandbox;
use crate::sql::ast::{Setting, Target};

/// One of a statement's settings, in the light of the rest of the script.
pub struct ScriptedSetting<'a> {
    pub setting: &'a Setting,
    /// Later settings that may override it, or a part of it, in their order.
    pub later: Vec<&'a Setting>,
    /// It has nothing to do if one of these is absent. Any other absence is for the engine to refuse.
    pub done_without: Vec<Target>,
}

pub trait Properties {
    /// A query that returns a row if one of the settings has work to do. Call it inside the sandbox.
    fn unsettled(&self, sandbox: &Sandbox, settings: &[ScriptedSetting]) -> Result<String>;
}
