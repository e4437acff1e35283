//! What a watcher keeps outside the database, so that cycles which can't be recorded still wait,
//! remember and alert once. It goes into `canary_run` as the option `ledger`, and comes back changed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::alerts;
use super::outage::OutageState;
use crate::base::key_encoding::digest;
use crate::base::time::Instant;
use crate::base::{Dialect, Value};
use crate::checks::{Batch, BatchItem, KeptByClient, LeftOut, Mode, Outcome};
use crate::model::alert_state::{Alerted, Failure, Tracking};
use crate::model::marker::Markers;
use crate::model::pack::fold;
use crate::model::remembered::Remembered;
use crate::model::verdict::Status;
use crate::store::{Alert, Entry, Mute};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ClientState {
    /// The caller has nowhere to keep this state, so a wait could last for ever.
    #[serde(rename = "fleeting")]
    not_persisted: bool,
    /// The database has answered a cycle before.
    pub known: bool,
    /// It has also recorded one of ours, so that what it has alerted came our way.
    has_recorded: bool,
    /// The checks whose latest cycle was not recorded, by key.
    checks: BTreeMap<String, KeptCheck>,
    #[serde(rename = "sentry")]
    outage: OutageState,
}

/// What the database would have recorded of one check.
#[derive(Clone, Serialize, Deserialize)]
struct KeptCheck {
    /// The generation of the check's stored record when this entry was made.
    generation: Option<i64>,
    tracking: Tracking,
    memory: Option<Remembered>,
    /// Only of a check that has `every`, and that passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pass: Option<KeptPass>,
}

#[derive(Clone, Serialize, Deserialize)]
struct KeptPass {
    at: Instant,
    /// A digest of the check as it was then defined.
    definition: String,
}

fn definition_digest(entry: &Entry) -> String {
    digest([&Value::json(entry.check.definition()), &Value::json(entry.scope())])
}

/// The rows that checks remember, by key: all that a [`ClientState`] holds of the database's data.
#[derive(Default)]
pub struct Memories(BTreeMap<String, Remembered>);

fn recorded_generation(item: &BatchItem) -> Option<i64> {
    item.record.as_ref().map(|record| record.generation)
}

impl KeptByClient for ClientState {
    fn markers(&self, key: &str) -> Option<Markers> {
        if !self.is_persisted() {
            return None;
        }
        Some(self.checks.get(key)?.tracking.markers.clone())
    }

    fn failure(&self, key: &str) -> Option<&Failure> {
        self.checks.get(key)?.tracking.alerted.failure()
    }

    fn memory(&self, key: &str) -> Option<Remembered> {
        self.checks.get(key)?.memory.clone()
    }
}

impl ClientState {
    fn is_persisted(&self) -> bool {
        !self.not_persisted
    }

    /// Says whether the caller will be able to keep this state after the next cycle.
    pub fn set_persisted(&mut self, is_persisted: bool) {
        self.not_persisted = !is_persisted;
    }

    /// For a client that must not write rows to where it keeps this state.
    pub fn take_memories(&mut self) -> Memories {
        let mut taken = Memories::default();
        for (key, kept) in &mut self.checks {
            if let Some(memory) = kept.memory.take() {
                taken.0.insert(key.clone(), memory);
            }
        }
        taken
    }

    /// Gives each check that is still kept its memory back, unless it has another by now.
    pub fn restore_memories(&mut self, memories: Memories) {
        for (key, memory) in memories.0 {
            if let Some(kept) = self.checks.get_mut(&key) {
                kept.memory.get_or_insert(memory);
            }
        }
    }

    pub(super) fn keeps(&self, entry: &Entry) -> bool {
        self.checks.contains_key(&entry.key())
    }

    /// When it last passed, unless it has done otherwise or been changed since.
    pub(super) fn last_pass(&self, entry: &Entry) -> Option<Instant> {
        let pass = self.checks.get(&entry.key())?.pass.as_ref()?;
        (pass.definition == definition_digest(entry)).then_some(pass.at)
    }

    pub(super) fn outage(&mut self) -> &mut OutageState {
        &mut self.outage
    }

    /// Whether the markers of a cycle that the database doesn't record will be kept.
    pub(super) fn mode(&self) -> Mode {
        if self.is_persisted() { Mode::Recording } else { Mode::ReadOnly }
    }

    /// What people were told while cycles weren't recorded. If someone else has recorded since,
    /// it counts only where an alert would otherwise never be resolved.
    pub(super) fn alerted_meanwhile(&self, item: &BatchItem) -> Option<Alerted> {
        let kept = self.checks.get(&item.entry.key())?;
        let alerted = &kept.tracking.alerted;
        let is_newer = kept.generation == recorded_generation(item);
        if is_newer || (alerted.is_open() && !item.alerted().is_open()) {
            return Some(alerted.clone());
        }
        None
    }

    /// Notes that the database answered, and returns the alert that ends an outage.
    pub(super) fn answered(
        &mut self,
        batch: &Batch,
        left_out: &[LeftOut],
        has_every_check: bool,
        dialect: Dialect,
        now: Instant,
    ) -> Option<Alert> {
        self.known = true;
        let recovery = self.outage.recover(dialect, now);
        if has_every_check {
            let judged = batch.items().iter().map(|item| item.entry.key());
            let installed: BTreeSet<_> = judged.chain(left_out.iter().map(|check| fold(&check.id))).collect();
            self.checks.retain(|key, _| installed.contains(key));
        }
        self.outage.appoint(batch.observer(), has_every_check && left_out.is_empty());
        recovery
    }

    /// The database has recorded these checks, and knows all that we knew of them.
    pub(super) fn hand_back(&mut self, batch: &Batch) {
        self.has_recorded = true;
        for item in batch.items() {
            self.checks.remove(&item.entry.key());
        }
    }

    /// Records a cycle in the database's stead, and returns its alerts. What a replica's primary
    /// has alerted went to someone else, so there we start from nothing.
    pub(super) fn record(
        &mut self,
        batch: &Batch,
        outcomes: &[Outcome],
        mutes: &BTreeMap<String, Mute>,
        is_replica: bool,
    ) -> Vec<Alert> {
        let mut raised = Vec::new();
        for (item, outcome) in batch.items().iter().zip(outcomes) {
            let key = item.entry.key();
            let (mut alerted, mut memory) = match self.checks.remove(&key) {
                Some(kept) => (kept.tracking.alerted, kept.memory),
                None if is_replica && !self.has_recorded => (Alerted::default(), None),
                None => (item.alerted(), None),
            };
            if let Some(alert) =
                alerts::raise(&mut alerted, &item.entry.check, outcome, mutes.contains_key(&key))
            {
                raised.push(alert);
            }
            if let Some(rows) = &item.evaluation().memory {
                memory = Some(Remembered { at: outcome.confirmed.verdict.checked_at, rows: rows.clone() });
            }
            let tracking = Tracking { markers: outcome.confirmed.markers.clone(), alerted };
            let verdict = &outcome.confirmed.verdict;
            let mut pass = None;
            if verdict.status == Status::Pass && item.entry.check.every().is_some() {
                pass = Some(KeptPass { at: verdict.checked_at, definition: definition_digest(&item.entry) });
            }
            self.checks
                .insert(key, KeptCheck { generation: recorded_generation(item), tracking, memory, pass });
        }
        raised
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json;

    const MARKER: &str =
        r#"{"first":"2026-01-01T00:00:00Z","last":"2026-01-01T00:00:00Z","confirmed":false}"#;

    #[test]
    fn its_json_has_the_names_that_clients_have_stored() {
        let written = serde_json::to_value(ClientState::default()).unwrap();
        let names: Vec<_> = written.as_object().unwrap().keys().collect();
        assert_eq!(names, ["fleeting", "known", "has_recorded", "checks", "sentry"]);
    }

    #[test]
    fn markers_count_only_while_the_state_is_kept() {
        let tracking =
            Tracking { markers: [("k".into(), json::parse(MARKER).unwrap())].into(), ..Tracking::default() };
        let mut state = ClientState::default();
        state.checks.insert("t".into(), KeptCheck { generation: None, tracking, memory: None, pass: None });
        assert_eq!(state.markers("t").map(|markers| markers.len()), Some(1));
        state.set_persisted(false);
        assert!(state.markers("t").is_none());
    }
}
