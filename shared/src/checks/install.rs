//! Changing the installed checks. Each call looks first, and writes only if something would change.

use serde_json::{Value as Json, json};

use crate::base::value::cut;
use crate::base::{Error, Kind, Result};
use crate::engine::search_path::SearchPath;
use crate::model::pack::{Check, Pack};
use crate::store::{Entry, Store, Stored};

pub fn install(store: &mut Store, pack: Pack) -> Result<Json> {
    let pack = pack.fitted(store.db.dialect())?;
    let path = SearchPath::current(store.db)?;
    let definition = crate::base::json::write(&pack.shared());
    let mut checks: Vec<_> =
        pack.checks.iter().map(|check| Stored::new(path.as_ref(), Some(&pack.name), check)).collect();
    checks.sort_by(|a, b| a.key.cmp(&b.key));
    let header = Some((pack.name.clone(), definition.as_str().into()));
    let is_done =
        |store: &Store| Ok(store.pack(&pack.name)? == header && store.members(&pack.name)? == checks);
    let changed = change(store, is_done, |store| {
        store.put_pack(&pack.name, &definition)?;
        for old in store.members(&pack.name)? {
            if checks.binary_search_by(|new| new.key.cmp(&old.key)).is_err() {
                store.delete_check(&old.key)?;
            }
        }
        checks.iter().try_for_each(|check| store.put_check(check))
    })?;
    Ok(
        json!({ "status": if changed { "installed" } else { "unchanged" }, "pack": pack.name, "checks": checks.len() }),
    )
}

/// A check that replaces a pack's stays in that pack, with its facts and views.
pub fn define(store: &mut Store, check: &Check) -> Result<Json> {
    let path = SearchPath::current(store.db)?;
    let stored = |store: &Store| {
        let (pack, shared) = store.entry(&check.id)?.map(|old| (old.pack, old.shared)).unwrap_or_default();
        check.validate(&shared, store.db.dialect())?;
        Ok(Stored::new(path.as_ref(), pack.as_deref(), check))
    };
    let is_done = |store: &Store| Ok(Some(stored(store)?) == store.stored_check(&check.id)?);
    let changed = change(store, is_done, |store| store.put_check(&stored(store)?))?;
    Ok(json!({ "status": if changed { "defined" } else { "unchanged" }, "id": check.id }))
}

pub fn drop_check(store: &mut Store, id: &str) -> Result<Json> {
    let mut dropped = String::new();
    change(
        store,
        |store| installed(store, id).map(|_| false),
        |store| {
            let entry = installed(store, id)?;
            dropped.clone_from(&entry.check.id);
            store.delete_check(&entry.key())
        },
    )?;
    Ok(json!({ "status": "dropped", "id": dropped }))
}

pub fn uninstall(store: &mut Store, name: &str) -> Result<Json> {
    let is_done = |store: &Store| {
        if store.pack(name)?.is_some() {
            return Ok(false);
        }
        let unknown = Error::new(Kind::NotFound, format!("no pack {:?} is installed", cut(name)));
        Err(unknown.suggest(name, store.pack_names()?.iter().map(String::as_str)))
    };
    let mut checks = Vec::new();
    change(store, is_done, |store| {
        checks = store.members(name)?;
        checks.iter().try_for_each(|check| store.delete_check(&check.key))?;
        store.delete_pack(name)
    })?;
    Ok(json!({ "status": "uninstalled", "pack": name, "checks": checks.len() }))
}

fn installed(store: &Store, id: &str) -> Result<Entry> {
    if let Some(entry) = store.entry(id)? {
        return Ok(entry);
    }
    let unknown = Error::new(Kind::NotFound, format!("no check {:?} is installed", cut(id)));
    Err(unknown.suggest(id, store.entries()?.iter().map(|entry| entry.check.id.as_str())))
}

fn change(
    store: &mut Store,
    is_done: impl Fn(&Store) -> Result<bool>,
    mut apply: impl FnMut(&Store) -> Result<()>,
) -> Result<bool> {
    store.change(|store| is_done(store), |store| apply(store).and_then(|()| store.revise()))
}
