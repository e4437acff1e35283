//! Where checks and attestation meet: a declaration names checks, and a check can be an attestation.

use std::rc::Rc;

use super::collector::Evidence;
use super::{Evaluation, LiveInputs, Purpose, Status, select};
use crate::base::{Kind, Result, Value};
use crate::catalog::Options;
use crate::catalog::attest::{self, Declaration, Report};
use crate::model::pack::{Attestation, Severity};

pub fn attest(inputs: &LiveInputs, declaration: &str, options: &Options) -> Result<Report> {
    inputs.attest(declaration, options)
}

impl LiveInputs<'_> {
    pub fn attest(&self, declaration: &str, options: &Options) -> Result<Report> {
        let invariant = |id: &str| {
            let entries = match select(self.store, Some(&[id.into()])) {
                Err(error) if error.kind == Kind::NotFound => return Ok(Some(error.message)),
                entries => entries?,
            };
            if entries[0].check.attest.is_some() {
                return Ok(Some(format!("{id} is itself an attestation")));
            }
            let verdict = self.panel(entries, Purpose::Verdict)?.verdicts().remove(0);
            Ok((verdict.status != Status::Pass).then(|| verdict.summary()))
        };
        attest::attest(
            self.store.db,
            Declaration::read(declaration, self.store.db.dialect())?,
            options,
            Some(&invariant),
        )
    }

    pub(super) fn count_differences(
        &self,
        attestation: &Attestation,
        severity: Severity,
        judged: &mut Evaluation,
    ) -> Result<()> {
        let names: Rc<[String]> = attest::COLUMNS.map(String::from).into();
        for difference in self.attest(&attestation.text(), &attestation.options)?.differences {
            let values = difference.row();
            let key = [0, 1, 3].map(|column| values[column].clone());
            let evidence = || {
                Ok(Evidence::Row {
                    names: names.clone(),
                    values: values.into_iter().map(Value::bounded).collect(),
                    side: None,
                })
            };
            judged.tally.add(&key, severity, Some(difference.problem.name()), evidence)?;
        }
        judged.count(self.options.sample);
        Ok(())
    }
}
