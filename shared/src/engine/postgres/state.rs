//! On Postgres: canary's own tables come with the extension, or else are those of [`super::plain_state`].

use super::Postgres;
use super::pg_cron::PgCron;
use super::plain_state::{ACCEPTANCES_TABLE, MIGRATIONS_TABLE, STATE_TABLES};
use crate::base::{Error, Kind, Result, Value};
use crate::engine::relations::Location;
use crate::engine::state::{OutboxQueues, Scheduler, StateTables};
use crate::engine::{Database, PlainState};

/// `None` if the call has the extension.
fn plain_state(db: &dyn Database) -> Option<&PlainState> {
    db.postgres().filter(|session| session.extension_schema.is_none()).map(|session| &session.plain_state)
}

fn extension_has(db: &dyn Database, relation: &str) -> Result<bool> {
    let sql =
        "SELECT EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, pg_extension e
                              WHERE nspname = 'canary' AND relname = $1::name AND extname = 'canary')";
    db.query_one(sql, &[relation.into()])
}

fn needs_update(to: &str) -> Error {
    Error::new(Kind::Unsupported, format!("this version of the extension can't {to}"))
        .hint("Run ALTER EXTENSION canary UPDATE.")
}

impl StateTables for Postgres {
    /// The extension's are views of the current role's rows, which is all that the role has rights to.
    fn state_prefix(&self, db: &dyn Database, _: &Location) -> String {
        plain_state(db).map_or("canary.own_".into(), PlainState::prefix)
    }

    /// Another role's tables don't count, since whoever writes the checks chooses the SQL that is run.
    fn has_state_tables(&self, db: &dyn Database, _: &Location) -> Result<bool> {
        match (plain_state(db), db.postgres()) {
            (Some(state), Some(session)) if !state.has_tables => {
                Ok(state.owner_of(db, "state")?.is_some_and(|owner| owner == session.role))
            }
            _ => Ok(true),
        }
    }

    fn create_state_tables(&self, db: &dyn Database, _: &Location) -> Result<()> {
        let state = plain_state(db).ok_or_else(|| Error::internal("the extension has its tables already"))?;
        state.create(db, STATE_TABLES, "state")
    }

    fn create_acceptances_table(&self, db: &dyn Database, _: &Location) -> Result<()> {
        match plain_state(db) {
            Some(state) => state.create(db, ACCEPTANCES_TABLE, "acceptances"),
            None if extension_has(db, "own_acceptances")? => Ok(()),
            None => Err(needs_update("keep accepted keys")),
        }
    }

    /// A statement must not run again for want of its record, so the extension's serves a plain call too.
    fn migrations_table(&self, db: &dyn Database) -> Result<Option<String>> {
        if let Some(state) = plain_state(db)
            && (state.has_migrations || state.owner_of(db, "migrations")?.is_some())
        {
            return Ok(Some(state.prefix() + "migrations"));
        }
        let is_shared = db.tenant().is_none() && extension_has(db, "own_migrations")?;
        Ok(is_shared.then(|| "canary.own_migrations".into()))
    }

    fn make_migrations_table(&self, db: &dyn Database) -> Result<String> {
        if let Some(table) = self.migrations_table(db)? {
            return Ok(table);
        }
        let Some(state) = plain_state(db) else {
            return Err(needs_update("record a statement that runs once"));
        };
        state.create(db, MIGRATIONS_TABLE, "migrations")?;
        Ok(state.prefix() + "migrations")
    }

    /// No ORDER BY or LIMIT reaches through a security barrier, so the extension has views for these.
    fn outbox_queues(&self, db: &dyn Database, _: &Location) -> Result<Option<OutboxQueues>> {
        if plain_state(db).is_some() {
            return Ok(Some(OutboxQueues::OF_TABLE));
        }
        Ok(extension_has(db, "own_queue")?.then_some(OutboxQueues { all: "@queue", firsts: "@queue_firsts" }))
    }

    /// They come with the tables, or with the update of the extension.
    fn index_outbox(&self, _: &dyn Database, _: &Location) -> Result<()> {
        Ok(())
    }

    /// Above READ COMMITTED, locking the state's row fails in this way if that row has changed.
    fn is_superseded(&self, error: &Error) -> bool {
        error.kind == Kind::StaleSnapshot
    }

    fn is_standby(&self, db: &dyn Database) -> Result<bool> {
        db.query_one("SELECT pg_is_in_recovery()", &[])
    }

    fn announce_alert(&self, db: &dyn Database, notice: &str) -> Result<()> {
        let sql = "SELECT pg_notify('canary', ($1::jsonb || jsonb_build_object('role', current_user))::text)";
        db.send(sql, &[Value::Json(notice.into())])
    }

    fn scheduler(&self, db: &dyn Database) -> Result<&'static dyn Scheduler> {
        if plain_state(db).is_some() {
            return Err(Error::new(Kind::Unsupported, "pg_cron can run a cycle only through the extension")
                .hint("Use the command `canary watch`, or `canary run` from a timer."));
        }
        Ok(&PgCron)
    }
}
