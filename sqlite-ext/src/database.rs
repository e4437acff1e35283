//! The core's `Database` over the connection that a call was made on.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use canary_core::base::Finally;
use canary_core::engine::{Backend, Row, Scope, Sink, SqlOrigin, SqliteBackend, Transaction};
use canary_core::{Database, Error, Kind, Result, Value};

use crate::ffi::{Access, Connection, Statement, guard};

type Body<'a> = &'a mut dyn FnMut() -> Result<()>;

pub struct Sqlite {
    connection: Connection,
    transaction: Transaction,
    /// Whether the innermost snapshot or write has a savepoint to roll back to.
    can_undo: Cell<bool>,
    in_sandbox: Cell<bool>,
    wrote: Cell<bool>,
    /// Ends a transaction of ours after an interrupt, which fails every later statement, ROLLBACK
    /// too. SQLite rolls back by itself when the statement that it fails is a write.
    lever: RefCell<Option<Statement>>,
}

impl Sqlite {
    pub fn new(connection: Connection) -> Self {
        let transaction = match connection.access() {
            _ if !connection.autocommit() => Transaction::Open,
            Access::None => Transaction::None,
            Access::Read | Access::Write => Transaction::Statement,
        };
        Self {
            connection,
            transaction,
            can_undo: false.into(),
            in_sandbox: false.into(),
            wrote: false.into(),
            lever: None.into(),
        }
    }

    fn execute(&self, sql: &str) -> Result<()> {
        self.connection.prepare(sql)?.step().map(drop)
    }

    fn set_lever(&self) {
        if let Ok(lever) = self.connection.prepare("BEGIN IMMEDIATE") {
            self.lever.replace(Some(lever));
        }
    }

    /// Runs `body` in a savepoint, which outside a transaction is one. SQLite allows none under a
    /// statement that writes; then `unprotected` runs it.
    fn savepoint(&self, body: Body, unprotected: impl FnOnce(Body) -> Result<()>) -> Result<()> {
        let ours = self.connection.autocommit();
        if ours {
            self.set_lever();
        }
        let opened = self.execute("SAVEPOINT canary");
        let outer = self.can_undo.replace(opened.is_ok());
        let result = match opened {
            Ok(()) => guard(body)
                .and_then(|()| self.execute("RELEASE canary"))
                .map_err(|error| self.undo(ours, error)),
            Err(error) if error.fatal => Err(self.undo(ours, error)),
            Err(_) => unprotected(body),
        };
        self.can_undo.set(outer);
        result
    }

    fn undo(&self, ours: bool, cause: Error) -> Error {
        let open = || !self.connection.autocommit();
        if ours {
            if open() && self.execute("ROLLBACK").is_err() {
                let _ = self.lever.take().map(|mut lever| lever.step());
            }
            return if open() {
                cause.hint("A transaction was left open: roll back.").into_fatal()
            } else {
                cause
            };
        }
        if !open() {
            return cause.hint("SQLite rolled back the whole transaction.").into_fatal();
        }
        // Rolling back would abort the caller's open cursors if its transaction has changed the schema.
        let undone = if self.wrote.get() { self.execute("ROLLBACK TO canary") } else { Ok(()) };
        match undone.and_then(|()| self.execute("RELEASE canary")) {
            Ok(()) => cause,
            Err(_) => cause.hint("Roll back the transaction.").into_fatal(),
        }
    }

    fn snapshot(&self, body: Body) -> Result<()> {
        self.savepoint(body, |body| {
            // A statement that has been stepped keeps the read transaction open.
            let mut pin = self.connection.prepare("SELECT (SELECT 1 FROM main.sqlite_master)")?;
            pin.step()?;
            body()
        })
    }

    /// Inside a transaction BEGIN IMMEDIATE fails, but only after it has taken the locks, which stay.
    /// No other statement takes them without changing something.
    fn lock(&self) -> Result<()> {
        match self.execute("BEGIN IMMEDIATE") {
            Err(error)
                if error.kind == Kind::QueryFailed && error.message.contains("within a transaction") =>
            {
                Ok(())
            }
            result => result,
        }
    }

    /// A timeout of zero may stand for a handler of the host's own, which could not be put back.
    fn lock_wait(&self, limit: Duration, body: Body) -> Result<()> {
        let mut pragma = self.connection.prepare("PRAGMA busy_timeout")?;
        let own = if pragma.step()? { pragma.get(0)?.as_int().unwrap_or(0) as u64 } else { 0 };
        drop(pragma);
        if own == 0 {
            return body();
        }
        self.connection.set_busy_timeout(limit);
        let _restore = Finally(|| self.connection.set_busy_timeout(Duration::from_millis(own)));
        body()
    }

    /// A host's function can write on this connection without saying so. That is seen afterwards.
    fn sandbox(&self, timeout: Option<Duration>, body: Body) -> Result<()> {
        let state = || (self.connection.total_changes(), self.connection.access() == Access::Write);
        let before = state();
        self.in_sandbox.set(true);
        let result = self.connection.within_deadline(timeout, || guard(body));
        self.in_sandbox.set(false);
        if self.can_undo.get() && self.connection.autocommit() {
            let ended =
                Error::new(Kind::WriteAttempt, "a function that the check calls ended the transaction");
            return Err(result.err().unwrap_or(ended).into_fatal());
        }
        if state() == before {
            return result;
        }
        let wrote = Error::new(Kind::WriteAttempt, "a function that the check calls wrote to the database");
        let undone = self.can_undo.get() && self.execute("ROLLBACK TO canary").is_ok();
        Err(if undone { wrote } else { wrote.into_fatal() })
    }
}

impl SqliteBackend for Sqlite {
    fn enforce_foreign_keys(&self, on: bool) -> bool {
        self.connection.enforce_foreign_keys(on)
    }
}

impl Database for Sqlite {
    fn backend(&self) -> Backend<'_> {
        Backend::Sqlite(self)
    }

    fn run(&self, origin: SqlOrigin, sql: &str, params: &[Value], sink: &mut dyn Sink) -> Result<u64> {
        let mut statement = self.connection.prepare(sql)?;
        let writes = !statement.is_read_only();
        // Asking for the journal mode counts as a write.
        let is_users = !matches!(origin, SqlOrigin::Canary);
        let writes = writes && (is_users || !sql.ends_with("journal_mode"));
        if writes && self.in_sandbox.get() {
            return Err(Error::new(Kind::WriteAttempt, "the statement would write"));
        }
        self.wrote.set(self.wrote.get() || writes);
        statement.bind(params)?;
        let before = self.connection.total_changes();
        // The first step may compile the statement again, with other columns.
        let mut more = statement.step()?;
        sink.columns(statement.column_names())?;
        while more {
            sink.row(&statement)?;
            more = statement.step()?;
        }
        if writes && is_users {
            // A change of schema expires it.
            self.set_lever();
        }
        Ok(if self.connection.total_changes() == before { 0 } else { self.connection.changes() })
    }

    fn scope(&self, scope: Scope, body: Body) -> Result<()> {
        match scope {
            Scope::Snapshot => self.snapshot(body),
            Scope::Sandbox { timeout, .. } => self.sandbox(timeout, body),
            // Without a savepoint, only the failure of the calling statement undoes a part-done write.
            Scope::Write { eager } => self.savepoint(
                &mut || if eager && self.can_undo.get() { self.lock().and_then(|()| body()) } else { body() },
                |body| body().map_err(Error::into_fatal),
            ),
            Scope::LockWait(limit) => self.lock_wait(limit, body),
        }
    }

    fn transaction(&self) -> Transaction {
        self.transaction
    }

    /// SQLite has no log of its own, and the host's is not ours to write in.
    fn warn(&self, _: &str) {}
}
