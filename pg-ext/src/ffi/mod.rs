//! All of this adapter's unsafe code: Postgres's C interface, under a safe one.
//!
//! Everything here runs on the backend's one thread, inside a transaction, under an entry point.
//! pgrx turns an error raised by Postgres into a panic, and [`catch`] turns that into a value.

mod datum;
mod encoding;
mod entry;
mod error;
mod parse;
mod receiver;
mod result_table;
mod role_id;
mod schema_changes;
mod spi;
mod temporary_file;
mod timeout;
mod transaction;
mod worker_flag;

pub use error::{catch, warn};
pub use parse::deparse;
use pgrx::pg_sys;
pub use schema_changes::*;
pub use spi::SpiStatement;
pub use temporary_file::FileOwner;
pub use timeout::within_deadline;
pub use transaction::*;
pub use worker_flag::{WorkerFlag, raise_leaders_flag};

pgrx::pg_module_magic!();

pub fn is_parallel_worker() -> bool {
    // SAFETY: a plain read of a value that is set when the process starts.
    unsafe { pg_sys::ParallelWorkerNumber >= 0 }
}

pub fn database_name() -> String {
    // SAFETY: the catalog can be read in a transaction; the result is null or a C string.
    unsafe { datum::string(pg_sys::get_database_name(pg_sys::MyDatabaseId)) }
}

/// Empty if the role has been dropped.
pub fn role_name() -> String {
    // SAFETY: as for the database's name.
    unsafe { datum::string(pg_sys::GetUserNameFromId(pg_sys::GetUserId(), true)) }
}
