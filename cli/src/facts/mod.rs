//! Collecting facts, and passing them to a call.

mod collector;
mod formats;

use std::collections::BTreeMap;

use canary_core::base::time::Instant;
use canary_core::client::{ClientState, UNDECLARED, validate_fact};
use canary_core::{Error, Result};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Number, json};

use crate::args::Judging;
use crate::output;

/// A fact that comes from a pipe, which a second reading would find empty.
pub fn readable_once(args: &Judging) -> Option<&str> {
    let is_pipe =
        |file: &str| file == "-" || std::fs::metadata(file).is_ok_and(|metadata| !metadata.is_file());
    args.facts
        .iter()
        .find(|(_, source)| source.strip_prefix('@').is_some_and(is_pipe))
        .map(|(name, _)| name.as_str())
}

/// The options of a call that judges.
#[derive(Default, Serialize)]
pub struct Options {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    only: Vec<String>,
    facts: BTreeMap<String, Box<RawValue>>,
    params: BTreeMap<String, Number>,
    timeout_ms: Option<u128>,
    sample: Option<u32>,
    now: Option<Instant>,
    pub pack: Option<String>,
    pub ledger: Option<ClientState>,
    /// A fact that no pack declares is left out, rather than refused as a misspelling.
    #[serde(skip)]
    pub is_lenient: bool,
}

impl Options {
    pub fn new(args: &Judging, now: Option<&str>) -> Result<Self> {
        let mut names: Vec<_> = args.facts.iter().map(|(name, _)| name).collect();
        names.sort();
        if let Some(twice) = names.windows(2).find(|two| two[0] == two[1]) {
            return Err(Error::input(format!("--fact {} is given twice", twice[0])));
        }
        if let Some((name, _)) = args.facts.iter().find(|(_, command)| command.trim().is_empty()) {
            return Err(Error::input(format!("--fact {name} has no command")));
        }
        let param = |(name, value): &(String, String)| {
            let number = value.parse().map_err(|_| Error::input(format!("--param {name} must be a number")));
            number.map(|number| (name.clone(), number))
        };
        let time = |text| {
            Instant::parse(text)
                .ok_or_else(|| Error::input("--now must be a time such as 2026-01-02T03:04:05Z"))
        };
        Ok(Self {
            only: args.ids.iter().map(|id| crate::secrets::masked(id).into()).collect(),
            params: args.params.iter().map(param).collect::<Result<_>>()?,
            timeout_ms: args.timeout.map(|timeout| timeout.as_millis()),
            sample: args.sample,
            now: now.map(time).transpose()?,
            ..Self::default()
        })
    }

    /// Runs the collectors side by side, so that their readings are close in time.
    pub fn collect(&mut self, args: &Judging) -> Result<()> {
        let _progress = (!args.facts.is_empty()).then(|| output::Progress::start("collecting facts"));
        let start = Instant::now();
        let read = |source: &str| {
            let (text, written_at) = match source.strip_prefix('@') {
                Some(file) => collector::read(file, args.fact_timeout)?,
                None => (collector::run(source, args.fact_timeout)?, None),
            };
            let fact = formats::envelope(&text, self.now.or(written_at).unwrap_or(start))?;
            validate_fact(fact.get()).map(|()| fact)
        };
        let readings: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> = args.facts.iter().map(|(_, source)| scope.spawn(|| read(source))).collect();
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| Err(Error::from_panic(&panic))))
                .collect()
        });
        crate::stop::check()?;
        for ((name, _), reading) in args.facts.iter().zip(readings) {
            match reading {
                Ok(fact) => drop(self.facts.insert(name.clone(), fact)),
                Err(error) => self.give_up_on(name, &error.message)?,
            }
        }
        Ok(())
    }

    fn give_up_on(&mut self, name: &str, why: &str) -> Result<()> {
        output::warn(&format!("the fact {name} is unavailable: {why}"));
        self.facts.insert(name.into(), to_raw_value(&json!({ "error": why })).map_err(Error::internal)?);
        Ok(())
    }

    pub fn json(&self) -> Result<String> {
        serde_json::to_string(self).map_err(Error::internal)
    }

    /// Makes a call. A fact whose rows don't fit its declaration is refused with the whole call, so
    /// that is made again without it: one bad collector must not stop every check.
    pub fn pass_to<T>(&mut self, call: impl Fn(&str) -> Result<T>) -> Result<T> {
        loop {
            let error = match call(&self.json()?) {
                Err(error) if error.sqlstate() == "22023" => error,
                result => return result,
            };
            let is_undeclared = |name: &&String| error.message.contains(&format!("{UNDECLARED} {name:?}"));
            if let Some(name) = self.facts.keys().find(is_undeclared).filter(|_| self.is_lenient).cloned() {
                output::warn(&format!("{UNDECLARED} {name}, so it is left out"));
                self.facts.remove(&name);
                continue;
            }
            let blamed = self.facts.iter().find_map(|(name, fact)| {
                let at =
                    [':', '['].iter().find_map(|next| error.message.find(&format!("facts.{name}{next}")))?;
                (!fact.get().starts_with(r#"{"error""#)).then(|| (name.clone(), at))
            });
            let Some((name, at)) = blamed else { return Err(error) };
            self.give_up_on(&name, &error.message[at..])?;
        }
    }
}
