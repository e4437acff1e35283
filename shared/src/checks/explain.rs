//! A check as one query that any client can run, and the tables behind it.

use std::collections::BTreeSet;

use super::compose::Composer;
use super::evaluator::read_facts;
use super::inputs::Inputs;
use super::kinds;
use crate::base::error::survivable;
use crate::base::{Error, Kind, Result};
use crate::model::facts::Body;
use crate::model::pack::Sql;
use crate::model::pack::kinds::CheckKind;
use crate::sql::Relation;
use crate::store::Entry;

/// A query in the pack's terms, whose rows are a check's violations.
pub struct ViolationQuery {
    pub sql: Sql,
    /// Where the key is in a row.
    pub key: Vec<usize>,
}

impl ViolationQuery {
    pub fn keyed_by_first(sql: &str, columns: usize) -> Self {
        Self { sql: Sql::portable(sql), key: (0..columns).collect() }
    }
}

pub struct Restatement {
    /// The tables and views that it names; `None` if only running it can tell.
    pub reads: Option<Vec<String>>,
    /// It needs no extension. The error says why there is none.
    pub sql: Result<String>,
}

/// For a check that no one query can stand for.
pub fn no_query(why: impl Into<String>) -> Error {
    Error::new(Kind::Unsupported, why)
}

pub fn restate(inputs: &dyn Inputs, entry: &Entry) -> Result<Restatement> {
    let check = &*entry.check;
    let kind = kinds::of(check)?;
    let sandbox = inputs.sandbox(entry.search_path.as_ref())?;
    let readings = read_facts(inputs, entry, &sandbox)?;
    let composer = Composer::new(inputs, entry, &sandbox, &readings);
    let portable = Composer::new(inputs, entry, &sandbox, &readings).for_any_client();

    let reads = composer.enter(|| tables_read(&portable, kind.queries(check, composer.dialect())));
    let sql = composer.enter(|| {
        if let Some(outside) = readings.iter().find(|reading| matches!(reading.body, Body::Rows(_))) {
            return Err(no_query(format!("it reads the fact {}, which isn't in the database", outside.name)));
        }
        if check.memory().is_some() {
            return Err(no_query("it reads its memory, which only canary has"));
        }
        // A query needs no look at its tables, which another transaction may have yet to commit.
        let sql = match &check.kind {
            CheckKind::Query(query) => query.sql.clone(),
            _ => kind.restate(&composer)?.sql,
        };
        sandbox.db.engine().without_helpers(&portable.standalone(&sql)?)
    });
    Ok(Restatement { reads: survivable(reads)?.unwrap_or(None), sql: survivable(sql)? })
}

fn tables_read(composer: &Composer, queries: Option<Vec<Sql>>) -> Result<Option<Vec<String>>> {
    let Some(mut queries) = queries else { return Ok(None) };
    let check = &composer.entry.check;
    queries.extend(check.blind_if().values().chain(check.needs_if().values()).cloned());

    let mut tables: BTreeSet<Relation> = BTreeSet::new();
    for reading in composer.readings {
        if let (Body::Relation(_), Some(written)) = (&reading.body, &reading.fact.relation) {
            tables.insert(Relation::read(composer.dialect(), written)?);
        }
    }
    let is_table = |named: &Relation| {
        let is_memory = check.memory().is_some_and(|memory| memory.name == named.name);
        named.schema.is_some() || !(is_memory || composer.is_packs_own(&named.name))
    };
    for sql in &queries {
        for part in composer.compose(sql)?.parts {
            if part.reads.is_err() {
                return Ok(None);
            }
            tables.extend(part.relations().into_iter().filter(is_table));
        }
    }
    let name = |Relation { schema, name }| schema.map_or(name.clone(), |schema| format!("{schema}.{name}"));
    Ok(Some(tables.into_iter().map(name).collect()))
}
