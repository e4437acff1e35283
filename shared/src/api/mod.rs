//! What a call is, and how it reads its arguments. [`calls`] lists them all, and [`results`] has
//! the types of what they return.

mod acceptances;
pub mod bound_rows;
pub mod calls;
mod catalog;
mod checks;
pub mod client;
mod cycles;

mod explain;
mod migrations;
pub mod postgres_values;
pub mod results;
mod table;
mod triggers;

use std::time::Duration;

pub use calls::CALLS;
use serde::Serialize;
pub use table::{Table, TableRows};

use crate::base::{Error, Result, Value, json, limits};
use crate::engine::session::CallShape;
use crate::engine::{Database, Session, Transaction};
use crate::store::{LOCK_TIMEOUT, Store};

/// The least that working on the arguments takes, in multiples of their size.
const COPIES_OF_INPUT: usize = 4;

/// A function or a table-valued function of SQL.
pub struct Call {
    pub name: &'static str,
    pub parameters: &'static [&'static str],
    /// How many of the parameters must be given.
    pub required: usize,
    /// The type of a scalar's result, or of each column of a table.
    pub returns: &'static [SqlType],
    pub needs: Needs,
    pub body: Body,
}

/// The type of a result. SQLite gives JSON as text, and a boolean as 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SqlType {
    Text,
    Int,
    Bool,
    Json,
}

/// What a call needs from its database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    /// It only reads the engine's catalogs, so a client can make it over any connection.
    Connection,
    /// It uses canary's state, its helpers, or what only code inside the engine can do.
    Extension,
}

pub enum Body {
    Scalar(fn(&Request) -> Result<Value>),
    /// The names of the columns, and what makes the rows.
    Table(&'static [&'static str], fn(&Request) -> Result<Table>),
}

fn shape_of(name: &str) -> Option<CallShape> {
    CALLS.iter().find(|call| call.name == name).map(|call| match call.body {
        Body::Scalar(_) => CallShape::Scalar,
        Body::Table(..) => CallShape::Table,
    })
}

impl Call {
    /// A scalar's result is one row of one value.
    pub fn invoke(&'static self, db: &dyn Database, session: &Session, args: &[Value]) -> Result<Table> {
        let request = Request { db, session, parameters: self.parameters, args };
        session.call(self.name, shape_of, || self.answer(&request).map_err(|error| error.at(self.name)))
    }

    fn answer(&self, request: &Request) -> Result<Table> {
        if let Some(missing) = self.parameters[..self.required].get(request.args.len()) {
            return Err(Error::input(format!("the argument `{missing}` is required")));
        }
        let input: usize = request.args.iter().map(Value::weight).sum();
        limits::need_room(COPIES_OF_INPUT * input.min(limits::OPTIONS.max), "the input")?;
        match self.body {
            Body::Scalar(run) => Ok(vec![vec![run(request)?]].into()),
            Body::Table(_, run) => run(request),
        }
    }
}

/// One use of a call: its arguments, and the connection that it was made on.
pub struct Request<'a> {
    pub db: &'a dyn Database,
    session: &'a Session,
    parameters: &'static [&'static str],
    pub args: &'a [Value],
}

impl<'a> Request<'a> {
    /// Bytes are accepted, since that is how `readfile()` gives a file.
    fn nullable(&self, index: usize) -> Result<Option<&'a str>> {
        let problem = match self.args.get(index) {
            None | Some(Value::Null) => return Ok(None),
            Some(Value::Text(text) | Value::Json(text)) => return Ok(Some(text)),
            Some(Value::Blob(bytes)) => match str::from_utf8(bytes) {
                Ok(text) => return Ok(Some(text)),
                Err(_) if matches!(bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) => {
                    "is UTF-16; save it as UTF-8".into()
                }
                Err(error) => format!("is not UTF-8 at byte {}", error.valid_up_to()),
            },
            Some(_) => "must be text".into(),
        };
        Err(Error::input(format!("the argument `{}` {problem}", self.parameters[index])))
    }

    fn text(&self, index: usize) -> Result<&'a str> {
        self.nullable(index)?
            .ok_or_else(|| Error::input(format!("the argument `{}` is NULL", self.parameters[index])))
    }

    /// An argument that may be left out. A NULL is refused: it is usually a file or a subquery that
    /// turned out to be missing.
    fn optional(&self, index: usize) -> Result<Option<&'a str>> {
        if index < self.args.len() { self.text(index).map(Some) } else { Ok(None) }
    }

    fn store(&self) -> Result<Store<'a>> {
        self.store_within(LOCK_TIMEOUT)
    }

    /// SQLite 3.37 reads the schema even to list a new connection's files, and so can be busy.
    fn store_within(&self, timeout: Duration) -> Result<Store<'a>> {
        self.db.retry_on_busy(timeout, || Store::locate(self.db, self.session))
    }

    fn options<T: Default + serde::Deserialize<'a>>(&self, index: usize) -> Result<T> {
        match self.optional(index)? {
            Some(text) => json::read(text, self.parameters[index], &limits::OPTIONS),
            None => Ok(T::default()),
        }
    }

    /// The result of a call that may have written.
    fn written<T: Serialize>(&self, result: &T, wrote: bool) -> Value {
        #[derive(Serialize)]
        struct Written<T> {
            #[serde(flatten)]
            result: T,
            #[serde(skip_serializing_if = "std::ops::Not::not")]
            awaits_commit: bool,
        }
        let awaits_commit = wrote && self.db.transaction() == Transaction::Open;
        Value::json(&Written { result, awaits_commit })
    }
}
