//! The options of a call that reads the catalog. An attestation check stores them too.

use serde::{Deserialize, Serialize};

use crate::base::{Error, Result};

/// Which part of a database is looked at. An option that release 0.1 lacks is stored only where it is used.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct CatalogOptions {
    /// If there is no list: the default schema on SQLite, and all the application's on Postgres.
    pub schemas: Option<Vec<String>>,
    /// The schema whose names aren't qualified.
    pub default_schema: Option<String>,
    /// The keys of tables and views to leave out, in any letter case.
    pub exclude: Vec<String>,
    /// How long to wait behind an exclusive lock.
    pub lock_timeout_ms: Option<u32>,
    /// The fields that an attestation doesn't compare.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<IncludedKind>,
}

/// What is read of a Postgres schema only on request.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum IncludedKind {
    Functions,
    Policies,
}

impl TryFrom<String> for IncludedKind {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        match name.as_str() {
            "functions" => Ok(Self::Functions),
            "policies" => Ok(Self::Policies),
            _ => {
                let error = Error::input(format!("there is no kind {name:?} to include"));
                Err(error.suggest(&name, ["functions", "policies"]))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json;

    #[test]
    fn options_that_use_nothing_new_are_stored_as_the_first_release_stored_them() {
        let stored = r#"{"schemas":null,"default_schema":null,"exclude":[],"lock_timeout_ms":null}"#;
        assert_eq!(json::write(&CatalogOptions::default()), stored);
    }
}
