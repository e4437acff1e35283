//! SHIM: use `sql::user_query` and `engine::read_query`.

use super::user_query::Parameters;
use crate::base::Result;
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
