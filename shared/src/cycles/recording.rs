//! The write that ends a cycle: each check's record and memory, and the new alerts.

use super::alerts;
use super::client_state::ClientState;
use super::run::Snapshot;
use crate::base::key_encoding::digest;
use crate::base::{Result, Value};
use crate::checks::{BatchItem, Outcome};
use crate::model::alert_state::{Alerted, Tracking};
use crate::model::verdict::Verdict;
use crate::model::violation::{STORED_SAMPLE, Violation};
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
            let signature = signature(verdict, item.evaluation().violations());
            let next = next_record(item.record.as_ref(), verdict, signature, tracking, head.generation);
            store.put_record(&key, item.record.as_ref(), next, as_stored(verdict), &head.settings)?;
            if let Some(rows) = &item.evaluation().memory {
                store.put_memory(&key, now, rows)?;
            }
            if let Some(clearing) = &item.evaluation().clearing {
                clearing.write(store.db())?;
            }
            // Under an observer's alarm, not seeing a key says nothing.
            if let Some(lasting) = item.evaluation().acceptances.as_ref().filter(|_| !outcome.guarded) {
                store.put_acceptances(&key, lasting)?;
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

/// A verdict with the `earlier` one's signature goes on with its run.
fn next_record(
    earlier: Option<&Record>,
    verdict: &Verdict,
    signature: String,
    tracking: Tracking,
    generation: i64,
) -> Record {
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
        signature: Some(signature),
        tracking,
    };
    if let Some(earlier) = earlier {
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
fn signature(verdict: &Verdict, violations: &[Violation]) -> String {
    let summary: [Value; 4] = [
        verdict.status.name().into(),
        verdict.severity.name().into(),
        verdict.reason.as_deref().into(),
        verdict.violations.into(),
    ];
    let keys = violations.iter().take(STORED_SAMPLE).flat_map(|violation| &violation.key);
    // Without any, it stays what it was before violations could be accepted.
    let accepted = Some(Value::from(verdict.accepted)).filter(|_| verdict.accepted > 0);
    digest(summary.iter().chain(keys).chain(&accepted))
}

fn as_stored(verdict: &Verdict) -> JsonText {
    let mut stored = verdict.to_store();
    stored.sample.truncate(STORED_SAMPLE);
    JsonText::of(&stored)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json;
    use crate::model::verdict::Status;
    use crate::model::verdict::tests::unjudged;

    fn record(earlier: Option<&Record>, at: i64, status: Status, signature: &str) -> Record {
        let verdict = Verdict { status, ..unjudged(at) };
        next_record(earlier, &verdict, signature.into(), Tracking::default(), at)
    }

    #[test]
    fn a_run_lasts_while_the_signature_does_and_since_while_the_status_does() {
        let first = record(None, 0, Status::Fail, "a");
        let same = record(Some(&first), 10, Status::Fail, "a");
        assert_eq!(same.cycles, 2);
        assert_eq!(same.first_at, first.checked_at);

        let other_rows = record(Some(&same), 20, Status::Fail, "b");
        assert_eq!(other_rows.cycles, 1);
        assert_eq!(other_rows.first_at, other_rows.checked_at);
        assert_eq!(other_rows.since, first.checked_at);

        let mended = record(Some(&other_rows), 30, Status::Pass, "c");
        assert_eq!(mended.since, mended.checked_at);
    }

    #[test]
    fn a_signature_depends_on_the_keys_and_not_on_the_evidence_or_the_time() {
        let of = |at: i64, key: i64, age: i64| {
            let shown =
                format!(r#"{{"key":[{key}],"severity":"major","reason":null,"evidence":{{"age":{age}}}}}"#);
            signature(&unjudged(at), &[json::parse(&shown).unwrap()])
        };
        assert_eq!(of(0, 1, 5), of(60, 1, 65));
        assert_ne!(of(0, 1, 5), of(0, 2, 5));
    }
}
