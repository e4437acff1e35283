//! What comes to light while a check's SQL is composed and run, and bears on whether finding nothing
//! can be believed.

use std::cell::RefCell;
use std::collections::BTreeSet;

use crate::base::time::OddTimes;
use crate::model::facts::BlindSpot;
use crate::model::pack::kinds::Test;
use crate::model::pack::{Check, bundled_twin};
use crate::model::verdict::{Status, Verdict};
use crate::sql::time_reads::TimeReads;

const REASON: &str = "unreadable_timestamp";
const INFINITE: &str = "canary_epoch or canary_iso gave NULL for an infinite time";
const UNREADABLE: &str = "a value could not be read as a time, and counted as NULL";

/// A view can have a string in double quotes on every line.
const MOST_DOUBTS: usize = 5;

#[derive(Default)]
pub struct Caveats {
    blind_spots: RefCell<Vec<BlindSpot>>,
    /// What may be as it was meant, and so leaves a pass standing, but not without a word.
    doubts: RefCell<BTreeSet<String>>,
}

impl Caveats {
    pub fn add(&self, spot: BlindSpot) {
        let mut spots = self.blind_spots.borrow_mut();
        if spots.iter().all(|known| known.message != spot.message) {
            spots.push(spot);
        }
    }

    pub fn add_doubt(&self, doubt: String) {
        self.doubts.borrow_mut().insert(doubt);
    }

    /// Helpers gave NULL for what was `met`. `reads` is `None` if the check [expects that](expects_odd_times).
    pub fn add_odd_times(&self, met: OddTimes, reads: Option<&TimeReads>) {
        if met.has(OddTimes::UNREADABLE) {
            if reads.is_none_or(TimeReads::are_all_tested) {
                self.add_doubt(UNREADABLE.into());
            } else {
                self.add(BlindSpot::new(REASON, format!("{UNREADABLE}: `canary_epoch(x) IS NULL` finds it")));
            }
        }
        if met.has_infinite() {
            if reads.is_some_and(|reads| reads.would_find(met)) {
                self.add(BlindSpot::new(REASON, format!("{INFINITE}: compare `canary_age(x)` instead")));
            } else {
                self.add_doubt(INFINITE.into());
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.blind_spots.borrow().is_empty() && self.doubts.borrow().is_empty()
    }

    /// Turns a pass into `blind`, or adds to the message.
    pub fn apply(&self, verdict: &mut Verdict) {
        if !verdict.status.is_judged() {
            return;
        }
        if let Some(spot) = BlindSpot::combine(self.blind_spots.take()) {
            spot.spoil(verdict);
        }
        if verdict.status == Status::Pass {
            for doubt in self.doubts.take().iter().take(MOST_DOUBTS) {
                verdict.note(doubt);
            }
        }
    }
}

/// The bundled checks each decide what an unreadable time counts as, and one that is left out of
/// `fresh` can't be what makes the table fresh.
pub fn expects_odd_times(check: &Check) -> bool {
    check.as_rule().is_some_and(|rule| matches!(rule.test, Test::Fresh { .. }))
        || bundled_twin(check).is_some()
}
