//! The bodies of Postgres's policies, domains and constraints, with all that makes one differ from
//! another. Expressions and types stay text, for the server to read.

use super::{Grantee, ReferentialAction};
use crate::sql::Relation;

#[derive(Debug)]
pub struct Policy {
    pub table: Relation,
    pub is_permissive: bool,
    /// As `pg_policy` spells it.
    pub command: &'static str,
    pub roles: Vec<Grantee>,
    pub using: Option<String>,
    pub with_check: Option<String>,
}

#[derive(Debug, Default)]
pub struct Domain {
    pub base: String,
    pub collation: Option<Relation>,
    pub default: Option<String>,
    pub is_not_null: bool,
    pub not_null_name: Option<String>,
    pub checks: Vec<DomainCheck>,
}

#[derive(Debug)]
pub struct DomainCheck {
    pub name: Option<String>,
    pub expression: String,
}

/// A constraint of a table, without its name.
#[derive(Debug)]
pub struct Constraint {
    pub rule: ConstraintRule,
    pub index: Storage,
    pub is_deferrable: bool,
    pub is_deferred: bool,
    pub is_valid: bool,
    pub is_enforced: bool,
    pub is_inherited: bool,
}

#[derive(Debug)]
pub enum ConstraintRule {
    Check(String),
    Key(KeyRule),
    Reference { rule: ReferenceRule, parent: Relation, parent_columns: Vec<String> },
}

#[derive(Debug, PartialEq)]
pub struct KeyRule {
    pub is_primary: bool,
    pub are_nulls_equal: bool,
    pub columns: Vec<String>,
    pub include: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub struct ReferenceRule {
    pub columns: Vec<String>,
    pub matches_fully: bool,
    pub on_delete: ReferentialAction,
    pub on_delete_columns: Vec<String>,
    pub on_update: ReferentialAction,
}

/// What a view or an index says about the way it is kept.
#[derive(Debug, Default)]
pub struct Storage {
    pub method: Option<String>,
    /// Each as `name=value`, which is how `pg_class` has them.
    pub options: Vec<String>,
    pub tablespace: Option<String>,
}
