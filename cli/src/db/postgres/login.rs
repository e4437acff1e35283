//! Reaching one of the hosts that the settings name, and logging in. TLS and every kind of
//! authentication are the driver's work.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use canary_core::{Error, Result};
use postgres_openssl::MakeTlsConnector;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::AsyncReadExt;
use tokio::net::{TcpStream, UnixStream};
use tokio_postgres::config::{Host, LoadBalanceHosts, TargetSessionAttrs};
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{CancelToken, Config, SimpleQueryMessage};

use super::stream::{SharedSocket, StartTls};
use crate::failure::{unreachable, with_causes};

#[derive(Clone)]
enum Address {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

/// One entry in the list of hosts.
struct Candidate {
    place: Host,
    port: u16,
    /// The name that the server's certificate must have.
    tls_name: Option<String>,
}

/// All that it takes to open one more socket to a server.
struct Route {
    address: Address,
    config: Config,
    connector: Option<MakeTlsConnector>,
    tls_name: Option<String>,
}

/// Cancels what a connection is running, from a connection of its own.
pub struct Canceller {
    route: Route,
    token: CancelToken,
}

/// A connection on which the server is waiting for its first query.
pub struct LoggedIn {
    pub socket: SharedSocket,
    pub canceller: Canceller,
}

fn connect_failure(cause: impl std::fmt::Display) -> Error {
    unreachable(format!("error connecting to server: {cause}"))
}

fn driver_failure(error: tokio_postgres::Error) -> Error {
    let Some(raised) = error.as_db_error() else { return unreachable(with_causes(&error)) };
    let mut error = Error::from_postgres(raised.code().code(), raised.message().into());
    error.hint = raised.hint().map(String::from);
    error
}

/// Tries each address of each host in turn. If none will do, the error is that of the last.
pub async fn log_in(config: &Config, connector: Option<&MakeTlsConnector>) -> Result<LoggedIn> {
    let mut failure = connect_failure("could not resolve any addresses");
    for candidate in in_order(config, candidates(config)?) {
        let addresses = match candidate.addresses().await {
            Ok(addresses) => addresses,
            Err(error) => {
                failure = connect_failure(error);
                continue;
            }
        };
        for address in in_order(config, addresses) {
            let tls_name = candidate.tls_name.clone();
            let route = Route { address, config: config.clone(), connector: connector.cloned(), tls_name };
            match route.log_in().await {
                Ok(logged_in) => return Ok(logged_in),
                Err(error) => failure = error,
            }
        }
    }
    Err(failure)
}

fn in_order<T>(config: &Config, mut choices: Vec<T>) -> Vec<T> {
    if config.get_load_balance_hosts() == LoadBalanceHosts::Random {
        choices.sort_by_cached_key(|_| RandomState::new().hash_one(()));
    }
    choices
}

/// The settings always have a host. A `hostaddr` says where that host is, in place of a lookup.
fn candidates(config: &Config) -> Result<Vec<Candidate>> {
    let hosts = config.get_hosts();
    let addresses = config.get_hostaddrs();
    let ports = config.get_ports();
    if !addresses.is_empty() && addresses.len() != hosts.len() {
        return Err(unreachable(format!(
            "invalid configuration: number of hosts ({}) is different from number of hostaddrs ({})",
            hosts.len(),
            addresses.len()
        )));
    }
    if ports.len() > 1 && ports.len() != hosts.len() {
        return Err(unreachable("invalid configuration: invalid number of ports"));
    }
    let mut candidates = Vec::new();
    for (index, host) in hosts.iter().enumerate() {
        let place = match addresses.get(index) {
            Some(address) => Host::Tcp(address.to_string()),
            None => host.clone(),
        };
        let port = ports.get(index).or(ports.first()).copied().unwrap_or(5432);
        let tls_name = match host {
            Host::Tcp(name) => Some(name.clone()),
            Host::Unix(_) => None,
        };
        candidates.push(Candidate { place, port, tls_name });
    }
    Ok(candidates)
}

impl Candidate {
    async fn addresses(&self) -> io::Result<Vec<Address>> {
        match &self.place {
            Host::Tcp(name) => {
                let found = tokio::net::lookup_host((name.as_str(), self.port)).await?;
                Ok(found.map(Address::Tcp).collect())
            }
            Host::Unix(folder) => Ok(vec![Address::Unix(folder.join(format!(".s.PGSQL.{}", self.port)))]),
        }
    }
}

impl Route {
    async fn open(&self) -> io::Result<SharedSocket> {
        let address = match &self.address {
            Address::Unix(path) => return Ok(SharedSocket::new(UnixStream::connect(path).await?)),
            Address::Tcp(address) => address,
        };
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        if self.config.get_keepalives() {
            let mut keepalive = TcpKeepalive::new().with_time(self.config.get_keepalives_idle());
            if let Some(interval) = self.config.get_keepalives_interval() {
                keepalive = keepalive.with_interval(interval);
            }
            SockRef::from(&socket).set_tcp_keepalive(&keepalive)?;
        }
        Ok(SharedSocket::new(socket))
    }

    fn start_tls(&self) -> StartTls {
        let (Some(mut connector), Some(name)) = (self.connector.clone(), &self.tls_name) else {
            return StartTls(Err("no hostname provided for TLS handshake".into()));
        };
        StartTls(MakeTlsConnect::<TcpStream>::make_tls_connect(&mut connector, name).map_err(Into::into))
    }

    async fn log_in(self) -> Result<LoggedIn> {
        let limit = self.config.get_connect_timeout().copied().unwrap_or(Duration::MAX);
        let socket = match tokio::time::timeout(limit, self.open()).await {
            Ok(opened) => opened.map_err(connect_failure)?,
            Err(_) => return Err(connect_failure("connection timed out")),
        };
        // The driver's connection is dropped unfinished, so it sends no goodbye.
        let login = self.config.connect_raw(socket.clone(), self.start_tls());
        let (client, connection) = login.await.map_err(driver_failure)?;
        let wanted = self.config.get_target_session_attrs();
        if wanted != TargetSessionAttrs::Any {
            let answer = driven_by(connection, client.simple_query("SHOW transaction_read_only")).await?;
            refuse_other_session(wanted, &answer)?;
        }
        Ok(LoggedIn { socket, canceller: Canceller { route: self, token: client.cancel_token() } })
    }
}

type Driven<T> = std::result::Result<T, tokio_postgres::Error>;

/// One of the driver's queries makes progress only while its connection is polled.
async fn driven_by<T>(
    connection: impl Future<Output = Driven<()>>,
    query: impl Future<Output = Driven<T>>,
) -> Result<T> {
    let mut connection = pin!(connection);
    let mut query = pin!(query);
    let both = std::future::poll_fn(|task| match connection.as_mut().poll(task) {
        Poll::Ready(Ok(())) => Poll::Ready(Err(unreachable("connection closed"))),
        Poll::Ready(Err(error)) => Poll::Ready(Err(driver_failure(error))),
        Poll::Pending => query.as_mut().poll(task).map_err(driver_failure),
    });
    both.await
}

fn refuse_other_session(wanted: TargetSessionAttrs, answer: &[SimpleQueryMessage]) -> Result<()> {
    let is_read_only = answer.iter().any(|message| match message {
        SimpleQueryMessage::Row(row) => row.try_get(0).is_ok_and(|setting| setting == Some("on")),
        _ => false,
    });
    match wanted {
        TargetSessionAttrs::ReadWrite if is_read_only => {
            Err(connect_failure("database does not allow writes"))
        }
        TargetSessionAttrs::ReadOnly if !is_read_only => Err(connect_failure("database is not read only")),
        _ => Ok(()),
    }
}

impl Canceller {
    /// The server hangs up once it has passed the request on. Waiting for that keeps the request
    /// from reaching a later statement.
    pub async fn cancel(&self) -> Result<()> {
        let mut socket = self.route.open().await.map_err(connect_failure)?;
        self.token.cancel_query_raw(socket.clone(), self.route.start_tls()).await.map_err(driver_failure)?;
        let _ = socket.read(&mut [0]).await;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn candidates_of(keywords: &str) -> Result<Vec<Candidate>> {
        candidates(&keywords.parse().unwrap())
    }

    #[test]
    fn one_port_serves_every_host() {
        let found = candidates_of("host=a,b port=6000").unwrap();
        assert_eq!(found[1].place, Host::Tcp("b".into()));
        assert_eq!(found[1].port, 6000);
    }

    #[test]
    fn the_certificate_must_name_the_host_also_when_its_address_is_given() {
        let found = candidates_of("host=db hostaddr=192.0.2.1").unwrap();
        assert_eq!(found[0].place, Host::Tcp("192.0.2.1".into()));
        assert_eq!(found[0].tls_name.as_deref(), Some("db"));
    }

    #[test]
    fn lists_of_unequal_length_are_refused() {
        assert!(candidates_of("host=a,b,c port=1,2").is_err());
        assert!(candidates_of("host=a,b hostaddr=192.0.2.1").is_err());
    }
}
