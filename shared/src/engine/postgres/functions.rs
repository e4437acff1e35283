//! On Postgres: the functions that a database has.

use std::collections::BTreeSet;

use super::Postgres;
use crate::base::{Result, Value};
use crate::engine::Database;
use crate::engine::functions::Functions;

/// Those of the names that some function has of which `condition` holds.
fn names_where(db: &dyn Database, condition: &str, names: &BTreeSet<String>) -> Result<BTreeSet<String>> {
    let sql = format!(
        "SELECT proname FROM pg_proc WHERE {condition}
         AND proname = ANY (ARRAY(SELECT jsonb_array_elements_text($1::jsonb))::name[])"
    );
    Ok(db.query::<String>(&sql, &[Value::json(names)])?.into_iter().collect())
}

impl Functions for Postgres {
    fn volatile_functions(&self, db: &dyn Database, names: &BTreeSet<String>) -> Result<BTreeSet<String>> {
        names_where(db, "provolatile = 'v'", names)
    }

    fn aggregate_functions(&self, db: &dyn Database, names: &BTreeSet<String>) -> Result<BTreeSet<String>> {
        names_where(db, "prokind = 'a'", names)
    }
}
