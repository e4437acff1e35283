//! The spellings of a SQLite file: a path, SQLite's own `file:` URI, and SQLAlchemy's URL.
//!
//! A URI's parameters say how the file is locked, so leaving one out can corrupt it. They all go to
//! SQLite as written. They are read here only to name the file, and to see that none is created.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

use canary_core::{Error, Result};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::decoded;
use crate::secrets;

#[derive(Clone)]
pub struct SqliteFile {
    /// Absolute. Only SQLite may open it: closing any other descriptor would drop SQLite's locks.
    pub path: PathBuf,
    /// What SQLite is given. Its last `mode` never allows a new file.
    pub uri: String,
}

impl SqliteFile {
    /// A `file:` URI, or else a path, as in SQLite's ATTACH.
    pub fn from_uri_or_path(text: &str) -> Result<Self> {
        match text.strip_prefix("file:") {
            Some(rest) => Self::from_uri(rest),
            None => Self::from_path(text),
        }
    }

    pub fn from_path(path: &str) -> Result<Self> {
        Self::with_query(path, "")
    }

    /// `rest` follows `sqlite:`.
    pub fn from_url(rest: &str) -> Result<Self> {
        let rest = rest.strip_prefix("///").or(rest.strip_prefix("//")).unwrap_or(rest);
        if let Some(uri) = rest.strip_prefix("file:") {
            return Self::from_uri(uri);
        }
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let query = without_fragment(query);
        // SQLAlchemy decodes a path from version 2.1, and not before.
        if Path::new(path).exists() {
            Self::with_query(path, query)
        } else {
            Self::with_query(&decoded(path)?, query)
        }
    }

    /// `rest` follows `file:`.
    pub fn from_uri(rest: &str) -> Result<Self> {
        let rest = without_fragment(rest);
        let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
        let path = match location.strip_prefix("//localhost") {
            Some(path) if path.is_empty() || path.starts_with('/') => path,
            // SQLite knows no other host, so `file://app.db` can only mean a relative path.
            _ => location.strip_prefix("//").unwrap_or(location),
        };
        let authority = if path.starts_with('/') { "//" } else { "" };
        Ok(Self {
            path: absolute(Path::new(&unescaped(path)))?,
            uri: format!("file:{authority}{path}?{}", never_creating(query)?),
        })
    }

    fn with_query(path: &str, query: &str) -> Result<Self> {
        let path = absolute(Path::new(path))?;
        let escaped = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        let uri = format!("file:{escaped}?{}", never_creating(query)?);
        Ok(Self { path, uri })
    }

    /// The path, unless the part of it that doesn't exist looks like a mistyped DSN.
    pub fn name(&self) -> String {
        let existing = self.path.ancestors().find(|ancestor| ancestor.exists());
        let missing = existing.and_then(|existing| self.path.strip_prefix(existing).ok());
        if secrets::may_be_in(&missing.unwrap_or(&self.path).to_string_lossy()) {
            return secrets::MASK.into();
        }
        self.path.to_string_lossy().into()
    }
}

/// SQLite reads nothing after a `#`.
fn without_fragment(text: &str) -> &str {
    text.split_once('#').map_or(text, |(before, _)| before)
}

/// A path, a name or a value as SQLite reads it: `%00` ends it, and a `%` that is no escape stays.
fn unescaped(text: &str) -> OsString {
    OsString::from_vec(percent_decode_str(text).take_while(|byte| *byte != 0).collect())
}

/// Of several values for `mode` or `vfs`, SQLite takes the last.
fn last_value(query: &str, wanted: &str) -> Option<OsString> {
    let mut parameters = query.rsplit('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let (_, value) = parameters.find(|(name, _)| unescaped(name) == wanted)?;
    Some(unescaped(value))
}

/// The query, followed by `mode=rw` if it would let SQLite create the file.
fn never_creating(query: &str) -> Result<String> {
    if last_value(query, "vfs").is_some_and(|vfs| vfs == "memdb") {
        return Err(in_memory());
    }
    match last_value(query, "mode") {
        Some(mode) if mode == "memory" => Err(in_memory()),
        Some(mode) if mode != "rwc" => Ok(query.into()),
        _ if query.is_empty() => Ok("mode=rw".into()),
        _ => Ok(format!("{query}&mode=rw")),
    }
}

fn in_memory() -> Error {
    Error::input("it is empty or names a database in memory, where there is nothing to observe")
}

fn absolute(path: &Path) -> Result<PathBuf> {
    if path.as_os_str().is_empty() || path.as_os_str() == ":memory:" {
        return Err(in_memory());
    }
    let path = std::path::absolute(path).map_err(|error| Error::input(error.to_string()))?;
    Ok(without_detours(&path).unwrap_or(path))
}

/// Resolves a path that has `..` in it, so that one file has one name in the state file, also while
/// it is missing. Any other path stays, so that a link that is moved is followed anew.
fn without_detours(path: &Path) -> Option<PathBuf> {
    if !path.components().any(|part| part == Component::ParentDir) {
        return None;
    }
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_parameter_is_kept_and_only_creation_is_ruled_out() {
        let cases = [
            ("/no/a.db", "file:///no/a.db?mode=rw"),
            ("/no/a.db?vfs=unix-dotfile&new=%26#x", "file:///no/a.db?vfs=unix-dotfile&new=%26&mode=rw"),
            ("//localhost/no/a.db?mode=rwc", "file:///no/a.db?mode=rwc&mode=rw"),
            ("///no/a.db?mode=rwc&%6dode=r%6f", "file:///no/a.db?mode=rwc&%6dode=r%6f"),
            ("/no/a%2edb%00ignored?mode=ro", "file:///no/a%2edb%00ignored?mode=ro"),
        ];
        for (rest, uri) in cases {
            let file = SqliteFile::from_uri(rest).unwrap();
            assert_eq!(file.uri, uri);
            assert_eq!(file.path, Path::new("/no/a.db"), "{rest}");
        }
    }
}
