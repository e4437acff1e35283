//! All of this adapter's unsafe code: SQLite's C interface, under a safe one.
//!
//! sqlite-loadable supplies the bindings and registers our callbacks. Its higher layers catch no
//! panic, lose result codes, use messages as format strings and leak closures, so the callbacks are
//! ours, and each one runs under [`guard`].

mod connection;
mod function;
mod host;
mod statement;
mod table;
mod temporary_file;
#[cfg(test)]
mod tests;
mod value;

use std::ffi::{CStr, CString, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicPtr, Ordering};

use canary_core::{Error, Result};
pub use connection::{Access, Connection};
pub use function::Safety;
use sqlite_loadable::ext::{faux_sqlite_extension_init2, sqlite3, sqlite3_api_routines};
pub use statement::PreparedStatement;
pub use table::VirtualTable;

const OK: c_int = 0;
const ERROR: c_int = 1;

/// The routines of the first SQLite that loaded this library.
static API: AtomicPtr<sqlite3_api_routines> = AtomicPtr::new(std::ptr::null_mut());

/// Calls a routine of the host's SQLite. Only the one field is read, since an older host's table is
/// shorter than our bindings'.
macro_rules! sqlite {
    ($routine:ident($($argument:expr),*)) => {
        ((*$crate::ffi::API.load(std::sync::atomic::Ordering::Relaxed)).$routine)
            .expect(concat!("the host's SQLite has no sqlite3_", stringify!($routine)))($($argument),*)
    };
}
use sqlite;

/// Turns a panic into an error; one that reached C would abort the host.
pub fn guard<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| Err(Error::from_panic(&*payload)))
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

/// The error's text in SQLite's memory, for SQLite to free. It is an argument, never the format.
fn owned_message(error: &Error) -> *mut c_char {
    // SAFETY: the format takes one string, and gets one.
    unsafe { sqlite!(mprintf(c"%s".as_ptr(), c_string(&error.to_string()).as_ptr())) }
}

/// # Safety
/// `text` is null or a C string.
unsafe fn string(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}

/// Frees what was handed to SQLite with `Box::into_raw`.
unsafe extern "C" fn destroy<T>(boxed: *mut std::ffi::c_void) {
    // SAFETY: SQLite calls this once, with the pointer that was registered beside it.
    drop(unsafe { Box::from_raw(boxed.cast::<T>()) });
}

/// The entry point, which SQLite finds by the file's name.
///
/// # Safety
/// Only SQLite may call it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sqlite3_canary_init(
    db: *mut sqlite3,
    message: *mut *mut c_char,
    api: *mut sqlite3_api_routines,
) -> c_int {
    // A process can hold two copies of SQLite, but this library has room for the routines of one.
    let first = API.compare_exchange(std::ptr::null_mut(), api, Ordering::SeqCst, Ordering::SeqCst);
    if first.is_err_and(|known| known != api) {
        let refusal = c"canary is in use by another copy of SQLite in this process; load a copy of the file";
        // SAFETY: `api` is the caller's table of routines, and `message` its out-parameter.
        unsafe {
            *message = (*api).mprintf.map_or(std::ptr::null_mut(), |mprintf| mprintf(refusal.as_ptr()))
        };
        return ERROR;
    }
    static SHARED: std::sync::Once = std::sync::Once::new();
    SHARED.call_once(|| {
        host::keep_loaded(api.cast());
        // SAFETY: `api` now lasts as long as the process, and is stored once, before any use.
        unsafe { faux_sqlite_extension_init2(api) }
    });
    match guard(|| crate::register::register(Connection(db))) {
        Ok(()) => OK,
        Err(error) => {
            // SAFETY: SQLite passes a valid out-parameter, and frees the message.
            unsafe { *message = owned_message(&error) };
            error.sqlite_code()
        }
    }
}
