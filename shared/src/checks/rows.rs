//! Reads the rows of a `query` check as violations.

use std::rc::Rc;

use super::collector::{Evidence, ViolationCollector};
use crate::base::value::cut;
use crate::base::{Error, Kind, Result, Value};
use crate::engine::{Row, Sink};
use crate::model::pack::{Check, Severity};

/// Postgres folds a bare name to lower case and SQLite keeps it, so a name matches in any case.
pub fn position(columns: &[String], name: &str) -> Option<usize> {
    let exact = columns.iter().position(|column| column == name);
    exact.or_else(|| columns.iter().position(|column| column.eq_ignore_ascii_case(name)))
}

/// Where the columns that a check's `field` names are in its result.
pub fn positions(columns: &[String], field: &str, names: &[String]) -> Result<Vec<usize>> {
    let missing = |name| {
        let message =
            format!("`{field}` names the column {name:?}, but the query returns only {}", columns.join(", "));
        Error::new(Kind::BadResult, message)
    };
    names.iter().map(|name| position(columns, name).ok_or_else(|| missing(name))).collect()
}

/// Names for JSON, where a repeated one would hide a value. SQLite numbers repeats the same way.
pub fn distinct(columns: impl Iterator<Item = String>) -> Rc<[String]> {
    let mut names: Vec<String> = Vec::new();
    for column in columns {
        let mut candidates = std::iter::once(column.clone()).chain((1..).map(|n| format!("{column}:{n}")));
        names.extend(candidates.find(|name| !names.contains(name)));
    }
    names.into()
}

pub struct Violations<'a> {
    check: &'a Check,
    tally: &'a mut ViolationCollector,
    layout: Layout,
    key: Vec<Value>,
}

#[derive(Default)]
struct Layout {
    key: Vec<usize>,
    json: Vec<usize>,
    severity: Option<usize>,
    reason: Option<usize>,
    side: Option<usize>,
    evidence: Vec<usize>,
    names: Rc<[String]>,
}

impl<'a> Violations<'a> {
    pub fn new(check: &'a Check, tally: &'a mut ViolationCollector) -> Self {
        Self { check, tally, layout: Layout::default(), key: Vec::new() }
    }
}

impl Sink for Violations<'_> {
    fn columns(&mut self, columns: Vec<String>) -> Result<()> {
        let special =
            ["canary_severity", "canary_reason", "canary_side"].map(|name| position(&columns, name));
        let [severity, reason, side] = special;
        let evidence: Vec<_> = (0..columns.len()).filter(|index| !special.contains(&Some(*index))).collect();
        let mut key = positions(&columns, "key", &self.check.key)?;
        if key.is_empty() {
            key.extend(evidence.first());
        }
        let names = distinct(evidence.iter().map(|index| columns[*index].clone()));
        self.layout = Layout {
            key,
            json: positions(&columns, "json", &self.check.json)?,
            severity,
            reason,
            side,
            evidence,
            names,
        };
        Ok(())
    }

    fn row(&mut self, row: &dyn Row) -> Result<()> {
        let layout = &self.layout;
        self.key.clear();
        for column in &layout.key {
            self.key.push(row.get(*column)?.canonical());
        }
        let optional = |column: Option<usize>| column.map_or(Ok(Value::Null), |column| row.get(column));
        let severity = match optional(layout.severity)? {
            Value::Null => self.check.severity,
            named => named.as_str().and_then(Severity::parse).ok_or_else(|| {
                Error::new(Kind::BadResult, "canary_severity must be 'critical', 'major', 'minor' or NULL")
            })?,
        };
        let reason = optional(layout.reason)?.text().map(|reason| cut(&reason));
        self.tally.add(&self.key, severity, reason.as_deref(), || {
            let value = |column: &usize| match row.get(*column)? {
                Value::Text(text) if layout.json.contains(column) => Ok(Value::Json(text).bounded()),
                other => Ok(other.bounded()),
            };
            let side = layout
                .side
                .map(|column| row.get(column))
                .transpose()?
                .map(|side| crate::base::key_encoding::digest([&side]));
            Ok(Evidence::Row {
                side,
                names: layout.names.clone(),
                values: layout.evidence.iter().map(value).collect::<Result<_>>()?,
            })
        })
    }
}
