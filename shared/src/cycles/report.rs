//! `canary_report`: storing a fact for later calls.

use std::collections::BTreeMap;

use super::results::{Effect, Reported, ReportedState};
use crate::base::error::Subject;
use crate::base::time::Instant;
use crate::base::{Error, Result, Rows};
use crate::checks::declarations;
use crate::model::facts::{self, FactInput};
use crate::model::pack::Fact;
use crate::store::{LOCK_TIMEOUT, Store, StoredReport};

/// The reported rows, in the columns of one of the fact's declarations.
struct TypedRows<'a> {
    declaration: &'a Fact,
    rows: Rows,
}

/// Only columns that some pack declares are kept: a collector's other fields may hold secrets.
pub fn report(store: &mut Store, name: &str, input: &FactInput) -> Result<Reported> {
    let declared = store.read_with_retry(LOCK_TIMEOUT, |store| declarations(store, name))?;
    if declared.iter().any(|fact| fact.store == Some(false)) {
        return Err(Error::input(format!("its pack forbids storing the fact {name:?}"))
            .about(Subject::Fact(name.into()))
            .hint("Pass it in the call's `facts`, or give it a view."));
    }
    let mut typed = Vec::new();
    for declaration in &declared {
        typed.push(TypedRows { declaration, rows: input.typed(name, &declaration.columns)? });
    }
    let count = typed.first().map_or(0, |first| first.rows.len());
    let (state, rows) = match &input.rows {
        Ok(_) => (ReportedState::Up, Ok(merge(&typed, count))),
        Err(error) => (ReportedState::Unavailable, Err(error.clone())),
    };
    let observed_at = input.observed_at.unwrap_or_else(Instant::now);
    let report = StoredReport { observed_at, rows };
    store.write(LOCK_TIMEOUT, |store| store.put_report(name, &report))?;
    Ok(Reported { status: Effect::Reported, fact: name.into(), state, rows: count, observed_at })
}

/// JSON of `count` rows, each with the columns of every declaration.
fn merge(typed: &[TypedRows], count: usize) -> String {
    facts::write_rows((0..count).map(|index| {
        let mut row = BTreeMap::new();
        for TypedRows { declaration, rows } in typed {
            row.extend(declaration.columns.keys().zip(&rows[index]));
        }
        row.into_iter()
    }))
}
