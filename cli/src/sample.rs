//! `--sample`: how much of the database's rows the command may print, keep or send.
//!
//! The database bounds only the verdicts of the call itself. An alert has up to ten violations
//! whoever raised it, and rows also get into reasons and messages. So the bound is applied here, to
//! the JSON that is passed on, and holds with an extension of any release.

use serde_json::Value as Json;

use crate::args::Judging;

/// The reasons that canary itself gives a violation. Any other came from a column `canary_reason`.
const OWN_REASONS: [&str; 18] = [
    "changed",
    "duplicate_key",
    "empty",
    "in_the_future",
    "left_only",
    "missing",
    "no_timestamp",
    "observer_pending",
    "right_only",
    "roster_empty_contradicted",
    "roster_empty_unverifiable",
    "roster_read_failed",
    "rule",
    "stale",
    "too_few_rows",
    "too_many_rows",
    "unexpected",
    "value_differs",
];
/// The reasons of a `blind` verdict whose message is the engine's.
const ENGINES_REASONS: [&str; 4] = ["missing_table", "missing_column", "permission_denied", "row_security"];
/// How the message starts of the verdict that the command itself makes in an outage.
const OUTAGE: &str = "the database could not be read";
const WITHHELD: &str = "withheld by --sample 0";

#[derive(Clone, Copy, Default)]
pub struct SampleLimit(Option<usize>);

impl SampleLimit {
    pub fn of(args: &Judging) -> Self {
        Self(args.sample.map(|most| most as usize))
    }

    pub fn allows_no_rows(self) -> bool {
        self.0 == Some(0)
    }

    /// For the result of `canary_run`.
    pub fn apply_to_cycle(self, cycle: &mut Json) {
        for verdict in list(cycle, "checks") {
            self.apply_to_verdict(verdict);
        }
        for alert in list(cycle, "alerts") {
            self.apply_to_alert(alert);
        }
    }

    pub fn apply_to_alert(self, alert: &mut Json) {
        if let Some(payload) = alert.get_mut("payload") {
            self.apply_to_verdict(payload);
        }
    }

    /// Applying it twice changes nothing more.
    pub fn apply_to_verdict(self, verdict: &mut Json) {
        if let (Some(most), Some(Json::Array(sample))) = (self.0, verdict.get_mut("sample")) {
            sample.truncate(most);
        }
        if self.allows_no_rows() && verdict.is_object() {
            withhold_text(verdict);
        }
    }
}

fn list<'a>(object: &'a mut Json, name: &str) -> &'a mut [Json] {
    match object.get_mut(name) {
        Some(Json::Array(items)) => items,
        _ => &mut [],
    }
}

/// Takes out what an engine, a collector or a check's own SQL has written.
fn withhold_text(verdict: &mut Json) {
    let mut has_failed_fact = false;
    if let Some(Json::Object(facts)) = verdict.get_mut("facts") {
        for error in facts.values_mut().filter_map(|fact| fact.get_mut("error")) {
            *error = WITHHELD.into();
            has_failed_fact = true;
        }
    }
    let is_unjudged = verdict["status"] == "blind" || verdict["status"] == "error";
    if !is_unjudged && verdict["reason"].as_str().is_some_and(|reason| !OWN_REASONS.contains(&reason)) {
        verdict["reason"] = Json::Null;
    }
    if has_failed_fact || quotes_engine(verdict) {
        let gist = match verdict["reason"].as_str() {
            Some(reason) => reason.into(),
            None if verdict["violations"] == 1 => "1 violation".into(),
            None => format!("{} violations", verdict["violations"]),
        };
        verdict["message"] = format!("{gist}; the rest is {WITHHELD}").into();
    }
}

/// An engine's error can quote the value that it failed on, as a cast's does.
fn quotes_engine(verdict: &Json) -> bool {
    let reason = verdict["reason"].as_str().unwrap_or_default();
    let is_outage = verdict["message"].as_str().is_some_and(|message| message.starts_with(OUTAGE));
    match verdict["status"].as_str() {
        Some("error") => true,
        Some("blind") => ENGINES_REASONS.contains(&reason),
        _ => reason == "roster_read_failed" && !is_outage,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn without_rows(mut verdict: Json) -> Json {
        SampleLimit(Some(0)).apply_to_verdict(&mut verdict);
        verdict
    }

    #[test]
    fn no_text_that_could_quote_a_row_is_left() {
        let failed_fact = json!({ "f": { "state": "unavailable", "error": "hush" } });
        for verdict in [
            json!({ "status": "fail", "reason": "hush", "sample": [{ "key": ["hush"] }] }),
            json!({ "status": "error", "reason": "query_failed", "message": "hush" }),
            json!({ "status": "blind", "reason": "missing_table", "message": "hush" }),
            json!({ "status": "pending", "reason": "roster_read_failed", "message": "hush" }),
            json!({ "status": "fail", "violations": 2, "message": "hush", "facts": failed_fact }),
        ] {
            let once = without_rows(verdict);
            assert!(!once.to_string().contains("hush"), "{once}");
            assert_eq!(without_rows(once.clone()), once);
        }
    }

    #[test]
    fn canarys_own_words_stay() {
        for verdict in [
            json!({ "status": "fail", "reason": "left_only", "message": "2 violations", "sample": [] }),
            json!({ "status": "blind", "reason": "fact_not_read", "message": "the fact f was not supplied" }),
            json!({ "status": "fail", "reason": "roster_read_failed", "message": OUTAGE }),
            json!("a damaged payload"),
        ] {
            assert_eq!(without_rows(verdict.clone()), verdict);
        }
    }
}
