//! What a check answers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::violation::Violation;
use crate::base::time::Instant;
use crate::base::value::cut;
use crate::base::{Dialect, Error, Kind};
use crate::model::facts::Provenance;
use crate::model::pack::{Check, Severity};

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pass,
    Pending,
    Blind,
    Error,
    Fail,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Pending => "pending",
            Self::Blind => "blind",
            Self::Error => "error",
            Self::Fail => "fail",
        }
    }

    /// Whether the check could see its data.
    pub fn is_judged(self) -> bool {
        !matches!(self, Self::Blind | Self::Error)
    }
}

#[derive(Clone, Serialize)]
pub struct Verdict {
    pub id: String,
    pub name: String,
    pub status: Status,
    pub severity: Severity,
    pub reason: Option<String>,
    pub message: String,
    pub violations: u64,
    /// For a rule: how many rows it looked at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub examined: Option<u64>,
    pub sample: Vec<Violation>,
    pub confirmed: bool,
    pub facts: BTreeMap<String, Provenance>,
    pub checked_at: Instant,
    pub duration_ms: f64,
    pub database: Identity,
}

#[derive(Clone, Serialize)]
pub struct Identity {
    pub dialect: Dialect,
    pub name: String,
}

impl Verdict {
    /// A verdict starts as an error, so that no forgotten path can be green.
    pub fn unjudged(check: &Check, database: Identity, now: Instant) -> Self {
        Self {
            id: check.id.clone(),
            name: check.name.clone().unwrap_or_else(|| check.id.clone()),
            status: Status::Error,
            severity: check.severity,
            reason: Some(Kind::Internal.reason().into()),
            message: "the check was not judged".into(),
            violations: 0,
            examined: None,
            sample: Vec::new(),
            confirmed: true,
            facts: BTreeMap::new(),
            checked_at: now,
            duration_ms: 0.0,
            database,
        }
    }

    pub fn set(&mut self, status: Status, reason: &str, message: &str) {
        (self.status, self.reason, self.message) = (status, Some(reason.into()), cut(message));
    }

    pub fn broke(&mut self, error: &Error) {
        let status = match error.kind {
            Kind::MissingTable | Kind::MissingColumn | Kind::Denied | Kind::RowSecurity => Status::Blind,
            _ => Status::Error,
        };
        self.set(status, error.kind.reason(), &error.to_string());
    }

    pub fn count(&self) -> String {
        format!("{} violation{}", self.violations, if self.violations == 1 { "" } else { "s" })
    }

    pub fn note(&mut self, note: &str) {
        self.message = format!("{}; {note}", self.message);
    }

    /// One line for a server's log. An engine's message, a collector's, and a violation's reason can
    /// all quote data, so it holds none of them.
    pub fn summary(&self) -> String {
        let detail = match &self.reason {
            Some(reason) if self.violations == 0 => reason.clone(),
            _ => self.count(),
        };
        format!("canary check {}: {} ({}, {detail})", self.id, self.status.name(), self.severity.name())
    }
}
