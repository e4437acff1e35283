//! A path of `canary_json_remove`, as SQL that takes its steps.

use super::pattern::escaped;
use super::template::fill;
use crate::base::{Dialect, Result};
use crate::engine::helpers::json_remove::{Step, steps};
use crate::sql::literal;

/// The text `document` without what the path names. It is evaluated several times.
pub fn removal(document: &str, path: &str) -> Result<String> {
    let mut edit = String::from("''");
    for step in steps(path)?.iter().rev() {
        edit = match step {
            Step::Member(name) => {
                fill("without-member", &[&literal(Dialect::Postgres, &spellings(name)), &edit])
            }
            Step::Element(index) => fill("without-element", &[&index.to_string(), &edit]),
            Step::EveryElement => fill("without-element", &["NULL", &edit]),
        }?;
    }
    fill("json-remove", &[document, &edit])
}

/// A pattern for each way to write this key in JSON, with escapes as `json-remove.sql` hides them.
fn spellings(name: &str) -> String {
    let mut pattern = String::from("^");
    for character in name.chars() {
        let short = match character {
            '"' => "~b~q".into(),
            '\\' => "~b~b".into(),
            '~' => "~t".into(),
            '/' => "/|~b/".into(),
            '\u{8}' => "~bb".into(),
            '\u{c}' => "~bf".into(),
            '\n' => "~bn".into(),
            '\r' => "~br".into(),
            '\t' => "~bt".into(),
            _ if character.is_ascii() => escaped(character),
            _ => character.into(),
        };
        pattern.extend(["(?:", &short, "|"]);
        for unit in character.encode_utf16(&mut [0; 2]) {
            pattern += "~bu";
            for digit in format!("{unit:04x}").chars() {
                pattern.extend(['[', digit, digit.to_ascii_uppercase(), ']']);
            }
        }
        pattern += ")";
    }
    pattern + "$"
}
