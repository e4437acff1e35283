//! The size of a TOML text's tree, told without parsing it, and the line of an error in its syntax.

use crate::sql::line_of;

/// What the parser would make of a text.
pub struct TreeSize {
    /// A key counts too.
    pub values: usize,
    /// Roughly its memory, with that of the tokens.
    pub bytes: usize,
}

impl TreeSize {
    pub fn of(text: &str) -> Self {
        const BYTES_PER_BYTE: usize = 24;
        const BYTES_PER_VALUE: usize = 300;
        const BYTES_PER_TABLE: usize = 1200;
        let mut values = 0;
        let mut tables = 0;
        let mut rest = text.as_bytes();
        while let [first, ..] = rest {
            match first {
                b',' | b'[' | b'=' => values += 1,
                b'{' | b'.' => tables += 1,
                _ => {}
            }
            rest = after_token(rest);
        }
        let bytes = text.len() * BYTES_PER_BYTE + values * BYTES_PER_VALUE + tables * BYTES_PER_TABLE;
        Self { values: values + tables, bytes }
    }
}

/// What follows the string or the comment that begins the text, or else its first byte.
pub fn after_token(text: &[u8]) -> &[u8] {
    let (opener, closer): (usize, &[u8]) = match text {
        [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..] => (3, &text[..3]),
        [b'"' | b'\'', ..] => (1, &text[..1]),
        [b'#', ..] => (1, b"\n"),
        _ => return &text[1..],
    };
    let mut position = opener;
    while position < text.len() {
        match text[position] {
            b'\\' if closer[0] == b'"' => position += 2,
            byte if byte == closer[0] && text[position..].starts_with(closer) => {
                // A long string may end with a quote or two of its own.
                let more =
                    text[position + closer.len()..].iter().take_while(|next| opener == 3 && **next == byte);
                return &text[position + closer.len() + more.count()..];
            }
            _ => position += 1,
        }
    }
    &[]
}

/// The message of an error in `text`, which begins on `first_line` of the pack.
pub fn with_line(error: &toml::de::Error, text: &str, first_line: usize) -> String {
    let start = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
    format!("{} on line {}", error.message(), first_line - 1 + line_of(text, start))
}
