//! The one place where a name or a text becomes SQL.

use crate::base::{Dialect, Value};

/// Quotes an identifier. SQLite reads a double-quoted name that matches no column as a string, which
/// would hide a missing column, so it gets backticks.
pub fn quote(dialect: Dialect, name: &str) -> String {
    enclose(dialect.pick('`', '"'), name)
}

/// Quotes an identifier in the way that both engines read, for a text that is meant for either.
pub fn quote_portably(name: &str) -> String {
    enclose('"', name)
}

/// Quoted identifiers with commas between them.
pub fn quote_all(dialect: Dialect, names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoted: Vec<_> = names.into_iter().map(|name| quote(dialect, name.as_ref())).collect();
    quoted.join(", ")
}

/// Quotes a string. On Postgres it reads the same whatever `standard_conforming_strings` says.
pub fn literal(dialect: Dialect, text: &str) -> String {
    let quoted = enclose('\'', text);
    if dialect == Dialect::Postgres && text.contains('\\') {
        format!("E{}", quoted.replace('\\', "\\\\"))
    } else {
        quoted
    }
}

/// Conditions joined by `AND` or `OR`, in parentheses. SQLite refuses an expression that is more
/// than 1,000 levels deep, as a long chain is, so many are joined in groups.
pub fn join_conditions(conditions: &[String], operator: &str) -> String {
    const LONGEST_CHAIN: usize = 32;
    if conditions.len() <= LONGEST_CHAIN {
        return format!("({})", conditions.join(&format!(" {operator} ")));
    }
    let groups: Vec<_> =
        conditions.chunks(LONGEST_CHAIN).map(|group| join_conditions(group, operator)).collect();
    join_conditions(&groups, operator)
}

/// The text of a Postgres array of these values, to be bound as a parameter.
pub fn array_text<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    let element = |value: &Value| match value.text() {
        Some(text) => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
        None => "NULL".into(),
    };
    let elements: Vec<_> = values.into_iter().map(element).collect();
    format!("{{{}}}", elements.join(","))
}

/// Between two marks, with each mark inside it doubled.
fn enclose(mark: char, text: &str) -> String {
    let mut quoted = String::with_capacity(text.len() + 2);
    quoted.push(mark);
    for character in text.chars() {
        if character == mark {
            quoted.push(mark);
        }
        quoted.push(character);
    }
    quoted.push(mark);
    quoted
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::lexer;

    const AWKWARD: [&str; 6] = ["a", "a b", "'; --", "\"\"`", "]/*", "é$$"];

    #[test]
    fn a_quoted_name_or_string_is_one_token_that_reads_back() {
        for dialect in [Dialect::Sqlite, Dialect::Postgres] {
            for text in AWKWARD {
                for quoted in [quote(dialect, text), quote_portably(text), literal(dialect, text)] {
                    let tokens = lexer::tokens(dialect, &quoted).unwrap();
                    assert_eq!(tokens.len(), 1, "{quoted}");
                    assert_eq!(tokens[0].unquoted(), text);
                }
            }
        }
    }

    #[test]
    fn a_backslash_is_escaped_only_on_postgres() {
        assert_eq!(literal(Dialect::Sqlite, r"a\'"), r"'a\'''");
        assert_eq!(literal(Dialect::Postgres, r"a\'"), r"E'a\\'''");
    }

    #[test]
    fn an_array_tells_null_from_its_spelling() {
        let values = [Value::Null, "NULL".into(), r#"a"\,"#.into()];
        assert_eq!(array_text(&values), r#"{NULL,"NULL","a\"\\,"}"#);
    }
}
