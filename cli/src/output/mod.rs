//! Everything that is printed. Users' text reaches a terminal only through [`printable`].

mod answer;
mod junit;
mod progress;
mod prometheus;
mod report;
mod rows;
mod table;

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{ErrorKind, Write};

pub use answer::{Answer, Listing};
use canary_core::Result;
use canary_core::base::time::Instant;
pub use canary_core::base::value::counted;
pub use progress::{Progress, ProgressBar};
pub use report::{
    Case, Format, Labelled, Printing, Report, counts, for_programs, left_out_text, violation_line,
};
pub use rows::{RowFormat, RowWriter};
use serde_json::Value as Json;
pub use table::TextTable;

use crate::failure::unreachable;

/// Whether a character could move the cursor, or reorder what is around it.
fn is_control(c: char) -> bool {
    let sets_direction =
        matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let breaks_line = matches!(c, '\u{2028}' | '\u{2029}');
    let is_no_character = matches!(c, '\u{fffe}' | '\u{ffff}');
    c.is_control() || sets_direction || breaks_line || is_no_character
}

/// The text on one line, cut after `most` characters.
pub fn brief(text: &str, most: usize) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(most) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line,
    }
}

pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if is_control(c) {
            out.extend(c.escape_default());
        } else {
            out.push(c);
        }
    }
    out
}

/// Like [`printable`], for text that may have lines and tabs.
pub fn printable_lines(text: &str) -> String {
    let piece = |piece: &str| match piece.strip_suffix(['\n', '\t']) {
        Some(before) => printable(before) + &piece[before.len()..],
        None => printable(piece),
    };
    text.split_inclusive(['\n', '\t']).map(piece).collect()
}

/// Text without its quotes, null as nothing, and anything else as JSON.
pub fn plain(value: &Json) -> String {
    match value {
        Json::Null => String::new(),
        Json::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// A key as `accept --key` takes it.
pub fn key_text(key: &Json) -> String {
    match key.as_array().map(Vec::as_slice) {
        Some([only]) if !only.is_null() => plain(only),
        _ => key.to_string(),
    }
}

pub fn to_the_second(time: Option<Instant>) -> String {
    let time = or_blank(time);
    match time.split_once('.') {
        Some((seconds, _)) => format!("{seconds}Z"),
        None => time,
    }
}

/// A value that may be missing, as a person would write it.
pub fn or_blank(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// A reader that has left is no error, but a full disk is.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(unreachable(format!("can't write the output: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn line(text: &str) -> Result<()> {
    print(&(printable(text) + "\n"))
}

/// JSON escapes only some control characters by itself.
pub fn printable_json(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    for c in json.chars() {
        if is_control(c) && c != '\n' {
            out += &format!("\\u{:04x}", u32::from(c));
        } else {
            out.push(c);
        }
    }
    out
}

pub fn json(value: &Json) -> Result<()> {
    print(&(printable_json(&format!("{value:#}")) + "\n"))
}

pub fn json_line(value: &Json) -> Result<()> {
    print(&(printable_json(&value.to_string()) + "\n"))
}

thread_local! {
    /// What this thread's warnings begin with.
    static SUBJECT: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Makes each warning of `work` name the tenant that it is about.
pub fn speaking_of<T>(tenant: &str, work: impl FnOnce() -> T) -> T {
    let outer = SUBJECT.replace(format!("{tenant}: "));
    let result = work();
    SUBJECT.set(outer);
    result
}

pub fn warn(message: &str) {
    let message = SUBJECT.with_borrow(|subject| printable(&format!("{subject}{message}")));
    let _ = writeln!(std::io::stderr(), "{}canary: {message}", progress::erase());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_could_steer_a_terminal_is_printed() {
        assert_eq!(printable("é\x1b[2J\n\u{202e}"), r"é\u{1b}[2J\n\u{202e}");
    }

    #[test]
    fn json_keeps_its_lines_and_its_meaning() {
        assert_eq!(printable_json("[\n\"\u{9b}\u{202e}\"]"), "[\n\"\\u009b\\u202e\"]");
    }

    #[test]
    fn a_long_text_is_cut_between_characters() {
        assert_eq!(brief("SELECT\n\t1", 100), "SELECT 1");
        assert_eq!(brief(&"é".repeat(101), 100), "é".repeat(100) + "...");
    }
}
