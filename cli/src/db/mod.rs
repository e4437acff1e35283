//! A connection to either engine, on which canary's calls can be made.

#[allow(unsafe_code)]
mod ffi;
mod plain;
mod postgres;
mod sqlite;
mod tls;

use std::time::Duration;

use canary_core::api::{Body, CALLS, Call};
use canary_core::{Database, Dialect, Error, Kind, Result, Session, Value};
use serde_json::Value as Json;

use crate::args;
use crate::dsn::Dsn;
use plain::Plain;
use postgres::Postgres;
pub use sqlite::Sqlite;

/// These only read catalogs, so on Postgres the core can make them from out here.
const NEED_NO_EXTENSION: [&str; 3] =
    ["canary_catalog_export", "canary_lock_report", "canary_migration_probes"];

pub fn versions() -> &'static str {
    format!("{} (SQLite {})", env!("CARGO_PKG_VERSION"), rusqlite::version()).leak()
}

pub fn with_causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text += &format!(": {cause}");
        }
    }
    text
}

/// A database, and how to connect to it. Holding one holds no connection.
pub struct Target {
    pub dsn: Dsn,
    attach: Vec<(String, String)>,
    /// How long any one call may take.
    pub patience: Option<Duration>,
}

impl From<Dsn> for Target {
    fn from(dsn: Dsn) -> Self {
        Self { dsn, attach: Vec::new(), patience: None }
    }
}

impl Target {
    pub fn chosen(args: &args::Database) -> Result<Self> {
        let dsn = Dsn::chosen(args.db.as_deref())?;
        if dsn.dialect() == Dialect::Postgres && !args.attach.is_empty() {
            return Err(Error::input("--attach is for SQLite"));
        }
        Ok(Self { attach: args.attach.clone(), ..dsn.into() })
    }

    pub fn connect(&self) -> Result<Db> {
        let db = match &self.dsn {
            Dsn::Sqlite { path, access } => {
                Sqlite::open(path, *access, &self.attach, self.patience).map(Db::Sqlite)
            }
            Dsn::Postgres(settings) => {
                Postgres::connect(settings, self.patience).map(Box::new).map(Db::Postgres)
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
    pub fn plainly<T>(&self, body: impl FnOnce(&dyn Database) -> Result<T>) -> Option<Result<T>> {
        let Self::Postgres(postgres) = self else { return None };
        Some(Plain::serve(postgres, body))
    }

    pub fn has_extension(&self) -> bool {
        !matches!(self, Self::Postgres(postgres) if postgres.extension_schema.is_none())
    }

    fn query(&self, call: &'static Call, args: &[Value]) -> Result<Vec<Vec<Value>>> {
        let is_table = matches!(call.body, Body::Table(..));
        let select = |function: &str| {
            let parameters: Vec<_> = (1..=args.len()).map(|number| format!("${number}")).collect();
            format!("SELECT {}{function}({})", if is_table { "* FROM " } else { "" }, parameters.join(", "))
        };
        match self {
            Self::Sqlite(sqlite) => sqlite.query(&select(call.name), args),
            Self::Postgres(postgres) if NEED_NO_EXTENSION.contains(&call.name) => {
                Plain::serve(postgres, |db| {
                    call.invoke(db, &Session::default(), args).map(|rows| rows.to_vec())
                })
            }
            Self::Postgres(postgres) => {
                let schema = postgres.extension_schema.as_ref().ok_or_else(|| {
                    Error::new(
                        Kind::Unsupported,
                        format!("the extension canary is not installed in {}", postgres.database),
                    )
                    .hint(
                        "Install its package on the server, and run CREATE EXTENSION canary as a superuser.",
                    )
                })?;
                let function =
                    format!("{}.{}", canary_core::sql::quote(Dialect::Postgres, schema), call.name);
                postgres.query(&select(&function), args)
            }
        }
    }

    /// The result of one of canary's scalar calls, as text.
    pub fn text(&self, name: &str, args: &[Value]) -> Result<String> {
        let value = self.query(find(name)?, args)?.pop().and_then(|mut row| row.pop());
        value
            .as_ref()
            .and_then(Value::as_str)
            .map(String::from)
            .ok_or_else(|| Error::internal("a call gave no text"))
    }

    pub fn call(&self, name: &str, args: &[Value]) -> Result<Json> {
        serde_json::from_str(&self.text(name, args)?).map_err(Error::internal)
    }

    /// The rows of one of canary's tables, as objects.
    pub fn table(&self, name: &str, args: &[Value]) -> Result<Vec<Json>> {
        let call = find(name)?;
        let Body::Table(columns, _) = call.body else { return Err(Error::internal("the call is no table")) };
        let field = |(column, value): (&&str, Value)| match value {
            // SQLite returns JSON as text, and booleans as numbers.
            Value::Text(text) if *column == "verdict" => (column.to_string(), Value::Json(text).to_json()),
            Value::Int(flag) if ["ok", "stale"].contains(column) => (column.to_string(), (flag != 0).into()),
            value => (column.to_string(), value.to_json()),
        };
        Ok(self
            .query(call, args)?
            .into_iter()
            .map(|row| columns.iter().zip(row).map(field).collect())
            .collect())
    }
}

fn find(name: &str) -> Result<&'static Call> {
    CALLS
        .iter()
        .find(|call| call.name == name)
        .ok_or_else(|| Error::internal(format!("there is no call {name}")))
}
