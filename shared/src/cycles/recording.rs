//! The write that ends a cycle: each check's record and memory, and the new alerts.

use super::alerts::{self, STORED_SAMPLE};
use super::client_state::ClientState;
use super::run::Snapshot;
use crate::base::key_encoding::digest;
use crate::base::{Result, Value};
use crate::checks::{BatchItem, Outcome};
use crate::model::alert_state::{Alerted, Tracking};
use crate::model::verdict::Verdict;
use crate::store::{Alert, Head, JsonText, Record, Store};

pub(super) struct Recording<'a> {
    pub snapshot: &'a Snapshot,
    /// One for each item of the snapshot's batch.
    pub outcomes: &'a [Outcome],
    pub client_state: Option<&'a ClientState>,
}

impl Recording<'_> {
    /// Returns the new alerts, or `None` if the cycle is superseded and nothing was written.
    pub fn write(&self, store: &Store) -> Result<Option<Vec<Alert>>> {
        let mut head = store.head_or_default();
        if self.is_superseded(store, &head)? {
            return Ok(None);
        }
        head.generation += 1;
        let now = self.snapshot.now;
        let mutes = store.mutes(now)?;
        let mut raised = Vec::new();
        for (item, outcome) in self.snapshot.batch.items().iter().zip(self.outcomes) {
            let key = item.entry.key();
            let mut alerted = self.alerted_before(item);
            if let Some(mut alert) =
                alerts::raise(&mut alerted, &item.entry.check, outcome, mutes.contains_key(&key))
            {
                head.last_alert += 1;
                alert.id = Some(head.last_alert);
                store.add_alert(&alert)?;
                raised.push(alert);
            }
            let verdict = &outcome.confirmed.verdict;
            let tracking = Tracking { markers: outcome.confirmed.markers.clone(), alerted };
            let next = next_record(item, verdict, tracking, head.generation);
            store.put_record(&key, item.record.as_ref(), next, as_stored(verdict), &head.settings)?;
            if let Some(rows) = &item.evaluation().memory {
                store.put_memory(&key, now, rows)?;
            }
        }
        store.prune(&mut head, now)?;
        store.put_head(&head)?;
        Ok(Some(raised))
    }

    /// If it isn't, the records that were read under the snapshot are still current, and so is all
    /// that was derived from them.
    fn is_superseded(&self, store: &Store, head: &Head) -> Result<bool> {
        let seen = &self.snapshot.head;
        if head.revision != seen.revision {
            return Ok(true);
        }
        if head.generation == seen.generation {
            return Ok(false);
        }
        let newer = store.recorded_since(seen.generation)?;
        Ok(self.snapshot.batch.items().iter().any(|item| newer.contains(&item.entry.key())))
    }

    fn alerted_before(&self, item: &BatchItem) -> Alerted {
        let meanwhile = self.client_state.and_then(|client| client.alerted_meanwhile(item));
        meanwhile.unwrap_or_else(|| item.alerted())
    }
}

fn next_record(item: &BatchItem, verdict: &Verdict, tracking: Tracking, generation: i64) -> Record {
    let now = verdict.checked_at;
    let mut next = Record {
        id: verdict.id.clone(),
        generation,
        status: verdict.status,
        severity: verdict.severity,
        violations: verdict.violations as i64,
        reason: verdict.reason.clone(),
        since: now,
        first_at: now,
        checked_at: now,
        cycles: 1,
        signature: Some(signature(item, verdict)),
        tracking,
    };
    if let Some(earlier) = &item.record {
        if earlier.status == next.status {
            next.since = earlier.since;
        }
        if earlier.signature == next.signature {
            next.first_at = earlier.first_at;
            next.cycles = earlier.cycles.saturating_add(1);
        }
    }
    next
}

/// It is the same for verdicts that differ only in evidence, such as an age that grows.
fn signature(item: &BatchItem, verdict: &Verdict) -> String {
    let summary: [Value; 4] = [
        verdict.status.name().into(),
        verdict.severity.name().into(),
        verdict.reason.as_deref().into(),
        verdict.violations.into(),
    ];
    let first_violations = item.evaluation().violations().iter().take(STORED_SAMPLE);
    let keys = first_violations.flat_map(|violation| &violation.key);
    digest(summary.iter().chain(keys))
}

fn as_stored(verdict: &Verdict) -> JsonText {
    let mut stored = verdict.clone();
    stored.sample.truncate(STORED_SAMPLE);
    JsonText::of(&stored)
}
