//! The core's `Database` over an ordinary Postgres connection, for calls that only read. It needs
//! nothing on the server.

use std::cell::RefCell;

use canary_core::engine::{Backend, PostgresBackend, PostgresSession, Scope, Sink, SqlOrigin, Transaction};
use canary_core::{Database, Error, Kind, Result, Value};

use super::postgres::Postgres;

const CATALOG: &str = "pg_catalog, pg_temp";

pub struct Plain<'a> {
    connection: &'a Postgres,
    session: PostgresSession,
    /// The `search_path` in force, if it is known.
    path: RefCell<Option<String>>,
}

impl<'a> Plain<'a> {
    /// Runs `call` in one read-only transaction, and so under one snapshot.
    pub fn serve<T>(connection: &'a Postgres, call: impl FnOnce(&dyn Database) -> Result<T>) -> Result<T> {
        let session = PostgresSession {
            database: connection.database.clone(),
            search_path: connection.search_path.clone(),
            extension_schema: connection.extension_schema.clone().unwrap_or("public".into()),
        };
        connection.execute(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
             SET LOCAL standard_conforming_strings = on; SET LOCAL row_security = off",
        )?;
        let result = call(&Self { connection, session, path: None.into() });
        result.and_then(|value| connection.execute("ROLLBACK").map(|()| value))
    }

    /// Nothing can have been written, so rolling back undoes only settings, locks and an error.
    fn savepoint(&self, setup: &str, body: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.connection.execute(&format!("SAVEPOINT canary; {setup}"))?;
        let result = body();
        self.path.take();
        match result {
            Err(error) if error.fatal => Err(error),
            result => result.and(self.connection.execute("ROLLBACK TO canary; RELEASE canary")),
        }
    }
}

impl Database for Plain<'_> {
    fn backend(&self) -> Backend<'_> {
        Backend::Postgres(self)
    }

    fn run(&self, origin: SqlOrigin, sql: &str, params: &[Value], sink: &mut dyn Sink) -> Result<u64> {
        let path = match origin {
            SqlOrigin::Canary => CATALOG,
            SqlOrigin::User { search_path } | SqlOrigin::Repeated { search_path } => search_path,
        };
        if self.path.replace(Some(path.into())).as_deref() != Some(path) {
            self.connection.query("SELECT pg_catalog.set_config('search_path', $1, true)", &[path.into()])?;
        }
        let (names, rows) = self.connection.query_named(sql, params)?;
        sink.columns(names)?;
        rows.iter().try_for_each(|row| sink.row(row)).map(|()| 0)
    }

    fn scope(&self, scope: Scope, body: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        match scope {
            Scope::Snapshot | Scope::Sandbox { .. } => self.savepoint("", body),
            Scope::LockWait(limit) => self.savepoint(
                &format!("SET LOCAL lock_timeout = {}", limit.as_millis().clamp(1, i32::MAX as u128)),
                body,
            ),
            Scope::Write { .. } => Err(Error::internal("a plain connection only reads")),
        }
    }

    fn transaction(&self) -> Transaction {
        Transaction::Open
    }

    fn warn(&self, _: &str) {}
}

impl PostgresBackend for Plain<'_> {
    fn session(&self) -> &PostgresSession {
        &self.session
    }

    fn schema_may_have_moved(&self) -> bool {
        false
    }

    fn schema_stamp(&self) -> Option<String> {
        None
    }

    fn deparse(&self, _: SqlOrigin, _: &str) -> Result<String> {
        Err(Error::new(Kind::Unsupported, "this engine can't print a query"))
    }
}
