//! `canary_report`: storing a fact for later calls.

use std::collections::BTreeMap;

use super::results::{Effect, Reported, ReportedState};
use crate::base::error::Subject;
use crate::base::limits::OPTIONS;
use crate::base::time::Instant;
use crate::base::{Error, Result, Value};
use crate::checks::declarations;
use crate::model::facts::{FactInput, RowsWriter, TypedFact};
use crate::model::pack::Fact;
use crate::store::{LOCK_TIMEOUT, Store, StoredReport};

/// The reported rows, in the columns of one of the fact's declarations.
struct TypedRows<'a> {
    declaration: &'a Fact,
    fact: TypedFact,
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
    let mut misfit = None;
    for declaration in &declared {
        match input.typed(name, &declaration.columns)? {
            TypedFact { misfit: Some(why), .. } => misfit = Some(why),
            fact => typed.push(TypedRows { declaration, fact }),
        }
    }
    let count = typed.first().map_or(0, |first| first.fact.rows.len());
    let (state, rows) = match (&input.rows, misfit) {
        (Err(error), _) => (ReportedState::Unavailable, Err(error.clone())),
        (Ok(_), Some(why)) if typed.is_empty() => (ReportedState::Unavailable, Err(why)),
        (Ok(_), _) => (ReportedState::Up, Ok(merge(&typed, count)?)),
    };
    let observed_at = input.observed_at.unwrap_or_else(Instant::now);
    let report = StoredReport { observed_at, rows };
    store.write(LOCK_TIMEOUT, |store| store.put_report(name, &report))?;
    Ok(Reported { status: Effect::Reported, fact: name.into(), state, rows: count, observed_at })
}

/// JSON of `count` rows, each with the columns of every declaration. A column that no row has is
/// left out, so that a verdict can still name it.
fn merge(typed: &[TypedRows], count: usize) -> Result<String> {
    let mut readers: Vec<_> = typed.iter().map(|typed| typed.fact.rows.iter()).collect();
    let mut writer = RowsWriter::default();
    for index in 0..count {
        let readings: Vec<_> = readers.iter_mut().flat_map(Iterator::next).collect();
        let mut row = BTreeMap::new();
        for (TypedRows { declaration, fact }, values) in typed.iter().zip(&readings) {
            for (column, value) in declaration.columns.keys().zip(values) {
                let is_null_to_show = index == 0 && !fact.absent_columns.contains(column);
                if !value.is_null() || is_null_to_show {
                    row.insert(column, value);
                }
            }
            // With only another declaration's fields, the row would be foreign to this one.
            if readings.len() > 1 && values.iter().all(Value::is_null) {
                let mut columns = declaration.columns.keys().zip(values);
                row.extend(columns.find(|(column, _)| !fact.absent_columns.contains(column)));
            }
        }
        writer.push_whole(&mut row.into_iter());
        // It could not be read back.
        OPTIONS.check(writer.size(), "the report, as it would be stored,")?;
    }
    Ok(writer.finish())
}
