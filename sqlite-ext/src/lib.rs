//! canary as a loadable SQLite extension: the core's calls, registered on one connection.
#![deny(unsafe_code)]

mod database;
#[allow(unsafe_code)]
mod ffi;
mod register;

// The conformance suite builds the same modules around calls of its own.
use canary_core::api::CALLS;
pub use ffi::sqlite3_canary_init;
pub use register::take_failure;
