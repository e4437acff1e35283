//! The options of a call that reads the catalog. An attestation check stores them too.

use serde::{Deserialize, Serialize};

/// Which part of a database is looked at.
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
}
