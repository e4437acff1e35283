//! The comments by which other migration tools divide a file into an up section and a down section.

use crate::base::Dialect;
use crate::sql::lexer;

#[derive(PartialEq)]
pub struct Tool {
    pub name: &'static str,
    /// Each marker as its lower-case words, with one space between them.
    up: Option<&'static str>,
    down: &'static str,
    /// Its markers could also be someone's ordinary comments.
    pub uses_plain_words: bool,
}

const fn tool(name: &'static str, up: Option<&'static str>, down: &'static str) -> Tool {
    Tool { name, up, down, uses_plain_words: false }
}

pub const PLAY: &str = "Play";

static TOOLS: [Tool; 8] = [
    tool("goose", Some("+goose up"), "+goose down"),
    tool("sql-migrate", Some("+migrate up"), "+migrate down"),
    tool("dbmate", Some("migrate:up"), "migrate:down"),
    tool(PLAY, Some("!ups"), "!downs"),
    tool("tern", None, "create above / drop below"),
    tool("MyBatis", None, "//@undo"),
    Tool { uses_plain_words: true, ..tool("node-pg-migrate", Some("up migration"), "down migration") },
    Tool { uses_plain_words: true, ..tool("node-sqlite", Some("up"), "down") },
];

/// No marker is longer, with its options and its rows of dashes.
const LONGEST_READ: usize = 400;

pub enum Marker {
    Up(Heading),
    Down(Heading),
    /// It ends a statement, with or without a semicolon.
    StatementEnd,
    /// goose begins or ceases to put environment variables into the text.
    Substitution(bool),
}

#[derive(Clone, Copy)]
pub struct Heading {
    pub tool: &'static Tool,
    /// Nothing follows the marker's words but the tool's options.
    pub is_exact: bool,
}

impl Tool {
    fn heading(&'static self, marker: &str, words: &str) -> Option<Heading> {
        let rest = words.strip_prefix(marker)?;
        if rest.starts_with(|next: char| next.is_alphanumeric() || next == '_') {
            return None;
        }
        let is_option = |word: &str| word == "notransaction" || word.starts_with("transaction:");
        Some(Heading { tool: self, is_exact: rest.split_whitespace().all(is_option) })
    }
}

/// What a comment or a line marks. Case and spacing are ignored, even where the tool itself is strict.
pub fn read(comment: &str) -> Option<Marker> {
    let text = comment.trim_start();
    let text = text.strip_prefix("--").or_else(|| text.strip_prefix('#'))?;
    let is_ornament = |character: char| character.is_whitespace() || "-=:;".contains(character);
    let text = text[..text.floor_char_boundary(LONGEST_READ)].trim_matches(is_ornament);
    let words =
        text.split_whitespace().collect::<Vec<_>>().join(" ").to_ascii_lowercase().replace("// ", "//");
    match words.as_str() {
        "+goose statementend" | "+migrate statementend" => return Some(Marker::StatementEnd),
        "+goose envsub on" => return Some(Marker::Substitution(true)),
        "+goose envsub off" => return Some(Marker::Substitution(false)),
        _ => {}
    }
    for tool in &TOOLS {
        if let Some(heading) = tool.up.and_then(|up| tool.heading(up, &words)) {
            return Some(Marker::Up(heading));
        }
        if let Some(heading) = tool.heading(tool.down, &words) {
            return Some(Marker::Down(heading));
        }
    }
    // These two tools find their word anywhere in the line.
    let is_anywhere = |tool: &&Tool| match tool.name {
        PLAY => text.contains("!Downs"),
        "MyBatis" => text.starts_with("//") && text.contains("@UNDO"),
        _ => false,
    };
    TOOLS.iter().find(is_anywhere).map(|tool| Marker::Down(Heading { tool, is_exact: false }))
}

/// How a down section ends.
pub enum SectionEnd {
    /// At this offset: that of the next up marker, or the end of the text.
    At(usize),
    /// The line at this offset may begin another migration, or may be more of the section.
    Unclear(usize),
}

/// The section begins at `start`. It is read line by line, as the tools read it, and need not be SQL.
pub fn end_of_down_section(dialect: Dialect, text: &str, start: usize, tool: &Tool) -> SectionEnd {
    let mut offset = start;
    for line in text[start..].split_inclusive(['\n', '\r']) {
        match read(line) {
            Some(Marker::Up(up)) if up.tool == tool || !up.tool.uses_plain_words => {
                let is_sure =
                    up.is_exact && !lexer::is_inside_a_token(dialect, &text[start..], offset - start);
                if is_sure {
                    return SectionEnd::At(offset);
                }
                if up.is_exact || !up.tool.uses_plain_words {
                    return SectionEnd::Unclear(offset);
                }
            }
            // Two files have been joined, and nothing shows where the second begins.
            Some(Marker::Down(down)) if down.tool == tool && down.is_exact && tool.up.is_none() => {
                return SectionEnd::Unclear(offset);
            }
            _ => {}
        }
        offset += line.len();
    }
    SectionEnd::At(text.len())
}
