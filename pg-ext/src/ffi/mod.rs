//! All of this adapter's unsafe code: Postgres's C interface, under a safe one.
//!
//! Everything here runs on the backend's one thread, inside a transaction, under an entry point.
//! pgrx turns an error raised by Postgres into a panic, and [`catch`] turns that into a value.

mod datum;
mod entry;
mod parse;
mod spi;
mod timeout;
mod transaction;

use std::panic::AssertUnwindSafe;

use canary_core::{Error, Result};
pub use parse::deparse;
use pgrx::pg_sys::panic::{CaughtError, ErrorReport};
use pgrx::{PgLogLevel, PgSqlErrorCode, PgTryBuilder, pg_sys};
pub use spi::Statement;
pub use timeout::within_deadline;
pub use transaction::*;

pgrx::pg_module_magic!();

/// After an error, nothing more may be asked of Postgres until a subtransaction that encloses
/// `body` is rolled back, or the error is raised again.
pub fn catch<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    PgTryBuilder::new(AssertUnwindSafe(body))
        .catch_others(|caught| match caught {
            CaughtError::PostgresError(report) | CaughtError::ErrorReport(report) => {
                let packed = report.sql_error_code() as i32;
                let sqlstate: String =
                    (0..5).map(|place| char::from(b'0' + (packed >> (6 * place) & 0x3f) as u8)).collect();
                let mut error = Error::from_postgres(&sqlstate, report.message().into());
                error.hint = report.hint().map(String::from);
                Err(error)
            }
            CaughtError::RustPanic { payload, .. } => Err(Error::from_panic(&*payload)),
        })
        .execute()
}

fn report(level: PgLogLevel, sqlstate: &str, message: &str, hint: Option<&str>) {
    let packed = sqlstate
        .bytes()
        .rev()
        .fold(0, |packed, byte| packed << 6 | i32::from(byte.wrapping_sub(b'0') & 0x3f));
    let clean = |text: &str| text.replace('\0', "?");
    let report = ErrorReport::new(PgSqlErrorCode::from(packed), clean(message), "canary");
    match hint {
        Some(hint) => report.set_hint(clean(hint)).report(level),
        None => report.report(level),
    }
}

/// Only an entry point may call it.
fn raise(error: &Error) -> ! {
    report(PgLogLevel::ERROR, error.sqlstate(), &error.message, error.hint.as_deref());
    unreachable!("reporting an error does not return")
}

pub fn warn(message: &str) {
    report(PgLogLevel::WARNING, "01000", message, None);
}

pub fn is_parallel_worker() -> bool {
    // SAFETY: a plain read of a value that is set when the process starts.
    unsafe { pg_sys::ParallelWorkerNumber >= 0 }
}

pub fn database_name() -> String {
    // SAFETY: the catalog can be read in a transaction; the result is null or a C string.
    unsafe { datum::string(pg_sys::get_database_name(pg_sys::MyDatabaseId)) }
}
