//! On SQLite: the functions that a connection has.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::Sqlite;
use crate::base::Result;
use crate::engine::Database;
use crate::engine::functions::Functions;

const DETERMINISTIC: i64 = 0x800;
const DIRECT_ONLY: i64 = 0x8_0000;

/// One form of a function.
#[derive(Deserialize)]
pub struct Function {
    /// In lower case.
    pub name: String,
    #[serde(rename = "builtin")]
    pub is_built_in: bool,
    #[serde(rename = "type")]
    kind: FunctionKind,
    flags: i64,
}

#[derive(PartialEq, Deserialize)]
enum FunctionKind {
    #[serde(rename = "s")]
    Scalar,
    #[serde(rename = "a", alias = "w")]
    Aggregate,
}

impl Function {
    /// Only top-level SQL may call it, since it can do more than compute.
    pub fn is_direct_only(&self) -> bool {
        self.flags & DIRECT_ONLY != 0
    }

    pub fn is_volatile(&self) -> bool {
        self.is_direct_only() || (self.kind == FunctionKind::Scalar && self.flags & DETERMINISTIC == 0)
    }
}

/// Those that the connection has now. Its host can add one at any time.
pub fn list(db: &dyn Database) -> Result<Vec<Function>> {
    let mut functions: Vec<Function> = db.query("PRAGMA function_list", &[])?;
    for function in &mut functions {
        function.name.make_ascii_lowercase();
    }
    Ok(functions)
}

impl Functions for Sqlite {
    fn volatile_functions(&self, db: &dyn Database, names: &BTreeSet<String>) -> Result<BTreeSet<String>> {
        let volatile = list(db)?.into_iter().filter(Function::is_volatile).map(|function| function.name);
        Ok(volatile.filter(|name| names.contains(name)).collect())
    }

    fn aggregate_functions(&self, db: &dyn Database, names: &BTreeSet<String>) -> Result<BTreeSet<String>> {
        let aggregates = list(db)?.into_iter().filter(|function| function.kind == FunctionKind::Aggregate);
        Ok(aggregates.map(|function| function.name).filter(|name| names.contains(name)).collect())
    }
}
