//! The options of a call that judges.

use std::time::Duration;

use serde::Deserialize;

use crate::base::json::{self, Map};
use crate::base::limits::{OPTIONS, SAMPLE};
use crate::base::time::Instant;
use crate::base::{Error, Result};
use crate::cycles::client_state::ClientState;
use crate::model::facts::FactInput;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Options<'a> {
    #[serde(borrow)]
    pub facts: Map<FactInput<'a>>,
    pub params: crate::model::pack::Params,
    pub now: Option<Instant>,
    timeout_ms: Option<std::num::NonZeroU32>,
    sample: Option<usize>,
    pub only: Option<Vec<String>>,
    lock_timeout_ms: Option<u32>,
    /// A pack that stands in for all that is installed.
    pub pack: Option<String>,
    pub ledger: Option<ClientState>,
}

impl<'a> Options<'a> {
    fn read(text: Option<&'a str>) -> Result<Self> {
        let options: Self =
            text.map(|text| json::read(text, "options", &OPTIONS)).transpose()?.unwrap_or_default();
        SAMPLE.check(options.sample(), "options: `sample`")?;
        Ok(options)
    }

    pub fn for_cycle(text: Option<&'a str>) -> Result<Self> {
        let options = Self::read(text)?;
        if options.pack.is_some() {
            return Err(Error::input("options: a cycle judges installed checks, so it can't try a `pack`"));
        }
        Ok(options)
    }

    pub fn for_checks(text: Option<&'a str>) -> Result<Self> {
        let options = Self::read(text)?;
        if options.lock_timeout_ms.is_some() {
            return Err(Error::input("options: `lock_timeout_ms` is for calls that write"));
        }
        if options.ledger.is_some() {
            return Err(Error::input("options: `ledger` is for cycles"));
        }
        Ok(options)
    }

    pub fn for_one_check(text: Option<&'a str>) -> Result<Self> {
        let options = Self::for_checks(text)?;
        if options.only.is_some() {
            return Err(Error::input("options: `only` is for calls that judge several checks"));
        }
        Ok(options)
    }

    pub fn sample(&self) -> usize {
        self.sample.unwrap_or(10)
    }

    pub fn lock_timeout(&self) -> Duration {
        self.lock_timeout_ms.map_or(crate::store::LOCK_TIMEOUT, |ms| Duration::from_millis(ms.into()))
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.timeout_ms.map(|ms| Duration::from_millis(ms.get().into()))
    }
}
