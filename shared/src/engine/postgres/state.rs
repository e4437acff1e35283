//! On Postgres: canary's own tables come with the extension, and pg_cron runs its cycles.

use super::Postgres;
use crate::base::{Dialect, Error, Kind, Result, Value};
use crate::engine::relations::Location;
use crate::engine::state::{EVERY_FIVE_MINUTES, OutboxQueues, Scheduler, StateTables};
use crate::engine::{Database, PostgresSession, Scope, SqlOrigin};
use crate::sql::{literal, quote};

/// pg_cron keeps one job of a name for each role.
const JOB: &str = "canary";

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

struct PgCron;

impl Scheduler for PgCron {
    fn command(&self, db: &dyn Database, options: Option<&str>) -> Result<String> {
        let schema = quote(Dialect::Postgres, &session(db)?.extension_schema);
        let options = options.map(|options| literal(Dialect::Postgres, options)).unwrap_or_default();
        Ok(format!("SELECT {schema}.canary_run({options})"))
    }

    fn schedule(&self, db: &dyn Database, cron: &str, command: &str) -> Result<i64> {
        require_pg_cron(db, command)?;
        let params = [JOB.into(), cron.into(), command.into()];
        change_jobs(db, || db.query_one("SELECT cron.schedule($1, $2, $3)", &params))
    }

    fn unschedule(&self, db: &dyn Database) -> Result<bool> {
        require_pg_cron(db, &self.command(db, None)?)?;
        let sql = "SELECT cron.unschedule(jobid) FROM cron.job
                   WHERE jobname::text = $1 AND username = current_user AND database = current_database()";
        change_jobs(db, || db.has_rows(SqlOrigin::Canary, sql, &[JOB.into()]))
    }
}

fn session(db: &dyn Database) -> Result<&PostgresSession> {
    db.postgres().ok_or_else(|| Error::internal("pg_cron was asked about another engine"))
}

/// The hint says how to schedule `command` from the database that has pg_cron.
fn require_pg_cron(db: &dyn Database, command: &str) -> Result<()> {
    if db.has_rows(SqlOrigin::Canary, "SELECT FROM pg_extension WHERE extname = 'pg_cron'", &[])? {
        return Ok(());
    }
    let name = &session(db)?.database;
    let database = literal(Dialect::Postgres, name);
    let job = literal(Dialect::Postgres, &format!("{JOB} {name}"));
    let command = literal(Dialect::Postgres, command);
    Err(Error::new(Kind::Unsupported, "pg_cron is not installed in this database").hint(format!(
        "Add pg_cron to shared_preload_libraries, set cron.database_name = {database}, restart, \
         and CREATE EXTENSION pg_cron. If it lives in another database, run there: \
         SELECT cron.schedule_in_database({job}, '{EVERY_FIVE_MINUTES}', {command}, {database})"
    )))
}

fn change_jobs<T>(db: &dyn Database, body: impl FnOnce() -> Result<T>) -> Result<T> {
    db.within(Scope::Write { eager: false }, body).map_err(|error| match error.kind {
        Kind::Denied => error.hint("A superuser must GRANT USAGE ON SCHEMA cron to this role."),
        _ => error,
    })
}
