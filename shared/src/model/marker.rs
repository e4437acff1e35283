//! A marker: how long one condition has been seen, by the clock and never by counting cycles.

use serde::{Deserialize, Serialize};

use crate::base::time::{Instant, Span};

/// A marker that has not been refreshed for this long belongs to an earlier episode.
const IDLE: Span = Span::seconds(24 * 3600);
/// A mismatch that could be a race each time is believed once it has lasted this long.
const OUTLASTS_A_RACE: Span = Span::seconds(3600);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Marker {
    pub first: Instant,
    last: Instant,
    /// Where the count began again, while the clock stands before `first`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rewound: Option<Instant>,
    /// The newest reading that has counted as a sighting.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    read_at: Option<Instant>,
    /// The database's side of the latest mismatch, if that could be a race, and since when it has stood.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    side: Option<(String, Instant)>,
    /// It has been shown not to be a race.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    settled: bool,
    pub confirmed: bool,
}

pub struct Sighting {
    pub now: Instant,
    /// When the oldest and the newest of the outside facts behind it were observed; `None` if they
    /// were read just now, or there are none.
    pub read_at: Option<(Instant, Instant)>,
    /// A digest of the database's side, if the sighting may be a race with that fact.
    pub side: Option<String>,
}

impl Marker {
    pub fn is_armed(&self, now: Instant) -> bool {
        now - self.last < IDLE
    }

    /// The marker after a sighting. Once confirmed, it stays so until it is cleared or expires.
    pub fn after(earlier: Option<&Self>, sighting: Sighting, wait: Span) -> Self {
        let Sighting { now, read_at, side } = sighting;
        let (oldest, newest) = read_at.unzip();
        // Readings carry real times, even when a replay's clock runs ahead.
        let seen = side.map(|side| (side, now.min(Instant::now())));
        let Some(earlier) = earlier else {
            let confirmed = wait == Span::ZERO && seen.is_none();
            return Self {
                first: now,
                last: now,
                rewound: None,
                read_at: newest,
                side: seen,
                settled: false,
                confirmed,
            };
        };
        let unchanged =
            earlier.side.clone().filter(|(side, _)| seen.as_ref().is_some_and(|(now, _)| now == side));
        // A reading from before the database took this side says nothing about it.
        let outlived_a_reading =
            unchanged.as_ref().is_some_and(|(_, since)| oldest.is_none_or(|at| at >= *since));
        let side = unchanged.or(seen);
        if oldest
            .zip(earlier.read_at)
            .is_some_and(|(at, counted)| at <= counted && counted <= now.max(Instant::now()))
        {
            return Self { side, ..earlier.clone() };
        }
        // The step itself is never counted, in either direction, but the time that passes after it is.
        let rewound = (now < earlier.first).then(|| earlier.rewound.map_or(now, |at| at.min(now)));
        let elapsed = now - rewound.unwrap_or(earlier.first);
        let settled = side.is_none() || earlier.settled || outlived_a_reading || elapsed >= OUTLASTS_A_RACE;
        Self {
            first: earlier.first,
            last: earlier.last.max(now),
            rewound,
            read_at: newest,
            settled: settled && side.is_some(),
            side,
            confirmed: earlier.confirmed || (settled && elapsed >= wait),
        }
    }
}
