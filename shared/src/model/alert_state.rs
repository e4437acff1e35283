//! What people have been told about one check, and when a verdict is news.
//!
//! A cycle's verdict is an [`AlertEvent`], which is compared with what was last alerted. So a lasting
//! condition alerts once, and one that was muted alerts when the mute ends.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize, Serializer};

use super::marker::{Marker, Markers, Sighting, TRACKED};
use super::pack::Severity;
use crate::base::time::{Instant, TimeSpan};

/// A check must have been unable to see its data for this long before anyone is told.
const BLIND_FOR: TimeSpan = TimeSpan::seconds(60);
const NEW_KEYS_AT_MOST_EVERY: TimeSpan = TimeSpan::seconds(3600);

/// All that one cycle of a check hands on to the next.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tracking {
    pub markers: Markers,
    pub alerted: Alerted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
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

/// The alert that an event calls for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct News {
    pub kind: AlertKind,
    pub severity: Severity,
}

/// What one cycle found.
#[derive(Clone, Debug)]
pub enum AlertEvent {
    Passed,
    Pending,
    /// The check is blind, or in error. It is `shielded` if an observer's own alert speaks for that.
    Unseen {
        severity: Severity,
        shielded: bool,
    },
    Failed(Failure),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub at: Instant,
    pub severity: Severity,
    /// The digests of the keys of the violations that fire.
    pub keys: BTreeSet<String>,
    pub violations: u64,
}

impl Failure {
    fn is_news_since(&self, told: &Self) -> bool {
        if self.severity > told.severity {
            return true;
        }
        let time_apart = (self.at - told.at).max(told.at - self.at);
        if time_apart < NEW_KEYS_AT_MOST_EVERY {
            return false;
        }
        // Past the keys that are tracked, only the count can show a new one.
        let grew = self.violations > told.violations.max(TRACKED as u64);
        grew || !self.keys.is_subset(&told.keys)
    }
}

/// The alerts that are open.
#[derive(Clone, Debug, Default, PartialEq)]
enum AlertState {
    #[default]
    Quiet,
    Failing(Failure),
    Blind(Severity),
    /// The check was failing, and then lost sight of its data.
    FailingThenBlind(Failure, Severity),
}

impl AlertState {
    /// `blind_for_long` says that the check has been unseen, with no observer speaking for it, for
    /// long enough to alert.
    fn after(self, event: AlertEvent, blind_for_long: bool) -> (Self, Option<News>) {
        use AlertKind::{Changed, Fired, Resolved};
        use AlertState::{Blind, Failing, FailingThenBlind, Quiet};
        let news = |kind, severity| Some(News { kind, severity });
        match (self, event) {
            (Quiet, AlertEvent::Passed) => (Quiet, None),
            (Failing(told), AlertEvent::Passed) => (Quiet, news(Resolved, told.severity)),
            (Blind(severity), AlertEvent::Passed) => (Quiet, news(Resolved, severity)),
            (FailingThenBlind(told, severity), AlertEvent::Passed) => {
                (Quiet, news(Resolved, told.severity.max(severity)))
            }

            (Quiet, AlertEvent::Unseen { severity, .. }) if blind_for_long => {
                (Blind(severity), news(AlertKind::Blind, severity))
            }
            (Failing(told), AlertEvent::Unseen { severity, .. }) if blind_for_long => {
                (FailingThenBlind(told, severity), news(AlertKind::Blind, severity))
            }
            (state, AlertEvent::Unseen { .. } | AlertEvent::Pending) => (state, None),

            (Quiet | Blind(_), AlertEvent::Failed(failure)) => {
                let severity = failure.severity;
                (Failing(failure), news(Fired, severity))
            }
            (Failing(told) | FailingThenBlind(told, _), AlertEvent::Failed(failure)) => {
                if failure.is_news_since(&told) {
                    let severity = failure.severity;
                    (Failing(failure), news(Changed, severity))
                } else {
                    (Failing(told), None)
                }
            }
        }
    }
}

/// What people have been told about one check.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "StoredAlerted<Failure, Marker>")]
pub struct Alerted {
    state: AlertState,
    /// How long the check has been unseen without a break.
    blind_marker: Option<Marker>,
}

impl Alerted {
    /// What the open failure alert said, if there is one.
    pub fn failure(&self) -> Option<&Failure> {
        match &self.state {
            AlertState::Failing(told) | AlertState::FailingThenBlind(told, _) => Some(told),
            AlertState::Quiet | AlertState::Blind(_) => None,
        }
    }

    pub fn is_open(&self) -> bool {
        self.state != AlertState::Quiet
    }

    /// Takes in one cycle's event, and returns the alert that it calls for. A mute holds the state
    /// where it is, though the time that a check is blind still counts.
    pub fn observe(&mut self, event: AlertEvent, now: Instant, muted: bool) -> Option<News> {
        let earlier = self.blind_marker.take();
        if matches!(event, AlertEvent::Unseen { shielded: false, .. }) {
            let sighting = Sighting { now, wall_clock: now, readings: None, side: None };
            self.blind_marker = Some(Marker::after(earlier.as_ref(), sighting, BLIND_FOR));
        }
        if muted {
            return None;
        }
        let blind_for_long = self.blind_marker.as_ref().is_some_and(Marker::is_confirmed);
        let (state, news) = std::mem::take(&mut self.state).after(event, blind_for_long);
        self.state = state;
        news
    }
}

/// The state as it is stored. It owns its parts when it is read, and borrows them when it is written.
#[derive(Serialize, Deserialize)]
#[serde(expecting = "struct Alerted")]
struct StoredAlerted<F, M> {
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<F>,
    /// The severity of an open `blind` alert.
    #[serde(skip_serializing_if = "Option::is_none")]
    blind: Option<Severity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    blind_marker: Option<M>,
}

impl From<StoredAlerted<Failure, Marker>> for Alerted {
    fn from(stored: StoredAlerted<Failure, Marker>) -> Self {
        let state = match (stored.failure, stored.blind) {
            (None, None) => AlertState::Quiet,
            (Some(failure), None) => AlertState::Failing(failure),
            (None, Some(severity)) => AlertState::Blind(severity),
            (Some(failure), Some(severity)) => AlertState::FailingThenBlind(failure, severity),
        };
        Self { state, blind_marker: stored.blind_marker }
    }
}

impl Serialize for Alerted {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (failure, blind) = match &self.state {
            AlertState::Quiet => (None, None),
            AlertState::Failing(failure) => (Some(failure), None),
            AlertState::Blind(severity) => (None, Some(*severity)),
            AlertState::FailingThenBlind(failure, severity) => (Some(failure), Some(*severity)),
        };
        StoredAlerted { failure, blind, blind_marker: self.blind_marker.as_ref() }.serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::AlertEvent::{Failed, Passed, Pending};
    use super::AlertKind::{Changed, Fired, Resolved};
    use super::AlertState::{Blind, Failing, FailingThenBlind, Quiet};
    use super::Severity::{Critical, Major, Minor};
    use super::*;
    use crate::base::json;

    const UNSEEN: AlertEvent = AlertEvent::Unseen { severity: Minor, shielded: false };

    fn at(seconds: i64) -> Instant {
        Instant::EPOCH + TimeSpan::seconds(seconds)
    }

    fn failure(seconds: i64, severity: Severity, keys: &[&str]) -> Failure {
        let violations = keys.len() as u64;
        Failure {
            at: at(seconds),
            severity,
            keys: keys.iter().map(|key| key.to_string()).collect(),
            violations,
        }
    }

    fn news(kind: AlertKind, severity: Severity) -> Option<News> {
        Some(News { kind, severity })
    }

    #[test]
    fn every_event_leads_from_every_state_to_the_state_and_the_alert_in_the_table() {
        let told = || failure(0, Major, &["a"]);
        let same = || failure(10, Major, &["a"]);
        let worse = || failure(10, Critical, &["a"]);
        let both = || FailingThenBlind(told(), Critical);
        // The state, the event, whether the check has been blind for long, the next state, the alert.
        let table = [
            (Quiet, Passed, false, Quiet, None),
            (Quiet, Pending, false, Quiet, None),
            (Quiet, UNSEEN, false, Quiet, None),
            (Quiet, UNSEEN, true, Blind(Minor), news(AlertKind::Blind, Minor)),
            (Quiet, Failed(told()), false, Failing(told()), news(Fired, Major)),
            (Failing(told()), Passed, false, Quiet, news(Resolved, Major)),
            (Failing(told()), Pending, false, Failing(told()), None),
            (Failing(told()), UNSEEN, false, Failing(told()), None),
            (Failing(told()), UNSEEN, true, FailingThenBlind(told(), Minor), news(AlertKind::Blind, Minor)),
            (Failing(told()), Failed(same()), false, Failing(told()), None),
            (Failing(told()), Failed(worse()), false, Failing(worse()), news(Changed, Critical)),
            (Blind(Major), Passed, false, Quiet, news(Resolved, Major)),
            (Blind(Major), Pending, false, Blind(Major), None),
            (Blind(Major), UNSEEN, false, Blind(Major), None),
            (Blind(Major), UNSEEN, true, Blind(Major), None),
            (Blind(Minor), Failed(told()), false, Failing(told()), news(Fired, Major)),
            (both(), Passed, false, Quiet, news(Resolved, Critical)),
            (FailingThenBlind(told(), Minor), Passed, false, Quiet, news(Resolved, Major)),
            (both(), Pending, false, both(), None),
            (both(), UNSEEN, false, both(), None),
            (both(), UNSEEN, true, both(), None),
            (both(), Failed(same()), false, Failing(told()), None),
            (both(), Failed(worse()), false, Failing(worse()), news(Changed, Critical)),
        ];
        for (state, event, blind_for_long, expected_state, expected_news) in table {
            let case = format!("{state:?} after {event:?}, blind for long: {blind_for_long}");
            let (next, news) = state.after(event, blind_for_long);
            assert_eq!(next, expected_state, "{case}");
            assert_eq!(news, expected_news, "{case}");
        }
    }

    #[test]
    fn a_new_key_is_news_at_most_once_an_hour() {
        let told = failure(0, Major, &["a"]);
        assert!(!failure(3599, Major, &["a", "b"]).is_news_since(&told));
        assert!(failure(3600, Major, &["a", "b"]).is_news_since(&told));
        assert!(failure(-3600, Major, &["b"]).is_news_since(&told));
        assert!(!failure(3600, Minor, &["a"]).is_news_since(&told));
    }

    #[test]
    fn past_the_tracked_keys_a_greater_count_is_news() {
        let counting = |seconds, violations| Failure { violations, ..failure(seconds, Major, &["a"]) };
        assert!(!counting(3600, 10_000).is_news_since(&counting(0, 1)));
        assert!(counting(3600, 10_001).is_news_since(&counting(0, 1)));
        assert!(!counting(3600, 20_000).is_news_since(&counting(0, 20_000)));
    }

    #[test]
    fn blindness_alerts_after_a_minute_without_a_break_or_a_shield() {
        let shielded = AlertEvent::Unseen { severity: Minor, shielded: true };
        let mut alerted = Alerted::default();
        for (now, event) in [(0, UNSEEN), (30, Pending), (60, UNSEEN), (120, shielded), (130, UNSEEN)] {
            assert_eq!(alerted.observe(event, at(now), false), None, "at {now}");
        }
        assert_eq!(alerted.observe(UNSEEN, at(190), false), news(AlertKind::Blind, Minor));
    }

    #[test]
    fn what_happened_during_a_mute_alerts_when_it_ends() {
        let mut alerted = Alerted::default();
        assert_eq!(alerted.observe(UNSEEN, at(0), true), None);
        assert_eq!(alerted.observe(UNSEEN, at(60), true), None);
        assert!(!alerted.is_open());
        assert_eq!(alerted.observe(UNSEEN, at(61), false), news(AlertKind::Blind, Minor));
    }

    #[test]
    fn a_stored_state_is_written_back_as_it_was_read() {
        let failure =
            r#""failure":{"at":"2026-01-01T00:00:00Z","severity":"major","keys":["a"],"violations":1}"#;
        let marker = r#"{"first":"2026-01-01T00:00:00Z","last":"2026-01-01T00:01:00Z","confirmed":true}"#;
        let blind = format!(r#""blind":"minor","blind_marker":{marker}"#);
        for fields in ["", failure, &blind, &format!("{failure},{blind}")] {
            let stored = format!("{{{fields}}}");
            assert_eq!(json::write(&json::parse::<Alerted>(&stored).unwrap()), stored);
        }
    }
}
