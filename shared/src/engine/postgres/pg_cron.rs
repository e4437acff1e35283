//! On Postgres: the pg_cron job that runs a role's cycles. pg_cron takes many a job that it will never
//! run, and nobody sees such a job fail.

use serde::Deserialize;

use crate::base::{Dialect, Error, Kind, Result};
use crate::engine::state::Scheduler;
use crate::engine::{Database, PostgresSession, Scope, SqlOrigin};
use crate::sql::{literal, quote};

/// pg_cron keeps one job of a name for each role.
const JOB: &str = "canary";

pub struct PgCron;

#[derive(Deserialize)]
struct Job {
    id: i64,
    database: String,
    /// Scheduling it again would make it neither active nor aimed at this server.
    is_dead: bool,
}

impl Scheduler for PgCron {
    fn command(&self, db: &dyn Database, options: Option<&str>) -> Result<String> {
        let schema = quote(Dialect::Postgres, session(db)?.extension_schema.as_deref().unwrap_or_default());
        let options = options.map(text).unwrap_or_default();
        Ok(format!("SELECT {schema}.canary_run({options})"))
    }

    fn schedule(&self, db: &dyn Database, cron: &str, command: &str) -> Result<i64> {
        let session = session(db)?;
        refuse_unless_role_can_connect(db, &session.role)?;
        if !has_pg_cron(db)? {
            return Err(not_installed().hint(how_to_schedule(session, cron, command)));
        }
        refuse_unless_jobs_are_launched(db)?;
        change_jobs(db, || {
            match job(db)? {
                Some(job) if job.database != session.database => return Err(name_is_taken(&job)),
                // A role may remove its job, but needs a grant to alter it.
                Some(job) if job.is_dead => remove(db, &job)?,
                _ => {}
            }
            db.query_one("SELECT cron.schedule($1, $2, $3)", &[JOB.into(), cron.into(), command.into()])
        })
    }

    fn unschedule(&self, db: &dyn Database) -> Result<bool> {
        let session = session(db)?;
        if !has_pg_cron(db)? {
            return Err(not_installed().hint(how_to_unschedule(session)));
        }
        change_jobs(db, || match job(db)? {
            Some(job) if job.database == session.database => remove(db, &job).map(|()| true),
            _ => Ok(false),
        })
    }
}

fn session(db: &dyn Database) -> Result<&PostgresSession> {
    db.postgres().ok_or_else(|| Error::internal("pg_cron was asked about another engine"))
}

fn text(text: &str) -> String {
    literal(Dialect::Postgres, text)
}

fn has_pg_cron(db: &dyn Database) -> Result<bool> {
    db.has_rows(SqlOrigin::Canary, "SELECT FROM pg_extension WHERE extname = 'pg_cron'", &[])
}

/// A job logs in as its role, even in a background worker.
fn refuse_unless_role_can_connect(db: &dyn Database, role: &str) -> Result<()> {
    let sql = "SELECT CASE WHEN NOT rolcanlogin THEN 'LOGIN' ELSE 'CONNECTION LIMIT 1' END FROM pg_roles
               WHERE rolname = current_user AND (NOT rolcanlogin OR rolconnlimit = 0 AND NOT rolsuper)";
    let Some(remedy) = db.query::<String>(sql, &[])?.pop() else { return Ok(()) };
    let message = format!("the role {role:?} can't log in, so pg_cron could never run its job");
    Err(Error::new(Kind::Denied, message).hint(format!(
        "Run ALTER ROLE {} {remedy}, or install and schedule the checks as another role.",
        quote(Dialect::Postgres, role)
    )))
}

/// Only a role that may read all settings sees these.
fn refuse_unless_jobs_are_launched(db: &dyn Database) -> Result<()> {
    let sql = "SELECT format('%s is %s', name, setting) FROM pg_settings
               WHERE name = 'cron.launch_active_jobs' AND setting = 'off'
                  OR name = 'cron.database_name' AND setting <> current_database()";
    match db.query::<String>(sql, &[])?.pop() {
        Some(cause) => Err(Error::new(Kind::Unsupported, format!("pg_cron runs no job from here: {cause}"))),
        None => Ok(()),
    }
}

fn job(db: &dyn Database) -> Result<Option<Job>> {
    let sql =
        "SELECT jobid AS id, database, NOT active OR nodeport <> current_setting('port')::int AS is_dead
               FROM cron.job WHERE jobname::text = $1 AND username = current_user";
    Ok(db.query(sql, &[JOB.into()])?.pop())
}

fn remove(db: &dyn Database, job: &Job) -> Result<()> {
    db.query_one::<bool>("SELECT cron.unschedule($1)", &[job.id.into()]).map(drop)
}

fn change_jobs<T>(db: &dyn Database, body: impl FnOnce() -> Result<T>) -> Result<T> {
    db.within(Scope::Write { eager: false }, body).map_err(|error| match error.kind {
        Kind::Denied => error.hint("A superuser must GRANT USAGE ON SCHEMA cron to this role."),
        _ => error,
    })
}

fn name_is_taken(job: &Job) -> Error {
    let message = format!("this role's pg_cron job {JOB:?} is for the database {:?}", job.database);
    Error::new(Kind::Duplicate, message).hint("Schedule that one under another name.")
}

fn not_installed() -> Error {
    Error::new(Kind::Unsupported, "pg_cron is not installed in this database")
}

fn job_elsewhere(session: &PostgresSession) -> String {
    text(&format!("{JOB} {}", session.database))
}

/// Only a superuser may call `schedule_in_database`. Without the role, the job would be the superuser's,
/// and would find none of the role's checks.
fn how_to_schedule(session: &PostgresSession, cron: &str, command: &str) -> String {
    let database = text(&session.database);
    let arguments =
        [job_elsewhere(session), text(cron), text(command), database.clone(), text(&session.role)];
    format!(
        "Add pg_cron to shared_preload_libraries, set cron.database_name = {database}, restart, \
         and CREATE EXTENSION pg_cron. If it lives in another database, as a superuser run there: \
         SELECT cron.schedule_in_database({})",
        arguments.join(", ")
    )
}

fn how_to_unschedule(session: &PostgresSession) -> String {
    format!(
        "If it lives in another database, as a superuser run there: \
         SELECT cron.unschedule(jobid) FROM cron.job WHERE jobname = {} AND username = {}",
        job_elsewhere(session),
        text(&session.role)
    )
}
