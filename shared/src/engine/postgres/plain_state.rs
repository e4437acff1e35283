//! On Postgres without the extension: canary's own tables are ordinary ones, made by the first call
//! that stores something. Their names have a prefix, so their schema may be one that the application uses.

use crate::base::{Dialect, Error, Kind, Result};
use crate::engine::{Database, PlainState};
use crate::sql::quote;

pub const STATE_TABLES: &str = include_str!("../../../../sql/postgres/plain-state.sql");
pub const ACCEPTANCES_TABLE: &str = include_str!("../../../../sql/postgres/plain-acceptances.sql");
pub const MIGRATIONS_TABLE: &str = include_str!("../../../../sql/postgres/plain-migrations.sql");

/// "canary" and an "s", in ASCII. Racing calls queue on it to make the tables.
const ADVISORY_LOCK: i64 = 0x63_616e_6172_7973;

/// ALTER DEFAULT PRIVILEGES may have let others write what was just made, and so choose the SQL that this
/// role runs. They may still read it, as a role that takes backups must.
const REVOCATIONS: &str = "
    SELECT DISTINCT format('REVOKE INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER ON %s FROM %s', c.oid::regclass,
                           CASE acl.grantee WHEN 0 THEN 'PUBLIC' ELSE acl.grantee::regrole::text END)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace, aclexplode(c.relacl) acl
    WHERE n.nspname = $1::name AND c.relname = ANY (string_to_array($2, ' ')::name[]) AND acl.grantee <> c.relowner";

impl PlainState {
    pub(super) fn prefix(&self) -> String {
        format!("{}._canary_", quote(Dialect::Postgres, &self.schema))
    }

    /// `None` if there is no such table.
    pub(super) fn owner_of(&self, db: &dyn Database, table: &str) -> Result<Option<String>> {
        let sql =
            "SELECT pg_get_userbyid(relowner) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                   WHERE nspname = $1::name AND relname = ('_canary_' || $2)::name";
        Ok(db.query(sql, &[self.schema.as_str().into(), table.into()])?.pop())
    }

    /// `tables` has their statements, and `first` is the name of one.
    pub(super) fn create(&self, db: &dyn Database, tables: &str, first: &str) -> Result<()> {
        db.send("SELECT pg_advisory_xact_lock($1)", &[ADVISORY_LOCK.into()])?;
        if let Some(owner) = self.owner_of(db, first)? {
            let message = format!("the schema {} holds the canary state of the role {owner}", self.schema);
            return Err(Error::new(Kind::Duplicate, message).hint("Choose another with --state-schema."));
        }
        self.create_schema(db)?;
        let mut names = Vec::new();
        for statement in tables.split_terminator(";\n") {
            db.send(&statement.replacen('@', &self.prefix(), 1), &[])?;
            let name = statement.split_once("TABLE @").and_then(|(_, rest)| rest.split(' ').next());
            names.extend(name.map(|name| format!("_canary_{name}")));
        }
        for revocation in
            db.query::<String>(REVOCATIONS, &[self.schema.as_str().into(), names.join(" ").into()])?
        {
            db.send(&revocation, &[])?;
        }
        Ok(())
    }

    /// CREATE SCHEMA IF NOT EXISTS would need the right to create one, even if it exists.
    fn create_schema(&self, db: &dyn Database) -> Result<()> {
        let sql = "SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = $1::name";
        let schema = quote(Dialect::Postgres, &self.schema);
        let created = match db.query::<bool>(sql, &[self.schema.as_str().into()])?.pop() {
            Some(true) => Ok(0),
            Some(false) => Err(Error::new(Kind::Denied, format!("permission denied for schema {schema}"))),
            None => db.execute(&format!("CREATE SCHEMA {schema}"), &[]),
        };
        created.map(drop).map_err(|error| match error.kind {
            Kind::Denied => error.hint(
                "Ask for CREATE on the database, or name a schema of this role's with --state-schema. \
                 A role that only reads can use `canary run --pack`.",
            ),
            _ => error,
        })
    }
}
