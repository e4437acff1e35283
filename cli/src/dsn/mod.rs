//! Which database is meant. No error here quotes what it was given, which may hold a password.

mod sqlite;

use std::path::Path;

use canary_core::{Dialect, Error, Kind, Result};
use canary_pg_client::Settings;
use percent_encoding::percent_decode_str;
pub use sqlite::SqliteFile;

#[derive(Clone)]
pub enum Dsn {
    Sqlite(SqliteFile),
    Postgres(Settings),
}

pub struct Label {
    pub name: &'static str,
    pub value: String,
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
            "postgres" | "postgresql" => {
                let has_driver = text[..text.len() - rest.len()].contains('+');
                Settings::from_url(rest, has_driver).map(Self::postgres)
            }
            "sqlite" | "sqlite3" => SqliteFile::from_url(rest).map(Self::Sqlite),
            "file" => SqliteFile::from_uri(rest).map(Self::Sqlite),
            _ if Path::new(text).is_file() => SqliteFile::from_path(text).map(Self::Sqlite),
            _ if is_other_url => Err(Error::new(
                Kind::Unsupported,
                format!("canary supports SQLite and Postgres, not {scheme}"),
            )),
            _ if has_keywords => Settings::from_keywords(text).map(Self::postgres),
            _ => SqliteFile::from_path(text).map(Self::Sqlite),
        }
    }

    fn postgres(settings: Settings) -> Self {
        settings.secrets().for_each(crate::secrets::keep);
        Self::Postgres(settings)
    }

    pub fn dialect(&self) -> Dialect {
        match self {
            Self::Sqlite(_) => Dialect::Sqlite,
            Self::Postgres(_) => Dialect::Postgres,
        }
    }

    /// For people, and as the database's key in the state file.
    pub fn name(&self) -> String {
        match self {
            Self::Sqlite(file) => file.name(),
            Self::Postgres(settings) => settings.name(),
        }
    }

    /// What tells this database's results from any other's, whether or not it can be reached.
    /// On Postgres each role has checks of its own.
    pub fn labels(&self) -> Vec<Label> {
        match self {
            Self::Sqlite(file) => vec![Label { name: "database", value: file.name() }],
            Self::Postgres(settings) => {
                let address = settings.address();
                vec![
                    Label { name: "database", value: address.database.into() },
                    Label { name: "server", value: format!("{}:{}", address.host, address.port) },
                    Label { name: "role", value: address.user.into() },
                ]
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_sqlite_file_gives_its_path_and_parameters() {
        let cases = [
            (" /no/app.db ", "?mode=rw"),
            ("sqlite:////no/app.db", "?mode=rw"),
            ("SQLite+pysqlite:////no/app%2Edb?timeout=5", "?timeout=5&mode=rw"),
            ("sqlite:///file:/no/app.db?mode=ro&uri=true", "?mode=ro&uri=true"),
            ("file://localhost/no/app.db?mode=ro&immutable=1", "?mode=ro&immutable=1"),
        ];
        for (text, query) in cases {
            let Ok(Dsn::Sqlite(file)) = Dsn::parse(text) else { panic!("{text} is no file") };
            assert_eq!(file.path, Path::new("/no/app.db"), "{text}");
            assert!(file.uri.ends_with(query), "{text} gave {}", file.uri);
        }
    }

    #[test]
    fn a_database_in_memory_is_refused() {
        for text in
            ["", ":memory:", "sqlite://", "file:a?mode=memory", "file:/a?vfs=memdb", "file:a?mode=%6demory#"]
        {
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
