//! The portable type of each native one.

use crate::base::Dialect;
use crate::sql::sqlite_table::affinity;

#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    /// In lower case and one spelling.
    pub native: String,
    /// Without its length or precision, and for a domain that of the type under it.
    pub base: String,
    pub portable: String,
}

const SYNONYMS: [(&str, &str); 12] = [
    ("character varying", "varchar"),
    ("character", "char"),
    ("int", "integer"),
    ("int2", "smallint"),
    ("int4", "integer"),
    ("int8", "bigint"),
    ("bool", "boolean"),
    ("decimal", "numeric"),
    ("double", "double precision"),
    ("float8", "double precision"),
    ("timestamptz", "timestamp with time zone"),
    ("timestamp without time zone", "timestamp"),
];

fn portable(base: &str) -> Option<&'static str> {
    Some(match base {
        "smallint" | "integer" | "bigint" => "integer",
        "text" | "varchar" | "char" | "bpchar" => "text",
        "real" | "float" | "double precision" => "real",
        "numeric" => "numeric",
        "boolean" => "boolean",
        "blob" | "bytea" => "blob",
        "datetime" | "timestamp" | "timestamp with time zone" => "timestamp",
        "date" => "date",
        "time" | "time without time zone" | "time with time zone" => "time",
        "json" | "jsonb" => "json",
        "uuid" => "uuid",
        "" | "any" => "any",
        _ => return None,
    })
}

impl Type {
    /// On Postgres `text` is in the case that the server prints.
    pub fn named(dialect: Dialect, text: &str) -> Self {
        let text = dialect.pick(text.to_ascii_lowercase(), text.into());
        let (text, array) = text.strip_suffix("[]").map_or((&*text, ""), |element| (element, "[]"));
        let (name, bounds) =
            match text.split_once('(').and_then(|(head, rest)| Some((head, rest.split_once(')')?))) {
                Some((head, (bounds, tail))) => {
                    (format!("{head} {tail}"), format!("({})", bounds.replace(' ', "")))
                }
                None => (text.into(), String::new()),
            };
        let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
        let name = SYNONYMS.iter().find(|(synonym, _)| *synonym == name).map_or(&*name, |(_, usual)| usual);
        let portable = portable(name).unwrap_or_else(|| dialect.pick(affinity(name, false), name));
        Self {
            native: format!("{name}{bounds}{array}"),
            base: format!("{name}{array}"),
            portable: format!("{portable}{array}"),
        }
    }

    /// SQLite casts to the name's affinity, so that a date or JSON comes out as a number.
    pub fn into_sqlite_cast(self) -> Self {
        let is_number = self.rank() == 0 && affinity(&self.base, false) == "numeric";
        if is_number { Self::named(Dialect::Sqlite, "numeric") } else { self }
    }

    pub fn element(&self) -> Option<Self> {
        self.native.strip_suffix("[]").map(|element| Self::named(Dialect::Postgres, element))
    }

    /// A cast to it can cut or round.
    pub fn is_bounded(&self) -> bool {
        self.native.contains('(')
    }

    pub fn is_text(&self) -> bool {
        portable(&self.base) == Some("text")
    }

    /// Numbers are promoted to a higher rank; other types have none.
    pub fn rank(&self) -> u8 {
        ["integer", "numeric", "real"]
            .iter()
            .position(|family| *family == self.portable)
            .map_or(0, |index| index as u8 + 1)
    }
}
