//! The cycles of one database, with its state file and its alerts.

use std::time::Instant;

use canary_core::api::results::{self, Cause, Cycle, Received};
use canary_core::base::time;
use canary_core::client::Memories;
use canary_core::{Error, Kind, Result, client};
use serde::Deserialize;

use crate::args::Cycling;
use crate::commands::ids::refuse_misplaced_secrets;
use crate::db::{AWAITS_COMMIT, Target};
use crate::delivery::{Round, Webhook};
use crate::exit::Exit;
use crate::facts::CallOptions;
use crate::output::{self, Progress};
use crate::sample::SampleLimit;
use crate::state::{HeldAlert, State, StateFile};
use crate::{advice, stop};

/// Without a webhook, the state file keeps this many alerts for a later one.
const MOST_UNWANTED: usize = 100;

pub struct Watcher<'a> {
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
    pub fn new(args: &'a Cycling, target: &Target, options: &CallOptions) -> Result<Self> {
        let limit = match args.judging.reading.databases.each.tenant_timeout {
            Some(limit) if target.tenant.is_some() => limit,
            _ => args.cycle_timeout,
        };
        let mut target = target.clone();
        target.timeout = Some(limit);
        let open = if target.tenant.is_some() { StateFile::in_folder } else { StateFile::new };
        let file = open(args.state.as_deref(), target.name(), limit * 2);
        let webhook = Webhook::chosen(args, target.tenant.clone())?;
        let runner = Runner { options: options.for_target(&target), target, is_first_cycle: true };
        Ok(Self { args, runner, file, webhook, has_outbox: false, withheld: Memories::default() })
    }

    /// Its name among many databases.
    pub fn tenant(&self) -> String {
        self.runner.target.tenant.clone().unwrap_or_default()
    }

    pub fn cycle(&mut self) -> Result<Received<Cycle>> {
        self.runner.options.collect(&self.args.judging.reading)?;
        let limit = SampleLimit::of(&self.args.judging);
        let cycle = self.file.update(|state| -> Result<_> {
            state.client_state.restore_memories(std::mem::take(&mut self.withheld));
            let result = self.runner.run(state);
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
    pub fn deliver(&mut self, deadline: Instant) -> Result<()> {
        while let Some(due) = self.deliver_once(deadline)?.filter(|due| *due < deadline) {
            stop::sleep_until(due)?;
        }
        Ok(())
    }

    /// Delivers what is due now, and says when something more will be.
    pub fn deliver_once(&mut self, deadline: Instant) -> Result<Option<Instant>> {
        let Some(webhook) = &self.webhook else { return Ok(None) };
        let outbox = if self.has_outbox { Some(&self.runner.target) } else { None };
        let again = self.file.update(|state| Round::run(webhook, state, outbox, deadline))?;
        Ok(again.map(|again| Instant::now() + (again - time::Instant::now()).duration()))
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
    fn run(&mut self, state: &State) -> Result<String> {
        let is_first_cycle = std::mem::take(&mut self.is_first_cycle);
        self.options.client_state = Some(state.client_state.clone());
        self.options.is_lenient = !is_first_cycle;
        let error = match Progress::during("checking", || self.run_in_database()) {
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
        client::outage(self.target.dsn.dialect(), &self.target.name(), &self.options.json()?, &error.message)
    }

    fn run_in_database(&mut self) -> Result<String> {
        self.target.with_retries(|db, attempt| {
            refuse_misplaced_secrets(db, &self.options.ids(), self.options.pack.as_deref())?;
            self.options.pass_to(|json| db.cycle(json, attempt))
        })
    }
}
