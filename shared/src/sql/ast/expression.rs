//! Expressions.

use super::{FromItem, Name, OrderKey, Path, Query, Span};

#[derive(Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum ExprKind {
    /// Its value is in the text of its span.
    Literal(Literal),
    Parameter,
    Column(Box<Path>),
    /// `*`, or `t.*`.
    Star(Option<Box<Path>>),
    /// The keyword DEFAULT in place of a value.
    Default,
    /// CURRENT_TIMESTAMP and its kin, with any precision.
    Clock,
    /// CURRENT_USER and its kin.
    SessionValue,
    Parenthesized(Box<Expr>),
    /// `(a, b)`, or `ROW(…)`.
    Row(Vec<Expr>),
    Unary {
        operator: UnaryOperator,
        operand: Box<Expr>,
    },
    Binary {
        operator: BinaryOperator,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    /// A run of ANDs or of ORs, of any length.
    Logical {
        operator: LogicalOperator,
        operands: Vec<Expr>,
    },
    /// IS and IS NOT; also ISNULL, NOTNULL and NOT NULL.
    Is {
        operand: Box<Expr>,
        negated: bool,
        test: IsTest,
    },
    Between {
        operand: Box<Expr>,
        negated: bool,
        symmetric: bool,
        low: Box<Expr>,
        high: Box<Expr>,
    },
    In {
        operand: Box<Expr>,
        negated: bool,
        set: Box<InSet>,
    },
    Pattern {
        operator: PatternOperator,
        operand: Box<Expr>,
        negated: bool,
        pattern: Box<Expr>,
        escape: Option<Box<Expr>>,
    },
    /// `ANY (…)` or `ALL (…)` on the right of an operator. The operand is an array or a subquery.
    Quantified {
        quantifier: Quantifier,
        operand: Box<Expr>,
    },
    /// A query in parentheses, which its span includes.
    Subquery(Box<Query>),
    Exists(Box<Query>),
    /// `ARRAY(SELECT …)`.
    ArrayQuery(Box<Query>),
    /// `ARRAY[…]`, or a bare `[…]` inside one.
    Array(Vec<Expr>),
    Case(Box<Case>),
    Cast {
        operand: Box<Expr>,
        type_name: Span,
        syntax: CastSyntax,
    },
    Collate {
        operand: Box<Expr>,
        collation: Box<Path>,
    },
    /// Without a zone, it is AT LOCAL.
    AtTimeZone {
        operand: Box<Expr>,
        zone: Option<Box<Expr>>,
    },
    /// `a[i]`, or the slice `a[i:j]`, either of whose bounds may be left out.
    Subscript {
        operand: Box<Expr>,
        bounds: Vec<Expr>,
    },
    /// `(a).b`; without a name, `(a).*`.
    Field {
        operand: Box<Expr>,
        name: Option<Box<Name>>,
    },
    Call(Box<Call>),
    /// ROLLUP, CUBE, GROUPING SETS or `()`, in a GROUP BY.
    GroupingSet(Vec<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Literal {
    Null,
    Bool(bool),
    Number,
    /// In plain single quotes, where a doubled quote is the only escape.
    String,
    /// Postgres's other strings: with a prefix, in dollar quotes, or continued on another line.
    SpecialString,
    /// `x'…'`, or Postgres's `b'…'`.
    Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOperator {
    Not,
    Minus,
    Plus,
    BitNot,
    /// Another of Postgres's, as written here.
    Other(Span),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOperator {
    /// `=`, or SQLite's `==`.
    Equal,
    /// `<>` or `!=`.
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Concatenate,
    Overlaps,
    /// Any other symbols, or `OPERATOR(…)`, as written here.
    Other(Span),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogicalOperator {
    And,
    Or,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatternOperator {
    Like,
    Ilike,
    SimilarTo,
    Glob,
    Regexp,
    Match,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantifier {
    /// ANY or SOME.
    Any,
    All,
}

#[derive(Debug)]
pub enum IsTest {
    Null,
    Truth(bool),
    Unknown,
    DistinctFrom(Box<Expr>),
    /// SQLite's `a IS b`.
    SameAs(Box<Expr>),
    /// DOCUMENT, NORMALIZED or JSON, as written here.
    Other(Span),
}

#[derive(Debug)]
pub enum InSet {
    /// In a statement or a query, it may lack constants.
    List(Vec<Expr>),
    Query(Query),
    /// SQLite's `IN table` and `IN function(…)`.
    Table(FromItem),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CastSyntax {
    /// `CAST(a AS type)`.
    Call,
    /// `a::type`.
    Colons,
    /// `type 'text'`. The fields of an interval follow the text, inside the cast's span.
    Prefix,
}

#[derive(Debug)]
pub struct Case {
    pub operand: Option<Expr>,
    pub branches: Vec<CaseBranch>,
    pub otherwise: Option<Expr>,
}

#[derive(Debug)]
pub struct CaseBranch {
    pub condition: Expr,
    pub result: Expr,
}

#[derive(Debug)]
pub struct Call {
    pub name: Path,
    pub distinct: bool,
    /// That of `count(*)` is a [`ExprKind::Star`].
    pub arguments: Vec<Argument>,
    /// The parentheses around the arguments, and all between them.
    pub parentheses: Span,
    pub order_by: Vec<OrderKey>,
    pub within_group: Vec<OrderKey>,
    pub filter: Option<Expr>,
    pub over: Option<Window>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Argument {
    /// What stands before the value: `name =>`, VARIADIC, or the words of a form such as
    /// `TRIM(BOTH FROM a)` and `EXTRACT(year FROM a)`. Empty for a plain argument.
    pub lead: Span,
    /// `None` where such a form ends in words.
    pub value: Option<Expr>,
}

#[derive(Debug, Default)]
pub struct Window {
    /// The named window that it is, or that it builds on.
    pub base: Option<Name>,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<OrderKey>,
    /// The distances in its frame, as in `3 PRECEDING`.
    pub frame_offsets: Vec<Expr>,
    /// With its parentheses, if it has any.
    pub span: Span,
}

impl Window {
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let ordering = self.order_by.iter().map(|key| &key.expr);
        self.partition_by.iter().chain(ordering).chain(&self.frame_offsets)
    }
}

impl Call {
    /// The values of its arguments.
    pub fn values(&self) -> impl Iterator<Item = &Expr> {
        self.arguments.iter().filter_map(|argument| argument.value.as_ref())
    }

    /// Those, and the expressions of its clauses.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let ordering = self.order_by.iter().chain(&self.within_group).map(|key| &key.expr);
        self.values()
            .chain(ordering)
            .chain(&self.filter)
            .chain(self.over.iter().flat_map(Window::expressions))
    }
}

impl Expr {
    pub fn without_parentheses(&self) -> &Self {
        let mut expr = self;
        while let ExprKind::Parenthesized(inner) = &expr.kind {
            expr = inner;
        }
        expr
    }

    /// The expressions directly inside this one, in the order of the text. A subquery's are its own.
    pub fn children(&self) -> Vec<&Self> {
        use ExprKind::*;
        match &self.kind {
            Literal(_) | Parameter | Column(_) | Star(_) | Default | Clock | SessionValue => Vec::new(),
            Subquery(_) | Exists(_) | ArrayQuery(_) => Vec::new(),
            Parenthesized(operand)
            | Unary { operand, .. }
            | Quantified { operand, .. }
            | Cast { operand, .. }
            | Collate { operand, .. }
            | Field { operand, .. } => vec![operand],
            Row(operands) | Array(operands) | GroupingSet(operands) | Logical { operands, .. } => {
                operands.iter().collect()
            }
            Binary { left, right, .. } => vec![left, right],
            Is { operand, test: IsTest::DistinctFrom(other) | IsTest::SameAs(other), .. } => {
                vec![operand, other]
            }
            Is { operand, .. } => vec![operand],
            Between { operand, low, high, .. } => vec![operand, low, high],
            In { operand, set, .. } => match &**set {
                InSet::List(items) => [&**operand].into_iter().chain(items).collect(),
                InSet::Query(_) | InSet::Table(_) => vec![operand],
            },
            Pattern { operand, pattern, escape, .. } => {
                [&**operand, pattern].into_iter().chain(escape.as_deref()).collect()
            }
            AtTimeZone { operand, zone } => [&**operand].into_iter().chain(zone.as_deref()).collect(),
            Subscript { operand, bounds } => [&**operand].into_iter().chain(bounds).collect(),
            Case(case) => {
                let branches = case.branches.iter().flat_map(|branch| [&branch.condition, &branch.result]);
                case.operand.iter().chain(branches).chain(&case.otherwise).collect()
            }
            Call(call) => call.expressions().collect(),
        }
    }

    /// This expression and all inside it, but for those of subqueries, in the order of the text.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let expr = pending.pop()?;
            pending.extend(expr.children().into_iter().rev());
            Some(expr)
        })
    }
}
