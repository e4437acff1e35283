//! The live schema in canonical form, and attesting it against a declaration. It needs nothing but reads.
//!
//! The engine gives its raw catalog. `sqlite` or `postgres` turns that into the `model`, with all SQL
//! in the one spelling that `expression` gives it. `export` prints the model, and `attest` compares two.

pub mod attest;
mod ddl;
mod export;
mod expression;
pub mod fields;
mod index;
mod long_names;
pub mod model;
mod options;
mod postgres;
mod sqlite;
mod types;

use crate::base::{Dialect, Error, Kind, Result};
use crate::engine::locks::{self, Holder};
use crate::engine::schema::{RawCatalog, Selection};
use crate::engine::{Database, Scope};
use crate::model::catalog_options::{CatalogOptions, IncludedKind};
use model::Schema;
use types::Type;

/// Whether a column of this declared type holds numbers, on either engine.
pub fn is_number(declared_type: &str) -> bool {
    Type::named(Dialect::Postgres, &declared_type.to_ascii_lowercase()).rank().is_some()
}

pub fn read(db: &dyn Database, options: &CatalogOptions) -> Result<Schema> {
    // One set of options can serve an export and its attestation, so it is held to the same rules in both.
    attest::Ignored::read(&options.ignore)?;
    let timeout = options.lock_timeout();
    let attempt = || db.within(Scope::Snapshot, || raw_catalog(db, options));
    let raw = db.within(Scope::LockWait(timeout), || db.retry_on_busy(timeout, attempt));
    let mut schema = match raw.map_err(|error| explain(db, error))? {
        RawCatalog::Sqlite(catalog) => sqlite::schema(&catalog, options),
        RawCatalog::Postgres(catalog) => postgres::schema(&catalog, options)?,
    };
    options.leave_out(&mut schema);
    schema.sort();
    Ok(schema)
}

/// Like [`read`], where no table means the wrong database rather than a finding.
pub fn read_some(db: &dyn Database, options: &CatalogOptions) -> Result<Schema> {
    let schema = read(db, options)?;
    if schema.tables.is_empty() {
        let error =
            Error::new(Kind::MissingTable, "the catalog is empty: there is no table in the chosen schemas");
        return Err(error.hint("See that this is the right database."));
    }
    Ok(schema)
}

fn raw_catalog(db: &dyn Database, options: &CatalogOptions) -> Result<RawCatalog> {
    let dialect = db.dialect();
    db.within(Scope::Sandbox { timeout: None, context: "" }, || {
        let existing = db.engine().schemas(db, options.default_schema(dialect))?;
        let selection = Selection {
            schemas: &options.choose_schemas(existing)?,
            is_left_out: &|schema, name| options.excludes(&options.key(dialect, schema, name)),
            has_routines: options.include.contains(&IncludedKind::Functions),
            has_policies: options.include.contains(&IncludedKind::Policies),
        };
        db.engine().raw_catalog(db, &selection)
    })
}

/// Says who or what kept the catalog from being read.
fn explain(db: &dyn Database, error: Error) -> Error {
    if error.kind != Kind::Busy {
        return db.name_schema_race(error);
    }
    let is_exclusive = |holder: &Holder| holder.lock.may_block_readers();
    locks::blame(db, error.at("the catalog is behind an exclusive lock"), &is_exclusive)
}
