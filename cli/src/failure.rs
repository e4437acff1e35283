//! Errors that come from outside the core.

use std::io::{self, ErrorKind};

use canary_core::{Error, Kind};

/// The database, or something else outside the process, is out of reach.
pub fn unreachable(message: impl Into<String>) -> Error {
    Error::new(Kind::Unreachable, message)
}

/// A file that was wrongly named is bad usage. One that its disk fails to read or write is not.
pub fn of_file(error: &io::Error) -> Error {
    match error.kind() {
        ErrorKind::NotFound
        | ErrorKind::AlreadyExists
        | ErrorKind::PermissionDenied
        | ErrorKind::IsADirectory
        | ErrorKind::NotADirectory
        | ErrorKind::InvalidFilename
        | ErrorKind::InvalidInput => Error::input(error.to_string()),
        _ => unreachable(error.to_string()),
    }
}
