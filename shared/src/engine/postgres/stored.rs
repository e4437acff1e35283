//! On Postgres: the stored definitions of routines and policies. The catalog and the migration probes read
//! them through the same two queries.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::schema::{Oid, Printed};

/// A subquery with the columns of `pg_proc`, and `language`, `standard_body`, `settings` and `arguments`.
pub const ROUTINES: &str = include_str!("../../../../sql/postgres/stored-routines.sql");

/// A subquery with the columns of `pg_policy`, and `using_condition` and `check_condition`.
pub const POLICIES: &str = include_str!("../../../../sql/postgres/stored-policies.sql");

/// An element of a routine's `arguments`. Its outputs are among them.
#[derive(Deserialize)]
pub struct StoredArgument {
    pub mode: StoredMode,
    pub name: Option<String>,
    pub type_name: String,
    pub default: Option<String>,
}

/// `pg_proc.proargmodes`.
#[derive(Clone, Copy, Deserialize)]
pub enum StoredMode {
    #[serde(rename = "i")]
    In,
    #[serde(rename = "o")]
    Out,
    #[serde(rename = "b")]
    InOut,
    #[serde(rename = "v")]
    Variadic,
    #[serde(rename = "t")]
    Table,
}

/// A row of `catalog/routines.sql`. Its keywords are SQL's own, in lower case.
#[derive(Deserialize)]
pub struct RoutineRow {
    pub schema: String,
    pub name: String,
    /// What tells it from others of its name.
    pub input_types: Vec<String>,
    pub kind: String,
    pub arguments: Vec<StoredArgument>,
    /// How many of them had a default under the snapshot.
    pub default_count: usize,
    /// `None` for a procedure.
    pub result_type: Option<String>,
    pub returns_set: bool,
    pub language: String,
    /// A body that was given as a string, or the symbol of a compiled function.
    pub source: String,
    /// Its body is a RETURN or a BEGIN ATOMIC, which the server stores as a tree.
    pub has_standard_body: bool,
    pub standard_body: Printed,
    pub library: Option<String>,
    /// The options of an aggregate, which has no body.
    pub aggregate: Option<String>,
    pub volatility: String,
    pub is_strict: bool,
    pub is_security_definer: bool,
    pub is_leakproof: bool,
    pub parallel: String,
    pub cost: String,
    pub rows: Option<String>,
    pub support: Option<String>,
    pub settings: Option<BTreeMap<String, String>>,
}

/// A row of `catalog/policies.sql`.
#[derive(Deserialize)]
pub struct PolicyRow {
    pub table_oid: Oid,
    pub name: String,
    /// `all`, `select`, `insert`, `update` or `delete`.
    pub command: String,
    pub is_permissive: bool,
    pub roles: Vec<String>,
    pub has_using: bool,
    pub using_condition: Printed,
    pub has_check: bool,
    pub check_condition: Printed,
}
