//! The text format of Postgres's COPY, turned into constants of SQL that reach the same input functions.

use crate::base::{Error, Kind, Result};

pub struct TextFormat {
    pub delimiter: char,
    /// As it is written in the data.
    pub null: String,
}

/// Gives the rows of the data, one at a time.
pub struct TextRows<'a> {
    format: &'a TextFormat,
    rest: &'a str,
    /// The first row decides it for all.
    line_end: Option<&'static str>,
    /// That on which the latest row began.
    pub line: usize,
    next_line: usize,
}

impl<'a> TextRows<'a> {
    /// `data` is whole lines, of which the first is line `line` of the script.
    pub fn new(format: &'a TextFormat, data: &'a str, line: usize) -> Self {
        Self { format, rest: data, line_end: None, line, next_line: line }
    }

    pub fn is_at_end(&self) -> bool {
        self.rest.is_empty()
    }

    /// Appends the next row to `sql`, as `width` constants with commas between them.
    pub fn write_next(&mut self, width: usize, sql: &mut String) -> Result<()> {
        self.line = self.next_line;
        let row = self.next_row()?;
        if row.is_empty() && width == 0 {
            return Ok(());
        }
        let mut is_escaped = false;
        let ends_field = |character| {
            let is_delimiter = !is_escaped && character == self.format.delimiter;
            is_escaped = !is_escaped && character == '\\';
            is_delimiter
        };
        let mut found = 0;
        for field in row.split(ends_field) {
            if found > 0 {
                sql.push(',');
            }
            found += 1;
            if field == self.format.null {
                sql.push_str("NULL");
            } else {
                write_string(field, sql);
            }
        }
        if found != width {
            return Err(self.refusal(&format!("this row has {found} values for {width} columns")));
        }
        Ok(())
    }

    /// Without its line end. A line end after a backslash is part of a value.
    fn next_row(&mut self) -> Result<&'a str> {
        let bytes = self.rest.as_bytes();
        let mut length = 0;
        let line_end = loop {
            match bytes.get(length..).unwrap_or_default() {
                [] => return Err(self.refusal("the last row ends with a backslash")),
                [b'\\', b'.', ..] => return Err(self.refusal("the end marker \\. is not alone on its line")),
                [b'\\', ..] => length += 2,
                [b'\n', ..] => break "\n",
                [b'\r', b'\n', ..] => break "\r\n",
                [b'\r', ..] => return Err(self.refusal("a carriage return in a value must be written \\r")),
                _ => length += 1,
            }
        };
        if *self.line_end.get_or_insert(line_end) != line_end {
            return Err(self.refusal("the data has both LF and CRLF line ends"));
        }
        let row = &self.rest[..length];
        self.rest = &self.rest[length + line_end.len()..];
        self.next_line += 1 + row.matches('\n').count();
        Ok(row)
    }

    fn refusal(&self, problem: &str) -> Error {
        Error::new(Kind::BadSql, format!("line {}: {problem}", self.line))
    }
}

/// An `E'…'` string has nearly the same escapes, so the server reads a byte that is given by its
/// number, in its own encoding, as COPY would.
fn write_string(field: &str, sql: &mut String) {
    sql.push_str("E'");
    let mut characters = field.chars();
    while let Some(character) = characters.next() {
        match character {
            '\'' => sql.push_str("''"),
            '\\' => match characters.next().unwrap_or('\\') {
                '\'' => sql.push_str("''"),
                'v' => sql.push_str("\\013"),
                // To COPY these are only letters. In hexadecimal, they can't lengthen an escape before them.
                'u' => sql.push_str("\\x75"),
                'U' => sql.push_str("\\x55"),
                same => {
                    sql.push('\\');
                    sql.push(same);
                }
            },
            plain => sql.push(plain),
        }
    }
    sql.push('\'');
}
