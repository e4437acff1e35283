//! On Postgres: what a read-only subtransaction doesn't guard against.

use super::{Postgres, plain_helpers, redefined};
use crate::base::{Error, Kind, Result, json};
use crate::engine::sandbox::{Guards, SpoiledBy};
use crate::engine::session::Context;
use crate::engine::{Database, Misreading, Sandbox, SandboxedQuery, Sink, StoredViews, TemporaryRelation};
use crate::sql::Relation;

impl Guards for Postgres {
    fn share_context(&self, context: &Context) -> String {
        json::write(context)
    }

    /// The server itself refuses a write, however it is reached.
    fn run_vetted(&self, sandbox: &Sandbox, query: &SandboxedQuery, sink: &mut dyn Sink) -> Result<()> {
        super::own_schema::refuse_stand_ins(sandbox, &query.sql)?;
        if sandbox.db.postgres().is_some_and(|session| session.extension_schema.is_none()) {
            return plain_helpers::run(sandbox, query, sink);
        }
        sandbox.db.run(sandbox.origin(), &query.sql, &query.params, sink).map(drop)
    }

    fn without_helpers(&self, query: &SandboxedQuery) -> Result<String> {
        if query.helper().is_some() {
            plain_helpers::for_any_client(&query.sql)
        } else {
            Ok(query.sql.clone())
        }
    }

    fn confirm_reads(&self, sandbox: &Sandbox) -> Result<()> {
        if !sandbox.db.schema_may_have_moved() {
            return Ok(());
        }
        let changed = match sandbox.spoiled_by {
            SpoiledBy::NewStorage => redefined::first_rewritten(sandbox.db)?,
            SpoiledBy::NewDefinition => redefined::first_redefined(sandbox.db, &sandbox.search_path)?,
        };
        let Some(name) = changed else { return Ok(()) };
        let message = format!("{name} was truncated, rewritten or redefined after the snapshot was taken");
        Err(Error::new(Kind::Rewritten, message).hint("Try again, in a new transaction."))
    }

    fn is_schema_newer_than_snapshot(&self, db: &dyn Database) -> Result<bool> {
        Ok(db.schema_may_have_moved() && redefined::is_any_relation_redefined(db)?)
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

    /// None, since a view's names are resolved when it is made.
    fn misreadings(&self, _: &Sandbox, _: &StoredViews, _: &Relation) -> Result<Vec<Misreading>> {
        Ok(Vec::new())
    }
}
