//! The core's `Database` over an ordinary Postgres connection, for calls that only read. It needs
//! nothing on the server.

use std::cell::RefCell;

use canary_core::db::{Author, PostgresSession, Row, Scope, Sink, Transaction};
use canary_core::{Database, Dialect, Error, Result, Value};

use super::postgres::Postgres;

const CATALOG: &str = "pg_catalog, pg_temp";

pub struct Plain<'a> {
    connection: &'a Postgres,
    session: PostgresSession,
    /// The `search_path` in force, if it is known.
    path: RefCell<Option<String>>,
}

struct Values(Vec<Value>);

impl Row for Values {
    fn width(&self) -> usize {
        self.0.len()
    }

    fn get(&self, column: usize) -> Result<Value> {
        Ok(self.0.get(column).cloned().unwrap_or(Value::Null))
    }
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
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn run(&self, author: Author, sql: &str, params: &[Value], sink: &mut dyn Sink) -> Result<u64> {
        let path = match author {
            Author::Canary => CATALOG,
            Author::User { search_path } | Author::Repeated { search_path } => search_path,
        };
        if self.path.replace(Some(path.into())).as_deref() != Some(path) {
            self.connection.query("SELECT pg_catalog.set_config('search_path', $1, true)", &[path.into()])?;
        }
        self.connection.query(sql, params)?.into_iter().try_for_each(|row| sink.row(&Values(row))).map(|()| 0)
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

    fn postgres(&self) -> Option<&PostgresSession> {
        Some(&self.session)
    }
}
