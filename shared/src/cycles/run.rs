//! One cycle: judge under a snapshot and with no write lock, then record in one short write.

use serde::Serialize;
use serde_json::Value as Json;

use super::alerts::{Payload, STORED_SAMPLE};
use super::client_state::ClientState;
use super::outbox;
use crate::base::key_encoding::digest;
use crate::base::time::Instant;
use crate::base::{Dialect, Error, Kind, Result, Value, json};
use crate::checks::{Batch, BatchItem, Evaluator, Mode, Options, Outcome, Purpose, Status, Verdict, select};
use crate::engine::Session;
use crate::store::{Head, Record, Store, Tracking};

#[derive(Serialize)]
pub struct Cycle {
    status: Status,
    pub recorded: bool,
    /// Why it was not recorded.
    pub cause: Option<&'static str>,
    message: Option<String>,
    pub checks: Vec<Verdict>,
    alerts: Vec<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ledger: Option<ClientState>,
}

pub const SUPERSEDED: &str = "superseded";

impl Cycle {
    pub(super) fn new(
        outcomes: Vec<Outcome>,
        alerts: Vec<Json>,
        unrecorded: Option<(&'static str, String)>,
        ledger: Option<ClientState>,
    ) -> Self {
        let checks: Vec<_> = outcomes.into_iter().map(|outcome| outcome.confirmed.verdict).collect();
        let status = checks.iter().map(|verdict| verdict.status).max().unwrap_or(Status::Error);
        let (cause, message) = unrecorded.unzip();
        Self { status, recorded: cause.is_none(), cause, message, checks, alerts, ledger }
    }
}

pub fn run(store: &mut Store, session: &Session, options: &Options) -> Result<Cycle> {
    let (db, timeout, mut ledger) = (store.db, options.lock_timeout(), options.ledger.clone());
    let (panel, now, mutes) = db.retry_on_busy(timeout, || {
        store.read(|store| {
            let judge = Evaluator::new(store, session, options);
            let panel = judge.panel(select(store, options.only.as_deref())?, Purpose::Cycle)?;
            Ok((panel, judge.now, if ledger.is_some() { store.mutes(judge.now)? } else { [].into() }))
        })
    })?;
    let seen = store.head.clone().unwrap_or_default();
    let mut outcomes = panel.outcomes(Mode::Recording);
    let written = store.write(timeout, |store| record(store, &seen, &panel, &outcomes, ledger.as_ref(), now));
    let mut alerts = Vec::new();
    if let Some(ledger) = &mut ledger {
        alerts.extend(ledger.answered(&panel, options, db.dialect(), now));
    }
    let superseded =
        Some((SUPERSEDED, "these checks were recorded or changed by another call meanwhile".into()));
    let unrecorded = match written {
        Ok(Some(stored)) => {
            ledger.iter_mut().for_each(|ledger| ledger.hand_back(&panel));
            alerts.extend(stored);
            None
        }
        Ok(None) => superseded,
        Err(error) if error.fatal => return Err(error),
        // Above READ COMMITTED, this is how Postgres says that the state has moved on.
        Err(error) if error.kind == Kind::StaleSnapshot && db.dialect() == Dialect::Postgres => superseded,
        Err(error) => {
            if ledger.as_ref().is_none_or(|ledger| ledger.mode() == Mode::ReadOnly) {
                outcomes = panel.outcomes(Mode::ReadOnly);
            }
            if let Some(ledger) = &mut ledger {
                alerts.extend(ledger.record(&panel, &outcomes, &mutes, error.kind == Kind::ReadOnly));
            }
            Some((cause(store, &error)?, error.to_string()))
        }
    };
    Ok(Cycle::new(outcomes, alerts, unrecorded, ledger))
}

fn cause(store: &Store, error: &Error) -> Result<&'static str> {
    let on_postgres = store.db.dialect() == Dialect::Postgres;
    Ok(match error.kind {
        Kind::ReadOnly
            if on_postgres && !store.db.rows("SELECT WHERE pg_is_in_recovery()", &[])?.is_empty() =>
        {
            "standby"
        }
        Kind::ReadOnly | Kind::Busy | Kind::StaleSnapshot => error.kind.reason(),
        _ => "write_failed",
    })
}

/// The new alerts; `None` if the cycle is superseded. Otherwise the records read under the snapshot
/// are still current, and so is all that was derived from them.
fn record(
    store: &Store,
    seen: &Head,
    panel: &Batch,
    outcomes: &[Outcome],
    ledger: Option<&ClientState>,
    now: Instant,
) -> Result<Option<Vec<Json>>> {
    let mut head = store.head.clone().unwrap_or_default();
    let newer =
        if head.generation == seen.generation { [].into() } else { store.recorded_since(seen.generation)? };
    if head.revision != seen.revision || panel.cases.iter().any(|case| newer.contains(&case.entry.key())) {
        return Ok(None);
    }
    head.generation += 1;
    let (mutes, mut alerts) = (store.mutes(now)?, Vec::new());
    for (case, outcome) in panel.cases.iter().zip(outcomes) {
        let key = case.entry.key();
        let mut alerted =
            ledger.and_then(|ledger| ledger.alerted_meanwhile(case)).unwrap_or_else(|| case.alerted());
        if let Some((kind, severity)) = alerted.advance(outcome, mutes.contains_key(&key)) {
            head.last_alert += 1;
            alerts.push(outbox::add(
                store,
                head.last_alert,
                kind,
                severity,
                &Payload::new(&case.entry.check, outcome),
            )?);
        }
        let tracking = Tracking { markers: outcome.confirmed.markers.clone(), alerted };
        let next = next_record(case, &outcome.confirmed.verdict, tracking, head.generation);
        store.put_record(&key, case.record.as_ref(), next, &head.settings)?;
        if let Some(rows) = &case.judged.memory {
            store.put_memory(&key, now, rows)?;
        }
    }
    store.prune(&mut head, now)?;
    store.put_head(&head)?;
    Ok(Some(alerts))
}

/// Verdicts are equal if they differ only in evidence, such as an age that grows.
fn next_record(case: &BatchItem, verdict: &Verdict, tracking: Tracking, generation: i64) -> Record {
    let mut stored = verdict.clone();
    stored.sample.truncate(STORED_SAMPLE);
    let summary: [Value; 4] = [
        verdict.status.name().into(),
        verdict.severity.name().into(),
        verdict.reason.as_deref().into(),
        verdict.violations.into(),
    ];
    let keys = case.judged.tally.kept.iter().take(STORED_SAMPLE).flat_map(|violation| &violation.key);
    let signature = digest(summary.iter().chain(keys));
    let (now, earlier) = (verdict.checked_at, case.record.as_ref());
    let run = earlier.filter(|record| record.signature == signature);
    Record {
        id: verdict.id.clone(),
        generation,
        status: verdict.status.name().into(),
        severity: verdict.severity.name().into(),
        violations: verdict.violations as i64,
        reason: verdict.reason.clone(),
        since: earlier
            .filter(|record| record.status == verdict.status.name())
            .map_or(now, |record| record.since),
        first_at: run.map_or(now, |record| record.first_at),
        checked_at: now,
        cycles: run.map_or(1, |record| record.cycles + 1),
        signature,
        verdict: json::write(&stored),
        tracking,
    }
}
