//! Exit codes.

use canary_core::api::results::Status;
use canary_core::{Error, Kind};
use rusqlite::ffi;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Holds = 0,
    Usage = 2,
    Unobserved = 3,
    Violated = 4,
    Unsupported = 5,
}

impl Exit {
    pub fn of(error: &Error) -> Self {
        match error.kind {
            Kind::NoChecks => Self::Unobserved,
            Kind::CheckNotPassed => Self::Violated,
            _ if is_fault_of_system(error) => Self::Unobserved,
            _ => Self::of_sqlstate(error.sqlstate()),
        }
    }

    /// Every error has a SQLSTATE, and for one of Postgres's own it says more than the kind.
    fn of_sqlstate(sqlstate: &str) -> Self {
        match (sqlstate.get(..2), sqlstate) {
            (_, "0A000") => Self::Unsupported,
            // A table or a column is missing, or may not be read.
            (_, "42P01" | "42703" | "42501") => Self::Unobserved,
            // Bad data, a broken constraint, bad SQL, a limit, or a probe that is needed.
            (Some("22" | "23" | "42" | "54"), _) | (_, "55000") => Self::Usage,
            _ => Self::Unobserved,
        }
    }

    pub fn violated_if(different: bool) -> Self {
        if different { Self::Violated } else { Self::Holds }
    }
}

/// The core has one kind for every failure of a SQLite statement, so only SQLite's code tells that
/// neither the statement nor its data was to blame.
fn is_fault_of_system(error: &Error) -> bool {
    matches!(
        error.sqlite_code() & 0xff,
        ffi::SQLITE_IOERR
            | ffi::SQLITE_FULL
            | ffi::SQLITE_CANTOPEN
            | ffi::SQLITE_NOMEM
            | ffi::SQLITE_NOLFS
            | ffi::SQLITE_PROTOCOL
            | ffi::SQLITE_SCHEMA
            | ffi::SQLITE_ABORT
            | ffi::SQLITE_INTERNAL
    )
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_code_follows_the_kind_whatever_the_words() {
        let cases = [
            (Kind::NoChecks, Exit::Unobserved),
            (Kind::NotFound, Exit::Usage),
            (Kind::CheckNotPassed, Exit::Violated),
            (Kind::Assertion, Exit::Usage),
            (Kind::BadFact, Exit::Usage),
            (Kind::NeedsProbe, Exit::Usage),
            (Kind::MissingTable, Exit::Unobserved),
            (Kind::Denied, Exit::Unobserved),
            (Kind::LockHeld, Exit::Unobserved),
            (Kind::Internal, Exit::Unobserved),
            (Kind::Unsupported, Exit::Unsupported),
        ];
        for (kind, exit) in cases {
            let words = "canary check T: there are no checks to judge: none is installed";
            assert_eq!(Exit::of(&Error::new(kind, words)), exit, "{kind:?}");
        }
    }

    #[test]
    fn an_error_of_postgres_goes_by_its_sqlstate() {
        for (sqlstate, exit) in
            [("23505", Exit::Usage), ("53100", Exit::Unobserved), ("0A000", Exit::Unsupported)]
        {
            assert_eq!(Exit::of(&Error::from_postgres(sqlstate, String::new())), exit, "{sqlstate}");
        }
    }

    #[test]
    fn an_error_of_sqlite_is_bad_input_only_if_the_statement_or_its_data_caused_it() {
        let exit = |code| Exit::of(&Error::from_sqlite(code, String::new()));
        for code in [ffi::SQLITE_IOERR_FSYNC, ffi::SQLITE_FULL, ffi::SQLITE_CANTOPEN, ffi::SQLITE_NOMEM] {
            assert_eq!(exit(code), Exit::Unobserved, "{code}");
        }
        for code in [ffi::SQLITE_ERROR, ffi::SQLITE_CONSTRAINT_UNIQUE, ffi::SQLITE_MISMATCH] {
            assert_eq!(exit(code), Exit::Usage, "{code}");
        }
    }

    #[test]
    fn only_a_pass_or_a_pending_check_holds() {
        assert_eq!(Exit::from(Status::Pass), Exit::Holds);
        assert_eq!(Exit::from(Status::Pending), Exit::Holds);
        assert_eq!(Exit::from(Status::Blind), Exit::Unobserved);
        assert_eq!(Exit::from(Status::Error), Exit::Unobserved);
        assert_eq!(Exit::from(Status::Fail), Exit::Violated);
    }
}
