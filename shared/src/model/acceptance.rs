//! Violations that are known, and so no longer count. They are known by their whole keys, never by a
//! digest or by evidence that was cut, so one key can't stand for another.

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::base::key_encoding::{pack, put_bytes, put_number, take_bytes, take_number, unpack};
use crate::base::time::Instant;
use crate::base::value::{exact_digits, from_hex, hex};
use crate::base::{Error, Result, Value};

/// The keys that one call accepted.
#[derive(Clone)]
pub struct Acceptance {
    pub why: String,
    pub accepted_at: Instant,
    pub until: Option<Instant>,
    pub keys: CountedKeys,
}

/// Packed keys, each with the number of violations that it had. These bytes are stored.
#[derive(Clone, Default)]
pub struct CountedKeys(pub Vec<u8>);

/// One key of a baseline, which is kept outside the database.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BaselineKey {
    /// As [`key_to_json`] writes it.
    pub key: Json,
    pub count: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Instant>,
}

pub fn has_expired(until: Option<Instant>, now: Instant) -> bool {
    until.is_some_and(|until| until <= now)
}

impl CountedKeys {
    pub fn push(&mut self, key: &[u8], count: u64) {
        put_bytes(key, &mut self.0);
        put_number(count, &mut self.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], u64)> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            if rest.is_empty() {
                return None;
            }
            Some((take_bytes(&mut rest), take_number(&mut rest)))
        })
    }

    pub fn retain(&mut self, is_kept: &mut dyn FnMut(&[u8]) -> bool) {
        for (key, count) in std::mem::take(self).iter() {
            if is_kept(key) {
                self.push(key, count);
            }
        }
    }
}

pub fn pack_key(key: &[Value], out: &mut Vec<u8>) {
    for value in key {
        pack(value.clone(), out);
    }
}

/// A list with each value of the key. One that JSON has no exact form for is an object that names its type.
pub fn key_to_json(packed: &[u8]) -> Json {
    let part = |value: Value| match value {
        Value::Blob(bytes) => json!({ "bytes": hex(&bytes) }),
        // Postgres has no NUL in JSON.
        Value::Text(text) if text.contains('\0') => json!({ "text": hex(text.as_bytes()) }),
        Value::Decimal(word) if word.ends_with(char::is_alphabetic) => json!({ "number": word }),
        other => other.to_json(),
    };
    unpack(packed).map(part).collect()
}

/// The values of what [`key_to_json`] writes. A key of one value needs no list.
pub fn key_from_json(key: &Json) -> Result<Vec<Value>> {
    match key {
        Json::Array(parts) => parts.iter().map(part_from_json).collect(),
        only => Ok(vec![part_from_json(only)?]),
    }
}

fn part_from_json(part: &Json) -> Result<Value> {
    let typed = part.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.iter().next());
    let value = match (part, typed.map(|(name, text)| (name.as_str(), text.as_str()))) {
        (Json::Number(number), _) => {
            exact_digits(number.as_str()).map(|digits| Value::Decimal(digits.into()))
        }
        (_, Some(("bytes", Some(digits)))) => from_hex(digits).map(Value::Blob),
        (_, Some(("text", Some(digits)))) => from_hex(digits).map(|bytes| Value::from_text_bytes(&bytes)),
        (_, Some(("number", Some(word)))) => Some(Value::Decimal(word.into())),
        _ => Some(Value::from_json(part)?),
    };
    value.map(Value::canonical).ok_or_else(|| Error::input(format!("{part} can't be a value of a key")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_comes_back_from_its_json_and_no_two_have_the_same() {
        let values = [
            Value::Null,
            Value::Int(1),
            Value::Int(i64::MIN),
            Value::Real(0.1),
            Value::Real(1e300),
            Value::Real(f64::NEG_INFINITY),
            Value::Real(f64::NAN),
            Value::Decimal("12345678901234567890123.5".into()),
            "1".into(),
            "NaN".into(),
            "\\x00".into(),
            "\0".into(),
            r#"{"bytes":"00"}"#.into(),
            "x".repeat(5000).into(),
            Value::Blob(vec![0]),
        ];
        let mut texts = std::collections::BTreeSet::new();
        for value in values {
            let mut packed = Vec::new();
            pack_key(&[value], &mut packed);
            let text = key_to_json(&packed).to_string();
            let mut again = Vec::new();
            pack_key(&key_from_json(&text.parse().unwrap()).unwrap(), &mut again);
            assert_eq!(again, packed, "{text}");
            assert!(texts.insert(text));
        }
    }
}
