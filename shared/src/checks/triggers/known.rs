//! The table from which a check's triggers read its accepted keys. It has the engine's own values, so it is
//! filled from the check's query, and then cut down to what is accepted.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::base::key_encoding::unpack;
use crate::base::time::Instant;
use crate::base::value::cut;
use crate::base::{Result, Value};
use crate::engine::triggers::Guard;
use crate::engine::{Database, Row};
use crate::model::acceptance::{Acceptance, has_expired, key_to_json, pack_key};

const IDS_PER_STATEMENT: usize = 2000;

fn packed(row: &dyn Row, columns: usize) -> Result<Vec<u8>> {
    let mut key = Vec::new();
    pack_key(&row.values()?[..columns], &mut key);
    Ok(key)
}

fn shown(key: &[u8]) -> String {
    let key: Vec<Value> = unpack(key).map(Value::bounded).collect();
    let mut short = Vec::new();
    pack_key(&key, &mut short);
    cut(&key_to_json(&short).to_string())
}

/// Judges the check in full. Returns the key of a violation that isn't accepted, if there is one.
pub fn refill(db: &dyn Database, guard: &Guard, acceptances: &[Acceptance]) -> Result<Option<String>> {
    let table = db.engine().accepted_table(db, guard);
    let width = guard.slicing.key.len();
    let violations = guard.slicing.violations(None);
    guard.run(db, &format!("DELETE FROM {table}"))?;

    let mut terms = HashMap::new();
    for acceptance in acceptances.iter().filter(|acceptance| !has_expired(acceptance.until, Instant::now())) {
        terms.extend(acceptance.keys.iter().map(|(key, count)| (key, (count, acceptance.until))));
    }
    let mut unaccepted = None;
    if terms.is_empty() {
        let first = format!("SELECT {} FROM {violations} LIMIT 1", guard.slicing.found_columns().join(", "));
        db.run(guard.origin(), &first, &[], &mut |row: &dyn Row| {
            packed(row, width).map(|key| unaccepted = Some(shown(&key)))
        })?;
        return Ok(unaccepted);
    }

    // On SQLite the call takes away a column's collation, which would put two keys together.
    let exact: Vec<_> =
        guard.slicing.found_columns().iter().map(|column| format!("coalesce({column}, NULL)")).collect();
    let exact = exact.join(", ");
    guard.run(db, &format!("INSERT INTO {table} SELECT row_number() OVER (), {exact}, count(*), NULL FROM {violations} GROUP BY {exact}"))?;

    let mut ids_by_terms: BTreeMap<_, Vec<String>> = BTreeMap::new();
    db.run(
        guard.origin(),
        &format!("SELECT {}, id, allowed FROM {table}", key_columns(width)),
        &[],
        &mut |row: &dyn Row| {
            let key = packed(row, width)?;
            let found = row.get(width + 1)?.as_int().unwrap_or(0) as u64;
            let own = terms.get(&key[..]).filter(|(allowed, _)| found <= *allowed).copied();
            if own.is_none() {
                unaccepted.get_or_insert_with(|| shown(&key));
            }
            if own != Some((found, None)) {
                ids_by_terms.entry(own).or_default().push(row.get(width)?.text().unwrap_or_default().into());
            }
            Ok(())
        },
    )?;
    for (own, ids) in ids_by_terms {
        let change = match own {
            Some((allowed, until)) => {
                let until = until.map_or("NULL".into(), |until| until.micros().to_string());
                format!("UPDATE {table} SET allowed = {allowed}, until = {until}")
            }
            None => format!("DELETE FROM {table}"),
        };
        for some in ids.chunks(IDS_PER_STATEMENT) {
            guard.run(db, &format!("{change} WHERE id IN ({})", some.join(", ")))?;
        }
    }
    Ok(unaccepted)
}

/// The packed keys that no write has mended since they were accepted.
pub fn still_known(db: &dyn Database, guard: &Guard) -> Result<BTreeSet<Vec<u8>>> {
    let width = guard.slicing.key.len();
    let sql = format!("SELECT {} FROM {}", key_columns(width), db.engine().accepted_table(db, guard));
    let mut keys = BTreeSet::new();
    db.run(guard.origin(), &sql, &[], &mut |row: &dyn Row| {
        keys.insert(packed(row, width)?);
        Ok(())
    })?;
    Ok(keys)
}

fn key_columns(width: usize) -> String {
    (0..width).map(|place| format!("c{place}")).collect::<Vec<_>>().join(", ")
}
