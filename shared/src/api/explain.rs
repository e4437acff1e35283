//! `canary_explain`: what is behind a check.

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::Request;
use super::checks::tried_pack;
use crate::base::{Result, Value};
use crate::checks::triggers::explain::{self, EnforcementPlan};
use crate::checks::{self, CheckSource, LiveInputs, OneCheckOptions};

#[derive(Serialize, Deserialize)]
pub struct Explanation {
    pub id: String,
    /// As `canary_invariants` has it.
    pub definition: Json,
    /// The tables and views that it names; `None` if only running it can tell.
    pub reads: Option<Vec<String>>,
    /// One query for its violations, which needs no extension.
    pub sql: Option<String>,
    pub why_no_sql: Option<String>,
    #[serde(flatten)]
    pub enforcement: EnforcementPlan,
}

pub fn explain(request: &Request) -> Result<Value> {
    let id = request.text(0)?;
    let OneCheckOptions { common, pack } = OneCheckOptions::read(request.optional(1)?)?;
    let mut store = request.store()?;
    let tried = tried_pack(&store, pack.as_deref())?;
    store.read(|store| {
        let inputs = LiveInputs::new(store, &common).with_checks(CheckSource::new(store, tried.as_ref()));
        let entry = inputs.checks.find(id)?;
        inputs.accept_options(std::slice::from_ref(&entry))?;
        let restated = checks::restate(&inputs, &entry)?;
        Ok(Value::json(&Explanation {
            id: entry.check.id.clone(),
            definition: json!(entry.check.definition()),
            reads: restated.reads,
            enforcement: explain::plan(&inputs, &entry)?,
            why_no_sql: restated.sql.as_ref().err().map(ToString::to_string),
            sql: restated.sql.ok(),
        }))
    })
}
