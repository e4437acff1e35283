//! What went wrong, and how each engine's clients are told.

const SQLITE_ERROR: i32 = 1;
pub(super) const SQLITE_BUSY_SNAPSHOT: i32 = 517;

/// What a kind is called outside canary.
pub(super) struct Codes {
    pub reason: &'static str,
    pub sqlstate: &'static str,
    pub sqlite: i32,
}

/// Declares each kind with its code, so that the code can be read back.
macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident = $code:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind {
            $($(#[$doc])* $kind,)*
        }

        impl Kind {
            const ALL: &[Self] = &[$(Self::$kind),*];

            /// The stable name by which an extension tells its client this very kind.
            pub fn code(self) -> &'static str {
                match self {
                    $(Self::$kind => $code,)*
                }
            }
        }
    };
}

kinds! {
    InvalidInput = "invalid_input",
    /// A call was given a fact that no pack declares. The subject is the fact.
    UndeclaredFact = "undeclared_fact",
    /// A fact's rows don't fit its declaration. The subject is the fact.
    BadFact = "bad_fact",
    Limit = "limit_exceeded",
    NotFound = "not_found",
    /// There is nothing to judge, because no check is installed. The subject is the database.
    NoChecks = "no_checks",
    /// A pack was asked for by a name that no bundled pack has. The subject is the pack.
    NoBundledPack = "no_bundled_pack",
    Duplicate = "duplicate",
    MissingTable = "missing_table",
    MissingColumn = "missing_column",
    Denied = "permission_denied",
    RowSecurity = "row_security",
    Busy = "busy",
    /// Like `Busy`, once the message names those who hold the lock. [`Kind::is_busy`] covers both.
    LockHeld = "lock_held",
    /// A migration stopped waiting for a lock, since the holder was waiting for it. It may be tried again at once.
    GaveWay = "gave_way",
    /// Another transaction changed what this one's snapshot read; waiting cannot help.
    StaleSnapshot = "stale_snapshot",
    Timeout = "timeout",
    Canceled = "canceled",
    Corrupt = "corrupt",
    ReadOnly = "read_only",
    WriteAttempt = "write_attempt",
    NestedCall = "nested_call",
    Rewritten = "table_rewritten",
    BadSql = "bad_sql",
    /// A check's rows don't have the shape that its definition promises.
    BadResult = "bad_result",
    QueryFailed = "query_failed",
    Assertion = "assertion_failed",
    /// A check that was asserted or required doesn't pass. The subject is the check.
    CheckNotPassed = "check_not_passed",
    /// A migration needs an explicit probe, or a better one.
    NeedsProbe = "needs_probe",
    Unsupported = "unsupported",
    /// For a client: the database, or something else outside the process, is out of reach.
    Unreachable = "unreachable",
    /// Only inside a prefetch: the query has been noted, and has no answer yet.
    Deferred = "deferred",
    Internal = "internal",
}

impl Kind {
    /// `None` for a code that only a newer canary has.
    pub fn from_code(code: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.code() == code)
    }

    /// What a verdict shows as its `reason`. A narrow kind shares it with the broad one.
    pub fn reason(self) -> &'static str {
        self.codes().reason
    }

    /// Whether another connection's lock was in the way.
    pub fn is_busy(self) -> bool {
        matches!(self, Self::Busy | Self::LockHeld)
    }

    pub(super) fn codes(self) -> Codes {
        let (reason, sqlstate, sqlite) = match self {
            Self::InvalidInput | Self::UndeclaredFact | Self::BadFact => {
                ("invalid_input", "22023", SQLITE_ERROR)
            }
            Self::Limit => ("limit_exceeded", "54000", 18),
            Self::NotFound | Self::NoChecks | Self::NoBundledPack => ("not_found", "42704", SQLITE_ERROR),
            Self::Duplicate => ("duplicate", "42710", SQLITE_ERROR),
            Self::MissingTable => ("missing_table", "42P01", SQLITE_ERROR),
            Self::MissingColumn => ("missing_column", "42703", SQLITE_ERROR),
            Self::Denied => ("permission_denied", "42501", 23),
            Self::RowSecurity => ("row_security", "42501", 23),
            Self::Busy | Self::LockHeld | Self::GaveWay => ("busy", "55P03", 5),
            Self::StaleSnapshot => ("stale_snapshot", "40001", SQLITE_BUSY_SNAPSHOT),
            Self::Timeout => ("timeout", "57014", SQLITE_ERROR),
            Self::Canceled => ("canceled", "57014", 9),
            Self::Corrupt => ("corrupt", "XX001", 11),
            Self::ReadOnly => ("read_only", "25006", 8),
            Self::WriteAttempt => ("write_attempt", "25006", SQLITE_ERROR),
            Self::NestedCall => ("nested_call", "42P19", SQLITE_ERROR),
            Self::Rewritten => ("table_rewritten", "40001", SQLITE_ERROR),
            Self::BadSql => ("bad_sql", "42601", SQLITE_ERROR),
            Self::BadResult => ("bad_result", "42804", SQLITE_ERROR),
            Self::QueryFailed => ("query_failed", "22000", SQLITE_ERROR),
            Self::Assertion | Self::CheckNotPassed => ("assertion_failed", "23514", 19),
            Self::NeedsProbe => ("needs_probe", "55000", SQLITE_ERROR),
            Self::Unsupported => ("unsupported", "0A000", SQLITE_ERROR),
            Self::Unreachable => ("unreachable", "08006", 14),
            Self::Internal | Self::Deferred => ("internal", "XX000", SQLITE_ERROR),
        };
        Codes { reason, sqlstate, sqlite }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_is_read_back_from_its_code() {
        for kind in Kind::ALL {
            assert_eq!(Kind::from_code(kind.code()), Some(*kind));
        }
        assert_eq!(Kind::from_code("of_a_later_release"), None);
    }

    #[test]
    fn a_narrow_kind_looks_like_its_broad_kind_from_outside() {
        let pairs = [
            (Kind::UndeclaredFact, Kind::InvalidInput),
            (Kind::BadFact, Kind::InvalidInput),
            (Kind::NoChecks, Kind::NotFound),
            (Kind::NoBundledPack, Kind::NotFound),
            (Kind::LockHeld, Kind::Busy),
            (Kind::CheckNotPassed, Kind::Assertion),
        ];
        for (narrow, broad) in pairs {
            assert_eq!(narrow.reason(), broad.code());
            assert_eq!(narrow.codes().sqlstate, broad.codes().sqlstate);
            assert_eq!(narrow.codes().sqlite, broad.codes().sqlite);
        }
    }
}
