//! What the page shows, as text and numbers.

use std::cmp::Reverse;

use canary_core::Error;
use canary_core::api::results::{Severity, Status};
use canary_core::base::time::Instant;
use serde::Serialize;

use super::picture::Picture;
use crate::output::{counted, to_the_second};
use crate::sample::SampleLimit;

#[derive(Serialize)]
pub struct PageView {
    headline: String,
    status: Status,
    made_at: String,
    checks: usize,
    accepted: u64,
    /// Worst first.
    problems: Vec<Place>,
    databases: Vec<DatabaseView>,
}

/// A check, by the positions of its database and of itself.
#[derive(Serialize)]
struct Place {
    database: usize,
    check: usize,
}

#[derive(Serialize)]
pub struct DatabaseView {
    pub name: String,
    pub status: Status,
    /// Why it could not be read.
    pub error: Option<String>,
    pub summary: String,
    /// Worst first.
    pub checks: Vec<CheckView>,
    pub left_out: Vec<String>,
}

#[derive(Serialize)]
pub struct CheckView {
    pub id: String,
    pub name: String,
    pub status: Status,
    pub severity: Severity,
    pub message: String,
    /// In words.
    pub since: String,
    pub runbook: Option<String>,
    pub notes: Vec<String>,
    pub accepted: u64,
    pub history: Option<Picture>,
    pub sample: Listing,
    pub accepted_keys: Listing,
    pub alerts: Listing,
}

/// A table of the first few of something.
#[derive(Default, Serialize)]
pub struct Listing {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// How many there are besides.
    pub more: u64,
}

impl CheckView {
    pub fn urgency(&self) -> impl Ord + use<> {
        Reverse((self.status, self.severity))
    }
}

impl DatabaseView {
    pub fn unread(name: String, error: &Error, limit: SampleLimit) -> Self {
        let why = if limit.allows_no_rows() { error.kind.reason().into() } else { error.to_string() };
        Self {
            name,
            status: Status::Error,
            error: Some(why),
            summary: "could not be read".into(),
            checks: Vec::new(),
            left_out: Vec::new(),
        }
    }
}

impl PageView {
    pub fn of(mut databases: Vec<DatabaseView>, now: Instant) -> Self {
        databases.sort_by_key(|database| Reverse(database.status));
        let mut problems = Vec::new();
        for (database, view) in databases.iter().enumerate() {
            let troubled = view.checks.iter().enumerate().filter(|(_, check)| check.status != Status::Pass);
            problems.extend(troubled.map(|(check, _)| Place { database, check }));
        }
        problems.sort_by_key(|place| databases[place.database].checks[place.check].urgency());

        let checks = || databases.iter().flat_map(|database| &database.checks);
        Self {
            headline: headline(&databases),
            status: databases.first().map_or(Status::Error, |worst| worst.status),
            made_at: to_the_second(Some(now)),
            checks: checks().count(),
            accepted: checks().map(|check| check.accepted).sum(),
            problems,
            databases,
        }
    }
}

fn headline(databases: &[DatabaseView]) -> String {
    let checks = || databases.iter().flat_map(|database| &database.checks);
    let having = |statuses: &[Status]| checks().filter(|check| statuses.contains(&check.status)).count();
    let counts = [
        (having(&[Status::Fail]), "check", "failing"),
        (having(&[Status::Blind, Status::Error]), "check", "not judged"),
        (having(&[Status::Pending]), "check", "pending"),
        (databases.iter().filter(|database| database.error.is_some()).count(), "database", "not read"),
    ];
    let troubles = counts.iter().filter(|(count, ..)| *count > 0);
    let parts: Vec<_> =
        troubles.map(|(count, noun, how)| format!("{} {how}", counted(*count as u64, noun))).collect();
    if parts.is_empty() {
        format!("{} passing", counted(checks().count() as u64, "check"))
    } else {
        parts.join(", ")
    }
}
