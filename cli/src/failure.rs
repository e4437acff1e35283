//! Errors that come from outside the core.

use canary_core::{Error, Kind};

/// The database, or something else outside the process, is out of reach.
pub fn unreachable(message: impl Into<String>) -> Error {
    Error::new(Kind::Unreachable, message)
}

/// A library's error, followed by each of its causes that it doesn't already state.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    let mut next = error.source();
    while let Some(cause) = next {
        let cause_text = cause.to_string();
        if !text.contains(&cause_text) {
            text += &format!(": {cause_text}");
        }
        next = cause.source();
    }
    text
}
