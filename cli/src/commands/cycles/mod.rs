//! `run` and `watch`. Each cycle connects afresh, so a replaced file or a restarted server is seen,
//! and nothing is held open in between.

mod many;
mod watcher;

use std::time::{Duration, Instant};

use canary_core::api::results::{Cause, Cycle, Received, Status};
use canary_core::base::time;
use canary_core::{Error, Result};
use watcher::Watcher;

use crate::args::{Listing, Run, Watch};
use crate::db::Target;
use crate::exit::Exit;
use crate::facts::{self, CallOptions};
use crate::output::{self, Report};
use crate::stop;

/// While an outage awaits confirmation, cycles are at most this far apart.
const WHILE_IN_DOUBT: Duration = Duration::from_secs(15);

pub fn run(args: &Run) -> Result<Exit> {
    let databases = &args.cycling.judging.reading.databases;
    let print = |report| Report::print(report, args.ending.printing(), databases.one.db.as_deref());
    let options =
        CallOptions::for_judging(&args.cycling.judging).and_then(|options| options.at(args.now.as_deref()));
    let watcher = match options {
        Ok(options) if databases.each.is_asked() => return many::run(args, &options),
        options => {
            Target::chosen(&databases.one).and_then(|target| Watcher::new(&args.cycling, &target, &options?))
        }
    };
    let mut watcher = match watcher {
        Ok(watcher) => watcher,
        Err(error) => return print(Err(error)),
    };
    let exit = print(watcher.cycle().map(Report::of_cycle));
    watcher.deliver(Instant::now() + args.retry_for)?;
    exit
}

/// Returns only with an error, and a signal is one.
pub fn watch(args: &Watch) -> Result<Exit> {
    let reading = &args.cycling.judging.reading;
    if let Some(name) = facts::readable_once(reading) {
        return Err(Error::input(format!(
            "--fact {name} is not a regular file, so it can't be read for every cycle"
        )));
    }
    let options = CallOptions::for_judging(&args.cycling.judging)?;
    if reading.databases.each.is_asked() {
        return many::watch(args, &options);
    }
    let mut watcher = Watcher::new(&args.cycling, &Target::chosen(&reading.databases.one)?, &options)?;
    loop {
        let start = Instant::now();
        let cycle = watcher.cycle()?;
        let next = start + pause_after(&cycle.value, args);
        log(cycle, None, args);
        watcher.deliver(next)?;
        stop::sleep_until(next)?;
    }
}

/// From the start of this cycle to that of the next.
fn pause_after(cycle: &Cycle, args: &Watch) -> Duration {
    let is_in_doubt = cycle.cause == Some(Cause::Unreachable) && cycle.status == Status::Pending;
    if is_in_doubt { args.every.min(WHILE_IN_DOUBT) } else { args.every }
}

/// A log that can't be written is no reason to stop alerting.
fn log(mut cycle: Received<Cycle>, tenant: Option<&str>, args: &Watch) {
    if let Some(tenant) = tenant {
        cycle.set_field("name", tenant);
    }
    let _ = match args.format {
        Listing::Table => output::line(&summary(cycle, tenant)),
        Listing::Json => output::json_line(&cycle.json),
    };
}

fn summary(cycle: Received<Cycle>, tenant: Option<&str>) -> String {
    let Cycle { checks, cause, alerts, .. } = &cycle.value;
    let checked_at = checks.first().map_or_else(time::Instant::now, |verdict| verdict.checked_at);
    let mut notes = String::new();
    if let Some(cause) = cause.filter(|cause| *cause != Cause::Pack) {
        notes += &format!("; not recorded: {}", cause.name());
    }
    for alert in alerts {
        notes += &format!("; {} {}", alert.kind.name(), alert.check_id);
    }
    let tenant = tenant.map(|tenant| format!("{tenant}: ")).unwrap_or_default();
    format!("{checked_at} {tenant}{}{notes}", Report::of_cycle(cycle).line())
}
