//! Finds a call or a helper by its name, and runs it in this backend's session.

use canary_core::base::Rows;
use canary_core::engine::helpers::{HELPERS, Helper};
use canary_core::{Error, Kind, Result, Session, Value};

use crate::database::{CONTEXT_SETTING, CallSite, Postgres};
use crate::{CALLS, ffi};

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

pub fn find_helper(name: &str) -> Result<&'static Helper> {
    HELPERS.iter().find(|helper| helper.name == name).ok_or_else(|| unknown(name))
}

pub fn run_helper(helper: &Helper, args: &[Value]) -> Result<Value> {
    SESSION.with(|session| helper.call(session, args))
}

/// The only way to a `Database`. It leads through the session, which refuses one call inside another.
pub fn run_call(name: &str, site: CallSite, args: &[Value]) -> Result<Rows> {
    let call = CALLS.iter().find(|call| call.name == name).ok_or_else(|| unknown(name))?;
    Postgres::serve(site, |db| SESSION.with(|session| call.invoke(db, session, args)))
}
