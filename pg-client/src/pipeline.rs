//! Statements that are sent together, and whose results are then read in their order: one round trip.
//! The only prepared statement is the unnamed one, which a pooler can't lose.

use std::collections::VecDeque;
use std::ffi::CString;
use std::time::{Duration, Instant};

use canary_core::engine::{Row, Sink};
use canary_core::{Error, Kind, Result, Value};

use crate::ffi::{Answer, Status};
use crate::{ColumnType, Connection, Parameter, extension_0_1};

/// Rows that the sink no longer wants are read for this long, and then the query is cancelled.
const LONGEST_DRAIN: Duration = Duration::from_millis(100);
const ROWS_AT_A_TIME: i32 = 64;

/// What is left unread when it is dropped is read then.
pub struct Pipeline<'a> {
    connection: &'a Connection,
    /// What the server has yet to answer, in order.
    awaited: VecDeque<Awaited>,
    is_sent: bool,
}

#[derive(PartialEq)]
enum Awaited {
    Statement,
    Sync,
}

/// Some of a result's rows.
pub struct Rows<'a> {
    answer: &'a Answer,
    pub types: &'a [ColumnType],
    /// These are the first, or there are none.
    is_first: bool,
}

impl Rows<'_> {
    pub fn count(&self) -> usize {
        self.answer.rows()
    }

    /// `None` for NULL.
    pub fn printed(&self, row: usize, column: usize) -> Option<&[u8]> {
        self.answer.value(row, column)
    }
}

struct ReceivedRow<'a> {
    rows: &'a Rows<'a>,
    number: usize,
}

impl Row for ReceivedRow<'_> {
    fn width(&self) -> usize {
        self.rows.types.len()
    }

    fn get(&self, column: usize) -> Result<Value> {
        let kind = self.rows.types.get(column);
        let kind = kind.ok_or_else(|| Error::internal(format_args!("a row has no column {column}")))?;
        let Some(bytes) = self.rows.printed(self.number, column) else { return Ok(Value::Null) };
        kind.decode(bytes).ok_or_else(|| Error::internal("the server sent a value that is not of its type"))
    }
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::from_postgres("22021", "Postgres text can't hold a NUL".into()))
}

impl<'a> Pipeline<'a> {
    pub fn new(connection: &'a Connection) -> Result<Self> {
        connection.refuse_if_broken()?;
        if connection.is_in_use.replace(true) {
            return Err(Error::internal("a sink used the connection that was feeding it"));
        }
        Ok(Self { connection, awaited: VecDeque::new(), is_sent: false })
    }

    pub fn send(&mut self, sql: &str, params: &[Parameter]) -> Result<()> {
        let mut bound = Vec::new();
        for param in params {
            bound.push((param.type_oid, param.value.text().map(|text| c_string(&text)).transpose()?));
        }
        let link = &self.connection.link;
        if !link.send(&c_string(sql)?, &bound) {
            return Err(if link.is_open() {
                Error::input(link.message().trim_end())
            } else {
                self.connection.lost()
            });
        }
        self.awaited.push_back(Awaited::Statement);
        Ok(())
    }

    /// After an error the server skips every statement up to the next of these. It also ends the
    /// transaction of statements that are in no other.
    pub fn sync(&mut self) -> Result<()> {
        if !self.connection.link.send_sync() {
            return Err(self.connection.lost());
        }
        self.awaited.push_back(Awaited::Sync);
        Ok(())
    }

    /// Hands the next statement's rows to the sink as they come, and returns how many it changed.
    pub fn receive(&mut self, sink: &mut dyn Sink) -> Result<u64> {
        self.receive_printed(&mut |rows| {
            if rows.is_first {
                sink.columns((0..rows.types.len()).map(|column| rows.answer.column_name(column)).collect())?;
            }
            (0..rows.count()).try_for_each(|number| sink.row(&ReceivedRow { rows, number }))
        })
    }

    pub fn receive_printed(&mut self, receive: &mut dyn FnMut(&Rows) -> Result<()>) -> Result<u64> {
        self.flush()?;
        self.pass_syncs()?;
        self.awaited.pop_front().ok_or_else(|| Error::internal("no statement awaits its result"))?;
        self.connection.link.stream_rows(ROWS_AT_A_TIME);
        let mut outcome = Ok(0);
        let mut types = None;
        let mut cancel_at = None;
        let mut has_answer = false;
        while let Some(answer) = self.next_answer()? {
            has_answer = true;
            if let Ok(changed) = outcome {
                // The count comes with the last chunk of rows, which an empty answer may follow.
                outcome = self.take(&answer, &mut types, receive).map(|count| count.max(changed));
                cancel_at = Some(Instant::now() + LONGEST_DRAIN);
            } else if cancel_at.take_if(|at| Instant::now() > *at).is_some() && !self.connection.cancel() {
                return outcome.map_err(|error| self.connection.break_off(error));
            }
            // A server that ends the session says why, and then hangs up.
            if outcome.as_ref().is_err_and(|_| !self.connection.link.is_open() || ends_session(&answer)) {
                return outcome.map_err(|error| self.connection.break_off(error));
            }
        }
        // Every statement has an answer, unless libpq has dropped its queue along with the connection.
        if has_answer { outcome } else { Err(self.connection.lost()) }
    }

    fn take(
        &self,
        answer: &Answer,
        types: &mut Option<Vec<ColumnType>>,
        receive: &mut dyn FnMut(&Rows) -> Result<()>,
    ) -> Result<u64> {
        match answer.status() {
            Status::PGRES_TUPLES_CHUNK | Status::PGRES_TUPLES_OK => {
                let is_first = types.is_none();
                let listed =
                    || (0..answer.columns()).map(|column| ColumnType::of(answer.column_type(column)));
                let types = types.get_or_insert_with(|| listed().collect());
                receive(&Rows { answer, types, is_first })?;
                Ok(changed_rows(&answer.tag(), true))
            }
            Status::PGRES_COMMAND_OK => Ok(changed_rows(&answer.tag(), false)),
            Status::PGRES_EMPTY_QUERY => Err(not_one_statement()),
            Status::PGRES_PIPELINE_ABORTED => Err(Error::internal("a statement was skipped after an error")),
            Status::PGRES_FATAL_ERROR => Err(raised(answer)),
            _ => Err(self.connection.give_up(Error::new(Kind::Unsupported, "canary can't run a COPY"))),
        }
    }

    fn flush(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.is_sent, true) {
            return self.connection.refuse_if_broken();
        }
        self.connection.round_trips.set(self.connection.round_trips.get() + 1);
        while self.connection.link.flush() == Some(false) {
            self.connection.wait(true)?;
        }
        Ok(())
    }

    fn next_answer(&self) -> Result<Option<Answer>> {
        self.connection.refuse_if_broken()?;
        while self.connection.link.is_busy() {
            self.connection.wait(false)?;
        }
        Ok(self.connection.link.next_result())
    }

    fn pass_syncs(&mut self) -> Result<()> {
        while self.awaited.pop_front_if(|next| *next == Awaited::Sync).is_some() {
            match self.next_answer()? {
                Some(answer) if answer.status() == Status::PGRES_PIPELINE_SYNC => {}
                Some(answer) if ends_session(&answer) || !self.connection.link.is_open() => {
                    return Err(self.connection.break_off(raised(&answer)));
                }
                // The commit of statements that were in no transaction has failed. The sync is yet to come.
                Some(answer) => {
                    self.awaited.push_front(Awaited::Sync);
                    while self.next_answer()?.is_some() {}
                    return Err(raised(&answer));
                }
                None => return Err(self.connection.lost()),
            }
        }
        Ok(())
    }

    /// Passes over the statements that are left before the next sync.
    pub fn skip_to_sync(&mut self) -> Result<()> {
        while self.awaited.front() == Some(&Awaited::Statement) {
            if let Err(error) = self.receive_printed(&mut |_| Ok(())) {
                self.connection.refuse_if_broken().map_err(|_| error)?;
            }
        }
        Ok(())
    }

    /// Reads all that is left. It fails only if the connection is lost, or a commit fails.
    pub fn finish(&mut self) -> Result<()> {
        if self.awaited.back() == Some(&Awaited::Statement) {
            self.sync()?;
        }
        self.flush()?;
        while !self.awaited.is_empty() {
            self.skip_to_sync()?;
            self.pass_syncs()?;
        }
        Ok(())
    }
}

impl Drop for Pipeline<'_> {
    fn drop(&mut self) {
        if !self.awaited.is_empty() {
            // The next use of the connection finds it broken.
            let _ = self.finish();
        }
        self.connection.is_in_use.set(false);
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

fn ends_session(answer: &Answer) -> bool {
    matches!(answer.error_field(b'V').as_deref(), Some("FATAL" | "PANIC"))
}

fn raised(answer: &Answer) -> Error {
    let field = |code| answer.error_field(code);
    // Only libpq's own errors have no SQLSTATE.
    let Some(sqlstate) = field(b'C').filter(|sqlstate| sqlstate.len() == 5) else {
        let message = answer.error_message();
        return crate::unreachable(message.lines().next().unwrap_or("connection closed")).into_fatal();
    };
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
