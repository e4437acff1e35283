//! The tree that the grammar builds. It keeps what was written: every node has its place in the
//! text, and parentheses, qualifiers and spellings stay as they are.

mod defined;
mod drop;
mod expression;
mod property;
mod query;
mod routine;
mod schema;
mod session;
mod statement;
mod table;

pub use defined::*;
pub use expression::*;
pub use property::*;
pub use query::*;
pub use routine::*;
pub use schema::*;
pub use session::*;
pub use statement::*;
pub use table::*;

use super::Relation;

/// A range of bytes in the text that was read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn text(self, source: &str) -> &str {
        &source[self.start..self.end]
    }

    pub fn contains(self, inner: Self) -> bool {
        self.start <= inner.start && inner.end <= self.end
    }
}

/// An identifier.
#[derive(Clone, Debug)]
pub struct Name {
    /// As the engine compares it: in lower case on SQLite, and on Postgres unless it was quoted.
    pub folded: String,
    pub quoting: Quoting,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quoting {
    Bare,
    /// SQLite takes such a name for a string if no column has it.
    Double,
    /// SQLite's backticks or brackets, or a string where only a name can stand.
    Other,
}

/// One or more names with dots between them.
#[derive(Clone, Debug)]
pub struct Path {
    pub qualifiers: Vec<Name>,
    pub name: Name,
}

impl Path {
    pub fn span(&self) -> Span {
        let first = self.qualifiers.first().unwrap_or(&self.name);
        Span { start: first.span.start, end: self.name.span.end }
    }

    /// What it names in a schema. Postgres also takes the current database in front, which adds nothing.
    pub fn relation(&self) -> Relation {
        Relation {
            schema: self.qualifiers.last().map(|schema| schema.folded.clone()),
            name: self.name.folded.clone(),
        }
    }

    /// The name, if it has no qualifier.
    pub fn unqualified(&self) -> Option<&str> {
        self.qualifiers.is_empty().then_some(&self.name.folded)
    }
}

impl From<Name> for Path {
    fn from(name: Name) -> Self {
        Self { qualifiers: Vec::new(), name }
    }
}
