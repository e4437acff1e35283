//! On Postgres: canary's own tables come with the extension.

use super::Postgres;
use super::pg_cron::PgCron;
use crate::base::{Error, Kind, Result, Value};
use crate::engine::Database;
use crate::engine::relations::Location;
use crate::engine::state::{OutboxQueues, Scheduler, StateTables};

impl StateTables for Postgres {
    /// These are views of the current role's rows, which is all that the role has rights to.
    fn state_prefix(&self, _: &Location) -> &'static str {
        "canary.own_"
    }

    fn has_state_tables(&self, _: &dyn Database, _: &Location) -> Result<bool> {
        Ok(true)
    }

    fn create_state_tables(&self, _: &dyn Database, _: &Location) -> Result<()> {
        Err(Error::internal("only CREATE EXTENSION makes the state tables on Postgres"))
    }

    fn migrations_table(&self, db: &dyn Database) -> Result<Option<&'static str>> {
        let is_updated: bool =
            db.query_one("SELECT to_regclass('canary.own_migrations') IS NOT NULL", &[])?;
        Ok(is_updated.then_some("canary.own_migrations"))
    }

    fn make_migrations_table(&self, db: &dyn Database) -> Result<&'static str> {
        self.migrations_table(db)?.ok_or_else(|| {
            Error::new(
                Kind::Unsupported,
                "this version of the extension can't record a statement that runs once",
            )
            .hint("Run ALTER EXTENSION canary UPDATE.")
        })
    }

    /// No ORDER BY or LIMIT reaches through a security barrier, so these are views of their own.
    fn outbox_queues(&self, db: &dyn Database, _: &Location) -> Result<Option<OutboxQueues>> {
        let is_updated: bool = db.query_one("SELECT to_regclass('canary.own_queue') IS NOT NULL", &[])?;
        Ok(is_updated.then_some(OutboxQueues { all: "@queue", firsts: "@queue_firsts" }))
    }

    /// They come with the update of the extension.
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
        db.execute(sql, &[Value::Json(notice.into())])?;
        Ok(())
    }

    fn scheduler(&self) -> Result<&'static dyn Scheduler> {
        Ok(&PgCron)
    }
}
