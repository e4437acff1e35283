//! The host's connection.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use canary_core::base::Finally;
use canary_core::{Error, Kind, Result};
use sqlite_loadable::ext::sqlite3;

use super::{API, OK, sqlite, string};

/// Only SQLite's callbacks hold one, and SQLite makes them only while the connection is open and
/// its mutex is held. That is what every `unsafe` on it relies on.
#[derive(Clone, Copy)]
pub struct Connection(pub(super) *mut sqlite3);

/// The strongest lock that the connection holds on any of its files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    None,
    Read,
    Write,
}

impl Connection {
    pub fn version(self) -> i32 {
        // SAFETY: it takes no arguments.
        unsafe { sqlite!(libversion_number()) }
    }

    pub fn autocommit(self) -> bool {
        // SAFETY: the connection is open.
        unsafe { sqlite!(get_autocommit(self.0)) != 0 }
    }

    pub fn access(self) -> Access {
        // SAFETY: the connection is open; a null schema means all of them.
        match unsafe { sqlite!(txn_state(self.0, ptr::null())) } {
            0 => Access::None,
            1 => Access::Read,
            _ => Access::Write,
        }
    }

    pub fn changes(self) -> u64 {
        // SAFETY: the connection is open.
        unsafe { sqlite!(changes64(self.0)) as u64 }
    }

    pub fn total_changes(self) -> i64 {
        // SAFETY: the connection is open.
        unsafe { sqlite!(total_changes64(self.0)) }
    }

    pub fn set_busy_timeout(self, timeout: Duration) {
        // SAFETY: the connection is open.
        unsafe { sqlite!(busy_timeout(self.0, timeout.as_millis().min(c_int::MAX as u128) as c_int)) };
    }

    /// Returns the earlier setting.
    pub fn enforce_foreign_keys(self, on: bool) -> bool {
        const ENABLE_FKEY: c_int = 1002;
        let mut earlier: c_int = 0;
        // SAFETY: the connection is open; this option takes an int, or -1 to only ask, and an optional pointer.
        unsafe {
            sqlite!(db_config(self.0, ENABLE_FKEY, -1 as c_int, &raw mut earlier));
            sqlite!(db_config(self.0, ENABLE_FKEY, c_int::from(on), ptr::null_mut::<c_int>()));
        }
        earlier != 0
    }

    /// The outcome of the call that has just returned `code`.
    pub(super) fn check(self, code: c_int) -> Result<()> {
        if code == OK {
            return Ok(());
        }
        // SAFETY: the connection is open, and the message is copied before the next call.
        Err(unsafe { Error::from_sqlite(sqlite!(extended_errcode(self.0)), string(sqlite!(errmsg(self.0)))) })
    }

    /// Interrupts `body`'s statements once `timeout` has passed. SQLite has one progress handler and
    /// no way to read it, so this removes the host's.
    pub fn within_deadline(self, timeout: Option<Duration>, body: impl FnOnce() -> Result<()>) -> Result<()> {
        let Some(timeout) = timeout else { return body() };
        // SAFETY: the table was stored before any connection was registered, and every version has this field.
        if unsafe { (*API.load(Ordering::Relaxed)).progress_handler }.is_none() {
            let message = "timeout_ms needs a progress handler, and this SQLite was built without one";
            return Err(Error::new(Kind::Unsupported, message).hint("Leave the option out."));
        }
        let deadline = Deadline { at: Instant::now() + timeout, has_fired: Cell::new(false) };
        // SAFETY: the connection is open, and the handler is removed before `deadline` goes.
        unsafe {
            sqlite!(progress_handler(self.0, 1000, Some(is_late), ptr::from_ref(&deadline).cast_mut().cast()))
        };
        // SAFETY: the connection is open.
        let _remove = Finally(|| unsafe { sqlite!(progress_handler(self.0, 0, None, ptr::null_mut())) });
        let result = body();
        if deadline.has_fired.get() { Err(Error::timeout(timeout)) } else { result }
    }
}

struct Deadline {
    at: Instant,
    has_fired: Cell<bool>,
}

/// The progress handler. It interrupts only once, so that what cleans up afterwards can run.
unsafe extern "C" fn is_late(deadline: *mut c_void) -> c_int {
    // SAFETY: it is the `Deadline` of `within_deadline`, which outlives the handler.
    let deadline = unsafe { &*deadline.cast::<Deadline>() };
    if deadline.has_fired.get() || Instant::now() < deadline.at {
        return 0;
    }
    deadline.has_fired.set(true);
    1
}
