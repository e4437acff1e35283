//! What `canary_explain` and `canary_triggers` say of a check's slices and triggers.

use serde::{Deserialize, Serialize};

use super::{compile, indexes, standing};
use crate::base::error::survivable;
use crate::base::{Result, Value};
use crate::checks::LiveInputs;
use crate::engine::triggers::Mode;
use crate::sql::Relation;
use crate::sql::slices::{Route, Slicing};
use crate::store::{Entry, Store};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EnforcementPlan {
    /// `None` if it can't have triggers.
    pub slices: Option<Vec<Slice>>,
    pub why_not: Option<String>,
    pub missing_indexes: Vec<String>,
    /// The statements that an install would run.
    pub triggers: Option<Vec<String>>,
}

/// Which rows of a table belong to one key.
#[derive(Serialize, Deserialize)]
pub struct Slice {
    pub table: String,
    pub columns: Vec<String>,
    /// The table whose `equals` they are equal to; `None` if those are the key's own columns.
    pub via: Option<String>,
    pub equals: Vec<String>,
}

fn table_name(table: &Relation) -> String {
    match table.schema.as_deref() {
        None | Some("public") => table.name.clone(),
        Some(schema) => format!("{schema}.{}", table.name),
    }
}

fn slice(slicing: &Slicing, route: &Route) -> Slice {
    let owned = |names: Vec<&str>| names.into_iter().map(String::from).collect();
    let other = route.via.as_ref().map(|hop| (&slicing.routes[hop.route].table, &hop.columns));
    let key = || slicing.slice_key.iter().map(|column| slicing.key[*column].as_str()).collect();
    Slice {
        table: table_name(&route.table.relation),
        columns: owned(route.table.names(&route.columns)),
        via: other.map(|(table, _)| table_name(&table.relation)),
        equals: owned(other.map_or_else(key, |(table, columns)| table.names(columns))),
    }
}

/// It makes nothing. Unless the check has `track`, it is the plan to enforce it.
pub fn plan(inputs: &LiveInputs, entry: &Entry) -> Result<EnforcementPlan> {
    let db = inputs.store.db();
    Ok(match survivable(compile::compile(inputs, entry))? {
        Ok(guard) => EnforcementPlan {
            slices: Some(guard.slicing.routes.iter().map(|route| slice(&guard.slicing, route)).collect()),
            why_not: None,
            missing_indexes: indexes::missing(db.dialect(), &guard)
                .into_iter()
                .map(|index| index.statement)
                .collect(),
            triggers: Some(db.engine().statements(db, &guard)),
        },
        Err(why_not) => EnforcementPlan { why_not: Some(why_not.to_string()), ..EnforcementPlan::default() },
    })
}

/// The rows of `canary_triggers`.
pub fn list(store: &Store) -> Result<Vec<Vec<Value>>> {
    let mut rows = Vec::new();
    for entry in store.entries_with_triggers()? {
        let standing = standing(store, &entry)?;
        let guarded = standing.guard.iter().flat_map(|guard| &guard.tables);
        let tables: Vec<_> = guarded.map(|guarded| table_name(&guarded.table.relation)).collect();
        let id = entry.check.id.as_str();
        rows.push(vec![
            id.into(),
            entry.check.trigger_mode().map(Mode::name).into(),
            standing.state.name().into(),
            Value::json(&tables),
            standing.detail.into(),
        ]);
    }
    Ok(rows)
}
