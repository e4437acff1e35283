//! Reads one database for the page: its checks as they are now, and what cycles have recorded of them.

use std::collections::BTreeMap;

use canary_core::Result;
use canary_core::api::calls;
use canary_core::api::results::{
    self, Alert, HistoryRow, InvariantRow, Received, Status, StatusRow, Verdict,
};
use serde_json::Value as Json;

use super::picture::Picture;
use super::view::{CheckView, DatabaseView, Listing};
use crate::args::Judging;
use crate::commands::checks::evaluate;
use crate::commands::records::each_accepted;
use crate::db::{Db, Target};
use crate::facts::CallOptions;
use crate::output::{self, key_text, plain, to_the_second};
use crate::sample::SampleLimit;

const MOST_ALERTS: usize = 5;
const MOST_ACCEPTED_KEYS: usize = 20;
/// A watcher may have what a check lacks here for one of these reasons.
const WATCHERS_OWN: [&str; 2] = ["fact_not_read", "no_memory"];

/// What is stored of one check.
#[derive(Default)]
struct Stored {
    runbook: Option<String>,
    status: Option<StatusRow>,
    /// Both are oldest first.
    runs: Vec<HistoryRow>,
    alerts: Vec<Alert>,
    accepted_keys: Listing,
}

/// By a check's id in lower case.
type Records = BTreeMap<String, Stored>;

pub fn database(target: &Target, args: &Judging, mut options: CallOptions) -> Result<DatabaseView> {
    let limit = SampleLimit::of(args);
    let judged = evaluate(target, &mut options, &args.reading)?;
    // What is stored under an id is about the installed check, and not about one of a pack that is tried.
    let mut records = match &options.pack {
        None => target.with_retries(|db, _| read_records(db, limit))?,
        Some(pack) => {
            let runbooks = canary_core::client::runbooks(pack)?.into_iter();
            runbooks
                .map(|(id, runbook)| (id.to_lowercase(), Stored { runbook, ..Stored::default() }))
                .collect()
        }
    };

    let mut checks = Vec::new();
    for verdict in judged.verdicts {
        let stored = records.remove(&verdict.value.id.to_lowercase()).unwrap_or_default();
        checks.push(check(verdict, stored, limit)?);
    }
    checks.sort_by_key(CheckView::urgency);
    Ok(DatabaseView {
        name: target.tenant.clone().unwrap_or_else(|| target.name()),
        status: checks.first().map_or(Status::Error, |worst| worst.status),
        error: None,
        summary: output::counts(checks.iter().map(|check| check.status)),
        checks,
        left_out: judged.left_out.iter().map(output::left_out_text).collect(),
    })
}

fn read_records(db: &Db, limit: SampleLimit) -> Result<Records> {
    fn of<'a>(records: &'a mut Records, id: &str) -> &'a mut Stored {
        records.entry(id.to_lowercase()).or_default()
    }
    let mut records = Records::new();
    for check in db.table::<InvariantRow>(&calls::INVARIANTS, &[])? {
        of(&mut records, &check.id).runbook = check.runbook;
    }
    for row in db.table::<StatusRow>(&calls::STATUS, &[])? {
        of(&mut records, &row.id).status = Some(row.clone());
    }
    for run in db.table::<HistoryRow>(&calls::HISTORY, &[])? {
        of(&mut records, &run.id.clone()).runs.push(run);
    }
    for alert in db.table::<Alert>(&calls::ALERTS, &[])? {
        of(&mut records, &alert.check_id.clone()).alerts.push(alert);
    }
    each_accepted(db, &mut |row| {
        let keys = &mut of(&mut records, &row.id).accepted_keys;
        if limit.allows_no_rows() || keys.rows.len() == MOST_ACCEPTED_KEYS {
            keys.more += 1;
        } else {
            keys.header = headings(&["key", "why", "accepted", "until"]);
            keys.rows.push(vec![
                key_text(&row.key),
                row.why,
                to_the_second(Some(row.accepted_at)),
                to_the_second(row.until),
            ]);
        }
    })?;
    Ok(records)
}

fn headings(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| name.to_string()).collect()
}

fn check(live: Received<Verdict>, stored: Stored, limit: SampleLimit) -> Result<CheckView> {
    let mut notes = Vec::new();
    let mut json = live.json;
    let fresh = stored.status.as_ref().filter(|row| !row.stale && row.checked_at.is_some());
    if live.value.reason.as_deref().is_some_and(|reason| WATCHERS_OWN.contains(&reason))
        && let Some(row) = fresh
        && let Some(run) = stored.runs.last().filter(|run| run.verdict.read::<Verdict>().is_ok())
    {
        json = run.verdict.read().unwrap_or_default();
        notes.push(format!("As a cycle recorded it at {}.", to_the_second(row.checked_at)));
    }
    limit.apply_to_verdict(&mut json);
    let verdict: Verdict = results::read(&json.to_string())?;

    let recorded = stored.status.as_ref().filter(|row| row.status.name() == verdict.status.name());
    let since = match (recorded.and_then(|row| row.since), stored.runs.last()) {
        (Some(since), _) => format!("since {}", to_the_second(Some(since))),
        (None, Some(run)) => format!("began after the cycle of {}", to_the_second(run.checked_at)),
        (None, None) => "no cycle has recorded it".into(),
    };
    if let Some(row) = &stored.status {
        if row.stale && row.checked_at.is_some() {
            notes.push(format!("No cycle has judged it as it is since {}.", to_the_second(row.checked_at)));
        }
        if row.muted_until.is_some() {
            let why = output::or_blank(row.muted_why.as_ref());
            notes.push(format!("Muted until {}: {why}", to_the_second(row.muted_until)));
        }
    }
    Ok(CheckView {
        sample: sample(&json["sample"], verdict.violations),
        alerts: recent_alerts(&stored.alerts, limit),
        history: Picture::of(&stored.runs),
        accepted_keys: stored.accepted_keys,
        runbook: stored.runbook,
        id: verdict.id,
        name: verdict.name,
        status: verdict.status,
        severity: verdict.severity,
        message: verdict.message,
        accepted: verdict.accepted,
        since,
        notes,
    })
}

fn sample(violations: &Json, count: u64) -> Listing {
    let violations = violations.as_array().map_or(&[][..], Vec::as_slice);
    let mut columns: Vec<&String> = Vec::new();
    for name in violations
        .iter()
        .filter_map(|violation| violation["evidence"].as_object())
        .flat_map(|fields| fields.keys())
    {
        if !columns.contains(&name) {
            columns.push(name);
        }
    }
    let has_reasons = violations.iter().any(|violation| !violation["reason"].is_null());
    let mut listing = Listing { more: count.saturating_sub(violations.len() as u64), ..Listing::default() };
    listing.header = headings(if has_reasons { &["key", "reason"] } else { &["key"] });
    listing.header.extend(columns.iter().map(|name| name.to_string()));
    for violation in violations {
        let mut row = vec![key_text(&violation["key"])];
        if has_reasons {
            row.push(plain(&violation["reason"]));
        }
        row.extend(columns.iter().map(|name| plain(&violation["evidence"][name])));
        listing.rows.push(row);
    }
    listing
}

fn recent_alerts(alerts: &[Alert], limit: SampleLimit) -> Listing {
    let row = |alert: &Alert| {
        let mut payload: Json = alert.payload.read().unwrap_or_default();
        limit.apply_to_verdict(&mut payload);
        let delivered = if alert.delivered_at.is_some() { "yes" } else { "not yet" };
        vec![
            to_the_second(alert.created_at),
            alert.kind.name().into(),
            plain(&payload["message"]),
            delivered.into(),
        ]
    };
    Listing {
        header: headings(&["raised", "kind", "message", "delivered"]),
        rows: alerts.iter().rev().take(MOST_ALERTS).map(row).collect(),
        more: alerts.len().saturating_sub(MOST_ALERTS) as u64,
    }
}
