//! What differs between the engines in the SQL that judges a check.

pub trait CheckSql {}
