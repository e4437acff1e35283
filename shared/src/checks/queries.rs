//! Runs the kinds of check that are made of queries, and tells whether what they find may be a race.

use super::collector::{Race, ViolationCollector};
use super::compose::Composer;
use super::rows::Violations;
use super::{coherence, orphans};
use crate::base::limits::CHECKS;
use crate::base::{Error, Kind, Result};
use crate::engine::Sandbox;
use crate::engine::SandboxedQuery;
use crate::engine::{Row, Sink};
use crate::model::pack::{Form, Sql};

pub fn find_violations(
    form: &Form,
    composer: &Composer,
    sandbox: &Sandbox,
    tally: &mut ViolationCollector,
) -> Result<Option<Race>> {
    let check = &composer.entry.check;
    match form {
        Form::Query(sql) => {
            let statement = composer.compose(sql)?;
            sandbox.run(&statement, &mut Violations::new(check, tally))?;
            Ok((statement.outside && check.reconfirm).then_some(Race::Whole))
        }
        Form::Coherence { left, right } => {
            let (left, right) = (composer.compose(left)?, composer.compose(right)?);
            let read = |side: &SandboxedQuery, sink: &mut dyn Sink| sandbox.run(side, sink);
            coherence::compare(check, &|sink| read(&left, sink), &|sink| read(&right, sink), tally)?;
            Ok(match (left.outside, right.outside) {
                (true, true) => Some(Race::Whole),
                (true, false) => Some(Race::Left),
                (false, true) => Some(Race::Right),
                (false, false) => None,
            })
        }
        Form::Orphans(definition) => orphans::find(definition, composer, sandbox, tally).map(|()| None),
        Form::Queries(sql) => {
            let mut queries = Vec::new();
            sandbox.run(&composer.compose(sql)?, &mut |row: &dyn Row| {
                queries.push(row.get(0)?);
                CHECKS.check(queries.len(), "the number of its queries")
            })?;
            for query in &queries {
                let sql = query
                    .as_str()
                    .ok_or_else(|| Error::new(Kind::BadResult, "a row of `queries` is not text"))?;
                sandbox.run(&composer.compose(&Sql::portable(sql))?, &mut Violations::new(check, tally))?;
            }
            Ok(None)
        }
        Form::Observer(_) | Form::Attestation(_) | Form::Rule(_) => {
            Err(Error::internal("this kind of check has no query"))
        }
    }
}
