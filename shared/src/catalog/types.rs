//! The portable type of each native one.

use crate::base::Dialect;
use crate::sql::{Affinity, words};

#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    /// In lower case and one spelling.
    pub native: String,
    /// Without its length or precision, and for a domain that of the type under it.
    pub base: String,
    pub portable: Portable,
}

/// What a type is compared as across engines.
#[derive(Clone, Debug, PartialEq)]
pub enum Portable {
    Integer,
    Numeric,
    Real,
    Text,
    Boolean,
    Blob,
    Timestamp,
    Date,
    Time,
    Json,
    Uuid,
    Any,
    /// An array, or a type that only Postgres has.
    Other(String),
}

/// In arithmetic, a number is promoted to the higher rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Integer,
    Numeric,
    Real,
}

impl Portable {
    fn known(base: &str) -> Option<Self> {
        Some(match base {
            "smallint" | "integer" | "bigint" => Self::Integer,
            "text" | "varchar" | "char" | "bpchar" => Self::Text,
            "real" | "float" | "double precision" => Self::Real,
            "numeric" => Self::Numeric,
            "boolean" => Self::Boolean,
            "blob" | "bytea" => Self::Blob,
            "datetime" | "timestamp" | "timestamp with time zone" => Self::Timestamp,
            "date" => Self::Date,
            "time" | "time without time zone" | "time with time zone" => Self::Time,
            "json" | "jsonb" => Self::Json,
            "uuid" => Self::Uuid,
            "" | "any" => Self::Any,
            _ => return None,
        })
    }

    /// A name that isn't known has its affinity on SQLite, and is itself on Postgres.
    fn of(dialect: Dialect, base: &str) -> Self {
        Self::known(base).unwrap_or_else(|| match dialect {
            Dialect::Postgres => Self::Other(base.into()),
            Dialect::Sqlite => match Affinity::of(base, false) {
                Affinity::Integer => Self::Integer,
                Affinity::Text => Self::Text,
                Affinity::Blob => Self::Blob,
                Affinity::Real => Self::Real,
                Affinity::Numeric => Self::Numeric,
            },
        })
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Integer => "integer",
            Self::Numeric => "numeric",
            Self::Real => "real",
            Self::Text => "text",
            Self::Boolean => "boolean",
            Self::Blob => "blob",
            Self::Timestamp => "timestamp",
            Self::Date => "date",
            Self::Time => "time",
            Self::Json => "json",
            Self::Uuid => "uuid",
            Self::Any => "any",
            Self::Other(name) => name,
        }
    }
}

fn usual_spelling(name: &str) -> &str {
    match name {
        "character varying" => "varchar",
        "character" => "char",
        "int" | "int4" => "integer",
        "int2" => "smallint",
        "int8" => "bigint",
        "bool" => "boolean",
        "decimal" => "numeric",
        "double" | "float8" => "double precision",
        "timestamptz" => "timestamp with time zone",
        "timestamp without time zone" => "timestamp",
        other => other,
    }
}

/// A type's name around its length or precision, as in `timestamp (3) with time zone`.
struct Parts<'a> {
    before: &'a str,
    bounds: Option<&'a str>,
    after: &'a str,
}

impl<'a> Parts<'a> {
    fn of(text: &'a str) -> Self {
        if let Some((before, rest)) = text.split_once('(')
            && let Some((bounds, after)) = rest.split_once(')')
        {
            return Self { before, bounds: Some(bounds), after };
        }
        Self { before: text, bounds: None, after: "" }
    }
}

impl Type {
    /// On Postgres `text` is in the case that the server prints.
    pub fn named(dialect: Dialect, text: &str) -> Self {
        let text = match dialect {
            Dialect::Sqlite => &text.to_ascii_lowercase(),
            Dialect::Postgres => text,
        };
        let element = text.strip_suffix("[]");
        let parts = Parts::of(element.unwrap_or(text));
        let words: Vec<_> = parts.before.split_whitespace().chain(parts.after.split_whitespace()).collect();
        let base = usual_spelling(&words.join(" ")).to_owned();
        let native = match parts.bounds {
            Some(bounds) => format!("{base}({})", bounds.replace(' ', "")),
            None => base.clone(),
        };
        let kind = Self { native, portable: Portable::of(dialect, &base), base };
        if element.is_some() { kind.into_array() } else { kind }
    }

    /// A Postgres type in any spelling that DDL allows. Unlike [`Self::named`], this is no part of a stored form.
    pub fn spelled(text: &str, default_schema: &str) -> Self {
        // Only its quotes tell it from `char`.
        let words = match words::normalized(Dialect::Postgres, text) {
            Ok(words) if !text.starts_with("\"char\"") => words,
            _ => return Self::named(Dialect::Postgres, text),
        };
        let unqualified = |schema| words.strip_prefix(&format!("{schema} . "));
        let words =
            unqualified(default_schema).or(unqualified("pg_catalog")).unwrap_or(&words).replace(" . ", ".");
        // Postgres keeps neither the size of an array nor the number of its dimensions.
        let mut element = words.replace(" array", "");
        while let Some((before, rest)) = element.split_once(" [")
            && let Some((_, after)) = rest.split_once(']')
        {
            element = format!("{before}{after}");
        }

        let kind = Self::named(Dialect::Postgres, &element);
        let bounds = &kind.native[kind.base.len()..];
        let size = bounds.trim_matches(['(', ')']).parse::<u32>().ok();
        let usual = match (kind.base.as_str(), size) {
            ("float4", _) | ("float", Some(..=24)) => "real".into(),
            ("float", _) => "double precision".into(),
            ("numeric" | "dec", Some(digits)) => format!("numeric({digits},0)"),
            ("dec", None) => format!("numeric{bounds}"),
            ("time without time zone", _) => format!("time{bounds}"),
            ("timetz", _) => format!("time with time zone{bounds}"),
            ("varbit", _) => format!("bit varying{bounds}"),
            ("char varying", _) => format!("varchar{bounds}"),
            ("bpchar", Some(_)) => format!("char{bounds}"),
            _ => kind.native.clone(),
        };
        let kind = Self::named(Dialect::Postgres, &usual);
        if element == words { kind } else { kind.into_array() }
    }

    /// What a CAST to this name gives. SQLite casts to the name's affinity, so that a date or JSON
    /// comes out as a number.
    pub fn cast_to(dialect: Dialect, text: &str) -> Self {
        let kind = Self::named(dialect, text);
        let becomes_a_number = dialect == Dialect::Sqlite
            && kind.rank().is_none()
            && Affinity::of(&kind.base, false) == Affinity::Numeric;
        if becomes_a_number { Self::named(dialect, "numeric") } else { kind }
    }

    fn into_array(self) -> Self {
        let portable = Portable::Other(format!("{}[]", self.portable.name()));
        Self { native: self.native + "[]", base: self.base + "[]", portable }
    }

    pub fn element(&self) -> Option<Self> {
        self.native.strip_suffix("[]").map(|element| Self::named(Dialect::Postgres, element))
    }

    /// A cast to it can cut or round.
    pub fn is_bounded(&self) -> bool {
        self.native.contains('(')
    }

    /// It is text by its own name, and not just compared as text, as an enum is.
    pub fn is_text(&self) -> bool {
        Portable::known(&self.base) == Some(Portable::Text)
    }

    /// `None` unless it is a number.
    pub fn rank(&self) -> Option<Rank> {
        match self.portable {
            Portable::Integer => Some(Rank::Integer),
            Portable::Numeric => Some(Rank::Numeric),
            Portable::Real => Some(Rank::Real),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_has_one_spelling() {
        let kind = Type::named(Dialect::Postgres, "character  varying (1, 2)[]");
        assert_eq!(kind.native, "varchar(1,2)[]");
        assert_eq!(kind.base, "varchar[]");
        assert_eq!(kind.portable.name(), "text[]");
        assert_eq!(Type::named(Dialect::Postgres, "timestamp(3) without time zone").native, "timestamp(3)");
    }

    #[test]
    fn a_type_can_be_spelled_as_in_ddl() {
        let native = |text| Type::spelled(text, "public").native;
        assert_eq!(native("TEXT [3] []"), "text[]");
        assert_eq!(native("VARCHAR [2](3)"), "varchar(3)[]");
        assert_eq!(native("public.mood ARRAY"), "mood[]");
        assert_eq!(native("TIMETZ (3)"), "time with time zone(3)");
        assert_eq!(native("float(24)"), "real");
        assert_eq!(native("DEC(5)"), "numeric(5,0)");
        assert_eq!(native(r#"app."Mood""#), r#"app."Mood""#);
    }

    #[test]
    fn an_unknown_name_has_its_affinity_only_on_sqlite() {
        assert_eq!(Type::named(Dialect::Sqlite, "POINT").portable, Portable::Integer);
        assert_eq!(Type::named(Dialect::Postgres, "point").portable, Portable::Other("point".into()));
    }

    #[test]
    fn sqlite_casts_a_date_to_a_number() {
        assert_eq!(Type::cast_to(Dialect::Sqlite, "date").native, "numeric");
        assert_eq!(Type::cast_to(Dialect::Postgres, "date").native, "date");
    }
}
