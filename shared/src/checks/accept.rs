//! `canary_accept` and its kin: making a check's present violations known ones.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::batch::Findings;
use super::{select, triggers};
use crate::base::key_encoding::unpack;
use crate::base::limits::MEMORY;
use crate::base::time::{Instant, TimeSpan};
use crate::base::value::cut;
use crate::base::{Error, Kind, Result, Value};
use crate::model::acceptance::{Acceptance, BaselineKey, CountedKeys, key_from_json, key_to_json, pack_key};
use crate::store::{Entry, LOCK_TIMEOUT, Store};

/// The options that only `canary_accept` has.
#[derive(Default)]
pub struct Terms {
    /// All of the present ones, if this is `None`.
    pub keys: Option<Vec<Json>>,
    /// A time, or a duration from the call's clock.
    pub until: Option<Json>,
    /// If not, the keys are returned, for a baseline.
    pub is_stored: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AcceptStatus {
    Accepted,
    Unaccepted,
    /// Nothing was stored, as the caller asked.
    Listed,
    Unchanged,
}

/// The result of `canary_accept` and `canary_unaccept`.
#[derive(Serialize, Deserialize)]
pub struct AcceptOutcome {
    pub status: AcceptStatus,
    pub id: String,
    /// How many keys the call accepted, or took back.
    pub keys: usize,
    /// How many violations those have.
    pub violations: u64,
    pub until: Option<Instant>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Vec<BaselineKey>>,
}

impl AcceptOutcome {
    fn new(status: AcceptStatus, entry: &Entry, acceptances: &[Acceptance]) -> Self {
        let counts = || acceptances.iter().flat_map(|own| own.keys.iter()).map(|(_, count)| count);
        let id = entry.check.id.clone();
        Self { status, id, keys: counts().count(), violations: counts().sum(), until: None, baseline: None }
    }
}

/// `findings` has every violation of the entry, accepted or not.
pub fn accept(
    store: &mut Store,
    entry: &Entry,
    findings: &Findings,
    why: &str,
    terms: &Terms,
) -> Result<AcceptOutcome> {
    if why.trim().is_empty() {
        return Err(
            Error::input("the argument `why` is empty").hint("Say why, for whoever finds them accepted.")
        );
    }
    if entry.is_observer && findings.iter().next().is_some() {
        return Err(Error::input(
            "an observer's finding can't be accepted, since its pack would pass unseen",
        )
        .hint("To hold back its alerts, use canary_mute."));
    }
    let now = findings.checked_at;
    let until = terms.until.as_ref().map(|until| end_of(until, now)).transpose()?;
    let mut keys = counted(findings)?;
    if let Some(named) = &terms.keys {
        let named = find_named(&keys, named)?;
        keys.retain(&mut |key| named.contains(key));
    }
    let new = [Acceptance { why: cut(why), accepted_at: now, until, keys }];
    let mut outcome = AcceptOutcome { until, ..AcceptOutcome::new(AcceptStatus::Listed, entry, &new) };
    if !terms.is_stored {
        let listed = |(key, count)| BaselineKey { key: key_to_json(key), count, until };
        outcome.baseline = Some(new[0].keys.iter().map(listed).collect());
        return Ok(outcome);
    }

    let key = entry.key();
    let is_done = |store: &Store| Ok(new[0].keys.is_empty() && store.acceptances(&key)?.is_empty());
    let has_changed = store.change(is_done, |store| {
        let mut all = Vec::new();
        if terms.keys.is_some() {
            let replaced: BTreeSet<_> = new[0].keys.iter().map(|(key, _)| key).collect();
            all = store.acceptances(&key)?;
            all.iter_mut().for_each(|older| older.keys.retain(&mut |key| !replaced.contains(key)));
        }
        all.extend_from_slice(&new);
        store.put_acceptances(&key, &all)?;
        triggers::heed_acceptances(store, entry)?;
        // A cycle that is under way would otherwise write the older ones back.
        store.revise()
    })?;
    outcome.status = if has_changed { AcceptStatus::Accepted } else { AcceptStatus::Unchanged };
    Ok(outcome)
}

pub fn unaccept(store: &mut Store, id: &str) -> Result<AcceptOutcome> {
    let entry = store.read_with_retry(LOCK_TIMEOUT, |store| select(store, Some(&[id.into()])))?.remove(0);
    let key = entry.key();
    let mut outcome = AcceptOutcome::new(AcceptStatus::Unchanged, &entry, &[]);
    let is_done = |store: &Store| Ok(store.acceptances(&key)?.is_empty());
    store.change(is_done, |store| {
        outcome = AcceptOutcome::new(AcceptStatus::Unaccepted, &entry, &store.acceptances(&key)?);
        store.put_acceptances(&key, &[])?;
        triggers::heed_acceptances(store, &entry)?;
        store.outdate_record(&key)?;
        store.revise()
    })?;
    Ok(outcome)
}

/// The rows of `canary_accepted`.
pub fn list(store: &Store, add: &mut dyn FnMut(Vec<Value>) -> Result<()>) -> Result<()> {
    for check in store.checks_with_acceptances()? {
        let entry = store.entry(&check)?.or_else(|| Entry::bundled_with_id(&check));
        let id = entry.as_ref().map_or(&check, |entry| &entry.check.id);
        let unmended = match &entry {
            Some(entry) => triggers::still_accepted(store, entry)?,
            None => None,
        };
        for Acceptance { why, accepted_at, until, keys } in store.acceptances(&check)? {
            for (key, _) in keys.iter() {
                let is_mended = unmended.as_ref().is_some_and(|unmended| !unmended.contains(key));
                if is_mended {
                    continue;
                }
                let key = Value::json(&key_to_json(key));
                add(vec![id.as_str().into(), key, why.as_str().into(), accepted_at.into(), until.into()])?;
            }
        }
    }
    Ok(())
}

fn end_of(until: &Json, now: Instant) -> Result<Instant> {
    let text = until.as_str().map_or_else(|| until.to_string(), String::from);
    let end = Instant::parse(&text).or_else(|| Some(now + TimeSpan::parse(&text).ok()?));
    end.ok_or_else(|| {
        Error::input("options: `until` must be a time such as 2026-01-31, or a duration such as 30d")
    })
}

fn counted(findings: &Findings) -> Result<CountedKeys> {
    let mut keys = CountedKeys::default();
    let mut current = Vec::new();
    let mut count = 0;
    for violation in findings.iter() {
        let mut key = Vec::new();
        pack_key(&violation?.key, &mut key);
        if key != current && count > 0 {
            keys.push(&current, std::mem::take(&mut count));
            MEMORY.check(keys.0.len(), "the size of the keys to accept")?;
        }
        current = key;
        count += 1;
    }
    if count > 0 {
        keys.push(&current, count);
    }
    Ok(keys)
}

/// The present keys that are meant. A value may be written as text, as on a command line, unless that fits two keys.
fn find_named(present: &CountedKeys, named: &[Json]) -> Result<BTreeSet<Vec<u8>>> {
    if named.is_empty() {
        return Err(Error::input("options: `keys` is empty"));
    }
    let as_text =
        |values: &[Value]| Vec::from_iter(values.iter().map(|value| value.text().map(String::from)));
    let mut by_text: BTreeMap<_, Vec<&[u8]>> = BTreeMap::new();
    for (key, _) in present.iter() {
        by_text.entry(as_text(&Vec::from_iter(unpack(key)))).or_default().push(key);
    }
    let mut found = BTreeSet::new();
    for written in named {
        let values = key_from_json(written)?;
        let mut exact = Vec::new();
        pack_key(&values, &mut exact);
        match by_text.get(&as_text(&values)).map_or(&[][..], Vec::as_slice) {
            [only] => found.insert(only.to_vec()),
            several if several.contains(&&exact[..]) => found.insert(exact),
            _ => {
                let message = format!("no present violation has the key {}", cut(&written.to_string()));
                return Err(Error::new(Kind::NotFound, message).hint("canary_findings lists their keys."));
            }
        };
    }
    Ok(found)
}
