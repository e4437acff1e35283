//! `run` and `watch`. Each cycle connects afresh, so a replaced file or a restarted server is seen,
//! and nothing is held open in between.

use std::time::{Duration, Instant};

use canary_core::api::results::{self, Cause, Cycle, Received, Status};
use canary_core::base::time;
use canary_core::client::Memories;
use canary_core::{Error, Kind, Result, client};
use serde::Deserialize;

use super::ids::refuse_misplaced_secrets;
use crate::args::{Cycling, Listing, Run, Watch};
use crate::db::{AWAITS_COMMIT, Target};
use crate::delivery::{Round, Webhook};
use crate::exit::Exit;
use crate::facts::{self, CallOptions};
use crate::output::{self, Progress, Report};
use crate::sample::SampleLimit;
use crate::state::{HeldAlert, State, StateFile};
use crate::{advice, input, stop};

/// While an outage awaits confirmation, cycles are at most this far apart.
const WHILE_IN_DOUBT: Duration = Duration::from_secs(15);
/// Without a webhook, the state file keeps this many alerts for a later one.
const MOST_UNWANTED: usize = 100;
/// A cycle's line names at most this many checks that don't pass.
const MOST_NAMED: usize = 10;

pub fn run(args: &Run) -> Result<Exit> {
    let dsn = args.cycling.judging.database.db.as_deref();
    let mut watcher = match Watcher::new(&args.cycling, args.now.as_deref()) {
        Ok(watcher) => watcher,
        Err(error) => return Report::print(Err(error), args.format, dsn),
    };
    let exit = Report::print(watcher.cycle().map(Report::of_cycle), args.format, dsn);
    watcher.deliver(Instant::now() + args.retry_for)?;
    exit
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
        let Received { value: cycle, json } = watcher.cycle()?;
        // A log that can't be written is no reason to stop alerting.
        let _ = match args.format {
            Listing::Table => output::line(&summary(&cycle)),
            Listing::Json => output::json_line(&json),
        };
        let is_in_doubt = cycle.cause == Some(Cause::Unreachable) && cycle.status == Status::Pending;
        let next = start + if is_in_doubt { args.every.min(WHILE_IN_DOUBT) } else { args.every };
        watcher.deliver(next)?;
        stop::sleep_until(next)?;
    }
}

fn summary(cycle: &Cycle) -> String {
    let checked_at = output::or_blank(cycle.checks.first().map(|verdict| verdict.checked_at));
    let mut line = format!("{checked_at} {}", output::counts(&cycle.checks));
    let mut troubled = Vec::new();
    for verdict in cycle.checks.iter().filter(|verdict| verdict.status != Status::Pass).take(MOST_NAMED) {
        troubled.push(format!("{} {}", verdict.id, verdict.status.name()));
    }
    if !troubled.is_empty() {
        line += &format!(" ({})", troubled.join(", "));
    }
    if let Some(cause) = cycle.cause.filter(|cause| *cause != Cause::Pack) {
        line += &format!("; not recorded: {}", cause.name());
    }
    for alert in &cycle.alerts {
        line += &format!("; {} {}", alert.kind.name(), alert.check_id);
    }
    line
}

struct Watcher<'a> {
    args: &'a Cycling,
    runner: Runner,
    file: StateFile,
    webhook: Option<Webhook>,
    /// Whether the database's outbox could be written at the last cycle.
    has_outbox: bool,
    /// The checks' memories, if they may not be in the state file. They last as long as this process.
    withheld: Memories,
}

impl<'a> Watcher<'a> {
    fn new(args: &'a Cycling, now: Option<&str>) -> Result<Self> {
        let mut target = Target::chosen(&args.judging.database)?;
        target.timeout = Some(args.cycle_timeout);
        let file = StateFile::new(args.state.as_deref(), target.dsn.name(), args.cycle_timeout * 2);
        let mut options = CallOptions::new(&args.judging, now)?;
        options.pack = args.pack.as_deref().map(input::pack).transpose()?;
        let runner = Runner { target, options, is_first_cycle: true };
        Ok(Self {
            args,
            runner,
            file,
            webhook: Webhook::chosen(args)?,
            has_outbox: false,
            withheld: Memories::default(),
        })
    }

    fn cycle(&mut self) -> Result<Received<Cycle>> {
        self.runner.options.collect(&self.args.judging)?;
        let limit = SampleLimit::of(&self.args.judging);
        let cycle = self.file.update(|state| -> Result<_> {
            state.client_state.restore_memories(std::mem::take(&mut self.withheld));
            let result = self.runner.run(state, &self.args.judging.ids);
            let cycle = result.and_then(|result| keep_in(state, &result, limit));
            if limit.allows_no_rows() {
                self.withheld = state.client_state.take_memories();
            }
            for held in &mut state.outbox {
                held.limit_sample(limit);
            }
            if self.webhook.is_none() {
                state.outbox.drain(..state.outbox.len().saturating_sub(MOST_UNWANTED));
            }
            cycle
        })?;
        let Cycle { cause, message, .. } = &cycle.value;
        self.has_outbox =
            !matches!(cause, Some(Cause::Unreachable | Cause::Standby | Cause::ReadOnly | Cause::Pack));
        if self.has_outbox && cause.is_some_and(|cause| cause != Cause::Superseded) {
            output::warn(&format!("the cycle was not recorded: {}", output::or_blank(message.as_ref())));
        }
        Ok(cycle)
    }

    /// Delivers what is due, and tries again whenever something falls due before `deadline`.
    fn deliver(&mut self, deadline: Instant) -> Result<()> {
        let Some(webhook) = &self.webhook else { return Ok(()) };
        let outbox = if self.has_outbox { Some(&self.runner.target) } else { None };
        while let Some(again) = self.file.update(|state| Round::run(webhook, state, outbox, deadline))? {
            let due = Instant::now() + (again - time::Instant::now()).duration();
            if due >= deadline {
                break;
            }
            stop::sleep_until(due)?;
        }
        Ok(())
    }
}

/// Reads a cycle's result, and moves into `state` what the database has left to its client.
fn keep_in(state: &mut State, result: &str, limit: SampleLimit) -> Result<Received<Cycle>> {
    #[derive(Deserialize)]
    struct Alerts {
        alerts: Vec<HeldAlert>,
    }

    let mut cycle: Received<Cycle> = results::read(result)?;
    let Alerts { alerts } = results::read(result)?;
    let client_state = cycle.value.client_state.take();
    state.client_state = client_state.ok_or_else(|| Error::internal("a cycle gave no state back"))?;
    state.outbox.extend(alerts.into_iter().filter(|held| held.alert().id.is_none()));
    cycle.remove_field("ledger");
    cycle.remove_field(AWAITS_COMMIT);
    limit.apply_to_cycle(&mut cycle.json);
    results::read(&cycle.json.to_string())
}

/// Runs cycles in the database, or here if the database can't.
struct Runner {
    target: Target,
    options: CallOptions,
    /// No cycle has ended yet, so a call that is refused may be this command's own fault.
    is_first_cycle: bool,
}

impl Runner {
    /// Whatever keeps a cycle from running is an outage, once this is known not to be a mistake in the command.
    fn run(&mut self, state: &State, ids: &[String]) -> Result<String> {
        let is_first_cycle = std::mem::take(&mut self.is_first_cycle);
        self.options.client_state = Some(state.client_state.clone());
        self.options.is_lenient = !is_first_cycle;
        let error = match Progress::during("checking", || self.run_in_database(ids)) {
            Ok(cycle) => return Ok(cycle),
            Err(error) => advice::after_judging(error),
        };
        stop::check()?;
        let is_not_set_up = Exit::of(&error) == Exit::Unsupported || error.kind == Kind::NoChecks;
        let is_mistake = Exit::of(&error) == Exit::Usage || (is_not_set_up && !state.client_state.known);
        if is_first_cycle && is_mistake {
            return Err(error);
        }
        output::warn(&error.to_string());
        let dsn = &self.target.dsn;
        client::outage(dsn.dialect(), &dsn.name(), &self.options.json()?, &error.message)
    }

    fn run_in_database(&mut self, ids: &[String]) -> Result<String> {
        self.target.with_retries(|db, attempt| {
            refuse_misplaced_secrets(db, ids, self.options.pack.as_deref())?;
            self.options.pass_to(|json| db.cycle(json, attempt))
        })
    }
}
