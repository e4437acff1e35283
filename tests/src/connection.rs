//! A client of either engine. Results come back as text, with booleans as 1 and 0.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::types::ValueRef;

use crate::postgres_rows::{self, Booleans};
use crate::{Json, pick, plain};

pub enum Conn {
    Sqlite(rusqlite::Connection),
    Postgres { client: Box<postgres::Client>, notices: Arc<Mutex<Vec<String>>>, booleans: Booleans },
    Plain(Box<canary_pg_client::Connection>),
}

#[derive(Debug)]
pub struct Failure {
    /// A SQLSTATE, or SQLite's extended result code.
    pub code: String,
    /// With the hint, if there is one.
    pub message: String,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        Self {
            code: error.sqlite_error().map_or(1, |e| e.extended_code).to_string(),
            message: error.to_string(),
        }
    }
}

impl From<postgres::Error> for Failure {
    fn from(error: postgres::Error) -> Self {
        match error.as_db_error() {
            Some(e) => Self {
                code: e.code().code().into(),
                message: format!("{} {}", e.message(), e.hint().unwrap_or("")),
            },
            None => Self { code: String::new(), message: error.to_string() },
        }
    }
}

impl From<canary_core::Error> for Failure {
    fn from(error: canary_core::Error) -> Self {
        let message = format!("{} {}", error.message, error.hint.as_deref().unwrap_or(""));
        Self { code: error.sqlstate().into(), message }
    }
}

pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

impl Conn {
    pub fn sqlite(path: &str, flags: rusqlite::OpenFlags) -> Self {
        let conn = rusqlite::Connection::open_with_flags(path, flags).unwrap();
        conn.busy_timeout(Duration::ZERO).unwrap();
        // SAFETY: the library is the one that this project builds.
        unsafe {
            let _loading = rusqlite::LoadExtensionGuard::new(&conn).unwrap();
            conn.load_extension(crate::sqlite_library(), None::<&str>)
                .expect("dist/canary loads: run make test");
        }
        Self::Sqlite(conn)
    }

    pub fn postgres(mut config: postgres::Config) -> Self {
        let notices = Arc::new(Mutex::new(Vec::new()));
        let heard = notices.clone();
        config.notice_callback(move |notice| heard.lock().unwrap().push(notice.to_string()));
        let client = Box::new(config.connect(postgres::NoTls).unwrap());
        Self::Postgres { client, notices, booleans: Booleans::default() }
    }

    pub fn raw_sqlite(&self) -> &rusqlite::Connection {
        let Self::Sqlite(conn) = self else { panic!("not SQLite") };
        conn
    }

    pub fn raw_postgres(&mut self) -> &mut postgres::Client {
        let Self::Postgres { client, .. } = self else { panic!("not Postgres") };
        client
    }

    /// The id of the process in which this connection's SQL runs.
    pub fn process(&mut self) -> String {
        if let Self::Sqlite(_) = self {
            std::process::id().to_string()
        } else {
            self.text("SELECT pg_backend_pid()")
        }
    }

    /// The notices and warnings since the last call.
    pub fn notices(&mut self) -> Vec<String> {
        if let Self::Plain(connection) = self {
            return connection.take_notices();
        }
        let Self::Postgres { notices, .. } = self else { panic!("not Postgres") };
        std::mem::take(&mut notices.lock().unwrap())
    }

    /// Runs one or more statements, and returns all their rows.
    pub fn try_rows(&mut self, sql: &str) -> Result<Vec<Vec<String>>, Failure> {
        match self {
            Self::Sqlite(conn) => Ok(sqlite_rows(conn, sql)?),
            Self::Postgres { client, booleans, .. } => Ok(postgres_rows::rows(client, sql, booleans)?),
            Self::Plain(connection) => Ok(plain::rows(connection, sql)?),
        }
    }

    #[track_caller]
    pub fn rows(&mut self, sql: &str) -> Vec<Vec<String>> {
        match self.try_rows(sql) {
            Ok(rows) => rows,
            Err(failure) => panic!("{failure:?} from: {sql:.600}"),
        }
    }

    #[track_caller]
    pub fn exec(&mut self, sql: &str) {
        self.rows(sql);
    }

    /// Columns joined by spaces, and rows by commas.
    #[track_caller]
    pub fn text(&mut self, sql: &str) -> String {
        self.rows(sql).iter().map(|row| row.join(" ")).collect::<Vec<_>>().join(", ")
    }

    /// On Postgres, whether another session waits for a lock that this one holds.
    pub fn is_waited_for(&mut self) -> bool {
        self.text("SELECT count(*) FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))") == "1"
    }

    #[track_caller]
    pub fn fails(&mut self, sql: &str) -> Failure {
        match self.try_rows(sql) {
            Ok(rows) => panic!("expected an error, got {rows:?} from: {sql:.600}"),
            Err(failure) => failure,
        }
    }

    /// Calls a function that takes text and returns JSON.
    pub fn try_call(&mut self, function: &str, args: &[&str]) -> Result<Json, Failure> {
        let rows = self.try_rows(&call(function, args))?;
        Ok(serde_json::from_str(&rows[0][0]).unwrap())
    }

    #[track_caller]
    pub fn call(&mut self, function: &str, args: &[&str]) -> Json {
        self.try_call(function, args).unwrap()
    }

    #[track_caller]
    pub fn check(&mut self, id: &str) -> Json {
        self.call("canary_check", &[id])
    }

    /// The status of a probe that is not asked to apply.
    #[track_caller]
    pub fn probe(&mut self, script: &str) -> String {
        pick(&self.call("migrate_if_needed", &[script]), "status")
    }

    /// Applies a script without waiting long for a lock, and returns the status.
    pub fn try_apply(&mut self, script: &str, mut options: Json) -> Result<String, Failure> {
        options["apply"] = true.into();
        options["lock_timeout_ms"] = 100.into();
        self.try_call("migrate_if_needed", &[script, &options.to_string()])
            .map(|result| pick(&result, "status"))
    }

    #[track_caller]
    pub fn apply(&mut self, script: &str) -> String {
        match self.try_apply(script, crate::json!({})) {
            Ok(status) => status,
            Err(failure) => panic!("{failure} from: {script}"),
        }
    }

    /// Asserts that a script is applied, and that later starts have nothing to do.
    #[track_caller]
    pub fn converges(&mut self, script: &str) {
        for status in ["applied", "up_to_date", "up_to_date"] {
            assert_eq!(self.apply(script), status, "{script:.500}");
        }
    }

    /// The message of the error that applying a script must give.
    #[track_caller]
    pub fn refuses(&mut self, script: &str) -> String {
        self.try_apply(script, crate::json!({})).expect_err(script).message
    }

    #[track_caller]
    pub fn export(&mut self) -> Json {
        self.call("canary_catalog_export", &[])
    }

    /// Each difference from a declaration, as `artifact key problem field declared observed`.
    #[track_caller]
    pub fn differences(&mut self, declaration: &Json) -> Vec<String> {
        let report = self.call("canary_attest_report", &[&declaration.to_string()]);
        let paths = |difference: &Json| {
            if difference["field"].is_null() {
                "artifact key problem"
            } else {
                "artifact key problem field declared observed"
            }
        };
        report["differences"]
            .as_array()
            .unwrap()
            .iter()
            .map(|difference| pick(difference, paths(difference)))
            .collect()
    }

    /// A check's status and reason.
    #[track_caller]
    pub fn outcome(&mut self, id: &str) -> String {
        pick(&self.check(id), "status reason")
    }

    /// Defines a check, and returns its status and reason.
    #[track_caller]
    pub fn try_out(&mut self, query: &str) -> String {
        self.call("canary_define", &["T", query]);
        self.outcome("T")
    }
}

fn sqlite_rows(conn: &rusqlite::Connection, script: &str) -> rusqlite::Result<Vec<Vec<String>>> {
    let mut rows = Vec::new();
    let mut batch = rusqlite::Batch::new(conn, script);
    while let Some(mut statement) = batch.next()? {
        let width = statement.column_count();
        let mut cursor = statement.raw_query();
        while let Some(row) = cursor.next()? {
            rows.push((0..width).map(|column| sqlite_text(row.get_ref_unwrap(column))).collect());
        }
    }
    Ok(rows)
}

fn sqlite_text(value: ValueRef) -> String {
    match value {
        ValueRef::Null => "NULL".into(),
        ValueRef::Integer(n) => n.to_string(),
        ValueRef::Real(x) => x.to_string(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into(),
    }
}

/// The statement that calls a function with these texts.
pub fn call(function: &str, args: &[&str]) -> String {
    let args: Vec<_> = args.iter().map(|arg| literal(arg)).collect();
    format!("SELECT {function}({})", args.join(", "))
}
