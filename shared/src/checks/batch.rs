//! Several checks judged together, each under the guard of its pack's observers.

use std::collections::BTreeSet;

use super::confirm::{Confirmed, Mode, confirm, date};
use super::{Evaluation, LiveInputs, Status, Verdict};
use crate::base::{Error, Result};
use crate::model::alert_state::Alerted;
use crate::model::marker::{Markers, TRACKED};
use crate::model::pack::fold;
use crate::store::{Entry, Record};

/// What the caller will do with the violations.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Verdict,
    Findings,
    Cycle,
}

pub struct BatchItem {
    pub entry: Entry,
    // SHIM: others use `evaluation()`.
    pub judged: Evaluation,
    /// What earlier cycles left. Outside a cycle it is read only if a marker could matter.
    pub record: Option<Record>,
    /// From the record, or from a ledger that has gone on without it.
    markers: Markers,
}

/// All that was read under the snapshot. Verdicts follow from it without the database, so a cycle
/// whose write fails can draw them again as a read-only call would.
pub struct Batch {
    // SHIM: others use `items()`.
    pub cases: Vec<BatchItem>,
    /// Observers that were judged only because they guard one of the cases.
    guards: Vec<BatchItem>,
}

pub struct Outcome {
    pub confirmed: Confirmed,
    /// An observer's own alert speaks for this check's blindness.
    pub shielded: bool,
    /// It found nothing, but an observer says that this means nothing.
    pub guarded: bool,
}

fn waits(entry: &Entry) -> bool {
    entry.check.confirm_after.is_some() || entry.observer
}

impl LiveInputs<'_> {
    pub fn panel(&self, entries: Vec<Entry>, purpose: Purpose) -> Result<Batch> {
        self.accept_options(&entries)?;
        self.share_scans(&entries, purpose)?;
        let cases: Vec<_> =
            entries.into_iter().map(|entry| self.case(entry, purpose)).collect::<Result<_>>()?;
        let (mut guards, mut packs) = (Vec::new(), BTreeSet::new());
        for BatchItem { entry, judged, .. } in &cases {
            let matters = purpose == Purpose::Cycle || judged.verdict.status == Status::Pass;
            if matters && entry.pack.is_some() && packs.insert((&entry.pack, entry.installed)) {
                for observer in self.store.observers(entry)? {
                    if !cases.iter().any(|case| case.entry.observer && case.entry.key() == observer.key()) {
                        guards.push(self.case(observer, Purpose::Verdict)?);
                    }
                }
            }
        }
        Ok(Batch { cases, guards })
    }

    /// How many of a check's violations must be kept.
    pub(super) fn keep(&self, entry: &Entry, purpose: Purpose) -> usize {
        match purpose {
            Purpose::Findings => usize::MAX,
            Purpose::Verdict if !waits(entry) => self.options.sample,
            Purpose::Verdict | Purpose::Cycle => TRACKED + 1,
        }
    }

    fn case(&self, entry: Entry, purpose: Purpose) -> Result<BatchItem> {
        let judged = self.judge(&entry, self.keep(&entry, purpose), purpose == Purpose::Cycle)?;
        let needs_record =
            purpose == Purpose::Cycle || (waits(&entry) && judged.verdict.status == Status::Fail);
        let mut record = if needs_record { self.store.record(&entry.key())? } else { None };
        let recorded = record.as_mut().map(|record| std::mem::take(&mut record.tracking.markers));
        let kept = self.client.and_then(|ledger| ledger.markers(&entry.key()));
        let markers = kept.or(recorded).unwrap_or_default();
        Ok(BatchItem { entry, judged, record, markers })
    }
}

impl BatchItem {
    pub fn evaluation(&self) -> &Evaluation {
        &self.judged
    }

    pub fn alerted(&self) -> Alerted {
        self.record.as_ref().map(|record| record.tracking.alerted.clone()).unwrap_or_default()
    }

    fn confirm(&self, mode: Mode) -> Confirmed {
        confirm(&self.judged, self.entry.check.wait(), &self.markers, mode)
    }
}

struct Alarm<'a> {
    observer: &'a Entry,
    status: Status,
    reason: String,
    /// Someone hears of it: it is part of this cycle, or has an alert open.
    alerts: bool,
}

impl Batch {
    pub fn judge(inputs: &LiveInputs, entries: Vec<Entry>, purpose: Purpose) -> Result<Self> {
        inputs.panel(entries, purpose)
    }

    pub fn items(&self) -> &[BatchItem] {
        &self.cases
    }

    /// The first observer that was judged, as a case or as a guard.
    pub fn observer(&self) -> Option<&Entry> {
        self.cases
            .iter()
            .chain(&self.guards)
            .map(|case| &case.entry)
            .find(|entry| entry.check.observer.is_some())
    }

    /// One for each case.
    pub fn outcomes(&self, mode: Mode) -> Vec<Outcome> {
        let confirmed: Vec<_> = self.cases.iter().map(|case| case.confirm(mode)).collect();
        let guards: Vec<_> = self.guards.iter().map(|case| case.confirm(Mode::ReadOnly)).collect();
        let own = self.cases.iter().zip(&confirmed).map(|(case, confirmed)| (case, confirmed, true));
        let others = self
            .guards
            .iter()
            .zip(&guards)
            .map(|(case, confirmed)| (case, confirmed, case.alerted().is_open()));
        let raised = own
            .chain(others)
            .filter(|(case, confirmed, _)| case.entry.observer && confirmed.verdict.status != Status::Pass);
        let alarms: Vec<_> = raised
            .map(|(case, Confirmed { verdict, .. }, alerts)| Alarm {
                observer: &case.entry,
                status: verdict.status,
                reason: verdict.reason.clone().unwrap_or_default(),
                alerts,
            })
            .collect();
        self.cases
            .iter()
            .zip(confirmed)
            .map(|(case, confirmed)| guard(&case.entry, confirmed, &alarms))
            .collect()
    }

    pub fn verdicts(&self) -> Vec<Verdict> {
        self.outcomes(Mode::ReadOnly).into_iter().map(|outcome| outcome.confirmed.verdict).collect()
    }

    /// The only case, if its violations are the whole truth.
    pub fn into_findings(mut self) -> Result<Evaluation> {
        let Outcome { confirmed: Confirmed { verdict, markers, .. }, guarded, .. } =
            self.outcomes(Mode::ReadOnly).remove(0);
        let mut judged = self.cases.remove(0).judged;
        if verdict.status.is_judged() && !guarded {
            date(judged.tally.kept.iter_mut(), &markers, verdict.checked_at);
            return Ok(judged);
        }
        let cause = judged.error.unwrap_or_else(|| Error::new(crate::base::Kind::NotFound, verdict.message));
        Err(cause.at(format_args!("{} can't be judged ({})", verdict.id, verdict.status.name())))
    }
}

fn guard(entry: &Entry, mut confirmed: Confirmed, alarms: &[Alarm]) -> Outcome {
    let pack = entry.pack.as_deref().filter(|_| !entry.observer).map(fold);
    let alarms =
        alarms.iter().filter(|alarm| pack.is_some() && alarm.observer.pack.as_deref().map(fold) == pack);
    let worst =
        alarms.clone().max_by_key(|alarm| alarm.status).filter(|_| confirmed.verdict.status == Status::Pass);
    if let Some(Alarm { observer, status, reason, .. }) = worst {
        let message = format!(
            "it found nothing, but the observer {} is {} ({reason})",
            observer.check.id,
            status.name()
        );
        match status {
            Status::Pending => confirmed.verdict.set(Status::Pending, "observer_pending", &message),
            _ => confirmed.verdict.set(Status::Blind, "observer_failed", &message),
        }
        confirmed.verdict.confirmed = *status != Status::Pending;
    }
    Outcome { confirmed, shielded: alarms.clone().any(|alarm| alarm.alerts), guarded: worst.is_some() }
}
