//! `mute` and `uninstall`: commands that make one call, which changes canary's state.

use canary_core::api::results::{Muted, PackChange, Received};
use canary_core::api::{Call, calls};
use canary_core::{Error, Result, Value};
use serde::de::DeserializeOwned;

use crate::args::{Mute, Uninstall};
use crate::db::{AWAITS_COMMIT, Target};
use crate::exit::Exit;
use crate::output::{Answer, counted};
use crate::tenants;

/// The first argument is a name, which the database would quote in an error.
pub fn change<T: DeserializeOwned>(
    target: &Target,
    call: &'static Call,
    args: &[&str],
) -> Result<Received<T>> {
    if args.first().is_some_and(|name| name.contains("://")) {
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

pub fn pack_change(Received { value, json }: Received<PackChange>) -> Answer {
    let PackChange { status, pack, checks, moved } = value;
    let moved = moved.map(|moved| format!("; {moved}")).unwrap_or_default();
    Answer::in_a_line(json, format!("{pack}: {}, {}{moved}", status.name(), counted(checks as u64, "check")))
}
