//! canary's own tables: finding them, refusing a newer format, and taking the right to write them.

mod definitions;

use std::time::Duration;

pub use definitions::{Entry, Stored};

use crate::db::Scope;
use crate::{Database, Dialect, Error, Kind, Result, Session, Value};

const FORMAT: i64 = 1;
const SQLITE_TABLES: &str = include_str!("../../../sql/sqlite/state.sql");

/// How long a write waits for its lock, unless the call says otherwise.
pub const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Store<'a> {
    pub db: &'a dyn Database,
    session: &'a Session,
    /// The file or database that the connection really reads.
    pub database: String,
    /// Whether the connection can have temporary views.
    pub has_temp: bool,
    /// The SQLite schema, or the Postgres one, that holds the tables.
    schema: &'static str,
    /// Counts changes to the installed checks; `None` while nothing is stored.
    pub revision: Option<i64>,
}

impl<'a> Store<'a> {
    /// Finds where the tables belong, without reading any.
    pub fn locate(db: &'a dyn Database, session: &'a Session) -> Result<Self> {
        let mut store =
            Self { db, session, database: String::new(), has_temp: false, schema: "canary", revision: None };
        if let Some(postgres) = db.postgres() {
            store.database.clone_from(&postgres.database);
            return Ok(store);
        }
        let attached = db.rows("PRAGMA database_list", &[])?;
        let find = |name| attached.iter().find(|row| text(&row[1]).eq_ignore_ascii_case(name));
        let file = find("main").map(|row| text(&row[2])).filter(|file| !file.is_empty());
        store.database = file.unwrap_or_else(|| ":memory:".into());
        store.has_temp = find("temp").is_some();
        store.schema = if find("canary").is_some() { "canary" } else { "main" };
        Ok(store)
    }

    /// Reads the format. Call it inside the snapshot or the write that will use the tables.
    pub fn open(&mut self) -> Result<()> {
        self.revision = None;
        if !self.has_tables()? {
            return Ok(());
        }
        if let Some(row) = self.rows("SELECT format, revision FROM @state", &[])?.first() {
            let format = int(&row[0]);
            if format > FORMAT {
                let message =
                    format!("{} holds canary state of format {format}, newer than {FORMAT}", self.database);
                return Err(Error::new(Kind::Unsupported, message).hint("Upgrade canary.").into_fatal());
            }
            self.revision = Some(int(&row[1]));
        }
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
        if self.revision.is_some() { self.rows(sql, params) } else { Ok(Vec::new()) }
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
            db.within(Scope::Write { lock_timeout }, || {
                self.lock(create)?;
                self.open()?;
                body(self)
            })
        };
        db.patiently(lock_timeout, || match attempt() {
            // Another connection made the tables first.
            Err(error) if error.kind == Kind::Duplicate && error.message.contains("_canary_state") => {
                attempt()
            }
            result => result,
        })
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
