//! The names of libpq's settings, by what the command does with them.

/// The settings that the driver is given, each with its environment variable, if it has one.
pub const DRIVER: [(&str, &str); 15] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("keepalives", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
];
/// The settings that the command acts on itself.
pub const OURS: [(&str, &str); 6] = [
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("passfile", "PGPASSFILE"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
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
    DRIVER.iter().chain(&OURS).any(|(known, _)| *known == name) || IGNORED.contains(&name)
}

/// Whether libpq or a common driver has a setting of this name.
pub fn is_known(name: &str) -> bool {
    is_supported(name) || REFUSED.contains(&name)
}
