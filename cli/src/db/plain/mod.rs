//! The core's `Database` over an ordinary Postgres connection. It needs nothing on the server.
//!
//! A call is one REPEATABLE READ transaction, each scope is a savepoint, and every setting is local
//! to the transaction. So the core sees what the extension would see in such a transaction.

mod settings;
mod user_sql;

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use canary_core::base::spool::OpenTemporaryFile;
use canary_core::engine::{
    Backend, PostgresBackend, PostgresEngine, PostgresSession, Scope, Sink, SqlOrigin, Transaction,
};
use canary_core::{Database, Error, Kind, Result, Value};
use settings::{CallersLimits, Settings};
use user_sql::UserSql;

use super::postgres::{Parameter, Postgres};

/// No name in canary's own SQL resolves through the caller's `search_path`.
const OWN_SEARCH_PATH: &str = "pg_catalog, pg_temp";
/// A check waits this long for a table's lock, unless the session has a `lock_timeout` of its own.
const CHECK_LOCK_TIMEOUT: Duration = Duration::from_secs(5);

type Body<'a> = &'a mut dyn FnMut() -> Result<()>;

/// What a whole call may do.
#[derive(Clone, Copy, PartialEq)]
pub enum Permission {
    /// The server refuses every write, so a `Scope::Write` that writes fails as on a standby.
    Read,
    #[allow(dead_code, reason = "only the conformance suite writes over a plain connection")]
    Write,
}

#[derive(Clone, Copy)]
enum Ending {
    Keep,
    Undo,
}

pub struct Plain<'a> {
    connection: &'a Postgres,
    session: PostgresSession,
    statement_timeout: Option<Duration>,
    lock_timeout: Cell<Option<Duration>>,
    /// When the earliest time limit of the enclosing sandboxes ends.
    deadline: Cell<Option<Instant>>,
    /// The settings that the server has, if they are known.
    in_force: RefCell<Option<Settings>>,
    /// How many savepoints are open.
    depth: Cell<usize>,
    /// An error of a statement. Nothing may run until its savepoint is rolled back.
    spoiled: RefCell<Option<Error>>,
}

impl<'a> Plain<'a> {
    /// Runs one call. What it wrote is committed only if it succeeds.
    pub fn serve<T>(
        connection: &'a Postgres,
        permission: Permission,
        call: impl FnOnce(&dyn Database) -> Result<T>,
    ) -> Result<T> {
        let result = Self::begin(connection, permission).and_then(|db| db.unspoiled(|| call(&db)));
        let commits = result.is_ok() && permission == Permission::Write;
        let ended = connection.execute(if commits { "COMMIT" } else { "ROLLBACK" });
        let value = result?;
        ended.map(|()| value)
    }

    fn begin(connection: &'a Postgres, permission: Permission) -> Result<Self> {
        let read_only = if permission == Permission::Read { "READ ONLY" } else { "" };
        let limits: CallersLimits = connection.ask(&format!(
            "BEGIN ISOLATION LEVEL REPEATABLE READ {read_only};
             SET LOCAL standard_conforming_strings = on; SET LOCAL array_nulls = on; {}",
            CallersLimits::QUERY
        ))?;
        let about = &connection.about;
        Ok(Self {
            connection,
            session: PostgresSession {
                engine: PostgresEngine::LINKED,
                database: about.database.clone(),
                role: about.role.clone(),
                search_path: about.search_path.clone(),
                has_standard_strings: about.standard_conforming_strings == "on",
                extension_schema: about.extension_schema.clone().unwrap_or("public".into()),
                has_computed_argument: false,
            },
            statement_timeout: limits.statement_timeout()?,
            lock_timeout: limits.lock_timeout()?.into(),
            deadline: None.into(),
            in_force: None.into(),
            depth: 0.into(),
            spoiled: None.into(),
        })
    }

    /// Fails if a statement has failed, before `body` or during it, even one that was ignored.
    fn unspoiled<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        self.refuse_if_spoiled()?;
        let value = body()?;
        self.refuse_if_spoiled()?;
        Ok(value)
    }

    fn refuse_if_spoiled(&self) -> Result<()> {
        match &*self.spoiled.borrow() {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    /// Talks to the server, where a failure spoils the innermost scope.
    fn attempt<T>(&self, talk: impl FnOnce() -> Result<T>) -> Result<T> {
        self.refuse_if_spoiled()?;
        let result = talk();
        if let Err(error) = &result {
            self.spoiled.replace(Some(error.clone()));
        }
        result
    }

    fn execute(&self, statements: &str) -> Result<()> {
        self.attempt(|| self.connection.execute(statements))
    }

    fn savepoint<T>(&self, ending: Ending, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let depth = self.depth.get();
        let name = format!("canary_{depth}");
        self.execute(&format!("SAVEPOINT {name}"))?;
        self.depth.set(depth + 1);
        let mut result = self.unspoiled(body);
        self.depth.set(depth);
        if let (Ok(_), Ending::Keep) = (&result, ending) {
            match self.execute(&format!("RELEASE {name}")) {
                Ok(()) => return result,
                Err(error) => result = Err(error),
            }
        }
        match (result, self.roll_back_to(&name)) {
            (result, Ok(())) => result,
            (Err(error), Err(_)) | (Ok(_), Err(error)) => Err(error.into_fatal()),
        }
    }

    fn roll_back_to(&self, savepoint: &str) -> Result<()> {
        let roll_back = || {
            self.spoiled.take();
            self.in_force.take();
            self.execute(&format!("ROLLBACK TO {savepoint}; RELEASE {savepoint}"))
        };
        match roll_back() {
            // What is left of a sandbox's time limit can be too short even for this.
            Err(error) if error.kind == Kind::Canceled && self.deadline.get().is_some() => roll_back(),
            result => result,
        }
    }

    /// The transaction has one snapshot. As in the extension, nothing can be written inside.
    fn snapshot(&self, body: Body) -> Result<()> {
        self.savepoint(Ending::Undo, || {
            self.execute("SET LOCAL transaction_read_only = on")?;
            body()
        })
    }

    /// Always rolled back, which undoes what a read-only transaction still allows: settings,
    /// notifications and writes to temporary tables.
    fn sandbox(&self, timeout: Option<Duration>, body: Body) -> Result<()> {
        let outer_lock_timeout = self.lock_timeout.get();
        let outer_deadline = self.deadline.get();
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        self.lock_timeout.set(outer_lock_timeout.or(Some(CHECK_LOCK_TIMEOUT)));
        self.deadline.set([outer_deadline, deadline].into_iter().flatten().min());
        let result = self.savepoint(Ending::Undo, || self.without_writing(body));
        self.lock_timeout.set(outer_lock_timeout);
        self.deadline.set(outer_deadline);

        let is_late = deadline.is_some_and(|deadline| Instant::now() >= deadline);
        // A signal, or the loss of the connection, must reach the caller however late it is.
        let is_lost = self.spoiled.borrow().is_some() || crate::stop::signal().is_some();
        match timeout {
            Some(timeout) if is_late && !is_lost => Err(Error::timeout(timeout)),
            _ => result,
        }
    }

    fn without_writing(&self, body: Body) -> Result<()> {
        const WRITERS: &str = include_str!("writers.sql");
        let count_writers =
            |first: &str| self.attempt(|| self.connection.ask::<String>(&format!("{first}{WRITERS}")));
        let before = count_writers("SET LOCAL transaction_read_only = on; SET LOCAL row_security = off; ")?;
        body()?;
        if count_writers("")? != before {
            let message = "a function that the check calls wrote to the database";
            return Err(Error::new(Kind::WriteAttempt, message));
        }
        Ok(())
    }

    fn lock_wait(&self, limit: Duration, body: Body) -> Result<()> {
        let outer = self.lock_timeout.replace(Some(limit));
        let result = self.unspoiled(body);
        self.lock_timeout.set(outer);
        result
    }

    /// Gives the server the settings for the next statement, unless it has them.
    fn prepare_settings(&self, search_path: &str) -> Result<()> {
        let time_left =
            self.deadline.get().map(|deadline| deadline.saturating_duration_since(Instant::now()));
        if time_left.is_some_and(|left| left.is_zero()) {
            // The sandbox whose limit it is reports this as its timeout.
            return Err(Error::new(Kind::Canceled, "the time limit has passed"));
        }
        let wanted = Settings {
            search_path: search_path.into(),
            lock_timeout: self.lock_timeout.get(),
            statement_timeout: [self.statement_timeout, time_left].into_iter().flatten().min(),
        };
        if self.in_force.borrow().as_ref() != Some(&wanted) {
            self.execute(&wanted.sql())?;
            self.in_force.replace(Some(wanted));
        }
        Ok(())
    }

    fn run_own(&self, sql: &str, params: &[Value], sink: &mut dyn Sink) -> Result<u64> {
        self.prepare_settings(OWN_SEARCH_PATH)?;
        let params: Vec<_> = params.iter().map(Parameter::typed).collect();
        self.attempt(|| self.connection.run(sql, &params, sink))
    }

    fn run_users(&self, search_path: &str, mut statement: UserSql, sink: &mut dyn Sink) -> Result<u64> {
        loop {
            let mut run = || {
                self.prepare_settings(search_path)?;
                // The statement may change a setting itself.
                self.in_force.take();
                self.attempt(|| self.connection.run(&statement.sql, &statement.params, sink))
            };
            if !statement.params.iter().any(Parameter::is_untyped) {
                return run();
            }
            match self.savepoint(Ending::Keep, run) {
                Err(error) if statement.settle_type(&error) => {}
                result => return self.attempt(|| result),
            }
        }
    }
}

impl Database for Plain<'_> {
    /// No call that works without the extension has many rows.
    fn temporary_file(&self) -> OpenTemporaryFile {
        Box::new(|| None)
    }

    fn backend(&self) -> Backend<'_> {
        Backend::Postgres(self)
    }

    fn run(&self, origin: SqlOrigin, sql: &str, params: &[Value], sink: &mut dyn Sink) -> Result<u64> {
        match origin {
            SqlOrigin::Canary => self.run_own(sql, params, sink),
            SqlOrigin::User { search_path } | SqlOrigin::Repeated { search_path } => {
                let statement = self.attempt(|| UserSql::new(sql, params))?;
                self.run_users(search_path, statement, sink)
            }
        }
    }

    fn scope(&self, scope: Scope, body: Body) -> Result<()> {
        match scope {
            Scope::Snapshot => self.snapshot(body),
            // No other process runs the core, so none needs the context.
            Scope::Sandbox { timeout, context: _ } => self.sandbox(timeout, body),
            Scope::Write { .. } => self.savepoint(Ending::Keep, body),
            Scope::LockWait(limit) => self.lock_wait(limit, body),
        }
    }

    /// The transaction is the call's own, and ends with it.
    fn transaction(&self) -> Transaction {
        Transaction::Statement
    }

    /// A client has no way to write to the server's log.
    fn warn(&self, _: &str) {}
}

impl PostgresBackend for Plain<'_> {
    fn session(&self) -> &PostgresSession {
        &self.session
    }

    /// A client doesn't hear of other sessions' DDL, so it can never rule that out.
    fn schema_may_have_moved(&self) -> bool {
        true
    }

    /// The transaction is REPEATABLE READ.
    fn renew_snapshot(&self) -> bool {
        false
    }

    fn schema_stamp(&self) -> Option<String> {
        None
    }

    fn deparse(&self, _: SqlOrigin, _: &str) -> Result<String> {
        Err(Error::new(Kind::Unsupported, "this engine can't print a query"))
    }
}
