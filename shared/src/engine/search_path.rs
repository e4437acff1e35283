//! The Postgres `search_path` that a check or a script runs under.

use serde::{Deserialize, Serialize};

use super::postgres::own_schema::{self, OWN_SCHEMA, Occupants};
use crate::base::{Dialect, Error, Kind, Result};
use crate::engine::{Database, PostgresSession, SqlOrigin};
use crate::sql::write::quote_all;
use crate::sql::{Relation, quote};

/// What a setting lists for the schema that is named as the role is.
const ROLES_SCHEMA: &str = "$user";

#[derive(Clone, Serialize, Deserialize)]
pub struct SearchPath {
    setting: String,
    /// The schemas that the setting reached when the check was installed.
    schemas: Vec<String>,
}

/// The schemas that `setting` lists, as they are written there.
fn listed(setting: &str) -> Vec<&str> {
    let mut is_in_quotes = false;
    let is_separator = |character| {
        if character == '"' {
            is_in_quotes = !is_in_quotes;
        }
        character == ',' && !is_in_quotes
    };
    setting.split(is_separator).map(str::trim).filter(|schema| !schema.is_empty()).collect()
}

fn without_temp(setting: &str) -> Vec<&str> {
    let mut schemas = listed(setting);
    schemas.retain(|schema| !schema.trim_matches('"').eq_ignore_ascii_case("pg_temp"));
    schemas
}

/// The setting takes a bare word that SQL wouldn't, such as `my-app`.
fn name(written: &str) -> String {
    Relation::read(Dialect::Postgres, written).map_or(written.to_ascii_lowercase(), |read| read.name)
}

/// The names of the schemas that `setting` lists, `$user` among them.
pub fn schemas(setting: &str) -> Vec<String> {
    without_temp(setting).into_iter().map(name).collect()
}

/// Those of them that exist and may be used, in the order in which they are searched.
fn reached(db: &dyn Database, setting: &str) -> Result<Vec<String>> {
    let sql = "SELECT pg_catalog.unnest(pg_catalog.current_schemas(false))";
    db.query_by(SqlOrigin::Repeated { search_path: &without_temp(setting).join(", ") }, sql, &[])
}

/// The schemas that a verdict names. `None` on SQLite, and if they are `public` alone for the caller too.
pub fn to_report(db: &dyn Database, setting: &str) -> Result<Option<Vec<String>>> {
    let Some(caller) = db.postgres() else { return Ok(None) };
    let schemas = reached(db, setting)?;
    let goes_without_saying = schemas == ["public"] && setting == temp_last(&caller.search_path);
    Ok(if goes_without_saying { None } else { Some(schemas) })
}

/// `setting` with `pg_temp` last, so that a temporary table can't stand in for a real one.
pub fn temp_last(setting: &str) -> String {
    let mut schemas = without_temp(setting);
    schemas.push("pg_temp");
    schemas.join(", ")
}

/// `setting` without the schema that has the name of canary's own; `None` if it doesn't list that.
fn without_own_schema(setting: &str, session: &PostgresSession) -> Option<String> {
    // This spares nearly every call the reading of names.
    if session.role != OWN_SCHEMA && !setting.to_ascii_lowercase().contains(OWN_SCHEMA) {
        return None;
    }
    let is_own = |written: &&str| match name(written).as_str() {
        ROLES_SCHEMA => session.role == OWN_SCHEMA,
        name => name == OWN_SCHEMA,
    };
    let (own, others): (Vec<_>, Vec<_>) = listed(setting).into_iter().partition(is_own);
    if own.is_empty() { None } else { Some(others.join(", ")) }
}

/// The setting for a check that was installed with this path, or else for one of the caller's own.
/// Empty on SQLite.
pub fn for_check(db: &dyn Database, installed: Option<&SearchPath>) -> Result<String> {
    let Some(caller) = db.postgres() else { return Ok(String::new()) };
    // A tenant's schema may be a copy of the one in which its checks were installed.
    let setting = match installed.filter(|_| db.tenant().is_none()) {
        Some(installed) => installed.verified(db, caller)?,
        None => caller.search_path.clone(),
    };
    let Some(others) = without_own_schema(&setting, caller) else { return Ok(temp_last(&setting)) };
    Ok(match own_schema::occupants(db)? {
        Occupants::Application => temp_last(&setting),
        Occupants::Extension => temp_last(&others),
        Occupants::Both => temp_last(&format!("{others}, {OWN_SCHEMA}")),
    })
}

/// A script runs under the caller's own setting, as it would if the caller ran it, but for a schema
/// that is canary's alone. Empty on SQLite.
pub fn for_script(db: &dyn Database) -> Result<String> {
    let Some(caller) = db.postgres() else { return Ok(String::new()) };
    set_by_script(db, caller.search_path.clone())
}

/// The same for a setting of the script's own.
pub fn set_by_script(db: &dyn Database, setting: String) -> Result<String> {
    match db.postgres().and_then(|caller| without_own_schema(&setting, caller)) {
        Some(others) if own_schema::occupants(db)? == Occupants::Extension => Ok(others),
        _ => Ok(setting),
    }
}

/// The schemas that `setting` reaches, but for these.
pub fn without(db: &dyn Database, setting: &str, left_out: &[String]) -> Result<String> {
    let mut schemas = reached(db, setting)?;
    schemas.retain(|schema| !left_out.contains(schema));
    Ok(quote_all(Dialect::Postgres, schemas))
}

impl SearchPath {
    /// The caller's; `None` on SQLite, and for a tenant.
    pub fn current(db: &dyn Database) -> Result<Option<Self>> {
        let Some(session) = db.postgres().filter(|_| db.tenant().is_none()) else { return Ok(None) };
        let setting = without_temp(&session.search_path).join(", ");
        Ok(Some(Self { schemas: reached(db, &setting)?, setting }))
    }

    pub fn schemas(&self) -> &[String] {
        &self.schemas
    }

    /// The setting to run under. Postgres silently skips a schema that is gone or may not be used,
    /// and a check would then read some other schema's table of the same name.
    fn verified(&self, db: &dyn Database, caller: &PostgresSession) -> Result<String> {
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
        Ok(self.setting_for(&caller.role))
    }

    /// If the role has been renamed, `$user` still means the schema that it reached.
    fn setting_for(&self, role: &str) -> String {
        let names = schemas(&self.setting);
        let Some(former) = self.schemas.iter().find(|schema| *schema != role && !names.contains(schema))
        else {
            return self.setting.clone();
        };
        let former = quote(Dialect::Postgres, former);
        let pinned = |written| if name(written) == ROLES_SCHEMA { former.as_str() } else { written };
        listed(&self.setting).into_iter().map(pinned).collect::<Vec<_>>().join(", ")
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
