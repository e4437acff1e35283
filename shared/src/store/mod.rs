//! canary's own tables. This file opens them and takes the right to write them; each of the others
//! reads and writes some of them.

mod acceptances;
mod alerts;
mod columns;
mod connection;
mod definitions;
mod head;
mod history;
mod migrations;
mod records;
mod settings;
mod slots;

use std::time::Duration;

use serde::de::DeserializeOwned;

pub use alerts::Alert;
pub use columns::JsonText;
pub use connection::Connection;
pub use definitions::{Entry, StoredCheck, StoredPack};
pub use head::Head;
pub use history::HistoryRow;
pub use migrations::{RecordedStatement, RecordedStatements};
pub use records::Record;
pub use settings::{ParamOverrides, Settings};
pub use slots::{Mute, StoredReport};

use self::columns::stored_json;
use crate::base::{Kind, Result, Value};
use crate::engine::{Database, Scope, Session, Sink, SqlOrigin};

/// A store stays in the first format, which every release reads, until it has something that needs a later one.
const FIRST_FORMAT: i64 = 1;
const FORMAT_WITH_ACCEPTANCES: i64 = 2;
const FORMAT: i64 = FORMAT_WITH_ACCEPTANCES;

/// How long a write waits for its lock, unless the call says otherwise.
pub const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

/// The state that one connection reaches.
pub struct Store<'a> {
    pub connection: Connection<'a>,
    /// What `@` stands for in the store's SQL, where `@records` names the table of records.
    prefix: String,
    /// As of the latest snapshot or write; `None` while nothing is stored.
    pub head: Option<Head>,
}

impl<'a> Store<'a> {
    /// Finds where the tables belong, without reading any.
    pub fn locate(db: &'a dyn Database, session: &'a Session) -> Result<Self> {
        let connection = Connection::new(db, session)?;
        let prefix = db.engine().state_prefix(db, &connection.location);
        Ok(Self { connection, prefix, head: None })
    }

    /// The store as it is once this head has been put.
    pub fn with_head(&self, head: Head) -> Self {
        let connection = Connection { location: self.connection.location.clone(), ..self.connection };
        Self { connection, prefix: self.prefix.clone(), head: Some(head) }
    }

    pub fn db(&self) -> &'a dyn Database {
        self.connection.db
    }

    /// Runs `body` on the open store, under one snapshot.
    pub fn read<T>(&mut self, body: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let db = self.db();
        db.within(Scope::Snapshot, || {
            self.open()?;
            body(self)
        })
    }

    /// Like [`Self::read`], for a call that will write next, and so may wait for a lock.
    pub fn read_with_retry<T>(
        &mut self,
        timeout: Duration,
        mut body: impl FnMut(&Self) -> Result<T>,
    ) -> Result<T> {
        let db = self.db();
        db.retry_on_busy(timeout, || self.read(&mut body))
    }

    /// Runs `body` all or nothing, as the only writer of this state. It may be run again after a
    /// failure to commit.
    pub fn write<T>(
        &mut self,
        lock_timeout: Duration,
        mut body: impl FnMut(&Self) -> Result<T>,
    ) -> Result<T> {
        let db = self.db();
        db.within(Scope::LockWait(lock_timeout), || {
            db.retry_on_busy(lock_timeout, || {
                let create = !self.has_tables()?;
                match self.write_once(create, &mut body) {
                    // Another connection made the tables first.
                    Err(error) if create && error.kind == Kind::Duplicate && self.has_tables()? => {
                        self.write_once(false, &mut body)
                    }
                    result => result,
                }
            })
        })
    }

    /// Applies a change unless it is done already, and says whether it did. That is asked without a
    /// lock, and then again under it.
    pub fn change(
        &mut self,
        mut is_done: impl FnMut(&Self) -> Result<bool>,
        mut apply: impl FnMut(&Self) -> Result<()>,
    ) -> Result<bool> {
        if self.read_with_retry(LOCK_TIMEOUT, &mut is_done)? {
            return Ok(false);
        }
        self.write(LOCK_TIMEOUT, |store| {
            if is_done(store)? {
                return Ok(false);
            }
            apply(store)?;
            Ok(true)
        })
    }

    fn write_once<T>(&mut self, create: bool, body: &mut dyn FnMut(&Self) -> Result<T>) -> Result<T> {
        let db = self.db();
        // The first statement must be a write, since SQLite won't wait to upgrade a read. An eager
        // scope would also lock the application's file when the state is in an attached one.
        db.within(Scope::Write { eager: false }, || {
            if create {
                db.engine().create_state_tables(db, &self.connection.location)?;
            }
            self.lock_head()?;
            body(self)
        })
    }

    fn has_tables(&self) -> Result<bool> {
        self.db().engine().has_state_tables(self.db(), &self.connection.location)
    }

    fn open(&mut self) -> Result<()> {
        self.head = if self.has_tables()? { self.read_head()? } else { None };
        Ok(())
    }

    fn qualified(&self, sql: &str) -> String {
        sql.replace('@', &self.prefix)
    }

    /// The rows of a query on the state tables; none while nothing is stored.
    fn query<T: DeserializeOwned>(&self, sql: &str, params: &[Value]) -> Result<Vec<T>> {
        if self.head.is_none() {
            return Ok(Vec::new());
        }
        self.db().query(&self.qualified(sql), params)
    }

    /// For more rows than should be held.
    fn stream(&self, sql: &str, sink: &mut dyn Sink) -> Result<()> {
        if self.head.is_some() {
            self.db().run(SqlOrigin::Canary, &self.qualified(sql), &[], sink)?;
        }
        Ok(())
    }

    fn execute(&self, sql: &str, params: &[Value]) -> Result<()> {
        self.db().send(&self.qualified(sql), params)
    }

    /// Returns how many rows it changed.
    fn execute_counting(&self, sql: &str, params: &[Value]) -> Result<u64> {
        self.db().execute(&self.qualified(sql), params)
    }
}
