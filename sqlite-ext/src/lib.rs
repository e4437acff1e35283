//! canary as a loadable SQLite extension: the core's calls, registered on one connection.
#![deny(unsafe_code)]

mod database;
#[allow(unsafe_code)]
mod ffi;

use std::cell::Cell;
use std::rc::Rc;

use canary_core::api::{Body, CALLS, Call, bound_rows};
use canary_core::base::Rows;
use canary_core::engine::helpers::HELPERS;
use canary_core::{Error, Kind, Result, Session, Value};

use database::Sqlite;
use ffi::{Connection, Safety, Table};

pub use ffi::sqlite3_canary_init;

const OLDEST: i32 = 3_037_000;

thread_local!(static FAILURE: Cell<Option<Kind>> = const { Cell::new(None) });

/// For a program that links this crate: why this thread's latest call failed. SQLite's result codes
/// can't tell most kinds apart.
pub fn take_failure() -> Option<Kind> {
    FAILURE.take()
}

/// Touches no table, so it works on a locked, read-only or empty database.
fn register(connection: Connection) -> Result<()> {
    if connection.version() < OLDEST {
        return Err(Error::new(Kind::Unsupported, "canary needs SQLite 3.37 or later"));
    }
    let session = Rc::new(Session::default());
    for helper in HELPERS {
        let session = session.clone();
        let safety = if helper.pure { Safety::Pure } else { Safety::Innocuous };
        match connection
            .add_function(helper.name, helper.arguments, safety, move |args| helper.call(&session, args))
        {
            // Loaded already: a running `SELECT load_extension(…)` can't replace a function.
            Err(error) if error.kind == Kind::Busy => return Ok(()),
            result => result?,
        }
    }
    for call in CALLS {
        register_call(connection, &session, call)?;
    }
    connection.add_table(Table {
        name: bound_rows::NAME,
        columns: bound_rows::columns().collect(),
        parameters: &["relation"],
        rows: Box::new(move |args| bound_rows::read(&session, args)),
    })
}

fn register_call(connection: Connection, session: &Rc<Session>, call: &'static Call) -> Result<()> {
    let session = session.clone();
    let rows = move |args: &[Value]| -> Result<Rows> {
        call.invoke(&Sqlite::new(connection), &session, args)
            .inspect_err(|error| FAILURE.set(Some(error.kind)))
    };
    match call.body {
        Body::Scalar(_) => (call.required..=call.parameters.len()).try_for_each(|arguments| {
            let rows = rows.clone();
            connection.add_function(call.name, arguments, Safety::DirectOnly, move |args| {
                Ok(rows(args)?[0][0].clone())
            })
        }),
        Body::Table(columns, _) => connection.add_table(Table {
            name: call.name,
            columns: columns.iter().map(|column| column.to_string()).collect(),
            parameters: call.parameters,
            rows: Box::new(rows),
        }),
    }
}
