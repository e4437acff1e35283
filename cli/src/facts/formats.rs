//! JSON, JSON Lines or CSV, into the JSON that calls take. No error quotes the data.

use std::borrow::Cow;
use std::collections::BTreeMap;

use canary_core::base::time::Instant;
use canary_core::{Error, Result};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

type Fields<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Serialize)]
struct Envelope<Rows> {
    rows: Rows,
    observed_at: Instant,
    #[serde(skip_serializing_if = "Option::is_none")]
    header: Option<Vec<String>>,
    strict: bool,
}

pub fn envelope(text: &str, observed_at: Instant) -> Result<Box<RawValue>> {
    let raw = if text.trim_start().starts_with(['[', '{']) || text.trim().is_empty() {
        let values: serde_json::Result<Vec<&RawValue>> =
            serde_json::Deserializer::from_str(text).into_iter().collect();
        match &values.map_err(|error| Error::input(format!("it is not JSON: {error}")))?[..] {
            [list] if list.get().starts_with('[') => {
                to_raw_value(&Envelope { rows: list, observed_at, header: None, strict: true })
            }
            [object] if let Some(mut fields) = as_envelope(object) => {
                fields.insert("strict".into(), RawValue::TRUE);
                to_raw_value(&fields)
            }
            rows => to_raw_value(&Envelope { rows, observed_at, header: None, strict: true }),
        }
    } else {
        let mut rows = csv_rows(text)?;
        let header = Some(if rows.is_empty() { Vec::new() } else { rows.remove(0) });
        to_raw_value(&Envelope { rows, observed_at, header, strict: true })
    };
    raw.map_err(Error::internal)
}

/// One object is one row of JSON Lines, unless it holds a list or says `error`.
fn as_envelope(object: &RawValue) -> Option<Fields<'_>> {
    serde_json::from_str::<Fields>(object.get()).ok().filter(|fields| {
        let only = |names: &[&str]| fields.keys().all(|name| names.contains(&name.as_str()));
        let wraps_rows = |value: &&RawValue| value.get().starts_with('[');
        fields.get("rows").is_some_and(wraps_rows)
            || (fields.contains_key("error") && only(&["error", "observed_at"]))
            // Someone else's wrapper: the core will name it, where as a row it would be all NULL.
            || (fields.len() == 1 && fields.values().any(wraps_rows))
    })
}

/// Without the spaces before each opening quote, which would otherwise be read as data.
fn unpadded(text: &str, delimiter: char) -> String {
    let pieces = text.split('"').enumerate();
    let pieces = pieces.map(|(index, piece)| match piece.trim_end_matches(' ') {
        before if index % 2 == 0 && before.ends_with([delimiter, '\n']) => before,
        _ => piece,
    });
    pieces.collect::<Vec<_>>().join("\"")
}

fn csv_rows(text: &str) -> Result<Vec<Vec<String>>> {
    let text = text.trim_start();
    // Excel may name its separator on a line of its own.
    let text = text
        .strip_prefix("sep=")
        .and_then(|rest| rest.split_once('\n'))
        .map_or(text, |(_, rest)| rest.trim_start());
    let header = text.split(['\n', '\r']).next().unwrap_or_default();
    let unquoted: String = header.split('"').step_by(2).collect();
    let delimiter =
        [b'|', b'\t', b';', b','].into_iter().max_by_key(|mark| unquoted.matches(char::from(*mark)).count());
    let delimiter = delimiter.unwrap_or(b',');
    if text.matches('"').count() % 2 == 1 {
        return Err(Error::input("as CSV, it has a quote that is not closed"));
    }
    let is_padded = [format!("{} ", char::from(delimiter)), format!(" {}", char::from(delimiter))];
    let is_padded = is_padded.iter().any(|padded| unquoted.contains(padded)) || header.ends_with(' ');
    let text = if is_padded { Cow::Owned(unpadded(text, delimiter.into())) } else { text.into() };
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter);
    builder.trim(if is_padded { csv::Trim::All } else { csv::Trim::None });
    let mut rows: Vec<Vec<String>> = Vec::new();
    for record in builder.from_reader(text.as_bytes()).records() {
        let record = record.map_err(|error| Error::input(format!("it is not CSV: {error}")))?;
        if record.iter().all(|cell| cell.trim().is_empty()) {
            continue;
        }
        if let Some(header) = rows.first().filter(|header| header.len() != record.len()) {
            let (row, found, expected) = (rows.len(), record.len(), header.len());
            return Err(Error::input(format!(
                "as CSV, its row {row} has {found} fields, but its header has {expected}"
            )));
        }
        rows.push(record.iter().map(String::from).collect());
    }
    Ok(rows)
}
