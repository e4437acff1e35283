//! A call's script and parameters, and asking which of its steps have work. The script is read once
//! for a thread, and its probes are kept until the schema changes.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::look::{Look, ProbedStep, ends_the_attempt};
use super::once::Ledger;
use super::probe::Probe;
use super::refusal::refuse_failed_steps;
use super::script::Script;
use super::survey::{MOST_STEPS_KEPT, Purpose, survey};
use super::{MigrationLine, MigrationOptions, reader};
use crate::base::cache::{Cache, Cached};
use crate::base::limits::PACK;
use crate::base::{Error, Result, Value, json};
use crate::engine::migrations::SchemaStamp;
use crate::engine::{Database, Master, Sandbox, Scope, SpoiledBy};
use crate::store::{Connection, Store};

/// The probes of a script that had nothing to do, and the schema that they were derived for.
struct KeptProbes {
    schema: SchemaStamp,
    probes: Vec<Probe>,
}

thread_local! {
    // These outlast a connection, since an application runs its script on each new one.
    static SCRIPTS: Cache<Script> = Cache::default();
    static KEPT_PROBES: Cache<KeptProbes> = Cache::default();
}

impl Cached for KeptProbes {
    const CAPACITY: usize = 2 << 20;
}

impl Cached for Script {
    const CAPACITY: usize = 2 << 20;
}

pub struct Prober<'a> {
    pub db: &'a dyn Database,
    pub connection: Connection<'a>,
    pub script: Rc<Script>,
    pub params: Vec<Value>,
    pub ledger: Ledger,
    /// What the latest probe of each step had to say besides its answer.
    pub notes: RefCell<BTreeMap<usize, String>>,
    /// All that the script and its probes are made from, besides the schema.
    cache_key: String,
    search_path: String,
}

impl<'a> Prober<'a> {
    pub fn new(store: &Store<'a>, text: Option<&str>, options: &MigrationOptions) -> Result<Self> {
        if text.is_none() && options.probe.is_none() {
            return Err(Error::input("the argument `script` is NULL, and there is no option `probe`"));
        }
        let db = store.db();
        let session = store.connection.session;
        let text = json::strip_bom(text.unwrap_or_default());
        PACK.check(text.len(), "the script")?;
        let whole_probe = options.probe.as_deref();
        let names: Vec<_> = options.params.keys().map(String::as_str).collect();
        let cache_key = json::write(&(db.dialect().name(), &names, whole_probe)) + text;
        let script = match SCRIPTS.with(|scripts| scripts.get(&cache_key)) {
            Some(script) => script,
            None => match reader::read(db.dialect(), text, whole_probe, &names)? {
                long if long.steps.len() > MOST_STEPS_KEPT => Rc::new(long),
                script => SCRIPTS.with(|scripts| scripts.insert(&cache_key, script)),
            },
        };
        script.session.admit_in_session(db)?;
        let mut params = Vec::new();
        for (name, json) in options.params.iter() {
            params.push(Value::from_json(json).map_err(|error| error.at(format_args!("params.{name}")))?);
        }
        Ok(Self {
            db,
            connection: Connection { db, session, location: store.connection.location.clone() },
            ledger: Ledger::new(&script, options),
            notes: RefCell::default(),
            search_path: super::tenant::search_path(db, &script)?,
            script,
            params,
            cache_key,
        })
    }

    pub fn look(&self) -> Look<'_> {
        let sandbox = Sandbox {
            db: self.db,
            location: &self.connection.location,
            session: self.connection.session,
            search_path: self.search_path.clone(),
            timeout: None,
            // What is to be applied is probed again under the lock.
            spoiled_by: SpoiledBy::NewStorage,
            master: Master::default(),
        };
        Look::new(sandbox, self)
    }

    fn schema_stamp(&self) -> Result<Option<SchemaStamp>> {
        self.db.engine().schema_stamp(self.db)
    }

    /// Probes every step on the database as it is now. Call it inside a snapshot.
    pub fn survey(&self, purpose: Purpose) -> Result<Vec<ProbedStep>> {
        self.db.prefetch(|| {
            let _ = self.ledger.read(&self.connection).and_then(|()| survey(&self.look(), purpose));
        })?;
        self.ledger.read(&self.connection)?;
        survey(&self.look(), purpose)
    }

    /// The lines of an outcome, with what the probes and the record have to say.
    pub fn annotated(&self, mut lines: Vec<MigrationLine>) -> Vec<MigrationLine> {
        for (step, note) in self.notes.borrow().iter() {
            for command in &self.script.steps[*step].commands {
                lines[command.statement].note = Some(note.clone());
            }
        }
        self.ledger.note_changes(&self.script, &mut lines);
        lines
    }

    /// Whether each step is needed, all under one snapshot.
    pub fn needed_steps(&self, purpose: Purpose) -> Result<Vec<bool>> {
        let db = self.db;
        db.within(Scope::Snapshot, || {
            // The record can change while the schema stays.
            let schema = if self.ledger.is_used { None } else { self.schema_stamp()? };
            if let Some(schema) = &schema
                && self.kept_probes_find_nothing(schema)?
            {
                return Ok(vec![false; self.script.steps.len()]);
            }
            let mut needed = Vec::new();
            let mut probes = Vec::new();
            let steps = self.survey(purpose)?;
            refuse_failed_steps(self, &steps)?;
            for step in steps {
                needed.push(step.is_needed());
                probes.extend(step.probe.map(|probe| *probe));
            }
            if let Some(schema) = schema
                && needed.len() <= MOST_STEPS_KEPT
                && !needed.contains(&true)
                && self.notes.borrow().is_empty()
                && !self.script.session.bear_on_probes()
                && db.engine().is_stamp_reliable(db)
            {
                KEPT_PROBES.with(|kept| kept.insert(&self.cache_key, KeptProbes { schema, probes }));
            }
            Ok(needed)
        })
    }

    /// The quick way to "nothing to do". Any other answer is left to newly derived probes.
    fn kept_probes_find_nothing(&self, schema: &SchemaStamp) -> Result<bool> {
        let kept = KEPT_PROBES.with(|kept| kept.get(&self.cache_key));
        let Some(kept) = kept.filter(|kept| kept.schema == *schema) else { return Ok(false) };
        let look = self.look();
        let any_finds_work = look.in_sandbox(|| {
            for probe in &kept.probes {
                if probe.ask(&look.sandbox, look.sandbox.repeated(), &self.params)? {
                    return Ok(true);
                }
            }
            Ok(false)
        });
        match any_finds_work {
            Ok(false) if self.db.schema_may_have_moved() => Ok(self.schema_stamp()?.as_ref() == Some(schema)),
            Ok(found) => Ok(!found),
            Err(error) if ends_the_attempt(&error) => Err(error),
            Err(_) => Ok(false),
        }
    }
}
