//! Where checks and attestation meet: a check can be an attestation, and a declaration names checks.

use std::rc::Rc;

use super::KindOfCheck;
use crate::base::{Dialect, Kind, Result, Value};
use crate::catalog::attest::{self, AttestationReport, Declaration, Ignored};
use crate::checks::Evaluation;
use crate::checks::compose::Composer;
use crate::checks::evaluator::Evaluator;
use crate::checks::explain::{ViolationQuery, no_query};
use crate::checks::validate::Validator;
use crate::checks::{Batch, LiveInputs, Purpose};
use crate::model::catalog_options::CatalogOptions;
use crate::model::pack::kinds::Attestation;
use crate::model::pack::{Check, Sql};
use crate::model::verdict::Status;
use crate::model::violation::Evidence;

impl KindOfCheck for Attestation {
    fn validate(&self, _: &Check, validator: &Validator) -> Result<()> {
        Ignored::read(&self.options.ignore)?;
        Declaration::read(&self.declaration_text(), validator.dialect).map(drop)
    }

    /// It reads only the catalog.
    fn queries(&self, _: &Check, _: Dialect) -> Option<Vec<Sql>> {
        Some(Vec::new())
    }

    fn restate(&self, _: &Composer) -> Result<ViolationQuery> {
        Err(no_query("it compares the catalog with a declaration"))
    }

    /// Each difference is a violation.
    fn judge(&self, evaluator: &Evaluator, evaluation: &mut Evaluation) -> Result<()> {
        let names: Rc<[String]> = attest::COLUMNS.map(String::from).into();
        let report = evaluator.composer.inputs.attest(self)?;
        for difference in report.differences {
            let key = [
                difference.artifact.as_str().into(),
                difference.key.as_str().into(),
                difference.field.as_deref().into(),
            ];
            let reason = difference.problem.name();
            evaluation.collector.add(&key, evaluator.check.severity, Some(reason), || {
                let values = difference.row().into_iter().map(Value::bounded).collect();
                Ok(Evidence::Row { names: names.clone(), values, side: None })
            })?;
        }
        evaluator.conclude(evaluation)?;
        if !report.ignored.is_empty() {
            evaluation.verdict.note(&format!("ignoring {}", report.ignored.join(", ")));
        }
        Ok(())
    }
}

/// Compares the live schema with a declaration, and judges the checks that it names as invariants.
pub fn attest(inputs: &LiveInputs, declaration: &str, options: &CatalogOptions) -> Result<AttestationReport> {
    let db = inputs.store.db();
    let declaration = Declaration::read(declaration, db.dialect())?;
    attest::attest(db, declaration, options, Some(&|id| invariant_problem(inputs, id)))
}

/// What is wrong with a check that a declaration names, unless it exists and passes.
fn invariant_problem(inputs: &LiveInputs, id: &str) -> Result<Option<String>> {
    let entry = match inputs.checks.find(id) {
        Ok(entry) => entry,
        Err(error) if error.kind == Kind::NotFound => return Ok(Some(error.message)),
        Err(error) => return Err(error),
    };
    if entry.check.is_attestation() {
        return Ok(Some(format!("{id} is itself an attestation")));
    }
    let verdict = Batch::judge(inputs, vec![entry], Purpose::Verdict)?.verdicts().remove(0);
    verdict.refuse_overtaken()?;
    Ok(if verdict.status == Status::Pass { None } else { Some(verdict.summary()) })
}
