//! A marker: how long one condition has been seen, by the clock and never by counting cycles.

use serde::{Deserialize, Serialize};

use crate::time::{Instant, Span};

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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    read_at: Option<Instant>,
    /// The database's side of the latest mismatch, if that could be a race.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    side: Option<String>,
    /// It has been shown not to be a race.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    settled: bool,
    pub confirmed: bool,
}

pub struct Sighting {
    pub now: Instant,
    /// When the outside fact behind it was observed; `None` if it was read just now, or there is none.
    pub read_at: Option<Instant>,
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
        let Some(earlier) = earlier.filter(|marker| marker.is_armed(now)) else {
            let confirmed = wait == Span::ZERO && side.is_none();
            return Self { first: now, last: now, rewound: None, read_at, side, settled: false, confirmed };
        };
        let settled = side.is_none() || earlier.settled;
        if read_at.is_some() && read_at == earlier.read_at {
            return Self { side, ..earlier.clone() };
        }
        // The step itself is never counted, in either direction, but the time that passes after it is.
        let rewound = (now < earlier.first).then(|| earlier.rewound.map_or(now, |at| at.min(now)));
        let elapsed = now - rewound.unwrap_or(earlier.first);
        let settled = settled || side == earlier.side || elapsed >= OUTLASTS_A_RACE;
        Self {
            first: earlier.first,
            last: earlier.last.max(now),
            rewound,
            read_at,
            settled: settled && side.is_some(),
            side,
            confirmed: earlier.confirmed || (settled && elapsed >= wait),
        }
    }
}
