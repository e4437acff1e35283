//! The kinds of check. Each has a file, in which its definition implements [`KindOfCheck`].

pub mod attestation;
mod coherence;
pub mod observer;
mod orphans;
mod queries;
mod query;
pub mod rule;

use super::Evaluation;
use super::compose::Composer;
use super::evaluator::Evaluator;
use super::explain::{ViolationQuery, no_query};
use super::tracking::ViolatedSlices;
use super::validate::Validator;
use crate::base::{Dialect, Result};
use crate::model::pack::kinds::CheckKind;
use crate::model::pack::{Check, Sql};

pub trait KindOfCheck {
    /// Refuses what can be seen to be wrong without a database.
    fn validate(&self, check: &Check, validator: &Validator) -> Result<()>;

    /// Queries that between them read all that it may read; `None` if only running it can tell.
    fn queries(&self, check: &Check, dialect: Dialect) -> Option<Vec<Sql>>;

    /// One query for all its violations. Call it inside the sandbox.
    fn restate(&self, composer: &Composer) -> Result<ViolationQuery>;

    /// Finds the violations and draws the verdict.
    fn judge(&self, evaluator: &Evaluator, evaluation: &mut Evaluation) -> Result<()>;

    /// Does the same from the rows of these slices. A kind that has no one query has none.
    fn judge_slices(&self, _: &Evaluator, _: &ViolatedSlices, _: &mut Evaluation) -> Result<()> {
        Err(no_query("this kind of check has no slices"))
    }
}

/// The one place that dispatches on a check's kind.
pub fn of(check: &Check) -> Result<&dyn KindOfCheck> {
    match &check.kind {
        CheckKind::Query(query) => Ok(query),
        CheckKind::Coherence(coherence) => Ok(coherence),
        CheckKind::Observer(observer) => Ok(observer),
        CheckKind::Attestation(attestation) => Ok(attestation),
        CheckKind::Orphans(orphans) => Ok(orphans),
        CheckKind::Queries(queries) => Ok(queries),
        CheckKind::Rule(rule) => Ok(rule),
        CheckKind::Unreadable(cause) => Err(cause.clone()),
    }
}

/// The tables whose columns it asks for before it runs.
pub fn tables_named(check: &Check) -> Vec<&str> {
    match &check.kind {
        CheckKind::Rule(rule) => vec![&rule.table],
        CheckKind::Orphans(orphans) => {
            orphans.from.iter().map(|child| child.table.as_str()).chain([orphans.parent.as_str()]).collect()
        }
        _ => Vec::new(),
    }
}
