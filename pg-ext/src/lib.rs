//! canary as a Postgres extension. The install script points every SQL function at one of two C
//! symbols, which find the core's call or helper by the function's name.
#![deny(unsafe_code)]

mod database;
#[allow(unsafe_code)]
mod ffi;

use canary_core::api::{CALLS, Call};
use canary_core::base::Rows;
use canary_core::engine::helpers::{HELPERS, Helper};
use canary_core::{Error, Kind, Result, Session, Value};

use database::{CONTEXT_SETTING, Postgres};

thread_local! {
    static SESSION: Session = if ffi::is_parallel_worker() {
        Session::adopt(&ffi::setting(CONTEXT_SETTING))
    } else {
        Session::default()
    };
}

fn unknown(name: &str) -> Error {
    Error::new(Kind::Unsupported, format!("this canary library has no function {name}"))
        .hint("Install the library that matches the extension's version, and reconnect.")
}

fn find_helper(name: &str) -> Result<&'static Helper> {
    HELPERS.iter().find(|helper| helper.name == name).ok_or_else(|| unknown(name))
}

fn run_helper(helper: &Helper, args: &[Value]) -> Result<Value> {
    SESSION.with(|session| helper.call(session, args))
}

fn run_call(name: &str, extension_schema: String, args: &[Value]) -> Result<Rows> {
    let call: &Call = CALLS.iter().find(|call| call.name == name).ok_or_else(|| unknown(name))?;
    Postgres::serve(extension_schema, |db| SESSION.with(|session| call.invoke(db, session, args)))
}
