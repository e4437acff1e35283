//! The definition of a check that the live schema matches a declaration.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::model::catalog_options::CatalogOptions;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attestation {
    /// The declaration, or its JSON text.
    declaration: Json,
    #[serde(default)]
    pub options: CatalogOptions,
}

impl Attestation {
    pub fn declaration_text(&self) -> String {
        match &self.declaration {
            Json::String(text) => text.clone(),
            declaration => declaration.to_string(),
        }
    }
}
