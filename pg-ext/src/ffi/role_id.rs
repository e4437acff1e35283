//! The input function of `canary.role_id`, the type that says whose a row of state is.

use std::ffi::{CStr, CString};

use pgrx::pg_sys::{self, Datum, FunctionCallInfo, Oid};

use super::entry::VERSION_1;
use super::error::raising;

#[unsafe(no_mangle)]
extern "C" fn pg_finfo_canary_role_id_in() -> &'static pg_sys::Pg_finfo_record {
    &VERSION_1
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn canary_role_id_in(fcinfo: FunctionCallInfo) -> Datum {
    // SAFETY: Postgres is the caller, and nothing here must be dropped. The function is strict, and
    // its first argument is a C string.
    unsafe {
        raising(|| {
            let printed = CStr::from_ptr(pgrx::pg_getarg_datum_raw(fcinfo, 0).cast_mut_ptr());
            let role = match name(printed.to_bytes()) {
                Some(name) => pg_sys::get_role_oid(name.as_ptr(), true),
                None => Oid::INVALID,
            };
            Ok(Datum::from(role.to_u32()))
        })
    }
}

/// The name in what Postgres printed for a role. It prints a number for a role that is gone, and `-`
/// for none; a name that looks like either is in quotes.
fn name(printed: &[u8]) -> Option<CString> {
    match printed {
        [] | [b'-' | b'0'..=b'9', ..] => None,
        [b'"', quoted @ .., b'"'] => {
            let mut name = Vec::new();
            let mut bytes = quoted.iter();
            while let Some(&byte) = bytes.next() {
                name.push(byte);
                // A quote in a name is written twice.
                if byte == b'"' {
                    bytes.next();
                }
            }
            CString::new(name).ok()
        }
        bare => CString::new(bare.to_ascii_lowercase()).ok(),
    }
}
