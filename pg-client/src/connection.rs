//! A connection, on which every wait can be given up: a frozen server must look down.

use std::cell::Cell;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use canary_core::base::time::TimeSpan;
use canary_core::engine::rows::Decoded;
use canary_core::engine::{Row, Sink};
use canary_core::sql::quote;
use canary_core::{Dialect, Error, Kind, Result};
use serde::Deserialize;

use crate::ffi::{self, Link, TransactionStatus};
use crate::pipeline::{Pipeline, Rows};
use crate::{Parameter, Settings, unreachable};

const OLDEST_SERVER: u32 = 140_000;
/// How often a wait asks whether to go on.
const TICK: Duration = Duration::from_millis(50);
/// The longest that a cancel request may take.
const FAREWELL: Duration = Duration::from_secs(1);

/// libpq finds these faults of the settings only as it connects. Its messages are never translated.
const BAD_SETTINGS: [(&str, &str); 7] = [
    ("invalid target_session_attrs", "a setting is wrong"),
    ("invalid load_balance_hosts", "a setting is wrong"),
    ("invalid integer value", "a setting is wrong"),
    ("private key file", "sslkey can't be used"),
    ("could not read certificate file", "sslcert can't be used"),
    ("could not read root certificate file", "sslrootcert can't be used"),
    ("root certificate file", "sslrootcert can't be used"),
];

/// When to give up waiting.
#[derive(Clone, Copy)]
pub struct Patience {
    /// How long any one call may take.
    pub limit: Option<Duration>,
    /// It fails once the program has been told to stop.
    pub check: fn() -> Result<()>,
}

/// What the server says of itself and of the session.
#[derive(Default, Deserialize)]
pub struct About {
    version: String,
    pub database: String,
    encoding: String,
    pub role: String,
    pub search_path: String,
    pub(crate) standard_conforming_strings: String,
    pub(crate) array_nulls: String,
    pub(crate) date_style: String,
    pub(crate) extra_float_digits: String,
    pub(crate) lock_timeout: String,
    pub(crate) statement_timeout: String,
    pub default_isolation: String,
    /// That of the transaction which is open, if one is.
    pub(crate) isolation: String,
    /// `None` if the extension is not installed in this database.
    pub extension_schema: Option<String>,
    /// Whether the state schema has this role's state tables.
    pub has_state: bool,
    /// Whether it has a record of the statements that have run once, whoever made it.
    pub has_migrations: bool,
}

impl About {
    /// Whether the database's encoding takes any text that is sent.
    pub fn has_every_character(&self) -> bool {
        ["UTF8", "SQL_ASCII"].contains(&self.encoding.as_str())
    }
}

pub struct Connection {
    pub(crate) link: Link,
    patience: Patience,
    call_began: Cell<Instant>,
    last_look: Cell<Instant>,
    /// An exchange was broken off, so nobody knows what the server will send next.
    is_broken: Cell<bool>,
    pub(crate) is_in_use: Cell<bool>,
    pub(crate) round_trips: Cell<u64>,
    pub(crate) state_schema: String,
    pub(crate) is_tenants: bool,
    pub about: About,
}

/// Runs what can't be interrupted in a thread, which is left behind if `look` fails.
fn apart<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
    look: &dyn Fn() -> Result<()>,
) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(work()));
    loop {
        match receiver.recv_timeout(TICK) {
            Ok(value) => return Ok(value),
            Err(RecvTimeoutError::Timeout) => look()?,
            Err(gone) => return Err(Error::internal(gone)),
        }
    }
}

fn connect_failure(message: &str) -> Error {
    let lines: Vec<_> = message.lines().map(str::trim).collect();
    let message = lines.join(" ");
    match BAD_SETTINGS.iter().find(|(words, _)| message.contains(words)) {
        Some((_, problem)) => Error::input(message).at(problem),
        None => unreachable(message),
    }
}

impl Patience {
    fn look(self, began: Instant) -> Result<()> {
        (self.check)()?;
        match self.limit {
            Some(limit) if began.elapsed() > limit => {
                let message = format!("the server gave no answer within {}", TimeSpan::from(limit));
                Err(Error::new(Kind::Timeout, message).into_fatal())
            }
            _ => Ok(()),
        }
    }
}

impl Connection {
    /// `state_schema` is where state is kept without the extension.
    pub fn open(settings: &Settings, state_schema: &str, patience: Patience) -> Result<Self> {
        let began = Instant::now();
        let options = settings.options.clone();
        let link = apart(move || Link::open(&options), &|| patience.look(began))?;
        let link = link.ok_or_else(|| Error::internal("libpq has no memory"))?;
        if !link.is_open() || !link.begin_pipelining() {
            let limit = link.options().remove("connect_timeout").unwrap_or_default();
            let silence = format!("the server gave no answer within {limit}s");
            return Err(connect_failure(&link.message().replace("timeout expired", &silence)));
        }
        let mut connection = Self {
            link,
            patience,
            call_began: began.into(),
            last_look: began.into(),
            is_broken: false.into(),
            is_in_use: false.into(),
            round_trips: 0.into(),
            state_schema: state_schema.into(),
            is_tenants: false,
            about: About::default(),
        };
        connection.ask_about()?;
        if connection.about.version.parse::<u32>().unwrap_or(0) < OLDEST_SERVER {
            return Err(Error::new(Kind::Unsupported, "canary needs Postgres 14 or later"));
        }
        Ok(connection)
    }

    /// Makes the state schema a tenant's, in which alone canary looks for the application's tables.
    pub fn into_tenants(self) -> Self {
        Self { is_tenants: true, ..self }
    }

    pub(crate) fn search_path(&self) -> String {
        let usual = &self.about.search_path;
        let tenant = quote(Dialect::Postgres, &self.state_schema);
        match usual.trim() {
            _ if !self.is_tenants => usual.clone(),
            "" | "\"\"" => tenant,
            usual => format!("{tenant}, {usual}"),
        }
    }

    /// Reads [`Self::about`] again, for a caller that has changed its session.
    pub fn ask_about(&mut self) -> Result<()> {
        let mut about = None;
        let mut keep = |row| {
            about = Some(row);
            Ok(())
        };
        let schema = self.state_schema.as_str().into();
        self.run(include_str!("about.sql"), &[Parameter::typed(&schema)], &mut Decoded::new(&mut keep))?;
        self.about = about.ok_or_else(|| Error::internal("the server gave no row"))?;
        Ok(())
    }

    /// Runs one statement, and returns how many rows it changed.
    pub fn run(&self, sql: &str, params: &[Parameter], sink: &mut dyn Sink) -> Result<u64> {
        self.alone(sql, params, |pipeline| pipeline.receive(sink))
    }

    /// Runs one statement, and gives its rows as the server prints them.
    pub fn run_printed(&self, sql: &str, receive: &mut dyn FnMut(&Rows) -> Result<()>) -> Result<u64> {
        self.alone(sql, &[], |pipeline| pipeline.receive_printed(receive))
    }

    fn alone(
        &self,
        sql: &str,
        params: &[Parameter],
        receive: impl FnOnce(&mut Pipeline) -> Result<u64>,
    ) -> Result<u64> {
        self.begin_call();
        let mut pipeline = Pipeline::new(self)?;
        pipeline.send(sql, params)?;
        pipeline.sync()?;
        let changed = receive(&mut pipeline)?;
        pipeline.finish()?;
        Ok(changed)
    }

    pub fn execute(&self, sql: &str) -> Result<()> {
        self.run(sql, &[], &mut |_: &dyn Row| Ok(())).map(drop)
    }

    /// Runs `work` in a READ COMMITTED transaction, which is committed only if it succeeds.
    pub fn read_committed<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.execute("BEGIN ISOLATION LEVEL READ COMMITTED")?;
        let result = work();
        let ended = self.execute(if result.is_ok() { "COMMIT" } else { "ROLLBACK" });
        let value = result?;
        ended.map(|()| value)
    }

    pub fn is_in_transaction(&self) -> bool {
        matches!(
            self.link.transaction_status(),
            TransactionStatus::PQTRANS_INTRANS | TransactionStatus::PQTRANS_INERROR
        )
    }

    /// How often it has waited for the server since it connected.
    pub fn round_trips(&self) -> u64 {
        self.round_trips.get()
    }

    /// The server's notices and warnings since this was last asked.
    pub fn take_notices(&self) -> Vec<String> {
        self.link.take_notices()
    }

    pub(crate) fn begin_call(&self) {
        self.call_began.set(Instant::now());
        self.last_look.set(Instant::now());
    }

    pub(crate) fn is_stopping(&self) -> bool {
        (self.patience.check)().is_err()
    }

    pub(crate) fn refuse_if_broken(&self) -> Result<()> {
        if self.is_broken.get() { Err(unreachable("connection closed").into_fatal()) } else { Ok(()) }
    }

    /// Waits until the server has sent something, or may be sent more, and reads what has come. An answer
    /// that comes within a tick is taken even after a signal.
    pub(crate) fn wait(&self, writing: bool) -> Result<()> {
        loop {
            if self.last_look.get().elapsed() >= TICK {
                self.last_look.set(Instant::now());
                self.patience.look(self.call_began.get()).map_err(|error| self.give_up(error))?;
            }
            if self.link.socket() < 0 || ffi::wait_for(self.link.socket(), writing, TICK) {
                // A failure shows in the next result, after anything that the server has said about it.
                self.link.read_input();
                return Ok(());
            }
        }
    }

    /// Asks the server to stop the statement that it is running. False if it could not be asked.
    pub(crate) fn cancel(&self) -> bool {
        let Some(canceller) = self.link.canceller() else { return false };
        let began = Instant::now();
        let patience = Patience { limit: Some(FAREWELL), check: || Ok(()) };
        apart(move || canceller.cancel(), &|| patience.look(began)).unwrap_or(false)
    }

    /// What we give up on is cancelled, so that it doesn't go on, or commit, without us.
    pub(crate) fn give_up(&self, cause: Error) -> Error {
        self.cancel();
        self.break_off(cause)
    }

    pub(crate) fn break_off(&self, cause: Error) -> Error {
        self.is_broken.set(true);
        cause.into_fatal()
    }

    pub(crate) fn lost(&self) -> Error {
        self.break_off(connect_failure(&self.link.message()))
    }
}
