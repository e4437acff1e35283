//! Rules: checks on one table that need no query.

mod newest;
mod restated;
mod scan;
mod shape;
mod sharing;
mod text;

use newest::Newest;
use scan::{RuleFinding, Scan, ScannedRule};
use serde_json::json;
pub use sharing::{SharedFinding, SharedFindings, share_scans};
use text::RuleSql;

use super::KindOfCheck;
use crate::base::time::Instant;
use crate::base::value::counted;
use crate::base::{Dialect, Result};
use crate::checks::Evaluation;
use crate::checks::compose::Composer;
use crate::checks::evaluator::Evaluator;
use crate::checks::explain::ViolationQuery;
use crate::checks::tracking::ViolatedSlices;
use crate::checks::validate::Validator;
use crate::model::pack::kinds::{Rule, Test};
use crate::model::pack::{Check, Sql};
use crate::model::verdict::{Status, Verdict};
use crate::model::violation::Evidence;

impl KindOfCheck for Rule {
    fn validate(&self, check: &Check, validator: &Validator) -> Result<()> {
        let parts = RuleSql::new(self, validator.dialect);
        parts.filter().map_err(|error| error.in_key("where"))?;
        if let Test::Holds(condition) = &self.test {
            parts.condition(condition).map_err(|error| error.in_key("holds"))?;
        }
        let sql = parts.with_every_part(check.key_columns())?;
        let text = validator.query("the rule", &sql)?;
        validator.refuse_plain_read_of_unlisted_fact(check, &text)
    }

    fn queries(&self, check: &Check, dialect: Dialect) -> Option<Vec<Sql>> {
        Some(vec![RuleSql::new(self, dialect).with_every_part(check.key_columns()).ok()?])
    }

    fn restate(&self, composer: &Composer) -> Result<ViolationQuery> {
        restated::query(self, composer)
    }

    fn judge(&self, evaluator: &Evaluator, evaluation: &mut Evaluation) -> Result<()> {
        let find = |evaluation: &mut Evaluation| find(self, evaluator, evaluation);
        evaluator.search_and_amend(evaluation, &find, &|verdict| amend(self, verdict))
    }

    fn judge_slices(
        &self,
        evaluator: &Evaluator,
        slices: &ViolatedSlices,
        evaluation: &mut Evaluation,
    ) -> Result<()> {
        let find = |evaluation: &mut Evaluation| {
            scan::read_slices(self, &evaluator.composer, slices, &mut evaluation.collector)
        };
        evaluator.search_and_amend(evaluation, &find, &|verdict| amend(self, verdict))
    }
}

/// Takes the rule's share of a scan, or makes one for it alone.
fn find(rule: &Rule, evaluator: &Evaluator, evaluation: &mut Evaluation) -> Result<()> {
    let composer = &evaluator.composer;
    let finding = match composer.inputs.take_shared_finding(composer.entry) {
        Some(SharedFinding { finding, duration_ms }) => {
            evaluation.verdict.duration_ms = duration_ms;
            finding
        }
        None => {
            let mut scanned = ScannedRule::new(evaluator.check, rule, composer.dialect(), 0);
            // Alone, it fills the evaluation's own collector.
            std::mem::swap(&mut scanned.finding.collector, &mut evaluation.collector);
            Scan { composer, extent: scan::Extent::AllRows, room: usize::MAX }
                .judge(std::slice::from_mut(&mut scanned))?;
            scanned.finding
        }
    };
    let RuleFinding { examined, newest, collector } = finding;
    evaluation.collector = collector;
    evaluation.verdict.examined = Some(examined);

    let Some(reason) = table_fault(rule, examined, newest, composer.inputs.now()) else { return Ok(()) };
    let mut evidence = serde_json::Map::from_iter([("row_count".into(), examined.into())]);
    if let Some(newest) = newest {
        evidence.insert("newest".into(), json!(newest.start));
    }
    let key = [rule.table.as_str().into()];
    evaluation.collector.add(&key, evaluator.check.severity, Some(reason), || Ok(Evidence::Object(evidence)))
}

/// What is wrong with the examined rows as a whole.
fn table_fault(rule: &Rule, examined: u64, newest: Option<Newest>, now: Instant) -> Option<&'static str> {
    match &rule.test {
        Test::Fresh { .. } if examined == 0 => Some("empty"),
        _ if examined < rule.min_rows => Some("too_few_rows"),
        Test::RowCount(bounds) if bounds.min.is_some_and(|min| examined < min) => Some("too_few_rows"),
        Test::RowCount(bounds) if bounds.max.is_some_and(|max| examined > max) => Some("too_many_rows"),
        Test::Fresh { max_age, .. } => match newest {
            None => Some("no_timestamp"),
            Some(newest) if now - newest.end >= *max_age => Some("stale"),
            // One such row would keep the table fresh for ever.
            Some(newest) if newest.start - now > *max_age => Some("in_the_future"),
            Some(_) => None,
        },
        _ => None,
    }
}

/// Lets the violations pass that are tolerated, and says how many rows a scan examined.
fn amend(rule: &Rule, verdict: &mut Verdict) {
    if let Some(examined) = verdict.examined {
        verdict.message += &format!(" in {}", counted(examined, "row"));
    }
    if verdict.examined.unwrap_or(0) < rule.min_rows {
        verdict.note(&format!("it needs at least {}", rule.min_rows));
    } else if (1..=rule.tolerate).contains(&verdict.violations) {
        verdict.status = Status::Pass;
        verdict.note(&format!("up to {} are tolerated", rule.tolerate));
    } else if let Some(reason) = verdict.reason.clone() {
        verdict.note(&reason.replace('_', " "));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::time::TimeSpan;

    #[test]
    fn a_table_is_fresh_only_while_its_newest_time_is_near() {
        let test = Test::Fresh { column: "at".into(), max_age: TimeSpan::seconds(60) };
        let rule = Rule { table: "t".into(), filter: None, test, min_rows: 0, tolerate: 0 };
        let at = |seconds: i64| Instant::from_micros(seconds * 1_000_000);
        let fault = |examined, newest: Option<Instant>| {
            table_fault(&rule, examined, newest.map(|start| Newest { start, end: start }), at(100).unwrap())
        };
        assert_eq!(fault(0, None), Some("empty"));
        assert_eq!(fault(1, None), Some("no_timestamp"));
        assert_eq!(fault(1, at(40)), Some("stale"));
        assert_eq!(fault(1, at(41)), None);
        assert_eq!(fault(1, at(160)), None);
        assert_eq!(fault(1, at(161)), Some("in_the_future"));
    }
}
