//! Alerts: raising one from a cycle's outcome, and the shape in which callers get it.

use serde::{Deserialize, Serialize};

use crate::checks::Outcome;
pub use crate::model::alert_state::Alerted; // SHIM
use crate::model::alert_state::{AlertKind, Event, Failure};
use crate::model::pack::{Check, Severity};
use crate::model::verdict::{Status, Verdict};

/// Whatever the call's `sample`, no more than this is stored.
pub const STORED_SAMPLE: usize = 10;

/// The verdict, showing only violations that fire, with what a person who is paged needs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Payload {
    #[serde(flatten)]
    pub verdict: Verdict,
    pub runbook: Option<String>,
}

impl Payload {
    pub(super) fn new(check: &Check, outcome: &Outcome) -> Self {
        let mut verdict = outcome.confirmed.verdict.clone();
        let firing = outcome.confirmed.firing.iter().take(STORED_SAMPLE);
        verdict.sample = firing.map(|(_, violation)| violation.clone()).collect();
        Self { verdict, runbook: check.runbook.clone() }
    }
}

fn event(outcome: &Outcome) -> Event {
    let verdict = &outcome.confirmed.verdict;
    match verdict.status {
        Status::Pass => Event::Passed,
        Status::Pending => Event::Pending,
        Status::Blind | Status::Error => {
            Event::Unseen { severity: verdict.severity, shielded: outcome.shielded }
        }
        Status::Fail => Event::Failed(Failure {
            at: verdict.checked_at,
            severity: verdict.severity,
            keys: outcome.confirmed.firing.iter().map(|(key, _)| key.clone()).collect(),
            violations: verdict.violations,
        }),
    }
}

impl Alerted {
    // SHIM
    pub(super) fn advance(&mut self, outcome: &Outcome, muted: bool) -> Option<(AlertKind, Severity)> {
        let news = self.observe(event(outcome), outcome.confirmed.verdict.checked_at, muted)?;
        Some((news.kind, news.severity))
    }
}
