//! The library that holds the host's SQLite.

use std::ffi::c_void;
use std::mem::MaybeUninit;

/// Keeps the library that holds `address` loaded for the life of the process. canary remembers one
/// table of SQLite's routines, and Node unloads an add-on with the last worker thread that used it.
pub fn keep_loaded(address: *const c_void) {
    let mut found = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` only compares the address, and fills `found` unless it returns 0. With
    // `RTLD_NOLOAD`, `dlopen` runs no code: it counts one more user of what is loaded already.
    unsafe {
        if libc::dladdr(address, found.as_mut_ptr()) != 0 {
            // The handle is never closed. It is null for a SQLite in the program itself, which stays anyway.
            libc::dlopen(found.assume_init().dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        }
    }
}
