//! From a call's arguments to a definition: a pack's TOML, JSON or bundled name, or one check's fields.

use super::kinds::CheckKind;
use super::toml_text::TreeSize;
use super::{CheckDefinition, PackDefinition, Sql, bundled, large_toml, places};
use crate::base::limits::{OPTIONS, PACK, VALUES, deeply, need_room};
use crate::base::{Error, Result, json};

/// TOML whose tree would take more bytes than this is parsed in parts.
const LARGEST_TREE: usize = 24 << 20;

/// An error names its line, and the check that it is in.
pub fn read_pack(text: &str) -> Result<PackDefinition> {
    PACK.check(text.len(), "the pack")?;
    let text = json::strip_bom(text);
    read_any_form(text).map_err(|error| with_place(error, text))
}

fn is_json(text: &str) -> bool {
    text.trim_start().starts_with('{')
}

fn read_any_form(text: &str) -> Result<PackDefinition> {
    if is_json(text) {
        return json::read(text, "pack", &PACK);
    }
    if text.contains('=') || text.trim().contains('\n') {
        let tree = TreeSize::of(text);
        VALUES.check(tree.values, "the pack")?;
        let text = text.replace("\r\n", "\n");
        if tree.bytes > LARGEST_TREE {
            return read_large_toml(&text);
        }
        need_room(tree.bytes, "the pack")?;
        return read_toml(&text);
    }
    bundled::definition(text.trim())
}

/// It goes through JSON, since a second reader of all the pack's types would add a twelfth to the library.
pub(super) fn read_toml(text: &str) -> Result<PackDefinition> {
    let as_json = json::write(&large_toml::parse(text, 1)?);
    let mut reader = serde_json::Deserializer::from_str(&as_json);
    reader.disable_recursion_limit();
    deeply(|| serde_path_to_error::deserialize(&mut reader))
        .map_err(|error| without_place_in_json(json::placed("pack", &error)))
}

fn read_large_toml(text: &str) -> Result<PackDefinition> {
    json::read(&large_toml::to_json(text)?, "pack", &OPTIONS).map_err(without_place_in_json)
}

fn without_place_in_json(mut error: Error) -> Error {
    const PLACE: &str = " at line 1 column ";
    if let Some(start) = error.message.rfind(PLACE) {
        let rest = error.message.split_off(start);
        error.message += rest[PLACE.len()..].trim_start_matches(|next: char| next.is_ascii_digit());
    }
    error
}

/// Adds what the parser's message lacks. It has the line already for JSON, and for TOML's syntax.
fn with_place(mut error: Error, text: &str) -> Error {
    let mut line = None;
    let mut check = None;
    if let Some(path) = error.key() {
        check = places::check_at(text, path);
        if !is_json(text) {
            line = places::line_at(text, path);
        }
    } else if let Some((_, number)) = error.message.rsplit_once(" on line ") {
        check = number.parse().ok().and_then(|line| places::check_on_line(text, line));
    }
    match (check, line) {
        (Some(id), Some(line)) => error.message += &format!(" (in check {id:?}, on line {line})"),
        (Some(id), None) => error.message += &format!(" (in check {id:?})"),
        (None, Some(line)) => error.message += &format!(" (on line {line})"),
        (None, None) => {}
    }
    error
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
