//! Probing a whole script on the database as it is, where one step's answer bears on the others'.

use std::collections::BTreeSet;

use super::look::{Look, ProbedStep};
use crate::base::{Error, Kind, Result};

/// A longer script, and its probes, would take too much memory to keep for the next call.
pub const MOST_STEPS_KEPT: usize = 5000;

/// A sandbox keeps its probes' locks until it ends, and Postgres has room for only so many.
const MOST_STEPS_TOGETHER: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Each step gets a probe of its own, which is kept.
    Plan,
    Answers,
    /// Once there is work, each step will be asked about under the lock. So the later ones count as
    /// needed, and are only refused if they have no probe.
    BeforeApplying,
    /// What each step's own probe says, whatever the others' do.
    OwnAnswers,
}

struct Survey<'a> {
    look: &'a Look<'a>,
    purpose: Purpose,
    steps: Vec<ProbedStep>,
    /// The first step that has work to do inside the transaction.
    first_work: Option<usize>,
    /// The steps before this one are probed one by one.
    alone_until: usize,
}

/// After a step that is needed, one whose probe can't run yet is needed too: it may depend on that step.
pub fn survey(look: &Look, purpose: Purpose) -> Result<Vec<ProbedStep>> {
    let steps = Vec::with_capacity(look.script.steps.len());
    let mut survey = Survey { look, purpose, steps, first_work: None, alone_until: 0 };
    while survey.steps.len() < look.script.steps.len() {
        if !survey.probe_run()? && !survey.probe_several()? {
            survey.probe_step()?;
        }
    }
    if purpose != Purpose::OwnAnswers {
        survey.replace_around_needed_steps();
        survey.refuse_unsafe_skips()?;
    }
    Ok(survey.steps)
}

impl Survey<'_> {
    fn has_stopped_asking(&self) -> bool {
        self.purpose == Purpose::BeforeApplying && self.first_work.is_some()
    }

    fn probe_step(&mut self) -> Result<()> {
        let step = self.steps.len();
        let is_asked = !self.has_stopped_asking() || self.look.script.steps[step].switches_journal_mode();
        let probed = if is_asked { self.look.probe(step)? } else { self.look.rehearse(step)? };
        self.add(probed);
        Ok(())
    }

    /// Returns whether some of the next steps have been dealt with.
    fn probe_several(&mut self) -> Result<bool> {
        let script = self.look.script;
        let first = self.steps.len();
        if first < self.alone_until || self.has_stopped_asking() {
            return Ok(false);
        }
        let stretch = |step: usize| script.session.stretch_of_step(&script.steps[step]);
        let goes_along =
            |step: &usize| stretch(*step) == stretch(first) && script.seed_run_at(*step).is_none();
        let count = (first..script.steps.len()).take(MOST_STEPS_TOGETHER).take_while(goes_along).count();
        if count < 2 {
            return Ok(false);
        }
        let is_last = |probed: &ProbedStep| self.purpose == Purpose::BeforeApplying && probed.is_needed();
        let Some(probed_steps) = self.look.probe_together(first..first + count, &is_last)? else {
            self.alone_until = first + count;
            return Ok(false);
        };
        for probed in probed_steps {
            self.add(probed);
        }
        Ok(true)
    }

    /// Returns whether the next step begins a run of seeds, and has been dealt with.
    fn probe_run(&mut self) -> Result<bool> {
        let run = self.look.script.seed_run_at(self.steps.len());
        let Some(run) = run.filter(|_| self.purpose != Purpose::Plan) else { return Ok(false) };
        if self.has_stopped_asking() {
            // If one of them has a probe, all have.
            self.probe_step()?;
            if self.steps[run.steps.start].needed.is_err() {
                return Ok(true);
            }
            self.steps.resize_with(run.steps.end, || ProbedStep::answered(Ok(true)));
            return Ok(true);
        }
        let Some(probed) = self.look.probe_run(run)? else { return Ok(false) };
        let mut probe = Some(Box::new(probed.probe));
        for needed in probed.needed {
            self.add(ProbedStep { probe: probe.take(), ..ProbedStep::answered(Ok(needed)) });
        }
        Ok(true)
    }

    fn add(&mut self, mut probed: ProbedStep) {
        let script = self.look.script;
        let step = self.steps.len();
        if self.first_work.is_some()
            && self.purpose != Purpose::OwnAnswers
            && probed.needed.as_ref().is_err_and(may_pass_later)
        {
            probed.needed = Ok(true);
        }
        if probed.is_needed() && !script.steps[step].switches_journal_mode() {
            self.first_work.get_or_insert(step);
        }
        if self.purpose != Purpose::Plan && script.steps.len() > MOST_STEPS_KEPT && !probed.runs_once() {
            probed.probe = None;
        }
        self.steps.push(probed);
    }

    fn needed_steps(&self) -> BTreeSet<usize> {
        (0..self.steps.len()).filter(|step| self.steps[*step].is_needed()).collect()
    }

    /// A DROP and its CREATE are both needed if any step between them is.
    fn replace_around_needed_steps(&mut self) {
        let mut needed = self.needed_steps();
        for drop in 0..self.steps.len() {
            if let Some(between) = self.steps[drop].encloses.clone()
                && needed.range(between.clone()).next().is_some()
            {
                for step in [drop, between.end] {
                    if self.steps[step].runs_once() {
                        continue;
                    }
                    self.steps[step].needed = Ok(true);
                    needed.insert(step);
                }
            }
        }
    }

    /// Fails each skipped write whose other sources a later step that is needed could destroy.
    fn refuse_unsafe_skips(&mut self) -> Result<()> {
        let mut needed = self.needed_steps();
        if self.has_stopped_asking() {
            needed.retain(|step| Some(*step) <= self.first_work);
        }
        for (step, probed) in self.steps.iter_mut().enumerate() {
            let Some(write) = &mut probed.skipped else { continue };
            for later in needed.range(step + 1..) {
                if let Some(refusal) = self.look.refusal(write, *later)? {
                    // An earlier step may yet make what the write misses.
                    let may_run = self.first_work.is_some_and(|first| first < step);
                    probed.needed = if may_run { Ok(true) } else { Err(refusal) };
                    break;
                }
            }
        }
        Ok(())
    }
}

/// Whether a probe that failed like this may work once the steps before it have run.
fn may_pass_later(error: &Error) -> bool {
    !matches!(error.kind, Kind::NeedsProbe | Kind::WriteAttempt | Kind::NestedCall)
}
