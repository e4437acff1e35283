//! A connection to Postgres. It leaves nothing on the server between transactions, so it works
//! through a pooler.

mod exchange;
mod login;
mod stream;
mod tls;
mod values;
mod wire;

use std::cell::RefCell;
use std::time::Duration;

use canary_core::engine::Sink;
use canary_core::engine::rows::Decoded;
use canary_core::{Error, Kind, Result};
use exchange::Exchange;
use login::LoggedIn;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tls::Tls;
use tokio::runtime::Runtime;
pub use values::Parameter;
use wire::{Wait, Wire};

use crate::dsn::postgres::Settings;
use crate::failure::unreachable;

const OLDEST_SERVER: u32 = 140_000;
/// The SQLSTATE with which pg_hba.conf turns a connection away.
const NOT_AUTHORIZED: &str = "28000";

/// What the server says of itself and of the session.
#[derive(Default, Deserialize)]
pub struct About {
    version: String,
    pub database: String,
    pub encoding: String,
    pub role: String,
    pub search_path: String,
    pub standard_conforming_strings: String,
    pub default_isolation: String,
    /// `None` if the extension is not installed in this database.
    pub extension_schema: Option<String>,
}

pub struct Postgres {
    wire: RefCell<Wire>,
    /// How long any one statement may take.
    timeout: Option<Duration>,
    pub about: About,
}

fn log_in(runtime: &Runtime, mut config: tokio_postgres::Config, tls: &Tls) -> Result<LoggedIn> {
    let hosts = config.get_hosts().len().max(1) as u32;
    let limit = config.get_connect_timeout().map(|each| *each * hosts);
    let mut attempt = |mode| {
        let login = login::log_in(config.ssl_mode(mode), tls.connector.as_ref());
        runtime.block_on(Wait::at_most(limit).on(login))?
    };
    match (attempt(tls.mode), tls.second_try) {
        // pg_hba.conf may have a line for the other kind of connection alone.
        (Err(error), Some(mode)) if error.sqlstate() == NOT_AUTHORIZED => attempt(mode).map_err(|_| error),
        (first, _) => first,
    }
}

impl Postgres {
    pub fn connect(settings: &Settings, timeout: Option<Duration>) -> Result<Self> {
        let config = settings.config()?;
        let tls = Tls::new(settings)?;
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::internal)?;
        let link = log_in(&runtime, config, &tls).map_err(|error| unreachable(error.to_string()))?;
        let mut db = Self { wire: Wire::new(runtime, link).into(), timeout, about: About::default() };
        db.about = db.ask(include_str!("about.sql"))?;
        if db.about.version.parse::<u32>().unwrap_or(0) < OLDEST_SERVER {
            return Err(Error::new(Kind::Unsupported, "canary needs Postgres 14 or later"));
        }
        Ok(db)
    }

    fn exchange<T>(&self, talk: impl FnOnce(&mut Exchange) -> Result<T>) -> Result<T> {
        let Ok(mut wire) = self.wire.try_borrow_mut() else {
            return Err(Error::internal("a sink used the connection that was feeding it"));
        };
        talk(&mut Exchange { wire: &mut wire, wait: Wait::at_most(self.timeout) })
    }

    /// Runs one statement, and returns how many rows it changed.
    pub fn run(&self, sql: &str, params: &[Parameter], sink: &mut dyn Sink) -> Result<u64> {
        self.exchange(|exchange| exchange.statement(sql, params, sink))
    }

    /// Runs statements of our own, in one round trip.
    pub fn execute(&self, statements: &str) -> Result<()> {
        self.exchange(|exchange| exchange.script(statements, &mut |_: &dyn canary_core::engine::Row| Ok(())))
    }

    /// Runs `work` in a READ COMMITTED transaction, which is committed only if it succeeds.
    pub fn read_committed<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.execute("BEGIN ISOLATION LEVEL READ COMMITTED")?;
        let result = work();
        let ended = self.execute(if result.is_ok() { "COMMIT" } else { "ROLLBACK" });
        let value = result?;
        ended.map(|()| value)
    }

    /// Like [`Self::execute`], where one of the statements gives one row. Its values come as text.
    pub fn ask<T: DeserializeOwned>(&self, statements: &str) -> Result<T> {
        let mut answer = None;
        let mut keep = |row| {
            answer = Some(row);
            Ok(())
        };
        self.exchange(|exchange| exchange.script(statements, &mut Decoded::new(&mut keep)))?;
        answer.ok_or_else(|| Error::internal("the server gave no row"))
    }
}
