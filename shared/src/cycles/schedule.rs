//! The current role's job, which runs cycles from inside the database.

use super::client_state::ClientState;
use super::results::{Effect, Scheduled, Unscheduled};
use crate::base::{Error, Result};
use crate::checks::{CheckSource, CycleOptions};
use crate::engine::Database;
use crate::store::Store;

/// `options` are those of `canary_run`. They are checked here, since nobody sees a job's result.
pub fn schedule(store: &mut Store, cron: &str, options: Option<&str>) -> Result<Scheduled> {
    let parsed = CycleOptions::<ClientState>::read(options)?;
    if parsed.common.now.is_some() || parsed.client_state.is_some() || !parsed.common.facts.is_empty() {
        let message =
            "options: a job can't have `now`, `facts` or `ledger`, which would be the same for ever";
        return Err(Error::input(message).hint("Send facts with canary_report."));
    }
    let db = store.db();
    let scheduler = db.engine().scheduler(db)?;
    let command = scheduler.command(db, options)?;
    if parsed.choice.is_made() {
        store.read(|store| parsed.choice.apply(&CheckSource::new(store, None), &[]))?;
    }
    let job_id = scheduler.schedule(db, cron, &command)?;
    Ok(Scheduled { status: Effect::Scheduled, job_id, cron: cron.into(), command })
}

pub fn unschedule(db: &dyn Database) -> Result<Unscheduled> {
    let removed = db.engine().scheduler(db)?.unschedule(db)?;
    Ok(Unscheduled { status: if removed { Effect::Unscheduled } else { Effect::Unchanged } })
}
