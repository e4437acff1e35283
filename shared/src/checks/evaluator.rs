//! Judges one check: gathers its inputs, lets its kind look for violations, and decides whether
//! finding none can be believed.

use super::collector::ViolationCollector;
use super::compose::Composer;
use super::inputs::{Inputs, SuppliedFact};
use super::memory::LoadedMemory;
use super::tracking::ViolatedSlices;
use super::{Evaluation, kinds, misspelling};
use crate::base::spool::Spool;
use crate::base::time::Instant;
use crate::base::{Error, Result};
use crate::engine::session::Context;
use crate::engine::{Sandbox, search_path};
use crate::model::facts::{BlindSpot, Body, Reading};
use crate::model::marker::Readings;
use crate::model::pack::{Check, Need};
use crate::model::verdict::{Status, Verdict};
use crate::sql::Relation;
use crate::store::Entry;

/// What the caller needs of an evaluation.
#[derive(Clone, Copy)]
pub struct Demand {
    /// How many violations to keep, or [`Self::EVERY_VIOLATION`].
    pub violations: usize,
    /// Whether to work out what the check will remember, and what stays accepted, for the next cycle.
    pub next_memory: bool,
}

impl Demand {
    /// They are then spooled, and not kept.
    pub const EVERY_VIOLATION: usize = usize::MAX;
}

/// What a kind of check has to work with.
pub struct Evaluator<'a> {
    pub check: &'a Check,
    pub composer: Composer<'a>,
    memory: Option<&'a LoadedMemory<'a>>,
    demand: Demand,
}

/// How far a search got.
enum Search {
    /// The data turned out to need a fact that was not supplied.
    NotBegun(BlindSpot),
    /// With the first `blind_if` that had a row.
    Done(Option<BlindSpot>),
}

/// Only an error that must stop the whole call is returned; any other is the verdict.
pub fn evaluate(inputs: &dyn Inputs, entry: &Entry, demand: Demand) -> Result<Evaluation> {
    evaluate_into(ViolationCollector::keeping(demand.violations), inputs, entry, demand, None)
}

/// Like [`evaluate`], with a collector of the caller's. If `slices` is given, no other has a violation.
pub fn evaluate_into(
    mut collector: ViolationCollector,
    inputs: &dyn Inputs,
    entry: &Entry,
    demand: Demand,
    slices: Option<&ViolatedSlices>,
) -> Result<Evaluation> {
    let start = std::time::Instant::now();
    let verdict = Verdict::unjudged(&entry.check, inputs.connection().identity(), inputs.now());
    let mut evaluation = Evaluation::new(verdict, demand.violations);
    evaluation.collector = if demand.violations == Demand::EVERY_VIOLATION {
        ViolationCollector::spooling(Spool::new(inputs.connection().db.temporary_file()))
            .with_sieve(collector.take_sieve())
    } else {
        collector
    };
    match examine(inputs, entry, demand, slices, &mut evaluation) {
        Err(error) if error.fatal => return Err(error),
        Err(error) => evaluation.abandon(error),
        Ok(()) => {}
    }
    evaluation.wall_clock = Instant::now();
    // A rule may have its share of a scan already.
    let microseconds = evaluation.verdict.duration_ms * 1000.0 + start.elapsed().as_micros() as f64;
    evaluation.verdict.duration_ms = microseconds.round() / 1000.0;
    Ok(evaluation)
}

fn examine(
    inputs: &dyn Inputs,
    entry: &Entry,
    demand: Demand,
    slices: Option<&ViolatedSlices>,
    evaluation: &mut Evaluation,
) -> Result<()> {
    let check = &*entry.check;
    let kind = kinds::of(check)?;
    if let Some(damage) = &entry.damage {
        return Err(damage.clone());
    }
    let sandbox = inputs.sandbox(entry.search_path.as_ref())?;
    evaluation.verdict.schemas = search_path::to_report(sandbox.db, &sandbox.search_path)?;
    let memory = check.memory().map(|memory| inputs.memory(entry, memory)).transpose()?;
    let mut readings = read_facts(inputs, entry, &sandbox)?;
    for reading in &readings {
        evaluation.verdict.facts.insert(reading.name.into(), reading.provenance.clone());
    }
    let essential = readings.iter().filter(|reading| reading.need != Need::Additive);
    if let Some(spot) = BlindSpot::combine(essential.filter_map(Reading::blind_spot).collect()) {
        evaluation.verdict.set(Status::Blind, &spot.reason, &spot.message);
        return Ok(());
    }
    evaluation.read_at = times_of_outside_facts(&readings);
    if let Some(memory) = &memory {
        readings.push(memory.as_reading());
    }
    let composer = Composer::new(inputs, entry, &sandbox, &readings);
    let evaluator = Evaluator { check, composer, memory: memory.as_ref(), demand };
    let judged = match slices {
        None => kind.judge(&evaluator, evaluation),
        // Its queries needn't run, but composing them finds their caveats.
        Some(slices) if slices.is_empty() => evaluator.search(evaluation, &|_| {
            let queries = kind.queries(check, sandbox.db.dialect()).unwrap_or_default();
            queries.iter().try_for_each(|sql| evaluator.composer.compose(sql).map(drop))
        }),
        Some(slices) => kind.judge_slices(&evaluator, slices, evaluation),
    };
    judged.map_err(|error| misspelling::explain(&evaluator.composer, error))?;
    evaluator.composer.caveats.apply(&mut evaluation.verdict);
    Ok(())
}

/// Asks the small questions with which [`examine`] begins, and drops their answers.
pub fn look_up(inputs: &dyn Inputs, entry: &Entry) {
    if let Some(memory) = entry.check.memory() {
        let _ = inputs.memory(entry, memory);
    }
    let Ok(sandbox) = inputs.sandbox(entry.search_path.as_ref()) else { return };
    let _ = search_path::to_report(sandbox.db, &sandbox.search_path);
    for used in entry.check.uses() {
        if let Some(fact) = entry.check.fact(entry.scope(), &used.name) {
            let _ = inputs.fact(&used.name, fact, &sandbox);
        }
    }
    let _ = sandbox.enter(Context::at(inputs.now()), || {
        if entry.check.has_fixed_settings() {
            sandbox.db.engine().fix_settings(sandbox.db)?;
        }
        let named = kinds::tables_named(&entry.check).into_iter();
        let named = named.filter_map(|name| Relation::read(sandbox.db.dialect(), name).ok());
        for table in named.chain(entry.scope().optional_columns.keys().map(Relation::unqualified)) {
            let _ = sandbox.locate(&table);
        }
        Ok(())
    });
}

pub(super) fn read_facts<'a>(
    inputs: &dyn Inputs,
    entry: &'a Entry,
    sandbox: &Sandbox,
) -> Result<Vec<Reading<'a>>> {
    let mut readings = Vec::new();
    for used in entry.check.uses() {
        let name = used.name.as_str();
        let Some(fact) = entry.check.fact(entry.scope(), name) else {
            return Err(Error::input(format!("the fact {name:?} is no longer declared by the check's pack")));
        };
        let SuppliedFact { provenance, body } = inputs.fact(name, fact, sandbox)?;
        readings.push(Reading { name, fact, need: used.need, provenance, body });
    }
    Ok(readings)
}

fn times_of_outside_facts(readings: &[Reading]) -> Option<Readings> {
    let outside = readings.iter().filter(|reading| reading.is_outside());
    let times = outside.filter_map(|reading| reading.provenance.observed_at);
    Some(Readings { oldest: times.clone().min()?, newest: times.max()? })
}

impl Evaluator<'_> {
    /// How many violations a verdict shows.
    pub fn sample(&self) -> usize {
        self.composer.inputs.options().sample
    }

    /// Runs `find` in the sandbox, along with the check's conditions and its memory, and draws the verdict.
    pub fn search(
        &self,
        evaluation: &mut Evaluation,
        find: &dyn Fn(&mut Evaluation) -> Result<()>,
    ) -> Result<()> {
        self.search_and_amend(evaluation, find, &|_| {})
    }

    /// Like [`Self::search`], for a kind that has collected its violations already.
    pub fn conclude(&self, evaluation: &mut Evaluation) -> Result<()> {
        self.search(evaluation, &|_| Ok(()))
    }

    /// Like [`Self::search`]. `amend` sees the verdict once the violations are counted.
    pub fn search_and_amend(
        &self,
        evaluation: &mut Evaluation,
        find: &dyn Fn(&mut Evaluation) -> Result<()>,
        amend: &dyn Fn(&mut Verdict),
    ) -> Result<()> {
        let search = self.composer.enter(|| {
            if let Some(lacking) = self.lacking_facts()? {
                return Ok(Search::NotBegun(lacking));
            }
            let obstacle = self.obstacle()?;
            find(evaluation)?;
            if let Some(memory) = self.memory.filter(|_| self.demand.next_memory) {
                evaluation.memory = Some(memory.next(&self.composer)?);
            }
            Ok(Search::Done(obstacle))
        })?;
        match search {
            Search::NotBegun(spot) => evaluation.verdict.set(Status::Blind, &spot.reason, &spot.message),
            Search::Done(obstacle) => {
                evaluation.conclude(self.sample());
                amend(&mut evaluation.verdict);
                self.add_caveats(obstacle, &mut evaluation.verdict);
            }
        }
        Ok(())
    }

    /// The facts that were not supplied, and whose `needs_if` has a row.
    fn lacking_facts(&self) -> Result<Option<BlindSpot>> {
        let mut lacking = Vec::new();
        for reading in self.composer.readings.iter().filter(|reading| !reading.is_up()) {
            if let Some(sql) = self.check.needs_if().get(reading.name)
                && self.composer.has_rows(sql)?
            {
                lacking.push(BlindSpot::not_supplied(reading.name));
            }
        }
        Ok(BlindSpot::combine(lacking))
    }

    /// The first `blind_if` that has a row.
    fn obstacle(&self) -> Result<Option<BlindSpot>> {
        for (reason, sql) in self.check.blind_if().iter() {
            if self.composer.has_rows(sql)? {
                let message = format!("it can't see everything: {}", reason.replace('_', " "));
                return Ok(Some(BlindSpot::new(reason, message)));
            }
        }
        Ok(None)
    }

    fn gap_in_memory(&self) -> Option<BlindSpot> {
        let max_gap = self.check.max_gap()?;
        if self.memory?.was_written_within(max_gap, self.composer.inputs.now()) {
            return None;
        }
        Some(BlindSpot::new("no_memory", format!("no cycle has judged it within {max_gap}")))
    }

    fn add_caveats(&self, obstacle: Option<BlindSpot>, verdict: &mut Verdict) {
        let readings = self.composer.readings;
        let missing_facts = BlindSpot::combine(readings.iter().filter_map(Reading::blind_spot).collect());
        if let Some(spot) = missing_facts.or(obstacle).or_else(|| self.gap_in_memory()) {
            spot.spoil(verdict);
        }
        for note in self.composer.take_notes() {
            verdict.note(&note);
        }
        for reading in readings {
            if let Some(note) = reading.note_of_absent_columns() {
                verdict.note(&note);
            }
            if let (Body::Default, Some(note)) = (&reading.body, &reading.fact.default_note) {
                verdict.note(note);
            }
        }
    }
}
