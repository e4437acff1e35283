//! `COPY … FROM STDIN`, with the data that follows it in the script.

use std::ops::Range;

use crate::base::{Error, Kind, Result};
use crate::engine::postgres::migrations::copying;
use crate::engine::{Database, SqlOrigin};
use crate::sql::ast::{CopyFrom, CopyOption};
use crate::sql::copy_text::{TextFormat, TextRows};
use crate::sql::{Relation, grammar, line_of};

pub const WHY_UNPROBED: &str = "COPY adds its rows each time that it runs";

pub struct CopyIn {
    statement: CopyFrom,
    format: TextFormat,
    /// Its place in the statement as it is written.
    data: Range<usize>,
}

impl CopyIn {
    /// `head` is the statement up to its semicolon.
    pub fn read(head: &str, data: Range<usize>) -> Result<Self> {
        let statement = grammar::copy_from_stdin(head)
            .map_err(|cause| refusal(&format!("this form of COPY isn't understood ({cause})")))?;
        let mut format = TextFormat { delimiter: '\t', null: "\\N".into() };
        for CopyOption { name, value } in &statement.options {
            match (name.as_str(), value.as_deref()) {
                ("format", Some("text")) => {}
                ("format", Some(other)) | (other @ ("csv" | "binary"), _) => {
                    return Err(refusal(&format!("COPY's format {other} is not supported")));
                }
                ("null", Some(null)) => format.null = null.into(),
                ("delimiter", Some(delimiter)) => format.delimiter = as_delimiter(delimiter)?,
                _ => return Err(refusal(&format!("COPY's option {} is not supported", name.to_uppercase()))),
            }
        }
        if format.null.contains([format.delimiter, '\r', '\n']) {
            return Err(refusal("COPY's NULL can't hold the delimiter or a line end"));
        }
        Ok(Self { statement, format, data })
    }

    pub fn table(&self) -> &Relation {
        &self.statement.table
    }

    /// `written` is the statement with its data, and begins on `line`. Returns the number of rows.
    pub fn load(&self, db: &dyn Database, origin: SqlOrigin, written: &str, line: usize) -> Result<u64> {
        let first_line = line + line_of(written, self.data.start) - 1;
        let mut rows = TextRows::new(&self.format, &written[self.data.clone()], first_line);
        copying::load(db, origin, &self.statement.table, &self.statement.columns, &mut rows)
    }
}

/// The server takes none that could be part of an escape.
fn as_delimiter(text: &str) -> Result<char> {
    match text.as_bytes() {
        [byte] if !matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'\\' | b'.' | b'\r' | b'\n') => {
            Ok((*byte).into())
        }
        _ => Err(refusal("COPY can't have this DELIMITER")),
    }
}

fn refusal(problem: &str) -> Error {
    Error::new(Kind::Unsupported, problem)
        .hint("canary reads the text format that pg_dump writes, with the options DELIMITER and NULL.")
}
