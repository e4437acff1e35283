//! `run` and `watch` on many databases. Each has its own watcher, and so its own state and its own pace.

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::time::Instant;

use canary_core::{Error, Result};

use super::watcher::Watcher;
use super::{log, pause_after};
use crate::args::{Run, Watch};
use crate::exit::Exit;
use crate::facts::CallOptions;
use crate::output::{self, Report};
use crate::stop;
use crate::tenants::{self, Tenant, as_tenant};

/// A tenant's alerts go out as soon as its cycle ends. Only those that fail wait for the other tenants.
pub fn run(args: &Run, options: &CallOptions) -> Result<Exit> {
    let databases = &args.cycling.judging.reading.databases;
    let undelivered = std::sync::Mutex::new(Vec::new());
    let exit = tenants::report(databases, args.ending.printing(), &|target| {
        let mut watcher = Watcher::new(&args.cycling, target, options)?;
        let report = watcher.cycle().map(Report::of_cycle);
        if watcher.deliver_once(Instant::now() + args.retry_for)?.is_some() {
            undelivered.lock().map_err(Error::internal)?.push(watcher);
        }
        report
    });
    let deadline = Instant::now() + args.retry_for;
    let deliver = |mut watcher: Watcher| as_tenant(&watcher.tenant(), || watcher.deliver(deadline));
    tenants::in_parallel(undelivered.into_inner().map_err(Error::internal)?, &databases.each, &deliver)?;
    exit
}

/// A watcher that isn't at work.
struct Resting<'a> {
    watcher: Watcher<'a>,
    next_cycle: Instant,
    next_delivery: Option<Instant>,
}

impl Resting<'_> {
    fn due_at(&self) -> Instant {
        self.next_delivery.map_or(self.next_cycle, |delivery| delivery.min(self.next_cycle))
    }

    fn take_turn(&mut self, args: &Watch) -> Result<()> {
        let start = Instant::now();
        self.next_delivery = None;
        if start >= self.next_cycle {
            self.next_cycle = start + args.every;
            let cycle = self.watcher.cycle()?;
            self.next_cycle = start + pause_after(&cycle.value, args);
            log(cycle, Some(&self.watcher.tenant()), args);
        }
        self.next_delivery = self.watcher.deliver_once(self.next_cycle)?;
        Ok(())
    }
}

/// By their tenants' names. A watcher that is at work leaves `None`.
type Watchers<'a> = BTreeMap<String, Option<Resting<'a>>>;

/// Returns only with an error. It looks for new tenants before each round. One that has gone stays, and is down.
pub fn watch(args: &Watch, options: &CallOptions) -> Result<Exit> {
    let databases = &args.cycling.judging.reading.databases;
    let find = || tenants::find(&databases.one, &databases.each);
    let mut watchers = Watchers::new();
    admit(find()?, &mut watchers, args, options)?;
    let mut next_look = Instant::now() + args.every;

    let (sender, returning) = mpsc::channel();
    let mut at_work = 0;
    std::thread::scope(|scope| {
        loop {
            while at_work < databases.each.jobs.get()
                && let Some(mut due) = take_most_overdue(&mut watchers)
            {
                let sender = sender.clone();
                let turn = move || {
                    let name = due.watcher.tenant();
                    if let Err(error) = as_tenant(&name, || due.take_turn(args))
                        && stop::check().is_ok()
                    {
                        output::warn(&format!("{name}: {error}"));
                    }
                    let _ = sender.send((name, due));
                };
                tenants::worker().spawn_scoped(scope, turn).map_err(Error::internal)?;
                at_work += 1;
            }
            if let Some((name, back)) = stop::receive(&returning, Some(Instant::now()))? {
                at_work -= 1;
                watchers.insert(name, Some(back));
            }
            stop::check()?;
            if Instant::now() >= next_look {
                match find() {
                    Ok(tenants) => admit(tenants, &mut watchers, args, options)?,
                    Err(error) => output::warn(&format!("no new database could be looked for: {error}")),
                }
                next_look = Instant::now() + args.every;
            }
        }
    })
}

fn admit<'a>(
    tenants: Vec<Tenant>,
    watchers: &mut Watchers<'a>,
    args: &'a Watch,
    options: &CallOptions,
) -> Result<()> {
    for Tenant { name, target } in tenants {
        match target {
            _ if watchers.contains_key(&name) => {}
            Ok(target) => {
                let watcher = Watcher::new(&args.cycling, &target, options)?;
                watchers
                    .insert(name, Some(Resting { watcher, next_cycle: Instant::now(), next_delivery: None }));
            }
            Err(error) => output::warn(&format!("{name} is not watched: {error}")),
        }
    }
    Ok(())
}

fn take_most_overdue<'a>(watchers: &mut Watchers<'a>) -> Option<Resting<'a>> {
    let now = Instant::now();
    let due =
        watchers.values_mut().filter(|place| place.as_ref().is_some_and(|resting| resting.due_at() <= now));
    due.min_by_key(|place| place.as_ref().map(Resting::due_at))?.take()
}
