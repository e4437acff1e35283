//! On SQLite: no statement sets a property of an object.

use crate::base::{Error, Result};
use crate::engine::Sandbox;
use crate::engine::migrations::{Properties, ScriptedSetting};
use crate::engine::sqlite::Sqlite;

impl Properties for Sqlite {
    fn unsettled(&self, _: &Sandbox, _: &[ScriptedSetting]) -> Result<String> {
        Err(Error::internal("the grammar has read a property that only Postgres has"))
    }
}
