//! The built-in SQLite, with the extension linked in.

use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use canary_core::{Dialect, Error, Kind, Result, Value, client};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::types::{Value as Native, ValueRef};
use rusqlite::{Connection, OpenFlags};

use crate::dsn::Access;
use crate::exit::unreachable;
use crate::stop;

pub struct Sqlite {
    connection: Connection,
    patience: Option<Duration>,
}

fn failure(error: rusqlite::Error) -> Error {
    let message = error.to_string();
    match canary_sqlite::take_failure() {
        Some(kind) => Error::new(kind, message),
        None if error.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseBusy) => {
            Error::new(Kind::Busy, message)
        }
        None => unreachable(message),
    }
}

/// The file's URI. An empty file is a valid database to SQLite, so that is for the calls to notice.
fn existing(path: &Path, access: Access) -> Result<String> {
    let query = match access {
        Access::ReadWrite => "mode=rw",
        Access::ReadOnly => "mode=ro",
        Access::Immutable => "mode=ro&immutable=1",
    };
    match path.metadata() {
        Ok(metadata) if metadata.is_file() => Ok(format!(
            "file:{}?{query}",
            percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC)
        )),
        Ok(_) => Err(unreachable("it is not a file")),
        Err(error) => Err(unreachable(error.to_string())),
    }
}

impl Sqlite {
    /// Never creates a file. One that is write-protected is opened for reading.
    pub fn open(
        path: &Path,
        access: Access,
        attach: &[(String, String)],
        patience: Option<Duration>,
    ) -> Result<Self> {
        super::ffi::register().map_err(failure)?;
        let flags =
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(existing(path, access)?, flags);
        let db = Self { connection: connection.map_err(failure)?, patience };
        db.wait_for_locks(Duration::from_secs(5))?;
        db.enforce_foreign_keys(false)?;
        for (name, file) in attach {
            let path =
                std::path::absolute(file).map_err(|error| Error::input(error.to_string()).at("--attach"))?;
            let uri = existing(&path, Access::ReadWrite)
                .map_err(|error| error.at(format_args!("--attach {name}")))?;
            let sql = format!("ATTACH $1 AS {}", canary_core::sql::quote(Dialect::Sqlite, name));
            db.query(&sql, &[uri.into()])?;
        }
        Ok(db)
    }

    pub fn wait_for_locks(&self, timeout: Duration) -> Result<()> {
        self.connection.busy_timeout(timeout.min(Duration::from_millis(i32::MAX as u64))).map_err(failure)
    }

    pub fn enforce_foreign_keys(&self, on: bool) -> Result<()> {
        self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, on).map(drop).map_err(failure)
    }

    /// A signal, or the end of our patience, interrupts it.
    pub fn query(&self, sql: &str, args: &[Value]) -> Result<Vec<Vec<Value>>> {
        let (interrupt, (done, finished)) = (self.connection.get_interrupt_handle(), mpsc::channel());
        let deadline = self.patience.map(|patience| Instant::now() + patience);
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
        rows.map_err(|error| match self.patience {
            Some(patience) if error.kind == Kind::Canceled && stop::signal().is_none() => {
                Error::timeout(patience)
            }
            _ if error.kind == Kind::Busy && !error.message.contains("held by") => {
                let others = self.lock_holders().into_iter().filter(|holder| !holder.is_self);
                client::name_holders(error, others.collect())
            }
            _ => error,
        })
    }

    /// It works behind an exclusive lock, where no SQL does.
    pub fn lock_holders(&self) -> Vec<client::Holder> {
        client::holders_of_file(self.connection.path().unwrap_or_default())
    }

    fn rows(&self, sql: &str, args: &[Value]) -> rusqlite::Result<Vec<Vec<Value>>> {
        let bound = args.iter().map(|arg| match arg {
            Value::Int(number) => Native::Integer(*number),
            other => other.text().map_or(Native::Null, |text| Native::Text(text.into())),
        });
        let mut statement = self.connection.prepare(sql)?;
        let width = statement.column_count();
        let value = |value: ValueRef| match value {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(number) => number.into(),
            ValueRef::Real(number) => number.into(),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Value::from_text_bytes(bytes),
        };
        let row = |row: &rusqlite::Row| (0..width).map(|column| row.get_ref(column).map(value)).collect();
        statement.query_map(rusqlite::params_from_iter(bound), row)?.collect()
    }
}
