//! The built-in SQLite, with the extension linked in.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use canary_core::api::results::Holder;
use canary_core::sql::quote;
use canary_core::{Dialect, Error, Kind, Result, Value, client};
use rusqlite::config::DbConfig;
use rusqlite::types::{Value as SqliteValue, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::Receiver;
use crate::advice;
use crate::dsn::SqliteFile;
use crate::failure::unreachable;
use crate::stop;

const USUAL_LOCK_WAIT: Duration = Duration::from_secs(5);

pub struct Sqlite {
    connection: Connection,
    /// The real paths of the main file and of the attached ones.
    paths: Vec<String>,
    /// How long any one query may take.
    timeout: Option<Duration>,
}

/// Another file, as `--attach` names it.
#[derive(Clone)]
pub struct Attachment {
    pub name: String,
    pub file: SqliteFile,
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
fn real_path(file: &SqliteFile) -> Result<String> {
    let path = file.path.canonicalize().map_err(|error| unreachable(error.to_string()))?;
    if !path.is_file() {
        return Err(unreachable("it is not a file"));
    }
    Ok(path.to_string_lossy().into())
}

/// SQLite quotes the URI, whose parameters may hold a key. It has no code for a parameter that it refuses.
fn not_opened(mut error: Error, file: &SqliteFile) -> Error {
    error.message = error.message.replace(&format!(": {}", file.uri), "");
    if error.message.starts_with("no such ") || error.message.starts_with("access mode not allowed") {
        return Error::input(error.message);
    }
    error
}

impl Sqlite {
    /// Never creates a file. One that is write-protected is opened for reading.
    pub fn open(file: &SqliteFile, attach: &[Attachment], timeout: Option<Duration>) -> Result<Self> {
        super::ffi::register().map_err(failure)?;
        // Without CREATE, SQLite would refuse a URI with `mode=rwc`. The URI's last mode takes it away again.
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE
            | OpenFlags::SQLITE_OPEN_CREATE
            | OpenFlags::SQLITE_OPEN_URI
            | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let paths = vec![real_path(file)?];
        let connection = Connection::open_with_flags(&file.uri, flags)
            .map_err(|error| not_opened(failure(error), file))?;
        let mut db = Self { connection, paths, timeout };
        db.wait_for_locks(USUAL_LOCK_WAIT)?;
        db.enforce_foreign_keys(false)?;
        for attachment in attach {
            db.attach(attachment).map_err(|error| error.at(format_args!("--attach {}", attachment.name)))?;
        }
        Ok(db)
    }

    fn attach(&mut self, Attachment { name, file }: &Attachment) -> Result<()> {
        self.paths.push(real_path(file)?);
        let sql = format!("ATTACH $1 AS {}", quote(Dialect::Sqlite, name));
        self.query(&sql, &[file.uri.as_str().into()]).map_err(|error| not_opened(error, file))?;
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
        client::holders_of_files(&self.paths)
    }

    pub(super) fn query(&self, sql: &str, args: &[Value]) -> Result<Vec<Vec<Value>>> {
        super::collect(|receive| self.stream(sql, args, receive))
    }

    /// A signal, or the end of the time limit, interrupts it.
    pub(super) fn stream(&self, sql: &str, args: &[Value], receive: Receiver) -> Result<()> {
        let interrupt = self.connection.get_interrupt_handle();
        let deadline = self.timeout.map(|timeout| Instant::now() + timeout);
        let (done, finished) = mpsc::channel();
        let rows = std::thread::scope(|scope| {
            scope.spawn(move || {
                if !matches!(stop::receive(&finished, deadline), Ok(Some(()))) {
                    interrupt.interrupt();
                }
            });
            let rows = self.step_through(sql, args, receive);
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

    fn step_through(&self, sql: &str, args: &[Value], receive: Receiver) -> Result<()> {
        let mut statement = self.connection.prepare(sql).map_err(failure)?;
        let width = statement.column_count();
        let values = |row: &rusqlite::Row| (0..width).map(|column| row.get_ref(column).map(read)).collect();
        let params = rusqlite::params_from_iter(args.iter().map(argument));
        statement
            .query_map(params, values)
            .map_err(failure)?
            .try_for_each(|row| receive(row.map_err(failure)?))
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
