//! Counts violations exactly, while keeping only the first few in key order.

use std::cmp::Ordering;

use crate::base::limits::FINDINGS;
use crate::base::value::order_keys;
use crate::base::{Result, Value};
use crate::model::pack::Severity;
use crate::model::verdict::{Status, Verdict};
pub use crate::model::violation::{Evidence, Race, Violation};

/// The most severe violation, and among those the first in key order.
pub struct Worst {
    pub severity: Severity,
    pub reason: Option<String>,
    key: Vec<Value>,
}

pub struct ViolationCollector {
    pub count: u64,
    pub worst: Option<Worst>,
    /// Sorted and trimmed once [`Self::finish`] has run.
    pub kept: Vec<Violation>,
    keep: usize,
    /// Whether `kept[keep - 1]` is a bound past which nothing can be among the first.
    full: bool,
    weight: usize,
}

impl ViolationCollector {
    pub fn keeping(keep: usize) -> Self {
        Self { count: 0, worst: None, kept: Vec::new(), keep: keep.max(1), full: false, weight: 0 }
    }

    pub fn keep(&self) -> usize {
        self.keep
    }

    /// Counts one violation. Its evidence is read only if it may be kept.
    pub fn add(
        &mut self,
        key: &[Value],
        severity: Severity,
        reason: Option<&str>,
        evidence: impl FnOnce() -> Result<Evidence>,
    ) -> Result<()> {
        self.count += 1;
        let wanted = !self.full || order_keys(key, &self.kept[self.keep - 1].key).is_le();
        let is_worse = |worst: &Worst| match severity.cmp(&worst.severity) {
            Ordering::Equal if reason.is_none() && worst.reason.is_none() => false,
            Ordering::Equal => order_keys(key, &worst.key).then(reason.cmp(&worst.reason.as_deref())).is_lt(),
            order => order.is_gt(),
        };
        if self.worst.as_ref().is_none_or(is_worse) {
            self.worst = Some(Worst { severity, reason: reason.map(String::from), key: key.into() });
        }
        if wanted {
            let violation = Violation {
                key: key.into(),
                severity,
                reason: reason.map(String::from),
                evidence: evidence()?,
            };
            self.weight += violation.weight();
            FINDINGS.check(self.weight, "the memory for these violations")?;
            self.kept.push(violation);
            if self.kept.len() >= self.keep.saturating_mul(2) {
                self.finish();
            }
        }
        Ok(())
    }

    /// Gives the verdict what has been found, with at most `sample` violations to show.
    pub fn conclude(&self, verdict: &mut Verdict, sample: usize) {
        verdict.violations = self.count;
        verdict.sample = self.kept.iter().take(sample).cloned().collect();
        (verdict.status, verdict.reason, verdict.message) = match &self.worst {
            None => (Status::Pass, None, "no violations".into()),
            Some(worst) => {
                verdict.severity = worst.severity;
                (Status::Fail, worst.reason.clone(), verdict.count())
            }
        };
    }

    pub fn finish(&mut self) {
        self.kept.sort_by(Violation::order);
        self.kept.truncate(self.keep);
        self.full = self.kept.len() == self.keep;
        self.weight = self.kept.iter().map(Violation::weight).sum();
    }
}
