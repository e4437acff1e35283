//! The one trait through which the core reaches a database.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    Sqlite,
    Postgres,
}

impl Dialect {
    pub fn name(self) -> &'static str {
        self.pick("sqlite", "postgres")
    }

    pub fn pick<T>(self, sqlite: T, postgres: T) -> T {
        match self {
            Self::Sqlite => sqlite,
            Self::Postgres => postgres,
        }
    }
}

/// A result row. Values are fetched on demand, since most rows of a large result need only their key.
pub trait Row {
    fn width(&self) -> usize;
    fn get(&self, column: usize) -> Result<Value>;

    fn values(&self) -> Result<Vec<Value>> {
        (0..self.width()).map(|column| self.get(column)).collect()
    }
}

/// Receives a result as it is produced. It must not use the database meanwhile.
pub trait Sink {
    /// Called once, before any row.
    fn columns(&mut self, _names: Vec<String>) -> Result<()> {
        Ok(())
    }
    fn row(&mut self, row: &dyn Row) -> Result<()>;
}

impl<F: FnMut(&dyn Row) -> Result<()>> Sink for F {
    fn row(&mut self, row: &dyn Row) -> Result<()> {
        self(row)
    }
}

/// Whose SQL a statement is.
#[derive(Clone, Copy)]
pub enum Author<'a> {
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
        /// What [`crate::Session::adopt`] needs in another process that works on the same query.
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
    pub database: String,
    pub search_path: String,
    /// The schema that holds canary's functions.
    pub extension_schema: String,
}

pub trait Database {
    fn dialect(&self) -> Dialect;

    /// Runs one statement with `$1`, `$2`… bound, and returns the number of rows it changed.
    /// On Postgres an error spoils the innermost scope, so it must be passed out of that scope.
    fn run(&self, author: Author, sql: &str, params: &[Value], sink: &mut dyn Sink) -> Result<u64>;

    fn scope(&self, scope: Scope, body: &mut dyn FnMut() -> Result<()>) -> Result<()>;

    fn transaction(&self) -> Transaction;

    fn postgres(&self) -> Option<&PostgresSession> {
        None
    }

    /// False only if no other transaction can have altered a table since the snapshot was taken.
    fn schema_may_have_moved(&self) -> bool {
        false
    }

    /// On Postgres, text that changes when the role or any relation does.
    fn schema_stamp(&self) -> String {
        String::new()
    }

    /// On Postgres, a SELECT as the server prints it once it has resolved its names and types.
    fn deparse(&self, _author: Author, _select: &str) -> Result<String> {
        Err(Error::new(crate::Kind::Unsupported, "this engine can't print a query"))
    }

    /// On SQLite, turns enforcement on or off, and returns what it was. Unlike the pragma, this
    /// still works after an interrupt.
    fn enforce_foreign_keys(&self, on: bool) -> bool {
        on
    }

    /// Writes to the server's log, where there is one. Never give it row data.
    fn warn(&self, _message: &str) {}
}

impl dyn Database + '_ {
    pub fn rows(&self, sql: &str, params: &[Value]) -> Result<Vec<Vec<Value>>> {
        self.rows_by(Author::Canary, sql, params)
    }

    pub fn rows_by(&self, author: Author, sql: &str, params: &[Value]) -> Result<Vec<Vec<Value>>> {
        let mut rows = Vec::new();
        self.run(author, sql, params, &mut |row: &dyn Row| row.values().map(|values| rows.push(values)))?;
        Ok(rows)
    }

    pub fn execute(&self, sql: &str, params: &[Value]) -> Result<u64> {
        self.run(Author::Canary, sql, params, &mut |_: &dyn Row| Ok(()))
    }

    pub fn within<T>(&self, scope: Scope, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let (mut body, mut result) = (Some(body), None);
        self.scope(scope, &mut || {
            result = body.take().map(|body| body()).transpose()?;
            Ok(())
        })?;
        result.ok_or_else(|| Error::internal("a scope did not run its body"))
    }

    /// Repeats `attempt` while another connection's lock is in the way, for at most `patience`.
    /// Postgres queues for its locks; SQLite does so only if the host has set a busy timeout.
    pub fn patiently<T>(&self, patience: Duration, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let start = std::time::Instant::now();
        let may_retry = self.dialect() == Dialect::Sqlite && self.transaction() == Transaction::None;
        let mut pause = Duration::from_micros(500);
        loop {
            match attempt() {
                Err(error) if may_retry && error.is_contention() && start.elapsed() < patience => {
                    std::thread::sleep(pause.min(patience.saturating_sub(start.elapsed())));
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
        matches!(self.kind, crate::Kind::Busy | crate::Kind::StaleSnapshot) && !self.fatal
    }
}
