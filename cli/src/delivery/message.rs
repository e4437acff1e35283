//! An alert as plain JSON, or as a Slack message.

use std::collections::BTreeMap;

use canary_core::api::results::{self, Alert, AlertKind, FactState, Identity, Received, Severity, Status};
use canary_core::base::time::Instant;
use canary_core::client;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value as Json, json};

use crate::output::{or_blank, printable, violation_line};
use crate::sample::SampleLimit;

/// How many violations a message has.
const SHOWN: usize = 5;
const HEADER_CHARS: usize = 150;
const TEXT_CHARS: usize = 2000;
/// The reason code of a verdict whose observer could not read the database.
const DATABASE_UNREAD: &str = "roster_read_failed";

/// What a message takes from an alert's payload. Every field may be missing, since an alert whose
/// stored payload is damaged must still go out. What is passed on whole stays JSON.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PayloadParts {
    name: Option<String>,
    status: Option<Status>,
    reason: Option<String>,
    message: Option<String>,
    confirmed: Option<bool>,
    runbook: Option<String>,
    violations: Option<u64>,
    accepted: u64,
    sample: Vec<Json>,
    facts: BTreeMap<String, FactPart>,
    database: Option<Received<Identity>>,
}

#[derive(Deserialize)]
struct FactPart {
    state: FactState,
}

/// The database or a fact, and whether it could be read.
struct Source {
    name: String,
    state: SourceState,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum SourceState {
    Up,
    Unavailable,
    NotRead,
}

impl From<FactState> for SourceState {
    fn from(state: FactState) -> Self {
        match state {
            FactState::Up => Self::Up,
            FactState::Unavailable | FactState::Stale => Self::Unavailable,
            FactState::NotRead => Self::NotRead,
        }
    }
}

impl SourceState {
    fn words(self) -> &'static str {
        match self {
            Self::Up => "up",
            Self::Unavailable => "unavailable",
            Self::NotRead => "not read",
        }
    }
}

/// An alert as a webhook gets it.
#[derive(Serialize)]
struct Event<'a> {
    event_id: String,
    kind: AlertKind,
    check_id: &'a str,
    name: Option<String>,
    severity: Severity,
    status: Option<Status>,
    reason: Option<String>,
    message: Option<String>,
    confirmed: Option<bool>,
    runbook: Option<String>,
    violations: Option<u64>,
    accepted: u64,
    sample: Vec<Json>,
    #[serde(serialize_with = "by_name")]
    sources: Vec<Source>,
    database: Option<Received<Identity>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<&'a str>,
    created_at: Option<Instant>,
}

fn by_name<S: Serializer>(sources: &[Source], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(sources.iter().map(|source| (&source.name, source.state)))
}

/// The database, and then each fact that the check reads.
fn sources(payload: &PayloadParts) -> Vec<Source> {
    let is_unread = payload.reason.as_deref() == Some(DATABASE_UNREAD);
    let state = if is_unread { SourceState::Unavailable } else { SourceState::Up };
    let mut sources = vec![Source { name: "database".into(), state }];
    for (name, fact) in &payload.facts {
        sources.push(Source { name: name.clone(), state: fact.state.into() });
    }
    sources
}

impl<'a> Event<'a> {
    fn of(alert: &'a Alert, limit: SampleLimit, tenant: Option<&'a str>) -> Self {
        let mut verdict: Json = alert.payload.read().unwrap_or_default();
        limit.apply_to_verdict(&mut verdict);
        let mut payload: PayloadParts = results::read(&verdict.to_string()).unwrap_or_default();
        payload.sample.truncate(SHOWN);
        let database = payload.database.as_ref().map(|database| &database.value.name);
        let identity = json!([database, alert.check_id, alert.kind, alert.id, alert.created_at]);
        Self {
            event_id: client::fingerprint(&format!("{identity}{}", tenant.unwrap_or_default())),
            tenant,
            accepted: payload.accepted,
            kind: alert.kind,
            check_id: &alert.check_id,
            severity: alert.severity,
            created_at: alert.created_at,
            sources: sources(&payload),
            name: payload.name,
            status: payload.status,
            reason: payload.reason,
            message: payload.message,
            confirmed: payload.confirmed,
            runbook: payload.runbook,
            violations: payload.violations,
            sample: payload.sample,
            database: payload.database,
        }
    }

    fn title(&self) -> String {
        let mut title = format!("[{}] {}", self.severity.name(), self.check_id);
        if self.name.as_deref() != Some(self.check_id) {
            title += &format!(" {}", or_blank(self.name.as_ref()));
        }
        if let Some(tenant) = self.tenant {
            title += &format!(" in {tenant}");
        }
        printable(&format!("{title}: {}", self.kind.name()))
    }

    fn summary(&self) -> String {
        let status = or_blank(self.status.map(Status::name));
        let message = or_blank(self.message.as_ref());
        let unconfirmed = if self.confirmed == Some(false) { " (unconfirmed)" } else { "" };
        printable(&format!("{status}: {message}{unconfirmed}"))
    }

    fn sections(&self) -> Vec<String> {
        let mut sections = vec![self.summary()];
        for violation in &self.sample {
            let text = violation.to_string();
            let line = results::read(&text).map_or(text, |violation| violation_line(&violation));
            sections.push(format!("• {}", printable(&line)));
        }
        if let Some(runbook) = &self.runbook
            && self.kind != AlertKind::Resolved
        {
            sections.push(format!("Runbook: {runbook}"));
        }
        sections
    }

    fn footer(&self) -> String {
        let mut sources = Vec::new();
        for Source { name, state } in &self.sources {
            sources.push(format!("{name} {}", state.words()));
        }
        let database = or_blank(self.database.as_ref().map(|database| &database.value.name));
        format!("{database} at {}. Sources: {}", or_blank(self.created_at), sources.join(", "))
    }
}

pub fn json(alert: &Alert, limit: SampleLimit, tenant: Option<&str>) -> Json {
    json!(Event::of(alert, limit, tenant))
}

/// Every block is `plain_text`, in which Slack reads no markup.
pub fn slack(alert: &Alert, limit: SampleLimit, tenant: Option<&str>) -> Json {
    let event = Event::of(alert, limit, tenant);
    let plain_text =
        |text: &str, most| json!({ "type": "plain_text", "text": inert(text, most), "emoji": false });
    let mut blocks = vec![json!({ "type": "header", "text": plain_text(&event.title(), HEADER_CHARS) })];
    for section in event.sections() {
        blocks.push(json!({ "type": "section", "text": plain_text(&section, TEXT_CHARS) }));
    }
    blocks.push(json!({ "type": "context", "elements": [plain_text(&event.footer(), TEXT_CHARS)] }));
    json!({
        "text": inert(&format!("{}. {}", event.title(), event.summary()), TEXT_CHARS),
        "mrkdwn": false,
        "unfurl_links": false,
        "unfurl_media": false,
        "blocks": blocks,
    })
}

/// Text that Slack shows as it is, in at most `most` characters. Slack's own mentions need `<`;
/// services that copy its format also look for a bare `@`.
fn inert(text: &str, most: usize) -> String {
    let mut out = String::new();
    let mut length = 0;
    for c in text.chars() {
        let piece = match c {
            '&' => "&amp;".into(),
            '<' => "&lt;".into(),
            '>' => "&gt;".into(),
            '@' => "@\u{200b}".into(),
            '\n' => c.into(),
            _ => printable(c.encode_utf8(&mut [0; 4])),
        };
        length += piece.encode_utf16().count();
        if length >= most {
            return out + "…";
        }
        out += &piece;
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    fn json(alert: &Alert) -> Json {
        super::json(alert, SampleLimit::default(), None)
    }

    fn alert(payload: &str) -> Alert {
        let fields = r#""id":7,"check_id":"T","kind":"fired","severity":"major","attempts":1"#;
        results::read(&format!(r#"{{{fields},"payload":{payload}}}"#)).unwrap()
    }

    #[test]
    fn evidence_is_passed_on_as_it_came() {
        let sample = r#"[{"key":[1.50],"added_later":true,"evidence":{"z":0.10,"a":1}}]"#;
        let event = json(&alert(&format!(r#"{{"sample":{sample}}}"#)));
        assert_eq!(event["sample"].to_string(), sample);
    }

    #[test]
    fn a_stale_fact_is_an_unavailable_source() {
        let event = json(&alert(r#"{"facts":{"z":{"state":"stale"},"a":{"state":"up"}}}"#));
        assert_eq!(event["sources"].to_string(), r#"{"database":"up","a":"up","z":"unavailable"}"#);
    }

    #[test]
    fn an_alert_with_a_damaged_payload_still_names_its_check() {
        let damaged = alert(r#""not an object""#);
        assert_eq!(json(&damaged)["check_id"], "T");
        assert_eq!(
            slack(&damaged, SampleLimit::default(), None)["blocks"][0]["text"]["text"],
            "[major] T : fired"
        );
    }

    #[test]
    fn text_for_slack_mentions_nobody_and_is_never_cut_inside_an_escape() {
        assert_eq!(inert("<!here> @all", 100), "&lt;!here&gt; @\u{200b}all");
        assert_eq!(inert("a&b", 4), "a…");
    }
}
