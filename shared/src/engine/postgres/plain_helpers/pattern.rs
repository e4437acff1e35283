//! A pattern of Rust's `regex` crate, as one of Postgres's that matches the same texts.
//!
//! Postgres's own classes and case folding depend on the locale, so every class is spelled out in code
//! points. Only whether there is a match counts, so greed and groups are dropped.

use std::fmt::Write;

use regex_syntax::hir::literal::{ExtractKind, Extractor};
use regex_syntax::hir::{Class, Hir, HirKind, Look, Repetition};

use crate::base::{Error, Kind, Result};

/// The greatest count that Postgres takes in `{n,m}`.
const MOST_REPEATS: u32 = 255;

/// Past this many, looking for each is no quicker than the pattern.
const MOST_NEEDLES: usize = 16;

pub struct Translation {
    pub pattern: String,
    /// Whether it tells one character beyond ASCII from another, and so needs them numbered as in Unicode.
    pub needs_unicode: bool,
    /// If there are any, every text that matches has one of these in it.
    pub needles: Vec<String>,
}

pub fn translate(pattern: &str) -> Result<Translation> {
    let hir = parse(pattern)?;
    let mut translation =
        Translation { pattern: String::new(), needs_unicode: false, needles: needles(&hir) };
    translation.add(&hir)?;
    Ok(translation)
}

fn parse(pattern: &str) -> Result<Hir> {
    regex_syntax::parse(pattern).map_err(|error| Error::new(Kind::BadSql, format!("canary_match: {error}")))
}

/// A character as an escape, unless it stands for itself anywhere in a pattern.
pub fn escaped(character: char) -> String {
    match u32::from(character) {
        _ if character.is_ascii_alphanumeric() => character.into(),
        code @ ..=0xffff => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    }
}

/// The ways in which a match can begin, or else those in which it can end.
fn needles(hir: &Hir) -> Vec<String> {
    let is_useful = |bytes: &[u8]| bytes.len() > 1 && bytes.is_ascii() && !bytes.contains(&0);
    for kind in [ExtractKind::Prefix, ExtractKind::Suffix] {
        let found = Extractor::new().kind(kind).extract(hir);
        if let Some(literals) = found.literals()
            && literals.len() <= MOST_NEEDLES
            && literals.iter().all(|literal| is_useful(literal.as_bytes()))
        {
            return literals
                .iter()
                .map(|literal| String::from_utf8_lossy(literal.as_bytes()).into())
                .collect();
        }
    }
    Vec::new()
}

impl Translation {
    /// The depth is bounded by the helper's limit on nesting.
    fn add(&mut self, hir: &Hir) -> Result<()> {
        match hir.kind() {
            HirKind::Empty => self.pattern += "(?:)",
            HirKind::Literal(literal) => {
                self.needs_unicode |= !literal.0.is_ascii();
                self.pattern.extend(String::from_utf8_lossy(&literal.0).chars().map(escaped));
            }
            HirKind::Class(Class::Unicode(class)) => {
                self.add_class(class.iter().map(|range| (range.start(), range.end())).collect());
            }
            // The parser allows only ASCII here.
            HirKind::Class(Class::Bytes(class)) => {
                self.add_class(
                    class.iter().map(|range| (range.start().into(), range.end().into())).collect(),
                );
            }
            HirKind::Look(look) => self.add_look(*look)?,
            HirKind::Repetition(repetition) => self.add_repetition(repetition)?,
            HirKind::Capture(capture) => self.add(&capture.sub)?,
            HirKind::Concat(parts) => parts.iter().try_for_each(|part| self.add(part))?,
            HirKind::Alternation(choices) => {
                for (position, choice) in choices.iter().enumerate() {
                    self.pattern += if position == 0 { "(?:" } else { "|" };
                    self.add(choice)?;
                }
                self.pattern += ")";
            }
        }
        Ok(())
    }

    fn add_class(&mut self, ranges: Vec<(char, char)>) {
        if ranges.is_empty() {
            // No text holds a NUL.
            self.pattern += "\\u0000";
            return;
        }
        self.pattern += "[";
        for (first, last) in ranges {
            self.needs_unicode |= !last.is_ascii() && (first > '\u{80}' || last != char::MAX);
            self.pattern += &escaped(first);
            if last != first {
                self.pattern.extend(["-", &escaped(last)]);
            }
        }
        self.pattern += "]";
    }

    fn add_look(&mut self, look: Look) -> Result<()> {
        use Look::*;
        // W stands for a character of a word.
        let assertion = match look {
            Start => "^",
            End => "$",
            StartLF => r"(?<![^\n])",
            EndLF => r"(?![^\n])",
            StartCRLF => r"(?:(?<![^\n])|(?<=\r)(?!\n))",
            EndCRLF => r"(?:(?![^\r])|(?<!\r)(?=\n))",
            WordAscii | WordUnicode => "(?:(?<=W)(?!W)|(?<!W)(?=W))",
            WordAsciiNegate | WordUnicodeNegate => "(?:(?<=W)(?=W)|(?<!W)(?!W))",
            WordStartAscii | WordStartUnicode => "(?<!W)(?=W)",
            WordEndAscii | WordEndUnicode => "(?<=W)(?!W)",
            WordStartHalfAscii | WordStartHalfUnicode => "(?<!W)",
            WordEndHalfAscii | WordEndHalfUnicode => "(?!W)",
        };
        let is_unicode = Hir::look(look).properties().look_set().contains_word_unicode();
        for (position, piece) in assertion.split('W').enumerate() {
            if position > 0 {
                self.add(&parse(if is_unicode { r"\w" } else { r"(?-u:\w)" })?)?;
            }
            self.pattern += piece;
        }
        Ok(())
    }

    fn add_repetition(&mut self, Repetition { min, max, sub, .. }: &Repetition) -> Result<()> {
        let mut least = *min;
        let mut most = *max;
        loop {
            self.pattern += "(?:";
            self.add(sub)?;
            let now_least = least.min(MOST_REPEATS);
            if most.is_none() && least == now_least {
                // Writing to a string can't fail.
                let _ = write!(self.pattern, "){{{least},}}");
                return Ok(());
            }
            let now_most = most.map_or(MOST_REPEATS, |most| most.min(MOST_REPEATS));
            let _ = write!(self.pattern, "){{{now_least},{now_most}}}");
            least -= now_least;
            most = most.map(|most| most - now_most);
            if most == Some(0) {
                return Ok(());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_great_count_is_split() {
        assert_eq!(translate("a{300,600}").unwrap().pattern, "(?:a){255,255}(?:a){45,255}(?:a){0,90}");
        assert_eq!(translate("a{300,}").unwrap().pattern, "(?:a){255,255}(?:a){45,}");
    }

    #[test]
    fn a_pattern_needs_unicode_only_to_tell_its_characters_apart() {
        for (pattern, expected) in [("^[^a].$", false), (r"\d", true), ("é", true), (r"(?-u:\b)", false)] {
            assert_eq!(translate(pattern).unwrap().needs_unicode, expected, "{pattern}");
        }
    }

    #[test]
    fn needles_come_from_either_end() {
        assert_eq!(translate(r"\W(?:sk[-_]|AKIA)").unwrap().needles, ["sk-", "sk_", "AKIA"]);
        assert!(translate("ab|.").unwrap().needles.is_empty());
    }
}
