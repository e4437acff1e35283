//! Raising the alert that a cycle's outcome calls for.

use serde::{Deserialize, Serialize};

use crate::checks::Outcome;
use crate::model::alert_state::{AlertEvent, Alerted, Failure, News};
use crate::model::pack::Check;
use crate::model::verdict::{Status, Verdict};
use crate::store::{Alert, JsonText};

/// Whatever the call's `sample`, no more than this is stored.
pub(super) const STORED_SAMPLE: usize = 10;

/// The verdict, showing only violations that fire, with what a person who is paged needs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Payload {
    #[serde(flatten)]
    pub verdict: Verdict,
    pub runbook: Option<String>,
}

impl Payload {
    fn new(check: &Check, outcome: &Outcome) -> Self {
        let mut verdict = outcome.confirmed.verdict.clone();
        let firing = outcome.confirmed.firing.iter().take(STORED_SAMPLE);
        verdict.sample = firing.map(|firing| firing.violation.clone()).collect();
        Self { verdict, runbook: check.runbook.clone() }
    }
}

/// Moves `alerted` on by one cycle. The alert has no id until an outbox takes it.
pub(super) fn raise(alerted: &mut Alerted, check: &Check, outcome: &Outcome, muted: bool) -> Option<Alert> {
    let news = alerted.observe(event(outcome), outcome.confirmed.verdict.checked_at, muted)?;
    Some(alert(news, &Payload::new(check, outcome)))
}

fn event(outcome: &Outcome) -> AlertEvent {
    let verdict = &outcome.confirmed.verdict;
    match verdict.status {
        Status::Pass => AlertEvent::Passed,
        Status::Pending => AlertEvent::Pending,
        Status::Blind | Status::Error => {
            AlertEvent::Unseen { severity: verdict.severity, shielded: outcome.shielded }
        }
        Status::Fail => AlertEvent::Failed(Failure {
            at: verdict.checked_at,
            severity: verdict.severity,
            keys: outcome.confirmed.firing.iter().map(|firing| firing.digest.clone()).collect(),
            violations: verdict.violations,
        }),
    }
}

fn alert(news: News, payload: &Payload) -> Alert {
    Alert {
        id: None,
        check_id: payload.verdict.id.clone(),
        kind: news.kind,
        severity: news.severity,
        payload: JsonText::of(payload),
        created_at: Some(payload.verdict.checked_at),
        delivered_at: None,
        attempts: 0,
    }
}
