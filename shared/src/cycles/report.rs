//! `canary_report`: storing a fact for later calls.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use crate::base::time::Instant;
use crate::base::{Error, Result};
use crate::checks::declarations;
use crate::model::facts::{self, FactInput};
use crate::store::{LOCK_TIMEOUT, Report, Store};

/// Only columns that some pack declares are kept: a collector's other fields may hold secrets.
pub fn report(store: &mut Store, name: &str, given: &FactInput) -> Result<Json> {
    let db = store.db;
    let declared = db.retry_on_busy(LOCK_TIMEOUT, || store.read(|store| declarations(store, name)))?;
    if declared.iter().any(|fact| fact.store == Some(false)) {
        return Err(Error::input(format!("its pack forbids storing the fact {name:?}"))
            .hint("Pass it in the call's `facts`, or give it a view."));
    }
    let typed: Vec<_> =
        declared.iter().map(|fact| given.typed(name, &fact.columns)).collect::<Result<_>>()?;
    let count = typed.first().map_or(0, |rows| rows.len());
    let merged = |row: usize| -> BTreeMap<_, _> {
        declared.iter().zip(&typed).flat_map(|(fact, rows)| fact.columns.keys().zip(&rows[row])).collect()
    };
    let report = Report {
        observed_at: given.observed_at.unwrap_or_else(Instant::now),
        rows: given.rows.clone().map(|_| facts::write_rows((0..count).map(|row| merged(row).into_iter()))),
    };
    store.write(LOCK_TIMEOUT, |store| store.put_report(name, &report))?;
    let state = if report.rows.is_ok() { "up" } else { "unavailable" };
    Ok(
        json!({ "status": "reported", "fact": name, "state": state, "rows": count, "observed_at": report.observed_at }),
    )
}
