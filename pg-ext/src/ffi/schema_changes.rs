//! Listens for the messages by which Postgres tells each backend that a definition has changed.

use std::cell::Cell;
use std::ffi::c_int;

use pgrx::pg_sys::{self, Datum, SysCacheIdentifier};

thread_local! {
    /// When the transaction began in which this backend last heard of a change.
    static CHANGED_IN: Cell<pg_sys::TimestampTz> = const { Cell::new(0) };
    /// How many changes it has heard of.
    static CHANGES: Cell<u64> = const { Cell::new(0) };
}

fn transaction_start() -> pg_sys::TimestampTz {
    // SAFETY: it only reads a variable, and can't raise.
    unsafe { pg_sys::GetCurrentTransactionStartTimestamp() }
}

fn listen() {
    // SAFETY: it can be called at any time in a transaction.
    unsafe { pg_sys::AcceptInvalidationMessages() };
}

/// If the backend has heard nothing since its transaction began, nothing was redefined under its
/// snapshot, and the lock table, which is costly to read on a busy server, can be left alone.
pub fn schema_changed_in_this_transaction() -> bool {
    listen();
    CHANGED_IN.get() == transaction_start()
}

/// It grows whenever a definition changes. A change is heard of at the latest when its table is locked.
pub fn schema_changes_heard() -> u64 {
    listen();
    CHANGES.get()
}

pub fn schema_stamp() -> String {
    // SAFETY: it only reads a variable.
    let role = unsafe { pg_sys::GetUserId() };
    format!("{} {role:?} {}", schema_changes_heard(), super::spi::parse_settings())
}

fn note_change() {
    CHANGES.set(CHANGES.get() + 1);
    CHANGED_IN.set(transaction_start());
}

pub(super) fn watch_schema() {
    unsafe extern "C-unwind" fn relation_changed(_: Datum, _: pg_sys::Oid) {
        note_change();
    }
    unsafe extern "C-unwind" fn object_changed(_: Datum, _: c_int, _: u32) {
        note_change();
    }
    // What was heard before the library was loaded is unknown.
    CHANGED_IN.set(transaction_start());
    let caches = [
        SysCacheIdentifier::NAMESPACEOID,
        SysCacheIdentifier::PROCOID,
        SysCacheIdentifier::OPEROID,
        SysCacheIdentifier::CASTSOURCETARGET,
        SysCacheIdentifier::ENUMOID,
    ];
    // SAFETY: the callbacks can't fail, and a library is never unloaded.
    unsafe {
        pg_sys::CacheRegisterRelcacheCallback(Some(relation_changed), Datum::null());
        for cache in caches {
            pg_sys::CacheRegisterSyscacheCallback(cache as c_int, Some(object_changed), Datum::null());
        }
    }
}
