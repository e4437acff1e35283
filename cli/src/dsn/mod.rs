//! Which database is meant. No error here quotes what it was given, which may hold a password.

mod pgpass;
pub mod postgres;

use std::path::{Path, PathBuf};

use canary_core::{Dialect, Error, Kind, Result};
use percent_encoding::percent_decode_str;

pub enum Dsn {
    Sqlite { path: PathBuf, access: Access },
    Postgres(postgres::Settings),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    ReadWrite,
    ReadOnly,
    /// Without locks or a `-shm` file, as a snapshot on a read-only disk needs.
    Immutable,
}

fn decoded(text: &str) -> Result<String> {
    let text = percent_decode_str(text).decode_utf8().ok().filter(|text| !text.contains('\0'));
    text.map(String::from).ok_or_else(|| Error::input("the URL has a %-escape that is not UTF-8 text"))
}

impl Dsn {
    /// `--db`, or else `DATABASE_URL`. An empty one is an error, and never a reason to try the other.
    pub fn chosen(given: Option<&str>) -> Result<Self> {
        match (given, std::env::var("DATABASE_URL")) {
            (Some(text), _) => Self::parse(text).map_err(|error| error.at("--db")),
            (None, Ok(text)) => Self::parse(&text).map_err(|error| error.at("DATABASE_URL")),
            (None, Err(_)) => {
                Err(Error::input("no database is named").hint("Give --db, or set DATABASE_URL."))
            }
        }
    }

    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let is_word = |word: &str, more: &str| {
            !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || more.contains(c))
        };
        let url = text.split_once(':').filter(|(scheme, _)| is_word(scheme, "+_-"));
        // SQLAlchemy names its driver after a plus.
        let scheme = url.map(|(scheme, _)| scheme.split('+').next().unwrap_or(scheme).to_ascii_lowercase());
        match (scheme.as_deref(), url.map_or(text, |(_, rest)| rest)) {
            (Some("postgres" | "postgresql"), rest) => postgres::from_url(rest).map(Self::Postgres),
            (Some("sqlite" | "sqlite3"), rest) => {
                let rest = rest.strip_prefix("///").or(rest.strip_prefix("//")).unwrap_or(rest);
                rest.strip_prefix("file:").map_or_else(|| sqlite_url(rest), sqlite_uri)
            }
            (Some("file"), rest) => sqlite_uri(rest),
            _ if Path::new(text).is_file() => sqlite_file(text, Access::ReadWrite),
            (Some(scheme), rest) if rest.contains("://") || rest.starts_with("//") => Err(Error::new(
                Kind::Unsupported,
                format!("canary supports SQLite and Postgres, not {scheme}"),
            )),
            _ if text.split_once('=').is_some_and(|(key, _)| is_word(key.trim_end(), "_")) => {
                postgres::from_keywords(text).map(Self::Postgres)
            }
            _ => sqlite_file(text, Access::ReadWrite),
        }
    }

    pub fn dialect(&self) -> Dialect {
        if matches!(self, Self::Sqlite { .. }) { Dialect::Sqlite } else { Dialect::Postgres }
    }

    /// For people, and as the database's key in the state file.
    pub fn name(&self) -> String {
        match self {
            Self::Sqlite { path, .. } if path.exists() => path.to_string_lossy().into(),
            Self::Sqlite { path, .. } => crate::secrets::masked(&path.to_string_lossy()).into(),
            Self::Postgres(settings) => settings.name(),
        }
    }
}

fn sqlite_uri(uri: &str) -> Result<Dsn> {
    let uri = uri.strip_prefix("//localhost").or(uri.strip_prefix("//")).unwrap_or(uri);
    let (path, access) = without_query(uri)?;
    sqlite_file(&decoded(path)?, access)
}

/// SQLAlchemy decodes a path from version 2.1, and not before.
fn sqlite_url(url: &str) -> Result<Dsn> {
    let (path, access) = without_query(url)?;
    sqlite_file(&if Path::new(path).exists() { path.into() } else { decoded(path)? }, access)
}

fn without_query(url: &str) -> Result<(&str, Access)> {
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let has = |settings: &[&str]| query.split('&').any(|setting| settings.contains(&setting));
    if has(&["mode=memory", "vfs=memdb"]) {
        return Err(in_memory());
    }
    let access = [("immutable=1", Access::Immutable), ("mode=ro", Access::ReadOnly)];
    Ok((
        path,
        access
            .into_iter()
            .find(|(setting, _)| has(&[setting]))
            .map_or(Access::ReadWrite, |(_, access)| access),
    ))
}

fn in_memory() -> Error {
    Error::input("it is empty or names a database in memory, where there is nothing to observe")
}

fn sqlite_file(path: &str, access: Access) -> Result<Dsn> {
    if path.is_empty() || path == ":memory:" {
        return Err(in_memory());
    }
    let path = std::path::absolute(path).map_err(|error| Error::input(error.to_string()))?;
    // One file has one name in the state file, also while it is missing. A link that is moved is followed anew.
    let is_roundabout = path.components().any(|part| part == std::path::Component::ParentDir);
    let direct = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    Ok(Dsn::Sqlite { path: is_roundabout.then(direct).flatten().unwrap_or(path), access })
}
