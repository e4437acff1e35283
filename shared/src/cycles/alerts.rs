//! Decides whether a verdict is news. It compares with what was last alerted, so a lasting condition
//! alerts once, and one that was muted alerts when the mute ends.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::base::time::{Instant, Span};
use crate::checks::{Marker, Outcome, Sighting, Status, TRACKED, Verdict};
use crate::model::pack::{Check, Severity};

/// Whatever the call's `sample`, no more than this is stored.
pub const STORED_SAMPLE: usize = 10;
const BLIND_FOR: Span = Span::seconds(60);
const NEW_KEYS_AT_MOST_EVERY: Span = Span::seconds(3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AlertKind {
    Fired,
    Changed,
    Blind,
    Resolved,
}

impl AlertKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fired => "fired",
            Self::Changed => "changed",
            Self::Blind => "blind",
            Self::Resolved => "resolved",
        }
    }
}

/// The verdict, showing only violations that fire, with what a person who is paged needs.
#[derive(Serialize)]
pub struct Payload {
    #[serde(flatten)]
    pub verdict: Verdict,
    runbook: Option<String>,
}

impl Payload {
    pub fn new(check: &Check, outcome: &Outcome) -> Self {
        let mut verdict = outcome.confirmed.verdict.clone();
        let firing = outcome.confirmed.firing.iter().take(STORED_SAMPLE);
        verdict.sample = firing.map(|(_, violation)| violation.clone()).collect();
        Self { verdict, runbook: check.runbook.clone() }
    }
}

/// What people have been told about one check.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Alerted {
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<Failure>,
    /// The severity of an open `blind` alert.
    #[serde(skip_serializing_if = "Option::is_none")]
    blind: Option<Severity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    blind_marker: Option<Marker>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Failure {
    at: Instant,
    severity: Severity,
    keys: BTreeSet<String>,
    violations: u64,
}

impl Failure {
    fn is_news_since(&self, told: &Self) -> bool {
        // Past the keys that are tracked, only the count can show a new one.
        let grew = self.violations > told.violations.max(TRACKED as u64);
        let may_repeat = (self.at - told.at).max(told.at - self.at) >= NEW_KEYS_AT_MOST_EVERY;
        self.severity > told.severity || (may_repeat && (grew || !self.keys.is_subset(&told.keys)))
    }
}

impl Alerted {
    pub fn is_open(&self) -> bool {
        self.failure.is_some() || self.blind.is_some()
    }

    /// Takes in one cycle's outcome, and returns the alert that it calls for.
    pub fn advance(&mut self, outcome: &Outcome, muted: bool) -> Option<(AlertKind, Severity)> {
        let verdict = &outcome.confirmed.verdict;
        let (now, severity) = (verdict.checked_at, verdict.severity);
        let earlier = self.blind_marker.take();
        if !verdict.status.is_judged() && !outcome.shielded {
            self.blind_marker =
                Some(Marker::after(earlier.as_ref(), Sighting { now, read_at: None, side: None }, BLIND_FOR));
        }
        match verdict.status {
            _ if muted => None,
            Status::Pending => None,
            Status::Pass => {
                let open = self.failure.take().map(|failure| failure.severity).max(self.blind.take());
                open.map(|severity| (AlertKind::Resolved, severity))
            }
            Status::Blind | Status::Error => {
                let due =
                    self.blind.is_none() && self.blind_marker.as_ref().is_some_and(|marker| marker.confirmed);
                due.then(|| (AlertKind::Blind, *self.blind.insert(severity)))
            }
            Status::Fail => {
                self.blind = None;
                let keys = outcome.confirmed.firing.iter().map(|(key, _)| key.clone()).collect();
                let failure = Failure { at: now, severity, keys, violations: verdict.violations };
                let kind = match &self.failure {
                    None => AlertKind::Fired,
                    Some(told) if failure.is_news_since(told) => AlertKind::Changed,
                    Some(_) => return None,
                };
                self.failure = Some(failure);
                Some((kind, severity))
            }
        }
    }
}
