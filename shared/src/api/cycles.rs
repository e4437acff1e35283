//! The calls that run cycles, steer them, and show what they have recorded.

use serde::Deserialize;

use super::{Request, Table};
use crate::base::time::{Instant, TimeSpan};
use crate::base::{Error, Result, Value};
use crate::checks::CycleOptions;
use crate::cycles::results::{Cause, Effect, StatusRow};
use crate::cycles::{configure, outbox, report, run, schedule, status};
use crate::engine::state::EVERY_FIVE_MINUTES;
use crate::model::facts::FactInput;

/// The options of a call that has only `now`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Clock {
    now: Option<Instant>,
}

fn now(request: &Request, index: usize) -> Result<Instant> {
    Ok(request.options::<Clock>(index)?.now.unwrap_or_else(Instant::now))
}

fn duration(request: &Request, index: usize) -> Result<TimeSpan> {
    TimeSpan::parse(request.text(index)?).map_err(Error::input)
}

fn alert_id(request: &Request) -> Result<i64> {
    // Some drivers bind every number as a double, and some as text.
    let argument = request.args[0].clone().canonical();
    let id = argument.text().and_then(|digits| digits.parse().ok());
    id.ok_or_else(|| Error::input("the argument `id` must be an alert's number"))
}

pub fn run(request: &Request) -> Result<Value> {
    let options = CycleOptions::read(request.optional(0)?)?;
    let cycle = run::run(&mut request.store()?, options)?;
    for verdict in &cycle.checks {
        super::checks::warn(request, verdict);
    }
    if let Some(cause) = cycle.cause
        && cause != Cause::Superseded
    {
        request.db.warn(&format!("canary cycle not recorded: {}", cause.name()));
    }
    Ok(request.written(&cycle, cycle.recorded))
}

pub fn report(request: &Request) -> Result<Value> {
    let name = request.text(0)?;
    let input = FactInput::read(request.text(1)?)
        .map_err(|error| error.hint(r#"Give JSON: a list of rows, or {"error": "why"}."#))?;
    let reported = report::report(&mut request.store()?, name, &input)?;
    Ok(request.written(&reported, true))
}

pub fn status(request: &Request) -> Result<Vec<Vec<Value>>> {
    let now = now(request, 0)?;
    let rows = request.store()?.read(|store| status::list(store, now))?;
    Ok(rows.into_iter().map(StatusRow::into_values).collect())
}

pub fn history(request: &Request) -> Result<Table> {
    Table::spooled(request.db, &|add| {
        request.store()?.read(|store| store.history(&mut |run| add(run.into_values())))
    })
}

pub fn alerts(request: &Request) -> Result<Table> {
    Table::spooled(request.db, &|add| {
        request.store()?.read(|store| store.alerts(&mut |alert| add(alert.into_values())))
    })
}

pub fn claim_alerts(request: &Request) -> Result<Value> {
    let claimed = outbox::claim(&mut request.store()?, &request.options(0)?)?;
    Ok(request.written(&claimed, !claimed.alerts.is_empty()))
}

pub fn mark_delivered(request: &Request) -> Result<Value> {
    let update = outbox::mark_delivered(&mut request.store()?, alert_id(request)?)?;
    Ok(request.written(&update, update.status != Effect::Unchanged))
}

pub fn defer_alert(request: &Request) -> Result<Value> {
    let until = Instant::now() + duration(request, 1)?;
    let update = outbox::defer(&mut request.store()?, alert_id(request)?, until)?;
    Ok(request.written(&update, update.status != Effect::Unchanged))
}

pub fn mute(request: &Request) -> Result<Value> {
    let id = request.text(0)?;
    let duration = duration(request, 1)?;
    let why = request.text(2)?;
    let muted = configure::mute(&mut request.store()?, id, duration, why, now(request, 3)?)?;
    Ok(request.written(&muted, true))
}

pub fn configure(request: &Request) -> Result<Value> {
    let configured = configure::configure(&mut request.store()?, &request.options(0)?)?;
    Ok(request.written(&configured, configured.status != Effect::Unchanged))
}

pub fn schedule(request: &Request) -> Result<Value> {
    let cron = request.optional(0)?.unwrap_or(EVERY_FIVE_MINUTES);
    let scheduled = schedule::schedule(&mut request.store()?, cron, request.optional(1)?)?;
    Ok(request.written(&scheduled, true))
}

pub fn unschedule(request: &Request) -> Result<Value> {
    let unscheduled = schedule::unschedule(request.db)?;
    Ok(request.written(&unscheduled, unscheduled.status != Effect::Unchanged))
}
