//! An alert as plain JSON, or as a Slack message.

use serde_json::{Map, Value as Json, json};

use crate::output::{Case, list, plain, printable};

const SHOWN: usize = 5;

/// The database, and each fact that the check reads.
fn sources(verdict: &Json) -> Map<String, Json> {
    let unread = verdict["reason"] == "roster_read_failed";
    let mut sources = Map::from_iter([("database".into(), if unread { "unavailable" } else { "up" }.into())]);
    for (name, fact) in verdict["facts"].as_object().into_iter().flatten() {
        let state = if fact["state"] == "stale" { "unavailable".into() } else { fact["state"].clone() };
        sources.insert(name.clone(), state);
    }
    sources
}

pub fn json(alert: &Json) -> Json {
    let verdict = &alert["payload"];
    let identity = json!([
        verdict["database"]["name"],
        alert["check_id"],
        alert["kind"],
        alert["id"],
        alert["created_at"]
    ]);
    json!({
        "event_id": canary_core::client::fingerprint(&identity.to_string()),
        "kind": alert["kind"],
        "check_id": alert["check_id"],
        "name": verdict["name"],
        "severity": alert["severity"],
        "status": verdict["status"],
        "reason": verdict["reason"],
        "message": verdict["message"],
        "confirmed": verdict["confirmed"],
        "runbook": verdict["runbook"],
        "violations": verdict["violations"],
        "sample": Json::from_iter(list(&verdict["sample"]).iter().take(SHOWN).cloned()),
        "sources": sources(verdict),
        "database": verdict["database"],
        "created_at": alert["created_at"],
    })
}

/// Text that Slack shows as it is, in at most `most` characters. Slack's own mentions need `<`;
/// services that copy its format also look for a bare `@`.
fn inert(text: &str, most: usize) -> String {
    let (mut out, mut length) = (String::new(), 0);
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

/// Every block is `plain_text`, in which Slack reads no markup.
pub fn slack(alert: &Json) -> Json {
    let alert = json(alert);
    let field = |name: &str| printable(&plain(&alert[name]));
    let text = |text: &str, most| json!({ "type": "plain_text", "text": inert(text, most), "emoji": false });
    let name = if alert["name"] == alert["check_id"] { String::new() } else { format!(" {}", field("name")) };
    let title = format!("[{}] {}{name}: {}", field("severity"), field("check_id"), field("kind"));
    let unconfirmed = if alert["confirmed"] == false { " (unconfirmed)" } else { "" };
    let mut sections = vec![format!("{}: {}{unconfirmed}", field("status"), field("message"))];
    sections.extend(
        list(&alert["sample"])
            .iter()
            .map(|violation| format!("• {}", printable(&Case::violation(violation)))),
    );
    sections.extend(
        alert["runbook"]
            .as_str()
            .filter(|_| alert["kind"] != "resolved")
            .map(|runbook| format!("Runbook: {runbook}")),
    );
    let sources = alert["sources"].as_object().into_iter().flatten();
    let sources: Vec<_> =
        sources.map(|(name, state)| format!("{name} {}", plain(state).replace('_', " "))).collect();
    let footer = format!(
        "{} at {}. Sources: {}",
        plain(&alert["database"]["name"]),
        field("created_at"),
        sources.join(", ")
    );

    let mut blocks = vec![json!({ "type": "header", "text": text(&title, 150) })];
    blocks.extend(sections.iter().map(|section| json!({ "type": "section", "text": text(section, 2000) })));
    blocks.push(json!({ "type": "context", "elements": [text(&footer, 2000)] }));
    json!({
        "text": inert(&format!("{title}. {}", sections[0]), 2000),
        "mrkdwn": false,
        "unfurl_links": false,
        "unfurl_media": false,
        "blocks": blocks,
    })
}
