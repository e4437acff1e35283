//! Judging a check some of whose violations are accepted, and finding the acceptances that have ended.

use super::collector::ViolationCollector;
use super::evaluator::{Demand, evaluate_into};
use super::inputs::Inputs;
use super::sieve::Sieve;
use super::tracking::ViolatedSlices;
use super::{Evaluation, LiveInputs};
use crate::base::Result;
use crate::base::time::Instant;
use crate::model::acceptance::{Acceptance, BaselineKey, has_expired};
use crate::model::pack::fold;
use crate::store::Entry;

/// What is accepted of one check.
#[derive(Default)]
pub struct Accepted<'a> {
    stored: Vec<Acceptance>,
    baseline: &'a [BaselineKey],
}

impl<'a> Accepted<'a> {
    /// A check of a pack that is only tried has nothing stored. An observer speaks for other checks,
    /// and so has nothing at all.
    pub fn of(inputs: &'a LiveInputs, entry: &Entry) -> Result<Self> {
        if inputs.shows_accepted || entry.is_observer {
            return Ok(Self::default());
        }
        let key = entry.key();
        let listed = inputs.options().baseline.iter().find(|(id, _)| fold(id) == key);
        Ok(Self {
            stored: if inputs.checks.is_tried(entry) {
                Vec::new()
            } else {
                inputs.store.acceptances(&key)?
            },
            baseline: listed.map_or(&[], |(_, keys)| keys),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.stored.is_empty() && self.baseline.is_empty()
    }

    pub fn has_expiry_between(&self, earlier: Instant, now: Instant) -> bool {
        let mut ends =
            self.stored.iter().map(|own| own.until).chain(self.baseline.iter().map(|listed| listed.until));
        ends.any(|until| has_expired(until, now) && !has_expired(until, earlier))
    }

    /// `collector` makes an empty one, since the check may have to be judged twice.
    pub fn evaluate(
        &self,
        collector: &dyn Fn() -> ViolationCollector,
        inputs: &LiveInputs,
        entry: &Entry,
        demand: Demand,
        slices: Option<&ViolatedSlices>,
    ) -> Result<Evaluation> {
        let sieve =
            Sieve::of(&self.stored, self.baseline, inputs.now).map_err(|error| error.at("baseline"))?;
        let mut evaluation = evaluate_into(collector().with_sieve(sieve), inputs, entry, demand, slices)?;
        let mut sieve = evaluation.collector.take_sieve();
        if let Some(mut outgrown) = sieve.take_if(|sieve| sieve.is_outgrown()) {
            outgrown.drop_outgrown();
            let first = evaluation;
            evaluation =
                evaluate_into(collector().with_sieve(Some(outgrown)), inputs, entry, demand, slices)?;
            evaluation.add_duration(first.verdict.duration_ms);
            sieve = evaluation.collector.take_sieve();
        }

        let verdict = &mut evaluation.verdict;
        verdict.accepted = sieve.as_ref().map_or(0, |sieve| sieve.accepted());
        if verdict.accepted > 0 {
            verdict.note(&format!("{} accepted", verdict.accepted));
        }
        if !verdict.status.is_judged() || verdict.may_be_more {
            return Ok(evaluation);
        }
        let unseen = sieve.as_ref().map_or(0, |sieve| sieve.unseen());
        if unseen > 0 && !self.baseline.is_empty() {
            verdict.note(&format!("{unseen} of the baseline's keys can be taken out"));
        }
        if demand.next_memory
            && (unseen > 0 || self.stored.iter().any(|own| has_expired(own.until, inputs.now)))
        {
            evaluation.acceptances = Some(self.still_seen(sieve.as_deref_mut(), inputs.now));
        }
        Ok(evaluation)
    }

    fn still_seen(&self, sieve: Option<&mut Sieve>, now: Instant) -> Vec<Acceptance> {
        let Some(sieve) = sieve else { return Vec::new() };
        let mut lasting = self.stored.clone();
        lasting.retain(|acceptance| !has_expired(acceptance.until, now));
        for acceptance in &mut lasting {
            acceptance.keys.retain(&mut |key| sieve.has_seen(key));
        }
        lasting
    }
}
