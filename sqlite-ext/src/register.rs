//! Registers the core's calls and helpers on a connection.

use std::cell::Cell;
use std::rc::Rc;

use canary_core::api::{Body, Call, Table, bound_rows};
use canary_core::engine::helpers::{HELPERS, SQLITE_HELPERS};
use canary_core::{Error, Kind, Result, Session, Value};

use crate::CALLS;
use crate::database::Sqlite;
use crate::ffi::{Connection, Safety, VirtualTable};

const OLDEST_SQLITE: i32 = 3_037_000;

thread_local!(static FAILURE: Cell<Option<Error>> = const { Cell::new(None) });

/// For a program that links this crate: the error of this thread's latest call, if that failed.
/// SQLite passes on only a message, and a result code that can't tell most kinds apart.
pub fn take_failure() -> Option<Error> {
    FAILURE.take()
}

/// Touches no table, so it works on a locked, read-only or empty database.
pub fn register(connection: Connection) -> Result<()> {
    if connection.version() < OLDEST_SQLITE {
        return Err(Error::new(Kind::Unsupported, "canary needs SQLite 3.37 or later"));
    }
    let session = Rc::new(Session::default());
    for helper in HELPERS.iter().chain(SQLITE_HELPERS) {
        let session = session.clone();
        let safety = if helper.pure { Safety::Pure } else { Safety::Innocuous };
        let function = move |args: &[Value]| helper.call(&session, args);
        match connection.add_function(helper.name, helper.arguments, safety, function) {
            // Loaded already: a running `SELECT load_extension(…)` can't replace a function.
            Err(error) if error.kind == Kind::Busy => return Ok(()),
            result => result?,
        }
    }
    for call in CALLS {
        register_call(connection, session.clone(), call)?;
    }
    connection.add_table(VirtualTable {
        name: bound_rows::NAME,
        columns: bound_rows::columns().collect(),
        parameters: &["relation"],
        rows: Box::new(move |args| bound_rows::read(&session, args)),
    })
}

fn register_call(connection: Connection, session: Rc<Session>, call: &'static Call) -> Result<()> {
    let rows = move |args: &[Value]| -> Result<Table> {
        let result = call.invoke(&Sqlite::new(connection), &session, args);
        FAILURE.set(result.as_ref().err().cloned());
        result
    };
    match call.body {
        Body::Scalar(_) => {
            for arguments in call.required..=call.parameters.len() {
                let rows = rows.clone();
                let function = move |args: &[Value]| rows(args)?.into_scalar();
                connection.add_function(call.name, arguments, Safety::DirectOnly, function)?;
            }
            Ok(())
        }
        Body::Table(columns, _) => connection.add_table(VirtualTable {
            name: call.name,
            columns: columns.iter().map(|column| column.to_string()).collect(),
            parameters: call.parameters,
            rows: Box::new(rows),
        }),
    }
}
