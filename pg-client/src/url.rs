//! Rewrites a URL as SQLAlchemy, other drivers and people write it into one that libpq reads.

use canary_core::{Error, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_');

/// `rest` follows the scheme and its colon. `is_setting` knows libpq's keywords.
pub fn for_libpq(rest: &str, has_driver: bool, is_setting: &dyn Fn(&str) -> bool) -> Result<String> {
    let Some(rest) = rest.strip_prefix("//") else {
        return Err(Error::input("a Postgres URL starts with postgres://"));
    };
    let (address, query) = split_off_query(rest, is_setting);
    let (login, place) = split_off_login(address);
    let (hosts, database) = place.split_once('/').unwrap_or((place, ""));
    let login: Vec<_> = login.splitn(2, ':').map(escaped).collect();
    let usual_port = hosts.split(',').next().and_then(port_of).unwrap_or_default();
    let query = settings(query, usual_port, has_driver)?.join("&");
    Ok(format!("postgresql://{}@{hosts}/{}?{query}", login.join(":"), escaped(database)))
}

/// What is escaped already stays so, and a `%` that begins no escape stands for itself.
fn escaped(text: &str) -> String {
    utf8_percent_encode(&percent_decode_str(text).decode_utf8_lossy(), ESCAPED).to_string()
}

/// People leave `?`, `/` and `@` unescaped in passwords, so a query is known by its names.
fn split_off_query<'a>(rest: &'a str, is_setting: &dyn Fn(&str) -> bool) -> (&'a str, &'a str) {
    for (at, _) in rest.match_indices('?') {
        let query = &rest[at + 1..];
        // A later `?` may begin the query, and then the settings are that one's.
        let up_to_next = query.split('?').next().unwrap_or_default();
        let Some((name, _)) = query.split_once('=') else { continue };
        let looks_like_a_name = name.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
        let mut names = up_to_next.split('&').filter_map(|setting| Some(setting.split_once('=')?.0));
        if names.any(|name| is_setting(name) || name == "ssl") || (looks_like_a_name && !query.contains('@'))
        {
            return (&rest[..at], query);
        }
    }
    (rest.strip_suffix('?').unwrap_or(rest), "")
}

/// An `@` after a `/` is in the database's name, unless a password has begun before that.
fn split_off_login(address: &str) -> (&str, &str) {
    match address.rsplit_once('@') {
        Some((login, place)) if !login.split(':').next().unwrap_or_default().contains('/') => (login, place),
        _ => address.split_once('@').filter(|(login, _)| !login.contains('/')).unwrap_or(("", address)),
    }
}

fn port_of(host: &str) -> Option<&str> {
    let (name, port) = host.rsplit_once(':')?;
    (!name.contains(':') || name.ends_with(']')).then_some(port)
}

fn settings(query: &str, usual_port: &str, has_driver: bool) -> Result<Vec<String>> {
    let mut settings = Vec::new();
    let mut hosts = Vec::new();
    for setting in query.split('&').filter(|setting| !setting.is_empty()) {
        let Some((name, value)) = setting.split_once('=') else {
            return Err(Error::input("a setting in the URL has no ="));
        };
        match (name, value) {
            ("host", _) => hosts.push(percent_decode_str(value).decode_utf8_lossy()),
            ("prepared_statement_cache_size", _) => {}
            ("ssl", "true") => settings.push("sslmode=require".into()),
            ("ssl", "false") => settings.push("sslmode=disable".into()),
            ("ssl", mode) => settings.push(format!("sslmode={}", escaped(mode))),
            // SQLAlchemy writes a space as a plus.
            ("options", _) if has_driver || value.starts_with("-c+") => {
                settings.push(format!("options={}", escaped(&value.replace('+', " "))));
            }
            _ => settings.push(format!("{}={}", escaped(name), escaped(value))),
        }
    }
    // SQLAlchemy repeats `host`, each with its port. A `port` of the query's own comes later, and wins.
    let mut names = Vec::new();
    let mut ports = Vec::new();
    for host in &hosts {
        let port = port_of(host).filter(|port| !host.contains('/') || port.parse::<u16>().is_ok());
        names.push(port.map_or(&**host, |port| host[..host.len() - port.len() - 1].trim_matches(['[', ']'])));
        ports.push(port.unwrap_or(usual_port));
    }
    if !hosts.is_empty() {
        settings.insert(0, format!("host={}&port={}", escaped(&names.join(",")), ports.join(",")));
    }
    Ok(settings)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ffi::{self, Options};

    fn read(rest: &str) -> Options {
        let url = for_libpq(rest, false, &|name| name == "sslmode").unwrap();
        ffi::parse(&std::ffi::CString::new(url).unwrap()).unwrap()
    }

    #[test]
    fn a_url_gives_each_of_its_parts() {
        let options = read("//app:p%40ss@db1:5433,[::1]/shop?ssl=true&options=-c+a%3Db");
        assert_eq!(options["user"], "app");
        assert_eq!(options["password"], "p@ss");
        assert_eq!(options["host"], "db1,::1");
        assert_eq!(options["port"], "5433,");
        assert_eq!(options["dbname"], "shop");
        assert_eq!(options["sslmode"], "require");
        assert_eq!(options["options"], "-c a=b");
    }

    #[test]
    fn a_password_may_have_unescaped_marks() {
        let options = read("//app:a?b=c/d@e%z@db/shop?sslmode=require");
        assert_eq!(options["password"], "a?b=c/d@e%z");
        assert_eq!(options["host"], "db");
        assert_eq!(options["sslmode"], "require");
    }

    #[test]
    fn a_database_may_have_an_at_in_its_name() {
        assert_eq!(read("//db/a@b")["dbname"], "a@b");
        assert_eq!(read("//app@db/a@b")["user"], "app");
    }

    #[test]
    fn hosts_in_the_query_replace_those_before_it() {
        let options = read("//ignored:6000/shop?host=db1:5433&host=/run/postgresql");
        assert_eq!(options["host"], "db1,/run/postgresql");
        assert_eq!(options["port"], "5433,6000");
        assert_eq!(read("///shop?host=/run/postgresql:5433")["port"], "5433");
    }

    #[test]
    fn an_unknown_setting_hides_none_that_follows_it() {
        let is_setting = |name: &str| ["sslmode", "password"].contains(&name);
        for query in ["currentSchema=x", "currentSchema=x&sslmode=verify-full", "a.b=x&password=p@ss"] {
            assert_eq!(split_off_query(&format!("app@db/shop?{query}"), &is_setting), ("app@db/shop", query));
        }
    }
}
