//! Changing the installed checks. Each call looks first, and writes only if something would change.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::triggers::{self, Scans};
use super::validate::{Validator, make_check, valid_pack};
use crate::base::value::cut;
use crate::base::{Error, Kind, Result, Subject};
use crate::engine::Scope;
use crate::engine::search_path::SearchPath;
use crate::model::pack::{CheckDefinition, PackScope};
use crate::store::{Entry, Store, StoredCheck, StoredPack};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Installed,
    Defined,
    Dropped,
    Uninstalled,
    Unchanged,
}

impl Change {
    pub fn name(self) -> &'static str {
        match self {
            Self::Installed => "installed",
            Self::Defined => "defined",
            Self::Dropped => "dropped",
            Self::Uninstalled => "uninstalled",
            Self::Unchanged => "unchanged",
        }
    }
}

/// The result of `canary_install` and `canary_uninstall`.
#[derive(Serialize, Deserialize)]
pub struct PackChange {
    pub status: Change,
    pub pack: String,
    /// How many the pack has.
    pub checks: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved: Option<Moved>,
    /// Those that the triggers which it has made would use, as statements.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing_indexes: Vec<String>,
}

/// The result of `canary_define` and `canary_drop`.
#[derive(Serialize)]
pub struct CheckChange {
    pub status: Change,
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved: Option<Moved>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missing_indexes: Vec<String>,
}

/// On Postgres: the schemas that the replaced checks searched, and those that the new ones search.
#[derive(Serialize, Deserialize)]
pub struct Moved {
    pub from: Vec<String>,
    pub to: Vec<String>,
}

impl Moved {
    fn between(replaced: &[StoredCheck], now: Option<&SearchPath>) -> Option<Self> {
        let to = now?.schemas();
        let from = replaced.iter().filter_map(StoredCheck::search_path).find(|old| old.schemas() != to)?;
        Some(Self { from: from.schemas().into(), to: to.into() })
    }
}

impl fmt::Display for Moved {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "moved from the schemas ({}) to ({})", self.from.join(", "), self.to.join(", "))
    }
}

pub fn install(store: &mut Store, text: &str) -> Result<PackChange> {
    let pack = valid_pack(text, store.db().dialect())?;
    let search_path = SearchPath::current(store.db())?;
    let stored_pack = StoredPack::new(&pack);
    let mut checks: Vec<_> = pack
        .checks
        .iter()
        .map(|check| StoredCheck::new(search_path.as_ref(), Some(&pack.name), check))
        .collect();
    checks.sort_by(|a, b| a.key.cmp(&b.key));

    let is_stored = |store: &Store| {
        Ok(store.stored_pack(&pack.name)?.as_ref() == Some(&stored_pack)
            && store.members(&pack.name)? == checks)
    };
    let has_any_triggers = pack.checks.iter().any(|check| check.has_triggers());
    let with_triggers =
        |store: &Store| if has_any_triggers { store.entries_of(&pack.name) } else { Ok(Vec::new()) };
    let mut moved = None;
    let mut missing_indexes = Vec::new();
    let has_changed = store.change(
        |store| Ok(is_stored(store)? && are_sound(store, &with_triggers(store)?)?),
        |store| {
            if store.stored_pack(&pack.name)?.is_some_and(|old| old != stored_pack) {
                store.wake_checks_of(&pack.name)?;
            }
            store.put_pack(&stored_pack)?;
            let replaced = store.members(&pack.name)?;
            moved = Moved::between(&replaced, search_path.as_ref());
            for old in replaced {
                let new =
                    checks.binary_search_by(|new| new.key.cmp(&old.key)).ok().map(|place| &checks[place]);
                retire(store, &old, new)?;
            }
            for check in &checks {
                store.put_check(check)?;
            }
            missing_indexes = triggers::repair(store, &with_triggers(store)?, Scans::Refused)?;
            store.revise()
        },
    )?;
    let status = if has_changed { Change::Installed } else { Change::Unchanged };
    if let Some(moved) = &moved {
        store.db().warn(&format!("canary pack {}: {moved}", pack.name));
    }
    Ok(PackChange { checks: checks.len(), pack: pack.name, status, moved, missing_indexes })
}

/// A check that replaces a pack's stays in that pack, with its facts and views.
pub fn define(store: &mut Store, definition: CheckDefinition) -> Result<CheckChange> {
    let dialect = store.db().dialect();
    let check = make_check(definition, dialect)?;
    let search_path = SearchPath::current(store.db())?;
    let no_pack = PackScope::default();
    let to_store = |store: &Store| {
        let replaced = store.entry(&check.id)?;
        let scope = replaced.as_ref().map_or(&no_pack, |entry| entry.scope());
        Validator { scope, dialect }.check(&check)?;
        let pack = replaced.as_ref().and_then(|entry| entry.pack.as_deref());
        Ok(StoredCheck::new(search_path.as_ref(), pack, &check))
    };

    let with_triggers = |store: &Store| {
        Ok(if check.has_triggers() { Vec::from_iter(store.entry(&check.id)?) } else { Vec::new() })
    };
    let is_done = |store: &Store| {
        Ok(Some(to_store(store)?) == store.stored_check(&check.id)?
            && are_sound(store, &with_triggers(store)?)?)
    };
    let mut moved = None;
    let mut missing_indexes = Vec::new();
    let has_changed = store.change(is_done, |store| {
        let (old, new) = (store.stored_check(&check.id)?, to_store(store)?);
        moved = Moved::between(old.as_slice(), search_path.as_ref());
        if let Some(old) = old {
            retire(store, &old, Some(&new))?;
        }
        store.put_check(&new)?;
        missing_indexes = triggers::repair(store, &with_triggers(store)?, Scans::Refused)?;
        store.revise()
    })?;
    let status = if has_changed { Change::Defined } else { Change::Unchanged };
    if let Some(moved) = &moved {
        store.db().warn(&format!("canary check {}: {moved}", check.id));
    }
    Ok(CheckChange { id: check.id, status, moved, missing_indexes })
}

pub fn drop_check(store: &mut Store, id: &str) -> Result<CheckChange> {
    let mut dropped = String::new();
    let is_done = |store: &Store| installed_check(store, id).map(|_| false);
    store.change(is_done, |store| {
        let entry = installed_check(store, id)?;
        dropped.clone_from(&entry.check.id);
        if let Some(old) = store.stored_check(id)? {
            retire(store, &old, None)?;
        }
        store.revise()
    })?;
    Ok(CheckChange { id: dropped, status: Change::Dropped, moved: None, missing_indexes: Vec::new() })
}

pub fn uninstall(store: &mut Store, name: &str) -> Result<PackChange> {
    let mut count = 0;
    let is_done = |store: &Store| refuse_unknown_pack(store, name).map(|()| false);
    store.change(is_done, |store| {
        let members = store.members(name)?;
        count = members.len();
        for check in members {
            retire(store, &check, None)?;
        }
        store.delete_pack(name)?;
        store.revise()
    })?;
    Ok(PackChange {
        checks: count,
        pack: name.into(),
        status: Change::Uninstalled,
        moved: None,
        missing_indexes: Vec::new(),
    })
}

fn are_sound(store: &Store, entries: &[Entry]) -> Result<bool> {
    Ok(entries.is_empty()
        || store.db().within(Scope::Snapshot, || triggers::broken(store, entries))?.is_empty())
}

/// Removes what `new` won't need of a check that it replaces, or else all of it.
fn retire(store: &Store, old: &StoredCheck, new: Option<&StoredCheck>) -> Result<()> {
    if old.may_have_triggers() && !new.is_some_and(StoredCheck::may_have_triggers) {
        triggers::remove(store, &old.key)?;
    }
    if new.is_none() { store.delete_check(&old.key) } else { Ok(()) }
}

fn installed_check(store: &Store, id: &str) -> Result<Entry> {
    if let Some(entry) = store.entry(id)? {
        return Ok(entry);
    }
    Err(Error::new(Kind::NotFound, format!("no check {:?} is installed", cut(id)))
        .about(Subject::Check(cut(id)))
        .suggest(id, store.entries()?.iter().map(|entry| entry.check.id.as_str())))
}

fn refuse_unknown_pack(store: &Store, name: &str) -> Result<()> {
    if store.stored_pack(name)?.is_some() {
        return Ok(());
    }
    Err(Error::new(Kind::NotFound, format!("no pack {:?} is installed", cut(name)))
        .about(Subject::Pack(cut(name)))
        .suggest(name, store.pack_names()?.iter().map(String::as_str)))
}
