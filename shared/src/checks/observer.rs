//! Observers: is an empty roster an empty system, or a checker that looks at the wrong database?

use std::collections::BTreeSet;

use serde_json::{Map, Value as Json};

use super::compose::Composer;
use super::sandbox::Sandbox;
use super::tally::Evidence;
use super::{Judge, Judged};
use crate::db::Row;
use crate::facts::{Body, Reading, State};
use crate::pack::{Observer, Severity, Sql, Witness};
use crate::sql::quote;
use crate::value::cut;
use crate::{Error, Result};

/// Filled in once the marker is known.
pub const SINCE: &str = "blind_since";

struct Testimony<'a> {
    witness: &'a Witness,
    reading: &'a Reading<'a>,
    /// `None` if it was never read.
    available: Option<bool>,
    has_rows: bool,
    names: BTreeSet<String>,
}

/// A reason and its severity. The three codes are a contract with programs that score the output.
type Finding = (&'static str, Severity);
const READ_FAILED: Finding = ("roster_read_failed", Severity::Critical);
const CONTRADICTED: Finding = ("roster_empty_contradicted", Severity::Critical);
const UNVERIFIABLE: Finding = ("roster_empty_unverifiable", Severity::Major);

fn survivable<T>(result: Result<T>) -> Result<Result<T>> {
    match result {
        Err(error) if error.fatal => Err(error),
        result => Ok(result),
    }
}

impl Judge<'_> {
    pub(super) fn observe(
        &self,
        observer: &Observer,
        composer: &Composer,
        sandbox: &Sandbox,
        judged: &mut Judged,
    ) -> Result<()> {
        let hear = |witness| self.hear(witness, composer, sandbox);
        let heard: Vec<_> = observer.witnesses.values().map(hear).collect::<Result<_>>()?;
        let roster = survivable(
            sandbox.enter(self.context(composer), || sandbox.has_rows(composer.compose(&observer.roster)?)),
        )?;

        judged.count(self.options.sample());
        let with_rows =
            |proof: bool| heard.iter().filter(move |heard| heard.has_rows && heard.witness.proof == proof);
        // A finding that rests on a stored reading is seen again only when a new reading arrives.
        let read_at = |proof: bool| {
            with_rows(proof)
                .map(|heard| heard.reading.provenance.observed_at)
                .reduce(|a, b| a.zip(b).map(|(a, b)| a.max(b)))
        };
        let ((reason, severity), message, reading) = match (&roster, read_at(true), read_at(false)) {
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
        // One key, so one marker, whatever the reason.
        let evidence = || Ok(Evidence::Object(evidence(observer, &heard, roster.is_ok())));
        judged.tally.add(&["roster".into()], severity, Some(reason), evidence)?;
        judged.count(self.options.sample());
        (judged.verdict.message, judged.read_at) = (cut(&message), reading.zip(reading));
        Ok(())
    }

    /// Rows from outside are taken as they are, so a witness is heard even when no SQL can run.
    fn hear<'a>(
        &self,
        witness: &'a Witness,
        composer: &Composer<'a>,
        sandbox: &Sandbox,
    ) -> Result<Testimony<'a>> {
        let undeclared = || {
            Error::input(format!("the witness's column {}.{} is not declared", witness.fact, witness.column))
        };
        let reading =
            composer.readings.iter().find(|reading| reading.name == witness.fact).ok_or_else(undeclared)?;
        let column =
            reading.fact.columns.keys().position(|name| *name == witness.column).ok_or_else(undeclared)?;
        let mut available = (reading.provenance.state != State::NotRead).then(|| reading.is_up());
        let values = match &reading.body {
            Body::Rows(rows) => rows.iter().map(|row| row[column].clone()).collect(),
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
                if survivable(read)?.is_err() {
                    (available, values) = (Some(false), Vec::new());
                }
                values
            }
        };
        let names = values.iter().filter_map(|value| Some(cut(&value.text()?))).collect();
        Ok(Testimony { witness, reading, available, has_rows: !values.is_empty(), names })
    }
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
