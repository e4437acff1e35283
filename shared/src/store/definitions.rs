//! Installed checks and packs, as rows.

use std::sync::Arc;

use super::{Store, flag, int, stored_json, text};
use crate::base::cache::{Cache, Cached};
use crate::base::{Error, Kind, Result, Value, json};
use crate::engine::search_path::SearchPath;
use crate::model::pack::{self, Check, Pack, PackScope, fold};

/// A check with all that is needed to judge it.
#[derive(Clone)]
pub struct Entry {
    pub check: Arc<Check>,
    pub pack: Option<String>,
    // SHIM: others use `scope()`.
    pub shared: Arc<PackScope>,
    /// The Postgres `search_path` it was installed with.
    pub search_path: Option<SearchPath>,
    /// Why the stored definition can't be read. That spoils only this check.
    pub damage: Option<Error>,
    /// Known even if the definition is damaged, so that its pack stays guarded.
    pub observer: bool,
    pub installed: bool,
}

/// A check as it is stored: equal rows mean that there is nothing to write.
#[derive(Clone, PartialEq)]
pub struct Stored {
    pub key: String,
    id: String,
    pack: Option<String>,
    definition: String,
    search_path: Option<String>,
    observer: bool,
}

impl Stored {
    pub fn new(search_path: Option<&SearchPath>, pack: Option<&str>, check: &Check) -> Self {
        Self {
            key: fold(&check.id),
            id: check.id.clone(),
            pack: pack.map(fold),
            definition: json::write(check),
            search_path: search_path.map(json::write),
            observer: check.observer.is_some(),
        }
    }
}

impl Entry {
    pub fn standalone(check: Arc<Check>) -> Self {
        Self {
            check,
            pack: None,
            shared: Arc::default(),
            search_path: None,
            damage: None,
            observer: false,
            installed: false,
        }
    }

    /// Every check of every bundled pack.
    pub fn bundled() -> impl Iterator<Item = Self> {
        pack::bundled_packs().flat_map(|bundled| Self::of_pack(&bundled.pack, bundled.shared.clone()))
    }

    fn of_pack(pack: &Pack, shared: Arc<PackScope>) -> impl Iterator<Item = Self> {
        pack.checks.iter().map(move |check| Self {
            pack: Some(pack.name.clone()),
            shared: shared.clone(),
            observer: check.observer.is_some(),
            ..Self::standalone(check.clone())
        })
    }

    pub fn scope(&self) -> &Arc<PackScope> {
        &self.shared
    }

    pub fn key(&self) -> String {
        fold(&self.check.id)
    }
}

fn optional(value: &Value) -> Option<String> {
    value.as_str().map(String::from)
}

impl Cached for Arc<Check> {
    const CAPACITY: usize = 8 << 20;
}

impl Cached for Arc<PackScope> {
    const CAPACITY: usize = 2 << 20;
}

fn parse<T: serde::de::DeserializeOwned>(cache: &Cache<Arc<T>>, stored: &Value) -> Result<Arc<T>>
where
    Arc<T>: Cached,
{
    cache
        .get_or_make(stored.as_str().unwrap_or_default(), || stored_json(stored))
        .map(|parsed| Arc::clone(&parsed))
}

impl Store<'_> {
    /// Makes a pack's checks look like the only installed ones, for this call.
    pub fn try_out(&mut self, pack: Option<&str>) -> Result<()> {
        if let Some(pack) = pack.map(pack::read_pack).transpose()? {
            let pack = pack.fitted(self.db.dialect())?;
            let mut entries: Vec<_> = Entry::of_pack(&pack, Arc::new(pack.shared())).collect();
            entries.sort_by(|a, b| a.check.id.cmp(&b.check.id));
            self.trial = Some(entries);
        }
        Ok(())
    }

    fn tried(&self, id: &str) -> Option<&Entry> {
        let key = fold(id);
        self.trial.iter().flatten().find(|entry| entry.key() == key)
    }

    /// Every installed check, in bytewise order of id.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        self.trial.clone().map_or_else(|| self.entries_where("", &[]), Ok)
    }

    pub fn entry(&self, id: &str) -> Result<Option<Entry>> {
        if self.trial.is_some() {
            return Ok(self.tried(id).cloned());
        }
        Ok(self.entries_where("WHERE key = $1", &[fold(id).into()])?.pop())
    }

    /// The observers of the pack that `entry` came from.
    pub fn observers(&self, entry: &Entry) -> Result<Vec<Entry>> {
        if self.tried(&entry.check.id).is_some() {
            return Ok(self.trial.iter().flatten().filter(|other| other.observer).cloned().collect());
        }
        if entry.installed {
            return self
                .entries_where("WHERE pack = $1 AND observer", &[entry.pack.as_deref().map(fold).into()]);
        }
        Ok(Entry::bundled().filter(|other| other.observer && other.pack == entry.pack).collect())
    }

    fn entries_where(&self, filter: &str, params: &[Value]) -> Result<Vec<Entry>> {
        let mut rows = self.stored(
            &format!("SELECT id, pack, definition, search_path, observer FROM @checks {filter}"),
            params,
        )?;
        rows.sort_by(|a, b| a[1].order(&b[1]));
        let mut entries = Vec::with_capacity(rows.len());
        for members in rows.chunk_by(|a, b| a[1] == b[1]) {
            let (pack, shared) = match members[0][1].as_str().map(|key| self.pack(key)).transpose()?.flatten()
            {
                Some((name, definition)) => (Some(name), parse(&self.session.cache(), &definition)),
                None => (None, Ok(Arc::default())),
            };
            entries.extend(members.iter().map(|row| {
                let check = parse(&self.session.cache(), &row[2]);
                let search_path = if row[3].is_null() { Ok(None) } else { stored_json(&row[3]) };
                Entry {
                    damage: check
                        .as_ref()
                        .err()
                        .or(shared.as_ref().err())
                        .or(search_path.as_ref().err())
                        .cloned(),
                    check: check
                        .unwrap_or_else(|_| Arc::new(Check { id: text(&row[0]), ..Check::default() })),
                    pack: pack.clone(),
                    shared: shared.clone().unwrap_or_default(),
                    search_path: search_path.unwrap_or_default(),
                    observer: flag(&row[4]),
                    installed: true,
                }
            }));
        }
        entries.sort_by(|a, b| a.check.id.cmp(&b.check.id));
        Ok(entries)
    }

    /// A pack's name as it was written, and its stored definition.
    pub fn pack(&self, name: &str) -> Result<Option<(String, Value)>> {
        let mut rows =
            self.stored("SELECT name, definition FROM @packs WHERE key = $1", &[fold(name).into()])?;
        Ok(rows.pop().map(|mut row| (text(&row[0]), row.swap_remove(1))))
    }

    pub fn pack_names(&self) -> Result<Vec<String>> {
        Ok(self.stored("SELECT name FROM @packs", &[])?.iter().map(|row| text(&row[0])).collect())
    }

    pub fn stored_check(&self, id: &str) -> Result<Option<Stored>> {
        Ok(self.stored_checks("key", id)?.pop())
    }

    /// A pack's checks, in order of key.
    pub fn members(&self, pack: &str) -> Result<Vec<Stored>> {
        self.stored_checks("pack", pack)
    }

    fn stored_checks(&self, column: &str, name: &str) -> Result<Vec<Stored>> {
        let sql = format!(
            "SELECT key, id, pack, definition, search_path, observer FROM @checks WHERE {column} = $1"
        );
        let stored = |row: &Vec<Value>| Stored {
            key: text(&row[0]),
            id: text(&row[1]),
            pack: optional(&row[2]),
            definition: text(&row[3]),
            search_path: optional(&row[4]),
            observer: flag(&row[5]),
        };
        let mut checks: Vec<_> = self.stored(&sql, &[fold(name).into()])?.iter().map(stored).collect();
        checks.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(checks)
    }

    /// Adds or replaces a check. One that belongs elsewhere is never taken over.
    pub fn put_check(&self, check: &Stored) -> Result<()> {
        let sql = match self.stored_check(&check.id)? {
            Some(old) if old == *check => return Ok(()),
            Some(old) if old.pack != check.pack => {
                let owner = old.pack.map_or("canary_define".into(), |pack| format!("the pack {pack:?}"));
                return Err(Error::new(
                    Kind::Duplicate,
                    format!("duplicate id {:?}: {owner} installed it", check.id),
                )
                .hint("Give one of them another id, or canary_drop the installed one."));
            }
            Some(_) => {
                "UPDATE @checks SET (id, pack, definition, search_path, observer) = ($2, $3, $4, $5, $6) WHERE key = $1"
            }
            None => {
                "INSERT INTO @checks (key, id, pack, definition, search_path, observer) VALUES ($1, $2, $3, $4, $5, $6)"
            }
        };
        let Stored { key, id, pack, definition, search_path, observer } = check.clone();
        self.outdate_record(&key)?;
        self.execute(
            sql,
            &[key.into(), id.into(), pack.into(), definition.into(), search_path.into(), observer.into()],
        )
        .map(drop)
    }

    pub fn delete_check(&self, key: &str) -> Result<()> {
        self.retire(key)?;
        self.execute("DELETE FROM @checks WHERE key = $1", &[key.into()]).map(drop)
    }

    pub fn put_pack(&self, name: &str, definition: &str) -> Result<()> {
        self.delete_pack(name)?;
        let row = [fold(name).into(), name.into(), definition.into()];
        self.execute("INSERT INTO @packs (key, name, definition) VALUES ($1, $2, $3)", &row).map(drop)
    }

    pub fn delete_pack(&self, name: &str) -> Result<()> {
        self.execute("DELETE FROM @packs WHERE key = $1", &[fold(name).into()]).map(drop)
    }

    /// Ends a change to the installed checks.
    pub fn revise(&self) -> Result<()> {
        let installed = self.rows("SELECT count(*) FROM @checks", &[])?;
        crate::base::limits::CHECKS
            .check(int(&installed[0][0]) as usize, "the number of installed checks")?;
        self.execute("UPDATE @state SET revision = revision + 1", &[]).map(drop)
    }
}
