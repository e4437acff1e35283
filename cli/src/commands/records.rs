//! `list`, `history` and `alerts`: what the database has stored.

use std::collections::{BTreeMap, BTreeSet};

use canary_core::api::calls;
use canary_core::api::results::{
    AcceptedRow, Alert, Configured, HistoryRow, InvariantRow, Received, TriggerRow,
};
use canary_core::{Error, Kind, Result};
use serde_json::{Value as Json, json};

use crate::args::{Alerts, History, List};
use crate::db::Db;
use crate::exit::Exit;
use crate::output::{Answer, TextTable, or_blank, plain, to_the_second};
use crate::{advice, secrets, tenants};

pub fn list(args: &List) -> Result<Exit> {
    tenants::answer(&args.databases, args.format, &|target| {
        let checks = target.with_retries(|db, _| installed(db))?;
        if checks.is_empty() {
            return Err(advice::no_checks(&target.name()));
        }
        let mut table = TextTable::new(&["id", "pack", "severity", "kind", "tags", "name", "note"]);
        for Received { value: check, json } in &checks {
            let tags: Vec<_> = check.definition["tags"].as_array().into_iter().flatten().map(plain).collect();
            table.add(&[
                &check.id,
                &or_blank(check.pack.as_ref()),
                check.severity.name(),
                &or_blank(check.kind.as_ref()),
                &tags.join(", "),
                if check.name == check.id { "" } else { &check.name },
                &notes(json).join("; "),
            ]);
        }
        Ok(Answer::new(json!({ "checks": checks }), table.render()))
    })
}

/// Each has the fields `disabled` and `accepted_keys` too, and one that is enforced or tracked has `triggers`.
fn installed(db: &Db) -> Result<Vec<Received<InvariantRow>>> {
    let mut checks: Vec<Received<InvariantRow>> = db.table(&calls::INVARIANTS, &[])?;
    let settings: Configured = db.call(&calls::CONFIGURE, &[])?;
    let mut accepted: BTreeMap<String, u64> = BTreeMap::new();
    each_accepted(db, &mut |row| *accepted.entry(row.id).or_default() += 1)?;
    let disabled: BTreeSet<_> = settings.disabled.iter().map(|id| id.to_lowercase()).collect();
    let has_triggers = |check: &Received<InvariantRow>| {
        ["enforce", "track"].iter().any(|key| check.value.definition[key] == true)
    };
    let triggers: Vec<TriggerRow> =
        if checks.iter().any(has_triggers) { db.table(&calls::TRIGGERS, &[])? } else { Vec::new() };
    let triggers: BTreeMap<_, _> = triggers.iter().map(|row| (row.id.as_str(), row)).collect();
    for check in &mut checks {
        if let Some(row) = triggers.get(check.value.id.as_str()) {
            check
                .set_field("triggers", json!({ "mode": row.mode, "state": row.state, "detail": row.detail }));
        }
        check.set_field("disabled", disabled.contains(&check.value.id.to_lowercase()));
        check.set_field("accepted_keys", accepted.get(&check.value.id).copied().unwrap_or(0));
    }
    Ok(checks)
}

/// An extension that hasn't been updated has none.
pub fn each_accepted(db: &Db, receive: &mut dyn FnMut(AcceptedRow)) -> Result<()> {
    let read = db.each_row(&calls::ACCEPTED, &[], &mut |fields| {
        receive(canary_core::api::results::read(&Json::Object(fields).to_string())?);
        Ok(())
    });
    match read {
        Err(error) if error.kind == Kind::Unsupported && db.has_extension() => Ok(()),
        other => other,
    }
}

fn notes(check: &Json) -> Vec<String> {
    let mut notes = Vec::new();
    if check["disabled"] == true {
        notes.push("disabled".into());
    }
    if let Some(state) = check["triggers"]["state"].as_str() {
        let why = check["triggers"]["detail"].as_str();
        let (sound, what) = if check["triggers"]["mode"] == "track" {
            ("tracked", "tracking")
        } else {
            ("enforced", "enforcement")
        };
        notes.push(why.map_or(sound.into(), |why| format!("{what} {state}: {why}")));
    }
    if let Some(every) = check["definition"]["every"].as_str() {
        notes.push(format!("every {every}"));
    }
    if let Some(count @ 1..) = check["accepted_keys"].as_u64() {
        notes.push(crate::output::counted(count, "accepted key"));
    }
    notes
}

/// Keeps the rows of these checks, or all if there are no ids. A check that has been dropped still has its rows.
fn of_checks<T>(
    db: &Db,
    mut rows: Vec<Received<T>>,
    ids: &[String],
    id_of: fn(&T) -> &str,
) -> Result<Vec<Received<T>>> {
    let installed: Vec<InvariantRow> = db.table(&calls::INVARIANTS, &[])?;
    let mut known: BTreeSet<&str> = installed.iter().map(|check| check.id.as_str()).collect();
    known.extend(rows.iter().map(|row| id_of(&row.value)));
    let is_same = |a: &str, b: &str| a.to_lowercase() == b.to_lowercase();
    if let Some(unknown) = ids.iter().find(|id| !known.iter().any(|known| is_same(known, id))) {
        let error = Error::new(Kind::NotFound, format!("there is no check {:?}", secrets::masked(unknown)));
        return Err(error.suggest(unknown, known));
    }
    rows.retain(|row| ids.is_empty() || ids.iter().any(|id| is_same(id, id_of(&row.value))));
    Ok(rows)
}

pub fn history(args: &History) -> Result<Exit> {
    tenants::answer(&args.databases, args.format, &|target| {
        let runs = target.with_retries(|db, _| {
            of_checks(db, db.table(&calls::HISTORY, &[])?, &args.ids, |run: &HistoryRow| &run.id)
        })?;
        let mut table =
            TextTable::new(&["id", "status", "violations", "accepted", "since", "until", "cycles", "reason"]);
        for Received { value: run, json } in &runs {
            table.add(&[
                &run.id,
                run.status.name(),
                &run.violations.to_string(),
                &json["verdict"]["accepted"].as_u64().unwrap_or(0).to_string(),
                &to_the_second(run.since),
                &to_the_second(run.checked_at),
                &run.cycles.to_string(),
                &or_blank(run.reason.as_ref()),
            ]);
        }
        Ok(Answer::new(json!({ "history": runs }), table.render_or("no cycle has been recorded")))
    })
}

pub fn alerts(args: &Alerts) -> Result<Exit> {
    let History { ids, databases, format } = &args.of;
    tenants::answer(databases, *format, &|target| {
        let mut alerts = target.with_retries(|db, _| {
            of_checks(db, db.table(&calls::ALERTS, &[])?, ids, |alert: &Alert| &alert.check_id)
        })?;
        alerts.retain(|alert| !args.undelivered || alert.value.delivered_at.is_none());
        let mut table = TextTable::new(&["#", "check", "kind", "severity", "raised", "delivered", "message"]);
        for Received { value: alert, json } in &alerts {
            table.add(&[
                &or_blank(alert.id),
                &alert.check_id,
                alert.kind.name(),
                alert.severity.name(),
                &to_the_second(alert.created_at),
                &if alert.delivered_at.is_some() {
                    to_the_second(alert.delivered_at)
                } else {
                    "not yet".into()
                },
                &plain(&json["payload"]["message"]),
            ]);
        }
        Ok(Answer::new(json!({ "alerts": alerts }), table.render_or("there is no alert")))
    })
}
