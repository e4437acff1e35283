//! The settings that `canary_configure` changes.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use crate::base::json::Map;
use crate::base::time::TimeSpan;
use crate::model::pack::fold;

/// By pack, overrides of its parameters. In a change, null removes one.
pub type ParamOverrides = Map<Map<Option<serde_json::Number>>>;

/// Only what has been set. The same form describes a change.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Settings {
    retention: Option<TimeSpan>,
    history_limit: Option<NonZeroU32>,
    stale_after: Option<TimeSpan>,
    pub params: ParamOverrides,
    #[serde(skip_serializing_if = "Option::is_none")]
    disabled: Option<Vec<String>>,
    /// Why the triggers have been removed, while they are. No change has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspended: Option<String>,
}

impl Settings {
    /// How long history and delivered alerts are kept.
    pub fn retention(&self) -> TimeSpan {
        self.retention.unwrap_or(TimeSpan::seconds(30 * 24 * 3600))
    }

    /// How many runs are kept of each check, its current one included.
    pub fn history_limit(&self) -> i64 {
        self.history_limit.map_or(1000, |limit| limit.get().into())
    }

    /// How long a recorded status is believed.
    pub fn stale_after(&self) -> TimeSpan {
        self.stale_after.unwrap_or(TimeSpan::seconds(15 * 60))
    }

    /// The ids of the checks that are left out.
    pub fn disabled(&self) -> &[String] {
        self.disabled.as_deref().unwrap_or_default()
    }

    pub fn with(&self, changes: &Self) -> Self {
        let mut params = self.params.clone();
        for (pack, overrides) in changes.params.iter() {
            let own = params.entry(fold(pack)).or_default();
            own.extend(overrides.0.clone());
            own.retain(|_, value| value.is_some());
        }
        params.retain(|_, overrides| !overrides.is_empty());
        Self {
            params,
            suspended: self.suspended.clone(),
            disabled: changes
                .disabled
                .clone()
                .or_else(|| self.disabled.clone())
                .filter(|ids| !ids.is_empty()),
            retention: changes.retention.or(self.retention),
            history_limit: changes.history_limit.or(self.history_limit),
            stale_after: changes.stale_after.or(self.stale_after),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json;

    fn settings(text: &str) -> Settings {
        json::parse(text).unwrap()
    }

    #[test]
    fn a_change_leaves_the_other_settings_alone() {
        let changed = settings(r#"{"retention": "1h"}"#).with(&settings(r#"{"history_limit": 7}"#));
        assert_eq!(changed.retention(), TimeSpan::seconds(3600));
        assert_eq!(changed.history_limit(), 7);
        assert_eq!(changed.stale_after(), TimeSpan::seconds(900));
    }

    #[test]
    fn null_removes_an_override_whatever_the_case_of_its_pack() {
        let before = settings(r#"{"params": {"shop": {"a": 1, "b": 2}, "till": {"c": 3}}}"#);
        let changed = before.with(&settings(r#"{"params": {"Shop": {"a": null}, "till": {"c": null}}}"#));
        assert_eq!(json::write(&changed.params), r#"{"shop":{"b":2}}"#);
    }
}
