//! An aligned table, with colour on a terminal.

use std::io::IsTerminal;

use unicode_width::UnicodeWidthStr;

use super::printable;

/// A longer cell pushes the rest of its row along, rather than widen every row.
const WIDEST: usize = 60;

pub struct TextTable {
    header: Vec<String>,
    rows: Vec<Vec<String>>,
    /// Set once some lines have been taken.
    widths: Option<Vec<usize>>,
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

/// Statuses have a colour, and so has each mark of a history.
fn painted_cell(heading: &str, cell: &str) -> String {
    match heading {
        "STATUS" => painted(cell),
        "HISTORY" => cell.chars().map(|mark| painted(&mark.to_string())).collect(),
        _ => cell.into(),
    }
}

fn stdout_takes_colour() -> bool {
    let is_declined = std::env::var("NO_COLOR").is_ok_and(|value| !value.is_empty());
    let is_dumb = std::env::var("TERM").is_ok_and(|term| term == "dumb");
    std::io::stdout().is_terminal() && !is_declined && !is_dumb
}

impl TextTable {
    pub fn new(header: &[&str]) -> Self {
        Self {
            header: header.iter().map(|name| printable(&name.to_uppercase())).collect(),
            rows: Vec::new(),
            widths: None,
        }
    }

    /// The row has a cell for each heading.
    pub fn add(&mut self, row: &[&str]) {
        self.rows.push(row.iter().map(|cell| printable(cell)).collect());
    }

    /// For stdout.
    pub fn render(&self) -> String {
        self.lines(stdout_takes_colour())
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn render_or(&self, if_empty: &str) -> String {
        if self.is_empty() { format!("{if_empty}\n") } else { self.render() }
    }

    /// The rows that have been added since the last time. The first come with the header, and set the widths.
    pub fn take_lines(&mut self) -> String {
        let lines = match &self.widths {
            Some(widths) => self.rows.iter().map(|row| self.line(row, widths, false)).collect(),
            None => self.lines(false),
        };
        self.widths = Some(self.widths.take().unwrap_or_else(|| self.needed_widths()));
        self.rows.clear();
        lines
    }

    fn needed_widths(&self) -> Vec<usize> {
        let mut widths = vec![0; self.header.len()];
        for row in std::iter::once(&self.header).chain(&self.rows) {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.width().min(WIDEST).max(*width);
            }
        }
        widths
    }

    pub fn lines(&self, in_colour: bool) -> String {
        let widths = self.needed_widths();
        let mut out = self.line(&self.header, &widths, false);
        for row in &self.rows {
            out += &self.line(row, &widths, in_colour);
        }
        out
    }

    fn line(&self, row: &[String], widths: &[usize], in_colour: bool) -> String {
        let mut line = String::new();
        for ((cell, heading), width) in row.iter().zip(&self.header).zip(widths) {
            line += &if in_colour { painted_cell(heading, cell) } else { cell.clone() };
            line += &" ".repeat(width.saturating_sub(cell.width()) + 2);
        }
        format!("{}\n", line.trim_end_matches(' '))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_their_width_on_a_screen() {
        let mut table = TextTable::new(&["id", "note"]);
        table.add(&["日本", "wide"]);
        table.add(&["a\n", ""]);
        assert_eq!(table.lines(false), "ID    NOTE\n日本  wide\na\\n\n");
    }

    #[test]
    fn one_long_cell_does_not_widen_every_row() {
        let mut table = TextTable::new(&["id", "note"]);
        table.add(&[&"x".repeat(200), "long"]);
        assert_eq!(table.lines(false).find("NOTE"), Some(WIDEST + 2));
    }

    #[test]
    fn colour_takes_no_room_and_is_only_for_statuses() {
        let mut table = TextTable::new(&["status", "history", "note"]);
        table.add(&["fail", ".X", "pass"]);
        let row = "\x1b[31mfail\x1b[0m    \x1b[32m.\x1b[0m\x1b[31mX\x1b[0m       pass\n";
        assert_eq!(table.lines(true), format!("STATUS  HISTORY  NOTE\n{row}"));
    }
}
