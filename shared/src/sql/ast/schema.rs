//! CREATE, DROP and ALTER.
//!
//! A statement's head can be understood where a part of it isn't. That part is then an `Err`, and
//! whoever needs it must refuse.

use super::{Domain, Expr, ExprKind, Name, Path, Policy, Query, Span, Statement, Storage, TableDefinition};
use crate::sql::Understood;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Table,
    Index,
    View,
    MaterializedView,
    Trigger,
    Sequence,
    Schema,
    Type,
    Extension,
    Policy,
    Domain,
}

impl ObjectKind {
    pub const ALL: [Self; 11] = [
        Self::Table,
        Self::Index,
        Self::View,
        Self::MaterializedView,
        Self::Trigger,
        Self::Sequence,
        Self::Schema,
        Self::Type,
        Self::Extension,
        Self::Policy,
        Self::Domain,
    ];

    pub fn keywords(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Index => "index",
            Self::View => "view",
            Self::MaterializedView => "materialized view",
            Self::Trigger => "trigger",
            Self::Sequence => "sequence",
            Self::Schema => "schema",
            Self::Type => "type",
            Self::Extension => "extension",
            Self::Policy => "policy",
            Self::Domain => "domain",
        }
    }
}

/// An expression that stands by itself in a definition, such as a CHECK.
#[derive(Debug)]
pub struct Clause {
    pub expr: Understood<Expr>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Create {
    pub or_replace: bool,
    pub modifiers: Modifiers,
    pub kind: ObjectKind,
    pub concurrently: bool,
    pub if_not_exists: bool,
    /// Postgres lets an index go unnamed.
    pub name: Option<Path>,
    pub body: Understood<CreateBody>,
    /// All that follows the name.
    pub body_span: Span,
}

/// The words between CREATE and the kind of object.
#[derive(Clone, Copy, Debug, Default)]
pub struct Modifiers {
    pub temporary: bool,
    pub unlogged: bool,
    pub unique: bool,
    pub is_virtual: bool,
    pub constraint: bool,
}

#[derive(Debug)]
pub enum CreateBody {
    Table(TableDefinition),
    /// The module's name and its arguments, which only the module can read.
    VirtualTable(Span),
    Index(Index),
    View(View),
    Trigger(Trigger),
    Policy(Policy),
    Domain(Domain),
    /// That of a sequence, a schema, a type or an extension, or of a partition, a typed table or one made AS a query.
    Unread,
}

#[derive(Debug)]
pub struct Index {
    pub table: Path,
    /// `ON ONLY`: the index of a partitioned table, which is invalid until all its parts are attached.
    pub only: bool,
    pub method: Option<Name>,
    pub keys: Vec<IndexKey>,
    pub include: Vec<Name>,
    pub nulls_not_distinct: bool,
    /// Each `name = value` of its WITH clause.
    pub storage: Vec<Span>,
    pub predicate: Option<Clause>,
}

/// One key of an index, of a constraint or of an ON CONFLICT clause.
#[derive(Debug)]
pub struct IndexKey {
    /// As written, with any parentheses, and with the COLLATE that follows it.
    pub expr: Expr,
    /// Postgres's operator class, with its parameters.
    pub class: Option<Span>,
    pub descending: bool,
    /// Set only if NULLs go to the other end than usual.
    pub nulls_first: Option<bool>,
}

impl IndexKey {
    /// The expression without its outer parentheses and COLLATEs.
    pub fn value(&self) -> &Expr {
        let mut expr = &self.expr;
        while let ExprKind::Parenthesized(operand) | ExprKind::Collate { operand, .. } = &expr.kind {
            expr = operand;
        }
        expr
    }

    /// The outermost COLLATE, which is the one that counts.
    pub fn collation(&self) -> Option<&str> {
        match &self.expr.without_parentheses().kind {
            ExprKind::Collate { collation, .. } => Some(&collation.name.folded),
            _ => None,
        }
    }

    /// The column, if the key is just one.
    pub fn column(&self) -> Option<&str> {
        match &self.value().kind {
            ExprKind::Column(path) => path.unqualified(),
            _ => None,
        }
    }
}

#[derive(Debug)]
pub struct View {
    pub columns: Vec<Name>,
    /// A CHECK OPTION is among its options.
    pub storage: Storage,
    /// False for WITH NO DATA.
    pub is_populated: bool,
    pub query: Query,
}

#[derive(Debug)]
pub struct Trigger {
    pub timing: Timing,
    /// Sorted by their keywords.
    pub events: Vec<Event>,
    /// The columns of `UPDATE OF`, sorted.
    pub columns: Vec<String>,
    pub table: Path,
    /// Postgres's FROM, DEFERRABLE and REFERENCING clauses. It may be empty.
    pub extras: Span,
    pub each_row: bool,
    pub condition: Option<Expr>,
    pub action: TriggerAction,
    /// What follows BEGIN, with the END; or what follows EXECUTE FUNCTION.
    pub action_span: Span,
}

#[derive(Debug)]
pub enum TriggerAction {
    Statements(Understood<Vec<Statement>>),
    /// Each argument is one token, which the function gets as text.
    Function {
        name: Path,
        arguments: Vec<Span>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    Before,
    After,
    InsteadOf,
}

impl Timing {
    pub const ALL: [Self; 3] = [Self::Before, Self::After, Self::InsteadOf];

    pub fn keywords(self) -> &'static str {
        match self {
            Self::Before => "before",
            Self::After => "after",
            Self::InsteadOf => "instead of",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Delete,
    Insert,
    Truncate,
    Update,
}

impl Event {
    pub const ALL: [Self; 4] = [Self::Delete, Self::Insert, Self::Truncate, Self::Update];

    pub fn keyword(self) -> &'static str {
        match self {
            Self::Delete => "delete",
            Self::Insert => "insert",
            Self::Truncate => "truncate",
            Self::Update => "update",
        }
    }
}

#[derive(Debug)]
pub struct Drop {
    pub kind: ObjectKind,
    pub concurrently: bool,
    pub if_exists: bool,
    pub objects: Vec<DroppedObject>,
    pub cascade: bool,
    /// From the first object's name to the end.
    pub objects_span: Span,
}

#[derive(Debug)]
pub struct DroppedObject {
    pub name: Path,
    /// That of a Postgres trigger or policy.
    pub table: Option<Path>,
}

#[derive(Debug)]
pub struct AlterTable {
    pub if_exists: bool,
    pub only: bool,
    pub table: Path,
    /// From ALTER to the table's name. With any one action after it, it is a statement.
    pub head: Span,
    pub actions: Vec<AlterAction>,
}

#[derive(Debug)]
pub struct AlterAction {
    pub kind: Understood<Alteration>,
    pub span: Span,
}

#[derive(Debug)]
pub enum Alteration {
    /// The definition has this one column, and its constraints.
    AddColumn {
        name: Name,
        definition: Understood<TableDefinition>,
    },
    AddConstraint {
        name: Option<Name>,
        kind: ConstraintKind,
        definition: Understood<TableDefinition>,
    },
    DropColumn(Name),
    DropConstraint(Name),
    ValidateConstraint(Name),
    RenameTable(Name),
    RenameColumn {
        from: Name,
        to: Name,
    },
    RenameConstraint {
        from: Name,
        to: Name,
    },
    SetNotNull(Name),
    DropNotNull(Name),
    /// It sets a property of the table, or of this column.
    Set {
        column: Option<Name>,
        property: super::Property,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConstraintKind {
    PrimaryKey,
    Unique,
    Check,
    ForeignKey,
    Exclusion,
    NotNull,
}
