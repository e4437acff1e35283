//! Subtransactions, snapshots and settings.

use std::ffi::CStr;

use canary_core::Result;
use pgrx::pg_sys::{self, GucAction};

use super::{catch, datum};

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Commit,
    Rollback,
}

/// Runs `body` as PL/pgSQL runs a block with an exception handler. If it is to be rolled back, what it
/// allocates in Postgres's current context goes with it, so that thousands of them leave nothing behind.
pub fn subtransaction(ending: Ending, body: impl FnOnce() -> Result<()>) -> Result<()> {
    // SAFETY: the subtransaction is ended on every path, since `catch` never unwinds, and then the
    // caller's memory context and resource owner are current again.
    unsafe {
        let memory = pg_sys::CurrentMemoryContext;
        let owner = pg_sys::CurrentResourceOwner;
        pg_sys::BeginInternalSubTransaction(std::ptr::null());
        if ending == Ending::Commit {
            pg_sys::MemoryContextSwitchTo(memory);
        }
        let result = catch(body);
        if result.is_ok() && ending == Ending::Commit {
            pg_sys::ReleaseCurrentSubTransaction();
        } else {
            pg_sys::RollbackAndReleaseCurrentSubTransaction();
        }
        pg_sys::MemoryContextSwitchTo(memory);
        pg_sys::CurrentResourceOwner = owner;
        result
    }
}

pub fn subtransaction_has_written() -> bool {
    // SAFETY: it only reads the transaction's state.
    unsafe { pg_sys::GetCurrentTransactionIdIfAny() != pg_sys::InvalidTransactionId }
}

pub fn in_transaction_block() -> bool {
    // SAFETY: it only reads the transaction's state.
    unsafe { pg_sys::IsTransactionBlock() }
}

pub fn takes_a_snapshot_for_each_statement() -> bool {
    // SAFETY: a plain read of the transaction's state.
    unsafe { pg_sys::XactIsoLevel < pg_sys::XACT_REPEATABLE_READ as i32 }
}

/// Makes a snapshot active until the subtransaction is rolled back: a `fresh` one, or the calling
/// statement's. Either way it sees all that this transaction has written.
pub fn push_snapshot(fresh: bool) {
    // SAFETY: the snapshot is copied, so advancing its command id disturbs no one else.
    unsafe {
        pg_sys::CommandCounterIncrement();
        let fresh = fresh || !pg_sys::ActiveSnapshotSet();
        pg_sys::PushCopiedSnapshot(if fresh {
            pg_sys::GetTransactionSnapshot()
        } else {
            pg_sys::GetActiveSnapshot()
        });
        pg_sys::UpdateActiveSnapshotCommandId();
    }
}

pub fn setting(name: &CStr) -> String {
    // SAFETY: the result is null or a C string.
    unsafe { datum::string(pg_sys::GetConfigOption(name.as_ptr(), true, false)) }
}

fn set(settings: &[(&CStr, &str)], action: GucAction::Type) {
    let context = pg_sys::GucContext::PGC_USERSET;
    let source = pg_sys::GucSource::PGC_S_SESSION;
    for (name, value) in settings {
        // SAFETY: both are C strings, which Postgres copies.
        unsafe {
            pg_sys::set_config_option(
                name.as_ptr(),
                datum::c_string(value),
                context,
                source,
                action,
                true,
                0,
                false,
            )
        };
    }
}

pub fn set_until_rollback(settings: &[(&CStr, &str)]) {
    set(settings, GucAction::GUC_ACTION_LOCAL);
}

/// As a function's SET clause does. If `body` fails, the rollback that follows restores them.
pub fn with_settings<T>(settings: &[(&CStr, &str)], body: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: it only counts levels.
    let level = unsafe { pg_sys::NewGUCNestLevel() };
    set(settings, GucAction::GUC_ACTION_SAVE);
    let value = body()?;
    // SAFETY: the level is the one opened above, and every later one has been closed.
    unsafe { pg_sys::AtEOXact_GUC(true, level) };
    Ok(value)
}
