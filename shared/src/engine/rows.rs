//! Decodes a result row into a struct, by the names of its columns.
//!
//! A missing column, or a value of another type than its field's, is an error. A field can be:
//!
//! | Field | Column |
//! |---|---|
//! | `bool` | A boolean, or SQLite's 0 or 1 |
//! | An integer, `f64` or `String` | One of that kind, that fits |
//! | An enum without fields | Text that names a variant |
//! | A list, a map or a struct | JSON |
//! | [`Value`] | Anything |
//! | `Option` of one of these | That, or NULL |
//!
//! A row of one column can also be decoded straight into any of these but a struct.

use std::fmt;

use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

use super::{Row, Sink};
use crate::base::{Error, Kind, Result, Value, json};

pub fn decode<T: DeserializeOwned>(names: &[String], row: &dyn Row) -> Result<T> {
    T::deserialize(RowReader { names, row, next: 0 }).map_err(Misfit::into_error)
}

/// Under SQLite's `PRAGMA full_column_names` a name has its table's in front. None of ours has a dot.
pub fn without_tables(mut names: Vec<String>) -> Vec<String> {
    for name in &mut names {
        if let Some(dot) = name.rfind('.') {
            name.drain(..=dot);
        }
    }
    names
}

/// A sink that hands each row on as a `T`.
pub struct Decoded<'a, T> {
    names: Vec<String>,
    receive: &'a mut dyn FnMut(T) -> Result<()>,
}

impl<'a, T> Decoded<'a, T> {
    pub fn new(receive: &'a mut dyn FnMut(T) -> Result<()>) -> Self {
        Self { names: Vec::new(), receive }
    }
}

impl<T: DeserializeOwned> Sink for Decoded<'_, T> {
    fn columns(&mut self, names: Vec<String>) -> Result<()> {
        self.names = without_tables(names);
        Ok(())
    }

    fn row(&mut self, row: &dyn Row) -> Result<()> {
        (self.receive)(decode(&self.names, row)?)
    }
}

/// Why a row could not be decoded. It never quotes a value, which may be private.
#[derive(Debug)]
enum Misfit {
    Shape(String),
    Engine(Error),
}

impl Misfit {
    fn in_column(self, name: &str) -> Self {
        match self {
            Self::Shape(problem) => Self::Shape(format!("in the column {name}, {problem}")),
            engine => engine,
        }
    }

    fn into_error(self) -> Error {
        match self {
            Self::Shape(problem) => Error::new(Kind::BadResult, format!("a row can't be read: {problem}")),
            Self::Engine(error) => error,
        }
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shape(problem) => f.write_str(problem),
            Self::Engine(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Misfit {}

impl de::Error for Misfit {
    fn custom<T: fmt::Display>(problem: T) -> Self {
        Self::Shape(problem.to_string())
    }

    fn invalid_type(found: de::Unexpected, expected: &dyn de::Expected) -> Self {
        let found = match found {
            de::Unexpected::Unit => "NULL",
            de::Unexpected::Bool(_) => "a boolean",
            de::Unexpected::Signed(_) | de::Unexpected::Unsigned(_) => "an integer",
            de::Unexpected::Float(_) => "a real number",
            de::Unexpected::Str(_) => "text",
            de::Unexpected::Bytes(_) => "bytes",
            de::Unexpected::Other(other) => other,
            _ => "another type",
        };
        Self::Shape(format!("expected {expected}, found {found}"))
    }

    fn invalid_value(_: de::Unexpected, expected: &dyn de::Expected) -> Self {
        Self::Shape(format!("expected {expected}, found a value that doesn't fit"))
    }

    fn unknown_variant(_: &str, expected: &'static [&'static str]) -> Self {
        Self::Shape(format!("expected one of {}", expected.join(", ")))
    }

    fn missing_field(name: &'static str) -> Self {
        Self::Shape(format!("it has no column {name}"))
    }
}

type Outcome<T> = std::result::Result<T, Misfit>;

struct RowReader<'a> {
    names: &'a [String],
    row: &'a dyn Row,
    next: usize,
}

impl RowReader<'_> {
    fn only_cell(&self) -> Outcome<Cell> {
        match self.row.width() {
            1 => self.row.get(0).map(Cell).map_err(Misfit::Engine),
            width => Err(Misfit::Shape(format!("expected one column, found {width}"))),
        }
    }
}

impl<'de> Deserializer<'de> for RowReader<'_> {
    type Error = Misfit;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        // serde would take a missing column for the NULL of an optional field.
        match fields.iter().find(|field| !self.names.iter().any(|name| name == *field)) {
            Some(missing) => Err(de::Error::missing_field(missing)),
            None => visitor.visit_map(self),
        }
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        self.only_cell()?.deserialize_any(visitor)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        self.only_cell()?.deserialize_bool(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        self.only_cell()?.deserialize_option(visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        self.only_cell()?.deserialize_seq(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Outcome<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        self.only_cell()?.deserialize_enum(name, variants, visitor)
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct
        tuple tuple_struct map identifier ignored_any
    }
}

impl<'de> de::MapAccess<'de> for RowReader<'_> {
    type Error = Misfit;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Outcome<Option<K::Value>> {
        self.names.get(self.next).map(|name| seed.deserialize(name.as_str().into_deserializer())).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Outcome<V::Value> {
        let column = self.next;
        self.next += 1;
        let value = self.row.get(column).map_err(Misfit::Engine)?;
        seed.deserialize(Cell(value)).map_err(|misfit| misfit.in_column(&self.names[column]))
    }
}

struct Cell(Value);

impl Cell {
    fn json<'de, V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        let Some(text) = self.0.as_str() else { return self.deserialize_any(visitor) };
        let unexpected = |_| Misfit::Shape("the JSON doesn't have the expected shape".into());
        let parsed: serde_json::Value = json::parse(text).map_err(unexpected)?;
        parsed.deserialize_any(visitor).map_err(unexpected)
    }
}

impl<'de> Deserializer<'de> for Cell {
    type Error = Misfit;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(truth) => visitor.visit_bool(truth),
            Value::Int(number) => visitor.visit_i64(number),
            Value::Real(number) => visitor.visit_f64(number),
            Value::Text(text) | Value::Json(text) => visitor.visit_string(text),
            Value::Blob(bytes) => Err(de::Error::invalid_type(de::Unexpected::Bytes(&bytes), &visitor)),
            Value::Decimal(_) => Err(de::Error::invalid_type(de::Unexpected::Other("a decimal"), &visitor)),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        match self.0 {
            Value::Int(number @ (0 | 1)) => visitor.visit_bool(number == 1),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Outcome<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        self.json(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        self.json(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        self.json(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        match self.0 {
            _ if name == Value::SERDE_NAME => visitor.visit_enum(self),
            Value::Text(text) => visitor.visit_enum(text.into_deserializer()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct
        tuple tuple_struct identifier
    }
}

/// A [`Value`] field gets the cell as it is: first the name of its variant, and then what that holds.
impl<'de> de::EnumAccess<'de> for Cell {
    type Error = Misfit;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Outcome<(V::Value, Self)> {
        let variant = match self.0 {
            Value::Null => "Null",
            Value::Bool(_) => "Bool",
            Value::Int(_) => "Int",
            Value::Real(_) => "Real",
            Value::Decimal(_) => "Decimal",
            Value::Text(_) => "Text",
            Value::Json(_) => "Json",
            Value::Blob(_) => "Blob",
        };
        seed.deserialize(variant.into_deserializer()).map(|variant| (variant, self))
    }
}

impl<'de> de::VariantAccess<'de> for Cell {
    type Error = Misfit;

    fn unit_variant(self) -> Outcome<()> {
        Ok(())
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Outcome<T::Value> {
        match self.0 {
            Value::Decimal(digits) => seed.deserialize(digits.into_deserializer()),
            Value::Blob(bytes) => seed.deserialize(bytes.into_deserializer()),
            _ => seed.deserialize(self),
        }
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Outcome<V::Value> {
        self.deserialize_any(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &'static [&'static str], visitor: V) -> Outcome<V::Value> {
        self.deserialize_any(visitor)
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(rename_all = "lowercase")]
    enum Colour {
        Red,
    }

    #[derive(Debug, PartialEq, Deserialize)]
    struct Sample {
        id: u32,
        is_set: bool,
        note: Option<String>,
        colour: Colour,
        labels: Vec<String>,
        raw: Value,
    }

    fn cells() -> Vec<(&'static str, Value)> {
        vec![
            ("raw", Value::Blob(vec![255])),
            ("unwanted", Value::Decimal("1.5".into())),
            ("labels", Value::Json(r#"["a"]"#.into())),
            ("colour", "red".into()),
            ("note", Value::Null),
            ("is_set", Value::Int(1)),
            ("id", Value::Int(7)),
        ]
    }

    fn read<T: DeserializeOwned>(cells: Vec<(&str, Value)>) -> Result<T> {
        let (names, values): (Vec<_>, Vec<_>) =
            cells.into_iter().map(|(name, value)| (name.to_owned(), value)).unzip();
        decode(&names, &values)
    }

    #[test]
    fn columns_are_matched_by_name_in_any_order() {
        let expected = Sample {
            id: 7,
            is_set: true,
            note: None,
            colour: Colour::Red,
            labels: vec!["a".into()],
            raw: Value::Blob(vec![255]),
        };
        assert_eq!(read::<Sample>(cells()).unwrap(), expected);
    }

    #[test]
    fn a_wrong_type_is_an_error_that_names_the_column_and_not_the_value() {
        let wrong: [(&str, Value); 8] = [
            ("id", "secret".into()),
            ("id", Value::Null),
            ("id", Value::Int(-1)),
            ("id", Value::Real(7.0)),
            ("is_set", Value::Int(2)),
            ("note", Value::Blob(b"secret".into())),
            ("colour", "secret".into()),
            ("labels", Value::Json(r#"{"secret": 1}"#.into())),
        ];
        for (name, value) in wrong {
            let mut cells = cells();
            cells.retain(|cell| cell.0 != name);
            cells.push((name, value));
            let error = read::<Sample>(cells).unwrap_err();
            assert_eq!(error.kind, Kind::BadResult);
            assert!(error.message.contains(&format!("in the column {name}")), "{error}");
            assert!(!error.message.contains("secret"), "{error}");
        }
    }

    #[test]
    fn a_missing_column_is_an_error_even_for_an_optional_field() {
        let mut cells = cells();
        cells.retain(|cell| cell.0 != "note");
        assert!(read::<Sample>(cells).unwrap_err().message.contains("it has no column note"));
    }

    #[test]
    fn only_a_row_of_one_column_is_a_plain_value() {
        assert_eq!(read::<Option<i64>>(vec![("n", Value::Int(3))]).unwrap(), Some(3));
        assert_eq!(
            read::<Value>(vec![("n", Value::Decimal("1.50".into()))]).unwrap(),
            Value::Decimal("1.50".into())
        );
        assert!(read::<i64>(vec![("a", Value::Int(1)), ("b", Value::Int(2))]).is_err());
    }
}
