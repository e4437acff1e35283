//! Attestation: does the live schema match a declaration?

mod compare;
mod declaration;
pub mod inventory;
pub mod merge;
mod rules;

use serde::Serialize;
use serde_json::{Value as Json, json};

pub use declaration::Declaration;

use super::Options;
use super::fields::Artifact;
use crate::base::{Result, Value};
use crate::engine::Database;
use compare::Comparison;
use declaration::Accepted;

pub const COLUMNS: [&str; 6] = ["artifact", "key", "problem", "field", "declared", "observed"];

/// Judges a check by its id, and says what is wrong unless it exists and passes. `None` where no
/// check can be judged.
pub type Invariants<'a> = Option<&'a dyn Fn(&str) -> Result<Option<String>>>;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Problem {
    Missing,
    Unexpected,
    Changed,
    Rule,
}

#[derive(Serialize)]
pub struct Difference {
    pub artifact: String,
    pub key: String,
    pub problem: Problem,
    pub field: Option<String>,
    pub declared: Json,
    pub observed: Json,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub differences: Vec<Difference>,
    /// What the declaration says, and nothing in the database could confirm.
    declared_only: Vec<Json>,
    accepted: Vec<Difference>,
}

impl Problem {
    pub fn name(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Unexpected => "unexpected",
            Self::Changed => "changed",
            Self::Rule => "rule",
        }
    }
}

impl Difference {
    fn of_table(key: &str, problem: Problem, field: &str, declared: Json, observed: Json) -> Self {
        Self {
            artifact: "table".into(),
            key: key.into(),
            problem,
            field: Some(field.into()),
            declared,
            observed,
        }
    }

    pub fn row(&self) -> Vec<Value> {
        let json = |value: &Json| if value.is_null() { Value::Null } else { Value::json(value) };
        let Self { artifact, key, problem, field, declared, observed } = self;
        vec![
            artifact.as_str().into(),
            key.as_str().into(),
            problem.name().into(),
            field.as_deref().into(),
            json(declared),
            json(observed),
        ]
    }

    fn is_covered_by(&self, entry: &Accepted) -> bool {
        (&entry.artifact, &entry.field) == (&self.artifact, &self.field)
            && (entry.key == self.key
                || (!self.key.contains('\'') && entry.key.eq_ignore_ascii_case(&self.key)))
            && entry.problem.as_deref().is_none_or(|problem| problem == self.problem.name())
            && entry.observed.as_ref().is_none_or(|observed| *observed == self.observed)
    }
}

impl Report {
    fn declare_only(&mut self, table: &str, field: &str, declared: &Json) {
        self.declared_only
            .push(json!({ "artifact": "table", "key": table, "field": field, "declared": declared }));
    }
}

/// Call it inside a snapshot, so that the invariants are judged at the catalog's instant.
pub fn attest(
    db: &dyn Database,
    mut declaration: Declaration,
    options: &Options,
    invariants: Invariants,
) -> Result<Report> {
    let (mut live, mut report) = (super::read_some(db, options)?, Report::default());
    live.others.retain(|item| declaration.has_types || item.artifact != Artifact::Type);
    options.leave_out(&mut declaration.schema);
    let tables = Comparison { dialect: db.dialect(), options, report: &mut report }
        .schemas(&declaration.schema, &live);
    rules::check(&tables, &live, invariants, &mut report)?;

    let entries = &declaration.accepted;
    let is_accepted = |difference: &Difference| entries.iter().any(|entry| difference.is_covered_by(entry));
    (report.accepted, report.differences) =
        std::mem::take(&mut report.differences).into_iter().partition(is_accepted);
    for entry in entries
        .iter()
        .filter(|entry| !report.accepted.iter().any(|difference| difference.is_covered_by(entry)))
    {
        let stale = Difference::of_table(
            &entry.key,
            Problem::Rule,
            "accepted",
            entry.reason.as_str().into(),
            "it no longer occurs".into(),
        );
        report.differences.push(Difference { artifact: entry.artifact.clone(), ..stale });
    }
    report.differences.sort_by(|a, b| (&a.artifact, &a.key, &a.field).cmp(&(&b.artifact, &b.key, &b.field)));
    Ok(report)
}
