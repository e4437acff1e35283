//! What one check found, before any waiting or guarding.

use super::collector::ViolationCollector;
use super::tracking::Clearing;
use crate::base::Error;
use crate::base::time::Instant;
use crate::model::acceptance::Acceptance;
use crate::model::marker::Readings;
use crate::model::verdict::Verdict;
use crate::model::violation::{Race, Violation};

pub struct Evaluation {
    pub verdict: Verdict,
    pub(super) collector: ViolationCollector,
    /// What kept the check from being judged.
    pub error: Option<Error>,
    /// Set if a violation may be a race with a fact.
    pub race: Option<Race>,
    /// When the outside facts that carry a time were observed.
    pub read_at: Option<Readings>,
    /// The real time at which the check had been judged.
    pub(super) wall_clock: Instant,
    /// What a cycle should store as the check's memory.
    pub memory: Option<String>,
    /// What a cycle should store as its acceptances, if some have ended.
    pub acceptances: Option<Vec<Acceptance>>,
    /// What a cycle should do with the notes of a tracked check.
    pub clearing: Option<Clearing>,
}

impl Evaluation {
    /// It will keep the first `keep` violations.
    pub(super) fn new(verdict: Verdict, keep: usize) -> Self {
        let collector = ViolationCollector::keeping(keep);
        Self {
            verdict,
            collector,
            error: None,
            race: None,
            read_at: None,
            wall_clock: Instant::now(),
            memory: None,
            acceptances: None,
            clearing: None,
        }
    }

    /// The first violations, in key order.
    pub fn violations(&self) -> &[Violation] {
        self.collector.kept()
    }

    /// Roughly the memory that its violations take, with those that the verdict shows.
    pub(super) fn weight(&self) -> usize {
        self.collector.whole_weight() + self.verdict.sample.iter().map(Violation::weight).sum::<usize>()
    }

    /// Gives the verdict what has been collected, with at most `sample` violations to show.
    pub(super) fn conclude(&mut self, sample: usize) {
        self.collector.conclude(&mut self.verdict, sample);
    }

    /// For the time of an earlier attempt.
    pub(super) fn add_duration(&mut self, milliseconds: f64) {
        self.verdict.duration_ms = ((self.verdict.duration_ms + milliseconds) * 1000.0).round() / 1000.0;
    }

    /// Drops all that was found before the error.
    pub(super) fn abandon(&mut self, error: Error) {
        self.verdict.broke(&error);
        self.collector = ViolationCollector::keeping(0);
        self.memory = None;
        self.acceptances = None;
        self.clearing = None;
        self.error = Some(error);
    }
}
