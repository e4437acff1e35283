//! The facts that some checks could list, by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::model::pack::{Fact, PackScope};
use crate::store::Entry;

/// The checks of one pack share its declarations, which are here once.
pub struct DeclaredFacts<'a>(BTreeMap<&'a str, Vec<&'a Fact>>);

impl<'a> DeclaredFacts<'a> {
    pub fn by(entries: &'a [Entry]) -> Self {
        let mut declared: BTreeMap<&str, Vec<&Fact>> = BTreeMap::new();
        // By pack, the facts that each of its checks so far has hidden behind one of its own.
        let mut hidden: BTreeMap<*const PackScope, Vec<&str>> = BTreeMap::new();
        for entry in entries {
            let scope = entry.scope();
            let own = entry.check.own_facts();
            for (name, fact) in own.iter() {
                declared.entry(name).or_default().push(fact);
            }
            let names = hidden
                .entry(Arc::as_ptr(scope))
                .or_insert_with(|| scope.facts.keys().map(String::as_str).collect());
            for name in names.extract_if(.., |name| !own.contains_key(*name)) {
                declared.entry(name).or_default().extend(scope.facts.get(name));
            }
        }
        Self(declared)
    }

    pub fn get(&self, name: &str) -> &[&'a Fact] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.0.keys().copied()
    }
}
