//! The core's `Database` over the connection that a call was made on.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use canary_core::base::Finally;
use canary_core::base::spool::OpenTemporaryFile;
use canary_core::engine::{Backend, Row, Scope, Sink, SqlOrigin, SqliteBackend, Transaction};
use canary_core::{Database, Error, Kind, Result, Value};

use crate::ffi::{Access, Connection, PreparedStatement, guard};

type Body<'a> = &'a mut dyn FnMut() -> Result<()>;

pub struct Sqlite {
    connection: Connection,
    transaction: Transaction,
    /// Whether the innermost snapshot or write has a savepoint to roll back to.
    can_undo: Cell<bool>,
    in_sandbox: Cell<bool>,
    /// Whether a statement that may write has run in this call.
    wrote: Cell<bool>,
    /// Ends a transaction of ours after an interrupt, which fails every later statement, ROLLBACK
    /// too. SQLite rolls back by itself when the statement that it fails is a write.
    emergency_exit: RefCell<Option<PreparedStatement>>,
}

/// What a write leaves behind, whoever made it.
#[derive(PartialEq)]
struct WriteTraces {
    total_changes: i64,
    holds_write_lock: bool,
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
            emergency_exit: None.into(),
        }
    }

    fn execute(&self, sql: &str) -> Result<()> {
        self.connection.prepare(sql)?.step().map(drop)
    }

    fn prepare_emergency_exit(&self) {
        if let Ok(statement) = self.connection.prepare("BEGIN IMMEDIATE") {
            self.emergency_exit.replace(Some(statement));
        }
    }

    /// Runs `body` in a savepoint, which outside a transaction is one. SQLite allows none under a
    /// statement that writes; then `unprotected` runs it.
    fn savepoint(&self, body: Body, unprotected: impl FnOnce(Body) -> Result<()>) -> Result<()> {
        let owns_transaction = self.connection.autocommit();
        if owns_transaction {
            self.prepare_emergency_exit();
        }
        let opened = self.execute("SAVEPOINT canary");
        let outer = self.can_undo.replace(opened.is_ok());
        let result = match opened {
            Ok(()) => guard(body)
                .and_then(|()| self.execute("RELEASE canary"))
                .map_err(|error| self.undo(owns_transaction, error)),
            Err(error) if error.fatal => Err(self.undo(owns_transaction, error)),
            Err(_) => unprotected(body),
        };
        self.can_undo.set(outer);
        result
    }

    /// Leaves the savepoint after `cause`, and returns the error for the caller.
    fn undo(&self, owns_transaction: bool, cause: Error) -> Error {
        if owns_transaction { self.undo_transaction(cause) } else { self.undo_savepoint(cause) }
    }

    fn is_in_transaction(&self) -> bool {
        !self.connection.autocommit()
    }

    fn undo_transaction(&self, cause: Error) -> Error {
        if self.is_in_transaction()
            && self.execute("ROLLBACK").is_err()
            && let Some(mut statement) = self.emergency_exit.take()
        {
            // It is meant to fail.
            let _ = statement.step();
        }
        if self.is_in_transaction() {
            return cause.hint("A transaction was left open: roll back.").into_fatal();
        }
        cause
    }

    fn undo_savepoint(&self, cause: Error) -> Error {
        if !self.is_in_transaction() {
            return cause.hint("SQLite rolled back the whole transaction.").into_fatal();
        }
        // Rolling back would abort the caller's open cursors if its transaction has changed the schema.
        let undone = if self.wrote.get() { self.execute("ROLLBACK TO canary") } else { Ok(()) };
        match undone.and_then(|()| self.execute("RELEASE canary")) {
            Ok(()) => cause,
            Err(_) => cause.hint("Roll back the transaction.").into_fatal(),
        }
    }

    /// With a shared cache, `read_uncommitted` would show another connection's half-done transaction.
    fn without_dirty_reads(&self, body: Body) -> Result<()> {
        if self.pragma("PRAGMA read_uncommitted")? == 0 {
            return body();
        }
        // Compiling this pragma is what sets it. Running it would also abort the host's open cursors.
        self.connection.prepare("PRAGMA read_uncommitted = OFF")?;
        let _restore = Finally(|| drop(self.connection.prepare("PRAGMA read_uncommitted = ON")));
        if self.pragma("PRAGMA read_uncommitted")? != 0 {
            let message =
                "this connection may read uncommitted rows, and that can't be turned off for one call";
            return Err(Error::new(Kind::Unsupported, message).hint("Run PRAGMA read_uncommitted = OFF."));
        }
        body()
    }

    fn snapshot(&self, body: Body) -> Result<()> {
        self.savepoint(body, |body| {
            // A statement that has been stepped keeps the read transaction open.
            let mut pin = self.connection.prepare("SELECT (SELECT 1 FROM main.sqlite_master)")?;
            pin.step()?;
            body()
        })
    }

    fn write(&self, eager: bool, body: Body) -> Result<()> {
        let mut locked_body = || {
            if eager && self.can_undo.get() {
                self.lock()?;
            }
            body()
        };
        // Without a savepoint, only the failure of the calling statement undoes a part-done write.
        self.savepoint(&mut locked_body, |body| body().map_err(Error::into_fatal))
    }

    /// Inside a transaction BEGIN IMMEDIATE fails, but only after it has taken the locks, which stay.
    /// No other statement takes them without changing something.
    fn lock(&self) -> Result<()> {
        let Err(error) = self.execute("BEGIN IMMEDIATE") else { return Ok(()) };
        // SQLite has no code for this failure, but never translates its messages.
        let has_locks = error.kind == Kind::QueryFailed && error.message.contains("within a transaction");
        if has_locks { Ok(()) } else { Err(error) }
    }

    fn pragma(&self, sql: &str) -> Result<i64> {
        let mut pragma = self.connection.prepare(sql)?;
        Ok(if pragma.step()? { pragma.get(0)?.as_int().unwrap_or(0) } else { 0 })
    }

    /// A timeout of zero may stand for a handler of the host's own, which could not be put back.
    fn lock_wait(&self, limit: Duration, body: Body) -> Result<()> {
        let hosts_timeout = Duration::from_millis(self.pragma("PRAGMA busy_timeout")? as u64);
        if hosts_timeout.is_zero() {
            return body();
        }
        self.connection.set_busy_timeout(limit);
        let _restore = Finally(|| self.connection.set_busy_timeout(hosts_timeout));
        body()
    }

    fn traces(&self) -> WriteTraces {
        WriteTraces {
            total_changes: self.connection.total_changes(),
            holds_write_lock: self.connection.access() == Access::Write,
        }
    }

    /// A host's function can write on this connection without saying so. That is seen afterwards.
    fn sandbox(&self, timeout: Option<Duration>, body: Body) -> Result<()> {
        let before = self.traces();
        let outer = self.in_sandbox.replace(true);
        let result = self.connection.within_deadline(timeout, || guard(body));
        self.in_sandbox.set(outer);
        if self.can_undo.get() && self.connection.autocommit() {
            let ended =
                Error::new(Kind::WriteAttempt, "a function that the check calls ended the transaction");
            return Err(result.err().unwrap_or(ended).into_fatal());
        }
        if self.traces() == before {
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
        let is_users = !matches!(origin, SqlOrigin::Canary);
        // SQLite counts asking for the journal mode as a write.
        let only_asks = !is_users && sql.ends_with("journal_mode");
        let writes = !statement.is_read_only() && !only_asks;
        if writes && self.in_sandbox.get() {
            return Err(Error::new(Kind::WriteAttempt, "the statement would write"));
        }
        if writes {
            self.wrote.set(true);
        }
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
            // A change of schema expires the statement.
            self.prepare_emergency_exit();
        }
        // After any other statement, SQLite still has the count of the latest one that changed rows.
        let changed_rows = self.connection.total_changes() != before;
        Ok(if changed_rows { self.connection.changes() } else { 0 })
    }

    fn send(&self, sql: &str, params: &[Value]) -> Result<()> {
        (self as &dyn Database).execute(sql, params).map(drop)
    }

    fn scope(&self, scope: Scope, body: Body) -> Result<()> {
        match scope {
            Scope::Snapshot => self.without_dirty_reads(&mut || self.snapshot(body)),
            Scope::Sandbox { timeout, .. } => self.sandbox(timeout, body),
            Scope::Write { eager } => self.write(eager, body),
            Scope::LockWait(limit) => self.lock_wait(limit, body),
        }
    }

    fn transaction(&self) -> Transaction {
        self.transaction
    }

    /// SQLite has no log of its own, and the host's is not ours to write in.
    fn warn(&self, _: &str) {}

    fn temporary_file(&self) -> OpenTemporaryFile {
        let connection = self.connection;
        Box::new(move || match allows_temporary_files(connection) {
            Ok(true) => connection.open_temporary_file(),
            Ok(false) | Err(_) => None,
        })
    }
}

/// A host may keep its rows off the disk, as one with an encrypted database does, by `temp_store` or
/// by how its SQLite was built.
fn allows_temporary_files(connection: Connection) -> Result<bool> {
    const DEFAULT: i64 = 0;
    const FILE: i64 = 1;
    let number = |sql: &str| -> Result<Option<i64>> {
        let mut statement = connection.prepare(sql)?;
        Ok(if statement.step()? { statement.get(0)?.as_int() } else { None })
    };
    // `None` if this SQLite doesn't tell how it was built.
    let is_built_with = |setting: u8| {
        let used = number(&format!("SELECT sqlite_compileoption_used('TEMP_STORE={setting}')"));
        used.ok().flatten().map(|used| used == 1)
    };
    Ok(match number("PRAGMA temp_store")? {
        Some(FILE) => is_built_with(3) == Some(false),
        Some(DEFAULT) => is_built_with(3) == Some(false) && is_built_with(2) == Some(false),
        _ => is_built_with(0) == Some(true),
    })
}
