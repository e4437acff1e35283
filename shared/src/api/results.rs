//! The results of canary's calls, as the types that the core writes and a client reads.

use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value as Json;

pub use super::explain::Explanation;
pub use super::migrations::{JournalModeOutcome, JournalModeStatus};
use crate::base::time::Instant;
use crate::base::{Error, Kind, Result, json};
pub use crate::catalog::attest::{
    AttestationReport, AttestationStatus, DeclaredOnly, Difference, JsonText, Problem,
};
pub use crate::checks::accept::{AcceptOutcome, AcceptStatus};
pub use crate::checks::install::{Change, PackChange};
pub use crate::checks::triggers::explain::{EnforcementPlan, Slice};
pub use crate::checks::triggers::suspension::{Switch, Switched};
pub use crate::checks::{LeftOut, WhyLeftOut};
pub use crate::cycles::results::{
    AlertUpdate, Cause, Claimed, Configured, Cycle, Muted, Payload, RecordedStatus, StatusRow,
};
pub use crate::engine::locks::{Holder, JournalMode};
pub use crate::migrate::{MigrationLine, MigrationOutcome, MigrationStatus};
pub use crate::model::acceptance::BaselineKey;
pub use crate::model::alert_state::AlertKind;
pub use crate::model::facts::{FactState, Source as FactSource};
pub use crate::model::pack::Severity;
pub use crate::model::verdict::{Identity, Status, Verdict};
pub use crate::model::violation::Violation;
pub use crate::store::{Alert, HistoryRow};

/// A row of `canary_prove`.
#[derive(Deserialize)]
pub struct ProofRow {
    pub id: String,
    /// `None` in a row about the check as a whole.
    pub example: Option<String>,
    pub ok: bool,
    pub detail: Option<String>,
}

/// A row of `canary_checks`. Its other columns repeat parts of the verdict.
#[derive(Deserialize)]
pub struct VerdictRow {
    pub id: String,
    pub reason: Json,
    /// `None` if the check was left out, for that reason.
    pub verdict: Option<Received<Verdict>>,
}

/// A row of `canary_invariants`.
#[derive(Deserialize)]
pub struct InvariantRow {
    pub id: String,
    pub pack: Option<String>,
    pub name: String,
    pub severity: Severity,
    pub kind: Option<String>,
    pub runbook: Option<String>,
    pub definition: Json,
}

/// A row of `canary_triggers`.
#[derive(Deserialize)]
pub struct TriggerRow {
    pub id: String,
    pub mode: String,
    pub state: String,
    pub detail: Option<String>,
}

/// A row of `canary_accepted`.
#[derive(Deserialize)]
pub struct AcceptedRow {
    pub id: String,
    pub key: Json,
    pub why: String,
    pub accepted_at: Instant,
    pub until: Option<Instant>,
}

/// A result together with the JSON that it was read from. It is written as that JSON, so a client
/// passes on the order of its fields, and any field that only a newer extension has.
#[derive(Clone)]
pub struct Received<T> {
    pub value: T,
    pub json: Json,
}

impl<T> Received<T> {
    /// Adds or replaces a field of what is passed on. The value stays as it was read.
    pub fn set_field(&mut self, name: &str, field: impl Into<Json>) {
        if let Some(fields) = self.json.as_object_mut() {
            fields.insert(name.into(), field.into());
        }
    }

    /// Leaves a field out of what is passed on.
    pub fn remove_field(&mut self, name: &str) {
        if let Some(fields) = self.json.as_object_mut() {
            fields.shift_remove(name);
        }
    }
}

/// Reads a result, or a part of one. Fields that `T` doesn't have are ignored.
pub fn read<T: DeserializeOwned>(text: &str) -> Result<T> {
    json::parse(text).map_err(|cause| {
        Error::new(Kind::Internal, format!("canary's answer can't be read: {cause}"))
            .hint("If the extension is newer than the command, upgrade the command.")
    })
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Received<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let json = Json::deserialize(deserializer)?;
        // Only by way of its text does every number keep its digits.
        let value = json::parse(&json::write(&json)).map_err(de::Error::custom)?;
        Ok(Self { value, json })
    }
}

impl<T> Serialize for Received<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_is_passed_on_with_its_order_its_digits_and_its_unknown_fields() {
        let text = r#"{"statements":[],"added_later":1.10,"message":"applied","status":"applied"}"#;
        let received: Received<MigrationOutcome> = read(text).unwrap();
        assert_eq!(received.value.status, MigrationStatus::Applied);
        assert_eq!(json::write(&received), text);
    }

    #[test]
    fn a_status_that_this_version_does_not_know_is_an_error() {
        let error = read::<Status>(r#""splendid""#).unwrap_err();
        assert_eq!(error.kind, Kind::Internal);
        assert!(error.hint.unwrap().ends_with("upgrade the command."));
    }
}
