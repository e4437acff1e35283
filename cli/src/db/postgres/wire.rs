//! Postgres's messages, over a socket whose every wait can be given up: a frozen server must look down.

use std::pin::pin;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use canary_core::base::time::TimeSpan;
use canary_core::{Error, Kind, Result};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::Runtime;
use tokio::time::timeout;

use super::login::LoggedIn;
use crate::failure::unreachable;
use crate::stop;

/// The longest that a cancel request or a goodbye may take.
const FAREWELL: Duration = Duration::from_secs(1);
const READ_SIZE: usize = 16 << 10;

/// The wait for one answer, which a signal or the time limit ends with a fatal error.
pub struct Wait {
    limit: Option<Duration>,
    started: Instant,
    last_look: Instant,
}

impl Wait {
    pub fn at_most(limit: Option<Duration>) -> Self {
        let now = Instant::now();
        Self { limit, started: now, last_look: now }
    }

    /// An answer that comes within a tick is taken even after a signal.
    pub async fn on<T>(&mut self, future: impl Future<Output = T>) -> Result<T> {
        let mut future = pin!(future);
        loop {
            if self.last_look.elapsed() >= stop::TICK {
                self.look()?;
            }
            if let Ok(value) = timeout(stop::TICK, &mut future).await {
                return Ok(value);
            }
        }
    }

    fn look(&mut self) -> Result<()> {
        self.last_look = Instant::now();
        stop::check()?;
        match self.limit {
            Some(limit) if self.started.elapsed() > limit => {
                let message = format!("the server gave no answer within {}", TimeSpan::from(limit));
                Err(Error::new(Kind::Timeout, message).into_fatal())
            }
            _ => Ok(()),
        }
    }
}

pub struct Wire {
    link: LoggedIn,
    runtime: Runtime,
    received: BytesMut,
    /// An exchange was broken off, so nobody knows what the server will send next.
    is_broken: bool,
}

pub fn garbled(cause: impl std::fmt::Display) -> Error {
    unreachable(format!("error parsing response from server: {cause}")).into_fatal()
}

fn io_failure(cause: std::io::Error) -> Error {
    unreachable(format!("error communicating with the server: {cause}")).into_fatal()
}

fn closed() -> Error {
    unreachable("connection closed").into_fatal()
}

impl Wire {
    pub fn new(runtime: Runtime, link: LoggedIn) -> Self {
        Self { link, runtime, received: BytesMut::new(), is_broken: false }
    }

    pub fn is_broken(&self) -> bool {
        self.is_broken
    }

    pub fn send(&mut self, messages: &[u8], wait: &mut Wait) -> Result<()> {
        if self.is_broken {
            return Err(closed());
        }
        let socket = &mut self.link.socket;
        let sending = async {
            socket.write_all(messages).await?;
            socket.flush().await
        };
        match self.runtime.block_on(wait.on(sending)) {
            Ok(Ok(())) => Ok(()),
            Ok(Err(cause)) => Err(self.break_off(io_failure(cause))),
            Err(error) => Err(self.give_up(error)),
        }
    }

    /// The next message that is part of an answer.
    pub fn receive(&mut self, wait: &mut Wait) -> Result<Message> {
        loop {
            match Message::parse(&mut self.received) {
                Ok(Some(
                    Message::NoticeResponse(_)
                    | Message::NotificationResponse(_)
                    | Message::ParameterStatus(_),
                )) => {}
                Ok(Some(message)) => return Ok(message),
                Ok(None) => self.read_more(wait)?,
                Err(cause) => return Err(self.give_up(garbled(cause))),
            }
        }
    }

    fn read_more(&mut self, wait: &mut Wait) -> Result<()> {
        self.received.reserve(READ_SIZE);
        match self.runtime.block_on(wait.on(self.link.socket.read_buf(&mut self.received))) {
            Ok(Ok(0)) => Err(self.break_off(closed())),
            Ok(Ok(_)) => Ok(()),
            Ok(Err(cause)) => Err(self.break_off(io_failure(cause))),
            Err(error) => Err(self.give_up(error)),
        }
    }

    /// Asks the server to stop the statement that it is running. False if it could not be asked.
    pub fn cancel(&self) -> bool {
        let asked = self.runtime.block_on(async { timeout(FAREWELL, self.link.canceller.cancel()).await });
        matches!(asked, Ok(Ok(())))
    }

    /// What we give up on is cancelled, so that it doesn't go on, or commit, without us.
    pub fn give_up(&mut self, cause: Error) -> Error {
        self.cancel();
        self.break_off(cause)
    }

    pub fn break_off(&mut self, cause: Error) -> Error {
        self.is_broken = true;
        cause.into_fatal()
    }
}

impl Drop for Wire {
    /// Says goodbye, or the server would log every cycle as a lost client.
    fn drop(&mut self) {
        let mut goodbye = BytesMut::new();
        frontend::terminate(&mut goodbye);
        let socket = &mut self.link.socket;
        let leaving = async {
            socket.write_all(&goodbye).await?;
            socket.shutdown().await
        };
        let _ = self.runtime.block_on(async { timeout(FAREWELL, leaving).await });
    }
}
