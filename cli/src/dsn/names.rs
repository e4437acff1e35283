//! The names of libpq's settings, by what the command does with them.

pub struct Setting {
    pub name: &'static str,
    /// The environment variable that gives its default.
    pub variable: Option<&'static str>,
}

/// The settings that the driver is given.
pub const DRIVER: [Setting; 15] = [
    Setting { name: "host", variable: Some("PGHOST") },
    Setting { name: "hostaddr", variable: Some("PGHOSTADDR") },
    Setting { name: "port", variable: Some("PGPORT") },
    Setting { name: "dbname", variable: Some("PGDATABASE") },
    Setting { name: "user", variable: Some("PGUSER") },
    Setting { name: "password", variable: Some("PGPASSWORD") },
    Setting { name: "options", variable: Some("PGOPTIONS") },
    Setting { name: "application_name", variable: Some("PGAPPNAME") },
    Setting { name: "connect_timeout", variable: Some("PGCONNECT_TIMEOUT") },
    Setting { name: "target_session_attrs", variable: Some("PGTARGETSESSIONATTRS") },
    Setting { name: "channel_binding", variable: Some("PGCHANNELBINDING") },
    Setting { name: "load_balance_hosts", variable: Some("PGLOADBALANCEHOSTS") },
    Setting { name: "keepalives", variable: None },
    Setting { name: "keepalives_idle", variable: None },
    Setting { name: "keepalives_interval", variable: None },
];
/// The settings that the command acts on itself.
pub const OURS: [Setting; 6] = [
    Setting { name: "ssl_min_protocol_version", variable: Some("PGSSLMINPROTOCOLVERSION") },
    Setting { name: "passfile", variable: Some("PGPASSFILE") },
    Setting { name: "sslmode", variable: Some("PGSSLMODE") },
    Setting { name: "sslrootcert", variable: Some("PGSSLROOTCERT") },
    Setting { name: "sslcert", variable: Some("PGSSLCERT") },
    Setting { name: "sslkey", variable: Some("PGSSLKEY") },
];
/// These change neither which database is reached nor how safely.
const IGNORED: [&str; 7] = [
    "client_encoding",
    "fallback_application_name",
    "keepalives_count",
    "prepared_statement_cache_size",
    "sslcompression",
    "sslsni",
    "tcp_user_timeout",
];
/// Ignoring one of these could reach another database, or reach it less safely.
pub const REFUSED: [&str; 9] = [
    "schema",
    "service",
    "sslcrl",
    "sslpassword",
    "sslnegotiation",
    "require_auth",
    "requirepeer",
    "gssencmode",
    "replication",
];

pub fn is_supported(name: &str) -> bool {
    DRIVER.iter().chain(&OURS).any(|setting| setting.name == name) || IGNORED.contains(&name)
}

/// Whether libpq or a common driver has a setting of this name.
pub fn is_known(name: &str) -> bool {
    is_supported(name) || REFUSED.contains(&name)
}
