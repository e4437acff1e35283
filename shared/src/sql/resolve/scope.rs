//! What a name can mean at one place in a statement.

use std::collections::HashMap;

use super::Root;
use crate::sql::ast::{CommonTable, Span};

/// Where a column comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    /// By its index among the relations that are read.
    Relation(usize),
    Derived,
    Excluded,
}

impl Provider {
    pub fn relation(&self) -> Option<usize> {
        match self {
            Self::Relation(index) => Some(*index),
            Self::Derived | Self::Excluded => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Column {
    /// What it goes by here. Empty if it has no name that we know.
    pub name: String,
    /// What its provider calls it.
    pub real_name: String,
    pub provider: Provider,
    /// Empty unless the resolver is tracing.
    pub roots: Vec<Root>,
}

impl Column {
    pub fn new(name: &str, provider: Provider) -> Self {
        Self { name: name.into(), real_name: name.into(), provider, roots: Vec::new() }
    }

    pub fn derived(name: &str, roots: Vec<Root>) -> Self {
        Self { roots, ..Self::new(name, Provider::Derived) }
    }
}

/// The columns of a table, a join or a result.
#[derive(Clone, Debug, Default)]
pub struct Columns {
    pub known: Vec<Column>,
    /// These provide further columns, whose names and number aren't known.
    pub unknown: Vec<Provider>,
}

impl Columns {
    pub fn unknown(provider: Provider) -> Self {
        Self { known: Vec::new(), unknown: vec![provider] }
    }

    pub fn find(&self, name: &str) -> Option<&Column> {
        self.known.iter().find(|column| column.name == name)
    }

    /// Whether one has no name that we know.
    pub fn has_unnamed(&self) -> bool {
        self.known.iter().any(|column| column.name.is_empty())
    }

    pub fn append(&mut self, more: Self) {
        self.known.extend(more.known);
        self.unknown.extend(more.unknown);
    }

    /// The same columns as a query's result. Reading one of those reads nothing more.
    pub fn derived(&self) -> Self {
        Self {
            known: self
                .known
                .iter()
                .map(|column| Column::derived(&column.name, column.roots.clone()))
                .collect(),
            unknown: self.unknown.iter().take(1).map(|_| Provider::Derived).collect(),
        }
    }
}

/// Something in a FROM clause that a column can be qualified with.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: Option<String>,
    pub columns: Columns,
    /// Set if it is a relation itself, which has columns such as `rowid` that are never listed.
    pub relation: Option<usize>,
    /// Its columns are found only with its name in front.
    pub needs_qualifier: bool,
    /// Where it stands in its FROM clause, if the resolver is tracing.
    pub span: Span,
}

impl Source {
    pub fn new(name: Option<&str>, columns: Columns) -> Self {
        Self {
            name: name.map(String::from),
            columns,
            relation: None,
            needs_qualifier: false,
            span: Span::default(),
        }
    }
}

/// The CTEs of one WITH clause.
pub struct CommonTables<'a> {
    pub definitions: &'a [CommonTable],
    pub positions: HashMap<&'a str, usize>,
    /// For each, `None` until it has been looked into.
    pub columns: Vec<Option<Columns>>,
    /// Those of the enclosing WITH clause.
    pub outer: Option<VisibleTables>,
    /// Whether each can read all the others and itself, rather than just the earlier ones.
    pub sees_all: bool,
}

/// The first `count` CTEs of a WITH clause, and so too those that are visible around it.
#[derive(Clone, Copy)]
pub struct VisibleTables {
    pub clause: usize,
    pub count: usize,
}

#[derive(Clone, Copy)]
pub struct NameScope<'s> {
    pub sources: &'s [Source],
    /// The result columns that a name can mean if no source has it.
    pub aliases: &'s [&'s str],
    pub outer: Option<&'s NameScope<'s>>,
    pub tables: Option<VisibleTables>,
}

impl<'s> NameScope<'s> {
    pub const TOP: NameScope<'static> = NameScope { sources: &[], aliases: &[], outer: None, tables: None };

    /// The scope of a query inside this one.
    pub fn with_sources(&'s self, sources: &'s [Source]) -> Self {
        let is_empty = self.sources.is_empty() && self.aliases.is_empty();
        Self {
            sources,
            aliases: &[],
            outer: if is_empty { self.outer } else { Some(self) },
            tables: self.tables,
        }
    }

    /// This scope and those around it, from the inside out.
    pub fn levels(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| scope.outer)
    }
}
