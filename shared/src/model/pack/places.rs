//! Where things are in a pack's text, for its errors: the line of a key, and the check around it.
//!
//! It reads TOML and JSON alike, builds no tree, and goes on through text that a parser refuses. A
//! path is written as errors show it: `check[0].memory.keep`.

use std::collections::BTreeMap;

use super::toml_text::after_token;
use crate::base::json;
use crate::base::limits::JSON_DEPTH;
use crate::base::value::cut;

const PUNCTUATION: &[char] = &['[', ']', '{', '}', ',', '=', ':', '.', '\n'];
/// No key of a pack has a longer path.
const LONGEST_PATH: usize = 4096;

/// The line of what is at this path, or else of the nearest thing around it.
pub fn line_at(text: &str, path: &str) -> Option<usize> {
    let path = with_usual_spelling(path);
    let mut line = None;
    let mut matched = 0;
    walk(text, &mut |place| {
        let is_around =
            path.strip_prefix(place.path).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
        if is_around && place.path.len() > matched {
            matched = place.path.len();
            line = Some(place.line);
        }
    });
    line
}

/// The id of the check that this path is in.
pub fn check_at(text: &str, path: &str) -> Option<String> {
    let path = with_usual_spelling(path);
    let (index, _) = path.strip_prefix("check[")?.split_once(']')?;
    let path_of_id = format!("check[{index}].id");
    let mut id = None;
    walk(text, &mut |place| {
        if id.is_none() && place.path == path_of_id {
            id = place.value.map(|value| cut(&unquoted(value)));
        }
    });
    id
}

/// The id of the check that this line is in.
pub fn check_on_line(text: &str, line: usize) -> Option<String> {
    let mut path = String::new();
    walk(text, &mut |place| {
        if place.line <= line {
            place.path.clone_into(&mut path);
        }
    });
    check_at(text, &path)
}

/// The list of checks has two names.
fn with_usual_spelling(path: &str) -> String {
    path.strip_prefix("checks[").map_or_else(|| path.into(), |rest| format!("check[{rest}"))
}

fn unquoted(token: &str) -> String {
    json::parse(token).unwrap_or_else(|_| token.trim_matches(['"', '\'']).into())
}

/// Where a key, a table, a list or a value begins.
struct Place<'a> {
    path: &'a str,
    line: usize,
    /// A string, a number or a word, as it is written.
    value: Option<&'a str>,
}

/// An inline list or table that is open.
struct Bracket {
    /// The length of its own path.
    path_length: usize,
    /// For a list, the index of the current element.
    index: Option<usize>,
}

#[derive(Default)]
struct Walker {
    path: String,
    /// The length of the latest header's path.
    header_length: usize,
    brackets: Vec<Bracket>,
    /// By the path of each `[[list]]`, the index of its latest element.
    latest: BTreeMap<String, usize>,
    is_at_value: bool,
    /// How many brackets began the header on this line.
    header_brackets: usize,
}

fn walk(text: &str, visit: &mut dyn FnMut(Place)) {
    let mut walker = Walker::default();
    let mut rest = json::strip_bom(text);
    let mut line = 1;
    while !rest.is_empty() && walker.brackets.len() <= JSON_DEPTH.max && walker.path.len() <= LONGEST_PATH {
        let (token, after) = rest.split_at(token_length(rest));
        let is_word = !token.starts_with(PUNCTUATION) && !token.starts_with('#') && !token.trim().is_empty();
        if is_word && !walker.is_at_value {
            walker.enter_key(&unquoted(token));
        }
        if is_word || token == "{" || token == "]" && walker.header_brackets > 0 {
            if token == "]" {
                walker.end_header();
            }
            let value = if is_word && walker.is_at_value { Some(token) } else { None };
            visit(Place { path: &walker.path, line, value });
        }
        walker.punctuate(token);
        line += token.matches('\n').count();
        rest = after;
    }
}

/// A comment is without its line break, which ends a value.
fn token_length(text: &str) -> usize {
    if text.starts_with(['"', '\'']) {
        return text.ceil_char_boundary(text.len() - after_token(text.as_bytes()).len());
    }
    let end = if text.starts_with('#') {
        text.find('\n')
    } else {
        text.find(|next: char| PUNCTUATION.contains(&next) || next.is_ascii_whitespace() || next == '#')
    };
    end.unwrap_or(text.len()).max(1)
}

impl Walker {
    fn enter_key(&mut self, key: &str) {
        if self.header_brackets > 0
            && let Some(index) = self.latest.get(&self.path)
        {
            self.path += &format!("[{index}]");
        }
        if self.path.is_empty() {
            self.path += if key == "checks" { "check" } else { key };
        } else {
            self.path += &format!(".{key}");
        }
    }

    fn end_header(&mut self) {
        if self.header_brackets == 2 {
            let index = *self.latest.entry(self.path.clone()).and_modify(|index| *index += 1).or_default();
            self.path += &format!("[{index}]");
        }
        self.header_length = self.path.len();
        self.header_brackets = 0;
    }

    fn punctuate(&mut self, token: &str) {
        match token {
            "\n" if self.brackets.is_empty() => {
                self.path.truncate(self.header_length);
                self.is_at_value = false;
                self.header_brackets = 0;
            }
            "[" if self.brackets.is_empty() && !self.is_at_value => {
                self.path.clear();
                self.header_length = 0;
                self.header_brackets += 1;
            }
            "[" | "{" => {
                let index = if token == "[" { Some(0) } else { None };
                self.brackets.push(Bracket { path_length: self.path.len(), index });
                self.begin_member();
            }
            "," => {
                if let Some(Bracket { index: Some(index), .. }) = self.brackets.last_mut() {
                    *index += 1;
                }
                self.begin_member();
            }
            "]" | "}" => {
                if let Some(bracket) = self.brackets.pop() {
                    self.path.truncate(bracket.path_length);
                    self.is_at_value = true;
                }
            }
            "=" | ":" => self.is_at_value = true,
            _ => {}
        }
    }

    fn begin_member(&mut self) {
        let Some(bracket) = self.brackets.last() else { return };
        self.path.truncate(bracket.path_length);
        self.is_at_value = bracket.index.is_some();
        if let Some(index) = bracket.index {
            self.path += &format!("[{index}]");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOML: &str = r#"name = "p" # [[check]]
[[check]]
query = """
[[check]]
id = 'no'"""
id = "A"
[[ check ]]
'id' = 'B.1'
example = [
  { name = "x", rows.t = [{ n = 1.5 }] }, # ]
  { name = "y" },
]
[check.memory]
keep = "1h"
[views]
v = "SELECT 1"
"#;

    #[test]
    fn a_path_has_its_line_or_that_of_what_is_around_it() {
        let cases = [
            ("name", Some(1)),
            ("check[0]", Some(2)),
            ("check[0].id", Some(6)),
            ("check[0].idea", Some(2)),
            ("checks[1].id", Some(8)),
            ("check[1].example[0].rows.t[0].n", Some(10)),
            ("check[1].example[1].expect", Some(11)),
            ("check[1].memory.keep", Some(14)),
            ("views.v", Some(16)),
            ("facts", None),
        ];
        for (path, line) in cases {
            assert_eq!(line_at(TOML, path), line, "{path}");
        }
    }

    #[test]
    fn a_line_has_its_check() {
        for (line, id) in
            [(1, None), (2, Some("A")), (5, Some("A")), (7, Some("B.1")), (14, Some("B.1")), (16, None)]
        {
            assert_eq!(check_on_line(TOML, line).as_deref(), id, "{line}");
        }
    }

    #[test]
    fn json_is_read_too() {
        let json =
            "{\"name\": \"p\", \"checks\": [\n{\"id\": \"A\"},\n{\"key\": [\"a\", \"b\"],\n\"id\":\"B\"}]}";
        assert_eq!(line_at(json, "check[1].id"), Some(4));
        assert_eq!(check_at(json, "checks[1].key").as_deref(), Some("B"));
    }

    #[test]
    fn any_piece_of_a_text_can_be_walked() {
        let text = format!("{TOML}é = [}}]] é.\"é\n[é,]\n[[\n'é");
        for (cut, _) in text.char_indices() {
            assert_eq!(line_at(&text[..cut], "facts"), None);
            assert_eq!(line_at(&text[cut..], "facts"), None);
        }
    }
}
