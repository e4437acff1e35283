//! A Postgres connection whose every wait can be given up: a frozen server must look down.

use std::pin::pin;
use std::time::{Duration, Instant};

use canary_core::{Error, Kind, Result, Value};
use postgres_openssl::MakeTlsConnector;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::{FromSql, ToSql, Type};
use tokio_postgres::{Client, Config, NoTls};

use super::tls::Tls;
use crate::dsn::postgres::Settings;
use crate::exit::unreachable;
use crate::stop;

const FAREWELL: Duration = Duration::from_secs(1);
const ABOUT: &str = "SELECT pg_catalog.current_setting('server_version_num'), pg_catalog.current_database(),
    pg_catalog.current_setting('search_path'),
    (SELECT n.nspname FROM pg_catalog.pg_extension e JOIN pg_catalog.pg_namespace n ON n.oid = e.extnamespace
     WHERE e.extname = 'canary')";

pub struct Postgres {
    runtime: Runtime,
    /// Taken when the connection ends.
    link: Option<(Client, JoinHandle<()>)>,
    connector: Option<MakeTlsConnector>,
    patience: Option<Duration>,
    pub database: String,
    pub search_path: String,
    pub extension_schema: Option<String>,
}

fn failure(error: tokio_postgres::Error) -> Error {
    let Some(raised) = error.as_db_error() else { return unreachable(super::with_causes(&error)) };
    let mut error = Error::from_postgres(raised.code().code(), raised.message().into());
    error.hint = raised.hint().map(String::from);
    error
}

async fn wait<T>(
    patience: Option<Duration>,
    future: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    let (mut future, start) = (pin!(future), Instant::now());
    loop {
        if let Ok(result) = timeout(stop::TICK, &mut future).await {
            return result.map_err(failure);
        }
        stop::check()?;
        if let Some(patience) = patience.filter(|patience| start.elapsed() > *patience) {
            let patience = canary_core::base::time::Span::from(patience);
            return Err(Error::new(Kind::Timeout, format!("the server gave no answer within {patience}"))
                .into_fatal());
        }
    }
}

async fn link(config: &Config, connector: Option<MakeTlsConnector>) -> Result<(Client, JoinHandle<()>)> {
    let patience = config.get_connect_timeout().map(|each| *each * config.get_hosts().len().max(1) as u32);
    // A broken connection shows as the error of the next query.
    Ok(match connector.filter(|_| config.get_ssl_mode() != SslMode::Disable) {
        Some(connector) => {
            let (client, connection) = wait(patience, config.connect(connector)).await?;
            (client, tokio::spawn(async { drop(connection.await) }))
        }
        None => {
            let (client, connection) = wait(patience, config.connect(NoTls)).await?;
            (client, tokio::spawn(async { drop(connection.await) }))
        }
    })
}

impl Postgres {
    pub fn connect(settings: &Settings, patience: Option<Duration>) -> Result<Self> {
        let (mut config, Tls { mode, connector, second_try }) = (settings.config()?, Tls::new(settings)?);
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::internal)?;
        let linked = match (runtime.block_on(link(config.ssl_mode(mode), connector.clone())), second_try) {
            // pg_hba.conf may have a line for the other kind of connection alone.
            (Err(error), Some(mode)) if error.sqlstate() == "28000" => {
                runtime.block_on(link(config.ssl_mode(mode), connector.clone())).map_err(|_| error)
            }
            (linked, _) => linked,
        };
        let link = Some(linked.map_err(|error| Error::new(Kind::Unreachable, error.to_string()))?);
        let (database, search_path) = Default::default();
        let mut db =
            Self { runtime, link, connector, patience, database, search_path, extension_schema: None };
        let about = db.query(ABOUT, &[])?.concat();
        let text = |column: usize| about.get(column).and_then(Value::as_str).map(String::from);
        if text(0).and_then(|number| number.parse::<u32>().ok()).is_none_or(|number| number < 140_000) {
            return Err(Error::new(Kind::Unsupported, "canary needs Postgres 14 or later"));
        }
        (db.database, db.search_path) = (text(1).unwrap_or_default(), text(2).unwrap_or_default());
        db.extension_schema = text(3);
        Ok(db)
    }

    /// One round trip and no prepared statement, so that it works through a pooler.
    pub fn query(&self, sql: &str, args: &[Value]) -> Result<Vec<Vec<Value>>> {
        self.query_named(sql, args).map(|(_, rows)| rows)
    }

    pub fn query_named(&self, sql: &str, args: &[Value]) -> Result<(Vec<String>, Vec<Vec<Value>>)> {
        let texts: Vec<_> = args.iter().map(Value::text).collect();
        let bound = args.iter().zip(&texts).map(|(arg, text)| match arg {
            Value::Int(number) => (number as &(dyn ToSql + Sync), Type::INT8),
            _ => (text as _, Type::TEXT),
        });
        let rows = self.finish(self.client()?.query_typed(sql, &bound.collect::<Vec<_>>()))?;
        let cell =
            |row: &tokio_postgres::Row, column| row.try_get(column).map(|Cell(value)| value).map_err(failure);
        let names = rows.iter().take(1).flat_map(|row| row.columns()).map(|column| column.name().into());
        let values = rows.iter().map(|row| (0..row.len()).map(|column| cell(row, column)).collect());
        Ok((names.collect(), values.collect::<Result<_>>()?))
    }

    pub fn execute(&self, statements: &str) -> Result<()> {
        self.finish(self.client()?.batch_execute(statements))
    }

    fn client(&self) -> Result<&Client> {
        self.link.as_ref().map(|(client, _)| client).ok_or_else(|| unreachable("the connection is closed"))
    }

    /// What we give up on is cancelled, so that it doesn't go on, or commit, without us.
    fn finish<T>(
        &self,
        future: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        let token = self.client()?.cancel_token();
        self.runtime.block_on(async {
            let result = wait(self.patience, future).await;
            if result.as_ref().is_err_and(|error| error.fatal) {
                let _ = match self.connector.clone() {
                    Some(connector) => timeout(FAREWELL, token.cancel_query(connector)).await,
                    None => timeout(FAREWELL, token.cancel_query(NoTls)).await,
                };
            }
            result
        })
    }
}

impl Drop for Postgres {
    /// Says goodbye, or the server would log every cycle as a lost client.
    fn drop(&mut self) {
        if let Some((client, connection)) = self.link.take() {
            drop(client);
            let _ = self.runtime.block_on(async { timeout(FAREWELL, connection).await });
        }
    }
}

/// A value in Postgres's binary form.
struct Cell(Value);

impl FromSql<'_> for Cell {
    fn from_sql(
        kind: &Type,
        raw: &[u8],
    ) -> std::result::Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        Ok(Self(match *kind {
            Type::BOOL => bool::from_sql(kind, raw)?.into(),
            Type::INT2 => i64::from(i16::from_sql(kind, raw)?).into(),
            Type::INT4 => i64::from(i32::from_sql(kind, raw)?).into(),
            Type::INT8 => i64::from_sql(kind, raw)?.into(),
            Type::OID | Type::REGCLASS => i64::from(u32::from_sql(kind, raw)?).into(),
            Type::JSON => Value::Json(str::from_utf8(raw)?.into()),
            Type::JSONB => Value::Json(str::from_utf8(raw.get(1..).unwrap_or_default())?.into()),
            // Text. Of any other type, the core asks only whether there is a row.
            _ => Value::from_text_bytes(raw),
        }))
    }

    fn from_sql_null(_: &Type) -> std::result::Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        Ok(Self(Value::Null))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}
