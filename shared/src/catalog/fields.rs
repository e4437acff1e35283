//! Every field of every artifact. Reading a declaration, comparing it and its JSON Schema all follow
//! from these tables.

use serde_json::Value as Json;

use crate::base::Dialect;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Artifact {
    Check,
    Column,
    ForeignKey,
    Index,
    Table,
    Trigger,
    Type,
    View,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// With the value that it has when it is left out.
    Flag(bool),
    Integer,
    /// Text or null, with the value that it has when it is left out.
    Word(Option<&'static str>),
    /// The name of something; its letter case matters only on Postgres.
    Name,
    Names,
    Words,
    /// SQL, compared by meaning.
    Expression,
    Default,
    Keys,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// Compared on both engines.
    Both,
    /// Compared if it is declared. An export gives it for its own dialect.
    PerDialect,
    /// Compared on this engine, if it is declared.
    Only(Dialect),
    /// Both, and a declaration must give it.
    Required,
}

pub type Field = (&'static str, Shape, Reach);

use Reach::{Both, Only, PerDialect, Required};
use Shape::{Default, Expression, Flag, Integer, Keys, Name, Names, Word, Words};
const TEXT: Shape = Word(None);
const SQLITE: Reach = Only(Dialect::Sqlite);
const POSTGRES: Reach = Only(Dialect::Postgres);

/// What a table can declare besides its shape.
pub const ANNOTATIONS: [&str; 6] =
    ["lock_tier", "ordinal", "retention", "lifecycle", "invariants", "aliases"];

impl Artifact {
    pub const NESTED: [Self; 4] = [Self::Column, Self::Index, Self::Check, Self::ForeignKey];
    pub const TOP: [Self; 4] = [Self::Table, Self::View, Self::Trigger, Self::Type];

    /// Its name, and that of a list of them.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Check => ("check", "checks"),
            Self::Column => ("column", "columns"),
            Self::ForeignKey => ("foreign_key", "foreign_keys"),
            Self::Index => ("index", "indexes"),
            Self::Table => ("table", "tables"),
            Self::Trigger => ("trigger", "triggers"),
            Self::Type => ("type", "types"),
            Self::View => ("view", "views"),
        }
    }

    #[rustfmt::skip]
    pub fn fields(self) -> &'static [Field] {
        match self {
            Self::Table => &[
                ("name", Name, Required), ("primary_key", Names, Both),
                ("strict", Flag(false), SQLITE), ("without_rowid", Flag(false), SQLITE), ("virtual", TEXT, SQLITE),
                ("partition_by", TEXT, POSTGRES), ("partition_bound", TEXT, POSTGRES), ("parents", Words, POSTGRES),
                ("unlogged", Flag(false), POSTGRES), ("row_security", Flag(false), POSTGRES), ("foreign_server", TEXT, POSTGRES),
            ],
            Self::Column => &[
                ("name", Name, Required), ("position", Integer, Both), ("type", TEXT, Required), ("native_type", TEXT, PerDialect),
                ("nullable", Flag(true), Both), ("on_null", Word(Some("abort")), SQLITE), ("default", Default, Both), ("collation", Name, Both),
                ("generated", Expression, Both), ("stored", Flag(false), Both), ("identity", TEXT, Both),
            ],
            Self::Index => &[
                ("name", Name, Both), ("keys", Keys, Required), ("unique", Flag(false), Both), ("primary", Flag(false), Both),
                ("predicate", Expression, Both), ("include", Names, Both), ("nulls_not_distinct", Flag(false), Both),
                ("method", Word(Some("btree")), Both), ("valid", Flag(true), Both), ("deferrable", Flag(false), Both),
                ("initially_deferred", Flag(false), Both), ("exclusion", Words, Both), ("on_conflict", Word(Some("abort")), Both),
            ],
            Self::Check => &[("expression", Expression, Required), ("validated", Flag(true), Both), ("inherited", Flag(true), Both)],
            Self::ForeignKey => &[
                ("columns", Names, Required), ("references", Name, Required), ("referenced_columns", Names, Required),
                ("match", Word(Some("simple")), Both), ("on_delete", Word(Some("no action")), Both), ("on_update", Word(Some("no action")), Both),
                ("deferrable", Flag(false), Both), ("initially_deferred", Flag(false), Both), ("validated", Flag(true), Both),
                ("enabled", Flag(true), Both),
            ],
            Self::View => &[("name", Name, Required), ("definition", TEXT, PerDialect), ("materialized", Flag(false), POSTGRES), ("options", Words, POSTGRES)],
            Self::Trigger => &[("name", Name, Required), ("table", Name, Required), ("definition", TEXT, PerDialect), ("enabled", Flag(true), POSTGRES), ("firing", Word(Some("origin")), POSTGRES)],
            Self::Type => &[
                ("name", Name, Required), ("kind", TEXT, Required), ("labels", Words, Both), ("base", TEXT, Both), ("nullable", Flag(true), Both),
                ("default", TEXT, Both), ("collation", TEXT, Both), ("checks", Words, Both),
            ],
        }
    }
}

impl Shape {
    pub fn default(self) -> Json {
        match self {
            Flag(value) => value.into(),
            Word(value) => value.into(),
            Names | Words | Keys => Json::Array(Vec::new()),
            Integer | Name | Expression | Default => Json::Null,
        }
    }

    /// What a value must be, unless `value` is that.
    pub fn complaint(self, value: &Json) -> Option<&'static str> {
        let (fits, expected) = match self {
            Flag(_) => (value.is_boolean(), "true or false"),
            Integer => (value.is_u64(), "a whole number"),
            Names | Words | Keys => {
                (value.as_array().is_some_and(|items| items.iter().all(Json::is_string)), "a list of strings")
            }
            Word(_) | Name | Expression | Default => {
                (value.is_string() || value.is_null(), "a string or null")
            }
        };
        (!fits).then_some(expected)
    }
}
