//! All of the command's unsafe code: handing the extension to the built-in SQLite.

use std::ffi::{c_char, c_int};

use libsqlite3_sys::{sqlite3, sqlite3_api_routines};

unsafe extern "C" fn init(
    db: *mut sqlite3,
    message: *mut *mut c_char,
    api: *const sqlite3_api_routines,
) -> c_int {
    // SAFETY: SQLite is the caller, and both crates' bindings describe the same C types.
    unsafe { canary_sqlite::sqlite3_canary_init(db.cast(), message, api.cast_mut().cast()) }
}

/// Makes every later connection load it. Doing so again changes nothing.
pub fn register() -> rusqlite::Result<()> {
    // SAFETY: `init` opens and closes no connection, and leaves the list of extensions alone.
    unsafe { rusqlite::auto_extension::register_auto_extension(init) }
}
