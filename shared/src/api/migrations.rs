//! The calls for migrations and locks.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::Request;
use crate::base::{Result, Value};
use crate::engine::locks::{self, Holder, journal};
use crate::migrate::{self, Status};
use crate::store::LOCK_TIMEOUT;

pub fn migrate(request: &Request) -> Result<Value> {
    let options: migrate::Options = request.options(1)?;
    let mut store = request.store_within(options.lock_timeout())?;
    let outcome = migrate::migrate(&mut store, request.session, request.nullable(0)?, &options)?;
    Ok(request.written(&outcome, outcome.status == Status::Applied))
}

pub fn plan(request: &Request) -> Result<Vec<Vec<Value>>> {
    migrate::plan(&request.store()?, request.session, request.text(0)?, &request.options(1)?)
}

pub fn journal_mode(request: &Request) -> Result<Value> {
    #[derive(Default, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Options {
        schema: Option<String>,
        lock_timeout_ms: Option<u32>,
    }
    let (mode, options) = (journal::known(request.text(0)?)?, request.options::<Options>(1)?);
    let timeout = options.lock_timeout_ms.map_or(LOCK_TIMEOUT, |ms| Duration::from_millis(ms.into()));
    let switched = journal::switch(request.db, options.schema.as_deref().unwrap_or("main"), mode, timeout)?;
    Ok(Value::json(&json!({ "status": if switched { "switched" } else { "unchanged" }, "mode": mode })))
}

pub fn lock_holders(request: &Request) -> Result<Vec<Vec<Value>>> {
    Ok(locks::holders(request.db)?.into_iter().map(Holder::row).collect())
}

/// SQLite reads the schema before any table, even a virtual one, and an exclusive lock blocks that.
pub fn lock_report(request: &Request) -> Result<Value> {
    Ok(Value::json(&locks::holders(request.db)?))
}

pub fn probes(request: &Request) -> Result<Value> {
    migrate::probes(&request.store()?, request.session, request.text(0)?, &request.options(1)?)
        .map(Value::from)
}
