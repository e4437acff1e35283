//! On Postgres: what a read-only subtransaction doesn't guard against.

use super::Postgres;
use crate::base::{Error, Kind, Result, json};
use crate::engine::sandbox::Guards;
use crate::engine::session::Context;
use crate::engine::{Database, Sandbox, SandboxedQuery, Sink, TemporaryRelation};

const REWRITTEN: &str = include_str!("../../../../sql/postgres/rewritten.sql");

impl Guards for Postgres {
    fn share_context(&self, context: &Context) -> String {
        json::write(context)
    }

    /// The server itself refuses a write, however it is reached.
    fn run_vetted(&self, sandbox: &Sandbox, query: &SandboxedQuery, sink: &mut dyn Sink) -> Result<()> {
        sandbox.db.run(sandbox.origin(), &query.sql, &query.params, sink).map(drop)
    }

    /// A table that was truncated or rewritten after the snapshot looks empty to it.
    fn confirm_reads(&self, db: &dyn Database) -> Result<()> {
        if !db.schema_may_have_moved() {
            return Ok(());
        }
        let rewritten: Vec<String> = db.query(REWRITTEN, &[])?;
        let Some(table) = rewritten.first() else { return Ok(()) };
        let message = format!("{table} was truncated, rewritten or replaced after the snapshot was taken");
        Err(Error::new(Kind::Rewritten, message).hint("Run the check again, in a new transaction."))
    }

    /// It is the sandbox that made the transaction read-only.
    fn explain_refusal(&self, error: Error) -> Error {
        match error.kind {
            Kind::ReadOnly => Error::new(Kind::WriteAttempt, error.message),
            _ => error,
        }
    }

    /// None, since a check runs with `pg_temp` at the end of its `search_path`.
    fn temporaries(&self, _: &Sandbox) -> Result<Vec<TemporaryRelation>> {
        Ok(Vec::new())
    }
}
