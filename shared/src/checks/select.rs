//! Which checks a call is about: installed ones, bundled ones, or those of a pack that it only tries.

use std::collections::{BTreeMap, BTreeSet};

use super::declared_facts::DeclaredFacts;
use super::validate::valid_pack;
use crate::base::value::cut;
use crate::base::{Dialect, Error, Kind, Result, Subject};
use crate::model::pack::{Fact, fold};
use crate::store::{Entry, Store};

/// A pack that takes the place of all installed checks, for one call.
pub struct TriedPack {
    /// In bytewise order of id.
    entries: Vec<Entry>,
    /// By a check's key, its position in `entries`.
    positions: BTreeMap<String, usize>,
}

impl TriedPack {
    pub fn read(text: &str, dialect: Dialect) -> Result<Self> {
        let pack = valid_pack(text, dialect)?;
        let mut entries: Vec<_> = Entry::of_pack(&pack).collect();
        entries.sort_by(|a, b| a.check.id.cmp(&b.check.id));
        let mut positions = BTreeMap::new();
        for (position, entry) in entries.iter().enumerate() {
            positions.insert(entry.key(), position);
        }
        Ok(Self { entries, positions })
    }

    fn entry(&self, id: &str) -> Option<&Entry> {
        self.positions.get(&fold(id)).map(|&position| &self.entries[position])
    }
}

/// Where a call looks for checks. The bundled ones come after these.
#[derive(Clone, Copy)]
pub struct CheckSource<'a> {
    store: &'a Store<'a>,
    tried: Option<&'a TriedPack>,
}

/// The installed or bundled checks that are named, or every installed one. Never none.
pub fn select(store: &Store, only: Option<&[String]>) -> Result<Vec<Entry>> {
    CheckSource::new(store, None).select(only)
}

/// The distinct declarations of a fact by installed checks, or else by bundled ones. Never none.
pub fn declarations(store: &Store, name: &str) -> Result<Vec<Fact>> {
    Ok(CheckSource::new(store, None).declarations(&[name])?.remove(0))
}

impl<'a> CheckSource<'a> {
    pub fn new(store: &'a Store<'a>, tried: Option<&'a TriedPack>) -> Self {
        Self { store, tried }
    }

    /// Every check but the bundled ones, in bytewise order of id.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        match self.tried {
            Some(pack) => Ok(pack.entries.clone()),
            None => self.store.entries(),
        }
    }

    /// Those named, or else all of [`Self::entries`]. Never none.
    pub fn select(&self, only: Option<&[String]>) -> Result<Vec<Entry>> {
        let Some(ids) = only else {
            let entries = self.entries()?;
            return if entries.is_empty() { Err(self.nothing_installed()) } else { Ok(entries) };
        };
        if ids.is_empty() {
            return Err(Error::input("there are no checks to judge: `only` is empty"));
        }
        let mut entries = if self.tried.is_none() { self.store.entries_named(ids)? } else { Vec::new() };
        let installed: BTreeSet<_> = entries.iter().map(Entry::key).collect();
        for id in ids.iter().filter(|id| !installed.contains(&fold(id))) {
            entries.push(self.find_uninstalled(id)?);
        }
        entries.sort_by(|a, b| a.check.id.cmp(&b.check.id));
        entries.dedup_by(|a, b| a.check.id == b.check.id);
        Ok(entries)
    }

    pub fn find(&self, id: &str) -> Result<Entry> {
        let installed = if self.tried.is_none() { self.store.entry(id)? } else { None };
        installed.map_or_else(|| self.find_uninstalled(id), Ok)
    }

    fn find_uninstalled(&self, id: &str) -> Result<Entry> {
        let tried = self.tried.and_then(|pack| pack.entry(id)).cloned();
        if let Some(entry) = tried.or_else(|| Entry::bundled_with_id(id)) {
            return Ok(entry);
        }
        let known: Vec<_> = self.entries()?.into_iter().chain(Entry::bundled()).collect();
        Err(Error::new(Kind::NotFound, format!("there is no check {:?}", cut(id)))
            .about(Subject::Check(cut(id)))
            .suggest(id, known.iter().map(|entry| entry.check.id.as_str())))
    }

    /// Whether the entry is of the pack that is only tried, so that nothing stored is about it.
    pub fn is_tried(&self, entry: &Entry) -> bool {
        self.tried.is_some_and(|pack| pack.entry(&entry.check.id).is_some())
    }

    /// The observers of the pack that `entry` came from.
    pub(super) fn observers_of(&self, entry: &Entry) -> Result<Vec<Entry>> {
        let Some(pack) = &entry.pack else { return Ok(Vec::new()) };
        if entry.is_installed {
            return self.store.observers_of(pack);
        }
        if let Some(tried) = self.tried.filter(|tried| tried.entry(&entry.check.id).is_some()) {
            return Ok(tried.entries.iter().filter(|other| other.is_observer).cloned().collect());
        }
        Ok(Entry::bundled().filter(|other| other.is_observer && other.pack == entry.pack).collect())
    }

    /// For each of these facts in order, its distinct declarations, or else those of the bundled checks.
    /// Never none.
    pub(super) fn declarations(&self, names: &[&str]) -> Result<Vec<Vec<Fact>>> {
        let own = self.entries()?;
        let own = DeclaredFacts::by(&own);
        let needs_bundled = names.iter().any(|name| own.get(name).is_empty());
        let bundled: Vec<_> = if needs_bundled { Entry::bundled().collect() } else { Vec::new() };
        let bundled = DeclaredFacts::by(&bundled);
        let mut declarations = Vec::new();
        for &name in names {
            let found = if own.get(name).is_empty() { bundled.get(name) } else { own.get(name) };
            if found.is_empty() {
                let message = format!("no installed or bundled pack declares the fact {:?}", cut(name));
                let undeclared = Error::new(Kind::UndeclaredFact, message).about(Subject::Fact(cut(name)));
                return Err(undeclared.suggest(name, own.names().chain(bundled.names())));
            }
            declarations.push(found.iter().map(|&fact| fact.clone()).collect());
        }
        Ok(declarations)
    }

    fn nothing_installed(&self) -> Error {
        let database = &self.store.connection.location.database;
        Error::new(Kind::NoChecks, format!("there are no checks to judge: none is installed in {database}"))
            .about(Subject::Database(database.clone()))
            .hint("Add some with canary_install or canary_define, or name bundled ones in the option `only`.")
    }
}
