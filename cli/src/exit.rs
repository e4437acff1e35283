//! Exit codes.

use canary_core::client::{NO_CHECKS, Status};
use canary_core::{Error, Kind};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Holds = 0,
    Usage = 2,
    Unobserved = 3,
    Violated = 4,
    Unsupported = 5,
}

impl Exit {
    /// By SQLSTATE, which is all that Postgres tells us of an error's kind.
    pub fn of(error: &Error) -> Self {
        let state = error.sqlstate();
        match (&state[..2], state) {
            _ if error.message.contains(NO_CHECKS) => Self::Unobserved,
            (_, "0A000") => Self::Unsupported,
            (_, "23514") if error.message.contains("canary check") => Self::Violated,
            (_, "42P01" | "42703" | "42501") => Self::Unobserved,
            ("22" | "23" | "42" | "54", _) | (_, "55000") => Self::Usage,
            _ => Self::Unobserved,
        }
    }

    pub fn violated_if(different: bool) -> Self {
        if different { Self::Violated } else { Self::Holds }
    }
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Pass | Status::Pending => Self::Holds,
            Status::Blind | Status::Error => Self::Unobserved,
            Status::Fail => Self::Violated,
        }
    }
}

pub fn unreachable(message: impl Into<String>) -> Error {
    Error::new(Kind::Unreachable, message)
}
