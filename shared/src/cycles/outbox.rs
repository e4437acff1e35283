//! Handing the alerts in the outbox to deliverers.

use std::num::NonZeroU16;

use serde::Deserialize;

use super::results::{AlertUpdate, Claimed, Effect};
use crate::base::time::{Instant, TimeSpan};
use crate::base::{Error, Kind, Result};
use crate::store::Store;

const DEFAULT_LIMIT: u16 = 100;
const DEFAULT_LEASE: TimeSpan = TimeSpan::seconds(60);

/// The options of `canary_claim_alerts`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Claim {
    limit: Option<NonZeroU16>,
    lease: Option<TimeSpan>,
    now: Option<Instant>,
}

/// Leases each check's oldest undelivered alert. One that isn't marked in time is offered again, and
/// its check's later ones wait for it, so that `resolved` can't overtake `fired`.
pub fn claim(store: &mut Store, options: &Claim) -> Result<Claimed> {
    let now = options.now.unwrap_or_else(Instant::now);
    let until = now + options.lease.unwrap_or(DEFAULT_LEASE);
    let limit = options.limit.map_or(DEFAULT_LIMIT, NonZeroU16::get);
    let mut next_at = None;
    let mut alerts = Vec::new();
    let nothing_is_due = |store: &Store| {
        next_at = store.next_lease_end(now)?;
        Ok(store.due_alerts(now, limit)?.is_empty())
    };
    let lease = |store: &Store| {
        store.index_long_outbox()?;
        alerts.clear();
        for id in store.due_alerts(now, limit)? {
            if let Some(mut alert) = store.alert(id)? {
                store.lease_alert(&mut alert, until)?;
                alerts.push(alert);
            }
        }
        Ok(())
    };
    if !store.change(nothing_is_due, lease)? {
        // An attempt that failed to commit may have left some here.
        alerts.clear();
    }
    Ok(Claimed { alerts, next_at })
}

/// Of several callers, exactly one is told `delivered`.
pub fn mark_delivered(store: &mut Store, id: i64) -> Result<AlertUpdate> {
    let now = Instant::now();
    update_undelivered(store, id, Effect::Delivered, &|store| store.mark_delivered(id, now))
}

/// Moves the end of a lease, so that a back-off binds every deliverer and outlasts this one.
pub fn defer(store: &mut Store, id: i64, until: Instant) -> Result<AlertUpdate> {
    update_undelivered(store, id, Effect::Deferred, &|store| store.move_lease_end(id, until))
}

fn update_undelivered(
    store: &mut Store,
    id: i64,
    effect: Effect,
    update: &dyn Fn(&Store) -> Result<()>,
) -> Result<AlertUpdate> {
    let is_delivered = |store: &Store| {
        store.is_delivered(id)?.ok_or_else(|| Error::new(Kind::NotFound, format!("there is no alert {id}")))
    };
    let changed = store.change(is_delivered, |store| update(store))?;
    Ok(AlertUpdate { status: if changed { effect } else { Effect::Unchanged }, id })
}
