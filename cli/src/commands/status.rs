//! `status`: what cycles have recorded.

use std::collections::BTreeMap;

use canary_core::api::calls;
use canary_core::api::results::{
    HistoryRow, LeftOut, Received, RecordedStatus, Status, StatusRow, WhyLeftOut,
};
use canary_core::{Error, Kind, Result};
use serde::Deserialize;
use serde_json::json;

use crate::db::Target;
use crate::exit::Exit;
use crate::output::{Case, Report, TextTable, or_blank, to_the_second};
use crate::{advice, args, tenants};

/// How many of a check's latest cycles are shown.
const CYCLES: usize = 40;
const LEGEND: &str = "History, newest last:  . pass  X fail  ~ pending  ? blind  ! error\n";

pub fn status(args: &args::Status) -> Result<Exit> {
    tenants::report(&args.databases, args.ending.printing(), &report)
}

fn report(target: &Target) -> Result<Report> {
    let (rows, runs) = target.with_retries(|db, _| {
        let rows: Vec<Received<StatusRow>> = db.table(&calls::STATUS, &[])?;
        Ok((rows, db.table::<HistoryRow>(&calls::HISTORY, &[])?))
    })?;
    if rows.is_empty() {
        return Err(advice::no_checks(&target.name()));
    }
    let accepted = latest_accepted(&runs);
    let strips = strips(runs);
    let mut left_out = Vec::new();
    let mut table = TextTable::new(&["id", "status", "severity", "violations", "since", "history", "note"]);
    let mut cases = Vec::new();
    let mut checks = Vec::new();
    for mut received in rows {
        let row = &received.value;
        let history = strips.get(&row.id.to_lowercase()).map_or("", String::as_str);
        if row.status == RecordedStatus::Disabled {
            table.add(&[&row.id, row.status.name(), row.severity.name(), "", "", history, ""]);
            left_out.push(LeftOut { id: row.id.clone(), why: WhyLeftOut::Disabled });
            continue;
        }
        let accepted =
            accepted.get(&row.id.to_lowercase()).copied().filter(|_| row.checked_at.is_some()).unwrap_or(0);
        let mut case = Case { accepted: Some(accepted as f64), ..case(row) };
        if accepted > 0 {
            case.message = format!("{accepted} accepted; {}", case.message).trim_end_matches("; ").into();
        }
        let is_stale_pass = row.stale && row.status == RecordedStatus::Checked(Status::Pass);
        table.add(&[
            &row.id,
            if is_stale_pass { "stale" } else { row.status.name() },
            row.severity.name(),
            &or_blank(row.violations),
            &to_the_second(row.since),
            history,
            &case.message,
        ]);
        received.set_field("history", history);
        received.set_field("accepted", accepted);
        checks.push(received);
        cases.push(case);
    }
    if cases.is_empty() {
        return Err(Error::new(Kind::NoChecks, "every check is disabled"));
    }
    let json = json!({ "status": cases.iter().map(|case| case.status).max(), "checks": checks, "left_out": left_out });
    Ok(Report {
        suite: "canary",
        cases,
        left_out,
        json,
        text: format!("{}\n{LEGEND}", table.render()),
        is_up: true,
    })
}

/// By a check's id in lower case, how many violations its latest cycle found accepted.
fn latest_accepted(runs: &[HistoryRow]) -> BTreeMap<String, u64> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Counts {
        accepted: u64,
    }
    let accepted = |run: &HistoryRow| run.verdict.read::<Counts>().unwrap_or_default().accepted;
    runs.iter().map(|run| (run.id.to_lowercase(), accepted(run))).collect()
}

/// A mark for each of a check's latest cycles, by the check's id in lower case.
fn strips(mut runs: Vec<HistoryRow>) -> BTreeMap<String, String> {
    runs.sort_by_key(|run| run.checked_at);
    let mut strips: BTreeMap<String, String> = BTreeMap::new();
    for run in runs {
        let mark = match run.status {
            Status::Pass => ".",
            Status::Pending => "~",
            Status::Blind => "?",
            Status::Error => "!",
            Status::Fail => "X",
        };
        let cycles = usize::try_from(run.cycles).unwrap_or(1);
        let strip = strips.entry(run.id.to_lowercase()).or_default();
        *strip += &mark.repeat(cycles.min(CYCLES));
        strip.drain(..strip.len().saturating_sub(CYCLES));
    }
    strips
}

/// An old pass says nothing about now, but an old failure has not been seen to end.
fn case(row: &StatusRow) -> Case {
    let status = match row.status {
        RecordedStatus::Checked(Status::Fail) => Status::Fail,
        _ if row.stale => Status::Blind,
        RecordedStatus::Checked(status) => status,
        RecordedStatus::Unchecked | RecordedStatus::Disabled => Status::Error,
    };
    Case {
        severity: row.severity,
        violations: row.violations.map(|count| count as f64),
        is_stale: Some(row.stale),
        checked_at: row.checked_at,
        ..Case::new(&row.id, &row.id, status, &notes(row).join("; "))
    }
}

fn notes(row: &StatusRow) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(reason) = &row.reason {
        notes.push(reason.clone());
    }
    if row.stale {
        notes.push(match row.checked_at {
            Some(at) => format!("stale: last judged at {at}"),
            None => "no cycle has judged it".into(),
        });
    }
    if let Some(until) = row.muted_until {
        notes.push(format!("muted until {until}: {}", or_blank(row.muted_why.as_ref())));
    }
    notes
}

#[cfg(test)]
mod tests {
    use canary_core::api::results;

    use super::*;

    fn shown_status(recorded: &str, stale: bool) -> Status {
        let row = json!({ "id": "a", "status": recorded, "severity": "major", "stale": stale });
        case(&results::read(&row.to_string()).unwrap()).status
    }

    #[test]
    fn a_stale_pass_is_blind_and_a_stale_failure_still_fails() {
        assert_eq!(shown_status("pass", false), Status::Pass);
        assert_eq!(shown_status("pass", true), Status::Blind);
        assert_eq!(shown_status("unchecked", true), Status::Blind);
        assert_eq!(shown_status("fail", true), Status::Fail);
    }

    #[test]
    fn a_strip_has_the_latest_cycles_in_order_of_time() {
        let run = |id, status, checked_at, cycles| {
            let row = json!({
                "id": id, "status": status, "severity": "major", "violations": 0,
                "checked_at": checked_at, "cycles": cycles, "verdict": {},
            });
            results::read(&row.to_string()).unwrap()
        };
        let strips = strips(vec![run("A", "fail", 200, 2), run("a", "pass", 100, 1000)]);
        assert_eq!(strips["a"], ".".repeat(38) + "XX");
    }
}
