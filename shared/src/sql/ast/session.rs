//! Postgres's settings, and its COPY.

use crate::sql::Relation;

#[derive(Clone, Debug, PartialEq)]
pub struct SettingChange {
    /// In lower case. `all` for RESET ALL.
    pub name: String,
    /// As `set_config` takes it. `None` for the session's default.
    pub value: Option<String>,
    /// It ends with the transaction.
    pub is_local: bool,
}

#[derive(Debug)]
pub struct CopyFrom {
    pub table: Relation,
    /// Empty if it lists none.
    pub columns: Vec<String>,
    /// They are read as far as the first that has no value, which may be WHERE.
    pub options: Vec<CopyOption>,
}

#[derive(Debug)]
pub struct CopyOption {
    pub name: String,
    /// A string, or the name of a format.
    pub value: Option<String>,
}
