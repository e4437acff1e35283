//! The alerts that cycles have raised, and handing them to deliverers.

use std::num::NonZeroU16;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::alerts::Payload;
use crate::base::time::{Instant, Span};
use crate::base::{Error, Kind, Result, Value};
use crate::model::alert_state::AlertKind;
use crate::model::pack::Severity;
use crate::store::{Store, int, time};

pub const COLUMNS: [&str; 8] =
    ["id", "check_id", "kind", "severity", "payload", "created_at", "delivered_at", "attempts"];

fn select(store: &Store, filter: &str, params: &[Value]) -> Result<Vec<Vec<Value>>> {
    let mut rows = store.stored(&format!("SELECT {} FROM @alerts {filter}", COLUMNS.join(", ")), params)?;
    for row in &mut rows {
        row[4] = Value::Json(crate::store::text(&row[4]));
        (row[5], row[6]) = (time(&row[5]).into(), time(&row[6]).into());
    }
    Ok(rows)
}

fn as_json(row: &[Value]) -> Json {
    COLUMNS.iter().zip(row).map(|(name, value)| (*name, value.to_json())).collect()
}

pub fn list(store: &Store) -> Result<Vec<Vec<Value>>> {
    select(store, "ORDER BY id", &[])
}

pub fn add(store: &Store, id: i64, kind: AlertKind, severity: Severity, payload: &Payload) -> Result<Json> {
    let (check_id, created_at) = (payload.verdict.id.as_str(), payload.verdict.checked_at.micros());
    store.execute(
        "INSERT INTO @alerts (id, check_id, kind, severity, payload, created_at) VALUES ($1, $2, $3, $4, $5, $6)",
        &[id.into(), check_id.into(), kind.name().into(), severity.name().into(), Value::json(payload), created_at.into()],
    )?;
    if store.db.postgres().is_some() {
        // Any role can listen, so the evidence stays in the outbox.
        let notice = json!({ "id": id, "check_id": check_id, "kind": kind.name(), "severity": severity });
        let sql = "SELECT pg_notify('canary', ($1::jsonb || jsonb_build_object('role', current_user))::text)";
        store.db.execute(sql, &[Value::json(&notice)])?;
    }
    Ok(select(store, "WHERE id = $1", &[id.into()])?
        .iter()
        .map(|row| as_json(row))
        .next()
        .unwrap_or_default())
}

/// An alert that no outbox could take, in the same shape. Whoever ran the cycle must deliver it.
pub fn unstored(kind: AlertKind, severity: Severity, payload: &Payload) -> Json {
    let (check_id, created_at) = (payload.verdict.id.as_str().into(), payload.verdict.checked_at.into());
    let (kind, severity) = (kind.name().into(), severity.name().into());
    as_json(&[
        Value::Null,
        check_id,
        kind,
        severity,
        Value::json(payload),
        created_at,
        Value::Null,
        Value::Int(0),
    ])
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Claim {
    limit: Option<NonZeroU16>,
    lease: Option<Span>,
    now: Option<Instant>,
}

/// Leases each check's oldest undelivered alert. One that isn't marked in time is offered again, and
/// its check's later ones wait for it, so that `resolved` can't overtake `fired`. Also returns
/// when the first of the leases that were there already ends.
pub fn claim(store: &mut Store, options: &Claim) -> Result<(Vec<Json>, Option<Instant>)> {
    let now = options.now.unwrap_or_else(Instant::now);
    let until = now + options.lease.unwrap_or(Span::seconds(60));
    let due = |store: &Store| {
        let filter = "WHERE id IN (SELECT min(id) FROM @alerts WHERE delivered_at IS NULL GROUP BY check_id)
                      AND coalesce(claimed_until <= $1, true) ORDER BY id LIMIT $2";
        select(
            store,
            filter,
            &[now.micros().into(), i64::from(options.limit.map_or(100, NonZeroU16::get)).into()],
        )
    };
    let (mut claimed, next_at) = (Vec::new(), std::cell::Cell::new(None));
    store
        .change(
            |store| {
                let sql = "SELECT min(claimed_until) FROM @alerts WHERE delivered_at IS NULL AND claimed_until > $1";
                next_at.set(store.stored(sql, &[now.micros().into()])?.first().and_then(|row| time(&row[0])));
                Ok(due(store)?.is_empty())
            },
            |store| {
                claimed = due(store)?;
                for row in &mut claimed {
                    row[7] = (int(&row[7]) + 1).into();
                    let sql = "UPDATE @alerts SET claimed_until = $2, attempts = attempts + 1 WHERE id = $1";
                    store.execute(sql, &[row[0].clone(), until.micros().into()])?;
                }
                Ok(())
            },
        )
        .map(|changed| (claimed.iter().filter(|_| changed).map(|row| as_json(row)).collect(), next_at.get()))
}

/// Sets one time of an alert, unless it has been delivered.
fn stamp(store: &mut Store, id: i64, column: &str, time: Instant) -> Result<bool> {
    let is_done = |store: &Store| {
        let rows = store.stored("SELECT delivered_at FROM @alerts WHERE id = $1", &[id.into()])?;
        let unknown = || Error::new(Kind::NotFound, format!("there is no alert {id}"));
        rows.first().map(|row| !row[0].is_null()).ok_or_else(unknown)
    };
    let sql = format!("UPDATE @alerts SET {column} = $2 WHERE id = $1");
    store.change(is_done, |store| store.execute(&sql, &[id.into(), time.micros().into()]).map(drop))
}

/// Of several callers, exactly one is told `delivered`.
pub fn mark_delivered(store: &mut Store, id: i64) -> Result<Json> {
    let changed = stamp(store, id, "delivered_at", Instant::now())?;
    Ok(json!({ "status": if changed { "delivered" } else { "unchanged" }, "id": id }))
}

/// Moves the end of a lease, so that a back-off binds every deliverer and outlasts this one.
pub fn defer(store: &mut Store, id: i64, until: Instant) -> Result<Json> {
    let changed = stamp(store, id, "claimed_until", until)?;
    Ok(json!({ "status": if changed { "deferred" } else { "unchanged" }, "id": id }))
}
