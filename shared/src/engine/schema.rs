//! What differs between the engines in reading the whole schema.

use serde::Deserialize;

use super::Database;
use super::postgres::schema::PostgresCatalog;
use super::sqlite::schema::SqliteCatalog;
use crate::base::Result;

#[derive(Deserialize)]
pub struct ExistingSchema {
    pub name: String,
    /// It is read if the caller names no schema.
    pub is_read_by_default: bool,
}

/// Which part of a database to read.
pub struct Selection<'a> {
    pub schemas: &'a [String],
    /// Tells, by its schema and its name, whether a table or view is of no interest. Such a one is
    /// not looked into, so a lock on it is no obstacle.
    pub is_left_out: &'a dyn Fn(&str, &str) -> bool,
    pub has_routines: bool,
    pub has_policies: bool,
}

/// A schema as its engine describes it. The two have nothing in common until they are made canonical.
pub enum RawCatalog {
    Sqlite(SqliteCatalog),
    Postgres(Box<PostgresCatalog>),
}

/// A way in which a column numbers new rows.
#[derive(Clone, Copy, PartialEq)]
pub enum Numbering {
    /// SQLite's plain `INTEGER PRIMARY KEY`.
    Rowid,
    Autoincrement,
    Serial,
    ByDefault,
    Always,
}

impl Numbering {
    const ALL: [Self; 5] = [Self::Rowid, Self::Autoincrement, Self::Serial, Self::ByDefault, Self::Always];

    pub fn name(self) -> &'static str {
        match self {
            Self::Rowid => "rowid",
            Self::Autoincrement => "autoincrement",
            Self::Serial => "serial",
            Self::ByDefault => "by default",
            Self::Always => "always",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|numbering| numbering.name() == name)
    }
}

/// A string, and one of the engine's own types to read it as.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Constant {
    pub text: String,
    /// It goes into SQL as it is.
    pub type_name: String,
}

/// What is true of every schema on an engine.
pub trait SchemaRules {
    /// Whether a schema can define types, functions and policies.
    fn has_optional_artifacts(&self) -> bool;

    /// Whether two names that differ only in letter case can name two things.
    fn names_have_case(&self) -> bool;

    /// Whether it keeps only the first 63 bytes of a name.
    fn cuts_long_names(&self) -> bool;

    /// Whether it prints a schema's types and constants in its own spelling, rather than as they were written.
    fn rewrites_sql(&self) -> bool;

    fn has_numbering(&self, numbering: Numbering) -> bool;

    /// The schema whose names aren't qualified, unless the caller says otherwise.
    fn default_schema(&self) -> &'static str;
}

pub trait SchemaReader {
    fn schemas(&self, db: &dyn Database, default_schema: &str) -> Result<Vec<ExistingSchema>>;

    /// Call it inside a sandbox: it changes settings, which the sandbox's rollback restores.
    fn raw_catalog(&self, db: &dyn Database, selection: &Selection) -> Result<RawCatalog>;

    /// The constant's text as the engine would print it in a schema; `None` if it would refuse it.
    /// Call it inside a snapshot.
    fn spelling(&self, db: &dyn Database, constant: &Constant) -> Result<Option<String>>;
}
