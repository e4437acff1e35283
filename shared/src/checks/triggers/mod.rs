//! `enforce` and `track`: keeping a check's triggers as its definition and its tables need them.
//!
//! Nothing records what was made. To verify the triggers is to `compile` the check again, and compare.

mod compile;
pub mod explain;
pub(super) mod indexes;
mod known;
pub mod suspension;

use std::collections::BTreeSet;

use indexes::MissingIndex;

use super::{CommonOptions, LiveInputs};
use crate::base::error::survivable;
use crate::base::{Error, Kind, Result, Subject};
use crate::engine::triggers::{Guard, GuardName, Mode};
use crate::engine::{Backend, Scope};
use crate::model::verdict::{Status, Verdict};
use crate::store::{Entry, Store};

#[derive(Clone, Copy, PartialEq)]
pub enum TriggerState {
    Active,
    Suspended,
    Broken,
}

impl TriggerState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Suspended => "suspended",
            Self::Broken => "broken",
        }
    }
}

/// How a check's triggers stand.
pub struct Standing {
    pub state: TriggerState,
    /// Why it is suspended or broken.
    pub detail: Option<String>,
    /// `None` if the check can no longer have any.
    pub guard: Option<Guard>,
}

/// What to do about an index that a check's triggers lack.
#[derive(Clone, Copy, PartialEq)]
pub enum Scans {
    Refused,
    /// The check had triggers before, and that matters more.
    Named,
}

/// By what is stored, whatever the options of the call. Call it inside a write.
fn current_guard(store: &Store, entry: &Entry) -> Result<Guard> {
    in_new_snapshot(store, || compile::compile(&LiveInputs::new(store, &CommonOptions::default()), entry))
}

pub fn in_new_snapshot<T>(store: &Store, read: impl FnOnce() -> Result<T>) -> Result<T> {
    if let Backend::Postgres(postgres) = store.db().backend() {
        postgres.renew_snapshot();
    }
    store.db().within(Scope::Snapshot, read)
}

fn suspension(store: &Store) -> Option<String> {
    store.head.as_ref()?.settings.suspended.clone()
}

/// An error that says nothing about the triggers, such as a lock in the way, is returned. Call it inside a snapshot.
pub fn standing(store: &Store, entry: &Entry) -> Result<Standing> {
    standing_under(&LiveInputs::new(store, &CommonOptions::default()), entry)
}

/// The same, for the check as it is with a call's parameters.
pub fn standing_under(inputs: &LiveInputs, entry: &Entry) -> Result<Standing> {
    let store = inputs.store;
    let db = store.db();
    let is_transient =
        |error: &Error| error.is_contention() || matches!(error.kind, Kind::Rewritten | Kind::Deferred);
    let (guard, fault) = match survivable(compile::compile(inputs, entry))? {
        Ok(guard) => {
            let fault =
                db.within(Scope::Sandbox { timeout: None, context: "" }, || db.engine().fault(db, &guard))?;
            (Some(guard), fault)
        }
        Err(error) if is_transient(&error) => return Err(error),
        Err(error) => (None, Some(error.to_string())),
    };
    Ok(match (suspension(store), fault) {
        (Some(why), _) => Standing { state: TriggerState::Suspended, detail: Some(why), guard },
        (None, Some(fault)) => Standing { state: TriggerState::Broken, detail: Some(fault), guard },
        (None, None) => Standing { state: TriggerState::Active, detail: None, guard },
    })
}

/// Turns a pass into an error unless the triggers are sound, and adds that to the message of a failure.
pub fn qualify(store: &Store, entry: &Entry, verdict: &mut Verdict) -> Result<()> {
    let (reason, message) = match survivable(standing(store, entry))? {
        Ok(Standing { state: TriggerState::Active, .. }) => return Ok(()),
        Ok(Standing { state: TriggerState::Suspended, detail, .. }) => {
            ("enforcement_suspended", format!("its enforcement is suspended: {}", detail.unwrap_or_default()))
        }
        Ok(Standing { detail, .. }) => (
            "enforcement_lost",
            format!("it is no longer enforced: {}; install it again", detail.unwrap_or_default()),
        ),
        Err(error) => (error.kind.reason(), format!("its triggers could not be verified: {error}")),
    };
    if verdict.status == Status::Pass {
        verdict.set(Status::Error, reason, &message)
    } else {
        verdict.note(&message)
    }
    Ok(())
}

/// Those of the entries whose triggers an install would have to make. Call it inside a snapshot.
pub fn broken<'e>(store: &Store, entries: &'e [Entry]) -> Result<Vec<&'e Entry>> {
    let mut broken = Vec::new();
    for entry in entries.iter().filter(|entry| entry.check.has_triggers()) {
        if standing(store, entry)?.state == TriggerState::Broken {
            broken.push(entry);
        }
    }
    Ok(broken)
}

/// Makes the triggers that these installed checks lack, and returns the indexes that those want. Call it inside a write.
pub fn repair(store: &Store, entries: &[Entry], scans: Scans) -> Result<Vec<String>> {
    let mut missing = Vec::new();
    if suspension(store).is_some() {
        // Its triggers wait, but one that could never have any must be refused now.
        for entry in entries.iter().filter(|entry| entry.check.has_triggers()) {
            current_guard(store, entry).map_err(|error| refusal(entry, error))?;
        }
    } else if entries.iter().any(|entry| entry.check.has_triggers()) {
        for entry in in_new_snapshot(store, || broken(store, entries))? {
            missing.extend(make(store, entry, scans)?);
        }
    }
    Ok(missing)
}

fn refusal(entry: &Entry, error: Error) -> Error {
    let mode = entry.check.trigger_mode().unwrap_or(Mode::Enforce);
    error.at(format_args!("check {:?} can't be {}", entry.check.id, mode.participle()))
}

/// Makes the triggers anew, and then judges an enforced check in full. Returns the indexes that they want. Call it inside a write.
pub fn make(store: &Store, entry: &Entry, scans: Scans) -> Result<Vec<String>> {
    let db = store.db();
    let attempt = || {
        let guard = current_guard(store, entry)?;
        let missing = indexes::missing(db.dialect(), &guard);
        if scans == Scans::Refused {
            indexes::refuse_scans_of_large_tables(db, &guard, &missing)?;
        }
        refuse_unguarded_reads(store, &guard)?;
        db.engine().make(db, &guard)?;
        if guard.mode == Mode::Enforce
            && let Some(key) = known::refill(db, &guard, &store.acceptances(&entry.key())?)?
        {
            return Err(Error::new(Kind::CheckNotPassed, format!("it is violated, as by the key {key}"))
                .about(Subject::Check(entry.check.id.clone()))
                .hint("Mend its violations, or accept them. To accept those of a new check, first install it without `enforce`."));
        }
        for MissingIndex { statement, .. } in &missing {
            db.warn(&format!(
                "canary check {}: {} scans a table until you run {statement}",
                guard.id,
                indexes::scanner(&guard)
            ));
        }
        Ok(missing.into_iter().map(|index| index.statement).collect())
    };
    attempt().map_err(|error| refusal(entry, error))
}

/// The engine's own word on what the query reads, in case canary's reading of it has missed something.
fn refuse_unguarded_reads(store: &Store, guard: &Guard) -> Result<()> {
    let guarded: BTreeSet<_> =
        guard.tables.iter().flat_map(|own| own.partitions.iter().chain([&own.table.relation])).collect();
    match store.db().engine().tables_in_plan(store.db(), guard)?.iter().find(|table| !guarded.contains(table))
    {
        Some(table) => Err(Error::new(
            Kind::Unsupported,
            format!("the engine reads {} for it, which its SQL doesn't name", table.name),
        )),
        None => Ok(()),
    }
}

/// Call it inside a write.
pub fn remove(store: &Store, key: &str) -> Result<()> {
    store.db().engine().remove(store.db(), &GuardName::of(store.db(), key))
}

/// Lets the triggers of an enforced check know of its acceptances as they now are. Call it inside a write.
pub fn heed_acceptances(store: &Store, entry: &Entry) -> Result<()> {
    if entry.is_under(Mode::Enforce)
        && let Standing { state: TriggerState::Active, guard: Some(guard), .. } =
            in_new_snapshot(store, || standing(store, entry))?
    {
        known::refill(store.db(), &guard, &store.acceptances(&entry.key())?)?;
    }
    Ok(())
}

/// The accepted keys that no write has mended, packed; `None` if the check has no triggers to say so.
pub fn still_accepted(store: &Store, entry: &Entry) -> Result<Option<BTreeSet<Vec<u8>>>> {
    if entry.is_under(Mode::Enforce)
        && let Standing { state: TriggerState::Active, guard: Some(guard), .. } = standing(store, entry)?
    {
        return known::still_known(store.db(), &guard).map(Some);
    }
    Ok(None)
}
