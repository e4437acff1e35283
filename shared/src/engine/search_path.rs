//! The Postgres `search_path` that a check runs under.

use serde::{Deserialize, Serialize};

use crate::base::{Dialect, Error, Kind, Result};
use crate::engine::{Database, SqlOrigin};
use crate::sql::Relation;

#[derive(Clone, Serialize, Deserialize)]
pub struct SearchPath {
    setting: String,
    /// The schemas that the setting reached when the check was installed.
    schemas: Vec<String>,
}

/// The schemas that `setting` lists, as they are written there, but for `pg_temp`.
fn without_temp(setting: &str) -> Vec<&str> {
    let mut is_in_quotes = false;
    let is_separator = |character| {
        if character == '"' {
            is_in_quotes = !is_in_quotes;
        }
        character == ',' && !is_in_quotes
    };
    let is_temp = |schema: &str| schema.trim_matches('"').eq_ignore_ascii_case("pg_temp");
    let schemas = setting.split(is_separator).map(str::trim);
    schemas.filter(|schema| !schema.is_empty() && !is_temp(schema)).collect()
}

/// The names of the schemas that `setting` lists, `$user` among them.
pub fn schemas(setting: &str) -> Vec<String> {
    // The setting takes a bare word that SQL wouldn't, such as `my-app`.
    let name = |written: &str| {
        Relation::read(Dialect::Postgres, written).map_or(written.to_ascii_lowercase(), |read| read.name)
    };
    without_temp(setting).into_iter().map(name).collect()
}

/// `setting` with `pg_temp` last, so that a temporary table can't stand in for a real one.
pub fn temp_last(setting: &str) -> String {
    let mut schemas = without_temp(setting);
    schemas.push("pg_temp");
    schemas.join(", ")
}

/// The setting for a check that was installed with this path, or else for one of the caller's own.
/// Empty on SQLite.
pub fn for_check(db: &dyn Database, installed: Option<&SearchPath>) -> Result<String> {
    match (db.postgres(), installed) {
        (Some(_), Some(installed)) => installed.verified(db),
        (Some(caller), None) => Ok(temp_last(&caller.search_path)),
        (None, _) => Ok(String::new()),
    }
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
            let message = format!("the schema {schema:?}, which was on the check's search_path, {problem}");
            return Err(Error::new(kind, message).hint("Restore it, or install the check again."));
        }
        Ok(temp_last(&self.setting))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pg_temp_goes_last_and_a_quoted_comma_stays() {
        assert_eq!(temp_last(r#"PG_TEMP, "a,b",public, "pg_temp""#), r#""a,b", public, pg_temp"#);
        assert_eq!(temp_last(""), "pg_temp");
    }
}
