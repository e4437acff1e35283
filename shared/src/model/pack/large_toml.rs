//! Turns a large TOML text into JSON, a few elements of a list at a time. The parser's tree of a whole
//! text can take a hundred times its size.
//!
//! The text is copied from start to end. Whenever enough of a list's elements have been copied, they
//! are parsed, and one element that names their JSON takes their place. The parser thus sees every byte,
//! and alone decides what is TOML.

use serde_json::Value as Json;

use super::toml_text::{TreeSize, after_token, with_line};
use crate::base::limits::{JSON_DEPTH, deeply, need_room};
use crate::base::{Error, Result, json};

/// The elements of a list are parsed once they have this many bytes.
const BATCH_BYTES: usize = 16 << 10;
/// The last elements of a list are parsed too, if they have this many.
const LAST_BATCH_BYTES: usize = 256;
/// The only key of an element that stands for a batch. No pack may hold a NUL.
const BATCH_KEY: &str = "\0";

pub fn to_json(text: &str) -> Result<String> {
    let mut reader = Reader { line: 1, ..Reader::default() };
    let mut rest = text;
    let mut is_line_start = true;
    while let Some(first) = rest.chars().next() {
        let is_header = first == '[' && is_line_start && reader.brackets.is_empty();
        let length = if is_header {
            rest.find('\n').unwrap_or(rest.len())
        } else {
            rest.ceil_char_boundary(rest.len() - after_token(rest.as_bytes()).len())
        };
        let (token, after) = rest.split_at(length);
        if is_header {
            reader.header(token)?
        } else {
            reader.token(token)?
        }
        is_line_start = token.ends_with('\n') || (is_line_start && matches!(first, ' ' | '\t'));
        rest = after;
    }
    let mut whole = String::new();
    write(&parse(&reader.copy, 1)?, &mut reader.batches, &mut whole)?;
    Ok(whole)
}

#[derive(Default)]
struct Reader {
    /// The text so far. It has the lines of the original, so that an error can name its own.
    copy: String,
    line: usize,
    /// The inline lists and tables that are open, outermost first.
    brackets: Vec<Bracket>,
    /// The `[[lists]]` that the latest header is within, outermost first.
    sections: Vec<Section>,
    /// Each has elements as JSON, with commas between them, until it is written.
    batches: Vec<Option<String>>,
}

/// Where the elements begin that are in no batch yet.
#[derive(Clone, Copy)]
struct Start {
    offset: usize,
    line: usize,
}

enum Bracket {
    List(Start),
    Table,
}

struct Section {
    path: Vec<String>,
    start: Start,
}

impl Reader {
    fn here(&self) -> Start {
        Start { offset: self.copy.len(), line: self.line }
    }

    fn token(&mut self, token: &str) -> Result<()> {
        let list = match self.brackets.last() {
            Some(Bracket::List(start)) => Some(*start),
            _ => None,
        };
        if token == "]" {
            self.end_batch(list, LAST_BATCH_BYTES)?;
        }
        self.copy += token;
        self.line += token.matches('\n').count();
        match token {
            "[" => self.brackets.push(Bracket::List(self.here())),
            "{" => self.brackets.push(Bracket::Table),
            "]" | "}" => drop(self.brackets.pop()),
            "," => self.end_batch(list, BATCH_BYTES)?,
            _ => {}
        }
        JSON_DEPTH.check(self.brackets.len(), "the pack")
    }

    /// Makes a batch of the innermost list's latest elements, if they have enough bytes.
    fn end_batch(&mut self, list: Option<Start>, enough: usize) -> Result<()> {
        let Some(start) = list.filter(|start| self.copy.len() - start.offset >= enough) else {
            return Ok(());
        };
        let parsed = parse(&format!("list = [{}]", &self.copy[start.offset..]), start.line)?;
        self.copy.truncate(start.offset);
        let entry = self.add_batch(&parsed["list"], self.line - start.line)?;
        self.copy += &format!("{{{entry}}},");
        self.brackets.pop();
        self.brackets.push(Bracket::List(self.here()));
        Ok(())
    }

    /// Only the next element's header shows that nothing more can be added to an element.
    fn header(&mut self, header: &str) -> Result<()> {
        let path = path_of(&parse(header, self.line)?);
        let is_element = header.starts_with("[[");
        self.sections.retain(|section| path.starts_with(&section.path));
        let earlier = self.sections.pop_if(|section| section.path == path);
        if is_element {
            let start = match earlier {
                Some(section) if self.copy.len() - section.start.offset < BATCH_BYTES => section.start,
                Some(section) => {
                    self.end_section(&section, header)?;
                    self.here()
                }
                None => self.here(),
            };
            self.sections.push(Section { path, start });
        }
        self.copy += header;
        Ok(())
    }

    fn end_section(&mut self, Section { path, start }: &Section, header: &str) -> Result<()> {
        const LINES_OF_HEADER_AND_ENTRY: usize = 2;
        let parsed = parse(&self.copy[start.offset..], start.line)?;
        let elements = path.iter().fold(&parsed, |table, key| &table[key]);
        self.copy.truncate(start.offset);
        let lines = (self.line - start.line).saturating_sub(LINES_OF_HEADER_AND_ENTRY);
        let entry = self.add_batch(elements, lines)?;
        self.copy += &format!("{header}\n{entry}\n");
        Ok(())
    }

    /// Returns the key and value that stand for the elements, with so many line breaks.
    fn add_batch(&mut self, elements: &Json, line_breaks: usize) -> Result<String> {
        let mut batch = String::new();
        write_elements(elements.as_array().map_or(&[], Vec::as_slice), &mut self.batches, &mut batch)?;
        let number = self.batches.len();
        self.batches.push(Some(batch));
        Ok(format!(r#""\u0000" = '''{number}{}'''"#, "\n".repeat(line_breaks)))
    }
}

pub fn parse(text: &str, first_line: usize) -> Result<Json> {
    // There is the parser's tree, and then that of the JSON.
    need_room(2 * TreeSize::of(text).bytes, "the pack")?;
    deeply(|| toml::from_str(text))
        .map_err(|error| Error::input(with_line(&error, text, first_line)).at("pack"))
}

/// The keys of a header, from the tables that it alone makes.
fn path_of(mut table: &Json) -> Vec<String> {
    let mut path = Vec::new();
    while let Some((key, inner)) = table.as_object().and_then(|entries| entries.iter().next()) {
        path.push(key.clone());
        table = inner;
    }
    path
}

fn write(value: &Json, batches: &mut [Option<String>], out: &mut String) -> Result<()> {
    match value {
        Json::Array(elements) => {
            out.push('[');
            write_elements(elements, batches, out)?;
            out.push(']');
        }
        Json::Object(entries) => {
            out.push('{');
            for (index, (key, value)) in entries.iter().enumerate() {
                if index > 0 {
                    out.push(',');
                }
                *out += &json::write(key);
                out.push(':');
                deeply(|| write(value, batches, out))?;
            }
            out.push('}');
        }
        scalar => *out += &json::write(scalar),
    }
    Ok(())
}

fn write_elements(elements: &[Json], batches: &mut [Option<String>], out: &mut String) -> Result<()> {
    let start = out.len();
    for element in elements {
        let mut text = String::new();
        if let Some(number) = element.get(BATCH_KEY) {
            let number = number.as_str().and_then(|number| number.trim_end().parse::<usize>().ok());
            let batch = number.and_then(|number| batches.get_mut(number)?.take());
            text = batch.ok_or_else(|| Error::input("pack: a key is a NUL character"))?;
        } else {
            deeply(|| write(element, batches, &mut text))?;
        }
        // A batch of nothing but comments has no element.
        if out.len() > start && !text.is_empty() {
            out.push(',');
        }
        *out += &text;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repeated(piece: &str) -> String {
        (0..1500).map(|number| piece.replace('N', &number.to_string())).collect()
    }

    fn texts() -> Vec<String> {
        let rows = repeated("  { id = N, s = \"é],\\\"\", t = { ago = 1.5 }, u = '''\n[[a]]''' }, # ],\n");
        vec![
            format!("a = [{{ b.c = [\n{rows}], d = [[{rows}], [{rows} 1]] }}]\n"),
            format!("a = [ # {}\n]\nb = [1, # {0}\n]\n", "x".repeat(BATCH_BYTES)),
            repeated("[[a]]\nid = N\n  [[ a . 'b' ]] # c\nl = [\n[1],\n]\n[a.m]\nk = 1\n"),
            repeated("[[a]]\nid = N\n[other.tN]\nk = 1\n[a.later]\nk = N\n"),
            format!("[[a]]\n{0}[[a]]\n{0}[a.z]\n", repeated("[[a.rows.t]]\nid = N\n")),
        ]
    }

    #[test]
    fn the_result_is_that_of_parsing_the_whole() {
        for text in texts() {
            let whole = json::write(&parse(&text, 1).unwrap());
            assert!(to_json(&text).unwrap() == whole, "{text:.60}");
        }
    }

    #[test]
    fn an_error_is_that_of_parsing_the_whole() {
        let rows = repeated("{ id = N },\n");
        let mut faulty = vec![
            format!("a = [{rows}{{ id = 1, id = 2 }},\n{rows}]"),
            format!("a = [{rows},\n{rows}]"),
            format!("a = [{rows}]\n[[a]]\n"),
            format!("{0}id = 1\n{0}", repeated("[[a]]\nid = N\n")),
        ];
        faulty.extend(texts().iter().map(|text| format!("{text}x = 1\nx = 2\n")));
        for text in faulty {
            assert_eq!(to_json(&text).unwrap_err().message, parse(&text, 1).unwrap_err().message);
        }
    }

    #[test]
    fn a_written_element_cannot_stand_for_a_batch() {
        let text = format!("a = [{}]\nb = [{{ \"\\u0000\" = '0' }}]", repeated("N,"));
        assert_eq!(to_json(&text).unwrap_err().message, "pack: a key is a NUL character");
    }
}
