//! The current role's pg_cron job.

use serde_json::{Value as Json, json};

use crate::base::{Dialect, Error, Kind, Result};
use crate::checks::{Options, select};
use crate::engine::Database;
use crate::engine::Scope;
use crate::sql::{literal, quote};
use crate::store::{Store, int};

pub const EVERY_FIVE_MINUTES: &str = "*/5 * * * *";
/// pg_cron keeps one job of a name for each role.
const JOB: &str = "canary";

pub fn schedule(store: &mut Store, cron: &str, options: Option<&str>) -> Result<Json> {
    let parsed = Options::for_cycle(options)?;
    if parsed.now.is_some() || parsed.ledger.is_some() || !parsed.facts.is_empty() {
        return Err(Error::input(
            "options: a job can't have `now`, `facts` or `ledger`, which would be the same for ever",
        )
        .hint("Send facts with canary_report."));
    }
    let db = store.db;
    let command = command(db, options)?;
    if let Some(ids) = &parsed.only {
        store.read(|store| select(store, Some(ids)))?;
    }
    let params = [JOB.into(), cron.into(), command.as_str().into()];
    let job = with_pg_cron(db, &command, || db.rows("SELECT cron.schedule($1, $2, $3)", &params))?;
    Ok(
        json!({ "status": "scheduled", "job_id": job.first().map(|row| int(&row[0])), "cron": cron, "command": command }),
    )
}

pub fn unschedule(db: &dyn Database) -> Result<Json> {
    let sql = "SELECT cron.unschedule(jobid) FROM cron.job
               WHERE jobname::text = $1 AND username = current_user AND database = current_database()";
    let removed = with_pg_cron(db, &command(db, None)?, || db.rows(sql, &[JOB.into()]))?;
    Ok(json!({ "status": if removed.is_empty() { "unchanged" } else { "unscheduled" } }))
}

fn command(db: &dyn Database, options: Option<&str>) -> Result<String> {
    let session = db.postgres().ok_or_else(|| {
        Error::new(Kind::Unsupported, "SQLite has no scheduler")
            .hint("Use the command `canary watch`, or run SELECT canary_run() from cron.")
    })?;
    let options = options.map(|options| literal(Dialect::Postgres, options)).unwrap_or_default();
    Ok(format!("SELECT {}.canary_run({options})", quote(Dialect::Postgres, &session.extension_schema)))
}

fn with_pg_cron<T>(db: &dyn Database, command: &str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    if db.rows("SELECT FROM pg_extension WHERE extname = 'pg_cron'", &[])?.is_empty() {
        let text = |text: &str| literal(Dialect::Postgres, text);
        let database = db.postgres().map_or("", |session| &session.database);
        return Err(Error::new(Kind::Unsupported, "pg_cron is not installed in this database").hint(format!(
            "Add pg_cron to shared_preload_libraries, set cron.database_name = {0}, restart, and CREATE EXTENSION pg_cron. \
             If it lives in another database, run there: SELECT cron.schedule_in_database({1}, '{EVERY_FIVE_MINUTES}', {2}, {0})",
            text(database),
            text(&format!("{JOB} {database}")),
            text(command),
        )));
    }
    db.within(Scope::Write { eager: false }, body).map_err(|error| match error.kind {
        Kind::Denied => error.hint("A superuser must GRANT USAGE ON SCHEMA cron to this role."),
        _ => error,
    })
}
