//! An aligned table, with colour on a terminal.

use std::io::IsTerminal;

use unicode_width::UnicodeWidthStr;

use super::printable;

/// A longer cell pushes the rest of its row along, rather than widen every row.
const WIDEST: usize = 60;

pub struct Table {
    header: Vec<String>,
    rows: Vec<Vec<String>>,
}

fn colour(word: &str) -> Option<u8> {
    match word {
        "pass" | "ok" | "done" | "." => Some(32),
        "fail" | "failed" | "X" => Some(31),
        "pending" | "needed" | "~" => Some(36),
        "blind" | "error" | "stale" | "unchecked" | "?" | "!" => Some(33),
        _ => None,
    }
}

fn painted(word: &str) -> String {
    colour(word).map_or_else(|| word.into(), |code| format!("\x1b[{code}m{word}\x1b[0m"))
}

impl Table {
    pub fn new(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        let escaped = |row: Vec<String>| row.iter().map(|cell| printable(cell)).collect();
        Self {
            header: header.iter().map(|name| name.to_uppercase()).collect(),
            rows: rows.into_iter().map(escaped).collect(),
        }
    }

    /// For stdout.
    pub fn render(&self) -> String {
        let is_set = |name: &str, to: fn(&str) -> bool| std::env::var(name).is_ok_and(|value| to(&value));
        let is_plain = is_set("NO_COLOR", |value| !value.is_empty()) || is_set("TERM", |term| term == "dumb");
        self.lines(std::io::stdout().is_terminal() && !is_plain)
    }

    pub fn lines(&self, in_colour: bool) -> String {
        let all = || std::iter::once(&self.header).chain(&self.rows);
        let width = |column: usize| all().map(|row| row[column].width().min(WIDEST)).max().unwrap_or(0);
        let (widths, mut out) = ((0..self.header.len()).map(width).collect::<Vec<_>>(), String::new());
        for row in all() {
            for ((cell, name), width) in row.iter().zip(&self.header).zip(&widths) {
                out += &match name.as_str() {
                    "STATUS" if in_colour => painted(cell),
                    "HISTORY" if in_colour && cell != name => {
                        cell.split_inclusive(|_| true).map(painted).collect()
                    }
                    _ => cell.clone(),
                };
                out += &" ".repeat(width.saturating_sub(cell.width()) + 2);
            }
            out.truncate(out.trim_end_matches(' ').len());
            out.push('\n');
        }
        out
    }
}
