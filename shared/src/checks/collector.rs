//! Counts violations exactly, while keeping only the first few in key order.

use std::cmp::Ordering;

use super::reserve::Reserve;
use super::sieve::Sieve;
use super::sorter::{SortedViolations, Sorter};
use crate::base::limits::{KEPT_VIOLATIONS, need_room};
use crate::base::spool::Spool;
use crate::base::value::order_keys;
use crate::base::{Error, Result, Value};
use crate::model::pack::Severity;
use crate::model::verdict::{Status, Verdict};
use crate::model::violation::{Evidence, Violation};

pub struct ViolationCollector {
    count: u64,
    worst: Option<Worst>,
    /// In order, and no more than `limit`, once the verdict has been concluded.
    kept: Vec<Violation>,
    limit: usize,
    /// Whether `kept[limit - 1]` is a bound past which nothing can be among the first.
    has_bound: bool,
    /// Roughly the memory that `kept` takes.
    weight: usize,
    /// It is offered all that `kept` has no room for.
    reserve: Option<Reserve>,
    /// Set if every violation is wanted, besides those that are kept.
    every: Option<Box<Sorter>>,
    /// What it takes is neither counted nor kept.
    sieve: Option<Box<Sieve>>,
}

/// The most severe violation, and among those the first in key order.
struct Worst {
    severity: Severity,
    reason: Option<String>,
    key: Vec<Value>,
}

impl Worst {
    fn gives_way_to(&self, key: &[Value], severity: Severity, reason: Option<&str>) -> bool {
        match severity.cmp(&self.severity) {
            // The verdict would be the same with either, so the keys needn't be compared.
            Ordering::Equal if reason.is_none() && self.reason.is_none() => false,
            Ordering::Equal => order_keys(key, &self.key).then(reason.cmp(&self.reason.as_deref())).is_lt(),
            order => order.is_gt(),
        }
    }
}

impl ViolationCollector {
    pub fn keeping(limit: usize) -> Self {
        Self {
            count: 0,
            worst: None,
            kept: Vec::new(),
            limit: limit.max(1),
            has_bound: false,
            weight: 0,
            reserve: None,
            every: None,
            sieve: None,
        }
    }

    /// It will also give every violation, by way of the spool.
    pub fn spooling(spool: Spool) -> Self {
        Self { every: Some(Box::new(Sorter::new(spool))), ..Self::keeping(1) }
    }

    pub fn with_reserve(self, reserve: Reserve) -> Self {
        Self { reserve: Some(reserve), ..self }
    }

    pub fn with_sieve(self, sieve: Option<Box<Sieve>>) -> Self {
        Self { sieve, ..self }
    }

    pub fn take_sieve(&mut self) -> Option<Box<Sieve>> {
        self.sieve.take()
    }

    pub fn reserve(&self) -> Option<&Reserve> {
        self.reserve.as_ref()
    }

    pub fn kept(&self) -> &[Violation] {
        &self.kept
    }

    pub fn into_every(self) -> Result<SortedViolations> {
        self.every.ok_or_else(|| Error::internal("the violations were not spooled"))?.finish()
    }

    /// Counts one violation. Its evidence is read only if it may be kept.
    pub fn add(
        &mut self,
        key: &[Value],
        severity: Severity,
        reason: Option<&str>,
        evidence: impl FnOnce() -> Result<Evidence>,
    ) -> Result<()> {
        if self.sieve.as_mut().is_some_and(|sieve| sieve.takes(key)) {
            return Ok(());
        }
        self.count += 1;
        if self.worst.as_ref().is_none_or(|worst| worst.gives_way_to(key, severity, reason)) {
            self.worst = Some(Worst { severity, reason: reason.map(String::from), key: key.into() });
        }
        let is_past_bound = self.has_bound && order_keys(key, &self.kept[self.limit - 1].key).is_gt();
        let may_be_kept =
            !is_past_bound || self.reserve.as_mut().is_some_and(|reserve| reserve.admits(key, severity));
        if !may_be_kept && self.every.is_none() {
            return Ok(());
        }
        let violation =
            Violation { key: key.into(), severity, reason: reason.map(String::from), evidence: evidence()? };
        let Some(every) = &mut self.every else { return self.keep(violation) };
        if !may_be_kept {
            return every.add(violation);
        }
        every.add(violation.clone())?;
        self.keep(violation)
    }

    /// Gives the verdict what has been found, with at most `sample` violations to show.
    pub fn conclude(&mut self, verdict: &mut Verdict, sample: usize) {
        self.trim();
        verdict.violations = self.count;
        verdict.sample = self.kept.iter().take(sample).cloned().collect();
        match &self.worst {
            None => {
                verdict.status = Status::Pass;
                verdict.reason = None;
                verdict.message = "no violations".into();
            }
            Some(worst) => {
                verdict.status = Status::Fail;
                verdict.severity = worst.severity;
                verdict.reason.clone_from(&worst.reason);
                verdict.message = verdict.count();
            }
        }
    }

    /// Once it has concluded: lets `amend` change the evidence of those that are kept, and then of the
    /// reserve's.
    pub fn amend_each(&mut self, amend: &mut dyn FnMut(&mut Violation)) {
        self.kept.iter_mut().for_each(&mut *amend);
        self.kept.shrink_to_fit();
        self.weight = self.kept.iter().map(Violation::weight).sum();
        if let Some(reserve) = &mut self.reserve {
            reserve.amend_each(amend);
        }
    }

    fn keep(&mut self, violation: Violation) -> Result<()> {
        const WHAT: &str = "the evidence of the violations that a verdict keeps";
        const STEP: usize = 4 << 20;
        let steps_before = self.whole_weight() / STEP;
        self.weight += violation.weight();
        self.kept.push(violation);
        if self.kept.len() >= self.limit.saturating_mul(2) || self.whole_weight() > KEPT_VIOLATIONS.max {
            self.trim();
        }
        let weight = self.whole_weight();
        if weight / STEP > steps_before {
            // They are copied into a verdict, and then written out.
            need_room(3 * weight + STEP, WHAT)?;
        }
        KEPT_VIOLATIONS.check(weight, WHAT).map_err(|error| error.hint("Select fewer columns."))
    }

    /// Roughly the memory that its violations take.
    pub fn whole_weight(&self) -> usize {
        self.weight + self.reserve.as_ref().map_or(0, Reserve::weight)
    }

    fn trim(&mut self) {
        self.kept.sort_by(Violation::order);
        if let Some(reserve) = &mut self.reserve {
            for violation in self.kept.drain(self.limit.min(self.kept.len())..) {
                reserve.offer(violation);
            }
        }
        self.kept.truncate(self.limit);
        self.has_bound = self.kept.len() == self.limit;
        self.weight = self.kept.iter().map(Violation::weight).sum();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(collector: &mut ViolationCollector, key: i64, severity: Severity, reason: &str) {
        let evidence = || Ok(Evidence::Object(serde_json::Map::new()));
        collector.add(&[key.into()], severity, Some(reason), evidence).unwrap();
    }

    #[test]
    fn all_are_counted_and_the_first_in_key_order_are_kept() {
        let mut collector = ViolationCollector::keeping(2);
        for key in [7, 3, 9, 5, 8, 1, 6] {
            add(&mut collector, key, Severity::Major, "why");
        }
        collector.trim();
        let keys: Vec<_> = collector.kept().iter().map(|violation| violation.key[0].clone()).collect();
        assert_eq!(keys, [Value::Int(1), Value::Int(3)]);
        assert_eq!(collector.count, 7);
    }

    #[test]
    fn the_first_of_the_most_severe_gives_the_reason_even_if_it_is_not_kept() {
        let mut collector = ViolationCollector::keeping(1);
        add(&mut collector, 1, Severity::Minor, "kept");
        add(&mut collector, 9, Severity::Critical, "later");
        add(&mut collector, 8, Severity::Critical, "first");
        assert_eq!(collector.worst.unwrap().reason.as_deref(), Some("first"));
    }
}
