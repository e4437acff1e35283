//! On Postgres: whether a policy is stored as a CREATE would make it.

use serde::Deserialize;

use super::objects::select_object;
use super::printed::{Server, same_elements};
use super::properties::role_oid;
use crate::base::{Dialect, Result};
use crate::engine::migrations::{Definition, Lookup, SchemaObject};
use crate::engine::postgres::stored;
use crate::engine::{Sandbox, SqlOrigin};
use crate::sql::Relation;
use crate::sql::ast::Policy;

#[derive(Deserialize)]
struct Conditions {
    using_condition: Option<String>,
    check_condition: Option<String>,
}

impl Definition for Policy {
    fn is_stored(&self, sandbox: &Sandbox, origin: SqlOrigin, object: &SchemaObject) -> Result<bool> {
        let server = Server { sandbox, origin };
        let roles: Vec<_> = self.roles.iter().map(role_oid).collect();
        let sql = format!(
            "SELECT using_condition, check_condition FROM ({}) policy \
             WHERE policy.oid = ({}) AND polcmd = '{}' AND polpermissive = {} AND {}",
            stored::POLICIES,
            select_object("oid", object, Lookup::AsCreated),
            self.command,
            self.is_permissive,
            same_elements("polroles", &format!("ARRAY[{}]::pg_catalog.oid[]", roles.join(", ")))
        );
        let Some(found) = sandbox.db.query_by::<Conditions>(origin, &sql, &[])?.pop() else {
            return Ok(false);
        };
        let is_same = |wanted: &Option<String>, stored: &Option<String>| match (wanted, stored) {
            (Some(wanted), Some(stored)) => is_same_on(server, &self.table, wanted, stored),
            _ => Ok(wanted == stored),
        };
        Ok(is_same(&self.using, &found.using_condition)?
            && is_same(&self.with_check, &found.check_condition)?)
    }
}

/// Planning a scan of the table runs the policies that bind this role, and one may ask for a setting that
/// isn't there. Rows of the table's type have no policy.
fn is_same_on(server: Server, table: &Relation, wanted: &str, stored: &str) -> Result<bool> {
    let alias = Relation::unqualified(&table.name).sql(Dialect::Postgres);
    let table = table.sql(Dialect::Postgres);
    match server.is_same_condition(&format!("ONLY {table}"), wanted, stored) {
        Err(error) if error.is_unresolved() => {
            let rows = format!("pg_catalog.json_populate_recordset(NULL::{table}, '[]') AS {alias}");
            server.is_same_condition(&rows, wanted, stored)
        }
        compared => compared,
    }
}
