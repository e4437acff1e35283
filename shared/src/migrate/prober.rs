//! Running probes, read-only. Derived ones are kept until the schema changes.

use std::rc::Rc;

use super::MigrationOptions;
use super::object::Catalog;
use super::probe::{Deriver, Probe, underivable};
use super::script::Script;
use crate::base::cache::Cached;
use crate::base::limits::PACK;
use crate::base::time::Instant;
use crate::base::{Error, Kind, Result, Value, json};
use crate::engine::Session;
use crate::engine::locks::JournalMode;
use crate::engine::session::Context;
use crate::engine::{Backend, Sandbox, SandboxedQuery};
use crate::engine::{Scope, SqlOrigin, Transaction};
use crate::sql::quote;
use crate::store::Store;

/// The probes of a script that had nothing to do, and the schema that they were derived for.
pub struct Derived {
    schema: Option<String>,
    probes: Vec<Probe>,
}

impl Cached for Derived {
    const CAPACITY: usize = 2 << 20;
}

impl Cached for Script {
    const CAPACITY: usize = 2 << 20;
}

pub struct Prober<'a> {
    pub session: &'a Session,
    pub script: Rc<Script>,
    pub params: Vec<Value>,
    key: String,
}

pub struct Finding {
    pub probe: Option<Probe>,
    pub needed: Result<bool>,
}

impl<'a> Prober<'a> {
    pub fn new(
        store: &Store,
        session: &'a Session,
        text: Option<&str>,
        options: &MigrationOptions,
    ) -> Result<Self> {
        if text.is_none() && options.probe.is_none() {
            return Err(Error::input("the argument `script` is NULL, and there is no option `probe`"));
        }
        let (text, probe) = (json::strip_bom(text.unwrap_or_default()), options.probe.as_deref());
        PACK.check(text.len(), "the script")?;
        let names: Vec<_> = options.params.keys().map(String::as_str).collect();
        let key = json::write(&(&names, probe)) + text;
        let script = session
            .cache::<Script>()
            .get_or_make(&key, || Script::parse(store.db.dialect(), text, probe, &names))?;
        let params = options
            .params
            .iter()
            .map(|(name, json)| {
                Value::from_json(json).map_err(|error| error.at(format_args!("params.{name}")))
            })
            .collect::<Result<_>>()?;
        Ok(Self { session, script, params, key })
    }

    /// A script runs under the caller's own `search_path`, as it would if the caller ran it.
    pub fn sandbox<'s>(&'s self, store: &'s Store) -> Sandbox<'s> {
        let search_path = store.db.postgres().map(|session| session.search_path.clone()).unwrap_or_default();
        Sandbox { db: store.db, location: &store.location, session: self.session, search_path, timeout: None }
    }

    fn deriver<'s>(&'s self, sandbox: &'s Sandbox) -> Deriver<'s> {
        let (db, attached) = (sandbox.db, &sandbox.location.attached);
        Deriver {
            db,
            origin: sandbox.origin(),
            catalog: Catalog { dialect: db.dialect(), attached },
            script: &self.script,
        }
    }

    /// Whether each step is needed, all under one snapshot.
    pub fn survey(&self, store: &Store) -> Result<Vec<bool>> {
        store.db.within(Scope::Snapshot, || {
            let (sandbox, schema) = (self.sandbox(store), schema_stamp(store)?);
            if let Some(derived) = self
                .session
                .cache::<Derived>()
                .get(&self.key)
                .filter(|derived| schema.is_some() && derived.schema == schema)
            {
                let is_needed = |probe| {
                    self.ask(&sandbox, sandbox.repeated(), probe)
                        .map(|needed| needed.then_some(()))
                        .transpose()
                };
                match sandbox.enter(Context::at(Instant::now()), || {
                    derived.probes.iter().find_map(is_needed).transpose()
                }) {
                    Ok(None) if !store.db.schema_may_have_moved() || schema == schema_stamp(store)? => {
                        return Ok(vec![false; derived.probes.len()]);
                    }
                    Err(error) if error.fatal || error.is_contention() => return Err(error),
                    _ => {}
                }
            }
            let findings = self.examine(store)?;
            let needed: Vec<_> =
                findings.iter().map(|finding| finding.needed.clone()).collect::<Result<_>>()?;
            // A transaction that is rolled back can leave SQLite's counter at the same number for another schema.
            let settled = store
                .db
                .postgres()
                .map_or(store.db.transaction() == Transaction::None, |_| !store.db.schema_may_have_moved());
            if settled && !needed.contains(&true) {
                let probes = findings.into_iter().filter_map(|finding| finding.probe).collect();
                self.session.cache::<Derived>().insert(&self.key, Derived { schema, probes });
            }
            Ok(needed)
        })
    }

    /// Derives and runs every probe. After a step that is needed, one that can't run yet is needed
    /// too: it may depend on that step.
    pub fn examine(&self, store: &Store) -> Result<Vec<Finding>> {
        let (sandbox, mut findings, mut work_before) = (self.sandbox(store), Vec::new(), false);
        for step in 0..self.script.steps.len() {
            let mut finding = self.find(&sandbox, step)?;
            let for_good = |error: &Error| {
                matches!(error.kind, Kind::NeedsProbe | Kind::WriteAttempt | Kind::NestedCall)
            };
            if work_before && finding.needed.as_ref().is_err_and(|error| !for_good(error)) {
                finding.needed = Ok(true);
            }
            work_before |= finding.needed.as_ref().is_ok_and(|needed| *needed)
                && !matches!(finding.probe, Some(Probe::JournalMode { .. }));
            findings.push(finding);
        }
        for step in 0..findings.len() {
            if let Some(Probe::Differs { between, .. }) = &findings[step].probe
                && findings[between.clone()]
                    .iter()
                    .any(|finding| finding.needed.as_ref().is_ok_and(|needed| *needed))
            {
                let last = between.end;
                for both in [step, last] {
                    findings[both].needed = Ok(true);
                }
            }
        }
        Ok(findings)
    }

    /// Whether one step is needed now, under the lock.
    pub fn is_needed(&self, store: &Store, step: usize) -> Result<bool> {
        store.db.within(Scope::Snapshot, || {
            let sandbox = self.sandbox(store);
            let Finding { probe, needed } = self.find(&sandbox, step)?;
            let mut needed = needed?;
            if let Some(Probe::Differs { between, .. }) = probe {
                for step in between {
                    needed = needed || self.find(&sandbox, step)?.needed.unwrap_or(true);
                }
            }
            Ok(needed)
        })
    }

    fn find(&self, sandbox: &Sandbox, step: usize) -> Result<Finding> {
        let (deriver, mut probe) = (self.deriver(sandbox), None);
        let context = || Context::at(Instant::now());
        let needed = match sandbox
            .enter(context(), || self.ask(sandbox, sandbox.origin(), probe.insert(deriver.derive(step)?)))
        {
            Err(error) if error.fatal || error.is_contention() => return Err(error),
            // What is stored resolves, so a definition that doesn't yet is another one.
            Err(error) if matches!(probe, Some(Probe::Differs { .. })) && error.is_unresolved() => Ok(true),
            Err(error) if sandbox.enter(context(), || deriver.source_is_gone(step, &error))? => {
                probe = Some(Probe::Never);
                Ok(false)
            }
            needed => {
                needed.map_err(|error| self.script.place_step(step, deriver.db.name_schema_race(error)))
            }
        };
        Ok(Finding { probe, needed })
    }

    fn ask(&self, sandbox: &Sandbox, origin: SqlOrigin, probe: &Probe) -> Result<bool> {
        let db = sandbox.db;
        let has_rows = |sql: &str| db.rows_by(origin, sql, &self.params).map(|rows| !rows.is_empty());
        match probe {
            Probe::Never => Ok(false),
            Probe::Rows { sql, .. } if has_rows(sql)? => Ok(true),
            Probe::Rows { doubt: Some(doubt), .. } if has_rows(&doubt.sql)? => Err(underivable(&doubt.why)),
            Probe::Rows { .. } => Ok(false),
            Probe::Explicit { sql, query } => {
                let statement = SandboxedQuery {
                    sql: sql.clone(),
                    params: self.params.clone(),
                    parts: vec![query.clone()],
                    outside: false,
                };
                sandbox.has_rows(statement)
            }
            Probe::Differs { objects, .. } => {
                let catalog = self.deriver(sandbox).catalog;
                let differs =
                    |(object, definition): &(_, Option<super::definition::Definition>)| match definition {
                        Some(definition) => {
                            definition.is_stored(db, origin, &catalog, object).map(|stored| !stored)
                        }
                        None => has_rows(&format!("SELECT 1 WHERE {}", catalog.has(object, false))),
                    };
                objects.iter().try_fold(false, |any, object| Ok(any || differs(object)?))
            }
            Probe::Pragma { sql, wanted } => Ok(db.rows(sql, &[])?.concat() != [Value::Int(*wanted)]),
            Probe::JournalMode { schema, mode } => {
                db.engine().journal_mode_differs(db, schema, JournalMode::named(mode)?)
            }
        }
    }
}

/// Changes whenever a derivation might.
fn schema_stamp(store: &Store) -> Result<Option<String>> {
    let db = store.db;
    if let Backend::Postgres(postgres) = db.backend() {
        return Ok(postgres
            .schema_stamp()
            .map(|stamp| format!("{stamp} {}", postgres.session().search_path)));
    }
    let versions = store
        .location
        .attached
        .iter()
        .map(|schema| format!("PRAGMA {}.schema_version", quote(db.dialect(), schema)));
    let pragmas = versions.chain(["PRAGMA database_list".into(), "PRAGMA foreign_keys".into()]);
    Ok(Some(format!("{:?}", pragmas.map(|sql| db.rows(&sql, &[])).collect::<Result<Vec<_>>>()?)))
}
