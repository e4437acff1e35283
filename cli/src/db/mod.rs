//! A connection to either engine, on which canary's calls can be made.

mod extension_0_1;
#[allow(unsafe_code)]
mod ffi;
mod plain;
mod postgres;
mod retry;
mod sqlite;

use std::borrow::Cow;
use std::time::Duration;

use canary_core::api::results::Verdict;
use canary_core::api::{Body, Call, Needs, SqlType, calls, results};
use canary_core::base::escapes;
use canary_core::engine::Row;
use canary_core::sql::quote;
use canary_core::{Database, Dialect, Error, Kind, Result, Session, Value};
use plain::{Permission, Plain};
use postgres::{Parameter, Postgres};
pub use retry::Attempt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json};
pub use sqlite::{Attachment, Sqlite};

use crate::args;
use crate::dsn::{Dsn, SqliteFile};

/// A field of a call's result that is not passed on: the transaction was the command's own, and is committed.
pub const AWAITS_COMMIT: &str = "awaits_commit";

/// A database, and how to connect to it. Holding one holds no connection.
pub struct Target {
    pub dsn: Dsn,
    attach: Vec<Attachment>,
    /// How long any one call may take.
    pub timeout: Option<Duration>,
}

impl From<Dsn> for Target {
    fn from(dsn: Dsn) -> Self {
        Self { dsn, attach: Vec::new(), timeout: None }
    }
}

impl Target {
    pub fn chosen(args: &args::Database) -> Result<Self> {
        let dsn = Dsn::chosen(args.db.as_deref())?;
        if dsn.dialect() == Dialect::Postgres && !args.attach.is_empty() {
            return Err(Error::input("--attach is for SQLite"));
        }
        let mut attach = Vec::new();
        for named in &args.attach {
            let file = SqliteFile::from_uri_or_path(&named.value)
                .map_err(|error| error.at(format_args!("--attach {}", named.name)))?;
            attach.push(Attachment { name: named.name.clone(), file });
        }
        Ok(Self { dsn, attach, timeout: None })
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
            Dsn::Postgres(settings) => {
                Postgres::connect(settings, self.timeout).map(|postgres| Db::Postgres(Box::new(postgres)))
            }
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
        Some(Plain::serve(postgres, Permission::Read, body))
    }

    pub fn has_extension(&self) -> bool {
        match self {
            Self::Sqlite(_) => true,
            Self::Postgres(postgres) => postgres.about.extension_schema.is_some(),
        }
    }

    fn rows(&self, call: &'static Call, args: &[Value]) -> Result<Vec<Vec<Value>>> {
        match self {
            Self::Sqlite(sqlite) => sqlite.query(&select(call, "", args), args),
            Self::Postgres(postgres) if call.needs == Needs::Connection => {
                let invoke = |db: &dyn Database| call.invoke(db, &Session::default(), args);
                Plain::serve(postgres, Permission::Read, invoke)?.rows().collect()
            }
            // Under a stricter default a call could neither start again behind a migration, nor apply one.
            Self::Postgres(postgres) if postgres.about.default_isolation != "read committed" => {
                postgres.read_committed(|| call_extension(postgres, call, args))
            }
            Self::Postgres(postgres) => call_extension(postgres, call, args),
        }
    }

    /// The result of `canary_run`. A cycle that is to be tried again is rolled back with its alerts.
    pub fn cycle(&self, options: &str, attempt: Attempt) -> Result<String> {
        #[derive(Deserialize)]
        struct Judged {
            checks: Vec<Verdict>,
        }

        let args = [options.into()];
        let Self::Postgres(postgres) = self else { return self.text(&calls::RUN, &args) };
        postgres.read_committed(|| {
            let cycle = only_text(call_extension(postgres, &calls::RUN, &args)?)?;
            attempt.accept(&results::read::<Judged>(&cycle)?.checks)?;
            Ok(cycle)
        })
    }

    /// The result of one of canary's scalar calls, as text.
    pub fn text(&self, call: &'static Call, args: &[Value]) -> Result<String> {
        only_text(self.rows(call, args)?)
    }

    /// The result of one of canary's scalar calls that give JSON.
    pub fn call<T: DeserializeOwned>(&self, call: &'static Call, args: &[Value]) -> Result<T> {
        results::read(&self.text(call, args)?)
    }

    /// The rows of one of canary's tables, each read as a JSON object of its columns.
    pub fn table<T: DeserializeOwned>(&self, call: &'static Call, args: &[Value]) -> Result<Vec<T>> {
        let Body::Table(columns, _) = call.body else { return Err(Error::internal("the call is no table")) };
        let mut rows = Vec::new();
        for values in self.rows(call, args)? {
            let mut fields = Map::new();
            for ((column, kind), value) in columns.iter().zip(call.returns).zip(values) {
                fields.insert(column.to_string(), field(*kind, value));
            }
            rows.push(results::read(&Json::Object(fields).to_string())?);
        }
        Ok(rows)
    }
}

fn select(call: &Call, qualifier: &str, args: &[Value]) -> String {
    let parameters: Vec<_> = (1..=args.len()).map(|number| format!("${number}")).collect();
    let function = format!("{qualifier}{}({})", call.name, parameters.join(", "));
    match call.body {
        Body::Scalar(_) => format!("SELECT {function}"),
        Body::Table(..) => format!("SELECT * FROM {function}"),
    }
}

fn call_extension(postgres: &Postgres, call: &Call, args: &[Value]) -> Result<Vec<Vec<Value>>> {
    let Some(schema) = &postgres.about.extension_schema else {
        let message = format!("the extension canary is not installed in {}", postgres.about.database);
        return Err(Error::new(Kind::Unsupported, message)
            .hint("Install its package on the server, and run CREATE EXTENSION canary as a superuser."));
    };
    let sql = select(call, &format!("{}.", quote(Dialect::Postgres, schema)), args);
    let args = with_ascii_options(postgres, call, args);
    let params: Vec<_> = args.iter().map(Parameter::typed).collect();
    let mut rows = Vec::new();
    postgres.run(&sql, &params, &mut |row: &dyn Row| {
        rows.push(row.values()?);
        Ok(())
    })?;
    Ok(rows)
}

/// The server would refuse the whole call for one character of one fact that its encoding lacks.
fn with_ascii_options<'a>(postgres: &Postgres, call: &Call, args: &'a [Value]) -> Cow<'a, [Value]> {
    let mut args = Cow::Borrowed(args);
    if !["UTF8", "SQL_ASCII"].contains(&postgres.about.encoding.as_str())
        && let Some(place) = call.parameters.iter().position(|name| *name == "options")
        && let Some(options) = args.get(place).and_then(Value::as_str)
    {
        let ascii = escapes::escape(options, &|_| false).into_owned();
        args.to_mut()[place] = Value::Json(ascii);
    }
    args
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
