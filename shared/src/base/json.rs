//! Reading users' JSON strictly, with errors that name the place.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::base::limits::{JSON_DEPTH, Limit, deeply};
use crate::base::{Error, Result};

pub fn strip_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// Reads a JSON object that a user passed as `what`.
pub fn read<'a, T: Deserialize<'a>>(text: &'a str, what: &str, size: &Limit) -> Result<T> {
    // serde would also fill a struct from a list, by position.
    if !strip_bom(text).trim_start().starts_with('{') {
        return Err(Error::input(format!("{what}: expected a JSON object")));
    }
    read_any(text, what, size)
}

pub fn read_any<'a, T: Deserialize<'a>>(text: &'a str, what: &str, size: &Limit) -> Result<T> {
    size.check(text.len(), what)?;
    let text = strip_bom(text);
    JSON_DEPTH.check(depth(text), what)?;
    let mut reader = serde_json::Deserializer::from_str(text);
    reader.disable_recursion_limit();
    let value =
        deeply(|| serde_path_to_error::deserialize(&mut reader)).map_err(|error| placed(what, &error))?;
    reader.end().map_err(|error| Error::input(format!("{what}: {error}")))?;
    Ok(value)
}

/// For JSON that may be deep, and that no user needs an error about.
pub fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> serde_json::Result<T> {
    deeply(|| serde_json::from_str(text))
}

pub fn placed<E: fmt::Display>(what: &str, error: &serde_path_to_error::Error<E>) -> Error {
    let cause = Error::input(error.inner().to_string().trim_end());
    match error.path().to_string().trim_end_matches('?').trim_end_matches('.') {
        "" => cause.at(what),
        path => cause.at(format_args!("{what}, at {path}")),
    }
}

/// For our own types, which have no map keys but strings and so always serialize.
pub fn write(value: &impl Serialize) -> String {
    deeply(|| serde_json::to_string(value)).expect("canary's own types serialize")
}

/// The deepest nesting, measured without recursion so that it can guard a recursive parser.
fn depth(text: &str) -> usize {
    let (mut depth, mut deepest, mut in_string) = (0_usize, 0, false);
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' if in_string => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => {
                depth += 1;
                deepest = deepest.max(depth);
            }
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    deepest
}

/// A map that refuses a repeated key instead of keeping only the last.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Map<T>(pub BTreeMap<String, T>);

impl<T> Map<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<T> Default for Map<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Deref for Map<T> {
    type Target = BTreeMap<String, T>;
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> DerefMut for Map<T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Map<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        struct Entries<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Entries<T> {
            type Value = Map<T>;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }
            fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> std::result::Result<Map<T>, A::Error> {
                let mut map = Map::default();
                while let Some(key) = access.next_key::<String>()? {
                    if map.contains_key(&key) {
                        return Err(de::Error::custom(format!("duplicate key {key:?}")));
                    }
                    map.insert(key, access.next_value()?);
                }
                Ok(map)
            }
        }
        deserializer.deserialize_map(Entries(PhantomData))
    }
}

/// Any JSON, in which no object repeats a key.
pub struct Strict(pub serde_json::Value);

impl<'de> Deserialize<'de> for Strict {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        use serde_json::Value;
        struct Any;
        impl<'de> Visitor<'de> for Any {
            type Value = Value;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("JSON")
            }
            fn visit_unit<E>(self) -> std::result::Result<Value, E> {
                Ok(Value::Null)
            }
            fn visit_bool<E>(self, value: bool) -> std::result::Result<Value, E> {
                Ok(value.into())
            }
            fn visit_u64<E>(self, value: u64) -> std::result::Result<Value, E> {
                Ok(value.into())
            }
            fn visit_i64<E>(self, value: i64) -> std::result::Result<Value, E> {
                Ok(value.into())
            }
            fn visit_str<E: de::Error>(self, value: &str) -> std::result::Result<Value, E> {
                if value.contains('\0') { Err(E::custom("a NUL character")) } else { Ok(value.into()) }
            }
            fn visit_seq<A: de::SeqAccess<'de>>(self, mut access: A) -> std::result::Result<Value, A::Error> {
                std::iter::from_fn(|| {
                    access.next_element().map(|next| next.map(|Strict(value)| value)).transpose()
                })
                .collect()
            }
            /// A number with a fraction arrives as a map too, which `Value` knows how to read.
            fn visit_map<A: MapAccess<'de>>(self, access: A) -> std::result::Result<Value, A::Error> {
                let Map(entries) = Map::<Strict>::deserialize(de::value::MapAccessDeserializer::new(access))?;
                let object: Value = entries.into_iter().map(|(key, Strict(value))| (key, value)).collect();
                let is_number = object
                    .as_object()
                    .is_some_and(|fields| fields.keys().any(|key| key.starts_with("$serde_json")));
                if is_number { serde_json::from_value(object).map_err(de::Error::custom) } else { Ok(object) }
            }
        }
        deserializer.deserialize_any(Any).map(Self)
    }
}
