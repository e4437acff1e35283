//! Results that have a status each, in any of the formats.

use std::collections::BTreeMap;

use canary_core::api::results::{Cause, Cycle, Received, Status, Verdict, Violation};
use canary_core::base::time::Instant;
use canary_core::{Error, Result};
use serde_json::{Value as Json, json};

use super::{TextTable, junit, printable, prometheus};
use crate::dsn::{Dsn, Label};
use crate::exit::Exit;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
    Junit,
    Prometheus,
}

/// One verdict, status or example, as programs are told of it.
pub struct Case {
    pub id: String,
    pub name: String,
    pub status: Status,
    pub message: String,
    /// A line for each violation that is shown.
    pub details: Vec<String>,
    pub violations: Option<f64>,
    pub duration_ms: Option<f64>,
    pub is_stale: Option<bool>,
    pub checked_at: Option<Instant>,
}

pub struct Report {
    pub suite: &'static str,
    pub cases: Vec<Case>,
    pub json: Json,
    pub text: String,
    /// False if the database could not be asked.
    pub is_up: bool,
}

/// The key, the reason if there is one, and the evidence.
pub fn violation_line(violation: &Violation) -> String {
    let mut key = Vec::new();
    for part in &violation.key {
        key.push(match part.evidence() {
            Json::String(text) => text,
            other => other.to_string(),
        });
    }
    let reason = violation.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    format!("{}{reason}: {}", key.join(", "), violation.evidence.to_json())
}

/// Such as "17 pass, 2 fail".
pub fn counts(verdicts: &[Verdict]) -> String {
    let mut counts: BTreeMap<Status, usize> = BTreeMap::new();
    for verdict in verdicts {
        *counts.entry(verdict.status).or_default() += 1;
    }
    let counts: Vec<_> = counts.iter().map(|(status, count)| format!("{count} {}", status.name())).collect();
    counts.join(", ")
}

impl Case {
    pub fn new(id: &str, name: &str, status: Status, message: &str) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            status,
            message: message.into(),
            details: Vec::new(),
            violations: None,
            duration_ms: None,
            is_stale: None,
            checked_at: None,
        }
    }

    fn of_verdict(verdict: &Verdict) -> Self {
        let mut details: Vec<_> = verdict.sample.iter().map(violation_line).collect();
        let not_shown = verdict.violations.saturating_sub(details.len() as u64);
        if not_shown > 0 && !details.is_empty() {
            details.push(format!("and {not_shown} more"));
        }
        Self {
            details,
            violations: Some(verdict.violations as f64),
            duration_ms: Some(verdict.duration_ms),
            checked_at: Some(verdict.checked_at),
            ..Self::new(&verdict.id, &verdict.name, verdict.status, &verdict.message)
        }
    }
}

impl Report {
    pub fn of_verdicts(verdicts: &[Verdict], json: Json) -> Self {
        let mut table = TextTable::new(&["id", "status", "severity", "name", "message"]);
        for Verdict { id, name, status, severity, message, .. } in verdicts {
            table.add(&[id, status.name(), severity.name(), if name == id { "" } else { name }, message]);
        }
        let mut text = table.render();
        let cases: Vec<_> = verdicts.iter().map(Case::of_verdict).collect();
        for case in cases.iter().filter(|case| !case.details.is_empty()) {
            text += &format!("\n{}\n", printable(&case.id));
            for detail in &case.details {
                text += &format!("  {}\n", printable(detail));
            }
        }
        let database = verdicts.first().map_or("", |verdict| &verdict.database.name);
        text += &format!("\n{} in {}\n", counts(verdicts), printable(database));
        Self { suite: "canary", cases, json, text, is_up: true }
    }

    pub fn of_cycle(Received { value: cycle, json }: Received<Cycle>) -> Self {
        Self { is_up: cycle.cause != Some(Cause::Unreachable), ..Self::of_verdicts(&cycle.checks, json) }
    }

    fn of_failure(error: &Error) -> Self {
        let message = error.to_string();
        Self {
            suite: "canary",
            cases: vec![Case::new("database", "database", Status::Error, &message)],
            json: json!({ "status": Status::Error, "message": message, "checks": [] }),
            text: String::new(),
            is_up: false,
        }
    }

    fn exit(&self) -> Exit {
        match self.cases.iter().map(|case| case.status).max() {
            Some(worst) if self.is_up => worst.into(),
            _ => Exit::Unobserved,
        }
    }

    fn write(&self, format: Format, labels: &[Label]) -> Result<()> {
        match format {
            Format::Table => super::print(&self.text),
            Format::Json => super::json(&self.json),
            Format::Junit => super::print(&junit::render(self, labels)),
            Format::Prometheus => super::print(&prometheus::render(self, labels)),
        }
    }

    /// A program that reads only stdout must hear of a failure too, or it would keep its last green.
    pub fn print(report: Result<Self>, format: Format, dsn: Option<&str>) -> Result<Exit> {
        // A DSN that can't be read is the very failure that is reported.
        let labels = Dsn::chosen(dsn).map(|dsn| dsn.labels()).unwrap_or_default();
        match report {
            Ok(report) => {
                report.write(format, &labels)?;
                Ok(report.exit())
            }
            Err(error) => {
                Self::of_failure(&error).write(format, &labels)?;
                Err(error)
            }
        }
    }

    #[cfg(test)]
    pub(super) fn of_cases(cases: Vec<Case>) -> Self {
        Self { suite: "canary", cases, json: Json::Null, text: String::new(), is_up: true }
    }
}

#[cfg(test)]
mod tests {
    use canary_core::api::results;

    use super::*;

    #[test]
    fn a_violation_is_shown_with_every_digit() {
        let text =
            r#"{"key":["a b",1.50,null],"severity":"major","reason":"late","evidence":{"z":1.0,"a":"x"}}"#;
        let line = violation_line(&results::read(text).unwrap());
        assert_eq!(line, r#"a b, 1.50, null (late): {"z":1.0,"a":"x"}"#);
    }

    #[test]
    fn a_report_holds_only_if_it_has_cases_and_the_database_is_up() {
        let pending = || Report::of_cases(vec![Case::new("a", "a", Status::Pending, "")]);
        assert_eq!(pending().exit(), Exit::Holds);
        assert_eq!(Report { is_up: false, ..pending() }.exit(), Exit::Unobserved);
        assert_eq!(Report::of_cases(Vec::new()).exit(), Exit::Unobserved);
    }
}
