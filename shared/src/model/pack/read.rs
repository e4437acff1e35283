//! From a call's arguments to a definition: a pack's TOML, JSON or bundled name, or one check's fields.

use super::kinds::CheckKind;
use super::{CheckDefinition, PackDefinition, Sql, bundled};
use crate::base::limits::{PACK, VALUES, deeply, need_room};
use crate::base::{Error, Result, json};
use crate::sql::line_of;

pub fn read_pack(text: &str) -> Result<PackDefinition> {
    PACK.check(text.len(), "the pack")?;
    let text = json::strip_bom(text);
    if text.trim_start().starts_with('{') {
        return json::read(text, "pack", &PACK);
    }
    if text.contains('=') || text.trim().contains('\n') {
        refuse_too_much_toml(text)?;
        return read_toml(&text.replace("\r\n", "\n"));
    }
    bundled::definition(text.trim())
}

pub(super) fn read_toml(text: &str) -> Result<PackDefinition> {
    deeply(|| {
        let reader = toml::Deserializer::parse(text)
            .map_err(|error| Error::input(with_line(&error, text)).at("pack"))?;
        serde_path_to_error::deserialize(reader).map_err(|error| {
            let cause = with_line(error.inner(), text);
            json::placed("pack", &serde_path_to_error::Error::new(error.path().clone(), cause))
        })
    })
}

/// The parser sets room aside for a token at each byte, and makes a tree of the whole text.
fn refuse_too_much_toml(text: &str) -> Result<()> {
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
        rest = after_toml_token(rest);
    }
    VALUES.check(values + tables, "the pack")?;
    need_room(text.len() * BYTES_PER_BYTE + values * BYTES_PER_VALUE + tables * BYTES_PER_TABLE, "the pack")
}

/// What follows the string or the comment that begins the text, or else its first byte.
fn after_toml_token(text: &[u8]) -> &[u8] {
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

fn with_line(error: &toml::de::Error, text: &str) -> String {
    let start = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
    format!("{} on line {}", error.message(), line_of(text, start))
}

/// The check that `canary_define`'s arguments describe.
pub fn read_check(id: &str, query: Option<&str>, fields: Option<&str>) -> Result<CheckDefinition> {
    PACK.check(query.map_or(0, str::len), "the query")?;
    let mut definition = match fields {
        Some(text) => json::read(text, "fields", &PACK)?,
        None => CheckDefinition::default(),
    };
    if !definition.id.is_empty() && definition.id != id {
        return Err(Error::input("fields: `id` differs from the first argument"));
    }
    definition.id = id.into();
    match query {
        Some(_) if definition.query.is_some() => {
            return Err(Error::input("fields: `query` is given as an argument too"));
        }
        Some(query) => definition.query = Some(Sql::portable(query)),
        // A NULL is often a file that turned out to be missing, so the error mentions it.
        None => {
            CheckKind::of(&definition).map_err(|error| error.at("the query is NULL, so in the fields"))?;
        }
    }
    Ok(definition)
}
