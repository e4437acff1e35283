//! `status`: what cycles have recorded.

use std::collections::BTreeMap;

use canary_core::Result;
use canary_core::api::calls;
use canary_core::api::results::{HistoryRow, Received, RecordedStatus, Status, StatusRow};
use serde_json::json;

use crate::db::Target;
use crate::exit::Exit;
use crate::output::{Case, Report, TextTable, or_blank};
use crate::{advice, args};

/// How many of a check's latest cycles are shown.
const CYCLES: usize = 40;
const LEGEND: &str = "History, newest last:  . pass  X fail  ~ pending  ? blind  ! error\n";

pub fn status(args: &args::Status) -> Result<Exit> {
    Report::print(report(&args.database), args.format, args.database.db.as_deref())
}

fn report(database: &args::Database) -> Result<Report> {
    let target = Target::chosen(database)?;
    let (rows, strips) = target.with_retries(|db, _| {
        let rows: Vec<Received<StatusRow>> = db.table(&calls::STATUS, &[])?;
        Ok((rows, strips(db.table(&calls::HISTORY, &[])?)))
    })?;
    if rows.is_empty() {
        return Err(advice::no_checks(&target.dsn.name()));
    }
    let mut table = TextTable::new(&["id", "status", "severity", "violations", "since", "history", "note"]);
    let mut cases = Vec::new();
    let mut checks = Vec::new();
    for mut received in rows {
        let row = &received.value;
        let history = strips.get(&row.id.to_lowercase()).map_or("", String::as_str);
        let case = case(row);
        let is_stale_pass = row.stale && row.status == RecordedStatus::Checked(Status::Pass);
        table.add(&[
            &row.id,
            if is_stale_pass { "stale" } else { row.status.name() },
            row.severity.name(),
            &or_blank(row.violations),
            &to_the_second(or_blank(row.since)),
            history,
            &case.message,
        ]);
        received.set_field("history", history);
        checks.push(received);
        cases.push(case);
    }
    let json = json!({ "status": cases.iter().map(|case| case.status).max(), "checks": checks });
    Ok(Report { suite: "canary", cases, json, text: format!("{}\n{LEGEND}", table.render()), is_up: true })
}

fn to_the_second(time: String) -> String {
    match time.split_once('.') {
        Some((seconds, _)) => format!("{seconds}Z"),
        None => time,
    }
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
        RecordedStatus::Unchecked => Status::Error,
    };
    Case {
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
