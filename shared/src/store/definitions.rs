//! Installed checks and packs, as rows.

use std::sync::Arc;

use serde::Deserialize;

use super::{Store, stored_json};
use crate::base::cache::Cached;
use crate::base::limits::CHECKS;
use crate::base::{Error, Kind, Result, Subject, Value, escapes, json};
use crate::engine::search_path::SearchPath;
use crate::engine::triggers::Mode;
use crate::model::pack::{Check, Pack, PackScope, bundled_packs, fold};

const CHECK_COLUMNS: &str = "key, id, pack, definition, search_path, observer";

/// A check with all that is needed to judge it.
#[derive(Clone)]
pub struct Entry {
    pub check: Arc<Check>,
    /// The name of its pack, as it was written.
    pub pack: Option<String>,
    scope: Arc<PackScope>,
    /// The Postgres `search_path` that it was installed with.
    pub search_path: Option<SearchPath>,
    /// Why its stored pack or `search_path` can't be read. That spoils only the checks that have it.
    pub damage: Option<Error>,
    /// It is known even if the definition is damaged, so that its pack stays guarded.
    pub is_observer: bool,
    pub is_installed: bool,
}

impl Entry {
    /// A check that is neither installed nor in a pack.
    pub fn standalone(check: Arc<Check>) -> Self {
        Self {
            is_observer: check.as_observer().is_some(),
            check,
            pack: None,
            scope: Arc::default(),
            search_path: None,
            damage: None,
            is_installed: false,
        }
    }

    /// The checks of a pack that is not installed.
    pub fn of_pack(pack: &Pack) -> impl Iterator<Item = Self> {
        pack.checks.iter().map(|check| Self {
            pack: Some(pack.name.clone()),
            scope: pack.scope.clone(),
            ..Self::standalone(check.clone())
        })
    }

    /// Every check of every bundled pack.
    pub fn bundled() -> impl Iterator<Item = Self> {
        bundled_packs().flat_map(Self::of_pack)
    }

    pub fn bundled_with_id(id: &str) -> Option<Self> {
        let key = fold(id);
        Self::bundled().find(|entry| entry.key() == key)
    }

    /// What it has in common with the other checks of its pack.
    pub fn scope(&self) -> &Arc<PackScope> {
        &self.scope
    }

    /// Whether it has triggers of this mode. A check of a pack that is only tried has none.
    pub fn is_under(&self, mode: Mode) -> bool {
        self.is_installed && self.check.trigger_mode() == Some(mode)
    }

    /// What its state is stored under.
    pub fn key(&self) -> String {
        fold(&self.check.id)
    }
}

/// A column of JSON, unless it is damaged. It is stored with escapes for the characters that the
/// database's encoding lacks, and is equal without them.
#[derive(Deserialize)]
#[serde(transparent)]
struct Definition(Value);

impl PartialEq for Definition {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str().map(escapes::unescape) == other.0.as_str().map(escapes::unescape)
    }
}

/// A check as it is stored: equal rows mean that there is nothing to write.
#[derive(PartialEq, Deserialize)]
pub struct StoredCheck {
    pub key: String,
    id: String,
    /// The key of its pack.
    pack: Option<String>,
    definition: Definition,
    /// JSON, unless it is damaged.
    search_path: Value,
    observer: bool,
}

impl StoredCheck {
    pub fn new(search_path: Option<&SearchPath>, pack: Option<&str>, check: &Check) -> Self {
        Self {
            key: fold(&check.id),
            id: check.id.clone(),
            pack: pack.map(fold),
            definition: Definition(json::write(check.definition()).into()),
            search_path: search_path.map(json::write).into(),
            observer: check.as_observer().is_some(),
        }
    }

    /// True even if the rest of its definition can't be read, since it may have triggers all the same.
    pub fn may_have_triggers(&self) -> bool {
        self.definition
            .0
            .as_str()
            .is_none_or(|text| text.contains(r#""enforce":true"#) || text.contains(r#""track":true"#))
    }

    /// `None` on SQLite, and if it is damaged.
    pub fn search_path(&self) -> Option<SearchPath> {
        stored_json(&self.search_path).ok()
    }
}

/// A pack as it is stored, without its checks.
#[derive(PartialEq, Deserialize)]
pub struct StoredPack {
    name: String,
    /// That of its scope.
    definition: Definition,
}

impl StoredPack {
    pub fn new(pack: &Pack) -> Self {
        Self { name: pack.name.clone(), definition: Definition(json::write(&pack.scope).into()) }
    }
}

/// What the entries of one stored pack have in common.
struct LoadedPack {
    name: Option<String>,
    scope: Result<Arc<PackScope>>,
}

impl Cached for Arc<Check> {
    const CAPACITY: usize = 8 << 20;
}

impl Cached for Arc<PackScope> {
    const CAPACITY: usize = 2 << 20;
}

/// Reading.
impl Store<'_> {
    /// Every installed check, in bytewise order of id.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        self.entries_where("", &[])
    }

    pub fn entry(&self, id: &str) -> Result<Option<Entry>> {
        Ok(self.entries_where("WHERE key = $1", &[fold(id).into()])?.pop())
    }

    /// Those of these that are installed, in bytewise order of id. Each of their packs is read once.
    pub fn entries_named(&self, ids: &[String]) -> Result<Vec<Entry>> {
        let mut checks = Vec::new();
        for id in ids {
            checks.extend(self.stored_check(id)?);
        }
        self.load_entries(checks)
    }

    pub fn entries_with_triggers(&self) -> Result<Vec<Entry>> {
        // Few checks have any, so the text of the others needn't be read.
        let mut entries = self.entries_where(
            r#"WHERE definition LIKE '%"enforce":true%' OR definition LIKE '%"track":true%'"#,
            &[],
        )?;
        entries.retain(|entry| entry.check.has_triggers());
        Ok(entries)
    }

    /// Those of a pack.
    pub fn entries_of(&self, pack: &str) -> Result<Vec<Entry>> {
        self.entries_where("WHERE pack = $1", &[fold(pack).into()])
    }

    pub fn observers_of(&self, pack: &str) -> Result<Vec<Entry>> {
        self.entries_where("WHERE pack = $1 AND observer", &[fold(pack).into()])
    }

    pub fn stored_check(&self, id: &str) -> Result<Option<StoredCheck>> {
        Ok(self.checks_where("WHERE key = $1", &[fold(id).into()])?.pop())
    }

    /// A pack's checks, in order of key.
    pub fn members(&self, pack: &str) -> Result<Vec<StoredCheck>> {
        let mut checks = self.checks_where("WHERE pack = $1", &[fold(pack).into()])?;
        checks.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(checks)
    }

    pub fn stored_pack(&self, name: &str) -> Result<Option<StoredPack>> {
        let sql = "SELECT name, definition FROM @packs WHERE key = $1";
        Ok(self.query(sql, &[fold(name).into()])?.pop())
    }

    pub fn pack_names(&self) -> Result<Vec<String>> {
        self.query("SELECT name FROM @packs", &[])
    }

    fn checks_where(&self, filter: &str, params: &[Value]) -> Result<Vec<StoredCheck>> {
        self.query(&format!("SELECT {CHECK_COLUMNS} FROM @checks {filter}"), params)
    }

    fn entries_where(&self, filter: &str, params: &[Value]) -> Result<Vec<Entry>> {
        self.load_entries(self.checks_where(filter, params)?)
    }

    fn load_entries(&self, mut checks: Vec<StoredCheck>) -> Result<Vec<Entry>> {
        checks.sort_by(|a, b| a.pack.cmp(&b.pack));
        let mut entries = Vec::with_capacity(checks.len());
        for members in checks.chunk_by(|a, b| a.pack == b.pack) {
            let pack = self.load_pack(members[0].pack.as_deref())?;
            entries.extend(members.iter().map(|stored| self.load_entry(stored, &pack)));
        }
        entries.sort_by(|a, b| a.check.id.cmp(&b.check.id));
        Ok(entries)
    }

    fn load_pack(&self, key: Option<&str>) -> Result<LoadedPack> {
        let Some(key) = key else { return Ok(LoadedPack { name: None, scope: Ok(Arc::default()) }) };
        let Some(StoredPack { name, definition: Definition(definition) }) = self.stored_pack(key)? else {
            let message = format!("canary's stored state is damaged: the pack {key:?} is missing");
            return Ok(LoadedPack { name: Some(key.into()), scope: Err(Error::new(Kind::Corrupt, message)) });
        };
        let text = definition.as_str().unwrap_or_default();
        let cached =
            self.connection.session.cache::<Arc<PackScope>>().get_or_make(text, || stored_json(&definition));
        Ok(LoadedPack { name: Some(name), scope: cached.map(|scope| Arc::clone(&scope)) })
    }

    fn load_entry(&self, stored: &StoredCheck, pack: &LoadedPack) -> Entry {
        let mut entry = Entry {
            check: self.load_check(stored),
            pack: pack.name.clone(),
            scope: pack.scope.clone().unwrap_or_default(),
            search_path: None,
            damage: pack.scope.as_ref().err().cloned(),
            is_observer: stored.observer,
            is_installed: true,
        };
        if !stored.search_path.is_null() {
            match stored_json(&stored.search_path) {
                Ok(search_path) => entry.search_path = search_path,
                Err(error) => entry.damage = entry.damage.or(Some(error)),
            }
        }
        entry
    }

    /// A connection makes each check once, for as long as its definition stays the same.
    fn load_check(&self, stored: &StoredCheck) -> Arc<Check> {
        let text = stored.definition.0.as_str().unwrap_or_default();
        let make = || Ok(Arc::new(Check::from_stored(stored_json(&stored.definition.0)?)));
        match self.connection.session.cache::<Arc<Check>>().get_or_make(text, make) {
            Ok(check) => Arc::clone(&check),
            Err(damage) => Arc::new(Check::unreadable(&stored.id, damage)),
        }
    }
}

/// Writing.
impl Store<'_> {
    /// Adds or replaces a check. One that belongs elsewhere is never taken over.
    pub fn put_check(&self, check: &StoredCheck) -> Result<()> {
        let stored = self.stored_check(&check.id)?;
        let sql = match &stored {
            Some(old) if old == check => return Ok(()),
            Some(old) if old.pack != check.pack => return Err(id_is_taken(&check.id, old.pack.as_deref())),
            Some(_) => {
                "UPDATE @checks SET (id, pack, definition, search_path, observer) = ($2, $3, $4, $5, $6) WHERE key = $1"
            }
            None => {
                "INSERT INTO @checks (key, id, pack, definition, search_path, observer) VALUES ($1, $2, $3, $4, $5, $6)"
            }
        };
        let row = [
            check.key.as_str().into(),
            check.id.as_str().into(),
            check.pack.as_deref().into(),
            check.definition.0.clone(),
            check.search_path.clone(),
            check.observer.into(),
        ];
        self.refuse_unstorable_name(&check.id)?;
        if stored.is_some_and(|old| self.has_other_keys(&old, check)) {
            self.put_acceptances(&check.key, &[])?;
        }
        self.outdate_record(&check.key)?;
        self.execute(sql, &row)
    }

    /// Whether what was accepted of the one would mean other rows to the other.
    fn has_other_keys(&self, old: &StoredCheck, new: &StoredCheck) -> bool {
        let (old, new) = (self.load_check(old), self.load_check(new));
        old.key_columns() != new.key_columns() || old.definition().table != new.definition().table
    }

    pub fn delete_check(&self, key: &str) -> Result<()> {
        self.retire(key)?;
        self.execute("DELETE FROM @checks WHERE key = $1", &[key.into()])
    }

    pub fn put_pack(&self, pack: &StoredPack) -> Result<()> {
        self.refuse_unstorable_name(&pack.name)?;
        self.delete_pack(&pack.name)?;
        let row = [fold(&pack.name).into(), pack.name.as_str().into(), pack.definition.0.clone()];
        self.execute("INSERT INTO @packs (key, name, definition) VALUES ($1, $2, $3)", &row)
    }

    pub fn delete_pack(&self, name: &str) -> Result<()> {
        self.execute("DELETE FROM @packs WHERE key = $1", &[fold(name).into()])
    }

    /// State is found by name, so a name must come back as it went in.
    fn refuse_unstorable_name(&self, name: &str) -> Result<()> {
        let spellings = format!("{name} {}", fold(name));
        let sql = "SELECT CAST($1 AS text)";
        if name.is_ascii() || self.db().query_one::<String>(sql, &[spellings.as_str().into()])? == spellings {
            return Ok(());
        }
        Err(Error::input(format!("the name {name:?} has a character that the database's encoding lacks")))
    }

    /// Ends a change to the installed checks.
    pub fn revise(&self) -> Result<()> {
        let installed: usize = self.db().query_one(&self.qualified("SELECT count(*) FROM @checks"), &[])?;
        CHECKS.check(installed, "the number of installed checks")?;
        self.execute("UPDATE @state SET revision = revision + 1", &[])
    }
}

fn id_is_taken(id: &str, pack: Option<&str>) -> Error {
    let owner = match pack {
        Some(pack) => format!("the pack {pack:?}"),
        None => "canary_define".into(),
    };
    Error::new(Kind::Duplicate, format!("duplicate id {id:?}: {owner} installed it"))
        .about(Subject::Check(id.into()))
        .hint("Give one of them another id, or canary_drop the installed one.")
}
