//! `run` and `watch`. Each cycle connects afresh, so a replaced file or a restarted server is seen,
//! and nothing is held open in between.

use std::time::{Duration, Instant};

use canary_core::client::{self, Status};
use canary_core::{Error, Result};
use serde::Deserialize;
use serde_json::Value as Json;

use crate::advice::after_judging as advised;
use crate::args::{Cycling, Listing, Run, Watch};
use crate::db::{Db, Target};
use crate::delivery::{Round, Webhook};
use crate::exit::Exit;
use crate::facts::{self, CallOptions as Options};
use crate::output::{self, Progress, Report, list, plain};
use crate::state::{State, StateFile};
use crate::stop;

/// While an outage awaits confirmation, cycles are at most this far apart.
const WHILE_IN_DOUBT: Duration = Duration::from_secs(15);
/// Without a webhook, the state file keeps this many alerts for a later one.
const MOST_UNWANTED: usize = 100;

struct Watcher<'a> {
    args: &'a Cycling,
    target: Target,
    options: Options,
    file: StateFile,
    webhook: Option<Webhook>,
    /// No cycle has ended yet, so a call that is refused may be this command's own fault.
    is_new: bool,
    /// Whether the database's outbox could be written at the last cycle.
    has_outbox: bool,
}

impl<'a> Watcher<'a> {
    fn new(args: &'a Cycling, now: Option<&str>) -> Result<Self> {
        let mut target = Target::chosen(&args.judging.database)?;
        target.timeout = Some(args.cycle_timeout);
        let file = StateFile::new(args.state.as_deref(), target.dsn.name(), args.cycle_timeout * 2);
        let (options, webhook) = (Options::new(&args.judging, now)?, Webhook::chosen(args)?);
        Ok(Self { args, target, options, file, webhook, is_new: true, has_outbox: false })
    }

    fn cycle(&mut self) -> Result<Report> {
        self.options.collect(&self.args.judging)?;
        let Self { target, options, file, webhook, is_new, .. } = self;
        let cycle = file.update(|state| {
            let mut cycle = judge(target, options, state, std::mem::take(is_new))?;
            let ledger = cycle.as_object_mut().and_then(|fields| fields.shift_remove("ledger"));
            state.ledger = Deserialize::deserialize(ledger.unwrap_or_default()).map_err(Error::internal)?;
            state.outbox.extend(list(&cycle["alerts"]).iter().filter(|alert| alert["id"].is_null()).cloned());
            if webhook.is_none() {
                state.outbox.drain(..state.outbox.len().saturating_sub(MOST_UNWANTED));
            }
            Ok(cycle)
        })?;
        self.has_outbox =
            !["unreachable", "standby", "read_only"].iter().any(|cause| cycle["cause"] == *cause);
        if cycle["recorded"] == false && self.has_outbox && cycle["cause"] != "superseded" {
            output::warn(&format!("the cycle was not recorded: {}", plain(&cycle["message"])));
        }
        Ok(Report::of_verdicts(cycle))
    }

    /// Delivers what is due, and tries again whenever something falls due before `deadline`.
    fn deliver(&mut self, deadline: Instant) -> Result<()> {
        let Some(webhook) = &self.webhook else { return Ok(()) };
        loop {
            let again = self.file.update(|state| {
                let (mut round, _progress) =
                    (Round { webhook, state, deadline, again: None }, Progress::start("delivering"));
                round.deliver_own()?;
                if self.has_outbox
                    && let Err(error) = self.target.connect().and_then(|db| round.deliver_stored(&db))
                {
                    stop::check()?;
                    output::warn(&format!("the outbox could not be worked through: {error}"));
                }
                Ok(round.again)
            })?;
            let due = again
                .map(|time| Instant::now() + (time - canary_core::base::time::Instant::now()).duration());
            match due.filter(|due| *due < deadline) {
                Some(due) => stop::sleep_until(due)?,
                None => return Ok(()),
            }
        }
    }
}

/// Whatever keeps a cycle from running is an outage, once this is known not to be a mistake in the command.
fn judge(target: &Target, options: &mut Options, state: &State, is_new: bool) -> Result<Json> {
    (options.client_state, options.is_lenient) = (Some(state.ledger.clone()), !is_new);
    let run = |db: Db| options.pass_to(|json| db.call("canary_run", &[json.into()]));
    let error = match Progress::during("checking", || target.connect().and_then(run)) {
        Ok(cycle) => return Ok(cycle),
        Err(error) => advised(error),
    };
    stop::check()?;
    let is_not_set_up = Exit::of(&error) == Exit::Unsupported || error.kind == canary_core::Kind::NoChecks;
    if is_new && (Exit::of(&error) == Exit::Usage || (is_not_set_up && !state.ledger.known)) {
        return Err(error);
    }
    output::warn(&error.to_string());
    let cycle = client::outage(target.dsn.dialect(), &target.dsn.name(), &options.json()?, &error.message)?;
    serde_json::from_str(&cycle).map_err(Error::internal)
}

pub fn run(args: &Run) -> Result<Exit> {
    let mut watcher = None;
    let report = Watcher::new(&args.cycling, args.now.as_deref()).and_then(|new| watcher.insert(new).cycle());
    let exit = Report::print(report, args.format);
    watcher.iter_mut().try_for_each(|watcher| watcher.deliver(Instant::now() + args.retry_for))?;
    exit
}

fn summary(report: &Report) -> String {
    let troubled = report.cases.iter().filter(|case| case.status != Status::Pass);
    let troubled: Vec<_> =
        troubled.take(10).map(|case| format!("{} {}", case.id, case.status.name())).collect();
    let alerts = list(&report.json["alerts"])
        .iter()
        .map(|alert| format!("; {} {}", plain(&alert["kind"]), plain(&alert["check_id"])));
    format!(
        "{} {}{}{}{}",
        plain(&report.json["checks"][0]["checked_at"]),
        report.counts(),
        if troubled.is_empty() { String::new() } else { format!(" ({})", troubled.join(", ")) },
        report.json["cause"].as_str().map(|cause| format!("; not recorded: {cause}")).unwrap_or_default(),
        alerts.collect::<String>()
    )
}

/// Returns only with an error, and a signal is one.
pub fn watch(args: &Watch) -> Result<Exit> {
    if let Some(name) = facts::readable_once(&args.cycling.judging) {
        return Err(Error::input(format!(
            "--fact {name} is not a regular file, so it can't be read for every cycle"
        )));
    }
    let mut watcher = Watcher::new(&args.cycling, None)?;
    loop {
        let start = Instant::now();
        let report = watcher.cycle()?;
        // A log that can't be written is no reason to stop alerting.
        let _ = match args.format {
            Listing::Table => output::line(&summary(&report)),
            Listing::Json => output::json_line(&report.json),
        };
        let in_doubt = !report.up && report.worst() == Status::Pending;
        let next = start + if in_doubt { args.every.min(WHILE_IN_DOUBT) } else { args.every };
        watcher.deliver(next)?;
        stop::sleep_until(next)?;
    }
}
