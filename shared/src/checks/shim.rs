//! SHIM: the old way to judge checks. The new one is:
//!
//! ```text
//! let options = CycleOptions::<ClientState>::read(text)?;   // or CommonOptions::default()
//! let inputs = LiveInputs::new(store, session, &options.common).with_client(client);
//! let batch = Batch::judge(&inputs, select(store, only)?, Purpose::Cycle)?;   // inputs.now is its clock
//! let report = checks::attest(&inputs, declaration, &catalog_options)?;
//! ```
//!
//! `client` is an `Option<&dyn KeptByClient>`, which cycles implements for `ClientState`.
#![allow(dead_code)]

use std::time::Duration;

use super::{Batch, CommonOptions, CycleOptions, KeptByClient, LiveInputs, Purpose};
use crate::base::Result;
use crate::base::time::Instant;
use crate::cycles::client_state::ClientState;
use crate::engine::Session;
use crate::store::{Entry, Store};

// SHIM
#[derive(Default)]
pub struct Options<'a> {
    common: CommonOptions<'a>,
    pub only: Option<Vec<String>>,
    lock_timeout: Duration,
    pub ledger: Option<ClientState>,
}

impl<'a> std::ops::Deref for Options<'a> {
    type Target = CommonOptions<'a>;
    fn deref(&self) -> &Self::Target {
        &self.common
    }
}

impl<'a> Options<'a> {
    pub fn for_cycle(text: Option<&'a str>) -> Result<Self> {
        let CycleOptions { common, only, lock_timeout, client_state } = CycleOptions::read(text)?;
        Ok(Self { common, only, lock_timeout, ledger: client_state })
    }

    pub fn lock_timeout(&self) -> Duration {
        self.lock_timeout
    }
}

impl KeptByClient for Options<'_> {
    fn markers(&self, key: &str) -> Option<super::Markers> {
        self.ledger.as_ref()?.markers(key)
    }

    fn memory(&self, key: &str) -> Option<(Instant, String)> {
        self.ledger.as_ref()?.memory(key)
    }
}

// SHIM
pub struct Evaluator<'a> {
    inputs: LiveInputs<'a>,
    pub now: Instant,
}

impl<'a> Evaluator<'a> {
    pub fn new(store: &'a Store<'a>, session: &'a Session, options: &'a Options<'a>) -> Self {
        let inputs = LiveInputs::new(store, session, options).with_client(Some(options));
        Self { now: inputs.now, inputs }
    }

    pub fn panel(&self, entries: Vec<Entry>, purpose: Purpose) -> Result<Batch> {
        Batch::judge(&self.inputs, entries, purpose)
    }

    pub fn attest(
        &self,
        declaration: &str,
        options: &crate::model::catalog_options::CatalogOptions,
    ) -> Result<crate::catalog::attest::Report> {
        super::attest(&self.inputs, declaration, options)
    }
}
