//! Pack fields that have two spellings.

use std::fmt;
use std::ops::Deref;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::base::{Dialect, Error, json};

/// SQL for both engines, or a text for each.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Sql {
    Portable(String),
    Each(Each),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Each {
    sqlite: Option<String>,
    postgres: Option<String>,
}

/// A file saved on Windows must install as the same pack.
fn tidy(sql: &str) -> String {
    json::strip_bom(sql).replace("\r\n", "\n")
}

impl Sql {
    pub fn portable(sql: &str) -> Self {
        Self::Portable(tidy(sql))
    }

    pub fn on(&self, dialect: Dialect) -> crate::base::Result<&str> {
        let text = match self {
            Self::Portable(sql) => Some(sql.as_str()),
            Self::Each(each) => dialect.pick(each.sqlite.as_deref(), each.postgres.as_deref()),
        };
        text.ok_or_else(|| Error::input(format!("there is no SQL for {}", dialect.name())))
    }
}

impl<'de> Deserialize<'de> for Sql {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct EitherSpelling;
        impl<'de> Visitor<'de> for EitherSpelling {
            type Value = Sql;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("SQL text, or a table with `sqlite` and `postgres`")
            }
            fn visit_str<E: de::Error>(self, sql: &str) -> Result<Sql, E> {
                Ok(Sql::portable(sql))
            }
            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Sql, A::Error> {
                let Each { sqlite, postgres } = Each::deserialize(MapAccessDeserializer::new(map))?;
                Ok(Sql::Each(Each {
                    sqlite: sqlite.as_deref().map(tidy),
                    postgres: postgres.as_deref().map(tidy),
                }))
            }
        }
        deserializer.deserialize_any(EitherSpelling)
    }
}

/// A list of names, or a single name.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Names(pub Vec<String>);

impl Names {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Deref for Names {
    type Target = [String];
    fn deref(&self) -> &[String] {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct EitherSpelling;
        impl<'de> Visitor<'de> for EitherSpelling {
            type Value = Names;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a list of names")
            }
            fn visit_str<E: de::Error>(self, name: &str) -> Result<Names, E> {
                Ok(Names(vec![name.into()]))
            }
            fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<Names, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(seq)).map(Names)
            }
        }
        deserializer.deserialize_any(EitherSpelling)
    }
}
