//! Doing without the triggers for a while: between `canary_suspend` and `canary_resume`, or inside one migration.

use serde::{Deserialize, Serialize};

use super::{Scans, TriggerState, in_new_snapshot, make, remove, standing, suspension};
use crate::base::error::survivable;
use crate::base::value::cut;
use crate::base::{Error, Kind, Result};
use crate::engine::Scope;
use crate::engine::triggers::Mode;
use crate::store::{Entry, Store};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Switch {
    Suspended,
    Resumed,
    Unchanged,
}

/// The result of `canary_suspend` and `canary_resume`.
#[derive(Serialize, Deserialize)]
pub struct Switched {
    pub status: Switch,
    /// The ids of the checks that are enforced or tracked.
    pub checks: Vec<String>,
}

fn set_suspension(store: &Store, why: Option<String>) -> Result<()> {
    let mut head = store.head_or_default();
    head.settings.suspended = why;
    store.put_head(&head)?;
    store.revise()
}

fn switched(store: &mut Store, has_changed: bool, status: Switch) -> Result<Switched> {
    let entries = store.read(|store| store.entries_with_triggers())?;
    let checks = entries.iter().map(|entry| entry.check.id.clone()).collect();
    Ok(Switched { status: if has_changed { status } else { Switch::Unchanged }, checks })
}

/// Where no check has triggers it changes nothing, so that a tool's hook can call it on any database.
pub fn suspend(store: &mut Store, why: &str) -> Result<Switched> {
    if why.trim().is_empty() {
        return Err(
            Error::input("the argument `why` is empty").hint("Say why, for whoever finds it suspended.")
        );
    }
    let is_done =
        |store: &Store| Ok(suspension(store).is_some() || store.entries_with_triggers()?.is_empty());
    let has_changed = store.change(is_done, |store| {
        store.entries_with_triggers()?.iter().try_for_each(|entry| remove(store, &entry.key()))?;
        set_suspension(store, Some(cut(why)))
    })?;
    switched(store, has_changed, Switch::Suspended)
}

/// If any enforced check is violated, all stay suspended.
pub fn resume(store: &mut Store) -> Result<Switched> {
    let is_done = |store: &Store| Ok(suspension(store).is_none());
    let has_changed = store.change(is_done, |store| {
        for entry in store.entries_with_triggers()? {
            if entry.is_under(Mode::Enforce) {
                make(store, &entry, Scans::Named)?;
            } else {
                make_if_possible(store, &entry)?;
            }
        }
        set_suspension(store, None)
    })?;
    switched(store, has_changed, Switch::Resumed)
}

/// If not, its verdicts say so.
fn make_if_possible(store: &Store, entry: &Entry) -> Result<()> {
    survivable(store.db().within(Scope::Write { eager: false }, || make(store, entry, Scans::Named)))
        .map(drop)
}

/// The checks whose triggers a migration has removed.
pub struct Lifted {
    enforced: Vec<Entry>,
    /// These are only tracked, or were broken anyway, and so can't refuse the migration.
    others: Vec<Entry>,
}

/// Removes the triggers of each check that reads a table for which `is_touched` holds. Call it inside a write.
pub fn lift(store: &mut Store, is_touched: &dyn Fn(&str) -> bool) -> Result<Lifted> {
    let mut lifted = Lifted { enforced: Vec::new(), others: Vec::new() };
    let entries = store.read(|store| store.entries_with_triggers())?;
    for entry in entries.into_iter().filter(|_| suspension(store).is_none()) {
        let standing = in_new_snapshot(store, || standing(store, &entry))?;
        let Some(guard) = standing.guard else { continue };
        if guard.named().any(|relation| is_touched(&relation.name)) {
            remove(store, &entry.key())?;
            if standing.state == TriggerState::Active && guard.mode == Mode::Enforce {
                lifted.enforced.push(entry);
            } else {
                lifted.others.push(entry);
            }
        }
    }
    Ok(lifted)
}

impl Lifted {
    /// Makes their triggers again, and judges the enforced ones in full.
    pub fn restore(self, store: &Store) -> Result<()> {
        for entry in &self.enforced {
            make(store, entry, Scans::Named).map_err(|error| {
                let hint = if error.kind == Kind::CheckNotPassed {
                    "It was rolled back. Mend the script; or, if the violation was there before, mend or accept that."
                } else {
                    "It was rolled back. If the check must change with the schema: suspend enforcement, migrate, \
                     install the new check, and resume."
                };
                error.at("after the script").hint(hint)
            })?;
        }
        self.others.iter().try_for_each(|entry| make_if_possible(store, entry))
    }
}
