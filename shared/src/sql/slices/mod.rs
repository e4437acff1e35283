//! Slices: for each value of a query's key, the rows of each table that decide whether it has a row.
//!
//! The query is read into a `graph`, whose nodes are columns. An edge from one to another says that in the
//! rows that matter, the second has a value of the first. `query`, `from` and `expression` add only edges
//! that are sound and that `gates` let through, and `routes` follows them from the key to every table. `text` then writes
//! the query with its views and CTEs in place, and each table cut down to its slice.

mod expression;
mod from;
mod gates;
mod graph;
mod keys;
mod query;
mod routes;
mod scope;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

pub use keys::Lookup;
pub use query::not_understood;
pub use text::{FOUND, SliceWriter};

use super::Relation;
use crate::base::limits::deeply;
use crate::base::{Dialect, Error, Kind, Result};

pub struct Table {
    /// With its schema on Postgres.
    pub relation: Relation,
    pub columns: Vec<TableColumn>,
    /// Here and below, a column is its place in `columns`.
    pub primary_key: Vec<usize>,
    /// The primary key among them.
    pub unique_keys: Vec<Vec<usize>>,
}

pub struct TableColumn {
    pub name: String,
    pub comparison: Comparison,
    pub is_not_null: bool,
    /// False for a type that has no equality.
    pub can_be_grouped: bool,
}

/// Two columns that have the same can stand for each other in an equality.
#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    /// One that can hold all their values.
    pub type_name: String,
    /// As SQL. It is empty where values are equal only if their bytes are.
    pub collation: String,
}

/// What a relation's name means.
pub enum Source {
    Table(Rc<Table>),
    /// `columns` is empty if the query names them.
    View {
        query: String,
        columns: Vec<String>,
    },
}

/// All that slicing needs to know of the database.
pub struct Schema {
    pub dialect: Dialect,
    /// By the name as the query, or a view under it, writes it.
    pub sources: BTreeMap<Relation, Source>,
    pub aggregates: BTreeSet<String>,
}

/// A column of the query's key, by its place among the columns that the engine gives.
pub struct KeyColumn {
    pub position: usize,
    pub name: String,
}

/// How a row of one table finds the slices that it is in.
pub struct Route {
    pub table: Rc<Table>,
    /// They have the slice's key, or else the values that `via` looks for.
    pub columns: Vec<usize>,
    pub via: Option<Hop>,
}

/// The row is in the slices of the rows that it joins in another table.
#[derive(Clone, PartialEq)]
pub struct Hop {
    /// That table's, which comes earlier among the routes.
    pub route: usize,
    pub columns: Vec<usize>,
}

pub struct Slicing {
    dialect: Dialect,
    /// The names of the key's columns.
    pub key: Vec<String>,
    /// Those by which it is sliced, as places in `key`.
    pub slice_key: Vec<usize>,
    /// The first has no hop.
    pub routes: Vec<Route>,
    /// Each once, with the columns that are read.
    pub tables: Vec<(Rc<Table>, BTreeSet<usize>)>,
    template: text::Template,
}

/// The error says what keeps the query from being sliced, and how to rewrite it.
pub fn slice(schema: &Schema, sql: &str, key: &[KeyColumn]) -> Result<Slicing> {
    slice_by_best(schema, sql, key, routes::subsets(key.len()))
}

/// Slices by the columns at these places, and takes all the query's columns for its key.
pub fn slice_whole_rows(schema: &Schema, sql: &str, names: &[String], by: Vec<usize>) -> Result<Slicing> {
    let column = |(position, name): (usize, &String)| KeyColumn { position, name: name.clone() };
    slice_by_best(schema, sql, &Vec::from_iter(names.iter().enumerate().map(column)), vec![by])
}

fn slice_by_best(schema: &Schema, sql: &str, key: &[KeyColumn], choices: Vec<Vec<usize>>) -> Result<Slicing> {
    deeply(|| {
        let mut reader = query::Reader::new(schema);
        let whole = reader.whole(sql)?;
        routes::slicing(schema.dialect, reader.graph, whole, key, choices)
    })
}

pub fn unsliceable(why: impl Into<String>, rewrite: &str) -> Error {
    Error::new(Kind::Unsupported, why).hint(rewrite)
}

impl Table {
    pub fn is_unique_by(&self, columns: &[usize]) -> bool {
        self.unique_keys.iter().any(|key| key.iter().all(|column| columns.contains(column)))
    }

    pub fn names(&self, columns: &[usize]) -> Vec<&str> {
        columns.iter().map(|column| self.columns[*column].name.as_str()).collect()
    }
}

impl Route {
    pub fn comparisons(&self) -> impl Iterator<Item = &Comparison> {
        self.columns.iter().map(|column| &self.table.columns[*column].comparison)
    }
}

impl Slicing {
    /// Those of the slice key's columns.
    pub fn comparisons(&self) -> Vec<&Comparison> {
        self.routes[0].comparisons().collect()
    }

    /// The columns by which rows are looked up, and which therefore want an index.
    pub fn lookups(&self) -> Vec<(&Table, &[usize])> {
        let mut lookups = Vec::new();
        for route in &self.routes {
            lookups.push((&*route.table, &route.columns[..]));
            if let Some(hop) = &route.via {
                lookups.push((&*self.routes[hop.route].table, &hop.columns[..]));
            }
        }
        lookups
    }
}
