//! Counts violations exactly, while keeping only the first few in key order.

use std::cmp::Ordering;
use std::rc::Rc;

use serde::{Serialize, Serializer};
use serde_json::{Value as Json, json};

use crate::limits::FINDINGS;
use crate::pack::Severity;
use crate::packed::digest;
use crate::value::order_keys;
use crate::{Result, Value};

#[derive(Clone, Serialize)]
pub struct Violation {
    /// Canonical values.
    #[serde(serialize_with = "key")]
    pub key: Vec<Value>,
    pub severity: Severity,
    pub reason: Option<String>,
    pub evidence: Evidence,
}

/// It becomes JSON only if it is shown.
#[derive(Clone)]
pub enum Evidence {
    /// `side` is a digest of the column `canary_side`.
    Row {
        names: Rc<[String]>,
        values: Vec<Value>,
        side: Option<String>,
    },
    Object(serde_json::Map<String, Json>),
    Sides {
        names: Rc<[String]>,
        left: Option<Vec<Value>>,
        right: Option<Vec<Value>>,
    },
}

fn key<S: Serializer>(key: &[Value], serializer: S) -> std::result::Result<S::Ok, S::Error> {
    serializer.collect_seq(key.iter().map(Value::evidence))
}

impl Evidence {
    fn values(&self) -> impl Iterator<Item = &Value> {
        let parts = match self {
            Self::Row { values, .. } => [Some(values), None],
            Self::Object(_) => [None, None],
            Self::Sides { left, right, .. } => [left.as_ref(), right.as_ref()],
        };
        parts.into_iter().flatten().flatten()
    }
}

impl Serialize for Evidence {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let object = |names: &[String], values: &Vec<Value>| -> Json {
            names.iter().cloned().zip(values.iter().map(Value::evidence)).collect()
        };
        match self {
            Self::Object(fields) => fields.serialize(serializer),
            Self::Row { names, values, .. } => object(names, values).serialize(serializer),
            Self::Sides { names, left, right } => {
                let [left, right] =
                    [left, right].map(|side| side.as_ref().map(|values| object(names, values)));
                json!({ "left": left, "right": right }).serialize(serializer)
            }
        }
    }
}

/// Which parts of a check read a fact from outside the snapshot.
#[derive(Clone, Copy)]
pub enum Race {
    Left,
    Right,
    Whole,
}

impl Violation {
    /// A digest of what the database contributed to this violation.
    pub fn side(&self, race: Race) -> String {
        match (&self.evidence, race) {
            (Evidence::Row { side: Some(side), .. }, _) => side.clone(),
            (Evidence::Sides { left: own, .. }, Race::Right)
            | (Evidence::Sides { right: own, .. }, Race::Left) => {
                own.as_ref().map(digest).unwrap_or_default()
            }
            (evidence, _) => digest(evidence.values()),
        }
    }

    /// Rows with one key are ordered by their evidence, so that both engines show the same sample.
    fn order(&self, other: &Self) -> Ordering {
        let evidence = || {
            self.evidence.values().zip(other.evidence.values()).map(|(a, b)| a.order(b)).find(|o| o.is_ne())
        };
        order_keys(&self.key, &other.key)
            .then_with(|| self.reason.cmp(&other.reason))
            .then_with(|| evidence().unwrap_or(Ordering::Equal))
    }

    fn weight(&self) -> usize {
        size_of::<Self>() + self.key.iter().chain(self.evidence.values()).map(Value::weight).sum::<usize>()
    }
}

/// The most severe violation, and among those the first in key order.
pub struct Worst {
    pub severity: Severity,
    pub reason: Option<String>,
    key: Vec<Value>,
}

pub struct Tally {
    pub count: u64,
    pub worst: Option<Worst>,
    /// Sorted and trimmed once [`Self::finish`] has run.
    pub kept: Vec<Violation>,
    keep: usize,
    /// Whether `kept[keep - 1]` is a bound past which nothing can be among the first.
    full: bool,
    weight: usize,
}

impl Tally {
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

    pub fn finish(&mut self) {
        self.kept.sort_by(Violation::order);
        self.kept.truncate(self.keep);
        self.full = self.kept.len() == self.keep;
        self.weight = self.kept.iter().map(Violation::weight).sum();
    }
}
