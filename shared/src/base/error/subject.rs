//! What an error is about, so that nobody has to look for it in the message.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    Check(String),
    Pack(String),
    Fact(String),
    Relation(String),
    Column(String),
    Function(String),
    Schema(String),
    Database(String),
    /// The path of a key in a pack or in options, such as `check[0].query`.
    Key(String),
}

impl Subject {
    /// Reads what `to_string` writes. `None` for a subject that only a newer canary has.
    pub fn parse(text: &str) -> Option<Self> {
        let (sort, name) = text.split_once(':')?;
        let name = name.to_owned();
        match sort {
            "check" => Some(Self::Check(name)),
            "pack" => Some(Self::Pack(name)),
            "fact" => Some(Self::Fact(name)),
            "relation" => Some(Self::Relation(name)),
            "column" => Some(Self::Column(name)),
            "function" => Some(Self::Function(name)),
            "schema" => Some(Self::Schema(name)),
            "database" => Some(Self::Database(name)),
            "key" => Some(Self::Key(name)),
            _ => None,
        }
    }
}

/// The stable form in which an extension tells its client the subject, such as `fact:stock`.
impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Check(name) => write!(f, "check:{name}"),
            Self::Pack(name) => write!(f, "pack:{name}"),
            Self::Fact(name) => write!(f, "fact:{name}"),
            Self::Relation(name) => write!(f, "relation:{name}"),
            Self::Column(name) => write!(f, "column:{name}"),
            Self::Function(name) => write!(f, "function:{name}"),
            Self::Schema(name) => write!(f, "schema:{name}"),
            Self::Database(name) => write!(f, "database:{name}"),
            Self::Key(path) => write!(f, "key:{path}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Subject::{self, *};

    #[test]
    fn every_subject_is_read_back_from_its_text() {
        for make in [Check, Pack, Fact, Relation, Column, Function, Schema, Database, Key] {
            let subject = make("a: b".into());
            assert_eq!(Subject::parse(&subject.to_string()), Some(subject));
        }
        assert_eq!(Subject::parse("trigger:t"), None);
        assert_eq!(Subject::parse("integer"), None);
    }
}
