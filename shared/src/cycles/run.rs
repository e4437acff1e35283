//! One cycle: judge under a snapshot and with no write lock, then record in one short write.

use std::collections::BTreeMap;

use super::client_state::ClientState;
use super::recording::Recording;
use super::results::{Cause, Cycle};
use crate::base::time::Instant;
use crate::base::{Error, Kind, Result};
use crate::checks::{
    Batch, CheckSource, CycleOptions, KeptByClient, LeftOut, LiveInputs, Mode, Outcome, Purpose, TriedPack,
    until_schema_settles,
};
use crate::engine::Database;
use crate::model::verdict::Status;
use crate::store::{Alert, Head, Mute, Store};

/// All that a cycle reads under its snapshot.
pub(super) struct Snapshot {
    pub head: Head,
    pub batch: Batch,
    left_out: Vec<LeftOut>,
    /// The cycle's clock.
    pub now: Instant,
    /// Read only for a client that may have to record in the database's stead.
    mutes: BTreeMap<String, Mute>,
}

impl AsRef<Batch> for Snapshot {
    fn as_ref(&self) -> &Batch {
        &self.batch
    }
}

/// Why a cycle was not recorded.
struct Unrecorded {
    cause: Cause,
    message: String,
}

pub fn run(store: &mut Store, options: CycleOptions<ClientState>) -> Result<Cycle> {
    let db = store.db();
    let tried = options.pack.as_deref().map(|text| TriedPack::read(text, db.dialect())).transpose()?;
    let snapshot = until_schema_settles(db, &options.common, || {
        store.read_with_retry(options.lock_timeout, |store| judge(store, &options, tried.as_ref()))
    })?;
    let batch = &snapshot.batch;
    let mut outcomes = batch.outcomes(Mode::Recording);
    let mut client_state = options.client_state;

    let recording =
        Recording { snapshot: &snapshot, outcomes: &outcomes, client_state: client_state.as_ref() };
    let written = match tried {
        Some(_) => {
            Err(Error::new(Kind::ReadOnly, "the pack is not installed, so the client keeps its state"))
        }
        None => store.write(options.lock_timeout, |store| recording.write(store)),
    };

    let mut alerts = Vec::new();
    if let Some(client) = &mut client_state
        && let Some(recovery) = client.answered(
            batch,
            &snapshot.left_out,
            options.choice.only.is_none(),
            db.dialect(),
            snapshot.now,
        )
    {
        alerts.push(recovery);
    }
    let unrecorded = match written {
        Ok(Some(stored)) => {
            if let Some(client) = &mut client_state {
                client.hand_back(batch);
            }
            alerts.extend(stored);
            None
        }
        Ok(None) => Some(Unrecorded::superseded()),
        Err(error) if error.fatal => return Err(error),
        Err(error) if db.engine().is_superseded(&error) => Some(Unrecorded::superseded()),
        Err(error) => {
            // If nobody will keep the markers, nothing can wait for them.
            if client_state.as_ref().is_none_or(|client| client.mode() == Mode::ReadOnly) {
                outcomes = batch.outcomes(Mode::ReadOnly);
            }
            if let Some(client) = &mut client_state {
                let is_replica = error.kind == Kind::ReadOnly;
                alerts.extend(client.record(batch, &outcomes, &snapshot.mutes, is_replica));
            }
            let cause = match error.kind {
                _ if tried.is_some() => Cause::Pack,
                // The role may not make the tables.
                Kind::Denied if store.head.is_none() && db.postgres().is_some() => Cause::ReadOnly,
                _ => cause_of(db, &error)?,
            };
            Some(Unrecorded { cause, message: error.to_string() })
        }
    };
    Ok(Cycle { left_out: snapshot.left_out, ..Cycle::of(outcomes, alerts, unrecorded, client_state) })
}

fn judge(store: &Store, options: &CycleOptions<ClientState>, tried: Option<&TriedPack>) -> Result<Snapshot> {
    let client = options.client_state.as_ref().map(|state| state as &dyn KeptByClient);
    let source = CheckSource::new(store, tried);
    let inputs = LiveInputs::new(store, &options.common).with_checks(source).with_client(client);
    let head = store.head_or_default();
    let mut chosen = options.choice.apply(&source, head.settings.disabled())?;
    inputs.accept_options(&chosen.entries)?;
    super::due::leave_out_resting(&mut chosen, &inputs, options.client_state.as_ref())?;
    chosen.left_out.sort_by(|a, b| a.id.cmp(&b.id));
    let batch = Batch::judge(&inputs, chosen.entries, Purpose::Cycle)?;
    let mutes = if client.is_some() { store.mutes(inputs.now)? } else { BTreeMap::new() };
    Ok(Snapshot { head, batch, left_out: chosen.left_out, now: inputs.now, mutes })
}

impl Unrecorded {
    fn superseded() -> Self {
        let message = "these checks were recorded or changed by another call meanwhile".into();
        Self { cause: Cause::Superseded, message }
    }
}

/// For a write that failed.
fn cause_of(db: &dyn Database, error: &Error) -> Result<Cause> {
    Ok(match error.kind {
        Kind::ReadOnly if db.engine().is_standby(db)? => Cause::Standby,
        Kind::ReadOnly => Cause::ReadOnly,
        kind if kind.is_busy() => Cause::Busy,
        Kind::StaleSnapshot => Cause::StaleSnapshot,
        _ => Cause::WriteFailed,
    })
}

impl Cycle {
    fn of(
        outcomes: Vec<Outcome>,
        alerts: Vec<Alert>,
        unrecorded: Option<Unrecorded>,
        client_state: Option<ClientState>,
    ) -> Self {
        let checks: Vec<_> = outcomes.into_iter().map(|outcome| outcome.confirmed.verdict).collect();
        Self {
            // It has no verdict only if every check has passed, and none is due.
            status: checks.iter().map(|verdict| verdict.status).max().unwrap_or(Status::Pass),
            left_out: Vec::new(),
            recorded: unrecorded.is_none(),
            cause: unrecorded.as_ref().map(|unrecorded| unrecorded.cause),
            message: unrecorded.map(|unrecorded| unrecorded.message),
            checks,
            alerts,
            client_state,
        }
    }

    /// The cycle that a client ran itself, since its database is down for the reason `why`.
    pub(super) fn unreachable(outcome: Outcome, alert: Option<Alert>, why: &str, state: ClientState) -> Self {
        let unrecorded = Unrecorded { cause: Cause::Unreachable, message: why.into() };
        Self::of(vec![outcome], alert.into_iter().collect(), Some(unrecorded), Some(state))
    }
}
