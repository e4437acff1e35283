//! What cycles have recorded, and the settings and mutes that steer them.

use serde_json::{Value as Json, json};

use crate::base::time::{Instant, Span};
use crate::base::{Error, Result, Value};
use crate::checks::select;
use crate::model::pack;
use crate::store::{Entry, LOCK_TIMEOUT, Mute, Settings, Store};

pub const COLUMNS: [&str; 10] = [
    "id",
    "status",
    "severity",
    "violations",
    "since",
    "checked_at",
    "stale",
    "reason",
    "muted_until",
    "muted_why",
];

/// A status is stale unless a recent cycle judged the check as it is defined now.
pub fn list(store: &Store, now: Instant) -> Result<Vec<Vec<Value>>> {
    let (mutes, stale_after) =
        (store.mutes(now)?, store.head.clone().unwrap_or_default().settings.stale_after());
    let row = |entry: Entry| {
        let mut row = vec![entry.check.id.as_str().into()];
        row.extend(match store.record(&entry.key())? {
            None => [
                "unchecked".into(),
                entry.check.severity.name().into(),
                Value::Null,
                Value::Null,
                Value::Null,
                true.into(),
                Value::Null,
            ],
            Some(record) => {
                let stale = record.is_outdated()
                    || (now - record.checked_at).max(record.checked_at - now) > stale_after;
                let (since, checked_at) = (record.since.into(), record.checked_at.into());
                [
                    record.status.into(),
                    record.severity.into(),
                    record.violations.into(),
                    since,
                    checked_at,
                    stale.into(),
                    record.reason.into(),
                ]
            }
        });
        let mute = mutes.get(&entry.key());
        row.extend([mute.map(|mute| mute.until).into(), mute.map(|mute| mute.why.as_str()).into()]);
        Ok(row)
    };
    store.entries()?.into_iter().map(row).collect()
}

/// A duration of zero ends a mute.
pub fn mute(store: &mut Store, id: &str, duration: Span, why: &str, now: Instant) -> Result<Json> {
    if why.trim().is_empty() {
        return Err(
            Error::input("the argument `why` is empty").hint("Say why, for whoever finds the check muted.")
        );
    }
    let db = store.db;
    let entry =
        db.retry_on_busy(LOCK_TIMEOUT, || store.read(|store| select(store, Some(&[id.into()]))))?.remove(0);
    let mute =
        (duration > Span::ZERO).then(|| Mute { until: now + duration, why: crate::base::value::cut(why) });
    store.write(LOCK_TIMEOUT, |store| store.put_mute(&entry.key(), mute.as_ref()))?;
    let status = if mute.is_some() { "muted" } else { "unmuted" };
    Ok(json!({ "status": status, "id": entry.check.id, "until": mute.map(|mute| mute.until) }))
}

/// Changes the settings that are given, and returns all that are in force.
pub fn configure(store: &mut Store, given: &Settings) -> Result<Json> {
    let head = |store: &Store| store.head.clone().unwrap_or_default();
    let changed = store.change(
        |store| {
            refuse_unknown_params(store, given)
                .map(|()| head(store).settings.with(given) == head(store).settings)
        },
        |store| {
            let mut head = head(store);
            (head.settings, head.pruned_at) = (head.settings.with(given), None);
            store.put_head(&head)
        },
    )?;
    let settings = head(store).settings.with(given);
    Ok(json!({
        "status": if changed { "configured" } else { "unchanged" },
        "retention": settings.retention(),
        "history_limit": settings.history_limit(),
        "stale_after": settings.stale_after(),
        "params": settings.params,
    }))
}

fn refuse_unknown_params(store: &Store, given: &Settings) -> Result<()> {
    for (name, overrides) in given.params.iter() {
        let installed = store
            .entries()?
            .into_iter()
            .find(|entry| entry.pack.as_deref().map(pack::fold) == Some(pack::fold(name)));
        let shared =
            installed.map(|entry| entry.shared).or_else(|| Some(pack::bundled(name)?.shared.clone()));
        let shared = shared.ok_or_else(|| Error::input(format!("settings: there is no pack {name:?}")))?;
        let set = overrides.iter().filter(|(_, value)| value.is_some()).map(|(name, _)| name);
        pack::params::refuse_unknown(set, &[&shared.params])?;
    }
    Ok(())
}
