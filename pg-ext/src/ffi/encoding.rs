//! Text for a database whose encoding may lack some of its characters.

use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::c_int;

use canary_core::base::escapes;
use pgrx::pg_sys::{self, Datum, FmgrInfo, Oid};

pub const UTF8: c_int = pg_sys::pg_enc::PG_UTF8 as c_int;

/// Postgres's `MAX_CONVERSION_GROWTH` for the longest character, and a terminator.
const MOST_CONVERTED_BYTES: usize = 4 * 4 + 1;

thread_local! {
    /// The conversion from UTF-8 to the database's encoding; null until it has been found.
    static CONVERSION: Cell<*mut FmgrInfo> = const { Cell::new(std::ptr::null_mut()) };
}

fn database_encoding() -> c_int {
    // SAFETY: it only reads a variable.
    unsafe { pg_sys::GetDatabaseEncoding() }
}

/// SQL_ASCII says nothing about its bytes, so they are taken as they are.
pub fn needs_no_conversion() -> bool {
    [UTF8, pg_sys::pg_enc::PG_SQL_ASCII as c_int].contains(&database_encoding())
}

/// Call it before anything that may fail: an error's own text is converted when the catalog may no
/// longer be read.
pub fn find_conversion() {
    if needs_no_conversion() || !CONVERSION.get().is_null() {
        return;
    }
    // SAFETY: the catalog can be read in a transaction. The struct and what it points to are in memory
    // that lasts as long as the backend.
    unsafe {
        let function = pg_sys::FindDefaultConversionProc(UTF8, database_encoding());
        if function != Oid::INVALID {
            let info = pg_sys::MemoryContextAllocZero(pg_sys::TopMemoryContext, size_of::<FmgrInfo>()).cast();
            pg_sys::fmgr_info_cxt(function, info, pg_sys::TopMemoryContext);
            CONVERSION.set(info);
        }
    }
}

/// `None` if the database's encoding lacks the character.
fn convert(character: char) -> Option<Vec<u8>> {
    let mut source = [0; 5];
    let length = character.encode_utf8(&mut source).len();
    if character.is_ascii() || needs_no_conversion() {
        return Some(source[..length].into());
    }
    find_conversion();
    if CONVERSION.get().is_null() {
        return None;
    }
    let mut converted = [0_u8; MOST_CONVERTED_BYTES];
    // SAFETY: these are the arguments of every conversion: the two encodings, the source, room for the
    // result as a C string, the source's length, and that it should stop rather than raise.
    let bytes_read = unsafe {
        pg_sys::FunctionCall6Coll(
            CONVERSION.get(),
            Oid::INVALID,
            Datum::from(UTF8),
            Datum::from(database_encoding()),
            Datum::from(source.as_ptr()),
            Datum::from(converted.as_mut_ptr()),
            Datum::from(length),
            Datum::from(true),
        )
    };
    (bytes_read.value() == length).then(|| converted.into_iter().take_while(|byte| *byte != 0).collect())
}

fn can_hold(character: char) -> bool {
    convert(character).is_some()
}

/// `text`, still in UTF-8, with escapes for what a value of the type `kind` couldn't hold.
pub fn representable(text: &str, kind: Oid) -> Cow<'_, str> {
    match kind {
        _ if database_encoding() == UTF8 => text.into(),
        pg_sys::JSONBOID => escapes::for_jsonb(text, &can_hold).into(),
        _ => escapes::escape(text, &can_hold),
    }
}

/// The text of an error or a warning, as a C string in the database's encoding and in Postgres's memory.
pub fn message(text: &str) -> *const std::ffi::c_char {
    let text = text.replace('\0', "?");
    let bytes: Vec<u8> =
        representable(&text, pg_sys::TEXTOID).chars().filter_map(convert).flatten().collect();
    // SAFETY: it copies no more than this many bytes, and adds the terminator.
    unsafe { pg_sys::pnstrdup(bytes.as_ptr().cast(), bytes.len()) }
}
