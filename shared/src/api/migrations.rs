//! The calls for migrations and locks.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Request;
use crate::base::{Result, Value};
use crate::engine::Scope;
use crate::engine::locks::{Holder, JournalMode};
use crate::migrate::{self, MigrationOptions, MigrationStatus};
use crate::store::LOCK_TIMEOUT;

/// What `canary_journal_mode` returns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JournalModeOutcome {
    pub status: JournalModeStatus,
    pub mode: JournalMode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JournalModeStatus {
    Switched,
    Unchanged,
}

pub fn migrate(request: &Request) -> Result<Value> {
    let options: MigrationOptions = request.options(1)?;
    let mut store = request.store_within(options.lock_timeout())?;
    let outcome = migrate::migrate(&mut store, request.nullable(0)?, &options)?;
    Ok(request.written(
        &outcome,
        outcome.status == MigrationStatus::Applied
            || (options.mark_applied && outcome.status == MigrationStatus::Needed),
    ))
}

pub fn plan(request: &Request) -> Result<Vec<Vec<Value>>> {
    migrate::plan(&request.store()?, request.text(0)?, &request.options(1)?)
}

pub fn probes(request: &Request) -> Result<Value> {
    let sql = migrate::probes(&request.store()?, request.text(0)?, &request.options(1)?)?;
    Ok(sql.into())
}

/// Oldest first.
pub fn recorded(request: &Request) -> Result<Vec<Vec<Value>>> {
    let connection = request.store()?.connection;
    let mut recorded: Vec<_> =
        request.db.within(Scope::Snapshot, || connection.recorded_statements())?.into_iter().collect();
    recorded.sort_by_key(|(_, statement)| statement.applied_at);
    Ok(recorded
        .into_iter()
        .map(|(name, own)| vec![name.into(), own.sha256.into(), own.applied_at.into()])
        .collect())
}

pub fn journal_mode(request: &Request) -> Result<Value> {
    #[derive(Default, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Options {
        schema: Option<String>,
        lock_timeout_ms: Option<u32>,
    }
    let mode = JournalMode::named(request.text(0)?)?;
    let options: Options = request.options(1)?;
    let schema = options.schema.as_deref().unwrap_or("main");
    let timeout = options.lock_timeout_ms.map_or(LOCK_TIMEOUT, |ms| Duration::from_millis(ms.into()));
    let is_switched = request.db.engine().switch_journal_mode(request.db, schema, mode, timeout)?;
    let status = if is_switched { JournalModeStatus::Switched } else { JournalModeStatus::Unchanged };
    Ok(Value::json(&JournalModeOutcome { status, mode }))
}

pub fn lock_holders(request: &Request) -> Result<Vec<Vec<Value>>> {
    let holders = request.db.engine().lock_holders(request.db)?;
    Ok(holders.into_iter().map(Holder::row).collect())
}

/// The holders as one value. SQLite reads the schema before any table, even a virtual one, and an exclusive lock blocks that.
pub fn lock_report(request: &Request) -> Result<Value> {
    Ok(Value::json(&request.db.engine().lock_holders(request.db)?))
}
