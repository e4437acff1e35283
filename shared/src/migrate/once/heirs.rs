//! A statement that has run, and has since been given a name or has lost one. It inherits the record
//! that it had, and doesn't run again. Each record is inherited once, so that a second name does run it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::identity::{self, Remarks};
use super::{Ledger, UNNAMED};
use crate::migrate::script::{Explicit, Script};
use crate::store::RecordedStatements;

/// For each such step, the name of the record that it inherits.
pub fn find(ledger: &Ledger, script: &Script, recorded: &RecordedStatements) -> BTreeMap<usize, String> {
    let mut heirs = BTreeMap::new();
    let inherited: BTreeSet<_> =
        recorded.values().filter_map(|record| Remarks::read(&record.kin).was).collect();
    let is_free = |name: &str| {
        !inherited.contains(name) && recorded.get(name).is_some_and(|record| !record.is_superseded)
    };

    let has_unnamed = recorded.keys().any(|name| name.starts_with(UNNAMED));
    let mut names_in_use = BTreeSet::new();
    for (step, own) in script.steps.iter().enumerate() {
        let Some(Explicit::Once(name)) = &own.explicit else { continue };
        names_in_use.insert(name);
        if has_unnamed
            && !recorded.contains_key(name)
            && let Some(former) = ledger.identities(script).name_by_text(script, step)
            && is_free(&former)
        {
            heirs.insert(step, former);
        }
    }

    let mut by_sha256 = HashMap::new();
    for (name, record) in recorded.iter().filter(|(name, _)| !name.starts_with(UNNAMED)) {
        // One that is an heir itself has left its unnamed record behind, which counts again.
        if !names_in_use.contains(name) && is_free(name) && Remarks::read(&record.kin).was.is_none() {
            by_sha256.entry(record.sha256.as_str()).or_insert_with(Vec::new).push(name);
        }
    }
    if by_sha256.is_empty() {
        return heirs;
    }
    for step in (0..script.steps.len()).filter(|step| script.steps[*step].explicit.is_none()) {
        if ledger.name(script, step).is_some_and(|name| !recorded.contains_key(&name))
            && let Some(former) =
                by_sha256.get_mut(identity::sha256(script, step).as_str()).and_then(Vec::pop)
        {
            heirs.insert(step, former.clone());
        }
    }
    heirs
}
