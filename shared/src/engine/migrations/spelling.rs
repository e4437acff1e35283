//! Where the engines give the same words of a script different meanings.

pub trait Spelling {
    /// The schema in which CREATE TEMPORARY makes its object.
    fn temporary_schema(&self) -> &'static str;

    /// Whether a name in double quotes is a string where no column has it.
    fn takes_quoted_name_for_string(&self) -> bool;

    /// The functions that read the clock if they are given `'now'`, or nothing.
    fn time_functions(&self) -> &'static [&'static str];

    /// A join, in a form that can follow a table and a comma without reaching that table's columns.
    fn join_apart(&self, join: &str) -> String;
}
