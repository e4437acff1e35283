//! On Postgres: the functions that a database has.

use std::collections::BTreeSet;

use super::Postgres;
use crate::base::{Result, Value};
use crate::engine::Database;
use crate::engine::functions::Functions;

impl Functions for Postgres {
    fn volatile_functions(&self, db: &dyn Database, names: &BTreeSet<String>) -> Result<BTreeSet<String>> {
        let sql = "SELECT proname FROM pg_proc WHERE provolatile = 'v'
                   AND proname = ANY (ARRAY(SELECT jsonb_array_elements_text($1::jsonb))::name[])";
        Ok(db.query::<String>(sql, &[Value::json(names)])?.into_iter().collect())
    }

    fn aggregate_functions(&self, db: &dyn Database, names: &BTreeSet<String>) -> Result<BTreeSet<String>> {
        let sql = "SELECT proname FROM pg_proc WHERE prokind = 'a'
                   AND proname = ANY (ARRAY(SELECT jsonb_array_elements_text($1::jsonb))::name[])";
        Ok(db.query::<String>(sql, &[Value::json(names)])?.into_iter().collect())
    }
}
