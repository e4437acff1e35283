//! The calls for known violations.

use super::checks::judge;
use super::{Request, Table};
use crate::base::{Result, Value};
use crate::checks::accept::{self, AcceptStatus};
use crate::checks::{AcceptOptions, OneCheckOptions, Purpose};

pub fn accept(request: &Request) -> Result<Value> {
    let id = request.text(0)?;
    let why = request.text(1)?;
    let AcceptOptions { check: OneCheckOptions { common, pack }, terms } =
        AcceptOptions::read(request.optional(2)?)?;
    let mut store = request.store()?;
    let batch = judge(&mut store, &common, pack.as_deref(), Purpose::Findings, &mut |inputs| {
        inputs.shows_accepted = true;
        Ok(vec![inputs.checks.find(id)?])
    })?;
    let entry = batch.items()[0].entry.clone();
    let outcome = accept::accept(&mut store, &entry, &batch.into_findings()?, why, &terms)?;
    Ok(request.written(&outcome, outcome.status == AcceptStatus::Accepted))
}

pub fn unaccept(request: &Request) -> Result<Value> {
    let outcome = accept::unaccept(&mut request.store()?, request.text(0)?)?;
    Ok(request.written(&outcome, outcome.status == AcceptStatus::Unaccepted))
}

pub fn list(request: &Request) -> Result<Table> {
    Table::spooled(request.db, &|add| request.store()?.read(|store| accept::list(store, add)))
}
