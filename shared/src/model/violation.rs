//! One violation of a check, with its evidence.

use std::cmp::Ordering;
use std::rc::Rc;

use serde::{Serialize, Serializer};
use serde_json::{Value as Json, json};

use super::pack::Severity;
use crate::base::Value;
use crate::base::key_encoding::digest;
use crate::base::value::order_keys;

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
    pub fn order(&self, other: &Self) -> Ordering {
        let evidence = || {
            self.evidence.values().zip(other.evidence.values()).map(|(a, b)| a.order(b)).find(|o| o.is_ne())
        };
        order_keys(&self.key, &other.key)
            .then_with(|| self.reason.cmp(&other.reason))
            .then_with(|| evidence().unwrap_or(Ordering::Equal))
    }

    pub fn weight(&self) -> usize {
        size_of::<Self>() + self.key.iter().chain(self.evidence.values()).map(Value::weight).sum::<usize>()
    }
}
