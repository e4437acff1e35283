//! Which checks a call is about: installed ones, bundled ones, or those of a pack that it only tries.

use super::validate::validate_pack;
use crate::base::value::cut;
use crate::base::{Dialect, Error, Kind, Result, Subject};
use crate::model::pack::{Fact, fold, read_pack};
use crate::store::{Entry, Store};

/// A pack that takes the place of all installed checks, for one call.
pub struct TriedPack {
    /// In bytewise order of id.
    entries: Vec<Entry>,
}

impl TriedPack {
    pub fn read(text: &str, dialect: Dialect) -> Result<Self> {
        let pack = validate_pack(read_pack(text)?, dialect)?;
        let mut entries: Vec<_> = Entry::of_pack(&pack).collect();
        entries.sort_by(|a, b| a.check.id.cmp(&b.check.id));
        Ok(Self { entries })
    }

    fn entry(&self, id: &str) -> Option<&Entry> {
        let key = fold(id);
        self.entries.iter().find(|entry| entry.key() == key)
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
    CheckSource::new(store, None).declarations(name)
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
        let mut entries: Vec<_> = ids.iter().map(|id| self.find(id)).collect::<Result<_>>()?;
        entries.sort_by(|a, b| a.check.id.cmp(&b.check.id));
        entries.dedup_by(|a, b| a.check.id == b.check.id);
        Ok(entries)
    }

    pub fn find(&self, id: &str) -> Result<Entry> {
        let own = match self.tried {
            Some(pack) => pack.entry(id).cloned(),
            None => self.store.entry(id)?,
        };
        if let Some(entry) = own.or_else(|| Entry::bundled_with_id(id)) {
            return Ok(entry);
        }
        let known: Vec<_> = self.entries()?.into_iter().chain(Entry::bundled()).collect();
        Err(Error::new(Kind::NotFound, format!("there is no check {:?}", cut(id)))
            .about(Subject::Check(cut(id)))
            .suggest(id, known.iter().map(|entry| entry.check.id.as_str())))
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

    /// The distinct declarations of a fact, or else those of the bundled checks. Never none.
    pub(super) fn declarations(&self, name: &str) -> Result<Vec<Fact>> {
        let mut searched = Vec::new();
        for entries in [self.entries()?, Entry::bundled().collect()] {
            let mut found: Vec<_> =
                entries.iter().filter_map(|entry| entry.check.fact(entry.scope(), name)).collect();
            // The checks of one pack share one declaration.
            found.sort_by_key(|fact| std::ptr::from_ref(*fact));
            found.dedup_by_key(|fact| std::ptr::from_ref(*fact));
            if !found.is_empty() {
                return Ok(found.into_iter().cloned().collect());
            }
            searched.extend(entries);
        }
        let known = searched.iter().flat_map(|entry| entry.check.declared_facts(entry.scope()));
        let message = format!("no installed or bundled pack declares the fact {:?}", cut(name));
        Err(Error::new(Kind::UndeclaredFact, message).about(Subject::Fact(cut(name))).suggest(name, known))
    }

    fn nothing_installed(&self) -> Error {
        let database = &self.store.connection.location.database;
        Error::new(Kind::NoChecks, format!("there are no checks to judge: none is installed in {database}"))
            .about(Subject::Database(database.clone()))
            .hint("Add some with canary_install or canary_define, or name bundled ones in the option `only`.")
    }
}
