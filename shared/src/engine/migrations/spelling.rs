//! Where the engines give the same words of a script different meanings.

/// What a name stands for in a definition.
#[derive(Clone, Copy, PartialEq)]
pub enum NamePlace {
    Table,
    Column,
    /// A column that is selected with no alias, and so names a column of the result.
    Result,
}

pub trait Spelling {
    /// The schema in which CREATE TEMPORARY makes its object.
    fn temporary_schema(&self) -> &'static str;

    /// Whether a name in double quotes is a string where no column has it.
    fn takes_quoted_name_for_string(&self) -> bool;

    /// The functions that read the clock if they are given `'now'`, or nothing.
    fn time_functions(&self) -> &'static [&'static str];

    /// Whether the views, triggers and foreign keys that name a table must go when it is dropped.
    fn drops_dependents(&self) -> bool;

    /// What a stored definition has in place of the name `old`, after a rename to `new`. Both are as written.
    fn as_renamed(&self, old: &str, new: &str, place: NamePlace) -> String;

    /// A join, in a form that can follow a table and a comma without reaching that table's columns.
    fn join_apart(&self, join: &str) -> String;
}
