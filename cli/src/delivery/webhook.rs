//! One POST. The URL is a secret, so no message here holds any of it.

use std::time::{Duration, SystemTime};

use canary_core::api::results::Alert;
use canary_core::{Error, Result};
use ureq::config::Config;
use ureq::http::{Response, Uri};
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};
use ureq::typestate::WithBody;
use ureq::{Agent, Body, RequestBuilder};

use super::proxy::Proxy;
use super::{forwarding, message, refusal};
use crate::args::{Cycling, MessageFormat};
use crate::sample::SampleLimit;
use crate::{secrets, stop};

/// The most that a Retry-After is believed.
pub const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// After a signal, an answer that is on its way can still save a repeat.
const GRACE: Duration = Duration::from_secs(2);

pub struct Webhook {
    url: Uri,
    format: MessageFormat,
    sample: SampleLimit,
    pub timeout: Duration,
    /// Whose alerts it gets, among many databases.
    tenant: Option<String>,
}

pub enum Answer {
    Taken,
    Refused { why: String, retry_after: Option<Duration> },
}

fn web_url(text: &str) -> Option<Uri> {
    let url: Uri = text.parse().ok()?;
    let is_web = matches!(url.scheme_str(), Some("http" | "https")) && !url.host()?.is_empty();
    if is_web { Some(url) } else { None }
}

impl Webhook {
    pub fn chosen(args: &Cycling, tenant: Option<String>) -> Result<Option<Self>> {
        let Some(text) = args.webhook.as_deref().map(str::trim) else { return Ok(None) };
        let url = web_url(text).ok_or_else(|| Error::input("the webhook is not an http or https URL"))?;
        secrets::keep(text);
        let usual =
            if url.host() == Some("hooks.slack.com") { MessageFormat::Slack } else { MessageFormat::Json };
        Ok(Some(Self {
            url,
            format: args.webhook_format.unwrap_or(usual),
            sample: SampleLimit::of(&args.judging),
            timeout: args.webhook_timeout,
            tenant,
        }))
    }

    fn config(&self, tunnel: Option<ureq::Proxy>) -> Config {
        let tls =
            TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(RootCerts::PlatformVerifier);
        Agent::config_builder()
            .http_status_as_error(false)
            // A redirect would turn the POST into a GET, which would seem to succeed.
            .max_redirects(0)
            .proxy(tunnel)
            .tls_config(tls.build())
            .timeout_global(Some(self.timeout))
            .user_agent(concat!("canary/", env!("CARGO_PKG_VERSION")))
            .build()
    }

    fn request(&self, proxy: Option<&Proxy>) -> std::result::Result<RequestBuilder<WithBody>, ureq::Error> {
        match proxy {
            Some(proxy) if proxy.is_http() && self.url.scheme_str() == Some("http") => {
                forwarding::post(self.config(None), proxy, &self.url)
            }
            _ => Ok(self.config(proxy.map(Proxy::tunnel).transpose()?).new_agent().post(self.url.clone())),
        }
    }

    /// It fails only for a signal.
    pub fn send(&self, alert: &Alert) -> Result<Answer> {
        let body = match self.format {
            MessageFormat::Slack => message::slack(alert, self.sample, self.tenant.as_deref()),
            MessageFormat::Json => message::json(alert, self.sample, self.tenant.as_deref()),
        };
        // A proxy that can't be used is no reason to stop checking, nor to go around it.
        let proxy = match Proxy::for_url(&self.url, |name| std::env::var(name).ok()) {
            Ok(proxy) => proxy,
            Err(error) => return Ok(Answer::refused(error.message)),
        };
        let mut answer = match self.request(proxy.as_ref()) {
            Ok(request) => self.post(request, body.to_string())?,
            Err(error) => Answer::refused(cause(error)),
        };
        if let (Answer::Refused { why, .. }, Some(proxy)) = (&mut answer, &proxy) {
            *why += &format!(", by way of {proxy}");
        }
        Ok(answer)
    }

    fn post(&self, request: RequestBuilder<WithBody>, body: String) -> Result<Answer> {
        let url = self.url.clone();
        let receiver =
            stop::in_background(move || match request.content_type("application/json").send(body) {
                Ok(response) => Answer::of(response, &url),
                Err(error) => Answer::refused(cause(error)),
            });
        match stop::receive(&receiver, None) {
            Ok(answer) => Ok(answer.unwrap_or_else(|| Answer::refused("it failed".into()))),
            Err(stopped) => receiver.recv_timeout(GRACE).map_err(|_| stopped),
        }
    }
}

impl Answer {
    fn refused(why: String) -> Self {
        Self::Refused { why, retry_after: None }
    }

    fn of(mut response: Response<Body>, url: &Uri) -> Self {
        if response.status().is_success() {
            return Self::Taken;
        }
        let mut why = format!("it answered {}", response.status());
        if let Some(reason) = refusal::reason(response.body_mut().as_reader(), url) {
            why += &format!(" ({reason})");
        }
        Self::Refused { why, retry_after: retry_after(&response) }
    }
}

/// The header has a number of seconds, or a date.
fn retry_after(response: &Response<Body>) -> Option<Duration> {
    let text = response.headers().get("retry-after")?.to_str().ok()?.trim();
    let wait = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok()?,
    };
    Some(wait.min(LONGEST_WAIT))
}

fn cause(error: ureq::Error) -> String {
    match error {
        ureq::Error::Timeout(_) => "it gave no answer in time".into(),
        ureq::Error::HostNotFound => "the host was not found".into(),
        ureq::Error::ConnectProxyFailed(why) => why,
        ureq::Error::Io(error) => error.to_string(),
        ureq::Error::NativeTls(error) => format!("TLS failed: {error}"),
        _ => "the request failed".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait_asked_by(header: &str) -> Option<Duration> {
        let response = Response::builder().header("Retry-After", header).body(Body::builder().data(""));
        retry_after(&response.unwrap())
    }

    #[test]
    fn retry_after_is_believed_for_at_most_an_hour() {
        assert_eq!(wait_asked_by("1.5"), Some(Duration::from_millis(1500)));
        assert_eq!(wait_asked_by("86400"), Some(LONGEST_WAIT));
        assert_eq!(wait_asked_by("Fri, 31 Dec 9999 23:59:59 GMT"), Some(LONGEST_WAIT));
    }

    #[test]
    fn a_retry_after_that_is_past_or_unreadable_asks_for_nothing() {
        for header in ["-1", "NaN", "soon", "Thu, 01 Jan 1970 00:00:00 GMT"] {
            assert_eq!(wait_asked_by(header), None, "{header}");
        }
    }

    #[test]
    fn a_webhook_is_an_http_or_https_url_with_a_host() {
        assert!(web_url("https://example.invalid/hook").is_some());
        for text in ["", "example.invalid/hook", "ftp://example.invalid", "https:///hook"] {
            assert_eq!(web_url(text), None, "{text}");
        }
    }
}
