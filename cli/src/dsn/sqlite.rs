//! The spellings of a SQLite file: a path, SQLite's own `file:` URI, and SQLAlchemy's URL.

use std::path::{Component, Path, PathBuf};

use canary_core::{Error, Result};

use super::{Access, Dsn, decoded};

/// `rest` follows `sqlite:`.
pub fn from_url(rest: &str) -> Result<Dsn> {
    let rest = rest.strip_prefix("///").or(rest.strip_prefix("//")).unwrap_or(rest);
    if let Some(uri) = rest.strip_prefix("file:") {
        return from_uri(uri);
    }
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let access = access(query)?;
    // SQLAlchemy decodes a path from version 2.1, and not before.
    if Path::new(path).exists() { from_path(path, access) } else { from_path(&decoded(path)?, access) }
}

/// `rest` follows `file:`.
pub fn from_uri(rest: &str) -> Result<Dsn> {
    let rest = rest.strip_prefix("//localhost").or(rest.strip_prefix("//")).unwrap_or(rest);
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let access = access(query)?;
    from_path(&decoded(path)?, access)
}

pub fn from_path(path: &str, access: Access) -> Result<Dsn> {
    if path.is_empty() || path == ":memory:" {
        return Err(in_memory());
    }
    let path = std::path::absolute(path).map_err(|error| Error::input(error.to_string()))?;
    Ok(Dsn::Sqlite { path: without_detours(&path).unwrap_or(path), access })
}

fn access(query: &str) -> Result<Access> {
    let has = |wanted: &str| query.split('&').any(|setting| setting == wanted);
    if has("mode=memory") || has("vfs=memdb") {
        Err(in_memory())
    } else if has("immutable=1") {
        Ok(Access::Immutable)
    } else if has("mode=ro") {
        Ok(Access::ReadOnly)
    } else {
        Ok(Access::ReadWrite)
    }
}

fn in_memory() -> Error {
    Error::input("it is empty or names a database in memory, where there is nothing to observe")
}

/// Resolves a path that has `..` in it, so that one file has one name in the state file, also while
/// it is missing. Any other path stays, so that a link that is moved is followed anew.
fn without_detours(path: &Path) -> Option<PathBuf> {
    if !path.components().any(|part| part == Component::ParentDir) {
        return None;
    }
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}
