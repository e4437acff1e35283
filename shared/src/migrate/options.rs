//! The options of `migrate_if_needed`, and of a plan.

use std::time::Duration;

use serde::Deserialize;

use crate::base::json::Map;
use crate::store::LOCK_TIMEOUT;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct MigrationOptions {
    pub(super) apply: bool,
    /// One explicit probe for the whole script.
    pub(super) probe: Option<String>,
    pub(super) params: Map<serde_json::Value>,
    /// The ids of the checks that must pass before anything is changed.
    pub(super) require: Vec<String>,
    lock_timeout_ms: Option<u32>,
    pub(super) unprobed: Unprobed,
    /// Record the statements that run once, without running them.
    pub mark_applied: bool,
}

/// What becomes of a statement that no probe can decide.
#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Unprobed {
    #[default]
    Refuse,
    Once,
}

impl MigrationOptions {
    pub fn lock_timeout(&self) -> Duration {
        self.lock_timeout_ms.map_or(LOCK_TIMEOUT, |ms| Duration::from_millis(ms.into()))
    }
}
