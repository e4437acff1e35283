//! The engines' own errors: the one place where each engine's are classified.

use std::ffi::CStr;

use super::kind::SQLITE_BUSY_SNAPSHOT;
use super::{Error, Kind, Subject};

/// The code with which an engine raised an error. It reaches the caller unchanged.
#[derive(Clone, Debug)]
pub(super) enum Native {
    Sqlite(i32),
    Postgres(String),
}

impl Error {
    /// The routine that the Postgres extension names in the errors that it raises.
    pub const POSTGRES_ROUTINE: &CStr = c"canary";

    /// Classifies an extended SQLite result code and its message.
    pub fn from_sqlite(code: i32, message: String) -> Self {
        let kind = match code & 0xff {
            1 => sqlite_kind_by_message(&message),
            5 if code == SQLITE_BUSY_SNAPSHOT => Kind::StaleSnapshot,
            5 | 6 => Kind::Busy,
            8 => Kind::ReadOnly,
            9 => Kind::Canceled,
            11 | 26 => Kind::Corrupt,
            3 | 23 => Kind::Denied,
            _ => Kind::QueryFailed,
        };
        let subject = if code & 0xff == 1 { sqlite_subject(&message) } else { None };
        Self {
            native: Some(Native::Sqlite(code)),
            subject: subject.map(Box::new),
            ..Self::new(kind, message)
        }
    }

    /// Classifies a SQLSTATE and its message. The error gets no subject: Postgres names a missing
    /// object only in the message, which may be translated.
    pub fn from_postgres(sqlstate: &str, message: String) -> Self {
        let kind = match sqlstate {
            "42P01" | "3F000" => Kind::MissingTable,
            "42703" => Kind::MissingColumn,
            "42501" if message.contains("row-level security") => Kind::RowSecurity,
            "42501" => Kind::Denied,
            "55P03" | "40P01" => Kind::Busy,
            "40001" => Kind::StaleSnapshot,
            "57014" => Kind::Canceled,
            "25006" => Kind::ReadOnly,
            "XX001" | "XX002" => Kind::Corrupt,
            _ if sqlstate.starts_with("42") || sqlstate == "0A000" => Kind::BadSql,
            _ => Kind::QueryFailed,
        };
        Self { native: Some(Native::Postgres(sqlstate.into())), ..Self::new(kind, message) }
    }

    /// Adds the routine that Postgres names as the error's source. Postgres has errors of its own
    /// with the SQLSTATE of a nested call.
    pub fn raised_in(self, routine: &str) -> Self {
        let is_ours = routine.as_bytes() == Self::POSTGRES_ROUTINE.to_bytes();
        if is_ours && self.sqlstate() == Kind::NestedCall.codes().sqlstate {
            self.with_kind(Kind::NestedCall)
        } else {
            self
        }
    }

    pub fn sqlstate(&self) -> &str {
        match &self.native {
            Some(Native::Postgres(sqlstate)) => sqlstate,
            _ => self.kind.codes().sqlstate,
        }
    }

    pub fn sqlite_code(&self) -> i32 {
        match self.native {
            Some(Native::Sqlite(code)) => code,
            _ => self.kind.codes().sqlite,
        }
    }
}

/// SQLite has one code for every failure to compile, but its messages are never translated.
fn sqlite_kind_by_message(message: &str) -> Kind {
    let says = |prefixes: &[&str]| prefixes.iter().any(|prefix| message.starts_with(prefix));
    if says(&["no such table"]) {
        Kind::MissingTable
    } else if says(&["no such column", "cannot join using column"]) {
        Kind::MissingColumn
    } else if says(&["near ", "no such ", "incomplete input", "ambiguous ", "wrong number", "misuse of"]) {
        Kind::BadSql
    } else if message.ends_with("already exists") {
        Kind::Duplicate
    } else {
        Kind::QueryFailed
    }
}

/// The name as SQLite gives it, with any qualifiers and without quotes.
fn sqlite_subject(message: &str) -> Option<Subject> {
    match message.split_once(": ")? {
        ("no such table", name) => Some(Subject::Relation(name.into())),
        // Recent versions put such a name in quotes, and follow it with advice.
        ("no such column", name) if name.starts_with('"') => None,
        ("no such column", name) => Some(Subject::Column(name.into())),
        ("no such function", name) => Some(Subject::Function(name.into())),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_sqlite_could_not_find_is_the_subject() {
        let cases = [
            ("no such table: main.t", Kind::MissingTable, Some(Subject::Relation("main.t".into()))),
            ("no such column: t.c", Kind::MissingColumn, Some(Subject::Column("t.c".into()))),
            ("no such function: f", Kind::BadSql, Some(Subject::Function("f".into()))),
            (r#"no such column: "c" - should this be a string literal?"#, Kind::MissingColumn, None),
            (r#"near "x": syntax error"#, Kind::BadSql, None),
        ];
        for (message, kind, subject) in cases {
            let error = Error::from_sqlite(1, message.into());
            assert_eq!(error.kind, kind, "{message}");
            assert_eq!(error.subject.as_deref(), subject.as_ref(), "{message}");
        }
    }

    #[test]
    fn the_words_of_a_trigger_are_not_taken_for_those_of_sqlite() {
        let error = Error::from_sqlite(1811, "no such table: t".into());
        assert_eq!(error.kind, Kind::QueryFailed);
        assert_eq!(error.subject, None);
    }

    #[test]
    fn only_canary_refuses_a_nested_call() {
        let raised = || Error::from_postgres("42P19", "recursive reference to query canary".into());
        assert_eq!(raised().raised_in("canary").kind, Kind::NestedCall);
        assert_eq!(raised().raised_in("checkWellFormedRecursionWalker").kind, Kind::BadSql);
    }

    #[test]
    fn an_engines_code_outlasts_a_change_of_kind() {
        let deadlock = Error::from_postgres("40P01", "deadlock detected".into());
        assert_eq!(deadlock.with_kind(Kind::LockHeld).sqlstate(), "40P01");
        let recovering = Error::from_sqlite(261, "database is locked".into());
        assert_eq!(recovering.with_kind(Kind::LockHeld).sqlite_code(), 261);
    }
}
