//! Reading users' JSON strictly, with errors that name the place.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::base::error::near;
use crate::base::limits::{JSON_DEPTH, Limit, VALUES, deeply, need_room};
use crate::base::value::cut;
use crate::base::{Error, Result};

/// Editors on Windows put a byte order mark before a file's text.
pub fn strip_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// Reads a JSON object that a user passed as `what`.
pub fn read<'a, T: Deserialize<'a>>(text: &'a str, what: &str, size: &Limit) -> Result<T> {
    const BYTES_PER_VALUE: usize = 100;
    size.check(text.len(), what)?;
    let values = Extent::of(text).values;
    VALUES.check(values, what)?;
    need_room(values * BYTES_PER_VALUE, what)?;
    read_uncounted(text, what, size)
}

/// Like [`read`], with no limit on its values. The caller has its own, or leaves the bulk as text.
pub fn read_uncounted<'a, T: Deserialize<'a>>(text: &'a str, what: &str, size: &Limit) -> Result<T> {
    // serde would also fill a struct from a list, by position.
    if !strip_bom(text).trim_start().starts_with('{') {
        return Err(Error::input(format!("{what}: expected a JSON object")));
    }
    read_any(text, what, size)
}

/// Like [`read_uncounted`], for JSON of any type.
pub fn read_any<'a, T: Deserialize<'a>>(text: &'a str, what: &str, size: &Limit) -> Result<T> {
    size.check(text.len(), what)?;
    let text = strip_bom(text);
    JSON_DEPTH.check(Extent::of(text).depth, what)?;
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

/// The elements of a list, one at a time.
pub fn elements(list: &RawValue) -> impl Iterator<Item = serde_json::Result<&RawValue>> {
    let mut rest = list.get();
    std::iter::from_fn(move || {
        // The text is known to be JSON, so a bracket or a comma comes before each.
        rest = rest.trim_start().strip_prefix(['[', ','])?.trim_start();
        if rest.starts_with(']') {
            return None;
        }
        let mut values = serde_json::Deserializer::from_str(rest).into_iter();
        let element = values.next();
        rest = &rest[values.byte_offset()..];
        element
    })
}

/// An error about the document `what`, with the path of the value that is at fault.
pub fn placed(what: &str, error: &serde_path_to_error::Error<serde_json::Error>) -> Error {
    let message = error.inner().to_string();
    let cause = misspelt(&message).unwrap_or_else(|| Error::input(message.trim_end()));
    match error.path().to_string().trim_end_matches('?').trim_end_matches('.') {
        "" => cause.at(what),
        path => cause.at(format_args!("{what}, at {path}")).in_key(&cut(path)),
    }
}

/// serde lists every key or word that it expected, and tells them in no other way. If one is near
/// the unknown one, it takes the place of the list.
fn misspelt(message: &str) -> Option<Error> {
    let (complaint, expected) = message.rsplit_once("`, expected ")?;
    let unknown = complaint.strip_prefix("unknown field `").or(complaint.strip_prefix("unknown variant `"))?;
    let (list, position) = expected.rsplit_once('`')?;
    let meant = near(unknown, &mut list.split('`').skip(1).step_by(2))?;
    Some(Error::input(format!("{complaint}`{position}")).did_you_mean(meant))
}

/// For our own types, which have no map keys but strings and so always serialize.
pub fn write(value: &impl Serialize) -> String {
    deeply(|| serde_json::to_string(value)).expect("canary's own types serialize")
}

/// How much there is in a JSON text, measured without recursion so that it can guard a recursive parser.
#[derive(Default)]
pub struct Extent {
    /// The deepest nesting.
    pub depth: usize,
    /// Those inside lists and objects, of which an empty one counts as having one.
    pub values: usize,
    pub objects: usize,
}

impl Extent {
    pub fn of(text: &str) -> Self {
        let mut extent = Self::default();
        let mut depth = 0_usize;
        let mut in_string = false;
        let mut bytes = text.bytes();
        while let Some(byte) = bytes.next() {
            match byte {
                b'\\' if in_string => {
                    bytes.next();
                }
                b'"' => in_string = !in_string,
                _ if in_string => {}
                b',' => extent.values += 1,
                b'[' | b'{' => {
                    depth += 1;
                    extent.depth = extent.depth.max(depth);
                    extent.values += 1;
                    extent.objects += usize::from(byte == b'{');
                }
                b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
        extent
    }
}

/// A map that refuses a repeated key instead of keeping only the last.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Map<T>(pub BTreeMap<String, T>);

impl<T> Map<T> {
    /// It is also here so that `skip_serializing_if` can name it.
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
        deserializer.deserialize_map(MapVisitor(PhantomData))
    }
}

struct MapVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for MapVisitor<T> {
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

/// Any JSON in which no object repeats a key, and no string has a NUL.
pub struct Strict(pub Json);

impl<'de> Deserialize<'de> for Strict {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        StrictVisitor { keeps_elements: true }.deserialize(deserializer).map(Self)
    }
}

/// Like [`Strict`], but each list comes out empty: its elements are checked, and not kept.
pub struct Outline(pub Json);

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        StrictVisitor { keeps_elements: false }.deserialize(deserializer).map(Self)
    }
}

#[derive(Clone, Copy)]
struct StrictVisitor {
    keeps_elements: bool,
}

impl<'de> DeserializeSeed<'de> for StrictVisitor {
    type Value = Json;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> std::result::Result<Json, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for StrictVisitor {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> std::result::Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, value: bool) -> std::result::Result<Json, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> std::result::Result<Json, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> std::result::Result<Json, E> {
        Ok(value.into())
    }

    fn visit_str<E: de::Error>(self, value: &str) -> std::result::Result<Json, E> {
        if value.contains('\0') { Err(E::custom("a NUL character")) } else { Ok(value.into()) }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> std::result::Result<Json, A::Error> {
        let mut elements = Vec::new();
        while let Some(element) = access.next_element_seed(self)? {
            if self.keeps_elements {
                elements.push(element);
            }
        }
        Ok(Json::Array(elements))
    }

    /// A number with a fraction arrives as a map too, under a key of serde_json's own.
    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> std::result::Result<Json, A::Error> {
        let mut members = BTreeMap::new();
        while let Some(key) = access.next_key::<String>()? {
            if members.contains_key(&key) {
                return Err(de::Error::custom(format!("duplicate key {key:?}")));
            }
            members.insert(key, access.next_value_seed(self)?);
        }
        let is_number = members.keys().any(|key| key.starts_with("$serde_json"));
        let object: Json = members.into_iter().collect();
        if is_number { serde_json::from_value(object).map_err(de::Error::custom) } else { Ok(object) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Kind;
    use crate::base::limits::{NAME, OPTIONS};

    fn strictly(text: &str) -> Result<Json> {
        read(text, "options", &OPTIONS).map(|Strict(json)| json)
    }

    #[test]
    fn numbers_keep_their_digits_and_a_byte_order_mark_is_skipped() {
        let text = r#"{"a":[1.50,-2,12345678901234567890123,null,true]}"#;
        assert_eq!(write(&strictly(&format!("\u{feff}{text}")).unwrap()), text);
    }

    #[test]
    fn an_error_names_the_document_and_the_place() {
        let cases = [
            ("[]", "options: expected a JSON object"),
            (r#"{"a": [{"b": 1, "b": 2}]}"#, r#"options, at a[0]: duplicate key "b""#),
            (r#"{"a": "\u0000"}"#, "options, at a: a NUL character"),
            ("{} {}", "options: trailing characters"),
        ];
        for (text, start) in cases {
            let message = strictly(text).unwrap_err().message;
            assert!(message.starts_with(start), "{message}");
        }
    }

    #[test]
    fn a_document_past_a_limit_is_refused_before_it_is_parsed() {
        let nested =
            |levels: usize| format!(r#"{{"a":{}{}}}"#, "[".repeat(levels - 1), "]".repeat(levels - 1));
        assert!(strictly(&nested(JSON_DEPTH.max)).is_ok());
        assert_eq!(strictly(&nested(JSON_DEPTH.max + 1)).unwrap_err().kind, Kind::Limit);
        assert_eq!(
            read_any::<Json>(&"x".repeat(NAME.max + 1), "a name", &NAME).unwrap_err().kind,
            Kind::Limit
        );
    }

    #[test]
    fn a_list_gives_each_element_as_it_was_written() {
        let of = |text| elements(parse(text).unwrap()).map(|json| json.unwrap().get()).collect::<Vec<_>>();
        assert_eq!(
            of(r#"[ 1,[2, 3] , "],",{"a": []},null]"#),
            ["1", "[2, 3]", r#""],""#, r#"{"a": []}"#, "null"]
        );
        assert_eq!(of("[ ]"), [""; 0]);
    }

    #[test]
    fn brackets_in_a_string_are_no_nesting() {
        assert_eq!(Extent::of(r#"[{"a\"[[": "\\"}, []]"#).depth, 2);
    }
}
