//! Postgres's functions and procedures. These hold their own text, since probes outlive the tree.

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
