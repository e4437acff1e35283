//! Reading and spelling the names of tables and columns.

use crate::base::Dialect;
use crate::catalog::model::Table;
use crate::sql::quote;

/// Unless it is plainly a state, a column with one of these in it keeps its values out of a pack.
const PRIVATE: &str =
    "pass pwd pin secret token key hash salt cred auth otp seed bearer code mail name login user by phone id";

/// A name that reads the same on both engines. A rule quotes keywords by itself.
pub fn spelled(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
    if is_plain && name.starts_with(|c: char| !c.is_ascii_digit()) {
        name.into()
    } else {
        quote(Dialect::Postgres, name)
    }
}

/// The schema, if it isn't the default one, and the name, from a table's key.
pub fn parts(key: &str) -> Vec<String> {
    let mut quoted = false;
    let parts = key.split(|c| {
        quoted ^= c == '"';
        c == '.' && !quoted
    });
    let unquoted = |part: &str| Some(part.strip_prefix('"')?.strip_suffix('"')?.replace("\"\"", "\""));
    parts.map(|part| unquoted(part).unwrap_or(part.into())).collect()
}

pub fn written(table: &Table, spell: impl Fn(&str) -> String) -> String {
    parts(table.name()).iter().map(|part| spell(part)).collect::<Vec<_>>().join(".")
}

/// `order_id` and `OrderId` are both `order`, `id`.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in name.chars() {
        spaced.extend((c.is_uppercase() && spaced.ends_with(char::is_lowercase)).then_some(' '));
        spaced.push(c);
    }
    spaced.split([' ', '_', '-']).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// SQLite's catalog has lost the case that parts the words of `apiKey`.
pub fn is_private(word: &str) -> bool {
    PRIVATE.split(' ').any(|own| word.ends_with(own) || (own.len() > 3 && word.contains(own)))
}

pub fn is_single(items: Vec<&str>, name: &str) -> bool {
    matches!(items[..], [only] if only.trim_matches('"').eq_ignore_ascii_case(name))
}
