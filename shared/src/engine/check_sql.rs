//! What differs between the engines in the SQL that judges a check.

use serde::{Deserialize, Serialize};

use super::Database;
use crate::base::{Result, Rows, Value};
use crate::sql::Relation;

/// The type that a pack gives to a column of a fact, a memory or an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ColumnType {
    Text,
    Integer,
    Real,
    Numeric,
    Boolean,
}

impl ColumnType {
    /// Its name in Postgres's catalog, which SQLite accepts too.
    pub fn sql_name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Integer => "int8",
            Self::Real => "float8",
            Self::Numeric => "numeric",
            Self::Boolean => "bool",
        }
    }
}

/// Rows from outside the database, which a check reads as a relation.
pub struct BoundRows<'a> {
    /// Their place in [`super::session::Context::bound`].
    pub index: usize,
    pub types: &'a [ColumnType],
    pub rows: &'a Rows,
}

/// Columns that should point at a row of another relation. Each is a piece of SQL.
pub struct ForeignKey<'a> {
    /// With their table's name.
    pub columns: &'a [String],
    pub parent: &'a str,
    /// Without their table's name.
    pub parent_columns: &'a [String],
}

/// Values can be compared with each other only if they have the same.
#[derive(Clone, Copy, PartialEq)]
pub enum ComparedAs {
    /// Each value has a type of its own.
    AnyValue,
    Number,
    Text,
    Instant,
}

pub trait CheckSql {
    /// Whether a GROUP BY puts values of these two types together just when canary takes them for equal.
    fn group_alike(&self, left_type: &str, right_type: &str) -> bool;

    /// A value of this type, in a form that is equal to another when canary takes them for equal.
    fn comparable(&self, value: &str, type_name: &str) -> (String, ComparedAs);

    /// What follows `AS` in a WITH clause that has these rows. Values never become SQL text: any
    /// that the statement needs are added to `params`.
    fn bound_rows(&self, bound: &BoundRows, params: &mut Vec<Value>) -> String;

    /// The parameter of this number, as a value of a column with this declared type.
    fn typed_parameter(&self, number: usize, declared_type: &str) -> String;

    /// Whether the engine describes this as a table, though its rows come from its arguments alone.
    fn is_pure_table_function(&self, name: &str) -> bool;

    /// Whether an item of a WITH clause that reads its own name reads itself, rather than a table.
    fn clause_sees_itself(&self) -> bool;

    /// Whether a relation that has been located is one of [`super::Sandbox::temporaries`].
    fn is_temporary(&self, located: &Relation) -> bool;

    /// The name, such that none of those can answer to it.
    fn never_temporary(&self, name: &str) -> Relation;

    /// Until the sandbox ends, gives one value to each setting by which a session can change how
    /// values are read, compared or printed.
    fn fix_settings(&self, db: &dyn Database) -> Result<()>;

    /// True of any value that a NOT NULL constraint accepts.
    fn has_value(&self, column: &str) -> String;

    /// True of a row that has no parent, if none of the key's columns is NULL. The parent needs no index.
    fn lacks_parent(&self, key: &ForeignKey) -> String;

    /// Whether a column can hold values of several types, and converts only those that fit its own.
    fn has_affinities(&self) -> bool;

    /// The value, as a column with the affinity of this declared type would hold it.
    fn with_affinity(&self, value: &str, declared_type: &str) -> String;

    /// The rows of any number of SELECTs, for a subquery whose columns compare as the first one's do.
    fn union_all(&self, selects: &[String]) -> String;

    /// Whether values of this declared type sort as their instants do.
    fn sorts_by_time(&self, declared_type: &str) -> bool;

    /// Whether a role can be denied some columns of a table, so that `SELECT *` would fail.
    fn has_column_privileges(&self) -> bool;

    /// What to tell a caller whose `canary_assert` has failed.
    fn failed_assertion_hint(&self) -> &'static str;
}
