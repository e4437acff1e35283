//! Results that have a status each, in any of the formats.

use std::collections::BTreeMap;

use canary_core::api::results::{
    Cause, Cycle, LeftOut, Received, Severity, Status, Verdict, Violation, WhyLeftOut,
};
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

#[derive(Clone, Copy)]
pub struct Printing {
    pub format: Format,
    /// A failure of a lower severity doesn't change the exit code.
    pub fail_on: Severity,
}

/// A report, with what tells its database from any other.
pub struct Labelled {
    pub report: Report,
    pub labels: Vec<Label>,
    pub tenant: Option<String>,
}

/// A line names at most this many checks that don't pass.
const MOST_NAMED: usize = 10;

/// One verdict, status or example, as programs are told of it.
pub struct Case {
    pub id: String,
    pub name: String,
    pub status: Status,
    pub message: String,
    /// A line for each violation that is shown.
    pub details: Vec<String>,
    pub severity: Severity,
    pub violations: Option<f64>,
    pub accepted: Option<f64>,
    pub duration_ms: Option<f64>,
    pub is_stale: Option<bool>,
    pub checked_at: Option<Instant>,
}

pub struct Report {
    pub suite: &'static str,
    pub cases: Vec<Case>,
    pub left_out: Vec<LeftOut>,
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
pub fn counts(statuses: impl IntoIterator<Item = Status>) -> String {
    let mut counts: BTreeMap<Status, usize> = BTreeMap::new();
    for status in statuses {
        *counts.entry(status).or_default() += 1;
    }
    let counts: Vec<_> = counts.iter().map(|(status, count)| format!("{count} {}", status.name())).collect();
    counts.join(", ")
}

pub fn left_out_text(check: &LeftOut) -> String {
    format!("{} ({})", check.id, check.why.name().replace('_', " "))
}

/// JUnit or Prometheus, of any number of databases.
pub fn for_programs(all: &[Labelled], format: Format) -> Result<()> {
    super::print(&if format == Format::Junit { junit::render(all) } else { prometheus::render(all) })
}

impl Case {
    pub fn new(id: &str, name: &str, status: Status, message: &str) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            status,
            message: message.into(),
            details: Vec::new(),
            severity: Severity::Critical,
            violations: None,
            accepted: None,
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
            severity: verdict.severity,
            violations: Some(verdict.violations as f64),
            accepted: Some(verdict.accepted as f64),
            duration_ms: Some(verdict.duration_ms),
            checked_at: Some(verdict.checked_at),
            ..Self::new(&verdict.id, &verdict.name, verdict.status, &verdict.message)
        }
    }
}

impl Report {
    pub fn of_verdicts(verdicts: &[Verdict], left_out: Vec<LeftOut>, json: Json) -> Self {
        let mut table = TextTable::new(&["id", "status", "severity", "name", "message"]);
        for Verdict { id, name, status, severity, message, .. } in verdicts {
            table.add(&[id, status.name(), severity.name(), if name == id { "" } else { name }, message]);
        }
        let mut text = table.render_or("no check is due");
        let cases: Vec<_> = verdicts.iter().map(Case::of_verdict).collect();
        for case in cases.iter().filter(|case| !case.details.is_empty()) {
            text += &format!("\n{}\n", printable(&case.id));
            for detail in &case.details {
                text += &format!("  {}\n", printable(detail));
            }
        }
        if !left_out.is_empty() {
            let named: Vec<_> = left_out.iter().map(left_out_text).collect();
            text += &format!("\nleft out: {}\n", printable(&named.join(", ")));
        }
        let mut report = Self { suite: "canary", cases, left_out, json, text, is_up: true };
        if let Some(verdict) = verdicts.first() {
            report.text += &format!("\n{} in {}\n", report.totals(), printable(&verdict.database.name));
        }
        report
    }

    /// Such as "17 pass, 2 fail, 1 left out, 40 violations accepted".
    fn totals(&self) -> String {
        let mut parts = vec![counts(self.cases.iter().map(|case| case.status))];
        if !self.left_out.is_empty() {
            parts.push(format!("{} left out", self.left_out.len()));
        }
        let accepted: f64 = self.cases.iter().filter_map(|case| case.accepted).sum();
        if accepted > 0.0 {
            parts.push(format!("{} accepted", super::counted(accepted as u64, "violation")));
        }
        parts.retain(|part| !part.is_empty());
        parts.join(", ")
    }

    /// The totals, and the first checks that don't pass.
    pub fn line(&self) -> String {
        let troubled = self.cases.iter().filter(|case| case.status != Status::Pass).take(MOST_NAMED);
        let troubled: Vec<_> = troubled.map(|case| format!("{} {}", case.id, case.status.name())).collect();
        if troubled.is_empty() {
            self.totals()
        } else {
            format!("{} ({})", self.totals(), troubled.join(", "))
        }
    }

    /// What its row says among those of many databases.
    pub fn summary(&self) -> String {
        match self.cases.first() {
            Some(failure) if !self.is_up => failure.message.clone(),
            _ => self.line(),
        }
    }

    /// Without a case, it is a pass only if checks that have passed are not yet due.
    pub fn status(&self) -> Status {
        let is_resting = self.left_out.iter().any(|check| check.why == WhyLeftOut::NotDue);
        self.cases.iter().map(|case| case.status).max().unwrap_or(if is_resting {
            Status::Pass
        } else {
            Status::Error
        })
    }

    pub fn of_cycle(Received { value: cycle, json }: Received<Cycle>) -> Self {
        Self {
            is_up: cycle.cause != Some(Cause::Unreachable),
            ..Self::of_verdicts(&cycle.checks, cycle.left_out, json)
        }
    }

    pub fn of_failure(error: &Error) -> Self {
        let message = error.to_string();
        Self {
            suite: "canary",
            cases: vec![Case::new("database", "database", Status::Error, &message)],
            json: json!({ "status": Status::Error, "message": message, "checks": [] }),
            left_out: Vec::new(),
            text: String::new(),
            is_up: false,
        }
    }

    pub fn exit(&self, fail_on: Severity) -> Exit {
        if !self.is_up {
            return Exit::Unobserved;
        }
        let exit = |case: &Case| match case.status {
            Status::Fail if case.severity < fail_on && case.is_stale == Some(true) => Exit::Unobserved,
            Status::Fail if case.severity < fail_on => Exit::Holds,
            status => status.into(),
        };
        self.cases.iter().map(exit).max().unwrap_or_else(|| self.status().into())
    }

    pub fn write(self, format: Format, labels: Vec<Label>) -> Result<()> {
        match format {
            Format::Table => super::print(&self.text),
            Format::Json => super::json(&self.json),
            Format::Junit | Format::Prometheus => {
                for_programs(&[Labelled { report: self, labels, tenant: None }], format)
            }
        }
    }

    /// A program that reads only stdout must hear of a failure too, or it would keep its last green.
    pub fn print(report: Result<Self>, printing: Printing, dsn: Option<&str>) -> Result<Exit> {
        // A DSN that can't be read is the very failure that is reported.
        let labels = Dsn::chosen(dsn).map(|dsn| dsn.labels()).unwrap_or_default();
        match report {
            Ok(report) => {
                let exit = report.exit(printing.fail_on);
                report.write(printing.format, labels)?;
                Ok(exit)
            }
            Err(error) => {
                Self::of_failure(&error).write(printing.format, labels)?;
                Err(error)
            }
        }
    }

    #[cfg(test)]
    pub(super) fn of_cases(cases: Vec<Case>) -> Self {
        Self {
            suite: "canary",
            cases,
            left_out: Vec::new(),
            json: Json::Null,
            text: String::new(),
            is_up: true,
        }
    }
}

#[cfg(test)]
impl Labelled {
    pub(super) fn of_cases(cases: Vec<Case>) -> Self {
        Self { report: Report::of_cases(cases), labels: Vec::new(), tenant: None }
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
        assert_eq!(pending().exit(Severity::Minor), Exit::Holds);
        assert_eq!(Report { is_up: false, ..pending() }.exit(Severity::Minor), Exit::Unobserved);
        assert_eq!(Report::of_cases(Vec::new()).exit(Severity::Minor), Exit::Unobserved);
    }
}
