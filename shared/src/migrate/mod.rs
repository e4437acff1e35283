//! `migrate_if_needed`: find out with reads whether a script has anything to do, and only then lock.

mod action;
mod apply;
mod classify;
mod definition;
mod explain;
mod foreign_keys;
mod object;
mod plan;
mod probe;
mod prober;
mod rows;
mod script;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use plan::{PLAN_COLUMNS, plan, probes};
use script::Script;

use crate::base::json::Map;
use crate::base::{Error, Kind, Result};
use crate::engine::Scope;
use crate::engine::Session;
use crate::store::{LOCK_TIMEOUT, Store};
use prober::Prober;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Options {
    apply: bool,
    probe: Option<String>,
    params: Map<serde_json::Value>,
    require: Vec<String>,
    lock_timeout_ms: Option<u32>,
}

impl Options {
    pub fn lock_timeout(&self) -> Duration {
        self.lock_timeout_ms.map_or(LOCK_TIMEOUT, |ms| Duration::from_millis(ms.into()))
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    UpToDate,
    Needed,
    Applied,
}

#[derive(Serialize)]
pub struct Outcome {
    pub status: Status,
    message: String,
    statements: Vec<Line>,
}

#[derive(Clone, Default, Serialize)]
struct Line {
    sql: String,
    needed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

/// What was found or done for each step of a script.
fn lines(script: &Script, needed: &[bool]) -> Vec<Line> {
    let mut lines: Vec<_> = script
        .statements
        .iter()
        .map(|statement| Line { sql: statement.sql.clone(), ..Line::default() })
        .collect();
    for (step, needed) in script.steps.iter().zip(needed) {
        for command in &step.commands {
            lines[command.statement].needed |= needed;
            lines[command.statement].note = command.action.note();
        }
    }
    lines
}

pub fn migrate(
    store: &mut Store,
    session: &Session,
    text: Option<&str>,
    options: &Options,
) -> Result<Outcome> {
    let (db, timeout) = (store.db, options.lock_timeout());
    let prober = Prober::new(store, session, text, options)?;
    let script = &*prober.script;
    let outcome = db.within(Scope::LockWait(timeout), || {
        if !options.require.is_empty() {
            db.retry_on_busy(timeout, || store.read(|store| crate::checks::select(store, Some(&options.require))))?;
        }
        let needed = match db.retry_on_busy(timeout, || prober.survey(store)) {
            // Postgres shows another session's finished migration through the catalog before it does
            // through the snapshot. Only under the lock is the answer sure.
            Err(error) if options.apply && db.schema_may_have_moved() && is_race(&error) => vec![true; script.steps.len()],
            needed => needed?,
        };
        let count = lines(script, &needed).iter().filter(|line| line.needed).count();
        let (status, statements) = match needed.contains(&true) {
            false => (Status::UpToDate, lines(script, &needed)),
            true if !options.apply => (Status::Needed, lines(script, &needed)),
            true => apply::apply(store, &prober, &needed, options)?,
        };
        let message = match status {
            Status::UpToDate => "nothing to do".into(),
            Status::Needed if text.is_none() => "the probe found work; to apply it, call again with the script and {\"apply\": true}".into(),
            Status::Needed => format!("{count} of {} statements have work to do; to apply them, call again with {{\"apply\": true}}", statements.len()),
            Status::Applied => "applied".into(),
        };
        Ok(Outcome { status, message, statements })
    });
    outcome.map_err(|error| explain::explain(store, script, error))
}

fn is_race(error: &Error) -> bool {
    error.kind == Kind::Rewritten || error.is_unresolved()
}
