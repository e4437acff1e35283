//! Values to and from Postgres. What these functions allocate is in the current memory context.

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_int};

use canary_core::Value;
use canary_core::api::postgres_values as values;
use pgrx::pg_sys::{self, Datum, Oid};

use super::encoding::{UTF8, needs_no_conversion, representable};

/// Text in the database's encoding, as UTF-8.
fn from_server(bytes: &[u8]) -> Cow<'_, [u8]> {
    if bytes.is_ascii() || needs_no_conversion() {
        return bytes.into();
    }
    // SAFETY: the conversion reads `len` bytes.
    let converted = unsafe { pg_sys::pg_server_to_any(bytes.as_ptr().cast(), bytes.len() as c_int, UTF8) };
    if converted.cast_const().cast() == bytes.as_ptr() {
        return bytes.into();
    }
    // SAFETY: a result that is not the input is a new C string.
    unsafe { CStr::from_ptr(converted) }.to_bytes().to_vec().into()
}

/// A C string in the database's encoding. Postgres raises if `text` has a NUL or can't be converted.
pub fn c_string(text: &str) -> *mut c_char {
    // SAFETY: the copy has room for the text and its terminator; palloc refuses a length past `c_int`.
    unsafe {
        let copy = pg_sys::palloc(text.len() + 1).cast::<u8>();
        copy.copy_from_nonoverlapping(text.as_ptr(), text.len());
        copy.add(text.len()).write(0);
        pg_sys::pg_any_to_server(copy.cast(), text.len() as c_int, UTF8)
    }
}

/// # Safety
/// `text` is null or a C string.
pub unsafe fn string(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    String::from_utf8_lossy(&from_server(unsafe { CStr::from_ptr(text) }.to_bytes())).into()
}

/// # Safety
/// `datum` is a live value, not NULL, of the type `kind`, which is not a domain.
pub unsafe fn read(datum: Datum, kind: Oid) -> Value {
    // SAFETY: the caller's promise; each arm reads the datum as its type is laid out.
    unsafe {
        let bytes =
            || pgrx::varlena::varlena_to_byte_slice(pg_sys::pg_detoast_datum_packed(datum.cast_mut_ptr()));
        let printed = || {
            let mut output = Oid::INVALID;
            let mut is_varlena = false;
            pg_sys::getTypeOutputInfo(kind, &mut output, &mut is_varlena);
            string(pg_sys::OidOutputFunctionCall(output, datum))
        };
        let word = datum.value();
        match kind {
            pg_sys::BOOLOID => Value::Bool(word as u8 != 0),
            pg_sys::INT2OID => Value::Int((word as i16).into()),
            pg_sys::INT4OID => Value::Int((word as i32).into()),
            pg_sys::INT8OID => Value::Int(word as i64),
            pg_sys::OIDOID => Value::Int((word as u32).into()),
            pg_sys::FLOAT4OID => values::real(f32::from_bits(word as u32)),
            pg_sys::FLOAT8OID => Value::Real(f64::from_bits(word as u64)),
            pg_sys::NUMERICOID => Value::Decimal(printed()),
            pg_sys::TEXTOID | pg_sys::VARCHAROID => Value::from_text_bytes(&from_server(bytes())),
            pg_sys::BPCHAROID => printed().trim_end_matches(' ').into(),
            pg_sys::BYTEAOID => Value::Blob(bytes().into()),
            pg_sys::JSONOID | pg_sys::JSONBOID => Value::Json(printed()),
            pg_sys::TIMESTAMPOID | pg_sys::TIMESTAMPTZOID => {
                values::timestamp(word as i64).unwrap_or_else(printed).into()
            }
            pg_sys::DATEOID => values::date(word as i32).unwrap_or_else(printed).into(),
            _ => printed().into(),
        }
    }
}

/// The type that a value has as a parameter.
pub fn natural_type(value: &Value) -> Oid {
    match value {
        Value::Bool(_) => pg_sys::BOOLOID,
        Value::Int(_) => pg_sys::INT8OID,
        Value::Real(_) => pg_sys::FLOAT8OID,
        Value::Decimal(_) => pg_sys::NUMERICOID,
        Value::Blob(_) => pg_sys::BYTEAOID,
        Value::Null | Value::Text(_) | Value::Json(_) => pg_sys::TEXTOID,
    }
}

/// `value` as the type `kind`, for a result or for canary's own SQL; `None` for NULL. A character that
/// the database's encoding lacks becomes an escape.
pub fn make(value: &Value, kind: Oid) -> Option<Datum> {
    match value.as_str().map(|text| representable(text, kind)) {
        Some(Cow::Owned(escaped)) => make_exact(&Value::Text(escaped), kind),
        _ => make_exact(value, kind),
    }
}

/// For a user's SQL, which must never be given another value: Postgres raises instead.
pub fn make_exact(value: &Value, kind: Oid) -> Option<Datum> {
    Some(match (value, kind) {
        (Value::Bool(truth), pg_sys::BOOLOID) => Datum::from(*truth),
        (Value::Int(number), pg_sys::INT8OID) => Datum::from(*number),
        (Value::Real(number), pg_sys::FLOAT8OID) => Datum::from(number.to_bits()),
        (Value::Blob(bytes), pg_sys::BYTEAOID) => {
            let length = c_int::try_from(bytes.len()).unwrap_or(c_int::MAX - 8);
            // SAFETY: it copies that many bytes, or raises if they are too many. bytea is laid out as text is.
            Datum::from(unsafe { pg_sys::cstring_to_text_with_len(bytes.as_ptr().cast(), length) })
        }
        _ => {
            let text = c_string(&value.text()?);
            let mut input = Oid::INVALID;
            let mut parameter = Oid::INVALID;
            // SAFETY: an input function takes any C string, and raises if it isn't of its type.
            unsafe {
                pg_sys::getTypeInputInfo(kind, &mut input, &mut parameter);
                pg_sys::OidInputFunctionCall(input, text, parameter, -1)
            }
        }
    })
}

/// A memory context for what one row needs. If an error skips the drop, its parent frees it.
pub struct Scratch(pg_sys::MemoryContext);

impl Scratch {
    pub fn new() -> Self {
        // SAFETY: the parent is valid, the name is static, and the sizes are Postgres's defaults.
        Self(unsafe {
            pg_sys::AllocSetContextCreateInternal(
                pg_sys::CurrentMemoryContext,
                c"canary".as_ptr(),
                0,
                8 << 10,
                8 << 20,
            )
        })
    }

    /// Frees whatever `body` allocates.
    pub fn with<T>(&self, body: impl FnOnce() -> T) -> T {
        // SAFETY: the context lives until the drop. After an error, Postgres restores the current one.
        unsafe {
            let outer = pg_sys::MemoryContextSwitchTo(self.0);
            let value = body();
            pg_sys::MemoryContextSwitchTo(outer);
            if !(*self.0).isReset {
                pg_sys::MemoryContextReset(self.0);
            }
            value
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            // SAFETY: the context is ours, and is not the current one.
            unsafe { pg_sys::MemoryContextDelete(self.0) };
        }
    }
}

/// The columns of a result.
pub struct Columns {
    pub names: Vec<String>,
    /// For a domain, the type under it.
    pub types: Vec<Oid>,
}

/// # Safety
/// `description` is valid.
pub unsafe fn columns(description: pg_sys::TupleDesc) -> Columns {
    let mut columns = Columns { names: Vec::new(), types: Vec::new() };
    // SAFETY: the caller's promise; SPI numbers columns from 1.
    unsafe {
        for number in 1..=(*description).natts {
            columns.names.push(string(pg_sys::SPI_fname(description, number)));
            columns.types.push(pg_sys::getBaseType(pg_sys::SPI_gettypeid(description, number)));
        }
    }
    columns
}
