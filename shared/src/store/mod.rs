//! canary's own tables: finding them, refusing a newer format, and taking the right to write them.

mod definitions;
mod head;
mod records;
mod slots;

use std::time::Duration;

pub use definitions::{Entry, Stored};
pub use head::{Head, Settings};
pub use records::{HISTORY_COLUMNS, Record};
pub use slots::{Mute, Report};

use crate::base::time::Instant;
use crate::base::{Dialect, Error, Kind, Result, Value};
use crate::engine::Scope;
use crate::engine::relations::Location;
use crate::engine::{Database, Session};
pub use crate::model::alert_state::Tracking; // SHIM
use crate::model::verdict::Identity;

const FORMAT: i64 = 1;
const SQLITE_TABLES: &str = include_str!("../../../sql/sqlite/state.sql");

/// How long a write waits for its lock, unless the call says otherwise.
pub const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Store<'a> {
    pub db: &'a dyn Database,
    session: &'a Session,
    pub location: Location,
    /// The SQLite schema, or the Postgres one, that holds the tables.
    schema: &'static str,
    /// As of the latest snapshot or write; `None` while nothing is stored.
    pub head: Option<Head>,
    /// The checks of a pack that is being tried, which hide the installed ones.
    trial: Option<Vec<Entry>>,
}

impl<'a> Store<'a> {
    /// Finds where the tables belong, without reading any.
    pub fn locate(db: &'a dyn Database, session: &'a Session) -> Result<Self> {
        let location = db.engine().location(db)?;
        let schema =
            if db.postgres().is_some() || location.is_attached("canary") { "canary" } else { "main" };
        Ok(Self { db, session, location, schema, head: None, trial: None })
    }

    pub fn identity(&self) -> Identity {
        Identity { dialect: self.db.dialect(), name: self.location.database.clone() }
    }

    fn open(&mut self) -> Result<()> {
        self.head = if self.has_tables()? { self.read_head()? } else { None };
        Ok(())
    }

    /// Runs `body` on the open store, under one snapshot.
    pub fn read<T>(&mut self, body: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let db = self.db;
        db.within(Scope::Snapshot, || self.open().and_then(|()| body(self)))
    }

    fn has_tables(&self) -> Result<bool> {
        Ok(self.db.dialect() == Dialect::Postgres
            || !self.db.rows(&format!("PRAGMA {}.table_info(_canary_state)", self.schema), &[])?.is_empty())
    }

    /// In `sql`, `@name` stands for one of our tables. On Postgres that is a view of the current
    /// role's rows, which is all that the role has rights to.
    fn qualified(&self, sql: &str) -> String {
        sql.replace('@', &format!("{}.{}", self.schema, self.db.dialect().pick("_canary_", "own_")))
    }

    pub fn rows(&self, sql: &str, params: &[Value]) -> Result<Vec<Vec<Value>>> {
        self.db.rows(&self.qualified(sql), params)
    }

    /// Like [`Self::rows`], but empty while nothing is stored.
    pub fn stored(&self, sql: &str, params: &[Value]) -> Result<Vec<Vec<Value>>> {
        if self.head.is_some() { self.rows(sql, params) } else { Ok(Vec::new()) }
    }

    pub fn execute(&self, sql: &str, params: &[Value]) -> Result<u64> {
        self.db.execute(&self.qualified(sql), params)
    }

    /// Runs `body` all or nothing, as the only writer of this state. It may be run again after a
    /// failure to commit.
    pub fn write<T>(
        &mut self,
        lock_timeout: Duration,
        mut body: impl FnMut(&Self) -> Result<T>,
    ) -> Result<T> {
        let db = self.db;
        let mut attempt = || {
            let create = !self.has_tables()?;
            db.within(Scope::Write { eager: false }, || {
                self.lock(create)?;
                self.open()?;
                body(self)
            })
        };
        let once = || match attempt() {
            // Another connection made the tables first.
            Err(error) if error.kind == Kind::Duplicate && error.message.contains("_canary_state") => {
                attempt()
            }
            result => result,
        };
        db.within(Scope::LockWait(lock_timeout), || db.retry_on_busy(lock_timeout, once))
    }

    /// Applies a change unless it is done already: asked without a lock, then again under it.
    pub fn change(
        &mut self,
        is_done: impl Fn(&Self) -> Result<bool>,
        mut apply: impl FnMut(&Self) -> Result<()>,
    ) -> Result<bool> {
        let db = self.db;
        if db.retry_on_busy(LOCK_TIMEOUT, || self.read(&is_done))? {
            return Ok(false);
        }
        self.write(
            LOCK_TIMEOUT,
            |store| if is_done(store)? { Ok(false) } else { apply(store).map(|()| true) },
        )
    }

    /// The first statement must be a write: SQLite won't wait to upgrade a read. BEGIN IMMEDIATE
    /// would also lock the application's file when the state is in an attached one.
    fn lock(&self, create: bool) -> Result<()> {
        if create {
            SQLITE_TABLES.split_terminator(";\n").try_for_each(|table| self.execute(table, &[]).map(drop))?;
        }
        let take = || self.execute("UPDATE @state SET format = format", &[]);
        if take()? == 0 {
            self.execute("INSERT INTO @state (format) VALUES ($1) ON CONFLICT DO NOTHING", &[FORMAT.into()])?;
            take()?;
        }
        Ok(())
    }
}

pub fn text(value: &Value) -> String {
    value.text().unwrap_or_default().into_owned()
}

pub fn int(value: &Value) -> i64 {
    value.as_int().unwrap_or(0)
}

pub fn flag(value: &Value) -> bool {
    int(value) != 0
}

/// Times are stored as microseconds since the Unix epoch.
pub fn time(value: &Value) -> Option<Instant> {
    Instant::from_micros(value.as_int()?)
}

fn stored_json<T: serde::de::DeserializeOwned>(value: &Value) -> Result<T> {
    crate::base::json::parse(value.as_str().unwrap_or_default())
        .map_err(|error| Error::new(Kind::Corrupt, format!("canary's stored state is damaged: {error}")))
}
