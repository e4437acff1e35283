//! A script as other tools write it: with down sections, commands for the engine's client, and the
//! data of a COPY. None of those is read as SQL.

use super::markers::{self, Heading, Marker, PLAY, SectionEnd, Tool};
use super::{Piece, Splitter};
use crate::base::{Dialect, Error, Kind, Result};
use crate::sql::ast::Span;
use crate::sql::lexer::{Class, Scanner, Token, line_of};

pub struct ScriptFile {
    pub pieces: Vec<Piece>,
    /// In the order of the text.
    pub passed_over: Vec<PassedOver>,
}

/// Lines that are no part of the script.
pub struct PassedOver {
    pub line: usize,
    pub note: String,
}

struct FileReader<'a> {
    dialect: Dialect,
    text: &'a str,
    scanner: Scanner<'a>,
    splitter: Splitter<'a>,
    passed_over: Vec<PassedOver>,
    /// An offset and its line, from which the next line is counted.
    counted: (usize, usize),
    /// The tool whose up section this is.
    up: Option<&'static Tool>,
    /// Some SQL has come since the text began, or since the last down section.
    has_code: bool,
    /// The offset of a comment that may begin a down section. No SQL may follow it.
    doubtful_marker: Option<usize>,
    substitutes_variables: bool,
    /// The statement so far is a COPY … FROM STDIN.
    awaits_data: bool,
}

pub fn split_file(dialect: Dialect, text: &str) -> Result<ScriptFile> {
    let mut reader = FileReader {
        dialect,
        text,
        scanner: Scanner::written(dialect, text),
        splitter: Splitter::default(),
        passed_over: Vec::new(),
        counted: (0, 1),
        up: None,
        has_code: false,
        doubtful_marker: None,
        substitutes_variables: false,
        awaits_data: false,
    };
    while let Some(token) = reader.scanner.next() {
        reader.take(token?)?;
    }
    reader.end_statement(text.len())?;
    Ok(ScriptFile { pieces: reader.splitter.finish(text)?, passed_over: reader.passed_over })
}

impl<'a> FileReader<'a> {
    fn take(&mut self, token: Token<'a>) -> Result<()> {
        match (token.class, token.text) {
            (Class::Comment, _) => {
                if !self.splitter.is_nested() && self.take_marker(token.span())? {
                    return Ok(());
                }
                self.splitter.take(token).map(drop)
            }
            (Class::Symbol, "#") if self.is_hash_comment(token) => {
                let line = self.rest_of_line(token.start);
                self.scanner.skip_to(line.end);
                self.take_marker(line).map(drop)
            }
            (Class::Symbol, "\\") if self.dialect == Dialect::Postgres => self.take_client_command(token),
            (Class::Symbol, ".") if self.dialect == Dialect::Sqlite && !self.splitter.has_begun() => {
                self.take_client_command(token)
            }
            _ => self.take_code(token),
        }
    }

    fn take_code(&mut self, token: Token<'a>) -> Result<()> {
        if let Some(offset) = self.doubtful_marker {
            return Err(self
                .refusal(offset, "this comment may begin a down section, and SQL follows it")
                .hint(
                    "If it does, leave that section out, or mark the sections with \"-- migrate:up\" and \
                 \"-- migrate:down\". If it is an ordinary comment, word it differently.",
                ));
        }
        self.refuse_template(token)?;
        self.has_code = true;
        self.awaits_data |= self.dialect == Dialect::Postgres && self.splitter.is_source_of_copy(token);
        if self.splitter.take(token)? && std::mem::take(&mut self.awaits_data) {
            self.take_data(token.end())?;
        }
        Ok(())
    }

    /// For text that its own tool would change before it ran it.
    fn refuse_template(&self, token: Token) -> Result<()> {
        let names_variable =
            |after: &str| after.starts_with(|c: char| c.is_ascii_alphabetic() || "{_".contains(c));
        let problem = if self.substitutes_variables
            && (token.text == "$" || token.text.split('$').skip(1).any(names_variable))
        {
            "under ENVSUB ON goose would put an environment variable here, and canary reads none"
        } else if self.up.is_some_and(|tool| tool.name == PLAY)
            && (token.text.contains(";;")
                || (self.splitter.is_nested() && self.text[token.start..].starts_with(";;")))
        {
            "Play would read \";;\" as one semicolon, and canary doesn't"
        } else {
            return Ok(());
        };
        Err(self.refusal(token.start, problem).hint("Write the SQL as it is meant to run."))
    }

    /// The sqlite3 shell and Play take a line that begins with `#` for a comment.
    fn is_hash_comment(&self, token: Token) -> bool {
        if !self.text[..token.start].ends_with(['\n', '\r']) && token.start > 0 {
            return false;
        }
        let is_marker = || match markers::read(self.rest_of_line(token.start).text(self.text)) {
            Some(Marker::Up(heading) | Marker::Down(heading)) => heading.tool.name == PLAY,
            _ => false,
        };
        !self.splitter.has_begun() || is_marker()
    }

    /// Returns whether the comment began a down section.
    fn take_marker(&mut self, comment: Span) -> Result<bool> {
        match markers::read(comment.text(self.text)) {
            Some(Marker::Up(Heading { tool, is_exact })) if tool.uses_plain_words => {
                // Only at the head of a migration does a plain word say what kind of file this is.
                let may_head_a_file = is_exact || tool.name == "node-pg-migrate";
                if may_head_a_file && !self.has_code && self.up.is_none() {
                    self.up = Some(tool);
                }
            }
            Some(Marker::Up(Heading { tool, is_exact })) => {
                if is_exact {
                    self.end_statement(comment.start)?;
                }
                self.up = Some(tool);
            }
            Some(Marker::Down(heading)) => return self.take_down_marker(comment, heading),
            Some(Marker::StatementEnd) => self.end_statement(comment.start)?,
            Some(Marker::Substitution(is_on)) => self.substitutes_variables = is_on,
            None => {}
        }
        Ok(false)
    }

    fn take_down_marker(&mut self, comment: Span, heading: Heading) -> Result<bool> {
        let Heading { tool, is_exact } = heading;
        let is_announced = self.up == Some(tool);
        let is_sure = if tool.uses_plain_words {
            is_exact && is_announced && !self.splitter.has_begun()
        } else {
            is_exact || is_announced
        };
        if !is_sure {
            if is_exact || is_announced || !tool.uses_plain_words {
                self.doubtful_marker.get_or_insert(comment.start);
            }
            return Ok(false);
        }
        self.end_statement(comment.start)?;
        self.splitter.end_piece()?;
        let end = match markers::end_of_down_section(self.dialect, self.text, comment.end, tool) {
            SectionEnd::At(end) => end,
            SectionEnd::Unclear(offset) => {
                let problem = "canary can't tell where the down section above this marker ends";
                return Err(self.refusal(offset, problem).hint("Leave the down sections out."));
            }
        };
        let line = self.line_at(comment.start);
        let last_line = self.line_at(self.text[..end].trim_end().len().max(comment.start));
        let note = format!(
            "only the up section is the script: lines {line} to {last_line} are a {} down section, \
             which is never run",
            tool.name
        );
        self.passed_over.push(PassedOver { line, note });
        self.scanner.skip_to(end);
        self.up = None;
        self.has_code = false;
        self.doubtful_marker = None;
        Ok(true)
    }

    /// Ends the statement that has begun, if there is one, where it has no semicolon.
    fn end_statement(&mut self, offset: usize) -> Result<()> {
        if self.awaits_data {
            return Err(self.refusal(offset, "COPY FROM STDIN needs a semicolon, and then its data"));
        }
        if self.splitter.has_begun() { self.splitter.end_piece() } else { Ok(()) }
    }

    /// pg_dump's `\restrict` and `\unrestrict` only guard psql against its other commands.
    fn take_client_command(&mut self, mark: Token) -> Result<()> {
        let line = self.rest_of_line(mark.start);
        let arguments = &line.text(self.text)[1..];
        let name_length = arguments.bytes().take_while(u8::is_ascii_alphabetic).count();
        let (name, arguments) = arguments.split_at(name_length);
        let is_guard = mark.text == "\\" && ["restrict", "unrestrict"].contains(&name);
        if is_guard && !self.splitter.has_begun() && !arguments.contains('\\') {
            let note = format!("psql's \\{name} on line {} is passed over", self.line_at(mark.start));
            self.passed_over.push(PassedOver { line: self.counted.1, note });
            self.scanner.skip_to(line.end);
            return Ok(());
        }
        let symbol: String = arguments.chars().take(usize::from(name.is_empty())).collect();
        let client = self.dialect.pick("the sqlite3 shell", "psql");
        let problem = format!("{}{name}{symbol} is a command of {client}, and not SQL", mark.text);
        Err(self.refusal(mark.start, &problem).hint("Leave it out, or do what it does before the call."))
    }

    /// As in psql, the data begins on the line after the semicolon, and ends with a line `\.`.
    fn take_data(&mut self, after_semicolon: usize) -> Result<()> {
        let mut lines = self.text[after_semicolon..].split_inclusive('\n');
        let rest = lines.next().unwrap_or_default();
        if !rest.trim().is_empty() && !rest.trim_start().starts_with("--") {
            return Err(self.refusal(after_semicolon, "the data of a COPY must begin on the next line"));
        }
        let start = after_semicolon + rest.len();
        let mut end = start;
        for line in lines {
            if ["\\.\n", "\\.\r\n", "\\."].contains(&line) {
                self.splitter.give_data(Span { start, end });
                self.scanner.skip_to(end + line.len());
                return Ok(());
            }
            end += line.len();
        }
        Err(self
            .refusal(after_semicolon, "the data of this COPY doesn't end with a line \"\\.\"")
            .hint("The file may have been cut short."))
    }

    fn rest_of_line(&self, start: usize) -> Span {
        let end = self.text[start..].find(['\n', '\r']).map_or(self.text.len(), |length| start + length);
        Span { start, end }
    }

    /// Each offset is at or after the one before.
    fn line_at(&mut self, offset: usize) -> usize {
        let (before, line) = self.counted;
        self.counted = (offset, line + self.text[before..offset].matches('\n').count());
        self.counted.1
    }

    fn refusal(&self, offset: usize, problem: &str) -> Error {
        Error::new(Kind::Unsupported, format!("line {}: {problem}", line_of(self.text, offset)))
    }
}
