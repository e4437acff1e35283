//! A check whose queries are written by a query, as for one that covers every table.

use super::KindOfCheck;
use super::query::ViolationReader;
use crate::base::limits::CHECKS;
use crate::base::{Dialect, Error, Kind, Result};
use crate::checks::Evaluation;
use crate::checks::compose::Composer;
use crate::checks::evaluator::Evaluator;
use crate::checks::explain::{ViolationQuery, no_query};
use crate::checks::validate::Validator;
use crate::engine::Row;
use crate::model::facts::BlindSpot;
use crate::model::pack::kinds::GeneratedQueries;
use crate::model::pack::{Check, Sql, bundled_twin};

impl KindOfCheck for GeneratedQueries {
    fn validate(&self, _: &Check, validator: &Validator) -> Result<()> {
        validator.query("queries", &self.generator).map(drop).map_err(|error| error.in_key("queries"))
    }

    /// What is written while it runs can read anything.
    fn queries(&self, _: &Check, _: Dialect) -> Option<Vec<Sql>> {
        None
    }

    fn restate(&self, _: &Composer) -> Result<ViolationQuery> {
        Err(no_query("its queries are written while it runs"))
    }

    fn judge(&self, evaluator: &Evaluator, evaluation: &mut Evaluation) -> Result<()> {
        let composer = &evaluator.composer;
        evaluator.search(evaluation, &|evaluation| {
            let mut queries = Vec::new();
            composer.run(&self.generator, &mut |row: &dyn Row| {
                queries.push(row.get(0)?);
                CHECKS.check(queries.len(), "the number of its queries")
            })?;
            if queries.is_empty() && !self.allows_empty && !is_bundled_to_allow_empty(evaluator.check) {
                let message =
                    "`queries` gave no query, so nothing was checked; if that is fine, set `allow_empty`";
                composer.caveats.add(BlindSpot::new("nothing_generated", message.into()));
            }
            for query in &queries {
                let Some(sql) = query.as_str() else {
                    return Err(Error::new(Kind::BadResult, "a row of `queries` is not text"));
                };
                let mut reader = ViolationReader::new(evaluator.check, &mut evaluation.collector);
                composer.run(&Sql::portable(sql), &mut reader)?;
            }
            Ok(())
        })
    }
}

/// A release that had no `allow_empty` may have stored the check.
fn is_bundled_to_allow_empty(check: &Check) -> bool {
    bundled_twin(check).is_some_and(|twin| twin.definition().allow_empty)
}
