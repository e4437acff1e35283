//! libpq's connection settings: from a URL or a keyword string, over those of the environment.

use std::collections::BTreeMap;
use std::path::Path;

use canary_core::{Error, Result};

use super::{decoded, pgpass};

/// Each with its environment variable. The driver reads these itself.
const DRIVER: [(&str, &str); 15] = [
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
const OURS: [(&str, &str); 6] = [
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
const REFUSED: [&str; 9] = [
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

pub struct Settings(BTreeMap<String, String>);

/// `rest` follows the scheme and its colon.
pub fn from_url(rest: &str) -> Result<Settings> {
    let rest =
        rest.strip_prefix("//").ok_or_else(|| Error::input("a Postgres URL starts with postgres://"))?;
    // People leave ? / and @ unescaped in passwords, so a query is known by its first `name=`.
    let starts_query = |at: &usize| {
        let name = rest[at + 1..].split_once('=').map(|(name, _)| name);
        name.is_some_and(|name| is_known(name) || (name.chars().all(is_name) && !rest[*at..].contains('@')))
    };
    let (address, query) = match rest.match_indices('?').map(|(at, _)| at).find(starts_query) {
        Some(at) => (&rest[..at], &rest[at + 1..]),
        None => (rest.strip_suffix('?').unwrap_or(rest), ""),
    };
    let (login, place) = address.rsplit_once('@').unwrap_or(("", address));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (hosts, dbname) = place.split_once('/').unwrap_or((place, ""));
    let mut hosts: Vec<_> = hosts.split(',').map(host_and_port).collect::<Result<_>>()?;
    let mut given = BTreeMap::new();
    for (name, value) in [("user", user), ("password", password), ("dbname", dbname)] {
        given.insert(name.into(), decoded(value)?);
    }
    let mut more_hosts = Vec::new();
    for setting in query.split('&').filter(|setting| !setting.is_empty()) {
        match setting.split_once('=').ok_or_else(|| Error::input("a setting in the URL has no ="))? {
            // SQLAlchemy repeats `host`, each with its port.
            ("host", host) if decoded(host)?.matches(':').count() == 1 => {
                more_hosts.push(host_and_port(&decoded(host)?)?)
            }
            ("host", host) => more_hosts.push((decoded(host)?, hosts[0].1.clone())),
            ("ssl", mode) => drop(
                given.insert("sslmode".into(), mode.replace("true", "require").replace("false", "disable")),
            ),
            (name, value) => drop(given.insert(decoded(name)?, decoded(value)?)),
        }
    }
    if !more_hosts.is_empty() {
        hosts = more_hosts;
    }
    let (hosts, ports): (Vec<_>, Vec<_>) = hosts.into_iter().unzip();
    given.insert("host".into(), hosts.join(","));
    given.entry("port".into()).or_insert(ports.join(","));
    Settings::complete(given)
}

fn host_and_port(text: &str) -> Result<(String, String)> {
    let (host, port) = match text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((host, port)) => (host, port.trim_start_matches(':')),
        None => text.split_once(':').unwrap_or((text, "")),
    };
    Ok((decoded(host)?, port.into()))
}

pub fn from_keywords(text: &str) -> Result<Settings> {
    let (mut given, mut rest) = (BTreeMap::new(), text);
    while !rest.is_empty() {
        let (name, after) = rest.split_once('=').ok_or_else(|| {
            Error::input("a word in the keyword string has no =")
                .hint("Put a value with spaces in single quotes.")
        })?;
        let quoted = after.trim_start().strip_prefix('\'');
        let (mut chars, mut value) = (quoted.unwrap_or(after.trim_start()).chars(), String::new());
        loop {
            match (chars.next(), quoted) {
                (Some('\\'), _) => value.extend(chars.next()),
                (None, Some(_)) => return Err(Error::input("a quote in the keyword string is not closed")),
                (Some('\''), Some(_)) | (None, None) => break,
                (Some(c), None) if c.is_whitespace() => break,
                (Some(c), _) => value.push(c),
            }
        }
        given.insert(name.trim().into(), value);
        rest = chars.as_str().trim_start();
    }
    Settings::complete(given)
}

fn is_name(c: char) -> bool {
    c.is_ascii_lowercase() || c == '_'
}

fn is_supported(name: &str) -> bool {
    DRIVER.iter().chain(&OURS).any(|(known, _)| *known == name) || IGNORED.contains(&name)
}

fn is_known(name: &str) -> bool {
    is_supported(name) || REFUSED.contains(&name) || name == "ssl"
}

impl Settings {
    fn complete(mut given: BTreeMap<String, String>) -> Result<Self> {
        given.retain(|name, value| !value.is_empty() && (name != "gssencmode" || value == "require"));
        if let Some(name) = given.keys().find(|name| !is_supported(name)) {
            // An unknown name may be the second half of a password.
            let supported = DRIVER.iter().chain(&OURS).map(|(name, _)| *name);
            return Err(match REFUSED.contains(&name.as_str()) {
                true => Error::input(format!("the setting {name} is not supported")),
                false => Error::input("a setting has an unknown name").suggest(name, supported),
            });
        }
        // After a slip in the syntax a password can be part of another value, which messages would show.
        let has_swallowed = |value: &str| {
            ["password=", "pwd=", "://"]
                .iter()
                .any(|sign| value.to_lowercase().replace(' ', "").contains(sign))
        };
        if let Some((name, _)) =
            given.iter().find(|(name, value)| *name != "password" && has_swallowed(value))
        {
            return Err(Error::input(format!("the value of {name} runs on into another setting")));
        }
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        if variable("PGSERVICE").is_some() && !(given.contains_key("host") && given.contains_key("dbname")) {
            return Err(Error::input("PGSERVICE is set, and service files are not read")
                .hint("Name the host and the database."));
        }
        let socket = if Path::new("/var/run/postgresql").is_dir() { "/var/run/postgresql" } else { "/tmp" };
        let inherited = DRIVER.iter().chain(&OURS).filter(|(_, from)| !from.is_empty());
        let defaults = inherited.map(|(name, from)| (*name, variable(from))).chain([
            ("user", variable("USER").or(variable("LOGNAME"))),
            ("port", Some("5432".into())),
            ("application_name", Some("canary".into())),
            ("connect_timeout", Some("10".into())),
            ("keepalives_idle", Some("60".into())),
        ]);
        for (name, value) in defaults.filter_map(|(name, value)| Some((name, value?))) {
            given.entry(name.into()).or_insert(value);
        }
        let host = given.get("hostaddr").cloned().unwrap_or(socket.into());
        given.entry("host".into()).or_insert(host);
        // The driver has older names for these.
        if let Some(wanted) = given.get_mut("target_session_attrs") {
            *wanted = wanted
                .replace("prefer-standby", "any")
                .replace("standby", "read-only")
                .replace("primary", "read-write");
        }
        crate::secrets::keep(given.get("password").map_or("", String::as_str));
        let settings = Self(given);
        settings.config().map(|_| settings)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Host, port, database and user.
    pub fn address(&self) -> [&str; 4] {
        let user = self.get("user");
        [self.get("host"), self.get("port"), self.get("dbname").or(user), user].map(Option::unwrap_or_default)
    }

    pub fn name(&self) -> String {
        let [host, port, database, user] = self.address();
        format!("{database} on {host}:{port} as {user}")
    }

    /// Without TLS, which is set for each attempt. The password file is read anew, since passwords rotate.
    pub fn config(&self) -> Result<tokio_postgres::Config> {
        let setting = |(name, _): &(&str, &str)| {
            let value = self
                .get(name)
                .map(String::from)
                .or_else(|| (*name == "password").then(|| pgpass::password(self))?)?;
            Some(format!("{name}='{}' ", value.replace('\\', "\\\\").replace('\'', "\\'")))
        };
        let text: String = DRIVER.iter().filter_map(setting).collect();
        text.parse().map_err(|error| Error::input(crate::db::with_causes(&error)))
    }
}
