//! All that a check reads besides its own definition: the live database and the call's facts, or an
//! example that stands in for both.

mod example;
mod live;
mod real_tables;

pub use example::{ExampleCycle, ExampleFixture};
pub use live::{KeptByClient, LiveInputs};

use super::CommonOptions;
use super::kinds::rule::SharedFinding;
use super::memory::LoadedMemory;
use crate::base::time::Instant;
use crate::base::{Result, Rows, Value};
use crate::catalog::attest::AttestationReport;
use crate::engine::search_path::{self, SearchPath};
use crate::engine::{Master, Misreading, Sandbox, SpoiledBy};
use crate::model::facts::{Body, Provenance, Source};
use crate::model::pack::kinds::Attestation;
use crate::model::pack::{Fact, Memory, PackScope, Params};
use crate::sql::{Relation, UserQuery};
use crate::store::{Connection, Entry};

pub trait Inputs {
    fn connection(&self) -> &Connection<'_>;

    fn options(&self) -> &CommonOptions<'_>;

    fn now(&self) -> Instant;

    /// The values of the parameters of the check's pack.
    fn params(&self, entry: &Entry) -> Params;

    /// Call it outside the sandbox.
    fn fact(&self, name: &str, fact: &Fact, sandbox: &Sandbox) -> Result<SuppliedFact>;

    fn memory<'m>(&self, entry: &Entry, memory: &'m Memory) -> Result<LoadedMemory<'m>>;

    /// Refuses a query that could read something other than these inputs.
    fn admit(&self, query: &UserQuery) -> Result<()>;

    /// Refuses a table that is read where no WITH clause can stand in for it, unless real ones may be read.
    fn admit_real_table(&self, name: &str) -> Result<()>;

    /// Call it inside the sandbox.
    fn has_table(&self, table: &Relation, sandbox: &Sandbox) -> Result<bool>;

    /// What a query must read in place of the table that the engine would find by this name, if
    /// anything. Values that it needs are added to `params`. Call it inside the sandbox.
    fn substitute(
        &self,
        name: &str,
        scope: &PackScope,
        sandbox: &Sandbox,
        params: &mut Vec<Value>,
    ) -> Result<Option<Substitute>>;

    /// Those of the stored view of this name, if there is one. Call it inside the sandbox.
    fn misreadings(&self, relation: &Relation, sandbox: &Sandbox) -> Result<Vec<Misreading>>;

    /// What a scan for several rules has found for this one, if there was such a scan.
    fn take_shared_finding(&self, entry: &Entry) -> Option<SharedFinding>;

    fn attest(&self, attestation: &Attestation) -> Result<AttestationReport>;

    /// For SQL that was installed with this `search_path`, or else for the caller's own.
    fn sandbox(&self, installed: Option<&SearchPath>) -> Result<Sandbox<'_>> {
        let connection = self.connection();
        Ok(Sandbox {
            db: connection.db,
            session: connection.session,
            location: &connection.location,
            search_path: search_path::for_check(connection.db, installed)?,
            timeout: self.options().timeout,
            spoiled_by: SpoiledBy::NewDefinition,
            master: Master::default(),
        })
    }
}

pub struct SuppliedFact {
    pub provenance: Provenance,
    pub body: Body,
}

impl SuppliedFact {
    /// For a fact that nothing supplies: its default, if it has one.
    fn fallback(fact: &Fact) -> Self {
        match fact.default {
            Some(_) => Self { provenance: Provenance::up(Source::Default), body: Body::Default },
            None => Self { provenance: Provenance::NOT_READ, body: Body::Rows(Rows::default()) },
        }
    }
}

/// What stands in for a table.
pub struct Substitute {
    /// An item of a WITH clause, which begins with the table's name.
    pub clause: String,
    /// The optional columns that the table lacks, and that this gives as NULL.
    pub absent_columns: Vec<String>,
}
