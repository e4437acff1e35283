//! `mute`, `uninstall`, `suspend` and `resume`: commands that make one call, which changes canary's state.

use canary_core::api::results::{Muted, PackChange, Received, Switch, Switched};
use canary_core::api::{Call, calls};
use canary_core::{Error, Result, Value};
use serde::de::DeserializeOwned;

use crate::args::{List, Mute, Suspend, Uninstall};
use crate::db::{AWAITS_COMMIT, Target};
use crate::exit::Exit;
use crate::output::{self, Answer, counted};
use crate::tenants;

/// The database would quote an unknown name in its error, and so in its log.
pub fn change<T: DeserializeOwned>(
    target: &Target,
    call: &'static Call,
    args: &[&str],
) -> Result<Received<T>> {
    if call.parameters.first().is_some_and(|first| *first != "why") && args[0].contains("://") {
        return Err(Error::input("a URL was given in place of a name").hint("A database is named with --db."));
    }
    let args: Vec<_> = args.iter().map(|text| Value::from(*text)).collect();
    let mut result: Received<T> = target.with_retries(|db, _| db.call(call, &args))?;
    result.remove_field(AWAITS_COMMIT);
    Ok(result)
}

pub fn mute(args: &Mute) -> Result<Exit> {
    tenants::answer(&args.databases, args.format, &|target| {
        let Received { value: Muted { id, until, .. }, json } =
            change(target, &calls::MUTE, &[&args.id, &args.duration, &args.why])?;
        let line = until.map_or(format!("{id}: unmuted"), |until| format!("{id}: muted until {until}"));
        Ok(Answer::in_a_line(json, line))
    })
}

pub fn uninstall(args: &Uninstall) -> Result<Exit> {
    tenants::answer(&args.databases, args.format, &|target| {
        Ok(pack_change(change(target, &calls::UNINSTALL, &[&args.pack])?))
    })
}

pub fn suspend(args: &Suspend) -> Result<Exit> {
    tenants::answer(&args.databases, args.format, &|target| {
        change(target, &calls::SUSPEND, &[&args.why]).map(switched)
    })
}

pub fn resume(args: &List) -> Result<Exit> {
    tenants::answer(&args.databases, args.format, &|target| change(target, &calls::RESUME, &[]).map(switched))
}

fn switched(Received { value: Switched { status, checks }, json }: Received<Switched>) -> Answer {
    let status = match status {
        Switch::Suspended => "suspended",
        Switch::Resumed => "resumed",
        Switch::Unchanged => "unchanged",
    };
    Answer::in_a_line(json, format!("{status}, the triggers of {}", counted(checks.len() as u64, "check")))
}

pub fn pack_change(Received { value, json }: Received<PackChange>) -> Answer {
    let PackChange { status, pack, checks, moved, missing_indexes } = value;
    for statement in missing_indexes {
        output::warn(&format!("each write scans a table until you run: {statement}"));
    }
    let moved = moved.map(|moved| format!("; {moved}")).unwrap_or_default();
    Answer::in_a_line(json, format!("{pack}: {}, {}{moved}", status.name(), counted(checks as u64, "check")))
}
