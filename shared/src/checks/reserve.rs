//! Which violations get a marker, among those that come after the first in key order.
//!
//! A key keeps its place for as long as it is seen. The free places are drawn afresh in each cycle, so a
//! key that lasts is found in the end, however many others come and go.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::base::Value;
use crate::base::key_encoding::digest;
use crate::base::time::Instant;
use crate::model::marker::Markers;
use crate::model::pack::Severity;
use crate::model::violation::Violation;

pub struct Reserve {
    places: usize,
    earlier: Markers,
    now: Instant,
    held: BTreeMap<Rank, Violation>,
    /// Roughly the memory that `held` takes.
    weight: usize,
    has_overflowed: bool,
}

/// The lower, the stronger the claim to a place.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    severity: Reverse<Severity>,
    standing: Standing,
    lot: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Confirmed,
    Waiting,
    New,
}

impl Reserve {
    pub fn new(places: usize, earlier: Markers, now: Instant) -> Self {
        Self { places, earlier, now, held: BTreeMap::new(), weight: 0, has_overflowed: false }
    }

    /// Whether such a violation is worth offering. One that isn't counts as turned away.
    pub fn admits(&mut self, key: &[Value], severity: Severity) -> bool {
        let is_full = self.held.len() >= self.places;
        let is_too_weak = is_full
            && self.held.last_key_value().is_none_or(|(weakest, _)| self.rank(key, severity) > *weakest);
        self.has_overflowed |= is_too_weak;
        !is_too_weak
    }

    pub fn offer(&mut self, violation: Violation) {
        let rank = self.rank(&violation.key, violation.severity);
        // Of several violations with one key, the first in order speaks for all.
        if self.held.get(&rank).is_some_and(|held| held.order(&violation).is_le()) {
            return;
        }
        self.weight += violation.weight();
        if let Some(replaced) = self.held.insert(rank, violation) {
            self.weight -= replaced.weight();
        }
        if self.held.len() > self.places
            && let Some((_, weakest)) = self.held.pop_last()
        {
            self.weight -= weakest.weight();
            self.has_overflowed = true;
        }
    }

    /// In key order.
    pub fn violations(&self) -> Vec<&Violation> {
        let mut violations: Vec<_> = self.held.values().collect();
        violations.sort_by(|a, b| a.order(b));
        violations
    }

    /// Lets `amend` change each violation's evidence, in key order.
    pub fn amend_each(&mut self, amend: &mut dyn FnMut(&mut Violation)) {
        let mut violations: Vec<_> = self.held.values_mut().collect();
        violations.sort_by(|a, b| a.order(b));
        violations.into_iter().for_each(amend);
        self.weight = self.held.values().map(Violation::weight).sum();
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    /// Whether some key has got no place.
    pub fn has_overflowed(&self) -> bool {
        self.has_overflowed
    }

    fn rank(&self, key: &[Value], severity: Severity) -> Rank {
        let digest = digest(key);
        let standing = match self.earlier.get(&digest).filter(|marker| marker.is_armed(self.now)) {
            Some(marker) if marker.is_confirmed() => Standing::Confirmed,
            Some(_) => Standing::Waiting,
            None => Standing::New,
        };
        let mut hasher = DefaultHasher::new();
        (self.now.micros(), digest).hash(&mut hasher);
        Rank { severity: Reverse(severity), standing, lot: hasher.finish() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::time::TimeSpan;
    use crate::model::marker::{Marker, Sighting};
    use crate::model::pack::Severity::{Critical, Major};
    use crate::model::violation::Evidence;

    fn offered(earlier: &Markers, at: i64, found: impl IntoIterator<Item = (i64, Severity)>) -> Reserve {
        let mut reserve = Reserve::new(2, earlier.clone(), Instant::EPOCH + TimeSpan::seconds(at));
        for (key, severity) in found {
            let key = vec![Value::Int(key)];
            let evidence = Evidence::Object(serde_json::Map::new());
            if reserve.admits(&key, severity) {
                reserve.offer(Violation { key, severity, reason: None, evidence });
            }
        }
        reserve
    }

    fn keys(reserve: &Reserve) -> Vec<i64> {
        reserve.violations().iter().map(|violation| violation.key[0].as_int().unwrap()).collect()
    }

    #[test]
    fn places_go_to_the_most_severe_and_then_to_keys_that_have_a_marker() {
        let now = Instant::EPOCH;
        let sighting = Sighting { now, wall_clock: now, readings: None, side: None };
        let marker = Marker::after(None, sighting, TimeSpan::seconds(60));
        let earlier = Markers::from([(digest(&[Value::Int(7)]), marker)]);
        let reserve =
            offered(&earlier, 1, (0..100).map(|key| (key, if key == 90 { Critical } else { Major })));
        assert_eq!(keys(&reserve), [7, 90]);
        assert!(reserve.has_overflowed());
    }

    #[test]
    fn every_key_is_drawn_in_some_cycle() {
        let draw = |at| keys(&offered(&Markers::new(), at, (0..10).map(|key| (key, Major))));
        let drawn: std::collections::BTreeSet<_> = (0..100).flat_map(draw).collect();
        assert_eq!(drawn.len(), 10);
    }

    #[test]
    fn violations_of_one_key_take_one_place() {
        let reserve = offered(&Markers::new(), 0, [1, 2, 1, 2, 1].map(|key| (key, Major)));
        assert_eq!(keys(&reserve), [1, 2]);
        assert!(!reserve.has_overflowed());
    }
}
