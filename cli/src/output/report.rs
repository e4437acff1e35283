//! Results that have a status each, in any of the formats.

use canary_core::client::Status;
use canary_core::{Error, Result};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{Table, junit, list, plain, printable, prometheus};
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
    pub details: Vec<String>,
    /// The verdict or row that it was made from.
    pub fields: Json,
}

pub struct Report {
    pub suite: &'static str,
    pub cases: Vec<Case>,
    pub json: Json,
    pub text: String,
    /// False if the database could not be asked.
    pub up: bool,
}

impl Case {
    /// A status that this version doesn't know is not a pass.
    pub fn status_in(fields: &Json) -> Status {
        Status::deserialize(&fields["status"]).unwrap_or(Status::Error)
    }

    pub fn violation(violation: &Json) -> String {
        let key: Vec<_> = list(&violation["key"])
            .iter()
            .map(|part| part.as_str().map_or_else(|| part.to_string(), String::from))
            .collect();
        let reason = violation["reason"].as_str().map(|reason| format!(" ({reason})")).unwrap_or_default();
        format!("{}{reason}: {}", key.join(", "), violation["evidence"])
    }

    fn of_verdict(verdict: &Json) -> Self {
        let mut details: Vec<_> = list(&verdict["sample"]).iter().map(Self::violation).collect();
        let more = verdict["violations"].as_u64().unwrap_or(0).saturating_sub(details.len() as u64);
        details.extend((more > 0 && !details.is_empty()).then(|| format!("and {more} more")));
        let [id, name, message] = ["id", "name", "message"].map(|field| plain(&verdict[field]));
        Self { id, name, status: Self::status_in(verdict), message, details, fields: verdict.clone() }
    }
}

impl Report {
    /// `json` has the verdicts under `checks`.
    pub fn of_verdicts(json: Json) -> Self {
        let cases: Vec<_> = list(&json["checks"]).iter().map(Case::of_verdict).collect();
        let row = |case: &Case| {
            let Case { id, status, name, message, fields, .. } = case;
            let name = if name == id { "" } else { name };
            [id, status.name(), &plain(&fields["severity"]), name, message].map(String::from).to_vec()
        };
        let mut text =
            Table::new(&["id", "status", "severity", "name", "message"], cases.iter().map(row)).render();
        for case in cases.iter().filter(|case| !case.details.is_empty()) {
            text += &format!("\n{}\n", printable(&case.id));
            text.extend(case.details.iter().map(|detail| format!("  {}\n", printable(detail))));
        }
        let database = plain(&json["checks"][0]["database"]["name"]);
        let mut report = Self { suite: "canary", cases, up: json["cause"] != "unreachable", json, text };
        report.text += &format!("\n{} in {}\n", report.counts(), printable(&database));
        report
    }

    /// Such as "17 pass, 2 fail".
    pub fn counts(&self) -> String {
        let mut statuses: Vec<_> = self.cases.iter().map(|case| case.status).collect();
        statuses.sort();
        let counts: Vec<_> =
            statuses.chunk_by(Status::eq).map(|same| format!("{} {}", same.len(), same[0].name())).collect();
        counts.join(", ")
    }

    pub fn worst(&self) -> Status {
        self.cases.iter().map(|case| case.status).max().unwrap_or(Status::Error)
    }

    fn failure(error: &Error) -> Self {
        let (id, message) = (String::from("database"), error.to_string());
        let json = json!({ "status": Status::Error, "message": message, "checks": [] });
        let case = Case {
            name: id.clone(),
            id,
            status: Status::Error,
            message,
            details: Vec::new(),
            fields: Json::Null,
        };
        Self { suite: "canary", cases: vec![case], json, text: String::new(), up: false }
    }

    /// A program that reads only stdout must hear of a failure too, or it would keep its last green.
    pub fn print(report: Result<Self>, format: Format) -> Result<Exit> {
        let print = |report: &Self| match format {
            Format::Table => super::print(&report.text),
            Format::Json => super::json(&report.json),
            Format::Junit => super::print(&junit::render(report)),
            Format::Prometheus => super::print(&prometheus::render(report)),
        };
        match report {
            Ok(report) => {
                print(&report).map(|()| if report.up { report.worst().into() } else { Exit::Unobserved })
            }
            Err(error) => print(&Self::failure(&error)).and(Err(error)),
        }
    }
}
