//! Observers: is an empty roster an empty system, or a checker that looks at the wrong database?

use std::collections::BTreeSet;

use serde_json::{Map, Value as Json};

use super::collector::Evidence;
use super::compose::Composer;
use super::{CommonOptions, Evaluation, LiveInputs, Verdict};
use crate::base::Rows;
use crate::base::error::survivable;
use crate::base::time::Instant;
use crate::base::value::cut;
use crate::base::{Error, Result, Value};
use crate::engine::Row;
use crate::engine::Sandbox;
use crate::model::facts::{Body, Provenance, Source, State};
use crate::model::pack::{Check, Fact, Observer, Severity, Sql, Witness};
use crate::sql::quote;

/// Filled in once the marker is known.
pub const SINCE: &str = "blind_since";

struct Testimony {
    proof: bool,
    observed_at: Option<Instant>,
    /// `None` if it was never read.
    available: Option<bool>,
    has_rows: bool,
    names: BTreeSet<String>,
}

impl Testimony {
    /// `values` is the witness's column, or `None` if that could not be read.
    fn new(witness: &Witness, provenance: &Provenance, values: Option<Vec<Value>>) -> Self {
        let is_up = provenance.state == State::Up && values.is_some();
        let values = values.filter(|_| is_up).unwrap_or_default();
        Self {
            proof: witness.proof,
            observed_at: provenance.observed_at,
            available: (provenance.state != State::NotRead).then_some(is_up),
            has_rows: !values.is_empty(),
            names: values.iter().filter_map(|value| Some(cut(&value.text()?))).collect(),
        }
    }
}

/// A reason and its severity. The three codes are a contract with programs that score the output.
type Finding = (&'static str, Severity);
const READ_FAILED: Finding = ("roster_read_failed", Severity::Critical);
const CONTRADICTED: Finding = ("roster_empty_contradicted", Severity::Critical);
const UNVERIFIABLE: Finding = ("roster_empty_unverifiable", Severity::Major);

impl LiveInputs<'_> {
    pub(super) fn observe(
        &self,
        observer: &Observer,
        composer: &Composer,
        sandbox: &Sandbox,
        judged: &mut Evaluation,
    ) -> Result<()> {
        let hear = |witness| self.hear(witness, composer, sandbox);
        let heard: Vec<_> = observer.witnesses.values().map(hear).collect::<Result<_>>()?;
        let roster = survivable(
            sandbox.enter(self.context(composer), || sandbox.has_rows(composer.compose(&observer.roster)?)),
        )?;

        judged.count(self.options.sample);
        let with_rows =
            |proof: bool| heard.iter().filter(move |heard| heard.has_rows && heard.proof == proof);
        // A finding that rests on a stored reading is seen again only when a new reading arrives.
        let read_at = |proof: bool| {
            with_rows(proof).map(|heard| heard.observed_at).reduce(|a, b| a.zip(b).map(|(a, b)| a.max(b)))
        };
        let (finding, message, reading) = match (&roster, read_at(true), read_at(false)) {
            (Err(error), ..) => (READ_FAILED, format!("the roster could not be read: {error}"), None),
            (Ok(true), ..) => return Ok(()),
            (Ok(false), Some(at), _) => {
                (CONTRADICTED, "the roster is empty, but a witness proves otherwise".into(), at)
            }
            _ if heard.iter().any(|heard| heard.available != Some(true)) => (
                UNVERIFIABLE,
                "the roster is empty, and a witness that could tell why is missing".into(),
                None,
            ),
            (Ok(false), None, Some(at)) => {
                (UNVERIFIABLE, "the roster is empty, but a witness suggests otherwise".into(), at)
            }
            (Ok(false), None, None) => return Ok(()),
        };
        let evidence = evidence(observer, &heard, roster.is_ok());
        fire(judged, finding, &message, evidence, self.options.sample)?;
        judged.read_at = reading.zip(reading);
        Ok(())
    }

    /// Rows from outside are taken as they are, so a witness is heard even when no SQL can run.
    fn hear(&self, witness: &Witness, composer: &Composer, sandbox: &Sandbox) -> Result<Testimony> {
        let reading = composer.readings.iter().find(|reading| reading.name == witness.fact);
        let reading = reading.ok_or_else(|| undeclared(witness))?;
        let values = match &reading.body {
            Body::Rows(rows) => Some(column_of(witness, reading.fact, rows)?),
            _ => {
                let name = |name: &str| quote(self.store.db.dialect(), &name.to_ascii_lowercase());
                let sql = Sql::portable(&format!(
                    "SELECT DISTINCT {} FROM {}",
                    name(&witness.column),
                    name(&witness.fact)
                ));
                let mut values = Vec::new();
                let mut collect = |row: &dyn Row| row.get(0).map(|value| values.push(value));
                let read = sandbox
                    .enter(self.context(composer), || sandbox.run(&composer.compose(&sql)?, &mut collect));
                survivable(read)?.is_ok().then_some(values)
            }
        };
        Ok(Testimony::new(witness, &reading.provenance, values))
    }
}

fn undeclared(witness: &Witness) -> Error {
    Error::input(format!("the witness's column {}.{} is not declared", witness.fact, witness.column))
}

fn column_of(witness: &Witness, fact: &Fact, rows: &Rows) -> Result<Vec<Value>> {
    let column = fact.columns.keys().position(|name| *name == witness.column);
    let column = column.ok_or_else(|| undeclared(witness))?;
    Ok(rows.iter().map(|row| row[column].clone()).collect())
}

fn fire(
    judged: &mut Evaluation,
    (reason, severity): Finding,
    message: &str,
    evidence: Map<String, Json>,
    sample: usize,
) -> Result<()> {
    // One key, so one marker, whatever the reason.
    judged.tally.add(&["roster".into()], severity, Some(reason), || Ok(Evidence::Object(evidence)))?;
    judged.count(sample);
    judged.verdict.message = cut(message);
    Ok(())
}

/// What an observer finds when the whole database is out of reach. Only the call's facts can
/// testify, and `check` declares them itself.
pub fn unreachable(
    check: &Check,
    verdict: Verdict,
    options: &CommonOptions,
    why: &str,
) -> Result<Evaluation> {
    let observer = check.observer.as_ref().ok_or_else(|| Error::internal("the check is no observer"))?;
    let (mut judged, mut heard) = (Evaluation::new(verdict, 1), Vec::new());
    for witness in observer.witnesses.values() {
        let (provenance, values) = match check.facts.get(&witness.fact).zip(options.facts.get(&witness.fact))
        {
            Some((fact, given)) => {
                let rows = given.typed(&witness.fact, &fact.columns);
                let values = rows.and_then(|rows| column_of(witness, fact, &rows)).ok();
                (given.provenance(Source::Call, fact, judged.verdict.checked_at), values)
            }
            None => (Provenance::NOT_READ, None),
        };
        heard.push(Testimony::new(witness, &provenance, values));
        judged.verdict.facts.insert(witness.fact.clone(), provenance);
    }
    let message = format!("the database could not be read: {why}");
    fire(&mut judged, READ_FAILED, &message, evidence(observer, &heard, false), 1)?;
    Ok(judged)
}

fn evidence(observer: &Observer, heard: &[Testimony], roster_was_read: bool) -> Map<String, Json> {
    let subject = observer.subject.as_ref().map(|subject| format!("{subject}_")).unwrap_or_default();
    let names: BTreeSet<_> = heard.iter().flat_map(|heard| &heard.names).collect();
    let mut evidence = Map::from_iter([
        (SINCE.into(), Json::Null),
        (format!("known_{subject}count"), roster_was_read.then_some(0).into()),
        (format!("evidence_{subject}count"), names.len().into()),
        ("evidence_sample".into(), names.into_iter().take(10).map(String::as_str).collect()),
    ]);
    let availability = observer.witnesses.keys().zip(heard);
    evidence.extend(availability.map(|(name, heard)| (format!("{name}_available"), heard.available.into())));
    evidence
}
