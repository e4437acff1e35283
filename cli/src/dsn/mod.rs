//! Which database is meant. No error here quotes what it was given, which may hold a password.

mod libpq_syntax;
mod names;
mod pgpass;
pub mod postgres;
mod sqlite;

use std::path::{Path, PathBuf};

use canary_core::{Dialect, Error, Kind, Result};
use percent_encoding::percent_decode_str;
use postgres::Settings;

use crate::secrets;

pub enum Dsn {
    Sqlite { path: PathBuf, access: Access },
    Postgres(Settings),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    ReadWrite,
    ReadOnly,
    /// Without locks or a `-shm` file, as a snapshot on a read-only disk needs.
    Immutable,
}

fn decoded(text: &str) -> Result<String> {
    match percent_decode_str(text).decode_utf8() {
        Ok(text) if !text.contains('\0') => Ok(text.into()),
        _ => Err(Error::input("the URL has a %-escape that is not UTF-8 text")),
    }
}

fn is_word(word: &str, marks: &str) -> bool {
    !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

/// The scheme in lower case, and what follows its colon. A text that is no URL has an empty scheme.
fn split_scheme(text: &str) -> (String, &str) {
    match text.split_once(':') {
        Some((scheme, rest)) if is_word(scheme, "+_-") => {
            // SQLAlchemy names its driver after a plus.
            let (engine, _driver) = scheme.split_once('+').unwrap_or((scheme, ""));
            (engine.to_ascii_lowercase(), rest)
        }
        _ => (String::new(), text),
    }
}

impl Dsn {
    /// `--db`, or else `DATABASE_URL`. An empty one is an error, and never a reason to try the other.
    pub fn chosen(argument: Option<&str>) -> Result<Self> {
        match (argument, std::env::var("DATABASE_URL")) {
            (Some(text), _) => Self::parse(text).map_err(|error| error.at("--db")),
            (None, Ok(text)) => Self::parse(&text).map_err(|error| error.at("DATABASE_URL")),
            (None, Err(_)) => {
                Err(Error::input("no database is named").hint("Give --db, or set DATABASE_URL."))
            }
        }
    }

    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let (scheme, rest) = split_scheme(text);
        let is_other_url = !scheme.is_empty() && (rest.contains("://") || rest.starts_with("//"));
        let has_keywords = text.split_once('=').is_some_and(|(name, _)| is_word(name.trim_end(), "_"));
        match scheme.as_str() {
            "postgres" | "postgresql" => Settings::new(libpq_syntax::read_url(rest)?).map(Self::Postgres),
            "sqlite" | "sqlite3" => sqlite::from_url(rest),
            "file" => sqlite::from_uri(rest),
            _ if Path::new(text).is_file() => sqlite::from_path(text, Access::ReadWrite),
            _ if is_other_url => Err(Error::new(
                Kind::Unsupported,
                format!("canary supports SQLite and Postgres, not {scheme}"),
            )),
            _ if has_keywords => Settings::new(libpq_syntax::read_keywords(text)?).map(Self::Postgres),
            _ => sqlite::from_path(text, Access::ReadWrite),
        }
    }

    pub fn dialect(&self) -> Dialect {
        match self {
            Self::Sqlite { .. } => Dialect::Sqlite,
            Self::Postgres(_) => Dialect::Postgres,
        }
    }

    /// For people, and as the database's key in the state file.
    pub fn name(&self) -> String {
        match self {
            Self::Sqlite { path, .. } if path.exists() => path.to_string_lossy().into(),
            Self::Sqlite { path, .. } => secrets::masked(&path.to_string_lossy()).into(),
            Self::Postgres(settings) => settings.name(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_sqlite_file_gives_its_path_and_access() {
        let cases = [
            (" /no/app.db ", Access::ReadWrite),
            ("sqlite:////no/app.db", Access::ReadWrite),
            ("SQLite+pysqlite:////no/app%2Edb?timeout=5", Access::ReadWrite),
            ("sqlite:///file:/no/app.db?mode=ro&uri=true", Access::ReadOnly),
            ("file://localhost/no/app.db?mode=ro&immutable=1", Access::Immutable),
        ];
        for (text, expected) in cases {
            let Ok(Dsn::Sqlite { path, access }) = Dsn::parse(text) else { panic!("{text} is no file") };
            assert_eq!(path, Path::new("/no/app.db"), "{text}");
            assert_eq!(access, expected, "{text}");
        }
    }

    #[test]
    fn a_database_in_memory_is_refused() {
        for text in ["", ":memory:", "sqlite://", "file:a?mode=memory", "file:/a?vfs=memdb"] {
            let error = Dsn::parse(text).err().expect(text);
            assert!(error.message.ends_with("nothing to observe"), "{text}");
        }
    }

    #[test]
    fn a_url_or_a_keyword_string_means_postgres() {
        for text in ["postgresql+psycopg2://app@db:6000/shop", "host = db port=6000 dbname=shop user=app"] {
            assert_eq!(Dsn::parse(text).unwrap().name(), "shop on db:6000 as app");
        }
    }

    #[test]
    fn another_engine_is_unsupported_and_its_password_is_not_shown() {
        let error = Dsn::parse("mysql+pymysql://app:hush@db/shop").err().unwrap();
        assert_eq!(error.kind, Kind::Unsupported);
        assert_eq!(error.message, "canary supports SQLite and Postgres, not mysql");
    }
}
