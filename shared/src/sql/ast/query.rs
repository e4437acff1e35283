//! Queries, and what they read from.

use super::{Call, Expr, Name, Path, Span, Window, Write};

#[derive(Debug)]
pub struct Query {
    pub with: Option<With>,
    pub body: QueryBody,
    pub order_by: Vec<OrderKey>,
    /// The expressions of LIMIT, OFFSET and FETCH.
    pub limits: Vec<Expr>,
    /// It has one of those clauses, even if with no expression.
    pub is_limited: bool,
    /// FOR UPDATE, FOR SHARE and their kin.
    pub locks_rows: bool,
    pub span: Span,
}

#[derive(Debug)]
pub struct With {
    pub recursive: bool,
    pub tables: Vec<CommonTable>,
    pub span: Span,
}

#[derive(Debug)]
pub struct CommonTable {
    pub name: Name,
    pub columns: Vec<Name>,
    pub body: CommonTableBody,
    /// The columns that Postgres's SEARCH and CYCLE clauses add.
    pub added_columns: Vec<Name>,
}

#[derive(Debug)]
pub enum CommonTableBody {
    Query(Box<Query>),
    Write(Box<Write>),
}

#[derive(Debug)]
pub enum QueryBody {
    Select(Box<Select>),
    /// Not every row: [`crate::sql::listed_rows`] reads those between these.
    Values(Vec<ValuesRow>),
    /// Postgres's `TABLE name`.
    Table(Box<FromItem>),
    Parenthesized(Box<Query>),
    /// A run of one operator, of any length.
    SetOperation {
        operator: SetOperator,
        all: bool,
        operands: Vec<QueryBody>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetOperator {
    Union,
    Intersect,
    Except,
}

#[derive(Debug)]
pub struct ValuesRow {
    pub values: Vec<Expr>,
    /// With its parentheses.
    pub span: Span,
}

#[derive(Debug)]
pub struct Select {
    pub distinct: bool,
    pub distinct_on: Vec<Expr>,
    pub items: Vec<SelectItem>,
    /// A list with commas is a join of the kind [`JoinKind::Comma`].
    pub from: Option<FromItem>,
    pub filter: Option<Expr>,
    pub group_by: Vec<Expr>,
    pub having: Option<Expr>,
    pub windows: Vec<NamedWindow>,
    pub span: Span,
}

#[derive(Debug)]
pub struct SelectItem {
    pub expr: Expr,
    pub alias: Option<Name>,
}

#[derive(Debug)]
pub struct NamedWindow {
    pub name: Name,
    pub window: Window,
}

#[derive(Debug)]
pub struct OrderKey {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: Option<bool>,
    pub span: Span,
}

#[derive(Debug)]
pub struct FromItem {
    pub kind: FromKind,
    pub alias: Option<Alias>,
    pub lateral: bool,
    pub span: Span,
}

#[derive(Debug)]
pub struct Alias {
    pub name: Name,
    pub columns: Vec<Name>,
}

#[derive(Debug)]
pub enum FromKind {
    /// A table, a view or a CTE. `sample` has the arguments of its TABLESAMPLE.
    Table {
        name: Path,
        only: bool,
        sample: Vec<Expr>,
    },
    /// One table function, or the several of a ROWS FROM. Each is a call, or a form that stands for one.
    Functions {
        functions: Vec<Expr>,
    },
    Subquery(Box<Query>),
    Join(Box<Join>),
    Parenthesized(Box<FromItem>),
}

#[derive(Debug)]
pub struct Join {
    pub kind: JoinKind,
    pub left: FromItem,
    pub right: FromItem,
    pub condition: JoinCondition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Comma,
    Cross,
    Inner,
    Left,
    Right,
    Full,
}

#[derive(Debug)]
pub enum JoinCondition {
    None,
    Natural,
    On(Expr),
    /// Postgres lets the joined columns have an alias of their own.
    Using {
        columns: Vec<Name>,
        alias: Option<Name>,
    },
}

impl FromItem {
    /// The calls of a table function.
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        let functions = match &self.kind {
            FromKind::Functions { functions, .. } => functions.as_slice(),
            _ => &[],
        };
        functions.iter().filter_map(|function| match &function.kind {
            super::ExprKind::Call(call) => Some(&**call),
            _ => None,
        })
    }
}
