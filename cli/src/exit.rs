//! Exit codes.

use canary_core::api::results::Status;
use canary_core::{Error, Kind};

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
    fn only_a_pass_or_a_pending_check_holds() {
        assert_eq!(Exit::from(Status::Pass), Exit::Holds);
        assert_eq!(Exit::from(Status::Pending), Exit::Holds);
        assert_eq!(Exit::from(Status::Blind), Exit::Unobserved);
        assert_eq!(Exit::from(Status::Error), Exit::Unobserved);
        assert_eq!(Exit::from(Status::Fail), Exit::Violated);
    }
}
