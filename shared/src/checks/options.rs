//! The options of the calls that judge checks: a type for each kind of call, read from one JSON form.

use std::num::NonZeroU32;
use std::time::Duration;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value as Json;

use super::Choice;
use super::accept::Terms;
use crate::base::json::{self, Map};
use crate::base::limits::{OPTIONS, SAMPLE};
use crate::base::time::Instant;
use crate::base::{Error, Result};
use crate::model::acceptance::BaselineKey;
use crate::model::facts::FactInput;
use crate::model::pack::{Names, Params};
use crate::store::LOCK_TIMEOUT;

const DEFAULT_SAMPLE: usize = 10;

/// What every call that judges can be given.
pub struct CommonOptions<'a> {
    pub facts: Map<FactInput<'a>>,
    pub params: Params,
    pub now: Option<Instant>,
    /// The time limit of each check.
    pub timeout: Option<Duration>,
    /// How many violations a verdict shows.
    pub sample: usize,
    /// By a check's id, keys that are accepted for this call.
    pub baseline: Map<Vec<BaselineKey>>,
    /// Even a tracked check is judged in full.
    pub full: bool,
}

impl Default for CommonOptions<'_> {
    fn default() -> Self {
        Self {
            facts: Map::default(),
            params: Params::default(),
            now: None,
            timeout: None,
            sample: DEFAULT_SAMPLE,
            baseline: Map::default(),
            full: false,
        }
    }
}

/// Those of a call that judges one check, such as `canary_check`.
pub struct OneCheckOptions<'a> {
    pub common: CommonOptions<'a>,
    /// A pack that stands in for all that is installed.
    pub pack: Option<String>,
}

/// Those of `canary_checks`.
pub struct ManyChecksOptions<'a> {
    pub common: CommonOptions<'a>,
    /// A pack that stands in for all that is installed.
    pub pack: Option<String>,
    pub choice: Choice,
    /// Each check that is left out has a row too.
    pub lists_left_out: bool,
}

/// Those of `canary_accept`.
pub struct AcceptOptions<'a> {
    pub check: OneCheckOptions<'a>,
    pub terms: Terms,
}

/// Those of `canary_run`. `State` is what the client keeps between cycles.
pub struct CycleOptions<'a, State> {
    pub common: CommonOptions<'a>,
    /// A pack that stands in for all that is installed. The client then keeps all the state.
    pub pack: Option<String>,
    pub choice: Choice,
    pub lock_timeout: Duration,
    pub client_state: Option<State>,
}

impl<'a> OneCheckOptions<'a> {
    pub fn read(text: Option<&'a str>) -> Result<Self> {
        Self::of(Options::read(text)?)
    }

    fn of(written: Options<'a, IgnoredAny>) -> Result<Self> {
        let ManyChecksOptions { common, pack, choice, lists_left_out } = ManyChecksOptions::of(written)?;
        if choice.only.is_some() {
            return Err(Error::input("options: `only` is for calls that judge several checks"));
        }
        if choice.is_made() || lists_left_out {
            return Err(Error::input(
                "options: `tags`, `skip` and `left_out` are for calls that judge several checks",
            ));
        }
        Ok(Self { common, pack })
    }
}

impl<'a> AcceptOptions<'a> {
    pub fn read(text: Option<&'a str>) -> Result<Self> {
        let mut written = Options::read(text)?;
        let is_stored = written.store.take().unwrap_or(true);
        let terms = Terms { keys: written.keys.take(), until: written.until.take(), is_stored };
        if is_stored && written.pack.is_some() {
            return Err(Error::input("options: nothing is stored for a `pack` that is only tried")
                .hint("Install it, or keep its keys in a baseline."));
        }
        Ok(Self { check: OneCheckOptions::of(written)?, terms })
    }
}

impl<'a> ManyChecksOptions<'a> {
    pub fn read(text: Option<&'a str>) -> Result<Self> {
        Self::of(Options::read(text)?)
    }

    fn of(mut written: Options<'a, IgnoredAny>) -> Result<Self> {
        let common = written.take_common()?;
        if written.lock_timeout_ms.is_some() {
            return Err(Error::input("options: `lock_timeout_ms` is for calls that write"));
        }
        if written.client_state.is_some() {
            return Err(Error::input("options: `ledger` is for cycles"));
        }
        Ok(Self {
            common,
            choice: written.take_choice(),
            pack: written.pack,
            lists_left_out: written.left_out,
        })
    }
}

impl<'a, State: DeserializeOwned> CycleOptions<'a, State> {
    pub fn read(text: Option<&'a str>) -> Result<Self> {
        let mut written = Options::<State>::read(text)?;
        let common = written.take_common()?;
        if written.pack.is_some() && written.client_state.is_none() {
            return Err(Error::input("options: a cycle judges installed checks, so it can't try a `pack`"));
        }
        Ok(Self {
            common,
            choice: written.take_choice(),
            pack: written.pack,
            lock_timeout: written.lock_timeout_ms.map_or(LOCK_TIMEOUT, milliseconds),
            client_state: written.client_state,
        })
    }
}

/// The JSON form has the options of every call, so that a misplaced one is told where it belongs.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options<'a, State> {
    #[serde(borrow, default)]
    facts: Map<FactInput<'a>>,
    #[serde(default)]
    params: Params,
    now: Option<Instant>,
    timeout_ms: Option<NonZeroU32>,
    sample: Option<usize>,
    #[serde(default)]
    baseline: Map<Vec<BaselineKey>>,
    #[serde(default)]
    full: bool,
    only: Option<Vec<String>>,
    tags: Option<Names>,
    #[serde(default)]
    skip: Names,
    #[serde(default)]
    left_out: bool,
    keys: Option<Vec<Json>>,
    until: Option<Json>,
    store: Option<bool>,
    lock_timeout_ms: Option<u32>,
    pack: Option<String>,
    #[serde(rename = "ledger")]
    client_state: Option<State>,
}

impl<'a, State: DeserializeOwned> Options<'a, State> {
    fn read(text: Option<&'a str>) -> Result<Self> {
        json::read_uncounted(text.unwrap_or("{}"), "options", &OPTIONS)
    }

    fn take_choice(&mut self) -> Choice {
        Choice {
            only: self.only.take(),
            tags: self.tags.take().map(|tags| tags.0),
            skip: std::mem::take(&mut self.skip.0),
        }
    }

    fn take_common(&mut self) -> Result<CommonOptions<'a>> {
        if self.keys.is_some() || self.until.is_some() || self.store.is_some() {
            return Err(Error::input("options: `keys`, `until` and `store` are for canary_accept"));
        }
        let sample = self.sample.unwrap_or(DEFAULT_SAMPLE);
        SAMPLE.check(sample, "options: `sample`")?;
        Ok(CommonOptions {
            facts: std::mem::take(&mut self.facts),
            params: std::mem::take(&mut self.params),
            now: self.now,
            timeout: self.timeout_ms.map(|limit| milliseconds(limit.get())),
            sample,
            baseline: std::mem::take(&mut self.baseline),
            full: self.full,
        })
    }
}

fn milliseconds(count: u32) -> Duration {
    Duration::from_millis(count.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal<T>(options: Result<T>) -> String {
        options.err().expect("the options are refused").message
    }

    #[test]
    fn an_option_of_another_call_is_told_where_it_belongs() {
        assert_eq!(
            refusal(OneCheckOptions::read(Some(r#"{"only": []}"#))),
            "options: `only` is for calls that judge several checks"
        );
        assert_eq!(
            refusal(ManyChecksOptions::read(Some(r#"{"lock_timeout_ms": 1}"#))),
            "options: `lock_timeout_ms` is for calls that write"
        );
        assert_eq!(
            refusal(ManyChecksOptions::read(Some(r#"{"ledger": {}}"#))),
            "options: `ledger` is for cycles"
        );
        assert_eq!(
            refusal(CycleOptions::<IgnoredAny>::read(Some(r#"{"pack": "fleet"}"#))),
            "options: a cycle judges installed checks, so it can't try a `pack`"
        );
    }

    #[test]
    fn a_cycle_without_options_gets_the_defaults() {
        let options = CycleOptions::<IgnoredAny>::read(None).unwrap();
        assert_eq!(options.common.sample, 10);
        assert_eq!(options.common.timeout, None);
        assert_eq!(options.lock_timeout, LOCK_TIMEOUT);
    }
}
