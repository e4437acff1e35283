//! One error type for both engines, and the mapping from and to their codes.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    InvalidInput,
    Limit,
    NotFound,
    Duplicate,
    MissingTable,
    MissingColumn,
    Denied,
    RowSecurity,
    Busy,
    /// Another transaction changed what this one's snapshot read; waiting cannot help.
    StaleSnapshot,
    Timeout,
    Canceled,
    Corrupt,
    ReadOnly,
    WriteAttempt,
    NestedCall,
    Rewritten,
    BadSql,
    /// A check's rows don't have the shape that its definition promises.
    BadResult,
    QueryFailed,
    Assertion,
    /// A migration needs an explicit probe, or a better one.
    NeedsProbe,
    Unsupported,
    /// For a client: the database, or something else outside the process, is out of reach.
    Unreachable,
    Internal,
}

const SQLITE_ERROR: i32 = 1;
const SQLITE_BUSY_SNAPSHOT: i32 = 517;

impl Kind {
    /// The stable code that a verdict shows as its `reason`.
    pub fn reason(self) -> &'static str {
        self.codes().0
    }

    /// Reason, SQLSTATE and SQLite result code.
    fn codes(self) -> (&'static str, &'static str, i32) {
        match self {
            Self::InvalidInput => ("invalid_input", "22023", SQLITE_ERROR),
            Self::Limit => ("limit_exceeded", "54000", 18),
            Self::NotFound => ("not_found", "42704", SQLITE_ERROR),
            Self::Duplicate => ("duplicate", "42710", SQLITE_ERROR),
            Self::MissingTable => ("missing_table", "42P01", SQLITE_ERROR),
            Self::MissingColumn => ("missing_column", "42703", SQLITE_ERROR),
            Self::Denied => ("permission_denied", "42501", 23),
            Self::RowSecurity => ("row_security", "42501", 23),
            Self::Busy => ("busy", "55P03", 5),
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
            Self::Assertion => ("assertion_failed", "23514", 19),
            Self::NeedsProbe => ("needs_probe", "55000", SQLITE_ERROR),
            Self::Unsupported => ("unsupported", "0A000", SQLITE_ERROR),
            Self::Unreachable => ("unreachable", "08006", 14),
            Self::Internal => ("internal", "XX000", SQLITE_ERROR),
        }
    }
}

/// What an error is about, so that nobody has to look for it in the message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    Check(String),
    Pack(String),
    Fact(String),
    Relation(String),
    Column(String),
    Function(String),
    Schema(String),
    Database(String),
}

#[derive(Clone, Debug)]
enum Native {
    Sqlite(i32),
    Postgres(String),
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: Kind,
    pub subject: Option<Box<Subject>>,
    pub message: String,
    pub hint: Option<String>,
    /// The caller must see this error; it may not be folded into a verdict or a result.
    pub fatal: bool,
    native: Option<Native>,
}

impl Error {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self {
            kind,
            subject: None,
            message: message.into(),
            hint: None,
            fatal: kind == Kind::Canceled,
            native: None,
        }
    }

    pub fn input(message: impl Into<String>) -> Self {
        Self::new(Kind::InvalidInput, message)
    }

    pub fn internal(message: impl fmt::Display) -> Self {
        Self::new(Kind::Internal, format!("internal error in canary: {message}"))
    }

    pub fn timeout(limit: std::time::Duration) -> Self {
        Self::new(Kind::Timeout, format!("it ran past its time limit of {} ms", limit.as_millis()))
    }

    pub(crate) fn schema_moved() -> Self {
        Self::new(Kind::Rewritten, "the schema changed while it was being read").hint("Try again.")
    }

    /// For an adapter that has caught a panic.
    pub fn from_panic(payload: &(dyn std::any::Any + Send)) -> Self {
        let owned = payload.downcast_ref::<String>().map(String::as_str);
        Self::internal(owned.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic")).into_fatal()
    }

    /// Classifies an extended SQLite result code and its message.
    pub fn from_sqlite(code: i32, message: String) -> Self {
        let says = |prefixes: &[&str]| prefixes.iter().any(|prefix| message.starts_with(prefix));
        let kind = match code & 0xff {
            5 if code == SQLITE_BUSY_SNAPSHOT => Kind::StaleSnapshot,
            5 | 6 => Kind::Busy,
            8 => Kind::ReadOnly,
            9 => Kind::Canceled,
            11 | 26 => Kind::Corrupt,
            3 | 23 => Kind::Denied,
            // SQLite has one code for every failure to compile, but its messages are never translated.
            1 if says(&["no such table"]) => Kind::MissingTable,
            1 if says(&["no such column", "cannot join using column"]) => Kind::MissingColumn,
            1 if says(&[
                "near ",
                "no such ",
                "incomplete input",
                "ambiguous ",
                "wrong number",
                "misuse of",
            ]) =>
            {
                Kind::BadSql
            }
            1 if message.ends_with("already exists") => Kind::Duplicate,
            _ => Kind::QueryFailed,
        };
        Self { native: Some(Native::Sqlite(code)), ..Self::new(kind, message) }
    }

    /// Classifies a SQLSTATE and its message.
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
            "42P19" if message.contains("canary") => Kind::NestedCall,
            "XX001" | "XX002" => Kind::Corrupt,
            _ if sqlstate.starts_with("42") || sqlstate == "0A000" => Kind::BadSql,
            _ => Kind::QueryFailed,
        };
        Self { native: Some(Native::Postgres(sqlstate.into())), ..Self::new(kind, message) }
    }

    /// Whether SQL names something that isn't there, or doesn't compile.
    pub(crate) fn is_unresolved(&self) -> bool {
        matches!(self.kind, Kind::MissingTable | Kind::MissingColumn | Kind::BadSql)
    }

    pub fn sqlstate(&self) -> &str {
        match &self.native {
            Some(Native::Postgres(sqlstate)) => sqlstate,
            _ => self.kind.codes().1,
        }
    }

    pub fn sqlite_code(&self) -> i32 {
        match self.native {
            Some(Native::Sqlite(code)) => code,
            _ => self.kind.codes().2,
        }
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub fn about(mut self, subject: Subject) -> Self {
        self.subject = Some(Box::new(subject));
        self
    }

    /// Says where the error happened.
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }

    pub fn into_fatal(mut self) -> Self {
        self.fatal = true;
        self
    }

    /// Suggests the closest of `known` to a `name` that matched none.
    pub fn suggest<'a>(self, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let name: String = name.chars().take(64).flat_map(char::to_lowercase).collect();
        let distance = |other: &&str| strsim::osa_distance(&name, &other.to_lowercase());
        match known.into_iter().min_by_key(distance) {
            Some(nearest) => Self { message: format!("{}; did you mean {nearest:?}?", self.message), ..self },
            None => self,
        }
    }
}

/// Separates an error that must reach the caller (the outer one) from one that may become a verdict.
pub(crate) fn survivable<T>(result: Result<T>) -> Result<Result<T>> {
    match result {
        Err(error) if error.fatal => Err(error),
        result => Ok(result),
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        match &self.hint {
            Some(hint) if self.message.ends_with(['.', '?']) => write!(f, " {hint}"),
            Some(hint) => write!(f, ". {hint}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}
