//! The Postgres `search_path` that a check runs under.

use serde::{Deserialize, Serialize};

use crate::base::{Error, Kind, Result};
use crate::engine::Database;
use crate::engine::SqlOrigin;

#[derive(Clone, Serialize, Deserialize)]
pub struct SearchPath {
    setting: String,
    /// The schemas that the setting reached when the check was installed.
    schemas: Vec<String>,
}

fn without_temp(setting: &str) -> Vec<&str> {
    let mut quoted = false;
    let schemas = setting.split(|c| {
        quoted ^= c == '"';
        c == ',' && !quoted
    });
    schemas
        .map(str::trim)
        .filter(|schema| !schema.is_empty() && !schema.trim_matches('"').eq_ignore_ascii_case("pg_temp"))
        .collect()
}

/// `setting` with `pg_temp` last, so that a temporary table can't stand in for a real one.
pub fn temp_last(setting: &str) -> String {
    [without_temp(setting), vec!["pg_temp"]].concat().join(", ")
}

impl SearchPath {
    /// The caller's; `None` on SQLite.
    pub fn current(db: &dyn Database) -> Result<Option<Self>> {
        let Some(session) = db.postgres() else { return Ok(None) };
        let setting = without_temp(&session.search_path).join(", ");
        let sql = "SELECT pg_catalog.unnest(pg_catalog.current_schemas(false))";
        let schemas = db.query_by(SqlOrigin::User { search_path: &setting }, sql, &[])?;
        Ok(Some(Self { setting, schemas }))
    }

    /// The setting to run under. Postgres silently skips a schema that is gone or may not be used,
    /// and a check would then read some other schema's table of the same name.
    pub fn verified(&self, db: &dyn Database) -> Result<String> {
        for schema in &self.schemas {
            let sql = "SELECT has_schema_privilege(oid, 'USAGE') FROM pg_namespace WHERE nspname = $1::name";
            let (kind, problem) = match db.query::<bool>(sql, &[schema.as_str().into()])?.first() {
                Some(true) => continue,
                Some(false) => (Kind::Denied, "may no longer be used by this role"),
                None => (Kind::MissingTable, "no longer exists"),
            };
            return Err(Error::new(
                kind,
                format!("the schema {schema:?}, which was on the check's search_path, {problem}"),
            )
            .hint("Restore it, or install the check again."));
        }
        Ok(temp_last(&self.setting))
    }
}
