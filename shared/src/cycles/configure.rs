//! The settings and the mutes that steer cycles.

use std::sync::Arc;

use super::results::{Configured, Effect, Muted};
use crate::base::error::Subject;
use crate::base::time::{Instant, TimeSpan};
use crate::base::value::cut;
use crate::base::{Error, Result};
use crate::checks::select;
use crate::checks::triggers::{self, Scans};
use crate::model::pack::{self, PackScope, fold};
use crate::store::{LOCK_TIMEOUT, Mute, Settings, Store};

/// A duration of zero ends a mute.
pub fn mute(store: &mut Store, id: &str, duration: TimeSpan, why: &str, now: Instant) -> Result<Muted> {
    if why.trim().is_empty() {
        return Err(
            Error::input("the argument `why` is empty").hint("Say why, for whoever finds the check muted.")
        );
    }
    let entry = store.read_with_retry(LOCK_TIMEOUT, |store| select(store, Some(&[id.into()])))?.remove(0);
    let key = entry.key();
    let id = entry.check.id.clone();
    if duration == TimeSpan::ZERO {
        store.write(LOCK_TIMEOUT, |store| store.delete_mute(&key))?;
        return Ok(Muted { status: Effect::Unmuted, id, until: None });
    }
    let mute = Mute { until: now + duration, why: cut(why) };
    store.write(LOCK_TIMEOUT, |store| store.put_mute(&key, &mute))?;
    Ok(Muted { status: Effect::Muted, id, until: Some(mute.until) })
}

/// Applies `changes`, and returns all the settings that are in force.
pub fn configure(store: &mut Store, changes: &Settings) -> Result<Configured> {
    if changes.suspended.is_some() {
        return Err(Error::input("settings: `suspended` is for canary_suspend to set"));
    }
    let is_done = |store: &Store| {
        refuse_unknown_params(store, changes)?;
        refuse_unknown_ids(store, changes)?;
        let settings = store.head_or_default().settings;
        Ok(settings.with(changes) == settings)
    };
    let apply = |store: &Store| {
        let mut head = store.head_or_default();
        head.settings = head.settings.with(changes);
        // The next cycle then prunes by the new retention.
        head.pruned_at = None;
        store.put_head(&head)?;
        if !changes.params.is_empty() {
            let store = store.with_head(head);
            for pack in changes.params.keys() {
                store.wake_checks_of(pack)?;
            }
            // Triggers have their parameters written into them.
            triggers::repair(&store, &store.entries_with_triggers()?, Scans::Named)?;
        }
        Ok(())
    };
    let changed = store.change(is_done, apply)?;
    let settings = store.head_or_default().settings.with(changes);
    Ok(Configured {
        status: if changed { Effect::Configured } else { Effect::Unchanged },
        retention: settings.retention(),
        history_limit: settings.history_limit(),
        stale_after: settings.stale_after(),
        disabled: settings.disabled().into(),
        params: settings.params,
    })
}

/// An id that is disabled already may stay so while its check is gone.
fn refuse_unknown_ids(store: &Store, changes: &Settings) -> Result<()> {
    let settings = store.head_or_default().settings;
    for id in changes.disabled() {
        if !settings.disabled().iter().any(|known| fold(known) == fold(id)) {
            select(store, Some(std::slice::from_ref(id)))
                .map_err(|error| error.at("settings: `disabled`"))?;
        }
    }
    Ok(())
}

/// An override can be removed even after its parameter has gone.
fn refuse_unknown_params(store: &Store, changes: &Settings) -> Result<()> {
    for (pack_name, overrides) in changes.params.iter() {
        let scope = scope_of(store, pack_name)?;
        let set = overrides.iter().filter(|(_, value)| value.is_some()).map(|(name, _)| name);
        pack::params::refuse_unknown(set, &[&scope.params])?;
    }
    Ok(())
}

/// That of the installed pack of this name, or else of the bundled one.
fn scope_of(store: &Store, name: &str) -> Result<Arc<PackScope>> {
    let key = Some(fold(name));
    for entry in store.entries()? {
        if entry.pack.as_deref().map(fold) == key {
            return Ok(entry.scope().clone());
        }
    }
    match pack::bundled_scope(name) {
        Some(scope) => Ok(scope),
        None => {
            Err(Error::input(format!("settings: there is no pack {name:?}"))
                .about(Subject::Pack(name.into())))
        }
    }
}
