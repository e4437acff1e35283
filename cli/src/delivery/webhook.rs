//! One POST. The URL is a secret, so no message here holds any of it.

use std::time::{Duration, SystemTime};

use canary_core::{Error, Result};
use serde_json::Value as Json;
use ureq::http::{Response, Uri};
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};
use ureq::{Agent, Body};

use super::message;
use crate::args::{Cycling, MessageFormat};
use crate::{secrets, stop};

/// The most that a Retry-After is believed.
pub const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// After a signal, an answer that is on its way can still save a repeat.
const GRACE: Duration = Duration::from_secs(2);

pub struct Webhook {
    url: Uri,
    format: MessageFormat,
    pub timeout: Duration,
}

pub struct Refusal {
    pub why: String,
    pub retry_after: Option<Duration>,
}

impl Webhook {
    pub fn chosen(args: &Cycling) -> Result<Option<Self>> {
        let Some(text) = args.webhook.as_deref().map(str::trim) else { return Ok(None) };
        let is_web = |url: &Uri| {
            matches!(url.scheme_str(), Some("http" | "https"))
                && url.host().is_some_and(|host| !host.is_empty())
        };
        let url = text
            .parse()
            .ok()
            .filter(is_web)
            .ok_or_else(|| Error::input("the webhook is not an http or https URL"))?;
        secrets::keep(text);
        let usual =
            if url.host() == Some("hooks.slack.com") { MessageFormat::Slack } else { MessageFormat::Json };
        Ok(Some(Self { url, format: args.webhook_format.unwrap_or(usual), timeout: args.webhook_timeout }))
    }

    /// The outer error is a signal.
    pub fn send(&self, alert: &Json) -> Result<std::result::Result<(), Refusal>> {
        let body =
            if self.format == MessageFormat::Slack { message::slack(alert) } else { message::json(alert) };
        let tls =
            TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(RootCerts::PlatformVerifier);
        // A redirect would turn the POST into a GET, which would seem to succeed.
        let config =
            Agent::config_builder().http_status_as_error(false).max_redirects(0).tls_config(tls.build());
        let config = config
            .timeout_global(Some(self.timeout))
            .user_agent(concat!("canary/", env!("CARGO_PKG_VERSION")));
        let request = config.build().new_agent().post(self.url.clone()).content_type("application/json");
        let receiver = stop::in_background(move || request.send(body.to_string()));
        let answer = stop::receive(&receiver, None)
            .or_else(|stop| receiver.recv_timeout(GRACE).map(Some).or(Err(stop)))?;
        Ok(match answer {
            Some(Ok(response)) if response.status().is_success() => Ok(()),
            Some(Ok(response)) => Err(Refusal {
                why: format!("it answered {}", response.status()),
                retry_after: retry_after(&response),
            }),
            failed => Err(Refusal {
                why: failed.and_then(|answer| answer.err()).map_or("it failed".into(), cause),
                retry_after: None,
            }),
        })
    }
}

fn retry_after(response: &Response<Body>) -> Option<Duration> {
    let text = response.headers().get("retry-after")?.to_str().ok()?.trim();
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let wait =
        seconds.or_else(|| httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok());
    wait.map(|wait| wait.min(LONGEST_WAIT))
}

fn cause(error: ureq::Error) -> String {
    match error {
        ureq::Error::Timeout(_) => "it gave no answer in time".into(),
        ureq::Error::HostNotFound => "its host was not found".into(),
        ureq::Error::Io(error) => error.to_string(),
        ureq::Error::NativeTls(error) => format!("TLS failed: {error}"),
        _ => "the request failed".into(),
    }
}
