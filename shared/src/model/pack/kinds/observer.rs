//! The definition of an observer: a check on the checker.

use serde::{Deserialize, Serialize};

use crate::base::json::Map;
use crate::model::pack::Sql;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Observer {
    /// Has rows whenever the checker is looking at a live system.
    pub roster: Sql,
    /// What the roster lists. It goes into the evidence's names, as in `known_agent_count`.
    pub subject: Option<String>,
    pub witnesses: Map<Witness>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Witness {
    pub fact: String,
    /// The fact's column that names a subject.
    pub column: String,
    /// Its rows prove that the roster should have some, rather than merely suggest it.
    #[serde(default)]
    pub proof: bool,
}
