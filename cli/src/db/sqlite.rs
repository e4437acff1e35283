//! The built-in SQLite, with the extension linked in.

use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use canary_core::api::results::Holder;
use canary_core::sql::quote;
use canary_core::{Dialect, Error, Kind, Result, Value, client};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::types::{Value as SqliteValue, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::advice;
use crate::dsn::Access;
use crate::failure::unreachable;
use crate::stop;

const USUAL_LOCK_WAIT: Duration = Duration::from_secs(5);

pub struct Sqlite {
    connection: Connection,
    /// How long any one query may take.
    timeout: Option<Duration>,
}

/// Another file, as `--attach` names it.
#[derive(Clone)]
pub struct Attachment {
    pub name: String,
    pub file: String,
}

fn failure(error: rusqlite::Error) -> Error {
    match canary_sqlite::take_failure() {
        Some(ours) if advice::has_own_hint(ours.kind) => ours,
        // SQLite has no place for a hint but the message.
        Some(mut ours) => {
            ours.message = error.to_string();
            ours.hint = None;
            ours
        }
        None if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {
            Error::new(Kind::Busy, error.to_string())
        }
        None => unreachable(error.to_string()),
    }
}

/// An empty file is a valid database to SQLite, so that is for the calls to notice.
fn uri_of_existing_file(path: &Path, access: Access) -> Result<String> {
    let metadata = path.metadata().map_err(|error| unreachable(error.to_string()))?;
    if !metadata.is_file() {
        return Err(unreachable("it is not a file"));
    }
    let query = match access {
        Access::ReadWrite => "mode=rw",
        Access::ReadOnly => "mode=ro",
        Access::Immutable => "mode=ro&immutable=1",
    };
    let path = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    Ok(format!("file:{path}?{query}"))
}

impl Sqlite {
    /// Never creates a file. One that is write-protected is opened for reading.
    pub fn open(
        path: &Path,
        access: Access,
        attach: &[Attachment],
        timeout: Option<Duration>,
    ) -> Result<Self> {
        super::ffi::register().map_err(failure)?;
        let flags =
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let uri = uri_of_existing_file(path, access)?;
        let db = Self { connection: Connection::open_with_flags(uri, flags).map_err(failure)?, timeout };
        db.wait_for_locks(USUAL_LOCK_WAIT)?;
        db.enforce_foreign_keys(false)?;
        for attachment in attach {
            db.attach(attachment)?;
        }
        Ok(db)
    }

    fn attach(&self, Attachment { name, file }: &Attachment) -> Result<()> {
        let path =
            std::path::absolute(file).map_err(|error| Error::input(error.to_string()).at("--attach"))?;
        let uri = uri_of_existing_file(&path, Access::ReadWrite)
            .map_err(|error| error.at(format_args!("--attach {name}")))?;
        self.query(&format!("ATTACH $1 AS {}", quote(Dialect::Sqlite, name)), &[uri.into()])?;
        Ok(())
    }

    pub fn wait_for_locks(&self, timeout: Duration) -> Result<()> {
        let longest = Duration::from_millis(i32::MAX as u64);
        self.connection.busy_timeout(timeout.min(longest)).map_err(failure)
    }

    pub fn enforce_foreign_keys(&self, on: bool) -> Result<()> {
        self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, on).map_err(failure)?;
        Ok(())
    }

    pub fn journal_mode(&self) -> Result<String> {
        super::only_text(self.query("PRAGMA journal_mode", &[])?)
    }

    /// It works behind an exclusive lock, where no SQL does.
    pub fn lock_holders(&self) -> Vec<Holder> {
        client::holders_of_file(self.connection.path().unwrap_or_default())
    }

    /// A signal, or the end of the time limit, interrupts it.
    pub(super) fn query(&self, sql: &str, args: &[Value]) -> Result<Vec<Vec<Value>>> {
        let interrupt = self.connection.get_interrupt_handle();
        let deadline = self.timeout.map(|timeout| Instant::now() + timeout);
        let (done, finished) = mpsc::channel();
        let rows = std::thread::scope(|scope| {
            scope.spawn(move || {
                if !matches!(stop::receive(&finished, deadline), Ok(Some(()))) {
                    interrupt.interrupt();
                }
            });
            let rows = self.rows(sql, args).map_err(failure);
            let _ = done.send(());
            rows
        });
        rows.map_err(|error| self.explain(error))
    }

    fn explain(&self, error: Error) -> Error {
        match (error.kind, self.timeout) {
            (Kind::Canceled, Some(timeout)) if stop::signal().is_none() => Error::timeout(timeout),
            (Kind::Busy, _) => {
                let mut holders = self.lock_holders();
                holders.retain(|holder| !holder.is_self);
                client::name_holders(error, holders).with_kind(Kind::LockHeld)
            }
            _ => error,
        }
    }

    fn rows(&self, sql: &str, args: &[Value]) -> rusqlite::Result<Vec<Vec<Value>>> {
        let mut statement = self.connection.prepare(sql)?;
        let width = statement.column_count();
        let values = |row: &rusqlite::Row| (0..width).map(|column| row.get_ref(column).map(read)).collect();
        statement.query_map(rusqlite::params_from_iter(args.iter().map(argument)), values)?.collect()
    }
}

/// canary's calls take integers and text.
fn argument(value: &Value) -> SqliteValue {
    match (value, value.text()) {
        (Value::Int(number), _) => SqliteValue::Integer(*number),
        (_, Some(text)) => SqliteValue::Text(text.into()),
        (_, None) => SqliteValue::Null,
    }
}

fn read(value: ValueRef) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Value::from_text_bytes(bytes),
    }
}
