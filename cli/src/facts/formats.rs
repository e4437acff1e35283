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

impl<Rows: Serialize> Envelope<Rows> {
    fn write(rows: Rows, header: Option<Vec<String>>, observed_at: Instant) -> Result<Box<RawValue>> {
        to_raw_value(&Self { rows, observed_at, header, strict: true }).map_err(Error::internal)
    }
}

pub fn envelope(text: &str, observed_at: Instant) -> Result<Box<RawValue>> {
    if text.trim_start().starts_with(['[', '{']) || text.trim().is_empty() {
        return json_envelope(text, observed_at);
    }
    let mut rows = csv_rows(text)?;
    let header = if rows.is_empty() { Vec::new() } else { rows.remove(0) };
    Envelope::write(rows, Some(header), observed_at)
}

fn json_envelope(text: &str, observed_at: Instant) -> Result<Box<RawValue>> {
    let values: serde_json::Result<Vec<&RawValue>> =
        serde_json::Deserializer::from_str(text).into_iter().collect();
    let values = values.map_err(|error| Error::input(format!("it is not JSON: {error}")))?;
    match &values[..] {
        [list] if is_list(list) => Envelope::write(list, None, observed_at),
        [object] if let Some(mut fields) = as_envelope(object) => {
            fields.insert("strict".into(), RawValue::TRUE);
            to_raw_value(&fields).map_err(Error::internal)
        }
        lines => Envelope::write(lines, None, observed_at),
    }
}

fn is_list(value: &RawValue) -> bool {
    value.get().starts_with('[')
}

/// One object is one row of JSON Lines, unless it holds a list or says `error`.
fn as_envelope(object: &RawValue) -> Option<Fields<'_>> {
    let fields: Fields = serde_json::from_str(object.get()).ok()?;
    let has_rows = fields.get("rows").is_some_and(|rows| is_list(rows));
    let is_error =
        fields.contains_key("error") && fields.keys().all(|name| name == "error" || name == "observed_at");
    // The core will name someone else's wrapper, where as a row it would be all NULL.
    let is_other_wrapper = fields.len() == 1 && fields.values().all(|value| is_list(value));
    if has_rows || is_error || is_other_wrapper { Some(fields) } else { None }
}

/// How a CSV text is written, as far as its header shows.
struct CsvStyle {
    delimiter: char,
    /// Whether spaces line the columns up, and so are not data.
    is_padded: bool,
}

impl CsvStyle {
    fn of(text: &str) -> Self {
        let header = text.split(['\n', '\r']).next().unwrap_or_default();
        let outside_quotes: String = header.split('"').step_by(2).collect();
        // Of equally common marks, the last wins.
        let commonest =
            ['|', '\t', ';', ','].into_iter().max_by_key(|mark| outside_quotes.matches(*mark).count());
        let delimiter = commonest.unwrap_or(',');
        let is_padded = outside_quotes.contains(&format!("{delimiter} "))
            || outside_quotes.contains(&format!(" {delimiter}"))
            || header.ends_with(' ');
        Self { delimiter, is_padded }
    }
}

/// Without the spaces before each opening quote, which would otherwise be read as data.
fn unpadded(text: &str, delimiter: char) -> String {
    let mut pieces = Vec::new();
    for (index, piece) in text.split('"').enumerate() {
        let is_outside_quotes = index % 2 == 0;
        let trimmed = piece.trim_end_matches(' ');
        pieces.push(if is_outside_quotes && trimmed.ends_with([delimiter, '\n']) { trimmed } else { piece });
    }
    pieces.join("\"")
}

/// Excel may name its separator on a line of its own.
fn without_separator_line(text: &str) -> &str {
    match text.split_once('\n') {
        Some((first, rest)) if first.starts_with("sep=") => rest.trim_start(),
        _ => text,
    }
}

/// The header, and then each row that isn't blank.
fn csv_rows(text: &str) -> Result<Vec<Vec<String>>> {
    let text = without_separator_line(text.trim_start());
    if text.matches('"').count() % 2 == 1 {
        return Err(Error::input("as CSV, it has a quote that is not closed"));
    }
    let CsvStyle { delimiter, is_padded } = CsvStyle::of(text);
    let text = if is_padded { Cow::Owned(unpadded(text, delimiter)) } else { text.into() };
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter as u8);
    builder.trim(if is_padded { csv::Trim::All } else { csv::Trim::None });
    let mut rows: Vec<Vec<String>> = Vec::new();
    for record in builder.from_reader(text.as_bytes()).records() {
        let record = record.map_err(|error| Error::input(format!("it is not CSV: {error}")))?;
        if record.iter().all(|cell| cell.trim().is_empty()) {
            continue;
        }
        if let Some(header) = rows.first()
            && header.len() != record.len()
        {
            return Err(Error::input(format!(
                "as CSV, its row {} has {} fields, but its header has {}",
                rows.len(),
                record.len(),
                header.len()
            )));
        }
        rows.push(record.iter().map(String::from).collect());
    }
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn enveloped(text: &str) -> String {
        envelope(text, Instant::EPOCH).unwrap().get().into()
    }

    #[test]
    fn a_list_and_json_lines_give_the_same_rows_digit_for_digit() {
        let expected = r#"{"rows":[{"a":1.10},{"a":2}],"observed_at":"1970-01-01T00:00:00Z","strict":true}"#;
        assert_eq!(enveloped(r#"[{"a":1.10},{"a":2}]"#), expected);
        assert_eq!(enveloped("{\"a\":1.10}\n{\"a\":2}\n"), expected);
    }

    #[test]
    fn one_object_is_a_row_unless_it_is_an_envelope() {
        assert_eq!(enveloped(r#"{"error":"down"}"#), r#"{"error":"down","strict":true}"#);
        assert_eq!(enveloped(r#"{"items":[]}"#), r#"{"items":[],"strict":true}"#);
        assert!(enveloped(r#"{"error":"x","id":1}"#).starts_with(r#"{"rows":[{"error":"x","id":1}]"#));
    }

    #[test]
    fn csv_is_read_in_the_style_of_its_header() {
        for text in ["a,b\n1,\"x,y\"\n", "sep=;\na;b\n\n1;x,y", "a\tb\r\n1\tx,y\r\n", "a , b\n1 ,  \"x,y\""] {
            assert_eq!(csv_rows(text).unwrap(), [["a", "b"], ["1", "x,y"]], "{text:?}");
        }
    }

    #[test]
    fn broken_csv_is_refused_without_quoting_it() {
        let refusal = |text| csv_rows(text).unwrap_err().message;
        assert_eq!(refusal("a,b\nhush"), "as CSV, its row 1 has 1 fields, but its header has 2");
        assert_eq!(refusal("a\n\"hush"), "as CSV, it has a quote that is not closed");
    }
}
