//! The one trait through which the core reaches a database. No method has a default: an
//! implementation must say what it does, and the conformance suite holds it to these comments.

use std::time::Duration;

use serde::de::DeserializeOwned;

use super::rows::Decoded;
use super::{Engine, PostgresEngine};
use crate::base::spool::OpenTemporaryFile;
use crate::base::{Dialect, Error, Kind, Result, Value};

/// On Postgres a check waits this long for a table's lock, unless the session has a `lock_timeout` of its own.
pub const CHECK_LOCK_TIMEOUT: Duration = Duration::from_secs(5);

/// A result row. Values are fetched on demand, since most rows of a large result need only their key.
pub trait Row {
    fn width(&self) -> usize;
    fn get(&self, column: usize) -> Result<Value>;

    fn values(&self) -> Result<Vec<Value>> {
        (0..self.width()).map(|column| self.get(column)).collect()
    }
}

impl Row for Vec<Value> {
    fn width(&self) -> usize {
        self.len()
    }

    fn get(&self, column: usize) -> Result<Value> {
        let value = self.as_slice().get(column).cloned();
        value.ok_or_else(|| Error::internal(format_args!("a row has no column {column}")))
    }
}

/// Receives a result as it is produced. It must not use the database meanwhile.
pub trait Sink {
    /// Called once for a query, before any row, and also if there is none.
    fn columns(&mut self, names: Vec<String>) -> Result<()>;
    fn row(&mut self, row: &dyn Row) -> Result<()>;
}

/// A closure reads by position, which suits a select list that its caller has just built.
impl<F: FnMut(&dyn Row) -> Result<()>> Sink for F {
    fn columns(&mut self, _: Vec<String>) -> Result<()> {
        Ok(())
    }

    fn row(&mut self, row: &dyn Row) -> Result<()> {
        self(row)
    }
}

/// Whose SQL a statement is.
#[derive(Clone, Copy)]
pub enum SqlOrigin<'a> {
    /// canary's own, from a fixed set of texts. No name in it resolves through the caller's settings.
    Canary,
    /// A user's. On Postgres it runs under this `search_path`.
    User { search_path: &'a str },
    /// The same, for one that will be run again and again, so that its plan is worth keeping.
    Repeated { search_path: &'a str },
}

/// A bracket around several statements. If its body fails, whatever the body wrote is undone.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// Every read inside sees the database at one instant.
    Snapshot,
    /// Inside a snapshot: nothing may be written or hidden, and an error spoils nothing outside.
    Sandbox {
        timeout: Option<Duration>,
        /// What [`super::Session::adopt`] needs in another process that works on the same query.
        context: &'a str,
    },
    /// All or nothing, joining the caller's transaction if there is one. If `eager`, SQLite takes
    /// its write locks at once, rather than at the first write.
    Write { eager: bool },
    /// No wait for a lock inside lasts longer than this.
    LockWait(Duration),
}

/// What the caller has open around this call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transaction {
    /// Nothing: after a failed write, the next attempt starts afresh.
    None,
    /// The calling statement holds a snapshot, and commits when it ends.
    Statement,
    /// A transaction that the caller will commit.
    Open,
}

/// Facts about a Postgres session, as they were when the call began.
pub struct PostgresSession {
    pub engine: PostgresEngine,
    pub database: String,
    /// `CURRENT_USER`.
    pub role: String,
    pub search_path: String,
    /// The caller's `standard_conforming_strings`. Inside the call it is on.
    pub has_standard_strings: bool,
    /// The schema that holds canary's functions. `None` if the call does without the extension.
    pub extension_schema: Option<String>,
    /// Unused if the call has the extension.
    pub plain_state: PlainState,
    /// Whether the calling statement worked out an argument, and so may have read it under its snapshot.
    pub has_computed_argument: bool,
}

/// Where state is kept without the extension.
#[derive(Default)]
pub struct PlainState {
    pub schema: String,
    /// Whether this role's tables were there when the session began.
    pub has_tables: bool,
    /// Likewise the record of migrations, whoever made it.
    pub has_migrations: bool,
    /// The schema is a tenant's: it has the application's tables too, and no other schema's stand in for them.
    pub is_tenants: bool,
}

/// Which engine is behind a connection, with what only that engine can be asked.
#[derive(Clone, Copy)]
pub enum Backend<'a> {
    Sqlite(&'a dyn SqliteBackend),
    Postgres(&'a dyn PostgresBackend),
}

pub trait SqliteBackend {
    /// Turns enforcement on or off, and returns what it was. Unlike the pragma, this still works
    /// after an interrupt.
    fn enforce_foreign_keys(&self, on: bool) -> bool;
}

pub trait PostgresBackend {
    fn session(&self) -> &PostgresSession;

    /// False only if no other transaction can have changed a definition since the snapshot was taken.
    fn schema_may_have_moved(&self) -> bool;

    /// Lets every later `Scope::Snapshot` see what has been committed by the time it opens. False if
    /// the transaction is bound to its one snapshot. Call it outside any.
    fn renew_snapshot(&self) -> bool;

    /// Text that changes when the role, any relation or a setting that gives constants their meaning does; `None` if that can't be known.
    fn schema_stamp(&self) -> Option<String>;

    /// A SELECT as the server prints it once it has resolved its names and types. `None` from a client,
    /// which has no way to ask for that.
    fn deparse(&self, origin: SqlOrigin, select: &str) -> Result<Option<String>>;

    /// Where each query is a round trip, this runs `work` a few times to learn which it asks, and asks them
    /// together. Meanwhile a query may fail as [`Kind::Deferred`]. The answers serve until the snapshot
    /// ends, so `work` must ask only what stays the same under it, and have few rows. Call it inside one.
    fn prefetch(&self, work: &mut dyn FnMut()) -> Result<()>;
}

pub trait Database {
    fn backend(&self) -> Backend<'_>;

    /// Runs one statement with `$1`, `$2`… bound, and returns the number of rows that it
    /// inserted, updated or deleted.
    /// On Postgres an error spoils the innermost scope, so it must be passed out of that scope.
    fn run(&self, origin: SqlOrigin, sql: &str, params: &[Value], sink: &mut dyn Sink) -> Result<u64>;

    /// Runs one of canary's own statements, whose result isn't wanted. It may be sent along with the next,
    /// so its error may come from any later statement of its scope, or from the end of a write.
    fn send(&self, sql: &str, params: &[Value]) -> Result<()>;

    fn scope(&self, scope: Scope, body: &mut dyn FnMut() -> Result<()>) -> Result<()>;

    fn transaction(&self) -> Transaction;

    /// Writes to the server's log, where there is one. Never give it row data.
    fn warn(&self, message: &str);

    /// The way to a file for what doesn't fit in memory. It may be opened inside any scope, even by
    /// a sink, and outlasts that scope.
    fn temporary_file(&self) -> OpenTemporaryFile;
}

impl dyn Database + '_ {
    pub fn dialect(&self) -> Dialect {
        match self.backend() {
            Backend::Sqlite(_) => Dialect::Sqlite,
            Backend::Postgres(_) => Dialect::Postgres,
        }
    }

    pub(crate) fn engine(&self) -> &'static dyn Engine {
        match self.backend() {
            Backend::Sqlite(_) => &super::sqlite::Sqlite,
            Backend::Postgres(postgres) => postgres.session().engine.0,
        }
    }

    pub fn postgres(&self) -> Option<&PostgresSession> {
        match self.backend() {
            Backend::Sqlite(_) => None,
            Backend::Postgres(postgres) => Some(postgres.session()),
        }
    }

    /// The schema of the tenant whose call this is.
    pub fn tenant(&self) -> Option<&str> {
        let state = &self.postgres()?.plain_state;
        state.is_tenants.then_some(&state.schema)
    }

    /// Whether the schema may be newer than the snapshot. SQLite's is part of the snapshot.
    pub fn schema_may_have_moved(&self) -> bool {
        match self.backend() {
            Backend::Sqlite(_) => false,
            Backend::Postgres(postgres) => postgres.schema_may_have_moved(),
        }
    }

    /// See [`PostgresBackend::prefetch`]. SQLite is never far away.
    pub fn prefetch(&self, mut work: impl FnMut()) -> Result<()> {
        match self.backend() {
            Backend::Sqlite(_) => Ok(()),
            Backend::Postgres(postgres) => postgres.prefetch(&mut work),
        }
    }

    /// The rows of one of canary's own queries; [`super::rows`] says how they are decoded.
    pub fn query<T: DeserializeOwned>(&self, sql: &str, params: &[Value]) -> Result<Vec<T>> {
        self.query_by(SqlOrigin::Canary, sql, params)
    }

    pub fn query_by<T: DeserializeOwned>(
        &self,
        origin: SqlOrigin,
        sql: &str,
        params: &[Value],
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        let mut collect = |row| {
            rows.push(row);
            Ok(())
        };
        self.run(origin, sql, params, &mut Decoded::new(&mut collect))?;
        Ok(rows)
    }

    /// For a query that has exactly one row.
    pub fn query_one<T: DeserializeOwned>(&self, sql: &str, params: &[Value]) -> Result<T> {
        self.query_one_by(SqlOrigin::Canary, sql, params)
    }

    pub fn query_one_by<T: DeserializeOwned>(
        &self,
        origin: SqlOrigin,
        sql: &str,
        params: &[Value],
    ) -> Result<T> {
        let rows = self.query_by(origin, sql, params)?;
        let [row] = <[T; 1]>::try_from(rows)
            .map_err(|rows| Error::new(Kind::BadResult, format!("expected one row, found {}", rows.len())))?;
        Ok(row)
    }

    pub fn has_rows(&self, origin: SqlOrigin, sql: &str, params: &[Value]) -> Result<bool> {
        let mut found = false;
        self.run(origin, sql, params, &mut |_: &dyn Row| {
            found = true;
            Ok(())
        })?;
        Ok(found)
    }

    pub fn execute(&self, sql: &str, params: &[Value]) -> Result<u64> {
        self.execute_by(SqlOrigin::Canary, sql, params)
    }

    pub fn execute_by(&self, origin: SqlOrigin, sql: &str, params: &[Value]) -> Result<u64> {
        self.run(origin, sql, params, &mut |_: &dyn Row| Ok(()))
    }

    pub fn within<T>(&self, scope: Scope, body: impl FnOnce() -> Result<T>) -> Result<T> {
        // `scope` takes a closure that can be called again and returns nothing, so that it can be in a trait object.
        let mut body = Some(body);
        let mut result = None;
        self.scope(scope, &mut || {
            result = body.take().map(|body| body()).transpose()?;
            Ok(())
        })?;
        result.ok_or_else(|| Error::internal("a scope did not run its body"))
    }

    /// Repeats `attempt` while another connection's lock is in the way, for at most `timeout`.
    /// Postgres queues for its locks; SQLite does so only if the host has set a busy timeout.
    pub fn retry_on_busy<T>(&self, timeout: Duration, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let start = std::time::Instant::now();
        let may_retry = self.dialect() == Dialect::Sqlite && self.transaction() == Transaction::None;
        let mut pause = Duration::from_micros(500);
        loop {
            match attempt() {
                Err(error) if may_retry && error.is_contention() && start.elapsed() < timeout => {
                    std::thread::sleep(pause.min(timeout.saturating_sub(start.elapsed())));
                    pause = (pause * 2).min(Duration::from_millis(20));
                }
                result => return result,
            }
        }
    }

    /// Postgres looks an object up before it waits for its table. If it was dropped meanwhile, all
    /// that comes back is an internal error, whose text is never translated.
    pub(crate) fn name_schema_race(&self, error: Error) -> Error {
        let is_lost = ["cache lookup failed", "could not open relation with OID"]
            .iter()
            .any(|words| error.message.starts_with(words));
        if is_lost && error.sqlstate() == "XX000" && self.schema_may_have_moved() {
            Error::schema_moved()
        } else {
            error
        }
    }
}

impl Error {
    pub fn is_contention(&self) -> bool {
        (self.kind.is_busy() || self.kind == Kind::StaleSnapshot) && !self.fatal
    }
}
