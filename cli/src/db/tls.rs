//! libpq's `sslmode` and certificate settings.

use std::path::PathBuf;

use canary_core::{Error, Result};
use openssl::ssl::{SslConnector, SslFiletype, SslMethod, SslVerifyMode, SslVersion};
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

impl Tls {
    pub fn new(settings: &Settings) -> Result<Self> {
        let system = settings.get("sslrootcert") == Some("system");
        let name = settings.get("sslmode").unwrap_or(if system { "verify-full" } else { "prefer" });
        let (mode, second_try) = match name {
            _ if system && name != "verify-full" => {
                return Err(Error::input("sslrootcert=system needs sslmode=verify-full"));
            }
            "disable" => (SslMode::Disable, None),
            "allow" => (SslMode::Disable, Some(SslMode::Require)),
            "prefer" => (SslMode::Prefer, Some(SslMode::Disable)),
            "require" | "verify-ca" | "verify-full" => (SslMode::Require, None),
            _ => {
                return Err(Error::input(
                    "sslmode is one of disable, allow, prefer, require, verify-ca and verify-full",
                ));
            }
        };
        let is_local = settings.address()[0].split(',').all(|host| host.starts_with('/'))
            && settings.get("hostaddr").is_none();
        if name == "disable" || is_local {
            return Ok(Self { mode: SslMode::Disable, connector: None, second_try: None });
        }
        Ok(Self { mode, connector: Some(connector(settings, name, system)?), second_try })
    }
}

/// The file that a setting names, or else libpq's usual one if it exists.
fn file(settings: &Settings, name: &str, usual: &str) -> Option<PathBuf> {
    let usual = || Some(std::env::home_dir()?.join(".postgresql").join(usual)).filter(|path| path.exists());
    settings.get(name).map(PathBuf::from).or_else(usual)
}

fn connector(settings: &Settings, mode: &str, system: bool) -> Result<MakeTlsConnector> {
    let unusable = |name: &'static str| move |error| Error::input(format!("{name} can't be used: {error}"));
    let mut builder = SslConnector::builder(SslMethod::tls_client()).map_err(Error::internal)?;
    let is_strict =
        settings.get("ssl_min_protocol_version").is_some_and(|name| name.eq_ignore_ascii_case("TLSv1.3"));
    builder
        .set_min_proto_version(Some(if is_strict { SslVersion::TLS1_3 } else { SslVersion::TLS1_2 }))
        .map_err(Error::internal)?;
    match file(settings, "sslrootcert", "root.crt").filter(|_| !system) {
        Some(root) => {
            builder.set_cert_store(X509StoreBuilder::new().map_err(Error::internal)?.build());
            builder.set_ca_file(root).map_err(unusable("sslrootcert"))?;
        }
        None if mode == "verify-full" => {}
        // Anyone can get some certificate from a public authority.
        None if mode == "verify-ca" => return Err(Error::input("sslmode=verify-ca needs sslrootcert")),
        None => builder.set_verify(SslVerifyMode::NONE),
    }
    if let Some(certificate) = file(settings, "sslcert", "postgresql.crt") {
        builder.set_certificate_chain_file(&certificate).map_err(unusable("sslcert"))?;
        let key = file(settings, "sslkey", "postgresql.key").unwrap_or(certificate);
        builder.set_private_key_file(key, SslFiletype::PEM).map_err(unusable("sslkey"))?;
    }
    let (mut connector, check_name) = (MakeTlsConnector::new(builder.build()), mode == "verify-full");
    connector.set_callback(move |connection, _| {
        connection.set_verify_hostname(check_name);
        Ok(())
    });
    Ok(connector)
}
