//! Values to and from SQLite.

use std::ffi::{c_int, c_void};
use std::slice;

use canary_core::{Error, Result, Value};
use sqlite_loadable::ext::{sqlite3_context, sqlite3_stmt, sqlite3_value};

use super::{c_string, sqlite};

const UTF8: u8 = 1;
const NOMEM: c_int = 7;

const INTEGER: c_int = 1;
const FLOAT: c_int = 2;
const TEXT: c_int = 3;
const BLOB: c_int = 4;

/// SQLite's five storage classes.
enum Stored<'a> {
    Null,
    Int(i64),
    Real(f64),
    Text(&'a str),
    Blob(&'a [u8]),
}

fn stored(value: &Value) -> Stored<'_> {
    match value {
        Value::Null => Stored::Null,
        Value::Bool(truth) => Stored::Int((*truth).into()),
        Value::Int(number) => Stored::Int(*number),
        Value::Real(number) => Stored::Real(*number),
        Value::Decimal(digits) => value.exact_f64().map_or(Stored::Text(digits), Stored::Real),
        Value::Text(text) | Value::Json(text) => Stored::Text(text),
        Value::Blob(bytes) => Stored::Blob(bytes),
    }
}

/// `SQLITE_TRANSIENT`: SQLite copies the bytes before it returns.
fn transient() -> Option<unsafe extern "C" fn(*mut c_void)> {
    // SAFETY: SQLite only compares this pointer; nothing calls it.
    unsafe { std::mem::transmute(-1_isize) }
}

/// # Safety
/// `value` is a live value of a connection whose mutex is held.
pub unsafe fn read(value: *mut sqlite3_value) -> Result<Value> {
    // SAFETY: the caller's promise. The length is asked for after the pointer, as SQLite requires,
    // and an empty blob, whose pointer is null, makes no slice.
    unsafe {
        let bytes = |data: *const u8| match sqlite!(value_bytes(value)) as usize {
            0 => Ok(&[][..]),
            _ if data.is_null() => Err(Error::from_sqlite(NOMEM, "out of memory".into())),
            length => Ok(slice::from_raw_parts(data, length)),
        };
        Ok(match sqlite!(value_type(value)) {
            INTEGER => Value::Int(sqlite!(value_int64(value))),
            FLOAT => Value::Real(sqlite!(value_double(value))),
            TEXT => Value::from_text_bytes(bytes(sqlite!(value_text(value)))?),
            BLOB => Value::Blob(bytes(sqlite!(value_blob(value)).cast())?.into()),
            _ => Value::Null,
        })
    }
}

/// # Safety
/// `values` holds `count` live values.
pub unsafe fn read_all(count: c_int, values: *mut *mut sqlite3_value) -> Result<Vec<Value>> {
    // SAFETY: the caller's promise.
    (0..count as usize).map(|index| unsafe { read(*values.add(index)) }).collect()
}

/// # Safety
/// `statement` is valid.
pub unsafe fn bind(statement: *mut sqlite3_stmt, index: c_int, value: &Value) -> c_int {
    // SAFETY: the caller's promise; bytes are copied.
    unsafe {
        match stored(value) {
            Stored::Null => sqlite!(bind_null(statement, index)),
            Stored::Int(number) => sqlite!(bind_int64(statement, index, number)),
            Stored::Real(number) => sqlite!(bind_double(statement, index, number)),
            Stored::Text(text) => {
                sqlite!(bind_text64(
                    statement,
                    index,
                    text.as_ptr().cast(),
                    text.len() as u64,
                    transient(),
                    UTF8
                ))
            }
            Stored::Blob(bytes) => {
                sqlite!(bind_blob64(statement, index, bytes.as_ptr().cast(), bytes.len() as u64, transient()))
            }
        }
    }
}

/// # Safety
/// `context` is that of the running callback.
pub unsafe fn set_result(context: *mut sqlite3_context, result: std::result::Result<&Value, &Error>) {
    // SAFETY: the caller's promise; bytes and messages are copied.
    unsafe {
        match result.map(stored) {
            Ok(Stored::Null) => sqlite!(result_null(context)),
            Ok(Stored::Int(number)) => sqlite!(result_int64(context, number)),
            Ok(Stored::Real(number)) => sqlite!(result_double(context, number)),
            Ok(Stored::Text(text)) => {
                sqlite!(result_text64(context, text.as_ptr().cast(), text.len() as u64, transient(), UTF8))
            }
            Ok(Stored::Blob(bytes)) => {
                sqlite!(result_blob64(context, bytes.as_ptr().cast(), bytes.len() as u64, transient()))
            }
            Err(error) => {
                sqlite!(result_error(context, c_string(&error.to_string()).as_ptr(), -1));
                sqlite!(result_error_code(context, error.sqlite_code()));
            }
        }
        if matches!(result, Ok(Value::Json(_))) {
            // SQLite's JSON functions then nest it rather than quote it.
            sqlite!(result_subtype(context, b'J'.into()));
        }
    }
}
