//! Running one statement, in Postgres's own protocol.
//!
//! The driver can't do this as the engine contract asks. It hides the columns of an empty result and
//! the kind of statement that ran, takes every value in binary, and looks up an unknown type with a
//! named statement, which a pooler may lose. Here the only statement is the unnamed one.

use std::ops::Range;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use canary_core::engine::{Row, Sink};
use canary_core::{Error, Kind, Result, Value};
use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::{DataRowBody, ErrorResponseBody, Message, RowDescriptionBody};
use postgres_protocol::message::frontend;
use postgres_protocol::{IsNull, Oid};

use super::values::{ColumnType, Parameter};
use super::wire::{Wait, Wire, garbled};
use crate::db::extension_0_1;

/// Rows that the sink no longer wants are read for this long, and then the query is cancelled.
const LONGEST_DRAIN: Duration = Duration::from_millis(100);

pub struct Exchange<'a> {
    pub wire: &'a mut Wire,
    pub wait: Wait,
}

struct Columns {
    names: Vec<String>,
    types: Vec<ColumnType>,
}

fn unsendable(cause: impl std::fmt::Display) -> Error {
    Error::input(format!("it can't be sent to the server: {cause}"))
}

impl Exchange<'_> {
    /// Runs statements that have no parameters, in one round trip. The sink gets every value as text.
    pub fn script(&mut self, sql: &str, sink: &mut dyn Sink) -> Result<()> {
        let mut messages = BytesMut::new();
        frontend::query(sql, &mut messages).map_err(unsendable)?;
        self.send(&messages)?;
        self.read_result(Vec::new(), sink).map(drop)
    }

    /// Returns how many rows the statement changed.
    pub fn statement(&mut self, sql: &str, params: &[Parameter], sink: &mut dyn Sink) -> Result<u64> {
        let Some(Columns { names, types }) = self.describe(sql, params)? else {
            self.execute(params, &[])?;
            let tag = self.read_result(Vec::new(), sink)?;
            return Ok(changed_rows(&tag, false));
        };
        if let Err(error) = sink.columns(names) {
            return Err(self.abandon(error));
        }
        self.execute(params, &types)?;
        let tag = self.read_result(types, sink)?;
        Ok(changed_rows(&tag, true))
    }

    /// Parses the statement. Nothing ends the exchange yet, so a pooler keeps to the same server.
    fn describe(&mut self, sql: &str, params: &[Parameter]) -> Result<Option<Columns>> {
        let mut messages = BytesMut::new();
        let types = params.iter().map(|param| param.type_oid);
        frontend::parse("", sql, types, &mut messages).map_err(unsendable)?;
        frontend::describe(b'S', "", &mut messages).map_err(unsendable)?;
        frontend::flush(&mut messages);
        self.send(&messages)?;
        loop {
            match self.wire.receive(&mut self.wait)? {
                Message::ParseComplete | Message::ParameterDescription(_) => {}
                Message::NoData => return Ok(None),
                Message::RowDescription(body) => return self.columns(&body).map(Some),
                Message::ErrorResponse(body) => return Err(self.abandon(raised(&body))),
                _ => return Err(self.wire.give_up(garbled("an unexpected message"))),
            }
        }
    }

    fn columns(&mut self, body: &RowDescriptionBody) -> Result<Columns> {
        let fields = body.fields().map(|field| Ok((field.name().to_owned(), field.type_oid())));
        let (names, oids): (Vec<String>, Vec<Oid>) =
            fields.unzip().map_err(|cause| self.wire.give_up(garbled(cause)))?;
        Ok(Columns { names, types: oids.into_iter().map(ColumnType::of).collect() })
    }

    fn execute(&mut self, params: &[Parameter], columns: &[ColumnType]) -> Result<()> {
        let write = |param: &Parameter, out: &mut BytesMut| match param.value.text() {
            Some(text) => {
                out.extend_from_slice(text.as_bytes());
                Ok(IsNull::No)
            }
            None => Ok(IsNull::Yes),
        };
        let formats = columns.iter().map(|column| i16::from(column.is_binary()));
        let mut messages = BytesMut::new();
        if frontend::bind("", "", [], params, write, formats, &mut messages).is_err() {
            return Err(self.abandon(unsendable("its parameters are too large")));
        }
        frontend::execute("", 0, &mut messages).map_err(unsendable)?;
        frontend::sync(&mut messages);
        self.send(&messages)
    }

    /// A server that has ended the session between two statements has left its reason to be read.
    fn send(&mut self, messages: &[u8]) -> Result<()> {
        let was_broken = self.wire.is_broken();
        match self.wire.send(messages, &mut self.wait) {
            Err(error) if error.kind == Kind::Unreachable && !was_broken => {
                match self.wire.receive(&mut self.wait) {
                    Ok(Message::ErrorResponse(body)) => Err(raised(&body).into_fatal()),
                    _ => Err(error),
                }
            }
            sent => sent,
        }
    }

    /// Ends an exchange whose statement has not run.
    fn abandon(&mut self, cause: Error) -> Error {
        let mut messages = BytesMut::new();
        frontend::sync(&mut messages);
        match self.wire.send(&messages, &mut self.wait) {
            Ok(()) => self.drain(cause),
            Err(_) => cause.into_fatal(),
        }
    }

    /// Hands the rows to the sink as they come, and returns the tag, such as `UPDATE 3`.
    fn read_result(&mut self, mut types: Vec<ColumnType>, sink: &mut dyn Sink) -> Result<String> {
        let mut tag = String::new();
        let mut cells = Vec::new();
        loop {
            let step = match self.wire.receive(&mut self.wait)? {
                Message::ReadyForQuery(_) => return Ok(tag),
                Message::BindComplete => Ok(()),
                Message::RowDescription(body) => {
                    let names = self.columns(&body)?.names;
                    types = vec![ColumnType::Text; names.len()];
                    sink.columns(names)
                }
                Message::DataRow(body) => {
                    find_cells(&body, &mut cells).map_err(|cause| self.wire.give_up(garbled(cause)))?;
                    sink.row(&ReceivedRow { bytes: body.buffer(), cells: &cells, types: &types })
                }
                Message::CommandComplete(body) => {
                    tag = body.tag().unwrap_or_default().into();
                    Ok(())
                }
                Message::EmptyQueryResponse => Err(not_one_statement()),
                Message::ErrorResponse(body) => Err(raised(&body)),
                _ => return Err(self.wire.give_up(garbled("an unexpected message"))),
            };
            if let Err(error) = step {
                return Err(self.drain(error));
            }
        }
    }

    /// Reads to the end of an answer that `cause` has made useless.
    fn drain(&mut self, cause: Error) -> Error {
        let mut cancel_at = Some(Instant::now() + LONGEST_DRAIN);
        loop {
            match self.wire.receive(&mut self.wait) {
                Ok(Message::ReadyForQuery(_)) => return cause,
                Ok(Message::DataRow(_)) if cancel_at.is_some_and(|at| Instant::now() > at) => {
                    cancel_at = None;
                    if !self.wire.cancel() {
                        return self.wire.break_off(cause);
                    }
                }
                Ok(_) => {}
                // A server that ends the session says why, and then hangs up.
                Err(_) => return cause.into_fatal(),
            }
        }
    }
}

fn find_cells(row: &DataRowBody, cells: &mut Vec<Option<Range<usize>>>) -> std::io::Result<()> {
    cells.clear();
    row.ranges().for_each(|cell| {
        cells.push(cell);
        Ok(())
    })
}

struct ReceivedRow<'a> {
    bytes: &'a [u8],
    /// Where each value is in the bytes; `None` for NULL.
    cells: &'a [Option<Range<usize>>],
    types: &'a [ColumnType],
}

impl Row for ReceivedRow<'_> {
    fn width(&self) -> usize {
        self.cells.len()
    }

    fn get(&self, column: usize) -> Result<Value> {
        match (self.cells.get(column), self.types.get(column)) {
            (Some(None), _) => Ok(Value::Null),
            (Some(Some(range)), Some(kind)) => {
                kind.decode(&self.bytes[range.clone()]).ok_or_else(|| garbled("a value is not of its type"))
            }
            _ => Err(Error::internal(format_args!("a row has no column {column}"))),
        }
    }
}

/// A SELECT that gives no result is a CREATE TABLE AS, and counts the rows that it stored.
fn changed_rows(tag: &str, has_result: bool) -> u64 {
    let count = tag.rsplit(' ').next().and_then(|count| count.parse().ok()).unwrap_or(0);
    match tag.split(' ').next() {
        Some("INSERT" | "UPDATE" | "DELETE" | "MERGE") => count,
        Some("SELECT") if !has_result => count,
        _ => 0,
    }
}

fn not_one_statement() -> Error {
    Error::new(Kind::WriteAttempt, "exactly one statement is allowed")
}

fn raised(body: &ErrorResponseBody) -> Error {
    let field = |code: u8| {
        let field = body.fields().find(|field| Ok(field.type_() == code)).ok()??;
        Some(String::from_utf8_lossy(field.value_bytes()).into_owned())
    };
    let sqlstate = field(b'C').filter(|sqlstate| sqlstate.len() == 5).unwrap_or("XX000".into());
    let routine = field(b'R').unwrap_or_default();
    // The only syntax error that this routine raises itself is a second statement.
    if sqlstate == "42601" && routine == "exec_parse_message" {
        return not_one_statement();
    }
    let mut error = Error::from_postgres(&sqlstate, field(b'M').unwrap_or_default()).raised_in(&routine);
    error.hint = field(b'H');
    if routine.as_bytes() != Error::POSTGRES_ROUTINE.to_bytes() {
        return error;
    }
    // The extension puts its label where a data type's name would be.
    match field(b'd') {
        Some(label) => error.with_label(&label),
        None => extension_0_1::recognize(error),
    }
}

#[cfg(test)]
mod tests {
    use super::changed_rows;

    #[test]
    fn only_rows_that_were_written_count_as_changed() {
        assert_eq!(changed_rows("INSERT 0 3", false), 3);
        assert_eq!(changed_rows("DELETE 2", true), 2);
        assert_eq!(changed_rows("SELECT 5", true), 0);
        assert_eq!(changed_rows("SELECT 5", false), 5);
        assert_eq!(changed_rows("MOVE 4", false), 0);
        assert_eq!(changed_rows("CREATE TABLE", false), 0);
    }
}
