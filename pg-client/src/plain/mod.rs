//! The core's `Database` over an ordinary Postgres connection.
//!
//! An outermost snapshot or write is a transaction, and each scope inside it a savepoint. Every setting is
//! local to its transaction, and is sent in the same round trip as the statement that needs it.

mod levels;
mod prefetch;
mod query;
mod scopes;
mod statement;
mod temporary_file;
mod user_sql;

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use canary_core::api::{Call, Table, calls};
use canary_core::base::escapes;
use canary_core::base::spool::OpenTemporaryFile;
use canary_core::engine::{
    Backend, PlainState, PostgresBackend, PostgresEngine, PostgresSession, Scope, Sink, SqlOrigin,
    Transaction,
};
use canary_core::{Database, Error, Kind, Result, Session, Value};
use levels::{Ending, Levels};
use prefetch::{Prefetched, Question};
use query::Query;
use scopes::Surroundings;
use statement::{Statement, limit, milliseconds};
use user_sql::UserSql;

use crate::{Connection, Parameter};

/// No name in canary's own SQL resolves through the caller's `search_path`.
const OWN_SEARCH_PATH: &str = "pg_catalog, pg_temp";

/// Each round answers queries that depend on those of the one before.
const MOST_PREFETCH_ROUNDS: usize = 16;

/// Whose state and helpers a call uses.
#[derive(Clone, Copy, PartialEq)]
pub enum Home {
    Extension,
    /// Ordinary tables in the connection's state schema.
    StateSchema,
}

pub struct Plain<'a> {
    connection: &'a Connection,
    session: PostgresSession,
    statement_timeout: Option<Duration>,
    /// What each statement needs, and the session lacks.
    fixed_settings: Vec<(&'static str, &'static str)>,
    levels: RefCell<Levels>,
    surroundings: RefCell<Surroundings>,
    /// The `lock_timeout` that the server was last given, while that is sure to hold. A script may
    /// shorten it meanwhile.
    lock_timeout_sent: Cell<Option<Option<Duration>>>,
    /// The innermost sandbox has had an answer that wasn't prefetched.
    has_asked_in_sandbox: Cell<bool>,
    prefetched: RefCell<Prefetched>,
}

impl<'a> Plain<'a> {
    pub fn invoke(
        connection: &'a Connection,
        home: Home,
        call: &'static Call,
        args: &[Value],
    ) -> Result<Table> {
        // A script must print a date as its session does. It gives canary no date or float to read.
        let scripts =
            [calls::MIGRATE_IF_NEEDED.name, calls::MIGRATION_PLAN.name, calls::MIGRATION_PROBES.name];
        let db = Self::new(connection, home, !scripts.contains(&call.name))?;
        db.finish(call.invoke(&db, &Session::default(), args))
    }

    pub fn serve<T>(
        connection: &'a Connection,
        home: Home,
        call: impl FnOnce(&dyn Database) -> Result<T>,
    ) -> Result<T> {
        let db = Self::new(connection, home, true)?;
        db.finish(call(&db))
    }

    fn new(connection: &'a Connection, home: Home, fixes_printing: bool) -> Result<Self> {
        connection.begin_call();
        let about = &connection.about;
        Ok(Self {
            connection,
            session: PostgresSession {
                engine: PostgresEngine::LINKED,
                database: about.database.clone(),
                role: about.role.clone(),
                search_path: connection.search_path(),
                has_standard_strings: about.standard_conforming_strings == "on",
                extension_schema: about.extension_schema.clone().filter(|_| home == Home::Extension),
                plain_state: PlainState {
                    schema: connection.state_schema.clone(),
                    has_tables: about.has_state,
                    has_migrations: about.has_migrations,
                    is_tenants: connection.is_tenants,
                },
                has_computed_argument: false,
            },
            statement_timeout: limit(&about.statement_timeout)?,
            fixed_settings: about.settings_to_fix(fixes_printing),
            levels: Levels::new(connection.is_in_transaction()).into(),
            surroundings: Surroundings::new(limit(&about.lock_timeout)?).into(),
            lock_timeout_sent: None.into(),
            has_asked_in_sandbox: false.into(),
            prefetched: RefCell::default(),
        })
    }

    /// Leaves the session as the call found it.
    fn finish<T>(&self, result: Result<T>) -> Result<T> {
        let mut levels = self.levels.borrow_mut();
        if levels.is_joined {
            levels.hold(self.connection.about.restoring());
        }
        let ended = levels.refuse_if_spoiled().and_then(|()| levels.flush(self.connection));
        if ended.is_err() && !levels.is_joined {
            // The error that matters is the first.
            let _ = self.connection.execute("ROLLBACK");
        }
        let value = result?;
        ended.map(|()| value)
    }

    fn settings(&self, search_path: &str, more: &[(&str, &str)]) -> Statement {
        Statement::setting(&[&[("search_path", search_path)], &self.fixed_settings[..], more].concat())
    }

    /// The statement under the limits of the scopes that are open. It must be sent: its lock limit is noted as set.
    fn query(&self, search_path: &str, statement: Statement, is_guarded: bool) -> Result<Query> {
        let surroundings = self.surroundings.borrow();
        let mut limits = Vec::new();
        let lock_timeout = milliseconds(surroundings.lock_timeout);
        let was_sent = self.lock_timeout_sent.replace(Some(surroundings.lock_timeout));
        if was_sent != Some(surroundings.lock_timeout) || !self.levels.borrow().is_in_transaction() {
            limits.push(("lock_timeout", lock_timeout.as_str()));
        }
        let time_left =
            surroundings.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        if time_left.is_some_and(|left| left.is_zero()) {
            // The sandbox whose limit it is reports this as its timeout.
            return Err(Error::new(Kind::Canceled, "the time limit has passed"));
        }
        let statement_timeout = milliseconds([self.statement_timeout, time_left].into_iter().flatten().min());
        let mut afterwards = None;
        if time_left.is_some() {
            limits.push(("statement_timeout", &statement_timeout));
            afterwards =
                Some(Statement::setting(&[("statement_timeout", &milliseconds(self.statement_timeout))]));
        }
        Ok(Query { settings: self.settings(search_path, &limits), statement, afterwards, is_guarded })
    }

    /// A failure spoils the innermost scope.
    fn attempt<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.levels.borrow().refuse_if_spoiled()?;
        work().inspect_err(|error| {
            if error.kind != Kind::Deferred {
                self.levels.borrow_mut().spoil(error);
            }
        })
    }

    fn ask(
        &self,
        search_path: &str,
        statement: Statement,
        is_users: bool,
        sink: &mut dyn Sink,
    ) -> Result<u64> {
        self.attempt(|| {
            let is_guarded = is_users && self.surroundings.borrow().in_sandbox;
            if let Some(answered) = self.ask_prefetched(search_path, &statement, is_guarded, sink) {
                return answered;
            }
            self.has_asked_in_sandbox.set(true);
            let query = self.query(search_path, statement, is_guarded)?;
            let mut pipeline =
                self.levels.borrow_mut().exchange(self.connection, &mut |pipeline| query.send(pipeline))?;
            let changed = query.receive(&mut pipeline, sink)?;
            pipeline.finish()?;
            Ok(changed)
        })
    }

    /// `None` if the server must be asked now.
    fn ask_prefetched(
        &self,
        search_path: &str,
        statement: &Statement,
        is_guarded: bool,
        sink: &mut dyn Sink,
    ) -> Option<Result<u64>> {
        let mut prefetched = self.prefetched.borrow_mut();
        if prefetched.is_idle() {
            return None;
        }
        let preamble = self.surroundings.borrow().preamble.clone();
        let key = format!("{preamble:?}{search_path:?}{statement:?}");
        if let Some(answer) = prefetched.answer(&key) {
            drop(prefetched);
            return Some(answer.replay(sink));
        }
        let settings = self.settings(search_path, &[]);
        let query = Query { settings, statement: statement.clone(), afterwards: None, is_guarded };
        prefetched.wanted.as_mut()?.insert(key, Question { preamble, query });
        Some(Err(prefetch::deferred()))
    }

    /// JSON is sent as ASCII to a database whose encoding may lack some of its characters.
    fn own_statement(&self, sql: &str, params: &[Value]) -> Statement {
        let bound =
            |values: &[Value]| Statement::new(sql, &Vec::from_iter(values.iter().map(Parameter::typed)));
        if self.connection.about.has_every_character() {
            return bound(params);
        }
        let as_ascii = |value: &Value| match value {
            Value::Json(text) => Value::Json(escapes::escape(text, &|_| false).into_owned()),
            other => other.clone(),
        };
        bound(&Vec::from_iter(params.iter().map(as_ascii)))
    }

    fn run_users(&self, search_path: &str, mut sql: UserSql, sink: &mut dyn Sink) -> Result<u64> {
        loop {
            let mut run = || self.ask(search_path, Statement::new(&sql.sql, &sql.params), true, sink);
            if !sql.params.iter().any(Parameter::is_untyped) {
                return run();
            }
            match self.level(Ending::Keep, run) {
                Err(error) if sql.settle_type(&error) => {}
                result => return self.attempt(|| result),
            }
        }
    }

    fn prefetch_rounds(&self, work: &mut dyn FnMut()) -> Result<()> {
        for _ in 0..MOST_PREFETCH_ROUNDS {
            self.prefetched.borrow_mut().wanted = Some(Default::default());
            // What the work makes of an error is of no interest.
            let _ = self.level(Ending::Undo, || {
                work();
                Ok(())
            });
            let questions = self.prefetched.borrow_mut().wanted.take().unwrap_or_default();
            let ask = || {
                self.prefetched.borrow_mut().ask(questions, &mut self.levels.borrow_mut(), self.connection)
            };
            if !self.level(Ending::Undo, ask)? {
                break;
            }
        }
        Ok(())
    }
}

impl Database for Plain<'_> {
    fn backend(&self) -> Backend<'_> {
        Backend::Postgres(self)
    }

    fn run(&self, origin: SqlOrigin, sql: &str, params: &[Value], sink: &mut dyn Sink) -> Result<u64> {
        match origin {
            SqlOrigin::Canary => self.ask(OWN_SEARCH_PATH, self.own_statement(sql, params), false, sink),
            SqlOrigin::User { search_path } | SqlOrigin::Repeated { search_path } => {
                let sql = self.attempt(|| UserSql::new(sql, params))?;
                self.run_users(search_path, sql, sink)
            }
        }
    }

    fn send(&self, sql: &str, params: &[Value]) -> Result<()> {
        if self.levels.borrow().depth() == 0 {
            return (self as &dyn Database).execute(sql, params).map(drop);
        }
        let query = self.attempt(|| self.query(OWN_SEARCH_PATH, self.own_statement(sql, params), false))?;
        let mut surroundings = self.surroundings.borrow_mut();
        if surroundings.in_snapshot {
            surroundings.preamble.extend([self.settings(OWN_SEARCH_PATH, &[]), query.statement.clone()]);
        }
        for statement in [query.settings, query.statement].into_iter().chain(query.afterwards) {
            self.levels.borrow_mut().hold(statement);
        }
        Ok(())
    }

    fn scope(&self, scope: Scope, body: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.within(scope, body)
    }

    fn transaction(&self) -> Transaction {
        if self.levels.borrow().is_joined { Transaction::Open } else { Transaction::Statement }
    }

    /// A client has no way to write to the server's log.
    fn warn(&self, _: &str) {}

    fn temporary_file(&self) -> OpenTemporaryFile {
        Box::new(temporary_file::open)
    }
}

impl PostgresBackend for Plain<'_> {
    fn session(&self) -> &PostgresSession {
        &self.session
    }

    /// A client doesn't hear of other sessions' DDL, so it can rule that out only for answers that were
    /// prefetched, and where each statement takes its snapshot once it has its locks.
    fn schema_may_have_moved(&self) -> bool {
        let surroundings = self.surroundings.borrow();
        let is_all_prefetched = surroundings.in_sandbox && !self.has_asked_in_sandbox.get();
        let has_one_snapshot = !surroundings.in_write || self.levels.borrow().is_joined;
        has_one_snapshot && !is_all_prefetched
    }

    /// Each outermost snapshot is a transaction of its own.
    fn renew_snapshot(&self) -> bool {
        !self.levels.borrow().is_joined || self.connection.about.isolation.starts_with("read")
    }

    fn schema_stamp(&self) -> Option<String> {
        None
    }

    fn deparse(&self, _: SqlOrigin, _: &str) -> Result<Option<String>> {
        Ok(None)
    }

    fn prefetch(&self, work: &mut dyn FnMut()) -> Result<()> {
        let is_for_show = self.prefetched.borrow().wanted.is_some();
        if is_for_show || !self.surroundings.borrow().in_snapshot {
            return Ok(());
        }
        self.prefetch_rounds(work)
    }
}
