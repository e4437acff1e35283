//! What the calls about cycles return. A client reads the same types back, and then ignores the
//! fields that it doesn't know.

use serde::{Deserialize, Serialize};

pub use super::alerts::Payload;
use super::client_state::ClientState;
use crate::base::Value;
use crate::base::time::{Instant, TimeSpan};
use crate::checks::LeftOut;
use crate::model::pack::Severity;
use crate::model::verdict::{Status, Verdict};
use crate::store::{Alert, ParamOverrides};

/// The result of `canary_run`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Cycle {
    /// The worst of its checks'.
    pub status: Status,
    pub recorded: bool,
    /// Why it was not recorded, as a code and in words.
    pub cause: Option<Cause>,
    pub message: Option<String>,
    pub checks: Vec<Verdict>,
    #[serde(default)]
    pub left_out: Vec<LeftOut>,
    /// Those that this cycle raised.
    pub alerts: Vec<Alert>,
    /// Present if the call was given one.
    #[serde(rename = "ledger", skip_serializing_if = "Option::is_none")]
    pub client_state: Option<ClientState>,
}

/// Why a cycle was not recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Another call recorded or changed the same checks meanwhile.
    Superseded,
    Standby,
    ReadOnly,
    Busy,
    StaleSnapshot,
    /// The cycle ran in the client, since the database could not run it.
    Unreachable,
    WriteFailed,
    /// It judged a pack that isn't installed, so its client keeps the state.
    Pack,
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::Superseded => "superseded",
            Self::Standby => "standby",
            Self::ReadOnly => "read_only",
            Self::Busy => "busy",
            Self::StaleSnapshot => "stale_snapshot",
            Self::Unreachable => "unreachable",
            Self::WriteFailed => "write_failed",
            Self::Pack => "pack",
        }
    }
}

/// The result of `canary_claim_alerts`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Claimed {
    /// Those that are leased to this caller.
    pub alerts: Vec<Alert>,
    /// When the first of the leases that were there already ends.
    pub next_at: Option<Instant>,
}

/// The `status` of a call that steers cycles. Each call gives its own word, or `unchanged`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Unchanged,
    Delivered,
    Deferred,
    Reported,
    Muted,
    Unmuted,
    Configured,
    Scheduled,
    Unscheduled,
}

/// The result of `canary_mark_delivered` and `canary_defer_alert`.
#[derive(Clone, Serialize, Deserialize)]
pub struct AlertUpdate {
    pub status: Effect,
    pub id: i64,
}

/// The result of `canary_report`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Reported {
    pub status: Effect,
    pub fact: String,
    pub state: ReportedState,
    pub rows: usize,
    pub observed_at: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ReportedState {
    Up,
    Unavailable,
}

/// The result of `canary_mute`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Muted {
    pub status: Effect,
    pub id: String,
    pub until: Option<Instant>,
}

/// The result of `canary_configure`: all the settings that are in force.
#[derive(Clone, Serialize, Deserialize)]
pub struct Configured {
    pub status: Effect,
    pub retention: TimeSpan,
    pub history_limit: i64,
    pub stale_after: TimeSpan,
    pub params: ParamOverrides,
    #[serde(default)]
    pub disabled: Vec<String>,
}

/// The result of `canary_schedule`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Scheduled {
    pub status: Effect,
    pub job_id: i64,
    pub cron: String,
    pub command: String,
}

/// The result of `canary_unschedule`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Unscheduled {
    pub status: Effect,
}

/// A row of `canary_status`: what cycles have recorded of one installed check.
#[derive(Clone, Serialize, Deserialize)]
pub struct StatusRow {
    pub id: String,
    pub status: RecordedStatus,
    pub severity: Severity,
    pub violations: Option<i64>,
    /// When the status last changed.
    pub since: Option<Instant>,
    pub checked_at: Option<Instant>,
    /// No recent cycle has judged the check as it is defined.
    pub stale: bool,
    pub reason: Option<String>,
    pub muted_until: Option<Instant>,
    pub muted_why: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RecordedStatus {
    /// No cycle has recorded the check.
    Unchecked,
    /// The settings keep cycles from it.
    Disabled,
    #[serde(untagged)]
    Checked(Status),
}

impl RecordedStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unchecked => "unchecked",
            Self::Disabled => "disabled",
            Self::Checked(status) => status.name(),
        }
    }
}

impl StatusRow {
    pub(crate) const COLUMNS: [&str; 10] = [
        "id",
        "status",
        "severity",
        "violations",
        "since",
        "checked_at",
        "stale",
        "reason",
        "muted_until",
        "muted_why",
    ];

    /// In the order of [`Self::COLUMNS`].
    pub(crate) fn into_values(self) -> Vec<Value> {
        vec![
            self.id.into(),
            self.status.name().into(),
            self.severity.name().into(),
            self.violations.into(),
            self.since.into(),
            self.checked_at.into(),
            self.stale.into(),
            self.reason.into(),
            self.muted_until.into(),
            self.muted_why.into(),
        ]
    }
}

#[cfg(test)]
mod tests {
    use serde::de::DeserializeOwned;
    use serde_json::Value as Json;

    use super::*;
    use crate::base::json;
    use crate::store::HistoryRow;

    /// Reads a row as a client does, and requires its fields and its columns to say the same.
    fn assert_fields_are_columns<T: Serialize + DeserializeOwned>(
        shown: &str,
        columns: &[&str],
        into_values: fn(T) -> Vec<Value>,
    ) {
        let row: T = json::parse(shown).unwrap();
        assert_eq!(json::write(&row), shown);
        let values = into_values(row);
        let by_column: Json = columns.iter().copied().zip(values.iter().map(Value::to_json)).collect();
        assert_eq!(by_column.to_string(), shown);
    }

    #[test]
    fn a_status_row_has_its_columns_as_fields() {
        for status in ["unchecked", "pending"] {
            let shown = format!(
                r#"{{"id":"a","status":"{status}","severity":"minor","violations":2,"since":"2026-01-01T00:00:00Z","checked_at":"2026-01-02T00:00:00Z","stale":true,"reason":"r","muted_until":"2026-01-03T00:00:00Z","muted_why":"w"}}"#
            );
            assert_fields_are_columns(&shown, &StatusRow::COLUMNS, StatusRow::into_values);
        }
    }

    #[test]
    fn a_history_row_has_its_columns_as_fields() {
        let shown = r#"{"id":"a","status":"fail","severity":"minor","violations":2,"reason":"r","since":"2026-01-01T00:00:00Z","checked_at":"2026-01-02T00:00:00Z","cycles":3,"verdict":{"id":"a"}}"#;
        assert_fields_are_columns(shown, &HistoryRow::COLUMNS, HistoryRow::into_values);
    }

    #[test]
    fn an_alert_has_its_columns_as_fields() {
        let shown = r#"{"id":1,"check_id":"a","kind":"blind","severity":"minor","payload":{"id":"a"},"created_at":"2026-01-01T00:00:00Z","delivered_at":"2026-01-02T00:00:00Z","attempts":3}"#;
        assert_fields_are_columns(shown, &Alert::COLUMNS, Alert::into_values);
    }

    #[test]
    fn a_cause_has_the_same_name_in_json_and_in_a_log() {
        use Cause::*;
        for cause in [Superseded, Standby, ReadOnly, Busy, StaleSnapshot, Unreachable, WriteFailed, Pack] {
            assert_eq!(json::write(&cause), format!("\"{}\"", cause.name()));
        }
    }
}
