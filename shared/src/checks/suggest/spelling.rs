//! How names and values are written in a starter pack, so that whatever they hold stays text.

use crate::base::{Dialect, json};
use crate::sql::write::quote_portably;
use crate::sql::{Relation, grammar};

/// A TOML string. JSON's escapes are TOML's too, but JSON leaves some control characters bare.
pub fn string(text: &str) -> String {
    let mut toml = String::new();
    for character in json::write(&text).chars() {
        if is_unprintable(character) {
            toml += &format!("\\u{:04x}", u32::from(character));
        } else {
            toml.push(character);
        }
    }
    toml
}

/// A TOML string for a query, on several lines if nothing in it needs an escape.
pub fn query(lines: &[String]) -> String {
    let is_plain = lines.iter().all(|line| !line.contains("'''") && !line.contains(is_unprintable));
    if is_plain { format!("'''\n{}\n'''", lines.join("\n")) } else { string(&lines.join(" ")) }
}

pub fn list(items: &[String]) -> String {
    format!("[{}]", items.join(", "))
}

/// A line break in a name must not end the comment.
pub fn comment(text: &str) -> String {
    format!("# {}\n", text.replace(is_unprintable, " "))
}

/// Some editors break a line at Unicode's own separators.
fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}')
}

/// A name that reads the same in the SQL of both engines.
pub fn name(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
        && name.starts_with(|c: char| !c.is_ascii_digit())
        && [Dialect::Sqlite, Dialect::Postgres].iter().all(|dialect| grammar::can_be_a_name(*dialect, name));
    if is_plain { name.into() } else { quote_portably(name) }
}

/// For a field of a rule, which quotes keywords by itself.
pub fn name_in_rule(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    if is_plain && !name.is_empty() { name.into() } else { self::name(name) }
}

pub fn table(table: &Relation, spell: fn(&str) -> String) -> String {
    match &table.schema {
        Some(schema) => format!("{}.{}", spell(schema), spell(&table.name)),
        None => spell(&table.name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_has_no_bare_control_character() {
        assert_eq!(string("a\n\"\u{7f}é"), r#""a\n\"\u007fé""#);
    }

    #[test]
    fn a_query_that_could_end_its_string_is_escaped() {
        assert_eq!(query(&["SELECT 1".into(), "FROM t".into()]), "'''\nSELECT 1\nFROM t\n'''");
        assert_eq!(query(&["SELECT 1".into(), "FROM \"'''\"".into()]), r#""SELECT 1 FROM \"'''\"""#);
    }

    #[test]
    fn only_a_name_that_both_engines_read_alike_stays_bare() {
        assert_eq!(name("order_2"), "order_2");
        assert_eq!(name("Order"), r#""Order""#);
        assert_eq!(name("2nd"), r#""2nd""#);
        assert_eq!(name("order"), r#""order""#);
        assert_eq!(name_in_rule("order"), "order");
    }
}
