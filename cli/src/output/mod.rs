//! Everything that is printed. Users' text reaches a terminal only through [`printable`].

mod junit;
mod progress;
mod prometheus;
mod report;
mod table;

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use canary_core::Result;
pub use progress::Progress;
pub use report::{Case, Format, Report, counts, violation_line};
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
fn printable_json(json: &str) -> String {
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

pub fn warn(message: &str) {
    let _ = writeln!(std::io::stderr(), "{}canary: {}", progress::erase(), printable(message));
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
}
