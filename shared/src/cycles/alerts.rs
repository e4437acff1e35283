//! Raising the alert that a cycle's outcome calls for.

use serde::{Deserialize, Serialize};

use crate::checks::{Confirmed, Firing, Outcome};
use crate::model::alert_state::{AlertEvent, Alerted, Failure, News};
use crate::model::pack::Check;
use crate::model::verdict::{Status, Verdict};
use crate::model::violation::{STORED_SAMPLE, Violation};
use crate::store::{Alert, JsonText};

/// The verdict, showing only violations that fire, with what a person who is paged needs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Payload {
    #[serde(flatten)]
    pub verdict: Verdict,
    pub runbook: Option<String>,
}

/// The violations that an alert shows. What it is raised for comes first: the severity, if people have
/// not been told of so high a one, and then the keys that are new to them. `checks::thinning`
/// spares the evidence that this may pick.
fn sample(firing: &[Firing], told: Option<&Failure>) -> Vec<Violation> {
    let worst = firing.iter().map(|firing| firing.violation.severity).max();
    let mut groups: [Vec<&Violation>; 4] = Default::default();
    for Firing { digest, violation } in firing {
        let is_worse =
            Some(violation.severity) == worst && told.is_none_or(|told| violation.severity > told.severity);
        let is_new = told.is_none_or(|told| !told.keys.contains(digest));
        let group = match (is_worse, is_new) {
            (true, true) => 0,
            (true, false) => 1,
            (false, true) => 2,
            (false, false) => 3,
        };
        groups[group].push(violation);
    }
    groups.into_iter().flatten().take(STORED_SAMPLE).cloned().collect()
}

/// Moves `alerted` on by one cycle. The alert has no id until an outbox takes it.
pub(super) fn raise(alerted: &mut Alerted, check: &Check, outcome: &Outcome, muted: bool) -> Option<Alert> {
    let Confirmed { verdict, firing, .. } = &outcome.confirmed;
    let sample = sample(firing, alerted.failure());
    let news = alerted.observe(event(outcome), verdict.checked_at, muted)?;
    let payload =
        Payload { verdict: Verdict { sample, ..verdict.to_store() }, runbook: check.runbook.clone() };
    Some(alert(news, &payload))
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
            violations: outcome.confirmed.firing_count(),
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
