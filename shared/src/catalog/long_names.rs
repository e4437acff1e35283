//! Postgres keeps the first 63 bytes of a name, and SQLite all of it. So the same DDL can give two names.

use super::model::key_part;
use crate::base::Dialect;
use crate::sql::{POSTGRES_NAME_BYTES, shortened, words};

/// What Postgres keeps of a name.
pub fn cut(name: &str) -> String {
    shortened(Dialect::Postgres, name.into())
}

/// The same for each part of the key of a table, a view, a trigger or a type.
pub fn cut_key(key: &str) -> String {
    if key.len() <= POSTGRES_NAME_BYTES {
        return key.into();
    }
    let mut is_quoted = false;
    let parts = key.split(|c| {
        is_quoted ^= c == '"';
        c == '.' && !is_quoted
    });
    let cut_part = |part: &str| {
        if part.starts_with('"') { key_part(&cut(&words::unquote(part))) } else { cut(part) }
    };
    parts.map(cut_part).collect::<Vec<_>>().join(".")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_character_is_cut_in_two() {
        assert_eq!(cut(&"é".repeat(40)), "é".repeat(31));
    }

    #[test]
    fn each_part_of_a_key_is_cut_by_itself() {
        let long = "n".repeat(70);
        assert_eq!(cut_key(&format!("app.{long}")), format!("app.{}", &long[..63]));
        assert_eq!(cut_key(&format!(r#""a.{long}".t"#)), format!(r#""a.{}".t"#, &long[..61]));
        assert_eq!(cut_key(&format!(r#""{long}.a""#)), long[..63]);
    }
}
