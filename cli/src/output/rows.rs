//! Any number of findings, written as they come: as a table, as JSON Lines or as CSV.

use std::io::IsTerminal;

use canary_core::{Error, Result};
use serde_json::{Map, Value as Json};

use super::{TextTable, plain, printable, printable_json};

/// A table's columns are as wide as the first batch needs, and CSV has those that it has.
const BATCH: usize = 500;
/// The last column has the evidence for which the first batch gave no column.
const OTHER: &str = "other";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum RowFormat {
    Table,
    /// JSON Lines: an object for each row
    #[value(alias = "json", alias = "ndjson")]
    Jsonl,
    Csv,
}

pub struct RowWriter {
    format: RowFormat,
    waiting: Vec<Map<String, Json>>,
    /// Set once the header has been written.
    layout: Option<Layout>,
    pub count: u64,
}

struct Layout {
    /// The fields of a row that come before its evidence.
    own: Vec<String>,
    evidence: Vec<String>,
    has_other: bool,
    table: TextTable,
}

impl RowWriter {
    pub fn new(format: RowFormat) -> Self {
        Self { format, waiting: Vec::new(), layout: None, count: 0 }
    }

    /// Its last field is `evidence`.
    pub fn add(&mut self, row: Map<String, Json>) -> Result<()> {
        self.count += 1;
        self.waiting.push(row);
        if self.waiting.len() == BATCH { self.flush() } else { Ok(()) }
    }

    pub fn finish(&mut self) -> Result<()> {
        if self.count == 0 && self.format == RowFormat::Csv {
            return super::print("key,severity,reason\n");
        }
        self.flush()
    }

    fn flush(&mut self) -> Result<()> {
        let rows = std::mem::take(&mut self.waiting);
        if self.format == RowFormat::Jsonl || rows.is_empty() {
            let lines = rows.into_iter().map(|row| printable_json(&Json::Object(row).to_string()) + "\n");
            return super::print(&lines.collect::<String>());
        }
        let is_first = self.layout.is_none();
        let layout = self.layout.get_or_insert_with(|| Layout::of(&rows));
        let mut cells: Vec<_> = rows.iter().map(|row| layout.cells(row)).collect();
        if self.format == RowFormat::Csv {
            if is_first {
                cells.insert(0, layout.header().into_iter().map(Json::from).collect());
            }
            return super::print(&as_csv(cells.into_iter())?);
        }
        for row in cells {
            let texts: Vec<_> = row.iter().map(plain).collect();
            layout.table.add(&Vec::from_iter(texts.iter().map(String::as_str)));
        }
        super::print(&layout.table.take_lines())
    }
}

/// The sides of a comparison become `left.total`, `right.total` and so on.
fn evidence_of(row: &Map<String, Json>) -> Vec<(String, &Json)> {
    let Some(Json::Object(fields)) = row.get("evidence") else { return Vec::new() };
    let is_side = |(name, side): (&String, &Json)| {
        ["left", "right"].contains(&name.as_str()) && (side.is_object() || side.is_null())
    };
    if fields.len() != 2 || !fields.iter().all(is_side) {
        return fields.iter().map(|(name, value)| (name.clone(), value)).collect();
    }
    let mut columns = Vec::new();
    for (side, values) in fields {
        columns.extend(
            values.as_object().into_iter().flatten().map(|(name, value)| (format!("{side}.{name}"), value)),
        );
    }
    columns
}

impl Layout {
    fn of(first_rows: &[Map<String, Json>]) -> Self {
        let own = first_rows[0].keys().filter(|name| *name != "evidence").cloned().collect();
        let mut evidence = Vec::new();
        for (name, _) in first_rows.iter().flat_map(evidence_of) {
            if !evidence.contains(&name) {
                evidence.push(name);
            }
        }
        let mut layout =
            Self { own, evidence, has_other: first_rows.len() == BATCH, table: TextTable::new(&[]) };
        layout.table = TextTable::new(&layout.header());
        layout
    }

    fn header(&self) -> Vec<&str> {
        let named = self.own.iter().chain(&self.evidence).map(String::as_str);
        named.chain(Some(OTHER).filter(|_| self.has_other)).collect()
    }

    fn cells(&self, row: &Map<String, Json>) -> Vec<Json> {
        let own = |name: &String| match &row[name] {
            Json::Array(key) if key.len() == 1 => key[0].clone(),
            value => value.clone(),
        };
        let mut cells: Vec<_> = self.own.iter().map(own).collect();
        let mut evidence: Map<_, _> =
            evidence_of(row).into_iter().map(|(name, value)| (name, value.clone())).collect();
        cells.extend(self.evidence.iter().map(|name| evidence.shift_remove(name).unwrap_or_default()));
        if self.has_other {
            cells.push(if evidence.is_empty() { Json::Null } else { evidence.into() });
        }
        cells
    }
}

fn as_csv(rows: impl Iterator<Item = Vec<Json>>) -> Result<String> {
    let is_terminal = std::io::stdout().is_terminal();
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        let cells =
            row.iter().map(never_a_formula).map(|cell| if is_terminal { printable(&cell) } else { cell });
        writer.write_record(cells).map_err(Error::internal)?;
    }
    String::from_utf8(writer.into_inner().map_err(Error::internal)?).map_err(Error::internal)
}

/// A spreadsheet takes text after an apostrophe as it is. Where its separator is a semicolon, a cell
/// also begins after each of those.
fn never_a_formula(value: &Json) -> String {
    if value.is_number() {
        return value.to_string();
    }
    let begins_formula = |text: &str| {
        let start = text.trim_start_matches(|c: char| c.is_whitespace() || c.is_control() || c == '"');
        text.starts_with(['\t', '\r']) || start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    let guarded = |part: &str| if begins_formula(part) { format!("'{part}") } else { part.into() };
    plain(value).split(';').map(guarded).collect::<Vec<_>>().join(";")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_text_that_a_spreadsheet_would_run_is_changed() {
        let cases = [
            (json!("=1+1"), "'=1+1"),
            (json!(" @x"), "' @x"),
            (json!("\tx"), "'\tx"),
            (json!("-2+3"), "'-2+3"),
            (json!("a;=1"), "a;'=1"),
            (json!(-2), "-2"),
            (json!("a=b; c"), "a=b; c"),
            (json!(null), ""),
        ];
        for (value, expected) in cases {
            assert_eq!(never_a_formula(&value), expected);
        }
    }
}
