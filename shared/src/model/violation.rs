//! One violation of a check, with its evidence.

use std::cmp::Ordering;
use std::rc::Rc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value as Json};

use super::pack::Severity;
use crate::base::Value;
use crate::base::key_encoding::digest;
use crate::base::limits::EVIDENCE_BYTES;
use crate::base::value::order_keys;

/// Whatever the call's `sample`, a record or an alert shows no more violations than this.
pub const STORED_SAMPLE: usize = 10;

#[derive(Clone, Serialize, Deserialize)]
pub struct Violation {
    /// Canonical values. [`Value::evidence`] gives each as it is shown.
    #[serde(serialize_with = "write_key", deserialize_with = "read_key")]
    pub key: Vec<Value>,
    pub severity: Severity,
    pub reason: Option<String>,
    pub evidence: Evidence,
}

/// What a violation shows of the data. It becomes JSON only if it is shown.
#[derive(Clone)]
pub enum Evidence {
    /// A row of a query. `side` is a digest of its column `canary_side`.
    Row { names: Rc<[String]>, values: Vec<Value>, side: Option<String> },
    /// Fields that are JSON already. Evidence that is read back always has this form.
    Object(Map<String, Json>),
    /// The rows that the two sides of a coherence check have for one key.
    Sides { names: Rc<[String]>, left: Option<Vec<Value>>, right: Option<Vec<Value>> },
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

    /// For one that will not be shown. Its [`Self::side`] stays the same.
    pub fn drop_evidence(&mut self, race: Option<Race>) {
        self.evidence = match race {
            Some(race) => {
                Evidence::Row { names: Rc::default(), values: Vec::new(), side: Some(self.side(race)) }
            }
            None => Evidence::Object(Map::new()),
        };
    }

    /// Rows with one key are ordered by their evidence, so that both engines show the same sample.
    pub fn order(&self, other: &Self) -> Ordering {
        order_keys(&self.key, &other.key)
            .then_with(|| self.reason.cmp(&other.reason))
            .then_with(|| self.evidence.order(&other.evidence))
    }

    /// Roughly the memory that the violation takes.
    pub fn weight(&self) -> usize {
        let values = self.key.iter().chain(self.evidence.values());
        let fields = if let Evidence::Object(fields) = &self.evidence { weight_of(fields) } else { 0 };
        let reason = self.reason.as_ref().map_or(0, String::len);
        size_of::<Self>() + values.map(Value::weight).sum::<usize>() + fields + reason
    }
}

fn weight_of(fields: &Map<String, Json>) -> usize {
    fn of_json(json: &Json) -> usize {
        let inside = match json {
            Json::String(text) => text.len(),
            Json::Array(elements) => elements.iter().map(of_json).sum(),
            Json::Object(fields) => weight_of(fields),
            _ => 0,
        };
        2 * size_of::<Json>() + inside
    }
    fields.iter().map(|(name, json)| name.len() + of_json(json)).sum()
}

impl Evidence {
    /// The evidence as it is shown.
    pub fn to_json(&self) -> Json {
        match self {
            Self::Object(fields) => Json::Object(fields.clone()),
            Self::Row { names, values, .. } => object(names, values),
            Self::Sides { names, left, right } => {
                let side = |values: &Option<Vec<Value>>| match values {
                    Some(values) => object(names, values),
                    None => Json::Null,
                };
                Json::from_iter([("left", side(left)), ("right", side(right))])
            }
        }
    }

    fn values(&self) -> impl Iterator<Item = &Value> {
        let parts = match self {
            Self::Row { values, .. } => [Some(values), None],
            Self::Object(_) => [None, None],
            Self::Sides { left, right, .. } => [left.as_ref(), right.as_ref()],
        };
        parts.into_iter().flatten().flatten()
    }

    fn order(&self, other: &Self) -> Ordering {
        for (own, other) in self.values().zip(other.values()) {
            let order = own.order(other);
            if order.is_ne() {
                return order;
            }
        }
        Ordering::Equal
    }
}

fn object(names: &[String], values: &[Value]) -> Json {
    names.iter().cloned().zip(values.iter().map(Value::evidence)).collect()
}

impl Serialize for Evidence {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Object(fields) => fields.serialize(serializer),
            _ => self.to_json().serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Evidence {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Map::deserialize(deserializer).map(Self::Object)
    }
}

fn write_key<S: Serializer>(key: &[Value], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(key.iter().map(Value::evidence))
}

fn read_key<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Value>, D::Error> {
    Ok(Vec::<Json>::deserialize(deserializer)?.into_iter().map(shown_as).collect())
}

/// A value whose evidence is `json`.
fn shown_as(json: Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(truth) => Value::Bool(truth),
        Json::Number(number) => {
            number.as_i64().map_or_else(|| Value::Decimal(number.to_string()), Value::Int)
        }
        Json::String(text) => match text.strip_suffix("...[cut]") {
            // The widest character stands for what was cut off, so that it is cut at the same place.
            Some(kept) if text.len() > EVIDENCE_BYTES => Value::Text(format!("{kept}{}", char::MAX)),
            _ => Value::Text(text),
        },
        nested => Value::Json(nested.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mismatch(left: i64, right: i64) -> Violation {
        let evidence = Evidence::Sides {
            names: ["n".to_string()].into(),
            left: Some(vec![left.into()]),
            right: Some(vec![right.into()]),
        };
        Violation { key: vec![Value::Int(1)], severity: Severity::Major, reason: None, evidence }
    }

    #[test]
    fn the_databases_side_leaves_out_the_side_that_reads_a_fact() {
        assert_eq!(mismatch(1, 2).side(Race::Right), mismatch(1, 3).side(Race::Right));
        assert_ne!(mismatch(1, 2).side(Race::Left), mismatch(1, 3).side(Race::Left));
        assert_ne!(mismatch(1, 2).side(Race::Whole), mismatch(1, 3).side(Race::Whole));
    }

    #[test]
    fn violations_of_one_key_are_ordered_by_their_evidence() {
        assert_eq!(mismatch(1, 2).order(&mismatch(1, 10)), Ordering::Less);
        assert_eq!(mismatch(1, 2).order(&mismatch(1, 2)), Ordering::Equal);
    }

    #[test]
    fn a_key_that_was_cut_is_shown_the_same_after_it_is_read_back() {
        for padding in 0..4 {
            let long = "x".repeat(padding) + &"🐤".repeat(EVIDENCE_BYTES);
            let shown = Value::Text(long).evidence();
            assert_eq!(shown_as(shown.clone()).evidence(), shown, "with a padding of {padding}");
        }
    }
}
