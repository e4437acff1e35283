//! Observers: is an empty roster an empty system, or a checker that looks at the wrong database?

use std::collections::BTreeSet;

use serde_json::{Map, Value as Json};

use super::KindOfCheck;
use crate::base::error::survivable;
use crate::base::time::Instant;
use crate::base::value::cut;
use crate::base::{Dialect, Error, Result, Rows, Subject, Value};
use crate::checks::CommonOptions;
use crate::checks::Evaluation;
use crate::checks::compose::Composer;
use crate::checks::evaluator::Evaluator;
use crate::checks::explain::{ViolationQuery, no_query};
use crate::checks::validate::Validator;
use crate::engine::Row;
use crate::model::facts::{Body, FactState, Provenance, Source};
use crate::model::marker::Readings;
use crate::model::pack::kinds::{Observer, Witness};
use crate::model::pack::{Check, Fact, Severity, Sql};
use crate::model::verdict::Verdict;
use crate::model::violation::Evidence;
use crate::sql::quote;

/// The field of the evidence that is filled in once the marker is known.
pub const SINCE: &str = "blind_since";

const MOST_NAMES_SHOWN: usize = 10;

/// What one witness says.
struct Testimony {
    is_proof: bool,
    observed_at: Option<Instant>,
    /// `None` if it was never read.
    is_available: Option<bool>,
    has_rows: bool,
    /// The subjects that its rows name.
    names: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Reason {
    ReadFailed,
    Contradicted,
    Unverifiable,
}

/// Why the checker's view can't be trusted.
struct Doubt {
    reason: Reason,
    message: String,
    /// When the reading that it rests on was taken. It is seen again only when a new one arrives.
    read_at: Option<Instant>,
}

impl KindOfCheck for Observer {
    fn validate(&self, check: &Check, validator: &Validator) -> Result<()> {
        if check.memory().is_some() || check.uses().len() != self.witnesses.len() {
            return Err(Error::input("an observer reads only its witnesses, and no other fact or memory"));
        }
        if self.witnesses.is_empty() {
            return Err(Error::input("an observer needs a witness, or an empty roster would always pass"));
        }
        for (name, Witness { fact, column, .. }) in self.witnesses.iter() {
            if check.fact(validator.scope, fact).and_then(|fact| fact.position(column)).is_none() {
                return Err(Error::input(format!("witness {name:?}: {fact} has no column {column:?}")));
            }
        }
        validator.query("roster", &self.roster).map(drop)
    }

    fn queries(&self, _: &Check, _: Dialect) -> Option<Vec<Sql>> {
        Some(vec![self.roster.clone()])
    }

    fn restate(&self, _: &Composer) -> Result<ViolationQuery> {
        Err(no_query("it is an observer, which hears witnesses"))
    }

    fn judge(&self, evaluator: &Evaluator, evaluation: &mut Evaluation) -> Result<()> {
        let composer = &evaluator.composer;
        let heard: Vec<_> =
            self.witnesses.values().map(|witness| hear(witness, composer)).collect::<Result<_>>()?;
        let doubt = match survivable(composer.enter(|| composer.has_rows(&self.roster)))? {
            Ok(true) => None,
            Ok(false) => doubt_empty_roster(&heard),
            // A roster that reads an unlisted fact says nothing about the database.
            Err(error) if matches!(error.subject.as_deref(), Some(Subject::Fact(_))) => return Err(error),
            Err(error) => Some(Doubt::read_failed(format!("the roster could not be read: {error}"))),
        };
        match doubt {
            Some(doubt) => doubt.raise(self, &heard, evaluation, evaluator.sample())?,
            None if evaluator.check.blind_if().is_empty() => evaluation.conclude(evaluator.sample()),
            None => evaluator.conclude(evaluation)?,
        }
        Ok(())
    }
}

/// What an observer finds when the whole database is out of reach. Only the call's facts can
/// testify, and `check` declares them itself.
pub fn unreachable(
    check: &Check,
    verdict: Verdict,
    options: &CommonOptions,
    why: &str,
) -> Result<Evaluation> {
    let observer = check.as_observer().ok_or_else(|| Error::internal("the check is no observer"))?;
    let mut evaluation = Evaluation::new(verdict, 1);
    let mut heard = Vec::new();
    for witness in observer.witnesses.values() {
        let mut provenance = Provenance::NOT_READ;
        let mut values = None;
        if let (Some(fact), Some(input)) =
            (check.own_facts().get(&witness.fact), options.facts.get(&witness.fact))
        {
            provenance = input.provenance(Source::Call, fact, evaluation.verdict.checked_at);
            if let Ok(typed) = input.typed(&witness.fact, &fact.columns) {
                provenance = provenance.given(&typed);
                values = column_of(witness, fact, &typed.rows).ok();
            }
        }
        heard.push(Testimony::new(witness, &provenance, values));
        evaluation.verdict.facts.insert(witness.fact.clone(), provenance);
    }
    Doubt::read_failed(format!("the database could not be read: {why}")).raise(
        observer,
        &heard,
        &mut evaluation,
        1,
    )?;
    Ok(evaluation)
}

/// Rows from outside are taken as they are, so a witness is heard even when no SQL can run.
fn hear(witness: &Witness, composer: &Composer) -> Result<Testimony> {
    let reading = composer.readings.iter().find(|reading| reading.name == witness.fact);
    let reading = reading.ok_or_else(|| undeclared(witness))?;
    let values = match &reading.body {
        Body::Rows(rows) => Some(column_of(witness, reading.fact, rows)?),
        _ => survivable(composer.enter(|| query_column(witness, composer)))?.ok(),
    };
    Ok(Testimony::new(witness, &reading.provenance, values))
}

fn query_column(witness: &Witness, composer: &Composer) -> Result<Vec<Value>> {
    let name = |name: &str| quote(composer.dialect(), &name.to_ascii_lowercase());
    let sql = format!("SELECT DISTINCT {} FROM {}", name(&witness.column), name(&witness.fact));
    let mut values = Vec::new();
    composer.run(&Sql::portable(&sql), &mut |row: &dyn Row| {
        values.push(row.get(0)?);
        Ok(())
    })?;
    Ok(values)
}

fn column_of(witness: &Witness, fact: &Fact, rows: &Rows) -> Result<Vec<Value>> {
    let column = fact.position(&witness.column).ok_or_else(|| undeclared(witness))?;
    Ok(rows.iter().map(|mut row| row.swap_remove(column)).collect())
}

fn undeclared(witness: &Witness) -> Error {
    Error::input(format!("the witness's column {}.{} is not declared", witness.fact, witness.column))
}

impl Testimony {
    /// `values` is the witness's column, or `None` if that could not be read.
    fn new(witness: &Witness, provenance: &Provenance, values: Option<Vec<Value>>) -> Self {
        let values = values.filter(|_| provenance.state == FactState::Up);
        let is_available = if provenance.state == FactState::NotRead { None } else { Some(values.is_some()) };
        let values = values.unwrap_or_default();
        Self {
            is_proof: witness.proof,
            observed_at: provenance.observed_at,
            is_available,
            has_rows: !values.is_empty(),
            names: values.iter().filter_map(Value::text).map(|name| cut(&name)).collect(),
        }
    }
}

/// `None` if every witness agrees that the system is empty.
fn doubt_empty_roster(heard: &[Testimony]) -> Option<Doubt> {
    let (proofs, hints): (Vec<_>, Vec<_>) =
        heard.iter().filter(|testimony| testimony.has_rows).partition(|testimony| testimony.is_proof);
    let doubt = |reason, message: &str, read_at| Some(Doubt { reason, message: message.into(), read_at });
    if !proofs.is_empty() {
        doubt(Reason::Contradicted, "the roster is empty, but a witness proves otherwise", newest(&proofs))
    } else if heard.iter().any(|testimony| testimony.is_available != Some(true)) {
        doubt(Reason::Unverifiable, "the roster is empty, and a witness that could tell why is missing", None)
    } else if !hints.is_empty() {
        doubt(Reason::Unverifiable, "the roster is empty, but a witness suggests otherwise", newest(&hints))
    } else {
        None
    }
}

/// `None` if any of them has no time, and so is new in every call.
fn newest(testimonies: &[&Testimony]) -> Option<Instant> {
    let times: Option<Vec<_>> = testimonies.iter().map(|testimony| testimony.observed_at).collect();
    times?.into_iter().max()
}

impl Reason {
    /// These are a contract with programs that score the output.
    fn code(self) -> &'static str {
        match self {
            Self::ReadFailed => "roster_read_failed",
            Self::Contradicted => "roster_empty_contradicted",
            Self::Unverifiable => "roster_empty_unverifiable",
        }
    }

    fn severity(self) -> Severity {
        match self {
            Self::ReadFailed | Self::Contradicted => Severity::Critical,
            Self::Unverifiable => Severity::Major,
        }
    }
}

impl Doubt {
    fn read_failed(message: String) -> Self {
        Self { reason: Reason::ReadFailed, message, read_at: None }
    }

    /// Makes it the observer's one violation. That has one key, and so one marker, whatever the reason.
    fn raise(
        self,
        observer: &Observer,
        heard: &[Testimony],
        evaluation: &mut Evaluation,
        sample: usize,
    ) -> Result<()> {
        let evidence = || Ok(Evidence::Object(self.evidence(observer, heard)));
        evaluation.collector.add(
            &["roster".into()],
            self.reason.severity(),
            Some(self.reason.code()),
            evidence,
        )?;
        evaluation.conclude(sample);
        evaluation.verdict.message = cut(&self.message);
        evaluation.read_at = self.read_at.map(|at| Readings { oldest: at, newest: at });
        Ok(())
    }

    fn evidence(&self, observer: &Observer, heard: &[Testimony]) -> Map<String, Json> {
        let subject = observer.subject.as_ref().map(|subject| format!("{subject}_")).unwrap_or_default();
        let names: BTreeSet<_> = heard.iter().flat_map(|testimony| &testimony.names).collect();
        let known_count = if self.reason == Reason::ReadFailed { Json::Null } else { 0.into() };
        let mut evidence = Map::from_iter([
            (SINCE.into(), Json::Null),
            (format!("known_{subject}count"), known_count),
            (format!("evidence_{subject}count"), names.len().into()),
            (
                "evidence_sample".into(),
                names.into_iter().take(MOST_NAMES_SHOWN).map(String::as_str).collect(),
            ),
        ]);
        for (name, testimony) in observer.witnesses.keys().zip(heard) {
            evidence.insert(format!("{name}_available"), testimony.is_available.into());
        }
        evidence
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn testimony(is_proof: bool, is_available: Option<bool>, has_rows: bool) -> Testimony {
        Testimony { is_proof, observed_at: None, is_available, has_rows, names: BTreeSet::new() }
    }

    #[test]
    fn an_empty_roster_is_believed_only_if_every_witness_is_heard_and_agrees() {
        let proof = || testimony(true, Some(true), true);
        let hint = || testimony(false, Some(true), true);
        let empty = || testimony(true, Some(true), false);
        let reason = |heard: &[Testimony]| doubt_empty_roster(heard).map(|doubt| doubt.reason);
        assert_eq!(reason(&[empty(), empty()]), None);
        assert_eq!(reason(&[empty(), hint()]), Some(Reason::Unverifiable));
        assert_eq!(reason(&[empty(), testimony(false, None, false)]), Some(Reason::Unverifiable));
        assert_eq!(reason(&[testimony(true, Some(false), false), proof()]), Some(Reason::Contradicted));
    }
}
