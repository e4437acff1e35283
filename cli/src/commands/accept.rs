//! `accept` and `unaccept`: known violations, in the database or in a baseline.

use std::sync::Mutex;

use canary_core::api::calls;
use canary_core::api::results::{self, AcceptOutcome, AcceptStatus, Received, Verdict};
use canary_core::{Error, Result};
use serde_json::{Value as Json, json};

use super::ids::refuse_misplaced_secrets;
use crate::args::{Accept, Unaccept};
use crate::baseline::{Baseline, Renewal};
use crate::db::{AWAITS_COMMIT, Db, Target};
use crate::exit::Exit;
use crate::facts::{Acceptance, CallOptions};
use crate::output::{self, Answer, Progress, counted};
use crate::{advice, tenants};

/// The reasons of an observer's own finding, and of a check that waits for one.
const OBSERVERS_REASONS: [&str; 4] =
    ["observer_pending", "roster_empty_contradicted", "roster_empty_unverifiable", "roster_read_failed"];

pub fn accept(args: &Accept) -> Result<Exit> {
    if !args.keys.is_empty() && args.ids.len() != 1 {
        return Err(Error::input("--key goes with one check"));
    }
    let file = args.reading.baseline.as_deref();
    if file.is_none() && args.reading.pack.is_some() {
        return Err(Error::input("nothing is stored for a --pack that is only tried")
            .hint("Install it, or give --baseline FILE."));
    }
    let why = args.why.as_deref().unwrap_or("it was there when the baseline was written");
    let mut baseline = file.filter(|file| file.exists()).map(Baseline::read).transpose()?.unwrap_or_default();
    let options = CallOptions::without_baseline(&args.reading)?;

    let renewals = Mutex::new(Vec::new());
    let exit = tenants::answer(&args.reading.databases, args.format, &|target| {
        let mut accepted = accept_in(target, args, why, options.for_target(target))?;
        let mut renewals = renewals.lock().map_err(Error::internal)?;
        for outcome in &mut accepted.outcomes {
            outcome.remove_field("baseline");
            if let Some(keys) = outcome.value.baseline.take() {
                let id = outcome.value.id.clone();
                renewals.push(Renewal {
                    tenant: target.tenant.clone(),
                    id,
                    keys,
                    is_complete: args.keys.is_empty(),
                });
            }
        }
        Ok(accepted.answer())
    })?;
    if let Some(file) = file {
        baseline.renew(renewals.into_inner().map_err(Error::internal)?, why);
        baseline.write(file)?;
    }
    Ok(exit)
}

struct AcceptedChecks {
    outcomes: Vec<Received<AcceptOutcome>>,
    /// Those whose violations are unknown, and so stay as they were.
    unjudged: Vec<Verdict>,
}

fn accept_in(target: &Target, args: &Accept, why: &str, mut options: CallOptions) -> Result<AcceptedChecks> {
    options.collect(&args.reading)?;
    let _progress = Progress::start("accepting");
    let accepted = target.with_retries(|db, _| {
        refuse_misplaced_secrets(db, &args.ids, options.pack.as_deref())?;
        let mut accepted = AcceptedChecks { outcomes: Vec::new(), unjudged: Vec::new() };
        let mut ids = args.ids.clone();
        if ids.is_empty() {
            (ids, accepted.unjudged) = checks_to_accept(db, &mut options)?;
        }
        let mut options = options.clone();
        let keys: Vec<_> = args.keys.iter().map(|key| typed_key(key)).collect();
        options.acceptance = Some(Acceptance {
            keys: if keys.is_empty() { None } else { Some(keys) },
            until: args.until.clone(),
            store: args.reading.baseline.is_none(),
        });
        for id in ids {
            let call = |json: &str| db.text(&calls::ACCEPT, &[id.as_str().into(), why.into(), json.into()]);
            let mut outcome: Received<AcceptOutcome> = results::read(&options.pass_to(call)?)?;
            outcome.remove_field(AWAITS_COMMIT);
            accepted.outcomes.push(outcome);
        }
        Ok(accepted)
    });
    accepted.map_err(advice::after_judging)
}

/// The ids of the checks that could be judged, but for observers; and the verdicts of those that couldn't.
fn checks_to_accept(db: &Db, options: &mut CallOptions) -> Result<(Vec<String>, Vec<Verdict>)> {
    let verdicts = super::checks::judge_all(db, options)?.verdicts.into_iter().map(|received| received.value);
    let (judged, unjudged): (Vec<_>, Vec<_>) = verdicts.partition(|verdict| verdict.status.is_judged());
    let is_observers = |verdict: &Verdict| {
        verdict.reason.as_deref().is_some_and(|reason| OBSERVERS_REASONS.contains(&reason))
    };
    let ids = judged.into_iter().filter(|verdict| !is_observers(verdict)).map(|verdict| verdict.id);
    Ok((ids.collect(), unjudged))
}

/// A list, or one value. Anything but a list is passed as text, which fits a key of any type.
fn typed_key(text: &str) -> Json {
    match serde_json::from_str(text) {
        Ok(list @ Json::Array(_)) => list,
        _ => text.into(),
    }
}

impl AcceptedChecks {
    fn answer(&self) -> Answer {
        let mut lines = Vec::new();
        for AcceptOutcome { id, keys, violations, until, .. } in
            self.outcomes.iter().map(|outcome| &outcome.value)
        {
            if *keys > 0 {
                let until = until.map(|until| format!(" until {until}")).unwrap_or_default();
                let (violations, keys) = (counted(*violations, "violation"), counted(*keys as u64, "key"));
                lines.push(format!("{id}: accepted {violations} of {keys}{until}"));
            }
        }
        let status = if lines.is_empty() { AcceptStatus::Unchanged } else { AcceptStatus::Accepted };
        if lines.is_empty() {
            lines.push("there is no violation to accept".into());
        }
        for Verdict { id, status, message, .. } in &self.unjudged {
            lines.push(format!("{id}: left as it was, since it is {}: {message}", status.name()));
        }
        let unjudged: Vec<_> = self.unjudged.iter().map(|verdict| &verdict.id).collect();
        Answer {
            exit: if unjudged.is_empty() { Exit::Holds } else { Exit::Unobserved },
            json: json!({ "status": status, "checks": self.outcomes, "unjudged": unjudged }),
            text: lines.iter().map(|line| output::printable(line) + "\n").collect(),
            summary: Some(lines.join("; ")),
        }
    }
}

pub fn unaccept(args: &Unaccept) -> Result<Exit> {
    tenants::answer(&args.databases, args.format, &|target| {
        let outcome: Received<AcceptOutcome> = super::steer::change(target, &calls::UNACCEPT, &[&args.id])?;
        let AcceptOutcome { id, keys, .. } = &outcome.value;
        let line = format!("{id}: took back {}", counted(*keys as u64, "key"));
        Ok(Answer::in_a_line(outcome.json, line))
    })
}
