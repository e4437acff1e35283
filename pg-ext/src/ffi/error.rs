//! Errors from Postgres and to it.

use std::ffi::{c_char, c_int};
use std::panic::AssertUnwindSafe;

use canary_core::{Error, Result};
use pgrx::pg_sys::ffi::pg_guard_ffi_boundary;
use pgrx::pg_sys::panic::{CaughtError, pgrx_extern_c_guard};
use pgrx::{PgLogLevel, PgTryBuilder};

use super::encoding;

// pgrx's own reports can't carry a field such as the data type's name.
unsafe extern "C-unwind" {
    fn errstart(level: c_int, domain: *const c_char) -> bool;
    fn errcode(sqlstate: c_int) -> c_int;
    fn errmsg_internal(format: *const c_char, ...) -> c_int;
    fn errhint(format: *const c_char, ...) -> c_int;
    fn err_generic_string(field: c_int, text: *const c_char) -> c_int;
    fn errfinish(file: *const c_char, line: c_int, routine: *const c_char);
}

/// `PG_DIAG_DATATYPE_NAME`, which holds the error's label. psql shows it only when verbose, and
/// drivers attach no meaning to it, as they do to a table's or a constraint's name.
const LABEL_FIELD: c_int = b'd' as c_int;

/// Postgres keeps a SQLSTATE as five groups of six bits, the first character lowest.
fn pack(sqlstate: &str) -> c_int {
    let mut packed = 0;
    for (place, byte) in sqlstate.bytes().take(5).enumerate() {
        packed |= c_int::from(byte.wrapping_sub(b'0') & 0x3f) << (6 * place);
    }
    packed
}

fn unpack(packed: c_int) -> String {
    (0..5).map(|place| char::from(b'0' + (packed >> (6 * place) & 0x3f) as u8)).collect()
}

/// After an error, nothing more may be asked of Postgres until a subtransaction that encloses
/// `body` is rolled back, or the error is raised again.
pub fn catch<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    PgTryBuilder::new(AssertUnwindSafe(body)).catch_others(|caught| Err(classify(caught))).execute()
}

fn classify(caught: CaughtError) -> Error {
    match caught {
        CaughtError::PostgresError(report) | CaughtError::ErrorReport(report) => {
            let sqlstate = unpack(report.sql_error_code() as c_int);
            let mut error = Error::from_postgres(&sqlstate, report.message().into());
            error.hint = report.hint().map(String::from);
            error.raised_in(report.function_name().unwrap_or_default())
        }
        CaughtError::RustPanic { payload, .. } => Error::from_panic(&*payload),
    }
}

/// An error as C strings in Postgres's memory, so that a long jump over it leaks nothing.
#[derive(Clone, Copy)]
struct Raisable {
    sqlstate: c_int,
    message: *const c_char,
    hint: Option<*const c_char>,
    label: *const c_char,
}

impl Raisable {
    fn new(error: Error) -> Self {
        Self {
            sqlstate: pack(error.sqlstate()),
            message: encoding::message(&error.message),
            hint: error.hint.as_deref().map(encoding::message),
            label: encoding::message(&error.label()),
        }
    }
}

/// Runs an entry point's body as `#[pg_guard]` would, and raises its error. That is done outside
/// pgrx's guard, which would report the error anew without its label.
///
/// # Safety
/// Postgres called the caller, and the caller owns nothing that must be dropped.
pub(super) unsafe fn raising<T>(body: impl FnOnce() -> Result<T>) -> T {
    // SAFETY: the caller's promise.
    let error = match unsafe { pgrx_extern_c_guard(|| body().map_err(Raisable::new)) } {
        Ok(value) => return value,
        Err(error) => error,
    };
    // SAFETY: each format takes one string and gets one. Postgres copies the texts, and the names
    // that it only points to are static. Its long jump skips nothing that must be dropped.
    unsafe {
        errstart(PgLogLevel::ERROR as c_int, std::ptr::null());
        errcode(error.sqlstate);
        errmsg_internal(c"%s".as_ptr(), error.message);
        if let Some(hint) = error.hint {
            errhint(c"%s".as_ptr(), hint);
        }
        err_generic_string(LABEL_FIELD, error.label);
        errfinish(c"error.rs".as_ptr(), line!() as c_int, Error::POSTGRES_ROUTINE.as_ptr());
    }
    unreachable!("reporting an error does not return")
}

pub fn warn(message: &str) {
    let message = encoding::message(message);
    // SAFETY: the format takes one string and gets one, and the names are static. Sending a warning
    // can raise, and the closure has nothing that must be dropped.
    unsafe {
        pg_guard_ffi_boundary(|| {
            if errstart(PgLogLevel::WARNING as c_int, std::ptr::null()) {
                errmsg_internal(c"%s".as_ptr(), message);
                errfinish(c"error.rs".as_ptr(), line!() as c_int, Error::POSTGRES_ROUTINE.as_ptr());
            }
        });
    }
}
