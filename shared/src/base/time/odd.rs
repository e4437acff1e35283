//! The kinds of value that are given as a time, and are no instant.

use crate::base::Value;

/// A set of those kinds. It is one byte, so that a parallel worker can hand it to its leader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OddTimes(pub u8);

impl OddTimes {
    pub const NONE: Self = Self(0);
    pub const UNREADABLE: Self = Self(1);
    pub const INFINITY: Self = Self(2);
    pub const MINUS_INFINITY: Self = Self(4);

    /// The kind of a value that is no instant. The infinities are as Postgres writes them.
    pub fn of(value: &Value) -> Self {
        let (Value::Text(text) | Value::Json(text)) = value else { return Self::UNREADABLE };
        match text.trim().trim_matches('"') {
            word if word.eq_ignore_ascii_case("infinity") => Self::INFINITY,
            word if word.eq_ignore_ascii_case("-infinity") => Self::MINUS_INFINITY,
            _ => Self::UNREADABLE,
        }
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn has(self, kind: Self) -> bool {
        self.0 & kind.0 != 0
    }

    pub fn has_infinite(self) -> bool {
        self.has(Self::INFINITY) || self.has(Self::MINUS_INFINITY)
    }
}
