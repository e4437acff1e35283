//! Collecting facts, and passing them to a call.

mod collector;
mod formats;

use std::collections::BTreeMap;
use std::sync::Arc;

use canary_core::api::results::BaselineKey;
use canary_core::base::Subject;
use canary_core::base::time::Instant;
use canary_core::client::{ClientState, validate_fact};
use canary_core::{Error, Kind, Result};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Number, Value as Json, json};

use crate::args::{Judging, Named, Reading};
use crate::baseline::Baseline;
use crate::db::Target;
use crate::output::{self, Progress};
use crate::{input, stop};

/// The name of a fact that comes from a pipe, which a second reading would find empty.
pub fn readable_once(args: &Reading) -> Option<&str> {
    let is_pipe =
        |file: &str| file == "-" || std::fs::metadata(file).is_ok_and(|metadata| !metadata.is_file());
    let fact = args.facts.iter().find(|fact| fact.value.strip_prefix('@').is_some_and(is_pipe))?;
    Some(&fact.name)
}

/// The options of a call that judges.
#[derive(Clone, Default, Serialize)]
pub struct CallOptions {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    only: Vec<String>,
    // A 0.1 extension refuses an option that it doesn't know, so none of these is sent unasked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    skip: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub left_out: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    full: bool,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    baseline: BTreeMap<String, Vec<BaselineKey>>,
    #[serde(flatten)]
    pub acceptance: Option<Acceptance>,
    facts: BTreeMap<String, Box<RawValue>>,
    params: BTreeMap<String, Number>,
    timeout_ms: Option<u128>,
    sample: Option<u32>,
    pub now: Option<Instant>,
    pub pack: Option<String>,
    #[serde(rename = "ledger")]
    pub client_state: Option<ClientState>,
    /// A fact that no pack declares is left out, rather than refused as a misspelling.
    #[serde(skip)]
    pub is_lenient: bool,
    /// The keys of every database, of which `baseline` has one's.
    #[serde(skip)]
    baseline_file: Arc<Baseline>,
    #[serde(skip)]
    tenant: Option<String>,
}

/// The options that only `canary_accept` has.
#[derive(Clone, Serialize)]
pub struct Acceptance {
    pub keys: Option<Vec<Json>>,
    pub until: Option<String>,
    pub store: bool,
}

fn refuse_unusable_facts(facts: &[Named]) -> Result<()> {
    let mut names: Vec<_> = facts.iter().map(|fact| &fact.name).collect();
    names.sort();
    if let Some(twice) = names.windows(2).find(|two| two[0] == two[1]) {
        return Err(Error::input(format!("--fact {} is given twice", twice[0])));
    }
    if let Some(fact) = facts.iter().find(|fact| fact.value.trim().is_empty()) {
        return Err(Error::input(format!("--fact {} has no command", fact.name)));
    }
    Ok(())
}

fn numbers(params: &[Named]) -> Result<BTreeMap<String, Number>> {
    let mut numbers = BTreeMap::new();
    for Named { name, value } in params {
        let number = value.parse().map_err(|_| Error::input(format!("--param {name} must be a number")))?;
        numbers.insert(name.clone(), number);
    }
    Ok(numbers)
}

fn fixed_clock(text: &str) -> Result<Instant> {
    Instant::parse(text).ok_or_else(|| Error::input("--now must be a time such as 2026-01-02T03:04:05Z"))
}

impl CallOptions {
    /// It reads the files that the arguments name. Each database then takes [`Self::for_target`].
    pub fn new(args: &Reading) -> Result<Self> {
        let baseline_file =
            args.baseline.as_deref().map(Baseline::read).transpose()?.unwrap_or_default().into();
        Ok(Self { baseline_file, ..Self::without_baseline(args)? })
    }

    pub fn without_baseline(args: &Reading) -> Result<Self> {
        refuse_unusable_facts(&args.facts)?;
        if let Some(name) = readable_once(args).filter(|_| args.databases.each.is_asked()) {
            return Err(Error::input(format!(
                "--fact {name} is not a regular file, so it can't be read for every database"
            )));
        }
        Ok(Self {
            params: numbers(&args.params)?,
            timeout_ms: args.timeout.map(|timeout| timeout.as_millis()),
            pack: args
                .pack
                .as_deref()
                .map(|pack| input::pack(pack, Target::dialect_of(&args.databases)))
                .transpose()?,
            ..Self::default()
        })
    }

    pub fn for_judging(args: &Judging) -> Result<Self> {
        Ok(Self {
            only: args.ids.clone(),
            tags: args.tags.clone(),
            skip: args.skip.clone(),
            sample: args.sample,
            full: args.full,
            ..Self::new(&args.reading)?
        })
    }

    pub fn at(self, now: Option<&str>) -> Result<Self> {
        Ok(Self { now: now.map(fixed_clock).transpose()?, ..self })
    }

    pub fn for_target(&self, target: &Target) -> Self {
        let baseline = self.baseline_file.keys_of(target.tenant.as_deref());
        Self { baseline, tenant: target.tenant.clone(), ..self.clone() }
    }

    /// The ids that the database would quote in an error.
    pub fn ids(&self) -> Vec<String> {
        [&self.only[..], &self.skip].concat()
    }

    /// Runs the collectors side by side, so that their readings are close in time.
    pub fn collect(&mut self, args: &Reading) -> Result<()> {
        let _progress = if args.facts.is_empty() { None } else { Some(Progress::start("collecting facts")) };
        let start = Instant::now();
        let read = |source: &str| {
            let collected = collector::collect(source, args.fact_timeout, self.tenant.as_deref())?;
            let observed_at = self.now.or(collected.written_at).unwrap_or(start);
            let envelope = formats::envelope(&collected.text, observed_at)?;
            validate_fact(envelope.get())?;
            Ok(envelope)
        };
        let readings: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> = args.facts.iter().map(|fact| scope.spawn(|| read(&fact.value))).collect();
            threads.into_iter().map(|thread| thread.join()).collect()
        });
        stop::check()?;
        for (fact, reading) in args.facts.iter().zip(readings) {
            match reading.unwrap_or_else(|panic| Err(Error::from_panic(&*panic))) {
                Ok(envelope) => {
                    self.facts.insert(fact.name.clone(), envelope);
                }
                Err(error) => self.give_up_on(&fact.name, &error.message)?,
            }
        }
        Ok(())
    }

    fn give_up_on(&mut self, name: &str, why: &str) -> Result<()> {
        output::warn(&format!("the fact {name} is unavailable: {why}"));
        let envelope = to_raw_value(&json!({ "error": why })).map_err(Error::internal)?;
        self.facts.insert(name.into(), envelope);
        Ok(())
    }

    pub fn json(&self) -> Result<String> {
        serde_json::to_string(self).map_err(Error::internal)
    }

    /// Makes a call. A fact whose rows don't fit its declaration is refused with the whole call, so
    /// that is made again without it: one bad collector must not stop every check.
    pub fn pass_to<T>(&mut self, call: impl Fn(&str) -> Result<T>) -> Result<T> {
        let mut given_up = Vec::new();
        loop {
            let error = match call(&self.json()?) {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let name = match error.subject.as_deref() {
                Some(Subject::Fact(name)) if self.facts.contains_key(name) => name,
                _ => return Err(error),
            };
            match error.kind {
                Kind::UndeclaredFact if self.is_lenient => {
                    output::warn(&format!(
                        "no installed or bundled pack declares the fact {name}, so it is left out"
                    ));
                    self.facts.remove(name);
                }
                Kind::BadFact if !given_up.contains(name) => {
                    self.give_up_on(name, from_path_of_fact(&error.message, name))?;
                    given_up.push(name.clone());
                }
                _ => return Err(error),
            }
        }
    }
}

/// The message from the fact's place in the options onwards. What comes before names the call.
fn from_path_of_fact<'a>(message: &'a str, name: &str) -> &'a str {
    let start = message.find(&format!("facts.{name}")).unwrap_or(0);
    &message[start..]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Passes the fact `stock` to a call that refuses its rows, and returns the options that were accepted.
    fn pass(kind: Kind, subject: &str, is_lenient: bool) -> Result<serde_json::Value> {
        let mut options = CallOptions { is_lenient, ..CallOptions::default() };
        options.facts.insert("stock".into(), to_raw_value(&json!({ "rows": [] })).unwrap());
        options.pass_to(|json| {
            if json.contains("rows") {
                return Err(Error::new(kind, "any words").about(Subject::Fact(subject.into())));
            }
            Ok(serde_json::from_str(json).unwrap())
        })
    }

    #[test]
    fn a_fact_that_does_not_fit_is_passed_as_unavailable() {
        let accepted = pass(Kind::BadFact, "stock", false).unwrap();
        assert_eq!(accepted["facts"], json!({ "stock": { "error": "any words" } }));
    }

    #[test]
    fn an_undeclared_fact_is_left_out_only_when_lenient() {
        assert_eq!(pass(Kind::UndeclaredFact, "stock", true).unwrap()["facts"], json!({}));
        assert_eq!(pass(Kind::UndeclaredFact, "stock", false).unwrap_err().kind, Kind::UndeclaredFact);
    }

    #[test]
    fn an_error_about_a_fact_that_was_not_passed_ends_the_call() {
        assert_eq!(pass(Kind::BadFact, "orders", true).unwrap_err().kind, Kind::BadFact);
    }
}
