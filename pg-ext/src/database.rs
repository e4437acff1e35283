//! The core's `Database` over the backend that a call was made in.

use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::time::Duration;

use canary_core::base::spool::OpenTemporaryFile;
use canary_core::engine::{
    Backend, CHECK_LOCK_TIMEOUT, PlainState, PostgresBackend, PostgresEngine, PostgresSession, Scope, Sink,
    SqlOrigin, Transaction,
};
use canary_core::{Database, Error, Kind, Result, Value};

use crate::dispatch::listening_to_workers;
use crate::ffi::{self, Ending, FileOwner, SpiStatement};

/// Carries a check's context to parallel workers, which inherit settings and nothing else.
pub const CONTEXT_SETTING: &CStr = c"canary.context";

/// Tells parallel workers where their leader's [`ffi::WorkerFlag`] is.
pub const FLAG_SETTING: &CStr = c"canary.worker_flag";

type Body<'a> = &'a mut dyn FnMut() -> Result<()>;

/// What only the entry point knows about a call.
pub struct CallSite {
    pub extension_schema: String,
    pub has_computed_argument: bool,
}

pub struct Postgres {
    session: PostgresSession,
    /// As it was when the call began: a subtransaction of ours would count as a block of the caller's.
    transaction: Transaction,
    /// The calling statement's snapshot has been given up.
    is_renewed: Cell<bool>,
    file_owner: FileOwner,
    in_snapshot: Cell<bool>,
    /// Inside a snapshot that we took ourselves, how many changes of the schema came before it.
    changes_before_snapshot: Cell<Option<u64>>,
    in_write: Cell<bool>,
    /// An error that Postgres raised. Nothing may run until its subtransaction is rolled back.
    spoiled: RefCell<Option<Error>>,
}

impl Postgres {
    /// Runs one call. No name in canary's own SQL resolves through the caller's `search_path`.
    pub fn serve<T>(site: CallSite, call: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let search_path = ffi::setting(c"search_path");
        let db = Self {
            session: PostgresSession {
                engine: PostgresEngine::LINKED,
                database: ffi::database_name(),
                role: ffi::role_name(),
                search_path,
                has_standard_strings: ffi::setting(c"standard_conforming_strings") == "on",
                extension_schema: Some(site.extension_schema),
                plain_state: PlainState::default(),
                has_computed_argument: site.has_computed_argument,
            },
            transaction: if ffi::in_transaction_block() { Transaction::Open } else { Transaction::Statement },
            is_renewed: false.into(),
            file_owner: FileOwner::current(),
            in_snapshot: false.into(),
            changes_before_snapshot: None.into(),
            in_write: false.into(),
            spoiled: None.into(),
        };
        let settings = [
            (c"search_path", "pg_catalog, pg_temp"),
            (c"standard_conforming_strings", "on"),
            (c"array_nulls", "on"),
        ];
        ffi::with_settings(&settings, || db.unspoiled(|| call(&db)))
    }

    /// Fails if Postgres has raised an error, before `body` or during it, even one that was ignored.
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

    fn subtransaction(&self, ending: Ending, body: Body) -> Result<()> {
        self.unspoiled(|| {
            let result = ffi::subtransaction(ending, || self.unspoiled(body));
            self.spoiled.take();
            result
        })
    }

    /// The calling statement's snapshot, so that a check agrees with its own arguments. Under a write
    /// lock, a new one, which sees what the lock's last holder committed.
    fn snapshot(&self, body: Body) -> Result<()> {
        let outer = self.in_snapshot.replace(true);
        let result = self.subtransaction(Ending::Rollback, &mut || {
            let is_fresh = (self.in_write.get() || self.is_renewed.get()) && !outer;
            if is_fresh && ffi::takes_a_snapshot_for_each_statement() {
                self.changes_before_snapshot.set(Some(ffi::schema_changes_heard()));
            }
            ffi::push_snapshot(is_fresh);
            body()
        });
        if !outer {
            self.changes_before_snapshot.set(None);
        }
        self.in_snapshot.set(outer);
        result
    }

    /// Always rolled back, which undoes what a read-only transaction still allows: settings,
    /// notifications and writes to temporary tables.
    fn sandbox(&self, timeout: Option<Duration>, context: &str, body: Body) -> Result<()> {
        let callers_limit = ffi::setting(c"lock_timeout");
        let lock_timeout =
            if callers_limit == "0" { CHECK_LOCK_TIMEOUT.as_millis().to_string() } else { callers_limit };
        let settings = [
            (c"transaction_read_only", "on"),
            (c"row_security", "off"),
            (c"lock_timeout", &lock_timeout),
            (CONTEXT_SETTING, context),
        ];
        self.subtransaction(Ending::Rollback, &mut || {
            ffi::set_until_rollback(&settings);
            listening_to_workers(|| ffi::within_deadline(timeout, &mut *body))?;
            if ffi::subtransaction_has_written() {
                return Err(Error::new(
                    Kind::WriteAttempt,
                    "a function that the check calls wrote to the database",
                ));
            }
            Ok(())
        })
    }

    fn write(&self, body: Body) -> Result<()> {
        let outer = self.in_write.replace(true);
        let result = self.subtransaction(Ending::Commit, body);
        self.in_write.set(outer);
        result
    }

    /// An error that was raised outside any subtransaction leaves the setting to the abort that follows.
    fn lock_wait(&self, limit: Duration, body: Body) -> Result<()> {
        // Zero would mean for ever.
        let limit = limit.as_millis().clamp(1, i32::MAX as u128).to_string();
        ffi::with_settings(&[(c"lock_timeout", &limit)], || match self.unspoiled(body) {
            Err(error) if self.spoiled.borrow().is_some() => Err(error),
            result => Ok(result),
        })?
    }

    fn as_origin<T>(&self, origin: SqlOrigin, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let with_search_path = || match origin {
            SqlOrigin::Canary => body(),
            SqlOrigin::User { search_path } | SqlOrigin::Repeated { search_path } => {
                ffi::with_settings(&[(c"search_path", search_path)], body)
            }
        };
        self.refuse_if_spoiled()?;
        let result = ffi::catch(with_search_path);
        if let Err(error) = &result {
            self.spoiled.replace(Some(error.clone()));
        }
        result
    }
}

impl PostgresBackend for Postgres {
    fn session(&self) -> &PostgresSession {
        &self.session
    }

    fn schema_may_have_moved(&self) -> bool {
        match self.changes_before_snapshot.get() {
            Some(before) => ffi::schema_changes_heard() != before,
            None => ffi::schema_changed_in_this_transaction(),
        }
    }

    fn renew_snapshot(&self) -> bool {
        self.is_renewed.set(ffi::takes_a_snapshot_for_each_statement());
        self.is_renewed.get()
    }

    fn schema_stamp(&self) -> Option<String> {
        Some(ffi::schema_stamp())
    }

    fn deparse(&self, origin: SqlOrigin, select: &str) -> Result<Option<String>> {
        self.as_origin(origin, || ffi::deparse(select)).map(Some)
    }

    /// Inside the server no query is a round trip.
    fn prefetch(&self, _: &mut dyn FnMut()) -> Result<()> {
        Ok(())
    }
}

impl Database for Postgres {
    fn backend(&self) -> Backend<'_> {
        Backend::Postgres(self)
    }

    fn run(&self, origin: SqlOrigin, sql: &str, params: &[Value], sink: &mut dyn Sink) -> Result<u64> {
        let statement = SpiStatement { sql, params, read_only: self.in_snapshot.get() };
        let keeps_plan = match origin {
            SqlOrigin::Canary => true,
            // A user's parameters are constants in the plan.
            SqlOrigin::Repeated { .. } => params.is_empty(),
            SqlOrigin::User { .. } => false,
        };
        self.as_origin(origin, || if keeps_plan { statement.run_kept(sink) } else { statement.run(sink) })
    }

    fn send(&self, sql: &str, params: &[Value]) -> Result<()> {
        (self as &dyn Database).execute(sql, params).map(drop)
    }

    fn scope(&self, scope: Scope, body: Body) -> Result<()> {
        match scope {
            Scope::Snapshot => self.snapshot(body),
            Scope::Sandbox { timeout, context } => self.sandbox(timeout, context, body),
            Scope::Write { .. } => self.write(body),
            Scope::LockWait(limit) => self.lock_wait(limit, body),
        }
    }

    fn transaction(&self) -> Transaction {
        self.transaction
    }

    fn warn(&self, message: &str) {
        ffi::warn(message);
    }

    fn temporary_file(&self) -> OpenTemporaryFile {
        let owner = self.file_owner;
        Box::new(move || Some(owner.open()))
    }
}
