//! A check that is one query, each of whose rows is a violation.

use std::rc::Rc;

use super::KindOfCheck;
use crate::base::key_encoding::digest;
use crate::base::value::cut;
use crate::base::{Dialect, Error, Kind, Result, Value};
use crate::checks::Evaluation;
use crate::checks::collector::ViolationCollector;
use crate::checks::columns::{distinct, position, positions, unqualified};
use crate::checks::compose::Composer;
use crate::checks::evaluator::Evaluator;
use crate::checks::explain::ViolationQuery;
use crate::checks::tracking::ViolatedSlices;
use crate::checks::validate::Validator;
use crate::engine::{Row, Sink};
use crate::model::pack::kinds::PlainQuery;
use crate::model::pack::{Check, Severity, Sql};
use crate::model::violation::{Evidence, Race};

impl KindOfCheck for PlainQuery {
    fn validate(&self, check: &Check, validator: &Validator) -> Result<()> {
        let text = validator.query("the SQL", &self.sql).map_err(|error| error.in_key("query"))?;
        validator.refuse_plain_read_of_unlisted_fact(check, &text)
    }

    fn queries(&self, _: &Check, _: Dialect) -> Option<Vec<Sql>> {
        Some(vec![self.sql.clone()])
    }

    fn restate(&self, composer: &Composer) -> Result<ViolationQuery> {
        let layout = Layout::of(&composer.entry.check, &composer.columns_of(&self.sql)?)?;
        Ok(ViolationQuery { sql: self.sql.clone(), key: layout.key })
    }

    fn judge(&self, evaluator: &Evaluator, evaluation: &mut Evaluation) -> Result<()> {
        let composer = &evaluator.composer;
        evaluator.search(evaluation, &|evaluation| {
            let statement = composer.compose(&self.sql)?;
            composer
                .sandbox
                .run(&statement, &mut ViolationReader::new(evaluator.check, &mut evaluation.collector))?;
            if self.reconfirm && statement.outside {
                evaluation.race = Some(Race::Whole);
            }
            Ok(())
        })
    }

    fn judge_slices(
        &self,
        evaluator: &Evaluator,
        slices: &ViolatedSlices,
        evaluation: &mut Evaluation,
    ) -> Result<()> {
        let composer = &evaluator.composer;
        evaluator.search(evaluation, &|evaluation| {
            let mut reader = ViolationReader::new(evaluator.check, &mut evaluation.collector);
            slices.run(composer, &self.sql, &self.restate(composer)?.key, &mut reader)
        })
    }
}

/// Takes each row of a result for a violation.
pub struct ViolationReader<'a> {
    check: &'a Check,
    collector: &'a mut ViolationCollector,
    layout: Layout,
    /// The current row's. It is kept so that each row needn't allocate one.
    key: Vec<Value>,
}

/// Where in a row each part of a violation is.
#[derive(Default)]
struct Layout {
    key: Vec<usize>,
    json: Vec<usize>,
    severity: Option<usize>,
    reason: Option<usize>,
    side: Option<usize>,
    evidence: Vec<usize>,
    evidence_names: Rc<[String]>,
}

impl<'a> ViolationReader<'a> {
    pub fn new(check: &'a Check, collector: &'a mut ViolationCollector) -> Self {
        Self { check, collector, layout: Layout::default(), key: Vec::new() }
    }
}

impl Sink for ViolationReader<'_> {
    fn columns(&mut self, columns: Vec<String>) -> Result<()> {
        self.layout = Layout::of(self.check, &unqualified(columns))?;
        Ok(())
    }

    fn row(&mut self, row: &dyn Row) -> Result<()> {
        let layout = &self.layout;
        self.key.clear();
        for column in &layout.key {
            self.key.push(row.get(*column)?.canonical());
        }
        let severity = match layout.severity {
            Some(column) => severity_of(&row.get(column)?)?,
            None => None,
        };
        let reason = match layout.reason {
            Some(column) => row.get(column)?.text().map(|reason| cut(&reason)),
            None => None,
        };
        let severity = severity.unwrap_or(self.check.severity);
        self.collector.add(&self.key, severity, reason.as_deref(), || layout.evidence_in(row))
    }
}

impl Layout {
    fn of(check: &Check, columns: &[String]) -> Result<Self> {
        let severity = position(columns, "canary_severity");
        let reason = position(columns, "canary_reason");
        let side = position(columns, "canary_side");
        let is_evidence = |column: &usize| ![severity, reason, side].contains(&Some(*column));
        let evidence: Vec<_> = (0..columns.len()).filter(is_evidence).collect();
        let mut key = positions(columns, "key", check.key_columns())?;
        if key.is_empty() {
            key.extend(evidence.first());
        }
        let json = positions(columns, "json", check.json_columns())?;
        let evidence_names = distinct(evidence.iter().map(|column| &columns[*column]));
        Ok(Self { key, json, severity, reason, side, evidence, evidence_names })
    }

    fn evidence_in(&self, row: &dyn Row) -> Result<Evidence> {
        let mut values = Vec::with_capacity(self.evidence.len());
        for column in &self.evidence {
            let value = match row.get(*column)? {
                Value::Text(text) if self.json.contains(column) => Value::Json(text),
                other => other,
            };
            values.push(value.bounded());
        }
        let side = match self.side {
            Some(column) => Some(digest([&row.get(column)?])),
            None => None,
        };
        Ok(Evidence::Row { names: self.evidence_names.clone(), values, side })
    }
}

fn severity_of(value: &Value) -> Result<Option<Severity>> {
    match value.as_str().and_then(Severity::parse) {
        None if !value.is_null() => {
            Err(Error::new(Kind::BadResult, "canary_severity must be 'critical', 'major', 'minor' or NULL"))
        }
        severity => Ok(severity),
    }
}
