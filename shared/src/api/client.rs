//! What a program outside the database needs from the core, besides the calls themselves.

use sha2::{Digest, Sha256};

use crate::base::value::hex;
use crate::base::{Dialect, Result, json, limits};
pub use crate::catalog::attest::inventory::markdown;
pub use crate::catalog::attest::merge::merge;
use crate::catalog::attest::{self, Declaration, Ignored};
pub use crate::cycles::client_state::{ClientState, Memories};
pub use crate::cycles::outage::outage;
use crate::engine::Database;
pub use crate::engine::locks::mask::command_line as mask;
pub use crate::engine::locks::{NO_HOLDER, holders_of_files, name_holders};
pub use crate::engine::postgres::plain_helpers::{PlainForms, plain_forms, query_with_helpers};
pub use crate::engine::postgres::redefined::any_relation_redefined;
use crate::model::catalog_options::IncludedKind;
use crate::model::facts::FactInput;

/// Refuses a declaration that this engine could not be attested against.
pub fn validate(declaration: &str, dialect: Dialect) -> Result<()> {
    Declaration::read(declaration, dialect).map(drop)
}

/// The name, if an attestation can ignore such a field.
pub fn ignorable_field(name: &str) -> Result<String> {
    Ignored::read(&[name.into()])?;
    Ok(name.into())
}

/// The name, if an export can include such a kind.
pub fn includable_kind(name: &str) -> Result<String> {
    IncludedKind::try_from(name.to_owned())?;
    Ok(name.into())
}

/// Refuses a pack that this engine could not install, with the line and the check that are at fault.
pub fn validate_pack(text: &str, dialect: Dialect) -> Result<()> {
    crate::checks::valid_pack(text, dialect).map(drop)
}

/// `canary_attest_report` where there is no extension. A table's `invariants` are declared only.
pub fn attest(db: &dyn Database, declaration: &str, options: &str) -> Result<String> {
    let options = json::read(options, "options", &limits::OPTIONS)?;
    let report = attest::attest(db, Declaration::read(declaration, db.dialect())?, &options, None)?;
    Ok(json::write(&report))
}

/// Refuses a fact that isn't JSON of the right shape and size, before it can spoil a whole call.
pub fn validate_fact(json: &str) -> Result<()> {
    FactInput::read(json).map(drop)
}

/// The values of a key in a baseline.
pub fn key_values(key: &serde_json::Value) -> Result<Vec<crate::base::Value>> {
    crate::model::acceptance::key_from_json(key)
}

/// The id and the runbook of each check of a pack.
pub fn runbooks(pack: &str) -> Result<Vec<(String, Option<String>)>> {
    Ok(crate::model::pack::read_pack(pack)?
        .checks
        .into_iter()
        .map(|check| (check.id, check.runbook))
        .collect())
}

/// The first 128 bits of a text's SHA-256, in hex.
pub fn fingerprint(text: &str) -> String {
    hex(&Sha256::digest(text)[..16])
}
