//! Which proxy a webhook is reached through. The environment is read as curl reads it.

use std::fmt;
use std::net::IpAddr;

use canary_core::{Error, Result};
use percent_encoding::percent_decode_str;
use ureq::ProxyProtocol;
use ureq::http::Uri;
use ureq::http::uri::Authority;

pub struct Proxy {
    /// The environment variable that names it.
    variable: &'static str,
    protocol: ProxyProtocol,
    host: String,
    port: u16,
    pub login: Option<Login>,
}

pub struct Login {
    pub user: String,
    pub password: String,
}

impl Proxy {
    /// `None` if the URL is reached directly. `read` gives an environment variable.
    pub fn for_url(url: &Uri, read: impl Fn(&str) -> Option<String>) -> Result<Option<Self>> {
        let first_set = |variables: &[&'static str]| {
            variables.iter().find_map(|name| Some((*name, read(name).filter(|value| !value.is_empty())?)))
        };
        if let Some((_, list)) = first_set(&["no_proxy", "NO_PROXY"])
            && is_exempt(url.host().unwrap_or_default(), &list)
        {
            return Ok(None);
        }
        // HTTP_PROXY is never read, since under CGI a request's header can set it.
        let variables: &[_] = match url.scheme_str() {
            Some("https") => &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
            _ => &["http_proxy", "all_proxy", "ALL_PROXY"],
        };
        let Some((variable, text)) = first_set(variables) else { return Ok(None) };
        match Self::parse(variable, text.trim()) {
            Some(proxy) => Ok(Some(proxy)),
            None => Err(Error::input(format!("{variable} is not the URL of an HTTP, HTTPS or SOCKS proxy"))),
        }
    }

    /// Reads `[scheme://][user[:password]@]host[:port][/]`.
    fn parse(variable: &'static str, text: &str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        let protocol = ProxyProtocol::try_from(scheme).ok()?;
        let (login, rest) = match rest.rsplit_once('@') {
            Some((login, rest)) => (Some(Login::parse(login)), rest),
            None => (None, rest),
        };
        let address: Authority = rest.split('/').next()?.parse().ok()?;
        let port = match address.port_u16() {
            Some(port) => port,
            None if address.as_str() != address.host() => return None,
            None if protocol == ProxyProtocol::Https => 443,
            None => 1080,
        };
        Some(Self { variable, protocol, host: address.host().into(), port, login })
    }

    /// Whether it speaks HTTP, with or without TLS, rather than SOCKS.
    pub fn is_http(&self) -> bool {
        matches!(self.protocol, ProxyProtocol::Http | ProxyProtocol::Https)
    }

    pub fn scheme(&self) -> String {
        self.protocol.to_string().to_lowercase()
    }

    pub fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    /// For a connection that the proxy passes on unread, by CONNECT or SOCKS.
    pub fn tunnel(&self) -> std::result::Result<ureq::Proxy, ureq::Error> {
        let mut builder = ureq::Proxy::builder(self.protocol).host(&self.host).port(self.port);
        if let Some(Login { user, password }) = &self.login {
            builder = builder.username(user).password(password);
        }
        builder.build()
    }
}

/// Without its login.
impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the proxy {}://{} from {}", self.scheme(), self.address(), self.variable)
    }
}

impl Login {
    fn parse(text: &str) -> Self {
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (user, password) = text.split_once(':').unwrap_or((text, ""));
        Self { user: decoded(user), password: decoded(password) }
    }
}

/// Whether `no_proxy` lists the host. No name is resolved, so `localhost` is not 127.0.0.1.
fn is_exempt(host: &str, list: &str) -> bool {
    if list == "*" {
        return true;
    }
    let mut entries = list.split([',', ' ', '\t']).filter(|entry| !entry.is_empty());
    match host.trim_matches(['[', ']']).parse() {
        Ok(address) => entries.any(|entry| is_in_network(address, entry)),
        Err(_) => entries.any(|entry| is_in_domain(host, entry)),
    }
}

/// An entry covers its subdomains. `*.domain`, which curl ignores and others don't, covers only those.
fn is_in_domain(host: &str, entry: &str) -> bool {
    let host = host.trim_end_matches('.').to_ascii_lowercase();
    let entry = entry.trim_matches('.').to_ascii_lowercase();
    let domain = entry.strip_prefix("*.").unwrap_or(&entry);
    host == entry || host.ends_with(&format!(".{domain}"))
}

/// The entry is an address, or a network such as `10.0.0.0/8`.
fn is_in_network(address: IpAddr, entry: &str) -> bool {
    let (network, prefix) = entry.split_once('/').unwrap_or((entry, ""));
    let (differing, width) = match (address, network.trim_matches(['[', ']']).parse()) {
        (IpAddr::V4(own), Ok(IpAddr::V4(other))) => (u128::from(own.to_bits() ^ other.to_bits()) << 96, 32),
        (IpAddr::V6(own), Ok(IpAddr::V6(other))) => (own.to_bits() ^ other.to_bits(), 128),
        _ => return false,
    };
    match prefix.parse::<u32>() {
        Ok(bits @ 1..) => bits <= width && differing.leading_zeros() >= bits,
        _ => differing == 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(url: &str, environment: &[(&str, &str)]) -> Result<Option<String>> {
        let read = |wanted: &str| Some(environment.iter().find(|(name, _)| *name == wanted)?.1.to_owned());
        Ok(Proxy::for_url(&url.parse().unwrap(), read)?.map(|proxy| proxy.to_string()))
    }

    #[test]
    fn the_variable_of_the_scheme_comes_first_and_lower_case_before_upper() {
        let all = [("ALL_PROXY", "d"), ("all_proxy", ""), ("HTTPS_PROXY", "b"), ("HTTP_PROXY", "c")];
        assert_eq!(chosen("http://h/", &all).unwrap().unwrap(), "the proxy http://d:1080 from ALL_PROXY");
        assert_eq!(chosen("https://h/", &all).unwrap().unwrap(), "the proxy http://b:1080 from HTTPS_PROXY");
        let both = [("HTTPS_PROXY", "b"), ("https_proxy", "https://me:hu/sh@a/")];
        assert_eq!(chosen("https://h/", &both).unwrap().unwrap(), "the proxy https://a:443 from https_proxy");
        assert_eq!(chosen("http://h/", &both).unwrap(), None);
    }

    #[test]
    fn a_proxy_that_cannot_be_read_is_an_error_that_does_not_quote_it() {
        for text in ["ftp://hush", "http://me:hush", "http://"] {
            let error = chosen("http://h/", &[("http_proxy", text)]).unwrap_err();
            assert_eq!(error.message, "http_proxy is not the URL of an HTTP, HTTPS or SOCKS proxy");
        }
    }

    #[test]
    fn no_proxy_lists_domains_addresses_and_networks() {
        let list = "localhost, .Example.com., *.corp,10.0.0.0/8 , ::1,fd00::/9, 192.168.1.1/33";
        for host in ["localhost", "example.com", "A.EXAMPLE.com.", "a.corp", "10.2.3.4", "[::1]", "[fd7f::2]"]
        {
            assert!(is_exempt(host, list), "{host}");
        }
        for host in ["127.0.0.1", "notexample.com", "corp", "11.0.0.1", "[fd80::2]", "192.168.1.1"] {
            assert!(!is_exempt(host, list), "{host}");
        }
        assert!(is_exempt("any", "*"));
    }
}
