//! What a watcher keeps outside the database, so that cycles which can't be recorded still wait,
//! remember and alert once. It goes into `canary_run` as an option, and comes back changed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::alerts::{Alerted, Payload};
use super::outage::OutageState;
use super::outbox;
use crate::base::Dialect;
use crate::base::time::Instant;
use crate::checks::{Batch, BatchItem, Markers, Mode, Options, Outcome};
use crate::store::{Mute, Tracking};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ClientState {
    /// The caller has nowhere to keep it, so a wait could last for ever.
    pub fleeting: bool,
    /// The database has answered a cycle before.
    pub known: bool,
    /// And has recorded one of ours, so that what it has alerted came our way.
    has_recorded: bool,
    /// The checks whose latest cycle was not recorded, by key.
    checks: BTreeMap<String, Kept>,
    pub(super) sentry: OutageState,
}

#[derive(Clone, Serialize, Deserialize)]
struct Kept {
    /// That of the check's record then.
    generation: Option<i64>,
    tracking: Tracking,
    memory: Option<(Instant, String)>,
}

fn generation(case: &BatchItem) -> Option<i64> {
    case.record.as_ref().map(|record| record.generation)
}

impl ClientState {
    pub(super) fn mode(&self) -> Mode {
        if self.fleeting { Mode::ReadOnly } else { Mode::Recording }
    }

    pub(crate) fn markers(&self, key: &str) -> Option<Markers> {
        self.checks.get(key).filter(|_| !self.fleeting).map(|kept| kept.tracking.markers.clone())
    }

    pub(crate) fn memory(&self, key: &str) -> Option<(Instant, String)> {
        self.checks.get(key)?.memory.clone()
    }

    /// What people were told while cycles weren't recorded. If someone else has recorded since,
    /// it counts only where an alert would otherwise never be resolved.
    pub(super) fn alerted_meanwhile(&self, case: &BatchItem) -> Option<Alerted> {
        let kept = self.checks.get(&case.entry.key())?;
        let alerted = &kept.tracking.alerted;
        (kept.generation == generation(case) || (alerted.is_open() && !case.alerted().is_open()))
            .then(|| alerted.clone())
    }

    /// Notes that the database answered, and returns the alert that ends an outage.
    pub(super) fn answered(
        &mut self,
        panel: &Batch,
        options: &Options,
        dialect: Dialect,
        now: Instant,
    ) -> Option<Json> {
        self.known = true;
        let recovery = self.sentry.recover(dialect, now);
        if options.only.is_none() {
            let installed: BTreeSet<_> = panel.cases.iter().map(|case| case.entry.key()).collect();
            self.checks.retain(|key, _| installed.contains(key));
        }
        self.sentry.appoint(panel.observer(), options.only.is_none());
        recovery
    }

    /// The database has recorded these checks, and knows all that we knew of them.
    pub(super) fn hand_back(&mut self, panel: &Batch) {
        self.has_recorded = true;
        for case in &panel.cases {
            self.checks.remove(&case.entry.key());
        }
    }

    /// Records a cycle in the database's stead, and returns its alerts. What a replica's primary
    /// has alerted went to someone else, so there we start from nothing.
    pub(super) fn record(
        &mut self,
        panel: &Batch,
        outcomes: &[Outcome],
        mutes: &BTreeMap<String, Mute>,
        is_replica: bool,
    ) -> Vec<Json> {
        let mut alerts = Vec::new();
        for (case, outcome) in panel.cases.iter().zip(outcomes) {
            let (key, now) = (case.entry.key(), outcome.confirmed.verdict.checked_at);
            let (mut alerted, memory) = match self.checks.remove(&key) {
                Some(kept) => (kept.tracking.alerted, kept.memory),
                None if is_replica && !self.has_recorded => (Alerted::default(), None),
                None => (case.alerted(), None),
            };
            let news = alerted.advance(outcome, mutes.contains_key(&key));
            alerts.extend(news.map(|(kind, severity)| {
                outbox::unstored(kind, severity, &Payload::new(&case.entry.check, outcome))
            }));
            let tracking = Tracking { markers: outcome.confirmed.markers.clone(), alerted };
            let memory = case.judged.memory.clone().map(|rows| (now, rows)).or(memory);
            self.checks.insert(key, Kept { generation: generation(case), tracking, memory });
        }
        alerts
    }
}
