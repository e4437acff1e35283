//! A prepared statement. None outlives the call that made it, so the host can always close.

use std::ffi::c_int;
use std::ptr;

use canary_core::engine::Row;
use canary_core::{Error, Kind, Result, Value};
use sqlite_loadable::ext::sqlite3_stmt;

use super::{Connection, sqlite, string, value};

const ROW: c_int = 100;
const DONE: c_int = 101;

/// `raw` is never null, and stays valid until the drop.
pub struct PreparedStatement {
    connection: Connection,
    raw: *mut sqlite3_stmt,
}

impl Connection {
    /// `sql` must be exactly one statement.
    pub fn prepare(self, sql: &str) -> Result<PreparedStatement> {
        let length =
            c_int::try_from(sql.len()).map_err(|_| Error::new(Kind::Limit, "the statement is too long"))?;
        let mut raw = ptr::null_mut();
        let mut tail = ptr::null();
        // SAFETY: the connection is open, and `sql` is readable for `length` bytes.
        self.check(unsafe { sqlite!(prepare_v2(self.0, sql.as_ptr().cast(), length, &mut raw, &mut tail)) })?;
        if raw.is_null() {
            return Err(Error::new(Kind::BadSql, "the SQL is empty"));
        }
        let statement = PreparedStatement { connection: self, raw };
        let consumed = tail.addr().wrapping_sub(sql.as_ptr().addr());
        match sql.get(consumed..).map(str::trim) {
            Some("") => Ok(statement),
            _ => Err(Error::new(Kind::WriteAttempt, "only one statement is allowed")),
        }
    }
}

fn parameter_named<'a>(name: &str, params: &'a [Value]) -> Option<&'a Value> {
    let number: usize = name.strip_prefix('$')?.parse().ok()?;
    params.get(number.checked_sub(1)?)
}

impl PreparedStatement {
    pub fn is_read_only(&self) -> bool {
        // SAFETY: the statement is valid.
        unsafe { sqlite!(stmt_readonly(self.raw)) != 0 }
    }

    /// To SQLite `$2` is a name, numbered by where it first appears.
    pub fn bind(&mut self, params: &[Value]) -> Result<()> {
        // SAFETY: the statement is valid.
        for index in 1..=unsafe { sqlite!(bind_parameter_count(self.raw)) } {
            // SAFETY: the statement is valid, and the name is null or a C string.
            let name = unsafe { string(sqlite!(bind_parameter_name(self.raw, index))) };
            let Some(param) = parameter_named(&name, params) else {
                return Err(Error::new(Kind::BadSql, format!("nothing is bound to {name:?}")));
            };
            // SAFETY: the statement is valid.
            self.connection.check(unsafe { value::bind(self.raw, index, param) })?;
        }
        Ok(())
    }

    /// Whether there is a row. An error is never taken for the end of the rows.
    pub fn step(&mut self) -> Result<bool> {
        // SAFETY: the statement is valid.
        match unsafe { sqlite!(step(self.raw)) } {
            ROW => Ok(true),
            DONE => Ok(false),
            code => self.connection.check(code).map(|()| false),
        }
    }

    pub fn column_names(&self) -> Vec<String> {
        // SAFETY: the statement is valid, and each name is copied at once.
        let name = |column| unsafe { string(sqlite!(column_name(self.raw, column as c_int))) };
        (0..self.width()).map(name).collect()
    }
}

impl Row for PreparedStatement {
    fn width(&self) -> usize {
        // SAFETY: the statement is valid.
        unsafe { sqlite!(column_count(self.raw)) as usize }
    }

    fn get(&self, column: usize) -> Result<Value> {
        // SAFETY: a column out of range gives a NULL value, and the connection's mutex is held.
        let value = unsafe { value::read(sqlite!(column_value(self.raw, column as c_int))) }?;
        if value.is_null() && column >= self.width() {
            return Err(Error::internal(format_args!("a row has no column {column}")));
        }
        Ok(value)
    }
}

impl Drop for PreparedStatement {
    fn drop(&mut self) {
        // SAFETY: the statement is valid, and is not used again.
        unsafe { sqlite!(finalize(self.raw)) };
    }
}
