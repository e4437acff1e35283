//! `canary_status`: what cycles have recorded of each installed check.

use std::collections::BTreeSet;

use super::results::{RecordedStatus, StatusRow};
use crate::base::Result;
use crate::base::time::{Instant, TimeSpan};
use crate::model::pack::fold;
use crate::model::verdict::Status;
use crate::store::{Entry, Record, Store};

pub fn list(store: &Store, now: Instant) -> Result<Vec<StatusRow>> {
    let mut mutes = store.mutes(now)?;
    let settings = store.head_or_default().settings;
    let disabled: BTreeSet<_> = settings.disabled().iter().map(|id| fold(id)).collect();
    let mut rows = Vec::new();
    for entry in store.entries()? {
        let key = entry.key();
        let mut row = match store.record(&key)? {
            _ if disabled.contains(&key) => {
                StatusRow { status: RecordedStatus::Disabled, stale: false, ..unchecked(&entry) }
            }
            Some(record) => checked(&entry, record, now, settings.stale_after()),
            None => unchecked(&entry),
        };
        if let Some(mute) = mutes.remove(&key) {
            row.muted_until = Some(mute.until);
            row.muted_why = Some(mute.why);
        }
        rows.push(row);
    }
    Ok(rows)
}

fn unchecked(entry: &Entry) -> StatusRow {
    StatusRow {
        id: entry.check.id.clone(),
        status: RecordedStatus::Unchecked,
        severity: entry.check.severity,
        violations: None,
        since: None,
        checked_at: None,
        stale: true,
        reason: None,
        muted_until: None,
        muted_why: None,
    }
}

fn checked(entry: &Entry, record: Record, now: Instant, stale_after: TimeSpan) -> StatusRow {
    StatusRow {
        status: RecordedStatus::Checked(record.status),
        severity: record.severity,
        violations: Some(record.violations),
        since: Some(record.since),
        checked_at: Some(record.checked_at),
        stale: is_stale(entry, &record, now, stale_after),
        reason: record.reason,
        ..unchecked(entry)
    }
}

/// A status is stale unless a recent cycle judged the check as it is defined. A cycle from far in the
/// future is not recent either.
fn is_stale(entry: &Entry, record: &Record, now: Instant, stale_after: TimeSpan) -> bool {
    let rest = entry.check.every().filter(|_| record.status == Status::Pass).unwrap_or(TimeSpan::ZERO);
    let is_too_old = now - (record.checked_at + rest) > stale_after;
    record.signature.is_none() || is_too_old || record.checked_at - now > stale_after
}
