//! Which database is meant, and how to reach it. libpq reads the settings, the environment and the
//! service and password files; this adds canary's defaults. No error here quotes a password.

use std::ffi::CString;
use std::path::{Path, PathBuf};

use canary_core::{Error, Result};

use crate::ffi::{self, Link, Options};
use crate::url;

/// libpq refuses this only once it has gathered every setting, and before it opens a socket.
const HALT: (&str, &str) = ("target_session_attrs", "halt");

const DEFAULTS: [(&str, &str); 3] =
    [("connect_timeout", "10"), ("fallback_application_name", "canary"), ("keepalives_idle", "60")];

/// No keyword of libpq's.
const PASSWORD_FROM_FILE: &str = "password from file";

const DEBIAN_SOCKETS: &str = "/var/run/postgresql";

#[derive(Clone)]
pub struct Settings {
    /// Those that were written, and canary's defaults. The files are read anew for each connection.
    pub(crate) options: Options,
    /// With all that libpq adds.
    effective: Options,
}

/// Where a database is, for people.
pub struct Address<'a> {
    pub host: &'a str,
    pub port: &'a str,
    pub database: &'a str,
    pub user: &'a str,
}

impl Settings {
    /// `rest` follows the scheme and its colon. SQLAlchemy's schemes name a driver too.
    pub fn from_url(rest: &str, has_driver: bool) -> Result<Self> {
        let known = keywords();
        Self::from_keywords(&url::for_libpq(rest, has_driver, &|name| known.contains_key(name))?)
    }

    pub fn from_keywords(text: &str) -> Result<Self> {
        let text = CString::new(text).map_err(|_| Error::input("the settings have a NUL"))?;
        let mut options = ffi::parse(&text).map_err(|message| unreadable(&message))?;
        options.retain(|_, value| !value.is_empty());
        refuse_swallowed_password(&options)?;
        // Text is always exchanged as UTF-8.
        options.insert("client_encoding".into(), "UTF8".into());
        let effective = effective(&options)?;
        let mut settings = Self { options, effective };
        if settings.get("replication").is_some_and(|value| !["0", "off", "false", "no"].contains(&value)) {
            return Err(Error::input("the setting replication is not supported"));
        }
        settings.add_defaults();
        settings.choose_certificates()?;
        Ok(settings)
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.effective.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn default_to(&mut self, name: &str, value: &str) {
        if self.get(name).is_none() {
            self.options.insert(name.into(), value.into());
            self.effective.insert(name.into(), value.into());
        }
    }

    fn add_defaults(&mut self) {
        for (name, value) in DEFAULTS {
            self.default_to(name, value);
        }
        // The libpq that is built in has Postgres's own default, and Debian's psql has this one.
        if self.get("hostaddr").is_none() && self.get("host").is_none() && Path::new(DEBIAN_SOCKETS).is_dir()
        {
            self.default_to("host", DEBIAN_SOCKETS);
            self.keep_password_of_localhost();
        }
    }

    /// In the password file, `localhost` stands only for libpq's own socket folder. libpq looks the
    /// password up before it halts.
    fn keep_password_of_localhost(&mut self) {
        if let Some(password) = self.effective.get(PASSWORD_FROM_FILE).cloned() {
            self.default_to("password", &password);
        }
    }

    fn choose_certificates(&mut self) -> Result<()> {
        let has_usual = |name| usual_file(name).is_some_and(|file| file.exists());
        if let Some(certificate) = self.get("sslcert").map(String::from)
            && !has_usual("postgresql.key")
        {
            self.default_to("sslkey", &certificate);
        }
        if self.get("sslrootcert").is_none() && !has_usual("root.crt") {
            let only_sockets = self.address().host.split(',').all(|host| host.starts_with(['/', '@']));
            match self.get("sslmode") {
                Some("verify-full") => self.default_to("sslrootcert", "system"),
                // Anyone can get some certificate from a public authority.
                Some("verify-ca") if !only_sockets => {
                    return Err(Error::input("sslmode=verify-ca needs sslrootcert"));
                }
                _ => {}
            }
        }
        let revokes = self.get("sslcrl").or(self.get("sslcrldir")).is_some() || has_usual("root.crl");
        if revokes && self.get("sslrootcert") == Some("system") {
            return Err(Error::input(
                "libpq would ignore the revocation list (sslcrl) under the system's roots",
            )
            .hint("Name the authority's certificate in sslrootcert."));
        }
        Ok(())
    }

    /// Those that no message may show.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        ["password", "sslpassword", "oauth_client_secret"].into_iter().filter_map(|name| self.get(name))
    }

    pub fn address(&self) -> Address<'_> {
        let user = self.get("user").unwrap_or_default();
        Address {
            host: self.get("host").or(self.get("hostaddr")).unwrap_or("/tmp"),
            port: self.get("port").unwrap_or("5432"),
            database: self.get("dbname").unwrap_or(user),
            user,
        }
    }

    pub fn name(&self) -> String {
        let Address { host, port, database, user } = self.address();
        format!("{database} on {host}:{port} as {user}")
    }
}

fn usual_file(name: &str) -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".postgresql").join(name))
}

fn keywords() -> Options {
    ffi::parse(c"").unwrap_or_default()
}

fn effective(options: &Options) -> Result<Options> {
    let mut halting = options.clone();
    halting.insert(HALT.0.into(), HALT.1.into());
    let link = Link::open(&halting).ok_or_else(|| Error::internal("libpq has no memory"))?;
    let message = link.message();
    if !message.contains(HALT.0) {
        return Err(Error::input(message.trim_end()));
    }
    let mut effective = link.options();
    effective.insert(PASSWORD_FROM_FILE.into(), link.password().unwrap_or_default());
    Ok(effective)
}

/// libpq's message quotes a word, which may be the second half of a password.
fn unreadable(message: &str) -> Error {
    let quoted = message.split('"').nth(1).unwrap_or_default();
    if message.starts_with("invalid connection option") || message.starts_with("invalid URI query parameter")
    {
        let error = Error::input("a setting has an unknown name");
        return error.suggest(quoted, keywords().keys().map(String::as_str));
    }
    if message.starts_with("missing \"=\"") {
        return Error::input("a word in the keyword string has no =")
            .hint("Put a value with spaces in single quotes.");
    }
    Error::input(message.split('"').next().unwrap_or_default().trim_end_matches([':', ' ', '\n']))
}

/// After a slip in the syntax a password can be part of another value, which messages would show.
fn refuse_swallowed_password(options: &Options) -> Result<()> {
    for (name, value) in options {
        let value = value.to_lowercase().replace(' ', "");
        let is_free_text = name.ends_with("password") || name.starts_with("oauth_");
        if !is_free_text && ["password=", "pwd=", "://"].iter().any(|sign| value.contains(sign)) {
            return Err(Error::input(format!("the value of {name} runs on into another setting")));
        }
    }
    let is_a_port = |port: &str| port.trim().is_empty() || port.trim().parse::<u16>().is_ok();
    if options.get("port").is_some_and(|ports| !ports.split(',').all(is_a_port)) {
        return Err(Error::input("the port is not a number"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(keywords: &str) -> String {
        Settings::from_keywords(keywords).err().expect("a refusal").to_string()
    }

    #[test]
    fn a_default_gives_way_to_what_is_written() {
        let settings = Settings::from_keywords("host=db user=app port=1 dbname=a connect_timeout=3").unwrap();
        assert_eq!(settings.name(), "a on db:1 as app");
        assert_eq!(settings.options["connect_timeout"], "3");
        assert_eq!(settings.options["keepalives_idle"], "60");
    }

    #[test]
    fn what_this_libpq_lacks_is_refused_by_name() {
        assert!(refusal("host=db gssencmode=require").contains("GSSAPI"));
    }

    #[test]
    fn a_broken_keyword_string_is_refused_without_being_quoted() {
        for text in ["password='hush", "password=a hush", "password=a hush=b", "dbname= password=hush"] {
            assert!(!refusal(text).contains("hush"), "{text}");
        }
    }
}
