//! Name resolution: which relations, columns and functions a statement reads.
//!
//! Relations need no schema: a name is a CTE's by the dialect's rules, or else a relation's. Columns
//! do. Where a relation's columns aren't known, a name that could be several things is said to be so.

mod column;
mod from;
mod query;
mod roots;
mod scope;
#[cfg(test)]
mod tests;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

pub(super) use column::SQLITE_IMPLICIT_COLUMNS;
pub(super) use query::result_name;
pub use roots::Root;
use scope::{CommonTables, NameScope};

use super::Relation;
use super::ast::{Expr, Name, Query, Select, Span, Write};
use crate::base::Dialect;

/// Gives a relation's columns, folded and in order; `None` if they aren't known.
pub type Schema<'a> = &'a dyn Fn(&Relation) -> Option<Vec<String>>;

pub const UNKNOWN_SCHEMA: Schema = &|_| None;

#[derive(Debug, Default)]
pub struct Reads {
    /// One for each place that names a table or a view. SQLite never looks into a CTE that nothing
    /// uses, so what such a CTE names is left out there.
    pub relations: Vec<RelationUse>,
    pub columns: Vec<ColumnUse>,
    pub functions: Vec<FunctionUse>,
    /// Where CURRENT_TIMESTAMP or one of its kin stands.
    pub clock: Vec<Span>,
    /// Where plain strings stand. To SQLite's date functions, `'now'` is the clock too.
    pub strings: Vec<Span>,
    /// Where a table is read with TABLESAMPLE, which picks its rows by chance.
    pub samples: Vec<Span>,
    /// Where an upsert reads `excluded` as a whole row.
    pub excluded_rows: Vec<Span>,
}

#[derive(Debug)]
pub struct RelationUse {
    pub relation: Relation,
    pub span: Span,
    pub role: Role,
    /// It is read through `*` or as a whole row, so [`Reads::columns`] may not list all that is read.
    pub reads_whole_rows: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Read,
    /// A SQLite table function, which is a virtual table with arguments.
    Called,
    /// What an INSERT, an UPDATE or a DELETE changes.
    Written,
}

#[derive(Debug)]
pub struct ColumnUse {
    /// For a relation's column it is the real name, even behind a list of aliases.
    pub name: String,
    /// With any qualifiers. For a column that a star or a join's USING reads, where that stands.
    pub span: Span,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// By its index in [`Reads::relations`].
    Relation(usize),
    /// A column of a subquery, a CTE or a function, or an alias. What that reads has its own entries.
    Derived,
    /// Of the row that an upsert would have inserted.
    Excluded,
    /// It takes more of the schema to tell. These relations are among what it could be.
    Undecided(Rc<[usize]>),
    /// Nothing in scope has it. SQLite would take it for a string if it is in double quotes, and
    /// Postgres would take `t.f` for `f(t)` if it has such a function.
    Missing,
}

#[derive(Debug)]
pub struct FunctionUse {
    pub function: Relation,
    /// That of its name.
    pub span: Span,
    pub arguments: usize,
    /// It is SQLite's LIKE or one of its kin, and the span is that of the whole comparison.
    pub is_operator: bool,
}

/// The parts of a query and of all its subqueries, for those who look at how a value is used.
#[derive(Default)]
pub struct Parts<'a> {
    /// Those that are inside no other of the same query.
    pub expressions: Vec<&'a Expr>,
    pub selects: Vec<&'a Select>,
    /// The selects that follow UNION or one of its kin, and so name no column.
    pub later_operands: Vec<&'a Select>,
    /// Those of each column name, by where it stands. Only [`traced_query`] finds them.
    pub roots: BTreeMap<Span, Vec<Root>>,
}

pub fn query(dialect: Dialect, query: &Query, schema: Schema) -> Reads {
    query_with_parts(dialect, query, schema).0
}

pub fn query_with_parts<'a>(dialect: Dialect, query: &'a Query, schema: Schema<'a>) -> (Reads, Parts<'a>) {
    let mut resolver = Resolver::new(dialect, schema);
    resolver.query(query, &NameScope::TOP);
    (resolver.reads, resolver.parts)
}

/// [`query_with_parts`], with [`Parts::roots`].
pub fn traced_query<'a>(dialect: Dialect, query: &'a Query, schema: Schema<'a>) -> (Reads, Parts<'a>) {
    let mut resolver = Resolver { is_tracing: true, ..Resolver::new(dialect, schema) };
    resolver.query(query, &NameScope::TOP);
    (resolver.reads, resolver.parts)
}

pub fn write(dialect: Dialect, write: &Write, schema: Schema) -> Reads {
    let mut resolver = Resolver::new(dialect, schema);
    resolver.write(write, &NameScope::TOP);
    resolver.reads
}

/// An expression on one row of `table`, as in a CHECK. The table is the first of the relations.
pub fn expression(dialect: Dialect, expr: &Expr, table: &Relation, schema: Schema) -> Reads {
    let mut resolver = Resolver::new(dialect, schema);
    let sources = [resolver.relation(table.clone(), Span::default(), Role::Read)];
    resolver.expression(expr, &NameScope::TOP.with_sources(&sources));
    resolver.reads
}

impl Reads {
    /// The columns that are certainly read, each with its relation.
    pub fn relation_columns(&self) -> BTreeSet<(&Relation, &str)> {
        let mut columns = BTreeSet::new();
        for column in &self.columns {
            if let Origin::Relation(index) = column.origin {
                columns.insert((&self.relations[index].relation, column.name.as_str()));
            }
        }
        columns
    }

    /// Whether it changes rows, as a Postgres query can in its WITH clause.
    pub fn writes(&self) -> bool {
        self.relations.iter().any(|used| used.role == Role::Written)
    }
}

struct Resolver<'a> {
    dialect: Dialect,
    schema: Schema<'a>,
    common_tables: Vec<CommonTables<'a>>,
    /// Each list of [`Origin::Undecided`] is held once, since a wide join makes the same long one for every column.
    undecided: BTreeSet<Rc<[usize]>>,
    /// Whether it finds the roots of columns.
    is_tracing: bool,
    reads: Reads,
    parts: Parts<'a>,
}

impl<'a> Resolver<'a> {
    fn new(dialect: Dialect, schema: Schema<'a>) -> Self {
        Self {
            dialect,
            schema,
            common_tables: Vec::new(),
            undecided: BTreeSet::new(),
            is_tracing: false,
            reads: Reads::default(),
            parts: Parts::default(),
        }
    }
}

fn folded(names: &[Name]) -> impl Iterator<Item = &str> {
    names.iter().map(|name| name.folded.as_str())
}
