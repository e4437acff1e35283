//! Judges checks, inside a snapshot that the caller has opened.

use super::compose::{Composer, Statement};
use super::readings::Typed;
use super::rows::Violations;
use super::sandbox::{Sandbox, temp_last};
use super::tally::Tally;
use super::{Options, Status, Verdict, coherence};
use crate::db::Sink;
use crate::facts::{Body, Reading};
use crate::pack::{Form, Need, fold};
use crate::session::Context;
use crate::store::{Entry, Store};
use crate::time::Instant;
use crate::{Error, Kind, Result, Session};

pub struct Judge<'a> {
    pub store: &'a Store<'a>,
    pub session: &'a Session,
    pub options: &'a Options<'a>,
    pub now: Instant,
    pub(super) typed: Typed,
}

pub struct Judged {
    pub verdict: Verdict,
    pub tally: Tally,
    /// What kept the check from being judged.
    pub error: Option<Error>,
}

/// The checks that a call is about: those named, or every installed one. Never none.
pub fn select(store: &Store, only: Option<&[String]>) -> Result<Vec<Entry>> {
    let mut entries = match only {
        Some(ids) => ids.iter().map(|id| find(store, id)).collect::<Result<_>>()?,
        None => store.entries()?,
    };
    entries.sort_by(|a, b| a.check.id.cmp(&b.check.id));
    entries.dedup_by(|a, b| a.check.id == b.check.id);
    match only {
        _ if !entries.is_empty() => Ok(entries),
        Some(_) => Err(Error::input("there are no checks to judge: `only` is empty")),
        None => Err(Error::new(
            Kind::NotFound,
            format!("there are no checks to judge: none is installed in {}", store.database),
        )
        .hint("Add some with canary_install or canary_define, or name bundled ones in the option `only`.")),
    }
}

/// An installed check wins over a bundled one.
fn find(store: &Store, id: &str) -> Result<Entry> {
    let key = fold(id);
    if let Some(entry) = store.entry(id)?.or_else(|| Entry::bundled().find(|entry| entry.key() == key)) {
        return Ok(entry);
    }
    let known: Vec<_> = store.entries()?.into_iter().chain(Entry::bundled()).collect();
    let unknown = Error::new(Kind::NotFound, format!("there is no check {:?}", crate::value::cut(id)));
    Err(unknown.suggest(id, known.iter().map(|entry| entry.check.id.as_str())))
}

impl<'a> Judge<'a> {
    pub fn new(store: &'a Store<'a>, session: &'a Session, options: &'a Options<'a>) -> Self {
        Self {
            store,
            session,
            options,
            now: options.now.unwrap_or_else(Instant::now),
            typed: Typed::default(),
        }
    }

    /// Judges one check, keeping its first `keep` violations. Only an error that must stop the whole
    /// call is returned; any other is the verdict.
    pub fn judge(&self, entry: &Entry, keep: usize) -> Result<Judged> {
        let start = std::time::Instant::now();
        let verdict = Verdict::unjudged(entry, self.store, self.now);
        let mut judged = Judged { verdict, tally: Tally::keeping(keep), error: None };
        match self.examine(entry, &mut judged) {
            Err(error) if error.fatal => return Err(error),
            Err(error) => {
                judged.verdict.broke(&error);
                (judged.tally, judged.error) = (Tally::keeping(0), Some(error));
            }
            Ok(()) => {}
        }
        judged.verdict.duration_ms = start.elapsed().as_micros() as f64 / 1000.0;
        Ok(judged)
    }

    fn examine(&self, entry: &Entry, judged: &mut Judged) -> Result<()> {
        if let Some(damage) = &entry.damage {
            return Err(damage.clone());
        }
        let Judged { verdict, tally, .. } = judged;
        let sandbox = self.sandbox(entry);
        let readings = self.readings(entry, &sandbox)?;
        verdict.facts =
            readings.iter().map(|reading| (reading.name.into(), reading.provenance.clone())).collect();
        if let Some((reason, message)) =
            gaps(readings.iter().filter(|reading| reading.need != Need::Additive))
        {
            verdict.set(Status::Blind, reason, &message);
            return Ok(());
        }

        let composer = Composer { db: self.store.db, session: self.session, entry, readings: &readings };
        let can_race = sandbox.enter(self.context(&composer), || match entry.check.form()? {
            Form::Query(sql) => {
                let statement = composer.compose(sql)?;
                sandbox.run(&statement, &mut Violations::new(&entry.check, tally))?;
                Ok(statement.outside && entry.check.reconfirm)
            }
            Form::Coherence { left, right } => {
                let (left, right) = (composer.compose(left)?, composer.compose(right)?);
                let read = |side: &Statement, sink: &mut dyn Sink| sandbox.run(side, sink);
                coherence::compare(
                    &entry.check,
                    &|sink| read(&left, sink),
                    &|sink| read(&right, sink),
                    tally,
                )?;
                Ok(left.outside || right.outside)
            }
        })?;
        tally.finish();
        verdict.found(tally, self.options.sample());
        verdict.confirmed = !(can_race && tally.count > 0);

        match gaps(readings.iter()) {
            Some((reason, message)) if tally.count == 0 => verdict.set(Status::Blind, reason, &message),
            Some((_, message)) => verdict.note(&format!("there may be more, since {message}")),
            None => {}
        }
        let defaults = readings.iter().filter(|reading| matches!(reading.body, Body::Default));
        defaults
            .filter_map(|reading| reading.fact.default_note.as_deref())
            .for_each(|note| verdict.note(note));
        Ok(())
    }

    fn sandbox(&self, entry: &Entry) -> Sandbox<'a> {
        let path =
            self.store.db.postgres().map(|caller| entry.search_path.as_ref().unwrap_or(&caller.search_path));
        let search_path = path.map(|path| temp_last(path)).unwrap_or_default();
        Sandbox { store: self.store, session: self.session, search_path, timeout: self.options.timeout() }
    }

    fn context(&self, composer: &Composer) -> Context {
        let up = composer.readings.iter().filter(|reading| reading.is_up());
        let facts = up.filter_map(|Reading { name, provenance, .. }| {
            Some((name.to_string(), (provenance.from?, provenance.observed_at.unwrap_or(self.now))))
        });
        Context { now: self.now, facts: facts.collect(), bound: composer.bound() }
    }
}

/// The first reason for which facts keep a check from passing, and a message that names them all.
fn gaps<'a>(readings: impl Iterator<Item = &'a Reading<'a>>) -> Option<(&'static str, String)> {
    readings
        .filter_map(Reading::gap)
        .reduce(|(reason, earlier), (_, message)| (reason, format!("{earlier}; {message}")))
}
