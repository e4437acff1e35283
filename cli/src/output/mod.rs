//! Everything that is printed. Users' text reaches a terminal only through [`printable`].

mod junit;
mod progress;
mod prometheus;
mod report;
mod table;

use std::io::{ErrorKind, Write};

use canary_core::{Error, Result};
pub use progress::Progress;
pub use report::{Case, Format, Report};
use serde_json::Value as Json;
pub use table::Table;

use crate::failure::unreachable;

/// Whether a character could move the cursor, or reorder what is around it.
fn is_control(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

pub fn printable(text: &str) -> String {
    text.chars().map(|c| if is_control(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

/// A field as a person would write it: text without quotes, and nothing for null.
pub fn plain(json: &Json) -> String {
    match json {
        Json::Null => String::new(),
        Json::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub fn list(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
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
fn print_encoded(json: serde_json::Result<String>) -> Result<()> {
    let escape =
        |c: char| if is_control(c) && c != '\n' { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    print(&(json.map_err(Error::internal)?.chars().map(escape).collect::<String>() + "\n"))
}

pub fn json(value: &Json) -> Result<()> {
    print_encoded(serde_json::to_string_pretty(value))
}

pub fn json_line(value: &Json) -> Result<()> {
    print_encoded(serde_json::to_string(value))
}

pub fn warn(message: &str) {
    let _ = writeln!(std::io::stderr(), "{}canary: {}", progress::erase(), printable(message));
}
