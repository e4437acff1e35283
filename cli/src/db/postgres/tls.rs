//! libpq's `sslmode` and certificate settings.

use std::path::PathBuf;

use canary_core::{Error, Result};
use openssl::error::ErrorStack;
use openssl::ssl::{SslConnector, SslConnectorBuilder, SslFiletype, SslMethod, SslVerifyMode, SslVersion};
use openssl::x509::store::X509StoreBuilder;
use postgres_openssl::MakeTlsConnector;
use tokio_postgres::config::SslMode;

use crate::dsn::postgres::Settings;

pub struct Tls {
    pub mode: SslMode,
    pub connector: Option<MakeTlsConnector>,
    /// What to try if the server turns the first attempt away.
    pub second_try: Option<SslMode>,
}

/// The value of `sslmode`.
#[derive(Clone, Copy, PartialEq)]
enum Demand {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl Demand {
    fn of(settings: &Settings) -> Result<Self> {
        let trusts_system = trusts_system(settings);
        match settings.get("sslmode") {
            None | Some("verify-full") if trusts_system => Ok(Self::VerifyFull),
            _ if trusts_system => Err(Error::input("sslrootcert=system needs sslmode=verify-full")),
            Some("disable") => Ok(Self::Disable),
            Some("allow") => Ok(Self::Allow),
            None | Some("prefer") => Ok(Self::Prefer),
            Some("require") => Ok(Self::Require),
            Some("verify-ca") => Ok(Self::VerifyCa),
            Some("verify-full") => Ok(Self::VerifyFull),
            Some(_) => Err(Error::input(
                "sslmode is one of disable, allow, prefer, require, verify-ca and verify-full",
            )),
        }
    }
}

fn trusts_system(settings: &Settings) -> bool {
    settings.get("sslrootcert") == Some("system")
}

impl Tls {
    pub fn new(settings: &Settings) -> Result<Self> {
        let demand = Demand::of(settings)?;
        let only_sockets = settings.address().host.split(',').all(|host| host.starts_with('/'));
        if demand == Demand::Disable || (only_sockets && settings.get("hostaddr").is_none()) {
            return Ok(Self { mode: SslMode::Disable, connector: None, second_try: None });
        }
        let connector = Some(connector(settings, demand)?);
        Ok(match demand {
            Demand::Allow => Self { mode: SslMode::Disable, connector, second_try: Some(SslMode::Require) },
            Demand::Prefer => Self { mode: SslMode::Prefer, connector, second_try: Some(SslMode::Disable) },
            _ => Self { mode: SslMode::Require, connector, second_try: None },
        })
    }
}

/// The file that a setting names, or else libpq's usual one if it exists.
fn file(settings: &Settings, name: &str, usual: &str) -> Option<PathBuf> {
    if let Some(path) = settings.get(name) {
        return Some(path.into());
    }
    let path = std::env::home_dir()?.join(".postgresql").join(usual);
    if path.exists() { Some(path) } else { None }
}

fn unusable(setting: &'static str) -> impl Fn(ErrorStack) -> Error {
    move |error| Error::input(format!("{setting} can't be used: {error}"))
}

fn connector(settings: &Settings, demand: Demand) -> Result<MakeTlsConnector> {
    let mut builder = SslConnector::builder(SslMethod::tls_client()).map_err(Error::internal)?;
    let oldest = match settings.get("ssl_min_protocol_version") {
        Some(name) if name.eq_ignore_ascii_case("TLSv1.3") => SslVersion::TLS1_3,
        _ => SslVersion::TLS1_2,
    };
    builder.set_min_proto_version(Some(oldest)).map_err(Error::internal)?;
    choose_authorities(&mut builder, settings, demand)?;
    if let Some(certificate) = file(settings, "sslcert", "postgresql.crt") {
        builder.set_certificate_chain_file(&certificate).map_err(unusable("sslcert"))?;
        let key = file(settings, "sslkey", "postgresql.key").unwrap_or(certificate);
        builder.set_private_key_file(key, SslFiletype::PEM).map_err(unusable("sslkey"))?;
    }
    let mut connector = MakeTlsConnector::new(builder.build());
    connector.set_callback(move |connection, _| {
        connection.set_verify_hostname(demand == Demand::VerifyFull);
        Ok(())
    });
    Ok(connector)
}

/// The builder starts out trusting the system's authorities.
fn choose_authorities(builder: &mut SslConnectorBuilder, settings: &Settings, demand: Demand) -> Result<()> {
    match file(settings, "sslrootcert", "root.crt") {
        Some(root) if !trusts_system(settings) => {
            builder.set_cert_store(X509StoreBuilder::new().map_err(Error::internal)?.build());
            builder.set_ca_file(root).map_err(unusable("sslrootcert"))?;
        }
        _ if demand == Demand::VerifyFull => {}
        // Anyone can get some certificate from a public authority.
        _ if demand == Demand::VerifyCa => return Err(Error::input("sslmode=verify-ca needs sslrootcert")),
        _ => builder.set_verify(SslVerifyMode::NONE),
    }
    Ok(())
}
