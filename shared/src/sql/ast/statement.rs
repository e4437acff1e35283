//! Whole statements, and those that change rows or the session.

use super::{
    AlterTable, CommonTableBody, Create, Drop, Expr, FromItem, IndexKey, Name, OrderKey, Path, Query,
    RoutineStatement, SelectItem, Span, With,
};

#[derive(Debug)]
pub enum Statement {
    Query(Box<Query>),
    Write(Box<Write>),
    Create(Box<Create>),
    Drop(Drop),
    AlterTable(AlterTable),
    /// COMMENT, GRANT, REVOKE, or an ALTER that sets a property of anything but a table.
    Properties(Vec<super::Setting>),
    Routine(Box<RoutineStatement>),
    /// `ALTER TYPE … ADD VALUE`.
    AddEnumLabel {
        enumeration: Path,
        label: Expr,
    },
    /// `value` is without the `=` or the parentheses.
    Pragma {
        name: Path,
        value: Option<Span>,
    },
    /// Postgres's SET, of anything but constraints. `name` is the first word after SET, LOCAL and SESSION.
    Set {
        name: Path,
        value: Span,
    },
    Control(Control),
}

/// Statements about the transaction or the connection, whose details are not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    Begin,
    Commit,
    Rollback,
    Savepoint,
    Release,
    PrepareTransaction,
    SetConstraints,
    Reset,
    Attach,
    Detach,
    Vacuum,
}

/// INSERT, UPDATE or DELETE.
#[derive(Debug)]
pub struct Write {
    pub with: Option<With>,
    /// SQLite's `OR …`. REPLACE INTO is an INSERT with [`OnConflict::Replace`].
    pub or: Option<OnConflict>,
    pub table: Path,
    pub only: bool,
    pub alias: Option<Name>,
    pub change: Change,
    pub returning: Vec<SelectItem>,
    /// SQLite's ORDER BY and LIMIT on an UPDATE or a DELETE.
    pub order_by: Vec<OrderKey>,
    pub limits: Vec<Expr>,
    pub span: Span,
}

/// What SQLite does with a row that breaks a constraint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnConflict {
    Rollback,
    Abort,
    Fail,
    Ignore,
    Replace,
}

impl OnConflict {
    pub const ALL: [Self; 5] = [Self::Rollback, Self::Abort, Self::Fail, Self::Ignore, Self::Replace];

    pub fn keyword(self) -> &'static str {
        match self {
            Self::Rollback => "rollback",
            Self::Abort => "abort",
            Self::Fail => "fail",
            Self::Ignore => "ignore",
            Self::Replace => "replace",
        }
    }
}

#[derive(Debug)]
pub enum Change {
    Insert(Insert),
    /// `joined` is its FROM clause.
    Update {
        assignments: Vec<Assignment>,
        joined: Option<FromItem>,
        filter: Option<Expr>,
    },
    /// `joined` is its USING clause.
    Delete {
        joined: Option<FromItem>,
        filter: Option<Expr>,
    },
}

#[derive(Debug)]
pub struct Insert {
    /// Empty if it lists none.
    pub columns: Vec<Name>,
    /// `OVERRIDING USER VALUE`: what it gives for an identity column is thrown away.
    pub discards_identities: bool,
    /// `None` for DEFAULT VALUES.
    pub source: Option<Query>,
    pub upserts: Vec<Upsert>,
}

/// `a = …`, or `(a, b) = …`, whose value is a row or a subquery.
#[derive(Debug)]
pub struct Assignment {
    pub columns: Vec<Name>,
    /// The columns are in parentheses, even if there is only one.
    pub is_list: bool,
    pub value: Expr,
}

/// An ON CONFLICT clause.
#[derive(Debug)]
pub struct Upsert {
    pub target: ConflictTarget,
    /// Empty for DO NOTHING.
    pub assignments: Vec<Assignment>,
    pub filter: Option<Expr>,
}

#[derive(Debug)]
pub enum ConflictTarget {
    Any,
    Keys { keys: Vec<IndexKey>, predicate: Option<Expr> },
    Constraint(Name),
}

impl Write {
    /// Those of an UPDATE, or of an INSERT's ON CONFLICT clauses.
    pub fn assignments(&self) -> Vec<&Assignment> {
        match &self.change {
            Change::Insert(insert) => insert.upserts.iter().flat_map(|upsert| &upsert.assignments).collect(),
            Change::Update { assignments, .. } => assignments.iter().collect(),
            Change::Delete { .. } => Vec::new(),
        }
    }

    pub fn writes_in_with_clause(&self) -> bool {
        let mut tables = self.with.iter().flat_map(|with| &with.tables);
        tables.any(|table| matches!(table.body, CommonTableBody::Write(_)))
    }
}
