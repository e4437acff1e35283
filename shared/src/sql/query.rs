//! SHIM: use `sql::user_query` and `engine::read_query`.

use super::lexer::{Class, Token};
use super::user_query::Parameters;
use crate::base::{Dialect, Result};
use crate::engine::{Database, read_query};

pub type Query = super::UserQuery;

impl Query {
    pub fn read(db: &dyn Database, sql: &str) -> Result<Self> {
        read_query(db, sql, Parameters::Refused)
    }

    pub fn with_parameters(db: &dyn Database, sql: &str) -> Result<Self> {
        read_query(db, sql, Parameters::Allowed)
    }
}

pub fn one_query(dialect: Dialect, sql: &str) -> Result<Vec<Token<'_>>> {
    super::user_query::read_only_tokens(dialect, sql, Parameters::Refused)
}

/// Whether two queries differ only in spacing, comments and the letter case of words.
pub fn same_text(a: &[Token], b: &[Token]) -> bool {
    let same = |(a, b): (&Token, &Token)| a.text == b.text || (a.class == Class::Word && b.is(a.text));
    a.len() == b.len() && a.iter().zip(b).all(same)
}
