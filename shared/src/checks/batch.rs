//! Several checks judged together, each under the guard of its pack's observers.

use std::collections::BTreeSet;

use super::accepted::Accepted;
use super::collector::ViolationCollector;
use super::confirm::{Confirmed, Mode, confirm, date};
use super::evaluator::{self, Demand};
use super::inputs::Inputs;
use super::kinds::rule::share_scans;
use super::reserve::Reserve;
use super::sorter::SortedViolations;
use super::thinning::thin;
use super::{Evaluation, LiveInputs, tracking, triggers};
use crate::base::limits::{KEPT_BY_A_CALL, need_room};
use crate::base::time::{Instant, TimeSpan};
use crate::base::{Error, Kind, Result};
use crate::engine::Database;
use crate::engine::triggers::Mode as TriggerMode;
use crate::model::alert_state::Alerted;
use crate::model::marker::{Markers, TRACKED};
use crate::model::pack::fold;
use crate::model::verdict::{Status, Verdict};
use crate::model::violation::Violation;
use crate::store::{Entry, Record};

/// While the violations of a call weigh no more than this, they all keep their evidence.
const LIGHT_BATCH: usize = 8 << 20;

/// What the caller will do with the violations.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Verdict,
    Findings,
    Cycle,
}

/// All that was read under the snapshot. Verdicts follow from it without the database, so a cycle
/// whose write fails can draw them again as a read-only call would.
pub struct Batch {
    items: Vec<BatchItem>,
    /// Observers that were judged only because they guard one of the items.
    guards: Vec<BatchItem>,
    is_overtaken: bool,
}

impl AsRef<Batch> for Batch {
    fn as_ref(&self) -> &Self {
        self
    }
}

pub struct BatchItem {
    pub entry: Entry,
    evaluation: Evaluation,
    /// What earlier cycles left. Outside a cycle it is read only if a marker could matter.
    pub record: Option<Record>,
    /// From the record, or from a client that has gone on without it.
    markers: Markers,
}

/// Every violation of one check.
pub struct Findings {
    violations: SortedViolations,
    markers: Markers,
    pub checked_at: Instant,
}

pub struct Outcome {
    pub confirmed: Confirmed,
    /// An observer's own alert speaks for this check's blindness.
    pub shielded: bool,
    /// It found nothing, but an observer says that this means nothing.
    pub guarded: bool,
}

/// An observer that doesn't pass.
struct Alarm<'a> {
    observer: &'a Entry,
    status: Status,
    reason: String,
    /// It is part of this cycle, or has an alert open.
    is_heard: bool,
}

impl Purpose {
    fn demand(self, entry: &Entry, sample: usize) -> Demand {
        let violations = match self {
            Self::Findings => Demand::EVERY_VIOLATION,
            Self::Verdict if !may_wait(entry) => sample,
            Self::Verdict | Self::Cycle => TRACKED + 1,
        };
        Demand { violations, next_memory: self == Self::Cycle }
    }
}

fn may_wait(entry: &Entry) -> bool {
    entry.check.has_own_wait() || entry.is_observer
}

impl Batch {
    pub fn judge(inputs: &LiveInputs, entries: Vec<Entry>, purpose: Purpose) -> Result<Self> {
        inputs.store.db().prefetch(|| entries.iter().for_each(|entry| look_up(inputs, entry, purpose)))?;
        let mut sharers = Vec::new();
        for entry in entries.iter().filter(|entry| entries.len() > 1 && entry.check.as_rule().is_some()) {
            if !entry.is_under(TriggerMode::Track) && Accepted::of(inputs, entry)?.is_empty() {
                sharers.push(entry.clone());
            }
        }
        share_scans(inputs, &sharers, &|entry| purpose.demand(entry, inputs.options().sample).violations)?;
        let mut items = Vec::with_capacity(entries.len());
        let mut weight = 0;
        for entry in entries {
            let mut item = BatchItem::judge(inputs, entry, purpose)?;
            if purpose != Purpose::Findings {
                item.fit_beside(weight, inputs);
                weight += item.evaluation.weight();
            }
            items.push(item);
        }
        let guards = judge_guards(inputs, &items, purpose)?;
        let errors: Vec<_> = items.iter().chain(&guards).flat_map(|item| &item.evaluation.error).collect();
        let is_overtaken = is_overtaken(inputs.store.db(), &errors)?;
        Ok(Self { items, guards, is_overtaken })
    }

    /// Whether a check may have gone unjudged only because the schema changed after the snapshot.
    pub fn is_overtaken(&self) -> bool {
        self.is_overtaken
    }

    pub fn items(&self) -> &[BatchItem] {
        &self.items
    }

    /// The first observer that was judged, as an item or as a guard.
    pub fn observer(&self) -> Option<&Entry> {
        let mut entries = self.items.iter().chain(&self.guards).map(|item| &item.entry);
        entries.find(|entry| entry.check.as_observer().is_some())
    }

    /// One for each item.
    pub fn outcomes(&self, mode: Mode) -> Vec<Outcome> {
        let confirmed: Vec<_> = self.items.iter().map(|item| item.confirm(mode)).collect();
        let mut alarms = Vec::new();
        for (item, confirmed) in self.items.iter().zip(&confirmed) {
            alarms.extend(Alarm::of(&item.entry, &confirmed.verdict, true));
        }
        for guard in &self.guards {
            let verdict = guard.confirm(Mode::ReadOnly).verdict;
            alarms.extend(Alarm::of(&guard.entry, &verdict, guard.alerted().is_open()));
        }
        let items = self.items.iter().zip(confirmed);
        items.map(|(item, confirmed)| Outcome::under_guard(&item.entry, confirmed, &alarms)).collect()
    }

    pub fn verdicts(&self) -> Vec<Verdict> {
        self.outcomes(Mode::ReadOnly).into_iter().map(|outcome| outcome.confirmed.verdict).collect()
    }

    /// The violations of the only item, if they are the whole truth.
    pub fn into_findings(mut self) -> Result<Findings> {
        let Outcome { confirmed, guarded, .. } = self.outcomes(Mode::ReadOnly).remove(0);
        let Confirmed { verdict, markers, .. } = confirmed;
        let evaluation = self.items.remove(0).evaluation;
        if guarded || !verdict.status.is_judged() {
            let cause = evaluation.error.unwrap_or_else(|| Error::new(Kind::NotFound, verdict.message));
            return Err(cause.at(format_args!("{} can't be judged ({})", verdict.id, verdict.status.name())));
        }
        let violations = evaluation.collector.into_every()?;
        Ok(Findings { violations, markers, checked_at: verdict.checked_at })
    }
}

impl Findings {
    /// In key order.
    pub fn iter(&self) -> impl Iterator<Item = Result<Violation>> + use<> {
        let markers = self.markers.clone();
        let checked_at = self.checked_at;
        self.violations.iter().map(move |mut violation| {
            date(violation.iter_mut(), &markers, checked_at);
            violation
        })
    }
}

/// A check that raised has lost its locks, so what it read is unknown, and any change may be the cause.
fn is_overtaken(db: &dyn Database, errors: &[&Error]) -> Result<bool> {
    if errors.iter().any(|error| error.kind == Kind::Rewritten) {
        return Ok(true);
    }
    let is_out_of_time = |error: &Error| error.kind.is_busy() || error.kind == Kind::Timeout;
    Ok(errors.iter().any(|error| !is_out_of_time(error)) && db.engine().is_schema_newer_than_snapshot(db)?)
}

/// Makes the look-ups that judging the entry will need, so that they can be prefetched.
fn look_up(inputs: &LiveInputs, entry: &Entry, purpose: Purpose) {
    if purpose == Purpose::Cycle {
        let _ = inputs.store.record(&entry.key());
    }
    let _ = Accepted::of(inputs, entry);
    let _ = inputs.checks.observers_of(entry);
    evaluator::look_up(inputs, entry);
}

/// Judges the observers of the items' packs, unless they are items themselves.
fn judge_guards(inputs: &LiveInputs, items: &[BatchItem], purpose: Purpose) -> Result<Vec<BatchItem>> {
    let mut guards = Vec::new();
    let mut guarded_packs = BTreeSet::new();
    for BatchItem { entry, evaluation, .. } in items {
        let needs_guard = purpose == Purpose::Cycle || evaluation.verdict.status == Status::Pass;
        if !needs_guard || !guarded_packs.insert((&entry.pack, entry.is_installed)) {
            continue;
        }
        for observer in inputs.checks.observers_of(entry)? {
            if !items.iter().any(|item| item.entry.is_observer && item.entry.key() == observer.key()) {
                guards.push(BatchItem::judge(inputs, observer, Purpose::Verdict)?);
            }
        }
    }
    Ok(guards)
}

/// `collector` makes an empty one.
fn evaluate(
    inputs: &LiveInputs,
    entry: &Entry,
    purpose: Purpose,
    collector: &dyn Fn() -> ViolationCollector,
) -> Result<Evaluation> {
    let demand = purpose.demand(entry, inputs.options().sample);
    let accepted = Accepted::of(inputs, entry)?;
    if entry.is_under(TriggerMode::Track) && purpose != Purpose::Findings {
        let judge: tracking::Judge = &|slices| accepted.evaluate(collector, inputs, entry, demand, slices);
        return tracking::evaluate(inputs, entry, purpose == Purpose::Cycle, judge);
    }
    let mut evaluation = accepted.evaluate(collector, inputs, entry, demand, None)?;
    if entry.is_under(TriggerMode::Enforce)
        && purpose != Purpose::Findings
        && evaluation.verdict.status.is_judged()
    {
        triggers::qualify(inputs.store, entry, &mut evaluation.verdict)?;
    }
    Ok(evaluation)
}

impl BatchItem {
    fn judge(inputs: &LiveInputs, entry: Entry, purpose: Purpose) -> Result<Self> {
        let demand = purpose.demand(&entry, inputs.options().sample);
        let collector = || ViolationCollector::keeping(demand.violations);
        let evaluation = evaluate(inputs, &entry, purpose, &collector)?;
        let markers_matter = may_wait(&entry) && evaluation.verdict.status == Status::Fail;
        let mut record = if purpose == Purpose::Cycle || markers_matter {
            inputs.store.record(&entry.key())?
        } else {
            None
        };
        let recorded = record.as_mut().map(|record| std::mem::take(&mut record.tracking.markers));
        let kept = inputs.client.and_then(|client| client.markers(&entry.key()));
        let mut item = Self { entry, evaluation, record, markers: kept.or(recorded).unwrap_or_default() };
        if item.is_waiting_flood(purpose) {
            item.judge_with_reserve(inputs, purpose)?;
        }
        Ok(item)
    }

    /// Makes its violations fit beside those of the earlier items, which weigh `others`. If they can't,
    /// its verdict is an error, and the other checks are judged all the same.
    fn fit_beside(&mut self, others: usize, inputs: &LiveInputs) {
        const WHAT: &str = "what this call keeps of the violations of all its checks";
        let weight = self.evaluation.weight();
        if weight == 0 || others + weight <= LIGHT_BATCH {
            return;
        }
        let recorded = self.record.as_ref().and_then(|record| record.tracking.alerted.failure());
        let kept = inputs.client.and_then(|client| client.failure(&self.entry.key()));
        let told: Vec<_> = recorded.into_iter().chain(kept).collect();
        thin(&mut self.evaluation, self.entry.check.wait(), &self.markers, &told);

        let total = others + self.evaluation.weight();
        // They are yet to be confirmed, and written out.
        if let Err(error) = KEPT_BY_A_CALL.check(total, WHAT).and_then(|()| need_room(3 * total, WHAT)) {
            self.evaluation.verdict.sample = Vec::new();
            self.evaluation.abandon(error.hint("Judge fewer checks at a time, with the option `only`."));
        }
    }

    /// Whether violations must wait, and more were found than were kept.
    fn is_waiting_flood(&self, purpose: Purpose) -> bool {
        let Evaluation { verdict, race, .. } = &self.evaluation;
        let waits = match purpose {
            Purpose::Findings => false,
            Purpose::Verdict => self.entry.check.wait() > TimeSpan::ZERO,
            Purpose::Cycle => self.entry.check.wait() > TimeSpan::ZERO || race.is_some(),
        };
        waits
            && verdict.status == Status::Fail
            && verdict.violations > self.evaluation.violations().len() as u64
    }

    /// Judges the check again, now that its markers are known. Only a flood pays for comparing each key
    /// with them.
    fn judge_with_reserve(&mut self, inputs: &LiveInputs, purpose: Purpose) -> Result<()> {
        let demand = purpose.demand(&self.entry, inputs.options().sample);
        let reserve = || Reserve::new(TRACKED, self.markers.clone(), inputs.now);
        let collector = || ViolationCollector::keeping(demand.violations).with_reserve(reserve());
        let spent_ms = self.evaluation.verdict.duration_ms;
        self.evaluation = evaluate(inputs, &self.entry, purpose, &collector)?;
        self.evaluation.add_duration(spent_ms);
        Ok(())
    }

    pub fn evaluation(&self) -> &Evaluation {
        &self.evaluation
    }

    pub fn alerted(&self) -> Alerted {
        self.record.as_ref().map(|record| record.tracking.alerted.clone()).unwrap_or_default()
    }

    fn confirm(&self, mode: Mode) -> Confirmed {
        confirm(&self.evaluation, self.entry.check.wait(), &self.markers, mode)
    }
}

impl<'a> Alarm<'a> {
    fn of(entry: &'a Entry, verdict: &Verdict, is_heard: bool) -> Option<Self> {
        if !entry.is_observer || verdict.status == Status::Pass {
            return None;
        }
        let reason = verdict.reason.clone().unwrap_or_default();
        Some(Self { observer: entry, status: verdict.status, reason, is_heard })
    }

    fn concerns(&self, entry: &Entry) -> bool {
        match (&self.observer.pack, &entry.pack) {
            (Some(own), Some(other)) => !entry.is_observer && fold(own) == fold(other),
            _ => false,
        }
    }

    fn withhold_pass(&self, verdict: &mut Verdict) {
        let id = &self.observer.check.id;
        let message =
            format!("it found nothing, but the observer {id} is {} ({})", self.status.name(), self.reason);
        match self.status {
            Status::Pending => verdict.set(Status::Pending, "observer_pending", &message),
            _ => verdict.set(Status::Blind, "observer_failed", &message),
        }
        verdict.confirmed = self.status != Status::Pending;
    }
}

impl Outcome {
    fn under_guard(entry: &Entry, confirmed: Confirmed, alarms: &[Alarm]) -> Self {
        let alarms: Vec<_> = alarms.iter().filter(|alarm| alarm.concerns(entry)).collect();
        let mut outcome =
            Self { confirmed, shielded: alarms.iter().any(|alarm| alarm.is_heard), guarded: false };
        if outcome.confirmed.verdict.status == Status::Pass
            && let Some(worst) = alarms.iter().max_by_key(|alarm| alarm.status)
        {
            worst.withhold_pass(&mut outcome.confirmed.verdict);
            outcome.guarded = true;
        }
        outcome
    }
}
