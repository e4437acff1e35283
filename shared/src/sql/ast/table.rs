//! The body of a CREATE TABLE. A constraint on a column comes out as the same constraint on the
//! table would.

use super::{Clause, IndexKey, Name, OnConflict, Path, Span};

#[derive(Debug, Default)]
pub struct TableDefinition {
    pub columns: Vec<ColumnDefinition>,
    /// The primary key among them.
    pub uniques: Vec<UniqueConstraint>,
    /// Each without its parentheses.
    pub checks: Vec<Clause>,
    pub foreign_keys: Vec<ForeignKey>,
    pub autoincrement: bool,
    pub strict: bool,
    pub without_rowid: bool,
}

#[derive(Debug)]
pub struct ColumnDefinition {
    pub name: Name,
    /// Empty if it has none.
    pub declared_type: Span,
    /// Whether the type is the one word INTEGER, quoted or not.
    pub is_integer: bool,
    /// What happens to a NULL, if the column refuses one.
    pub not_null: Option<OnConflict>,
    pub default: Option<ColumnDefault>,
    pub collation: Option<Name>,
    pub generated: Option<Generated>,
}

#[derive(Debug)]
pub enum ColumnDefault {
    /// With any parentheses.
    Expression(Clause),
    /// To SQLite, a default that is just a name is that name as a string.
    Text(String),
}

#[derive(Debug)]
pub struct Generated {
    /// Without its parentheses.
    pub clause: Clause,
    pub stored: bool,
}

#[derive(Debug)]
pub struct UniqueConstraint {
    pub primary: bool,
    pub keys: Vec<IndexKey>,
    pub on_conflict: OnConflict,
    /// It was written as part of its column.
    pub is_inline: bool,
}

#[derive(Debug)]
pub struct ForeignKey {
    pub columns: Vec<Name>,
    pub parent: Path,
    /// Empty for the parent's primary key.
    pub parent_columns: Vec<Name>,
    pub on_delete: ReferentialAction,
    pub on_update: ReferentialAction,
    /// This and the next are read only on SQLite. The catalog of Postgres has them as columns.
    pub deferrable: bool,
    pub initially_deferred: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferentialAction {
    NoAction,
    Restrict,
    Cascade,
    SetNull,
    SetDefault,
}

impl ReferentialAction {
    pub const ALL: [Self; 5] =
        [Self::NoAction, Self::Restrict, Self::Cascade, Self::SetNull, Self::SetDefault];

    pub fn keywords(self) -> &'static str {
        match self {
            Self::NoAction => "no action",
            Self::Restrict => "restrict",
            Self::Cascade => "cascade",
            Self::SetNull => "set null",
            Self::SetDefault => "set default",
        }
    }
}

impl TableDefinition {
    pub fn primary_key(&self) -> Option<&UniqueConstraint> {
        self.uniques.iter().find(|unique| unique.primary)
    }

    /// On SQLite, the column that is another name for the rowid.
    pub fn rowid(&self) -> Option<&str> {
        let primary = self.primary_key()?;
        let [key] = &primary.keys[..] else { return None };
        // `INTEGER PRIMARY KEY DESC` on a column is, by an old accident, not the rowid.
        if self.without_rowid || (primary.is_inline && key.descending) {
            return None;
        }
        key.column()
            .filter(|name| self.columns.iter().any(|column| column.name.folded == *name && column.is_integer))
    }
}
