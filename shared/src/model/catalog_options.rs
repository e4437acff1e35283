//! The options of a call that reads the catalog. An attestation check stores them too.

use serde::{Deserialize, Serialize};

/// Which part of a database is looked at.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct CatalogOptions {
    pub schemas: Option<Vec<String>>,
    pub default_schema: Option<String>,
    pub exclude: Vec<String>,
    pub lock_timeout_ms: Option<u32>,
}
