//! What comes to light while a check's SQL is composed and run, and bears on whether finding nothing
//! can be believed.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use crate::model::facts::BlindSpot;
use crate::model::pack::kinds::Test;
use crate::model::pack::{Check, bundled_twin};
use crate::model::verdict::{Status, Verdict};
use crate::sql::time_reads::TimeReads;

const UNREADABLE: &str = "a value could not be read as a time, and counted as NULL";

/// A view can have a string in double quotes on every line.
const MOST_DOUBTS: usize = 5;

#[derive(Default)]
pub struct Caveats {
    blind_spots: RefCell<Vec<BlindSpot>>,
    /// What may be as it was meant, and so leaves a pass standing, but not without a word.
    doubts: RefCell<BTreeSet<String>>,
    /// Of all the check's queries together.
    times: RefCell<TimeReads>,
    has_met_unreadable_time: Cell<bool>,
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

    pub fn add_time_reads(&self, times: &TimeReads) {
        self.times.borrow_mut().add(times);
    }

    pub fn add_unreadable_time(&self) {
        self.has_met_unreadable_time.set(true);
    }

    pub fn is_empty(&self) -> bool {
        self.blind_spots.borrow().is_empty()
            && self.doubts.borrow().is_empty()
            && !self.has_met_unreadable_time.get()
    }

    /// Turns a pass into `blind`, or adds to the message.
    pub fn apply(&self, check: &Check, verdict: &mut Verdict) {
        if !verdict.status.is_judged() {
            return;
        }
        if self.has_met_unreadable_time.get() {
            if self.expects_unreadable_times(check) {
                self.add_doubt(UNREADABLE.into());
            } else {
                let message = format!("{UNREADABLE}: `canary_epoch(x) IS NULL` finds it");
                self.add(BlindSpot::new("unreadable_timestamp", message));
            }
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

    /// The bundled checks each decide what an unreadable time counts as, and one that is left out of
    /// `fresh` can't be what makes the table fresh.
    fn expects_unreadable_times(&self, check: &Check) -> bool {
        self.times.borrow().are_all_tested()
            || check.as_rule().is_some_and(|rule| matches!(rule.test, Test::Fresh { .. }))
            || bundled_twin(check).is_some()
    }
}
