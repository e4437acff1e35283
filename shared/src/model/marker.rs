//! A marker: how long one condition has been seen, by the clock and never by counting cycles.
//!
//! Each sighting is classified as a [`MarkerEvent`], and [`MarkerState::after`] says where that leads. The
//! rest of a marker is the times from which the next event is worked out.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::time::{Instant, TimeSpan};

/// A cycle knows this many of a check's first violations by their keys. If they must wait, it follows as
/// many again from among the rest.
pub const TRACKED: usize = 10_000;
/// A marker that has not been refreshed for this long belongs to an earlier episode.
const IDLE: TimeSpan = TimeSpan::seconds(24 * 3600);
/// A mismatch that could be a race each time is believed once it has lasted this long.
const OUTLASTS_A_RACE: TimeSpan = TimeSpan::seconds(3600);

/// A check's markers, by the digest of a violation's key.
pub type Markers = BTreeMap<String, Marker>;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "StoredMarker", into = "StoredMarker")]
pub struct Marker {
    state: MarkerState,
    first: Instant,
    last: Instant,
    /// Where the count began again, while the clock stands before `first`.
    rewound: Option<Instant>,
    /// The newest reading that has counted as a sighting.
    read_at: Option<Instant>,
    /// The database's side of the latest mismatch, if that could be a race.
    side: Option<Side>,
}

#[derive(Clone, Debug)]
struct Side {
    digest: String,
    /// The database has had this side since then.
    since: Instant,
}

/// One more observation of the condition.
pub struct Sighting {
    /// The cycle's time, which a replay may set.
    pub now: Instant,
    /// The real time. Readings carry real times, even when a replay's clock runs ahead.
    pub wall_clock: Instant,
    /// `None` if the outside facts behind it were read just now, or there are none.
    pub readings: Option<Readings>,
    /// A digest of the database's side, if the sighting may be a race with an outside fact.
    pub side: Option<String>,
}

/// When the outside facts behind a sighting were observed.
#[derive(Clone, Copy)]
pub struct Readings {
    pub oldest: Instant,
    pub newest: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum MarkerState {
    /// The wait is not over, or the condition may still be a race.
    Waiting,
    /// It has been shown not to be a race, but the wait is not over.
    Settled,
    /// It fires, and does so until the marker is cleared or expires.
    Confirmed { settled: bool },
}

/// What a sighting amounts to. It is `due` if the condition has lasted for the check's wait.
#[derive(Clone, Copy, Debug)]
enum MarkerEvent {
    /// It rests on a reading that has been counted already.
    Repeated,
    /// It can't be a race.
    Certain { due: bool },
    /// It may be a race.
    Doubtful { due: bool },
    /// It looks like a race, but a later reading agrees, or it has lasted too long to be one.
    Corroborated { due: bool },
}

impl MarkerState {
    fn after(self, event: MarkerEvent) -> Self {
        use MarkerEvent::{Certain, Corroborated, Doubtful, Repeated};
        use MarkerState::{Confirmed, Settled, Waiting};
        match (self, event) {
            (_, Repeated) | (Waiting | Confirmed { .. }, Doubtful { .. }) => self,
            (Confirmed { .. }, Certain { .. }) => Confirmed { settled: false },
            (Confirmed { .. }, Corroborated { .. }) => Confirmed { settled: true },
            (Waiting | Settled, Certain { due: false }) => Waiting,
            (Waiting | Settled, Certain { due: true }) => Confirmed { settled: false },
            (Waiting | Settled, Corroborated { due: false }) | (Settled, Doubtful { due: false }) => Settled,
            (Waiting | Settled, Corroborated { due: true }) | (Settled, Doubtful { due: true }) => {
                Confirmed { settled: true }
            }
        }
    }
}

impl Marker {
    /// When the condition was first seen.
    pub fn first_seen(&self) -> Instant {
        self.first
    }

    pub fn is_confirmed(&self) -> bool {
        matches!(self.state, MarkerState::Confirmed { .. })
    }

    pub fn is_armed(&self, now: Instant) -> bool {
        now - self.last < IDLE
    }

    /// The marker after a sighting of a condition that must last for `wait`.
    pub fn after(earlier: Option<&Self>, sighting: Sighting, wait: TimeSpan) -> Self {
        match earlier {
            Some(earlier) => earlier.seen_again(sighting, wait),
            None => Self::arm(sighting, wait),
        }
    }

    fn arm(mut sighting: Sighting, wait: TimeSpan) -> Self {
        let side = sighting.take_side();
        let due = wait == TimeSpan::ZERO;
        let event = if side.is_some() { MarkerEvent::Doubtful { due } } else { MarkerEvent::Certain { due } };
        Self {
            state: MarkerState::Waiting.after(event),
            first: sighting.now,
            last: sighting.now,
            rewound: None,
            read_at: sighting.readings.map(|readings| readings.newest),
            side,
        }
    }

    fn seen_again(&self, mut sighting: Sighting, wait: TimeSpan) -> Self {
        let now = sighting.now;
        let mut side = sighting.take_side();
        let mut outlived_a_reading = false;
        if let (Some(side), Some(earlier)) = (&mut side, &self.side)
            && side.digest == earlier.digest
        {
            side.since = earlier.since;
            // A reading from before the database took this side says nothing about it.
            outlived_a_reading = sighting.readings.is_none_or(|readings| readings.oldest >= earlier.since);
        }
        if self.has_counted(&sighting) {
            return Self { state: self.state.after(MarkerEvent::Repeated), side, ..*self };
        }

        let rewound = self.rewound_at(now);
        let elapsed = now - rewound.unwrap_or(self.first);
        let due = elapsed >= wait;
        let event = if side.is_none() {
            MarkerEvent::Certain { due }
        } else if outlived_a_reading || elapsed >= OUTLASTS_A_RACE {
            MarkerEvent::Corroborated { due }
        } else {
            MarkerEvent::Doubtful { due }
        };
        Self {
            state: self.state.after(event),
            first: self.first,
            last: self.last.max(now),
            rewound,
            read_at: sighting.readings.map(|readings| readings.newest),
            side,
        }
    }

    /// A counted reading that claims to be from the future doesn't hold later ones back.
    fn has_counted(&self, sighting: &Sighting) -> bool {
        let (Some(readings), Some(counted)) = (sighting.readings, self.read_at) else {
            return false;
        };
        readings.oldest <= counted && counted <= sighting.now.max(sighting.wall_clock)
    }

    /// A step of the clock to before `first` is never counted, but the time that passes after it is.
    fn rewound_at(&self, now: Instant) -> Option<Instant> {
        if now >= self.first {
            return None;
        }
        Some(self.rewound.map_or(now, |earlier| earlier.min(now)))
    }
}

impl Sighting {
    fn take_side(&mut self) -> Option<Side> {
        let digest = self.side.take()?;
        Some(Side { digest, since: self.now.min(self.wall_clock) })
    }
}

/// A marker as the state tables and a client's state hold it.
#[derive(Serialize, Deserialize)]
#[serde(expecting = "struct Marker")]
struct StoredMarker {
    first: Instant,
    last: Instant,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rewound: Option<Instant>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    read_at: Option<Instant>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    side: Option<(String, Instant)>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    settled: bool,
    confirmed: bool,
}

impl From<StoredMarker> for Marker {
    fn from(stored: StoredMarker) -> Self {
        let state = match (stored.confirmed, stored.settled) {
            (false, false) => MarkerState::Waiting,
            (false, true) => MarkerState::Settled,
            (true, settled) => MarkerState::Confirmed { settled },
        };
        Self {
            state,
            first: stored.first,
            last: stored.last,
            rewound: stored.rewound,
            read_at: stored.read_at,
            side: stored.side.map(|(digest, since)| Side { digest, since }),
        }
    }
}

impl From<Marker> for StoredMarker {
    fn from(marker: Marker) -> Self {
        Self {
            first: marker.first,
            last: marker.last,
            rewound: marker.rewound,
            read_at: marker.read_at,
            settled: matches!(marker.state, MarkerState::Settled | MarkerState::Confirmed { settled: true }),
            confirmed: marker.is_confirmed(),
            side: marker.side.map(|side| (side.digest, side.since)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::MarkerEvent::{Certain, Corroborated, Doubtful, Repeated};
    use super::MarkerState::{Confirmed, Settled, Waiting};
    use super::*;
    use crate::base::json;

    const MINUTE: TimeSpan = TimeSpan::seconds(60);

    fn at(seconds: i64) -> Instant {
        Instant::EPOCH + TimeSpan::seconds(seconds)
    }

    fn sighting(now: i64, read_at: Option<i64>, side: Option<&str>) -> Sighting {
        Sighting {
            now: at(now),
            wall_clock: at(now),
            readings: read_at.map(|seconds| Readings { oldest: at(seconds), newest: at(seconds) }),
            side: side.map(String::from),
        }
    }

    fn states(wait: TimeSpan, sightings: impl IntoIterator<Item = Sighting>) -> Vec<MarkerState> {
        let mut marker = None;
        let mut states = Vec::new();
        for sighting in sightings {
            let next = Marker::after(marker.as_ref(), sighting, wait);
            states.push(next.state);
            marker = Some(next);
        }
        states
    }

    #[test]
    fn every_event_leads_from_every_state_to_the_one_in_the_table() {
        const FIRES: MarkerState = Confirmed { settled: false };
        const FIRES_SETTLED: MarkerState = Confirmed { settled: true };
        let before = [Waiting, Settled, FIRES, FIRES_SETTLED];
        let table = [
            (Repeated, [Waiting, Settled, FIRES, FIRES_SETTLED]),
            (Certain { due: false }, [Waiting, Waiting, FIRES, FIRES]),
            (Certain { due: true }, [FIRES, FIRES, FIRES, FIRES]),
            (Doubtful { due: false }, [Waiting, Settled, FIRES, FIRES_SETTLED]),
            (Doubtful { due: true }, [Waiting, FIRES_SETTLED, FIRES, FIRES_SETTLED]),
            (Corroborated { due: false }, [Settled, Settled, FIRES_SETTLED, FIRES_SETTLED]),
            (Corroborated { due: true }, [FIRES_SETTLED; 4]),
        ];
        for (event, expected) in table {
            for (state, expected) in before.into_iter().zip(expected) {
                assert_eq!(state.after(event), expected, "{state:?} after {event:?}");
            }
        }
    }

    #[test]
    fn a_condition_is_confirmed_once_it_has_lasted_for_the_wait() {
        let seen = [0, 59, 60].map(|now| sighting(now, None, None));
        assert_eq!(states(MINUTE, seen), [Waiting, Waiting, Confirmed { settled: false }]);
    }

    #[test]
    fn one_reading_counts_once_however_much_time_passes() {
        let seen = [sighting(0, Some(0), None), sighting(600, Some(0), None), sighting(601, Some(1), None)];
        assert_eq!(states(MINUTE, seen), [Waiting, Waiting, Confirmed { settled: false }]);
    }

    #[test]
    fn a_race_is_ruled_out_only_by_a_reading_from_after_the_database_took_its_side() {
        let seen = [(10, 0), (20, 5), (30, 25)].map(|(now, read_at)| sighting(now, Some(read_at), Some("a")));
        assert_eq!(states(MINUTE, seen), [Waiting, Waiting, Settled]);
    }

    #[test]
    fn a_side_that_keeps_changing_is_believed_after_an_hour() {
        let seen = [(0, "a"), (3599, "b"), (3600, "c")].map(|(now, side)| sighting(now, None, Some(side)));
        assert_eq!(states(TimeSpan::ZERO, seen), [Waiting, Waiting, Confirmed { settled: true }]);
    }

    #[test]
    fn a_step_back_of_the_clock_is_not_counted_but_the_time_after_it_is() {
        let seen = [1000, 0, 59, 60].map(|now| sighting(now, None, None));
        assert_eq!(states(MINUTE, seen), [Waiting, Waiting, Waiting, Confirmed { settled: false }]);
    }

    #[test]
    fn a_marker_expires_a_day_after_its_last_sighting() {
        let marker = Marker::after(None, sighting(0, None, None), MINUTE);
        assert!(marker.is_armed(at(24 * 3600 - 1)));
        assert!(!marker.is_armed(at(24 * 3600)));
    }

    #[test]
    fn a_stored_marker_is_written_back_as_it_was_read() {
        let times = r#""first":"2026-01-01T00:00:09Z","last":"2026-01-01T00:00:10Z""#;
        let optional = r#""rewound":"2026-01-01T00:00:01Z","read_at":"2026-01-01T00:00:02Z","side":["a","2026-01-01T00:00:03Z"]"#;
        for stored in [
            format!(r#"{{{times},"confirmed":false}}"#),
            format!(r#"{{{times},"confirmed":true}}"#),
            format!(r#"{{{times},{optional},"settled":true,"confirmed":false}}"#),
            format!(r#"{{{times},{optional},"settled":true,"confirmed":true}}"#),
        ] {
            assert_eq!(json::write(&json::parse::<Marker>(&stored).unwrap()), stored);
        }
    }
}
