//! The calls that run cycles, steer them, and show what they have recorded.

use serde::Deserialize;
use serde_json::json;

use super::Request;
use crate::base::time::{Instant, Span};
use crate::base::{Error, Result, Value};
use crate::checks::Options;
use crate::cycles::{outbox, report, run, schedule, status};
use crate::model::facts::FactInput;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Clock {
    now: Option<Instant>,
}

fn now(request: &Request, index: usize) -> Result<Instant> {
    Ok(request.options::<Clock>(index)?.now.unwrap_or_else(Instant::now))
}

pub fn run(request: &Request) -> Result<Value> {
    let options = Options::for_cycle(request.optional(0)?)?;
    let cycle = run::run(&mut request.store()?, request.session, &options)?;
    cycle.checks.iter().for_each(|verdict| super::checks::warn(request, verdict));
    if let Some(cause) = cycle.cause.filter(|cause| *cause != run::SUPERSEDED) {
        request.db.warn(&format!("canary cycle not recorded: {cause}"));
    }
    Ok(request.written(&cycle, cycle.recorded))
}

pub fn report(request: &Request) -> Result<Value> {
    let (name, given) = (
        request.text(0)?,
        FactInput::read(request.text(1)?)
            .map_err(|error| error.hint(r#"Give JSON: a list of rows, or {"error": "why"}."#))?,
    );
    Ok(request.changed(report::report(&mut request.store()?, name, &given)?))
}

pub fn status(request: &Request) -> Result<Vec<Vec<Value>>> {
    let now = now(request, 0)?;
    request.store()?.read(|store| status::list(store, now))
}

pub fn history(request: &Request) -> Result<Vec<Vec<Value>>> {
    request.store()?.read(|store| store.history())
}

pub fn alerts(request: &Request) -> Result<Vec<Vec<Value>>> {
    request.store()?.read(outbox::list)
}

pub fn claim_alerts(request: &Request) -> Result<Value> {
    let (alerts, next_at) = outbox::claim(&mut request.store()?, &request.options(0)?)?;
    Ok(request.written(&json!({ "alerts": alerts, "next_at": next_at }), !alerts.is_empty()))
}

fn alert_id(request: &Request) -> Result<i64> {
    // Some drivers bind every number as a double, and some as text.
    let id = request.args[0].clone().canonical().text().and_then(|id| id.parse().ok());
    id.ok_or_else(|| Error::input("the argument `id` must be an alert's number"))
}

pub fn mark_delivered(request: &Request) -> Result<Value> {
    Ok(request.changed(outbox::mark_delivered(&mut request.store()?, alert_id(request)?)?))
}

pub fn defer_alert(request: &Request) -> Result<Value> {
    let until = Instant::now() + Span::parse(request.text(1)?).map_err(Error::input)?;
    Ok(request.changed(outbox::defer(&mut request.store()?, alert_id(request)?, until)?))
}

pub fn mute(request: &Request) -> Result<Value> {
    let (id, duration, why) =
        (request.text(0)?, Span::parse(request.text(1)?).map_err(Error::input)?, request.text(2)?);
    Ok(request.changed(status::mute(&mut request.store()?, id, duration, why, now(request, 3)?)?))
}

pub fn configure(request: &Request) -> Result<Value> {
    Ok(request.changed(status::configure(&mut request.store()?, &request.options(0)?)?))
}

pub fn schedule(request: &Request) -> Result<Value> {
    let cron = request.optional(0)?.unwrap_or(schedule::EVERY_FIVE_MINUTES);
    Ok(request.changed(schedule::schedule(&mut request.store()?, cron, request.optional(1)?)?))
}

pub fn unschedule(request: &Request) -> Result<Value> {
    Ok(request.changed(schedule::unschedule(request.db)?))
}
