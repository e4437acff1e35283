//! A time limit inside a statement, where setting `statement_timeout` has no effect.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use canary_core::{Error, Kind, Result};
use pgrx::pg_sys;
use pgrx::pg_sys::ffi::pg_guard_ffi_boundary;

// pgrx has no bindings for utils/timeout.h.
unsafe extern "C-unwind" {
    fn RegisterTimeout(id: c_int, handler: unsafe extern "C" fn()) -> c_int;
    fn enable_timeout_after(id: c_int, milliseconds: c_int);
    fn disable_timeout(id: c_int, keep_indicator: bool);
    fn get_timeout_active(id: c_int) -> bool;
}

const STATEMENT_TIMEOUT: c_int = 3;
/// `USER_TIMEOUT` differs by version, but any id from it upwards asks for the first free slot.
const ANY_USER_TIMEOUT: c_int = 64;

/// Whether the pending cancel is ours.
static FIRED: AtomicBool = AtomicBool::new(false);

thread_local! {
    // SAFETY: the handler is fit for a signal handler, and the boundary catches "no free slot".
    static TIMER: c_int = unsafe { pg_guard_ffi_boundary(|| RegisterTimeout(ANY_USER_TIMEOUT, expire)) };
}

/// Runs in a signal handler. Postgres sets the process's latch itself.
unsafe extern "C" fn expire() {
    // SAFETY: these flags exist to be set by signal handlers.
    unsafe {
        if (&raw const pg_sys::QueryCancelPending).read_volatile() == 0 {
            FIRED.store(true, Ordering::SeqCst);
            (&raw mut pg_sys::QueryCancelPending).write_volatile(1);
            (&raw mut pg_sys::InterruptPending).write_volatile(1);
        }
    }
}

/// Cancels `body` once `timeout` has passed. The caller's own cancel or timeout stays what it is.
pub fn within_deadline(timeout: Option<Duration>, body: impl FnOnce() -> Result<()>) -> Result<()> {
    let Some(timeout) = timeout else { return body() };
    let timer = TIMER.with(|timer| *timer);
    FIRED.store(false, Ordering::SeqCst);
    // SAFETY: both ids are registered. The timer is disabled on every path, since `catch` never unwinds.
    unsafe {
        let callers_timer_ran = get_timeout_active(STATEMENT_TIMEOUT);
        enable_timeout_after(timer, timeout.as_millis().min(c_int::MAX as u128) as c_int);
        let result = super::catch(body);
        disable_timeout(timer, false);
        let callers_timer_fired = callers_timer_ran && !get_timeout_active(STATEMENT_TIMEOUT);
        if !FIRED.load(Ordering::SeqCst) || callers_timer_fired {
            return result;
        }
        if !result.is_err_and(|error| error.kind == Kind::Canceled) {
            // It fired after the last look for interrupts, and must not cancel the caller.
            (&raw mut pg_sys::QueryCancelPending).write_volatile(0);
        }
    }
    Err(Error::timeout(timeout))
}
