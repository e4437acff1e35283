//! `status`: what cycles have recorded.

use std::collections::BTreeMap;

use canary_core::Result;
use canary_core::client::Status;
use serde_json::{Value as Json, json};

use crate::args;
use crate::db::Target;
use crate::exit::Exit;
use crate::output::{Case, Report, Table, plain};

const CYCLES: usize = 40;
const LEGEND: &str = "History, newest last:  . pass  X fail  ~ pending  ? blind  ! error\n";

/// A mark for each of a check's latest cycles.
fn strips(mut runs: Vec<Json>) -> BTreeMap<String, String> {
    runs.sort_by_key(|run| run["checked_at"].as_str().and_then(canary_core::base::time::Instant::parse));
    let mut strips: BTreeMap<String, String> = BTreeMap::new();
    for run in &runs {
        let mark = match Case::status_in(run) {
            Status::Pass => ".",
            Status::Pending => "~",
            Status::Blind => "?",
            Status::Error => "!",
            Status::Fail => "X",
        };
        let strip = strips.entry(plain(&run["id"]).to_lowercase()).or_default();
        *strip += &mark.repeat(CYCLES.min(run["cycles"].as_u64().unwrap_or(1) as usize));
        strip.drain(..strip.len().saturating_sub(CYCLES));
    }
    strips
}

/// An old pass says nothing about now, but an old failure has not been seen to end.
fn case(row: &Json) -> Case {
    let (recorded, stale) = (Case::status_in(row), row["stale"] == true);
    let notes = [
        row["reason"].as_str().map(String::from),
        stale.then(|| {
            row["checked_at"]
                .as_str()
                .map_or("no cycle has judged it".into(), |at| format!("stale: last judged at {at}"))
        }),
        row["muted_until"].as_str().map(|until| format!("muted until {until}: {}", plain(&row["muted_why"]))),
    ];
    Case {
        id: plain(&row["id"]),
        name: plain(&row["id"]),
        status: if stale && recorded != Status::Fail { Status::Blind } else { recorded },
        message: notes.into_iter().flatten().collect::<Vec<_>>().join("; "),
        details: Vec::new(),
        fields: row.clone(),
    }
}

pub fn status(args: &args::Status) -> Result<Exit> {
    let report = || {
        let target = Target::chosen(&args.database)?;
        let db = target.connect()?;
        let (mut rows, strips) =
            (db.table::<Json>("canary_status", &[])?, strips(db.table("canary_history", &[])?));
        if rows.is_empty() {
            return Err(crate::advice::no_checks(&target.dsn.name()));
        }
        for row in &mut rows {
            row["history"] =
                strips.get(&plain(&row["id"]).to_lowercase()).cloned().unwrap_or_default().into();
        }
        let cases: Vec<_> = rows.iter().map(case).collect();
        let line = |Case { id, fields, message, .. }: &Case| {
            let [status, severity, violations, since, history] =
                ["status", "severity", "violations", "since", "history"].map(|field| plain(&fields[field]));
            let status = if status == "pass" && fields["stale"] == true { "stale".into() } else { status };
            let since = since.split_once('.').map_or(since.clone(), |(seconds, _)| format!("{seconds}Z"));
            vec![id.clone(), status, severity, violations, since, history, message.clone()]
        };
        let header = ["id", "status", "severity", "violations", "since", "history", "note"];
        let text = format!("{}\n{LEGEND}", Table::new(&header, cases.iter().map(line)).render());
        let json = json!({ "status": cases.iter().map(|case| case.status).max(), "checks": rows });
        Ok(Report { suite: "canary", cases, json, text, up: true })
    };
    Report::print(report(), args.format)
}
