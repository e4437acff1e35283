//! Postgres's functions and procedures. These hold their own text, since probes outlive the tree.

use super::Span;
use crate::sql::Relation;

/// How a statement names a routine.
#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    pub name: Relation,
    /// The types of its input arguments. `None` if there is no list, so that the name alone must tell.
    pub inputs: Option<Vec<RoutineType>>,
    /// No argument has a mode. Postgres then also takes the list for all of a procedure's arguments.
    pub may_list_outputs: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RoutineType {
    /// As it is written.
    Named(String),
    /// `table.column%TYPE`.
    OfColumn { table: Relation, column: String },
}

#[derive(Clone, Debug)]
pub struct RoutineArgument {
    /// `None` if it isn't written, which means IN.
    pub mode: Option<ArgumentMode>,
    pub name: Option<String>,
    pub of_type: RoutineType,
    pub default: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentMode {
    In,
    Out,
    InOut,
    Variadic,
    /// A column of `RETURNS TABLE`.
    Table,
}

impl RoutineArgument {
    pub fn is_input(&self) -> bool {
        !matches!(self.mode, Some(ArgumentMode::Out | ArgumentMode::Table))
    }
}

impl Signature {
    pub fn of(name: Relation, arguments: &[RoutineArgument]) -> Self {
        let inputs = arguments.iter().filter(|argument| argument.is_input());
        Self {
            name,
            inputs: Some(inputs.map(|argument| argument.of_type.clone()).collect()),
            may_list_outputs: arguments.iter().all(|argument| argument.mode.is_none()),
        }
    }
}

#[derive(Debug)]
pub enum RoutineStatement {
    Create(CreateRoutine),
    /// An ALTER that sets attributes.
    Alter {
        signature: Signature,
        attributes: RoutineAttributes,
    },
    Drop(DropRoutines),
}

#[derive(Debug)]
pub struct CreateRoutine {
    pub or_replace: bool,
    pub kind: RoutineKind,
    pub name: Relation,
    /// The columns of `RETURNS TABLE` come last.
    pub arguments: Vec<RoutineArgument>,
    /// `None` if its output arguments tell.
    pub result: Option<RoutineType>,
    pub returns_set: bool,
    pub language: String,
    pub attributes: RoutineAttributes,
    pub body: RoutineBody,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RoutineKind {
    Function,
    Window,
    Procedure,
}

#[derive(Debug)]
pub enum RoutineBody {
    /// What the string holds. In C, the library and then perhaps the symbol.
    Strings(Vec<String>),
    /// The expression after RETURN.
    Return(String),
    /// The queries of BEGIN ATOMIC.
    Atomic(Vec<String>),
}

/// What ALTER can set as well as CREATE. Each is listed only if it is written.
#[derive(Debug, Default)]
pub struct RoutineAttributes {
    /// Each value is spelt as `pg_proc` takes it.
    pub values: Vec<(RoutineAttribute, String)>,
    /// The last word on each setting.
    pub settings: Vec<RoutineSetting>,
    /// RESET ALL: it has no other settings.
    pub resets_all: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RoutineAttribute {
    Volatility,
    Strict,
    SecurityDefiner,
    Leakproof,
    Parallel,
    Cost,
    Rows,
    Support,
}

#[derive(Debug)]
pub struct RoutineSetting {
    /// In lower case.
    pub name: String,
    pub value: RoutineSettingValue,
}

#[derive(Debug, PartialEq)]
pub enum RoutineSettingValue {
    Unset,
    FromCurrent,
    /// Each without its quotes.
    Items(Vec<String>),
}

#[derive(Debug)]
pub struct DropRoutines {
    /// FUNCTION, PROCEDURE or ROUTINE.
    pub keyword: &'static str,
    pub signatures: Vec<Signature>,
    pub cascade: bool,
    /// From the first name to the end.
    pub objects_span: Span,
}
