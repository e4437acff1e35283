//! The way to a webhook, and what is said when it refuses. A second mock stands in for the proxy.

use canary_tests::{Db, Engine, Ran, Webhook};

/// Tries once to deliver one alert.
fn deliver(url: &str, environment: &[(&str, &str)]) -> Ran {
    let db = Db::new(Engine::Sqlite);
    db.with("SELECT canary_define('T', 'SELECT 1')");
    let mut command = db.command(&["run", "--retry-for=1ms", "--webhook", url]);
    let ran = Ran::of(command.envs(environment.iter().copied())).gave(4, "1 fail");
    assert!(!ran.err.contains("hush"), "{ran:?}");
    ran
}

fn address(mock: &Webhook) -> &str {
    mock.url.trim_start_matches("http://").trim_end_matches("/hush")
}

#[test]
fn a_proxy_is_used_when_curl_would_use_it() {
    let cases = [
        ("https_proxy", "", false),
        ("HTTP_PROXY", "", false),
        ("http_proxy", "localhost, 127.0.0.1", false),
        ("http_proxy", "127.0.0.0/8", false),
        ("all_proxy", "*", false),
        ("http_proxy", "localhost", true),
        ("ALL_PROXY", "", true),
    ];
    for (variable, no_proxy, is_used) in cases {
        let hook = Webhook::answering(&[]);
        let proxy = Webhook::answering(&[]);
        deliver(&hook.url, &[(variable, address(&proxy)), ("no_proxy", no_proxy)]);
        assert_eq!(proxy.taken().len(), usize::from(is_used), "{variable}, {no_proxy}");
        assert_eq!(hook.taken().len(), usize::from(!is_used), "{variable}, {no_proxy}");
    }
}

#[test]
fn an_http_request_is_forwarded_with_both_logins_and_not_tunnelled() {
    let hook = Webhook::answering(&[]);
    let proxy = Webhook::answering(&[]);
    let url = format!("http://me:hush@{}/hush?a=b", address(&hook));
    deliver(&url, &[("http_proxy", &format!("http://user:p%40ss@{}/", address(&proxy)))]);
    let head = &proxy.posts()[0].head;
    assert_eq!(head[0], format!("POST {}?a=b HTTP/1.1", hook.url));
    for header in [
        &format!("host: {}", address(&hook)),
        "authorization: Basic bWU6aHVzaA==",
        "proxy-authorization: Basic dXNlcjpwQHNz",
    ] {
        assert!(head.iter().any(|line| line == header), "{header} is not in {head:?}");
    }
}

#[test]
fn a_failure_names_the_proxy_and_not_its_password() {
    let hook = Webhook::answering(&[]);
    let proxy = Webhook::answering(&["407 Who"]);
    let with_login = format!("user:hush@{}", address(&proxy));
    let named = format!("the proxy http://{} from", address(&proxy));
    deliver(&hook.url, &[("http_proxy", &with_login)]).gave(4, "407").gave(4, &named);
    // The mock hangs up on a CONNECT.
    deliver(&hook.url.replace("http:", "https:"), &[("HTTPS_PROXY", &with_login)]).gave(4, &named);
    deliver(&hook.url, &[("http_proxy", &format!("ftp://{with_login}"))]).gave(4, "http_proxy is not");
    assert_eq!(hook.posts().len(), 0);
}

#[test]
fn a_refusals_reason_is_shown_escaped_and_without_the_url() {
    let hook = Webhook::answering(&["400 Bad\r\n\r\ninvalid_blocks\n\x1b[2J at /hush"]);
    deliver(&hook.url, &[]).gave(4, r"400 Bad Request (invalid_blocks \u{1b}[2J at ***)");
}
