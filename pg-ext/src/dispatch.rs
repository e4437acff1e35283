//! Finds a call or a helper by its name, and runs it in this backend's session.

use std::cell::Cell;

use canary_core::api::Table;
use canary_core::base::time::OddTimes;
use canary_core::engine::helpers::{HELPERS, Helper};
use canary_core::{Error, Kind, Result, Session, Value};

use crate::database::{CONTEXT_SETTING, CallSite, FLAG_SETTING, Postgres};
use crate::{CALLS, ffi};

thread_local! {
    static SESSION: Session = if ffi::is_parallel_worker() {
        Session::adopt(&ffi::setting(CONTEXT_SETTING))
    } else {
        Session::default()
    };
    /// A parallel worker serves one query, so it need tell its leader of each kind only once.
    static TOLD_LEADER: Cell<OddTimes> = const { Cell::new(OddTimes::NONE) };
}

fn unknown(name: &str) -> Error {
    Error::new(Kind::Unsupported, format!("this canary library has no function {name}"))
        .hint("Install the library that matches the extension's version, and reconnect.")
}

pub fn find_helper(name: &str) -> Result<&'static Helper> {
    HELPERS.iter().find(|helper| helper.name == name).ok_or_else(|| unknown(name))
}

pub fn run_helper(helper: &Helper, args: &[Value]) -> Result<Value> {
    SESSION.with(|session| {
        let value = helper.call(session, args)?;
        if ffi::is_parallel_worker() {
            let met = session.take_odd_times().with(TOLD_LEADER.get());
            if TOLD_LEADER.replace(met) != met {
                ffi::raise_leaders_flag(&ffi::setting(FLAG_SETTING), met);
            }
        }
        Ok(value)
    })
}

/// Runs `body`, which may start parallel workers, and notes the odd times that they meet. Call it
/// inside a subtransaction that will be rolled back.
pub fn listening_to_workers(body: impl FnOnce() -> Result<()>) -> Result<()> {
    let Some(flag) = ffi::WorkerFlag::lowered()? else {
        ffi::set_until_rollback(&[(c"max_parallel_workers", "0")]);
        return body();
    };
    ffi::set_until_rollback(&[(FLAG_SETTING, &flag.handle())]);
    let result = body();
    SESSION.with(|session| session.note_odd_times(flag.odd_times()));
    result
}

/// The only way to a `Database`. It leads through the session, which refuses one call inside another.
pub fn run_call(name: &str, site: CallSite, args: &[Value]) -> Result<Table> {
    let call = CALLS.iter().find(|call| call.name == name).ok_or_else(|| unknown(name))?;
    Postgres::serve(site, |db| SESSION.with(|session| call.invoke(db, session, args)))
}
