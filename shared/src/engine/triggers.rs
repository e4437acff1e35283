//! What differs between the engines in the triggers that enforce or track a check.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::{Database, Sandbox, SqlOrigin};
use crate::base::key_encoding::digest;
use crate::base::{Result, Value};
use crate::sql::Relation;
use crate::sql::resolve::FunctionUse;
use crate::sql::slices::{Route, Schema, Slicing, Table};

pub enum Described {
    Table(GuardedTable),
    /// `columns` is empty if the query names them.
    View {
        query: String,
        columns: Vec<String>,
    },
}

/// A table, with all that its triggers depend on.
pub struct GuardedTable {
    pub table: Rc<Table>,
    /// The columns with which an index begins.
    pub indexed: BTreeSet<usize>,
    /// On SQLite: the ways in which a new row can replace others.
    pub conflicts: Vec<Conflict>,
    /// On SQLite: those that can change without being set.
    pub generated: BTreeSet<usize>,
    /// On SQLite: those whose new value a BEFORE trigger may not have yet. They are the generated ones, the rowid,
    /// and those in which REPLACE puts the default for a NULL.
    pub settled_late: BTreeSet<usize>,
    /// On Postgres: it is partitioned, or has a parent, so a statement can change it without naming it.
    pub is_in_a_tree: bool,
    /// On Postgres: those at every level.
    pub partitions: Vec<Relation>,
}

pub struct Conflict {
    /// True of the rows that `NEW` would replace.
    pub condition: String,
    /// The columns that it depends on.
    pub columns: Vec<usize>,
}

/// What a check's triggers do about a write.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// They refuse it if it leaves a violation.
    Enforce,
    /// They note its keys.
    Track,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Enforce => "enforce",
            Self::Track => "track",
        }
    }

    /// What a check with such triggers is.
    pub fn participle(self) -> &'static str {
        match self {
            Self::Enforce => "enforced",
            Self::Track => "tracked",
        }
    }
}

/// All that the triggers of one check are made from.
pub struct Guard {
    pub id: String,
    pub mode: Mode,
    pub name: GuardName,
    pub search_path: String,
    /// The check as one query.
    pub sql: String,
    /// The tables and views that it names, and that those views do.
    pub schema: Schema,
    /// The names of the functions that it calls.
    pub functions: BTreeSet<String>,
    /// On Postgres: it and its views make no value of a type that a session's settings bear on.
    pub makes_simple_values: bool,
    pub slicing: Slicing,
    /// In the order of the slicing's tables.
    pub tables: Vec<GuardedTable>,
}

/// What the name of each object of one check begins with.
#[derive(Clone)]
pub struct GuardName(pub String);

impl GuardName {
    /// `key` is the check's. Its digest tells apart ids that look alike, and two stores in one database.
    pub fn of(db: &dyn Database, key: &str) -> Self {
        const MOST_LETTERS: usize = 24;
        let home = match db.postgres() {
            Some(_) if db.tenant().is_some() => Value::Int(0),
            Some(session) if session.extension_schema.is_none() => session.plain_state.schema.as_str().into(),
            _ => Value::Null,
        };
        let letters = key
            .chars()
            .take(MOST_LETTERS)
            .map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' });
        Self(format!("_canary_{}_{}_", String::from_iter(letters), &digest([&key.into(), &home])[..8]))
    }

    /// Whether a trigger with this name is one of canary's.
    pub fn is_in(trigger: &str) -> bool {
        trigger.starts_with("_canary_")
    }

    pub fn part(&self, part: &str) -> String {
        format!("{}{part}", self.0)
    }
}

impl Guard {
    pub fn origin(&self) -> SqlOrigin<'_> {
        SqlOrigin::User { search_path: &self.search_path }
    }

    pub fn named(&self) -> impl Iterator<Item = &Relation> {
        self.schema.sources.keys()
    }

    /// The routes that begin at a table, each with its number.
    pub fn routes_of<'g>(&'g self, guarded: &'g GuardedTable) -> impl Iterator<Item = (usize, &'g Route)> {
        self.slicing
            .routes
            .iter()
            .enumerate()
            .filter(|(_, route)| route.table.relation == guarded.table.relation)
    }

    /// The columns that the check reads of its table with this number.
    pub fn columns_read(&self, table: usize) -> Vec<usize> {
        self.slicing.tables[table].1.iter().copied().collect()
    }

    pub fn run(&self, db: &dyn Database, sql: &str) -> Result<()> {
        db.has_rows(self.origin(), sql, &[]).map(drop)
    }
}

pub trait Triggers {
    /// What a check means by this name. It is an error if no trigger could guard that. Call it inside the sandbox.
    fn describe(&self, sandbox: &Sandbox, relation: &Relation) -> Result<Described>;

    /// The first of the calls whose result may depend on more than its arguments, or that a writer may lack.
    fn unfit_call<'c>(&self, db: &dyn Database, calls: &'c [FunctionUse]) -> Result<Option<&'c FunctionUse>>;

    /// The statements that make the guard's objects.
    fn statements(&self, db: &dyn Database, guard: &Guard) -> Vec<String>;

    /// Its table of accepted keys, as SQL. That has the columns `id`, `c0` and so on for the key, `allowed` and `until`.
    fn accepted_table(&self, db: &dyn Database, guard: &Guard) -> String;

    /// The tables that the engine itself would read for the guard's query, with any partitions.
    fn tables_in_plan(&self, db: &dyn Database, guard: &Guard) -> Result<BTreeSet<Relation>>;

    /// Makes its objects, in place of any that are there. No other writer gets past them until the transaction ends.
    fn make(&self, db: &dyn Database, guard: &Guard) -> Result<()>;

    /// Removes the objects of this name, if there are any.
    fn remove(&self, db: &dyn Database, name: &GuardName) -> Result<()>;

    /// Why the objects in the database aren't what the guard needs, unless they are. It only reads.
    fn fault(&self, db: &dyn Database, guard: &Guard) -> Result<Option<String>>;
}
