//! Running a script's probes, read-only. Derived ones are kept until the schema changes.

use std::rc::Rc;

use super::derive::Deriver;
use super::probe::Probe;
use super::script::Script;
use super::survivors::SkippedWrite;
use super::{MigrationOptions, reader};
use crate::base::cache::Cached;
use crate::base::limits::PACK;
use crate::base::time::Instant;
use crate::base::{Error, Kind, Result, Value, json};
use crate::engine::migrations::SchemaStamp;
use crate::engine::search_path;
use crate::engine::session::Context;
use crate::engine::{Sandbox, Scope, Session, SpoiledBy};
use crate::store::Store;

/// The probes of a script that had nothing to do, and the schema that they were derived for.
struct KeptProbes {
    schema: SchemaStamp,
    probes: Vec<Probe>,
}

impl Cached for KeptProbes {
    const CAPACITY: usize = 2 << 20;
}

impl Cached for Script {
    const CAPACITY: usize = 2 << 20;
}

pub struct Prober<'a> {
    pub session: &'a Session,
    pub script: Rc<Script>,
    pub params: Vec<Value>,
    /// All that the script and its probes are made from, besides the schema.
    cache_key: String,
    search_path: String,
}

/// What became of one step's probe.
pub struct ProbedStep {
    /// `None` if none could be derived.
    pub probe: Option<Probe>,
    pub needed: Result<bool>,
    /// Set if the step is a write that is done because its source is gone.
    skipped: Option<SkippedWrite>,
}

impl ProbedStep {
    fn is_needed(&self) -> bool {
        matches!(self.needed, Ok(true))
    }

    fn has_work_in_transaction(&self) -> bool {
        self.is_needed() && !matches!(self.probe, Some(Probe::JournalMode { .. }))
    }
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
        let text = json::strip_bom(text.unwrap_or_default());
        PACK.check(text.len(), "the script")?;
        let whole_probe = options.probe.as_deref();
        let names: Vec<_> = options.params.keys().map(String::as_str).collect();
        let cache_key = json::write(&(&names, whole_probe)) + text;
        let parse = || reader::read(store.db().dialect(), text, whole_probe, &names);
        let script = session.cache::<Script>().get_or_make(&cache_key, parse)?;
        let mut params = Vec::new();
        for (name, json) in options.params.iter() {
            params.push(Value::from_json(json).map_err(|error| error.at(format_args!("params.{name}")))?);
        }
        Ok(Self { session, script, params, cache_key, search_path: search_path::for_script(store.db())? })
    }

    pub fn sandbox<'s>(&'s self, store: &'s Store) -> Sandbox<'s> {
        Sandbox {
            db: store.db(),
            location: &store.connection.location,
            session: self.session,
            search_path: self.search_path.clone(),
            timeout: None,
            // What is to be applied is probed again under the lock.
            spoiled_by: SpoiledBy::NewStorage,
        }
    }

    /// Whether each step is needed, all under one snapshot.
    pub fn survey(&self, store: &Store) -> Result<Vec<bool>> {
        let db = store.db();
        db.within(Scope::Snapshot, || {
            let schema = db.engine().schema_stamp(db, &store.connection.location)?;
            if let Some(schema) = &schema
                && self.kept_probes_find_nothing(store, schema)?
            {
                return Ok(vec![false; self.script.steps.len()]);
            }
            let mut needed = Vec::new();
            let mut probes = Vec::new();
            for step in self.examine(store)? {
                needed.push(step.needed?);
                probes.extend(step.probe);
            }
            if let Some(schema) = schema
                && !needed.contains(&true)
                && db.engine().is_stamp_reliable(db)
            {
                self.session.cache::<KeptProbes>().insert(&self.cache_key, KeptProbes { schema, probes });
            }
            Ok(needed)
        })
    }

    /// The quick way to "nothing to do". Any other answer is left to newly derived probes.
    fn kept_probes_find_nothing(&self, store: &Store, schema: &SchemaStamp) -> Result<bool> {
        let db = store.db();
        let kept = self.session.cache::<KeptProbes>().get(&self.cache_key);
        let Some(kept) = kept.filter(|kept| kept.schema == *schema) else { return Ok(false) };
        let sandbox = self.sandbox(store);
        let any_finds_work = in_sandbox(&sandbox, || {
            for probe in &kept.probes {
                if probe.ask(&sandbox, sandbox.repeated(), &self.params)? {
                    return Ok(true);
                }
            }
            Ok(false)
        });
        match any_finds_work {
            Ok(false) if db.schema_may_have_moved() => {
                Ok(db.engine().schema_stamp(db, &store.connection.location)?.as_ref() == Some(schema))
            }
            Ok(found) => Ok(!found),
            Err(error) if ends_the_attempt(&error) => Err(error),
            Err(_) => Ok(false),
        }
    }

    /// Derives and runs every probe. After a step that is needed, one that can't run yet is needed
    /// too: it may depend on that step. Call it inside a snapshot.
    pub fn examine(&self, store: &Store) -> Result<Vec<ProbedStep>> {
        let sandbox = self.sandbox(store);
        let mut steps = Vec::new();
        let mut has_work_before = false;
        for step in 0..self.script.steps.len() {
            let mut probed = self.probe(&sandbox, step)?;
            if has_work_before && probed.needed.as_ref().is_err_and(may_pass_later) {
                probed.needed = Ok(true);
            }
            has_work_before |= probed.has_work_in_transaction();
            steps.push(probed);
        }
        replace_around_needed_steps(&mut steps);
        self.refuse_unsafe_skips(&sandbox, &mut steps)?;
        Ok(steps)
    }

    /// Fails each skipped write whose other sources a later step that is needed could destroy.
    fn refuse_unsafe_skips(&self, sandbox: &Sandbox, steps: &mut [ProbedStep]) -> Result<()> {
        let needed: Vec<_> = (0..steps.len()).filter(|step| steps[*step].is_needed()).collect();
        let first_work = steps.iter().position(ProbedStep::has_work_in_transaction);
        for (step, probed) in steps.iter_mut().enumerate() {
            let Some(write) = &mut probed.skipped else { continue };
            for later in needed.iter().filter(|later| **later > step) {
                if let Some(refusal) = self.refusal(sandbox, write, *later)? {
                    // An earlier step may yet make what the write misses.
                    let may_run = first_work.is_some_and(|first| first < step);
                    probed.needed = if may_run { Ok(true) } else { Err(refusal) };
                    break;
                }
            }
        }
        Ok(())
    }

    /// Why the step `later` must not run after `write` was skipped, if there is a reason.
    fn refusal(&self, sandbox: &Sandbox, write: &mut SkippedWrite, later: usize) -> Result<Option<Error>> {
        if write.survivors.is_empty() {
            return Ok(None);
        }
        let threat = match in_sandbox(sandbox, || write.first_threat(sandbox, &self.script, later)) {
            Ok(threat) => threat,
            Err(error) if ends_the_attempt(&error) => return Err(error),
            // What can't be examined may do anything.
            Err(_) => self.script.steps[later].commands.first().map(|command| command.statement),
        };
        Ok(threat.map(|statement| write.refusal(&self.script, statement)))
    }

    /// Whether one step is needed now, under the lock. `skipped` gathers the writes skipped so far:
    /// a step can become needed, and so a threat to their sources, only once those before it have run.
    pub fn is_needed(&self, store: &Store, step: usize, skipped: &mut Vec<SkippedWrite>) -> Result<bool> {
        store.db().within(Scope::Snapshot, || {
            let sandbox = self.sandbox(store);
            let probed = self.probe(&sandbox, step)?;
            let is_needed = probed.needed? || self.encloses_needed_step(&sandbox, probed.probe)?;
            if is_needed {
                for write in skipped.iter_mut() {
                    if let Some(refusal) = self.refusal(&sandbox, write, step)? {
                        return Err(refusal);
                    }
                }
            }
            skipped.extend(probed.skipped);
            Ok(is_needed)
        })
    }

    /// Whether the probe is that of a DROP, and a step before its CREATE is needed.
    fn encloses_needed_step(&self, sandbox: &Sandbox, probe: Option<Probe>) -> Result<bool> {
        if let Some(Probe::Differs { between, .. }) = probe {
            for inner in between {
                if self.probe(sandbox, inner)?.needed.unwrap_or(true) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// The outer error ends the whole attempt. Any other is this step's alone.
    fn probe(&self, sandbox: &Sandbox, step: usize) -> Result<ProbedStep> {
        let deriver = Deriver { sandbox, script: &self.script, step };
        let mut probe = None;
        let answer = in_sandbox(sandbox, || {
            probe.insert(deriver.derive()?).ask(sandbox, sandbox.origin(), &self.params)
        });
        let needed = match answer {
            Ok(needed) => Ok(needed),
            Err(error) if ends_the_attempt(&error) => return Err(error),
            // What is stored resolves, so a definition that doesn't yet is another one.
            Err(error) if matches!(probe, Some(Probe::Differs { .. })) && error.is_unresolved() => Ok(true),
            Err(error) => {
                let skipped = in_sandbox(sandbox, || deriver.skipped_write(&error))?;
                if skipped.is_some() {
                    return Ok(ProbedStep { probe: Some(Probe::Never), needed: Ok(false), skipped });
                }
                Err(self.script.place_step(step, sandbox.db.name_schema_race(error)))
            }
        };
        Ok(ProbedStep { probe, needed, skipped: None })
    }
}

fn in_sandbox<T>(sandbox: &Sandbox, body: impl FnOnce() -> Result<T>) -> Result<T> {
    sandbox.enter(Context::at(Instant::now()), body)
}

fn ends_the_attempt(error: &Error) -> bool {
    error.fatal || error.is_contention()
}

/// Whether a probe that failed like this may work once the steps before it have run.
fn may_pass_later(error: &Error) -> bool {
    !matches!(error.kind, Kind::NeedsProbe | Kind::WriteAttempt | Kind::NestedCall)
}

/// A DROP and its CREATE are both needed if any step between them is.
fn replace_around_needed_steps(steps: &mut [ProbedStep]) {
    for drop in 0..steps.len() {
        let Some(Probe::Differs { between, .. }) = &steps[drop].probe else { continue };
        if steps[between.clone()].iter().any(ProbedStep::is_needed) {
            let create = between.end;
            steps[drop].needed = Ok(true);
            steps[create].needed = Ok(true);
        }
    }
}
