//! The reason that a webhook gives in the body of a refusal, made fit for a log.

use std::io::Read;

use percent_encoding::percent_decode_str;
use ureq::http::Uri;

use crate::output;

const MOST_READ: u64 = 64 << 10;
const MOST_SHOWN: usize = 300;
/// A shorter part of a URL is more likely a word that the reason needs than a token.
const SHORTEST_TOKEN: usize = 8;
/// The same for the end of the path, where most services have their token.
const SHORTEST_LAST_TOKEN: usize = 4;

/// The start of the body on one line, without the URL, which many servers quote. Control characters
/// are escaped where it is printed.
pub fn reason(body: impl Read, url: &Uri) -> Option<String> {
    let mut bytes = Vec::new();
    // What came before a failure or a timeout is still worth showing.
    let _ = body.take(MOST_READ).read_to_end(&mut bytes);
    let mut text = String::from_utf8_lossy(&bytes).into_owned();
    for secret in secrets_of(url) {
        text = text.replace(secret, "***");
        text = text.replace(&*percent_decode_str(secret).decode_utf8_lossy(), "***");
    }
    let line = output::brief(&text, MOST_SHOWN);
    if line.is_empty() { None } else { Some(line) }
}

/// Longest first, so that no part is left of one that holds another.
fn secrets_of(url: &Uri) -> Vec<&str> {
    let mut secrets = Vec::new();
    if url.path() != "/" {
        secrets.push(url.path());
    }
    let segments = url.path().split('/');
    let last = segments.clone().rfind(|segment| !segment.is_empty());
    secrets.extend(last.filter(|last| last.len() >= SHORTEST_LAST_TOKEN));
    secrets.extend(segments.filter(|segment| segment.len() >= SHORTEST_TOKEN));
    for parameter in url.query().unwrap_or_default().split('&') {
        let value = parameter.split_once('=').map_or(parameter, |(_, value)| value);
        if value.len() >= SHORTEST_LAST_TOKEN {
            secrets.push(value);
        }
    }
    secrets.extend(url.host());
    if let Some((login, _)) = url.authority().and_then(|authority| authority.as_str().rsplit_once('@')) {
        secrets.push(login.split_once(':').map_or(login, |(_, password)| password));
    }
    secrets.retain(|secret| !secret.is_empty());
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(body: &str) -> Option<String> {
        let url = "https://me:sesame@hooks.example/api/T0123456/hush?token=a%2Fbcd&v=2".parse().unwrap();
        reason(body.as_bytes(), &url)
    }

    #[test]
    fn a_reason_is_one_short_line() {
        assert_eq!(shown("invalid api token:\r\n  v2 expired\n").unwrap(), "invalid api token: v2 expired");
        assert_eq!(shown(&"é".repeat(301)).unwrap(), "é".repeat(300) + "...");
        assert_eq!(shown(" \n"), None);
    }

    #[test]
    fn no_part_of_the_url_that_could_be_its_secret_is_shown() {
        assert_eq!(shown("Cannot POST /api/T0123456/hush").unwrap(), "Cannot POST ***");
        assert_eq!(shown(r"\/T0123456\/hush a/bcd sesame hooks.example").unwrap(), r"\/***\/*** *** *** ***");
    }
}
