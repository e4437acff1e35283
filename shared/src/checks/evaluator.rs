//! Judges checks, inside a snapshot that the caller has opened.

use super::collector::{Race, ViolationCollector};
use super::compose::Composer;
use super::memory::LoadedMemory;
use super::prove::ExampleFixture;
use super::queries::find_violations;
use super::readings::Typed;
use super::rules::{self, Scanned};
use super::substitutes::TableSubstitutes;
use super::{CommonOptions, Status, Verdict};
use crate::base::time::Instant;
use crate::base::{Error, Result};
use crate::engine::Sandbox;
use crate::engine::Session;
use crate::engine::search_path::temp_last;
use crate::engine::session::{Context, FactOrigin};
use crate::model::facts::{Body, Provenance, Reading};
use crate::model::pack::{Form, Need, Params, fold};
use crate::store::{Entry, Store};

/// What a client has kept of the cycles that the database could not record, by a check's key.
pub trait KeptByClient {
    /// They take the place of the recorded markers.
    fn markers(&self, key: &str) -> Option<super::Markers>;

    /// When the check's memory was last written, and its rows as JSON.
    fn memory(&self, key: &str) -> Option<(Instant, String)>;
}

pub struct LiveInputs<'a> {
    pub store: &'a Store<'a>,
    pub session: &'a Session,
    pub options: &'a CommonOptions<'a>,
    pub now: Instant,
    pub(super) client: Option<&'a dyn KeptByClient>,
    pub(super) typed: Typed,
    pub(super) scanned: Scanned,
    /// The example that stands in for all real data.
    pub(super) stage: Option<&'a ExampleFixture<'a>>,
}

/// What a check found, before any waiting or guarding.
pub struct Evaluation {
    pub verdict: Verdict,
    // SHIM: others use `violations()`.
    pub tally: ViolationCollector,
    /// What kept the check from being judged.
    pub error: Option<Error>,
    /// Set if a violation may be a race with a fact.
    pub race: Option<Race>,
    /// When the oldest and the newest of the outside facts that carry a time were observed.
    pub read_at: Option<(Instant, Instant)>,
    /// What a cycle should store as the check's memory.
    pub memory: Option<String>,
}

impl Evaluation {
    /// The first violations, in key order.
    pub fn violations(&self) -> &[crate::model::violation::Violation] {
        &self.tally.kept
    }

    pub(super) fn new(verdict: Verdict, keep: usize) -> Self {
        Self {
            verdict,
            tally: ViolationCollector::keeping(keep),
            error: None,
            race: None,
            read_at: None,
            memory: None,
        }
    }

    pub(super) fn count(&mut self, sample: usize) {
        self.tally.finish();
        self.tally.conclude(&mut self.verdict, sample);
    }
}

impl<'a> LiveInputs<'a> {
    pub fn new(store: &'a Store<'a>, session: &'a Session, options: &'a CommonOptions<'a>) -> Self {
        Self {
            store,
            session,
            options,
            now: options.now.unwrap_or_else(Instant::now),
            typed: Typed::default(),
            scanned: Scanned::default(),
            stage: None,
            client: None,
        }
    }

    pub fn with_client(self, client: Option<&'a dyn KeptByClient>) -> Self {
        Self { client, ..self }
    }

    /// Judges one check, keeping its first `keep` violations. Only an error that must stop the whole
    /// call is returned; any other is the verdict.
    pub(super) fn judge(&self, entry: &Entry, keep: usize, in_cycle: bool) -> Result<Evaluation> {
        let start = std::time::Instant::now();
        let mut judged =
            Evaluation::new(Verdict::unjudged(&entry.check, self.store.identity(), self.now), keep);
        match self.examine(entry, in_cycle, &mut judged) {
            Err(error) if error.fatal => return Err(error),
            Err(error) => {
                judged.verdict.broke(&error);
                (judged.tally, judged.error, judged.memory) =
                    (ViolationCollector::keeping(0), Some(error), None);
            }
            Ok(()) => {}
        }
        // It may have a share of a scan already.
        judged.verdict.duration_ms =
            (judged.verdict.duration_ms * 1000.0 + start.elapsed().as_micros() as f64).round() / 1000.0;
        Ok(judged)
    }

    fn examine(&self, entry: &Entry, in_cycle: bool, judged: &mut Evaluation) -> Result<()> {
        if let Some(damage) = &entry.damage {
            return Err(damage.clone());
        }
        let (check, sandbox) = (&entry.check, self.sandbox(entry)?);
        let recalled =
            check.memory.as_ref().map(|memory| LoadedMemory::load(self, entry, memory)).transpose()?;
        let mut readings = self.readings(entry, &sandbox)?;
        judged.verdict.facts =
            readings.iter().map(|reading| (reading.name.into(), reading.provenance.clone())).collect();
        if let Some((reason, message)) =
            gaps(readings.iter().filter(|reading| reading.need != Need::Additive))
        {
            judged.verdict.set(Status::Blind, reason, &message);
            return Ok(());
        }
        let times = readings
            .iter()
            .filter(|reading| reading.is_outside())
            .filter_map(|reading| reading.provenance.observed_at);
        judged.read_at = times.clone().min().zip(times.max());
        readings.extend(recalled.iter().map(|LoadedMemory { memory, shape, rows, .. }| Reading {
            name: &memory.name,
            fact: shape,
            need: Need::Optional,
            provenance: Provenance::NOT_READ,
            body: Body::Remembered(rows.clone()),
        }));

        let (overlay, params) =
            (&TableSubstitutes::new(&sandbox, &entry.shared, self.stage)?, &self.params(entry));
        let composer = Composer {
            db: self.store.db,
            session: self.session,
            entry,
            readings: &readings,
            overlay,
            params,
        };
        let form = check.form()?;
        match form {
            Form::Observer(observer) => return self.observe(observer, &composer, &sandbox, judged),
            Form::Attestation(attestation) => {
                return self.count_differences(attestation, check.severity, judged);
            }
            _ => {}
        }
        let mut obstacle = None;
        let lacking = sandbox.enter(self.context(&composer), || {
            if let Some(lacking) = lacking_facts(&composer, &sandbox)? {
                return Ok(Some(lacking));
            }
            for (reason, sql) in check.blind_if.iter() {
                if obstacle.is_none() && sandbox.has_rows(composer.compose(sql)?)? {
                    obstacle = Some((
                        reason.as_str(),
                        format!("it can't see everything: {}", reason.replace('_', " ")),
                    ));
                }
            }
            match form {
                Form::Rule(rule) => self.apply(rule, &composer, &sandbox, judged)?,
                _ => judged.race = find_violations(&form, &composer, &sandbox, &mut judged.tally)?,
            }
            let to_remember = recalled.as_ref().filter(|_| in_cycle);
            judged.memory =
                to_remember.map(|recalled| recalled.next(&composer, &sandbox, self.now)).transpose()?;
            Ok(None)
        })?;
        if let Some(message) = lacking {
            judged.verdict.set(Status::Blind, "fact_not_read", &message);
            return Ok(());
        }
        judged.count(self.options.sample);
        if let Form::Rule(rule) = &form {
            rules::conclude(rule, &mut judged.verdict);
        }

        let forgot = recalled.as_ref().filter(|recalled| !recalled.is_within(check.max_gap, self.now));
        let no_memory = forgot
            .and(check.max_gap)
            .map(|gap| ("no_memory", format!("no cycle has judged it within {gap}")));
        let verdict = &mut judged.verdict;
        match gaps(readings.iter()).or(obstacle).or(no_memory) {
            Some((reason, message)) if verdict.status == Status::Pass => {
                verdict.set(Status::Blind, reason, &message)
            }
            Some((_, message)) => verdict.note(&format!("there may be more, since {message}")),
            None => {}
        }
        overlay.notes().iter().for_each(|note| verdict.note(note));
        let defaults = readings.iter().filter(|reading| matches!(reading.body, Body::Default));
        defaults
            .filter_map(|reading| reading.fact.default_note.as_deref())
            .for_each(|note| verdict.note(note));
        Ok(())
    }

    /// The pack's own, under the stored overrides and then the call's. An example is written for the pack's own.
    pub(super) fn params(&self, entry: &Entry) -> Params {
        let mut params = entry.shared.params.clone();
        let head = self.store.head.as_ref().filter(|_| self.stage.is_none());
        let stored =
            head.zip(entry.pack.as_ref()).and_then(|(head, pack)| head.settings.params.get(&fold(pack)));
        params.extend(
            stored
                .into_iter()
                .flat_map(|stored| stored.iter())
                .filter_map(|(name, value)| Some((name.clone(), value.clone()?))),
        );
        params.extend(self.options.params.0.clone());
        params
    }

    pub(super) fn sandbox(&self, entry: &Entry) -> Result<Sandbox<'a>> {
        let search_path = match (self.store.db.postgres(), &entry.search_path) {
            (Some(_), Some(installed)) => installed.verified(self.store.db)?,
            (Some(caller), None) => temp_last(&caller.search_path),
            (None, _) => String::new(),
        };
        Ok(Sandbox {
            db: self.store.db,
            location: &self.store.location,
            session: self.session,
            search_path,
            timeout: self.options.timeout,
        })
    }

    pub(super) fn context(&self, composer: &Composer) -> Context {
        let up = composer.readings.iter().filter(|reading| reading.is_up());
        let facts = up.filter_map(|Reading { name, provenance, .. }| {
            Some((
                name.to_string(),
                FactOrigin {
                    source: provenance.from?.name().into(),
                    observed_at: provenance.observed_at.unwrap_or(self.now),
                },
            ))
        });
        Context { now: self.now, facts: facts.collect(), bound: composer.bound() }
    }
}

/// Names the facts that were not supplied, and that the data turns out to need.
fn lacking_facts(composer: &Composer, sandbox: &Sandbox) -> Result<Option<String>> {
    let mut lacking = Vec::new();
    for reading in composer.readings.iter().filter(|reading| !reading.is_up()) {
        if let Some(sql) = composer.entry.check.needs_if.get(reading.name)
            && sandbox.has_rows(composer.compose(sql)?)?
        {
            lacking.push(crate::model::facts::not_supplied(reading.name));
        }
    }
    Ok((!lacking.is_empty()).then(|| lacking.join("; ")))
}

/// The first reason for which facts keep a check from passing, and a message that names them all.
fn gaps<'a>(readings: impl Iterator<Item = &'a Reading<'a>>) -> Option<(&'static str, String)> {
    readings
        .filter_map(Reading::gap)
        .reduce(|(reason, earlier), (_, message)| (reason, format!("{earlier}; {message}")))
}
