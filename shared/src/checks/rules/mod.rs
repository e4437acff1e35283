//! Rules: what their findings mean, and which of them can share a scan.

mod scan;
mod shape;
mod sharing;
mod text;

use scan::{Finding, Scan, Subject};
use serde_json::json;
pub use sharing::Scanned;

use super::collector::{Evidence, ViolationCollector};
use super::compose::Composer;
use super::{Evaluation, LiveInputs, Status, Verdict};
use crate::base::Result;
use crate::base::time::Instant;
use crate::engine::Sandbox;
use crate::model::pack::{Check, Rule, Test};

impl<'a> Subject<'a> {
    fn new(check: &'a Check, rule: Rule<'a>, keep: usize) -> Self {
        Self {
            check,
            rule,
            finding: Finding { examined: 0, newest: None, tally: ViolationCollector::keeping(keep) },
        }
    }
}

impl LiveInputs<'_> {
    /// Takes the rule's share of a scan, or makes one for it alone. Call it inside the sandbox.
    pub(super) fn apply(
        &self,
        rule: Rule,
        composer: &Composer,
        sandbox: &Sandbox,
        judged: &mut Evaluation,
    ) -> Result<()> {
        let check = &composer.entry.check;
        let finding = match self.scanned.take(composer.entry) {
            Some((finding, duration_ms)) => {
                judged.verdict.duration_ms = duration_ms;
                finding
            }
            None => {
                let mut subject = [Subject::new(check, rule, judged.tally.keep())];
                Scan { composer, sandbox, is_dry: false }.judge(&mut subject)?;
                let [Subject { finding, .. }] = subject;
                finding
            }
        };
        let fault = table_fault(&rule, &finding, self.now);
        let Finding { examined, newest, tally } = finding;
        (judged.tally, judged.verdict.examined) = (tally, Some(examined));
        let Some(reason) = fault else { return Ok(()) };
        let mut evidence = serde_json::Map::from_iter([("row_count".into(), examined.into())]);
        evidence.extend(newest.map(|newest| ("newest".into(), json!(newest))));
        judged
            .tally
            .add(&[rule.table.into()], check.severity, Some(reason), || Ok(Evidence::Object(evidence)))
    }
}

/// What is wrong with the examined rows as a whole.
fn table_fault(rule: &Rule, finding: &Finding, now: Instant) -> Option<&'static str> {
    let Finding { examined, newest, .. } = *finding;
    match (rule.test, newest) {
        (Test::Fresh(..), _) if examined == 0 => Some("empty"),
        _ if examined < rule.min_rows => Some("too_few_rows"),
        (Test::RowCount(bounds), _) if bounds.min.is_some_and(|min| examined < min) => Some("too_few_rows"),
        (Test::RowCount(bounds), _) if bounds.max.is_some_and(|max| examined > max) => Some("too_many_rows"),
        (Test::Fresh(..), None) => Some("no_timestamp"),
        (Test::Fresh(_, age), Some(newest)) if now - newest >= age => Some("stale"),
        // One such row would keep the table fresh for ever.
        (Test::Fresh(_, age), Some(newest)) if newest - now > age => Some("in_the_future"),
        _ => None,
    }
}

/// Once the violations are counted: lets those pass that are tolerated, and says how many rows were examined.
pub fn conclude(rule: &Rule, verdict: &mut Verdict) {
    let examined = verdict.examined.unwrap_or(0);
    verdict.message += &format!(" in {examined} row{}", if examined == 1 { "" } else { "s" });
    if examined < rule.min_rows {
        verdict.note(&format!("it needs at least {}", rule.min_rows));
    } else if (1..=rule.tolerate).contains(&verdict.violations) {
        verdict.status = Status::Pass;
        verdict.note(&format!("up to {} are tolerated", rule.tolerate));
    } else if let Some(reason) = verdict.reason.clone() {
        verdict.note(&reason.replace('_', " "));
    }
}
