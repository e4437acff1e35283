//! libpq's two spellings of connection settings: a URL, and a keyword string.

use std::collections::BTreeMap;

use canary_core::{Error, Result};

use super::decoded;
use super::names::is_known;

/// Settings by name, as they were written. An empty value means that there is none.
pub type Written = BTreeMap<String, String>;

struct Endpoint {
    host: String,
    port: String,
}

impl Endpoint {
    fn parse(text: &str) -> Result<Self> {
        let bracketed = text.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let (host, port) = match bracketed {
            Some((host, port)) => (host, port.trim_start_matches(':')),
            None => text.split_once(':').unwrap_or((text, "")),
        };
        Ok(Self { host: decoded(host)?, port: port.into() })
    }
}

/// `rest` follows the scheme and its colon.
pub fn read_url(rest: &str) -> Result<Written> {
    let Some(rest) = rest.strip_prefix("//") else {
        return Err(Error::input("a Postgres URL starts with postgres://"));
    };
    let (address, query) = split_off_query(rest);
    let (login, place) = address.rsplit_once('@').unwrap_or(("", address));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (hosts, dbname) = place.split_once('/').unwrap_or((place, ""));
    let mut endpoints: Vec<_> = hosts.split(',').map(Endpoint::parse).collect::<Result<_>>()?;

    let mut written = Written::new();
    for (name, value) in [("user", user), ("password", password), ("dbname", dbname)] {
        written.insert(name.into(), decoded(value)?);
    }
    let in_query = read_query(query, &endpoints[0].port, &mut written)?;
    if !in_query.is_empty() {
        endpoints = in_query;
    }
    let hosts: Vec<_> = endpoints.iter().map(|endpoint| endpoint.host.as_str()).collect();
    let ports: Vec<_> = endpoints.iter().map(|endpoint| endpoint.port.as_str()).collect();
    written.insert("host".into(), hosts.join(","));
    written.entry("port".into()).or_insert(ports.join(","));
    Ok(written)
}

/// People leave `?`, `/` and `@` unescaped in passwords, so a query is known by its first `name=`.
fn split_off_query(rest: &str) -> (&str, &str) {
    for (at, _) in rest.match_indices('?') {
        let query = &rest[at + 1..];
        let Some((name, _)) = query.split_once('=') else { continue };
        let looks_like_a_name = name.chars().all(|c| c.is_ascii_lowercase() || c == '_');
        if is_known(name) || name == "ssl" || (looks_like_a_name && !query.contains('@')) {
            return (&rest[..at], query);
        }
    }
    (rest.strip_suffix('?').unwrap_or(rest), "")
}

/// Adds the query's settings to `written`, and returns the hosts among them.
fn read_query(query: &str, usual_port: &str, written: &mut Written) -> Result<Vec<Endpoint>> {
    let mut endpoints = Vec::new();
    for setting in query.split('&').filter(|setting| !setting.is_empty()) {
        let Some((name, value)) = setting.split_once('=') else {
            return Err(Error::input("a setting in the URL has no ="));
        };
        match name {
            "host" => {
                let host = decoded(value)?;
                // SQLAlchemy repeats `host`, each with its port.
                if host.matches(':').count() == 1 {
                    endpoints.push(Endpoint::parse(&host)?);
                } else {
                    endpoints.push(Endpoint { host, port: usual_port.into() });
                }
            }
            "ssl" => {
                let mode = match value {
                    "true" => "require",
                    "false" => "disable",
                    mode => mode,
                };
                written.insert("sslmode".into(), mode.into());
            }
            _ => {
                written.insert(decoded(name)?, decoded(value)?);
            }
        }
    }
    Ok(endpoints)
}

pub fn read_keywords(text: &str) -> Result<Written> {
    let mut written = Written::new();
    let mut rest = text;
    while !rest.is_empty() {
        let Some((name, after_name)) = rest.split_once('=') else {
            return Err(Error::input("a word in the keyword string has no =")
                .hint("Put a value with spaces in single quotes."));
        };
        let (value, after_value) = read_value(after_name.trim_start())?;
        written.insert(name.trim().into(), value);
        rest = after_value.trim_start();
    }
    Ok(written)
}

/// The value that `text` starts with, and what follows it.
fn read_value(text: &str) -> Result<(String, &str)> {
    let is_quoted = text.starts_with('\'');
    let mut chars = text.strip_prefix('\'').unwrap_or(text).chars();
    let mut value = String::new();
    loop {
        match chars.next() {
            None if is_quoted => return Err(Error::input("a quote in the keyword string is not closed")),
            None => break,
            Some('\\') => value.extend(chars.next()),
            Some('\'') if is_quoted => break,
            Some(c) if c.is_whitespace() && !is_quoted => break,
            Some(c) => value.push(c),
        }
    }
    Ok((value, chars.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gives_each_of_its_parts() {
        let written = read_url("//app:p%40ss@db1:5433,[::1]/shop?ssl=true").unwrap();
        assert_eq!(written["user"], "app");
        assert_eq!(written["password"], "p@ss");
        assert_eq!(written["host"], "db1,::1");
        assert_eq!(written["port"], "5433,");
        assert_eq!(written["dbname"], "shop");
        assert_eq!(written["sslmode"], "require");
    }

    #[test]
    fn a_password_may_have_unescaped_marks() {
        let written = read_url("//app:a?b=c/d@e@db/shop?sslmode=require").unwrap();
        assert_eq!(written["password"], "a?b=c/d@e");
        assert_eq!(written["host"], "db");
        assert_eq!(written["sslmode"], "require");
    }

    #[test]
    fn hosts_in_the_query_replace_those_before_it() {
        let written = read_url("//ignored:6000/shop?host=db1:5433&host=/run/postgresql").unwrap();
        assert_eq!(written["host"], "db1,/run/postgresql");
        assert_eq!(written["port"], "5433,6000");
    }

    #[test]
    fn a_keyword_string_may_have_spaces_quotes_and_escapes() {
        let written = read_keywords(r"host = db  password='it\'s a secret' user=a\ b").unwrap();
        assert_eq!(written["host"], "db");
        assert_eq!(written["password"], "it's a secret");
        assert_eq!(written["user"], "a b");
    }

    #[test]
    fn a_broken_keyword_string_is_refused_without_being_quoted() {
        for text in ["password='hush", "password=a hush"] {
            let error = read_keywords(text).unwrap_err();
            assert!(!error.to_string().contains("hush"), "{error}");
        }
    }
}
