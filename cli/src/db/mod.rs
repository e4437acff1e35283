//! A connection to either engine, on which canary's calls can be made.

#[allow(unsafe_code)]
mod ffi;
mod postgres;
mod retry;
mod sqlite;

use std::time::Duration;

use canary_core::api::{Body, Call, SqlType, calls, results};
use canary_core::{Database, Dialect, Error, Result, Value};
use postgres::{Choice, Postgres};
pub use retry::Attempt;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json};
pub use sqlite::{Attachment, Sqlite};

use crate::args;
use crate::dsn::{Dsn, SqliteFile};

/// A field of a call's result that is not passed on: the transaction was the command's own, and is committed.
pub const AWAITS_COMMIT: &str = "awaits_commit";

/// A database, and how to connect to it. Holding one holds no connection.
#[derive(Clone)]
pub struct Target {
    pub dsn: Dsn,
    /// Its name, if it is one of many.
    pub tenant: Option<String>,
    attach: Vec<Attachment>,
    choice: Choice,
    /// How long any one call may take.
    pub timeout: Option<Duration>,
}

impl From<Dsn> for Target {
    fn from(dsn: Dsn) -> Self {
        Self { dsn, tenant: None, attach: Vec::new(), choice: Choice::default(), timeout: None }
    }
}

impl Target {
    pub fn chosen(args: &args::Database) -> Result<Self> {
        Self::at(Dsn::chosen(args.db.as_deref())?, args)
    }

    pub fn at(dsn: Dsn, args: &args::Database) -> Result<Self> {
        if dsn.dialect() == Dialect::Postgres && !args.attach.is_empty() {
            return Err(Error::input("--attach is for SQLite"));
        }
        let mut attach = Vec::new();
        for named in &args.attach {
            let file = SqliteFile::from_uri_or_path(&named.value)
                .map_err(|error| error.at(format_args!("--attach {}", named.name)))?;
            attach.push(Attachment { name: named.name.clone(), file });
        }
        Ok(Self { dsn, tenant: None, attach, choice: Choice::of(args), timeout: None })
    }

    /// `None` if the databases may be of either engine.
    pub fn dialect_of(args: &args::Databases) -> Option<Dialect> {
        let dsn = Dsn::chosen(args.one.db.as_deref()).ok().filter(|_| args.each.each_db.is_empty())?;
        Some(dsn.dialect())
    }

    /// The tenant that is this schema of the database.
    pub fn in_schema(&self, schema: String) -> Self {
        Self { choice: Choice::of_tenant(schema), ..self.clone() }
    }

    pub fn of_tenant(self, name: &str, timeout: Option<Duration>) -> Self {
        Self { tenant: Some(name.into()), timeout, ..self }
    }

    /// The schema that it is, if it is no whole database.
    pub fn schema(&self) -> Option<&str> {
        self.choice.tenants_schema()
    }

    /// For people, and as its key in the state file.
    pub fn name(&self) -> String {
        match self.schema() {
            Some(schema) => format!("the schema {schema} of {}", self.dsn.name()),
            None => self.dsn.name(),
        }
    }

    /// Makes an empty SQLite file, unless there is one. A Postgres database is for its server to make.
    pub fn create(&self) -> Result<()> {
        let Dsn::Sqlite(file) = &self.dsn else { return Ok(()) };
        // Closing a descriptor of a file that SQLite has open would drop its locks. A new one has none.
        match std::fs::File::create_new(&file.path) {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => {
                Err(crate::failure::unreachable(error.to_string()).at(self.dsn.name()))
            }
            _ => Ok(()),
        }
    }

    pub fn connect(&self) -> Result<Db> {
        let db = match &self.dsn {
            Dsn::Sqlite(file) => Sqlite::open(file, &self.attach, self.timeout).map(Db::Sqlite),
            Dsn::Postgres(settings) => Postgres::connect(settings, &self.choice, self.timeout)
                .map(|postgres| Db::Postgres(Box::new(postgres))),
        };
        db.map_err(|error| error.at(self.dsn.name()))
    }
}

pub enum Db {
    Sqlite(Sqlite),
    Postgres(Box<Postgres>),
}

impl Db {
    pub fn open(args: &args::Database) -> Result<Self> {
        Target::chosen(args)?.connect()
    }

    /// Runs the core's code over a Postgres connection; `None` on SQLite, whose extension is built in.
    pub fn read_plainly<T>(&self, body: impl FnOnce(&dyn Database) -> Result<T>) -> Option<Result<T>> {
        let Self::Postgres(postgres) = self else { return None };
        Some(postgres.serve(body))
    }

    pub fn can_have_checks(&self) -> bool {
        match self {
            Self::Sqlite(_) => true,
            Self::Postgres(postgres) => postgres.can_have_checks(),
        }
    }

    pub fn has_extension(&self) -> bool {
        matches!(self, Self::Postgres(postgres) if postgres.has_extension())
    }

    /// Whether calls are answered by the library of release 0.1, which refuses an option that it doesn't know.
    pub fn is_first_release(&self) -> Result<bool> {
        match self {
            Self::Sqlite(_) => Ok(false),
            Self::Postgres(postgres) => postgres.is_first_release(),
        }
    }

    fn stream(&self, call: &'static Call, args: &[Value], receive: Receiver) -> Result<()> {
        match self {
            Self::Sqlite(sqlite) => sqlite.stream(&select(call, "", args), args, receive),
            Self::Postgres(postgres) => postgres.stream(call, args, receive),
        }
    }

    /// The result of `canary_run`. A cycle that is to be tried again is rolled back with its alerts.
    pub fn cycle(&self, options: &str, attempt: Attempt) -> Result<String> {
        let args = [options.into()];
        match self {
            Self::Sqlite(_) => self.text(&calls::RUN, &args),
            Self::Postgres(postgres) => postgres.cycle(&args, attempt),
        }
    }

    /// The result of one of canary's scalar calls, as text.
    pub fn text(&self, call: &'static Call, args: &[Value]) -> Result<String> {
        only_text(collect(|receive| self.stream(call, args, receive))?)
    }

    /// The result of one of canary's scalar calls that give JSON.
    pub fn call<T: DeserializeOwned>(&self, call: &'static Call, args: &[Value]) -> Result<T> {
        results::read(&self.text(call, args)?)
    }

    /// The rows of one of canary's tables, each read as a JSON object of its columns.
    pub fn table<T: DeserializeOwned>(&self, call: &'static Call, args: &[Value]) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.each_row(call, args, &mut |fields| {
            rows.push(results::read(&Json::Object(fields).to_string())?);
            Ok(())
        })?;
        Ok(rows)
    }

    /// The same, for more rows than should be held.
    pub fn each_row(
        &self,
        call: &'static Call,
        args: &[Value],
        receive: &mut dyn FnMut(Map<String, Json>) -> Result<()>,
    ) -> Result<()> {
        let Body::Table(columns, _) = call.body else { return Err(Error::internal("the call is no table")) };
        self.stream(call, args, &mut |values| {
            let cells = columns.iter().zip(call.returns).zip(values);
            receive(cells.map(|((column, kind), value)| (column.to_string(), field(*kind, value))).collect())
        })
    }
}

/// Takes each row of a result as it comes.
type Receiver<'a> = &'a mut dyn FnMut(Vec<Value>) -> Result<()>;

fn collect(stream: impl FnOnce(Receiver) -> Result<()>) -> Result<Vec<Vec<Value>>> {
    let mut rows = Vec::new();
    stream(&mut |row| {
        rows.push(row);
        Ok(())
    })?;
    Ok(rows)
}

fn select(call: &Call, qualifier: &str, args: &[Value]) -> String {
    let parameters: Vec<_> = (1..=args.len()).map(|number| format!("${number}")).collect();
    let function = format!("{qualifier}{}({})", call.name, parameters.join(", "));
    match call.body {
        Body::Scalar(_) => format!("SELECT {function}"),
        Body::Table(..) => format!("SELECT * FROM {function}"),
    }
}

fn only_text(rows: Vec<Vec<Value>>) -> Result<String> {
    match rows.into_iter().flatten().next() {
        Some(Value::Text(text) | Value::Json(text)) => Ok(text),
        _ => Err(Error::internal("a call gave no text")),
    }
}

/// SQLite returns JSON as text, and booleans as numbers.
fn field(kind: SqlType, value: Value) -> Json {
    match (kind, value) {
        (SqlType::Json, Value::Text(text)) => Value::Json(text).to_json(),
        (SqlType::Bool, Value::Int(flag)) => (flag != 0).into(),
        (_, value) => value.to_json(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_from_sqlite_takes_the_type_of_its_column() {
        assert_eq!(field(SqlType::Json, "[1]".into()), json!([1]));
        assert_eq!(field(SqlType::Text, "[1]".into()), json!("[1]"));
        assert_eq!(field(SqlType::Bool, Value::Int(1)), json!(true));
        assert_eq!(field(SqlType::Int, Value::Int(1)), json!(1));
    }

    #[test]
    fn a_call_is_selected_with_its_arguments_bound() {
        let args = ["it's".into(), Value::Null];
        assert_eq!(select(&calls::PROVE, "ext.", &args), "SELECT * FROM ext.canary_prove($1, $2)");
        assert_eq!(select(&calls::RUN, "", &[]), "SELECT canary_run()");
    }
}
