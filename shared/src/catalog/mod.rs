//! The live schema in canonical form, and attesting it against a declaration. It needs nothing but reads.

pub mod attest;
mod ddl;
mod expression;
pub mod fields;
pub mod model;
mod postgres;
mod sqlite;
mod types;

use std::time::Duration;

pub use crate::model::catalog_options::CatalogOptions as Options;

use crate::base::{Dialect, Error, Kind, Result};
use crate::engine::Database;
use crate::engine::Scope;
use fields::Artifact;
use model::{Schema, Table, key_part};

const LOCK_TIMEOUT: Duration = Duration::from_secs(1);

impl Options {
    fn default_schema(&self, dialect: Dialect) -> &str {
        self.default_schema.as_deref().unwrap_or(dialect.pick("main", "public"))
    }

    fn key(&self, dialect: Dialect, schema: &str, name: &str) -> String {
        if schema == self.default_schema(dialect) {
            key_part(name)
        } else {
            format!("{}.{}", key_part(schema), key_part(name))
        }
    }

    fn scope<'a>(&'a self, dialect: Dialect, table: Option<&'a Table>) -> expression::Scope<'a> {
        expression::Scope {
            dialect,
            default_schema: self.default_schema(dialect),
            columns: table.map(|table| &table.types),
            fold: false,
        }
    }

    /// The chosen schemas among those that exist; `usual` if none is named.
    fn choose(&self, existing: &[String], usual: Vec<String>) -> Result<Vec<String>> {
        if let Some(unknown) =
            self.schemas.iter().flatten().chain(&self.default_schema).find(|name| !existing.contains(name))
        {
            return Err(Error::new(Kind::MissingTable, format!("there is no schema {unknown:?}"))
                .suggest(unknown, existing.iter().map(String::as_str)));
        }
        Ok(self.schemas.clone().unwrap_or(usual))
    }

    fn excludes(&self, key: &str) -> bool {
        self.exclude.iter().any(|excluded| excluded.eq_ignore_ascii_case(key))
    }

    fn leave_out(&self, schema: &mut Schema) {
        let is_kept = |name: &str| !self.excludes(name);
        schema.tables.retain(|table| is_kept(table.name()));
        schema.others.retain(|item| {
            is_kept(item.text(if item.artifact == Artifact::Trigger { "table" } else { "name" }))
        });
    }
}

/// Whether a column of this declared type holds numbers, on either engine.
pub fn is_number(declared_type: &str) -> bool {
    types::Type::named(Dialect::Postgres, &declared_type.to_ascii_lowercase()).rank() > 0
}

pub fn read(db: &dyn Database, options: &Options) -> Result<Schema> {
    let timeout = options.lock_timeout_ms.map_or(LOCK_TIMEOUT, |ms| Duration::from_millis(ms.into()));
    // The sandbox is rolled back, and with it the settings that Postgres's printing depends on.
    let engine = || {
        if db.dialect() == Dialect::Sqlite { sqlite::read(db, options) } else { postgres::read(db, options) }
    };
    let read =
        || db.within(Scope::Snapshot, || db.within(Scope::Sandbox { timeout: None, context: "" }, engine));
    let mut schema = db.within(Scope::LockWait(timeout), || db.retry_on_busy(timeout, read)).map_err(
        |error| match error.kind {
            Kind::Busy => {
                let is_exclusive = |holder: &crate::engine::locks::Holder| {
                    ["AccessExclusiveLock", "exclusive", "unknown"].contains(&holder.lock.as_str())
                };
                crate::engine::locks::blame(
                    db,
                    error.at("the catalog is behind an exclusive lock"),
                    &is_exclusive,
                )
            }
            _ => db.name_schema_race(error),
        },
    )?;
    options.leave_out(&mut schema);
    schema.sort();
    Ok(schema)
}

/// Like [`read`], where no table means the wrong database rather than a finding.
pub fn read_some(db: &dyn Database, options: &Options) -> Result<Schema> {
    Some(read(db, options)?).filter(|schema| !schema.tables.is_empty()).ok_or_else(|| {
        Error::new(Kind::MissingTable, "the catalog is empty: there is no table in the chosen schemas")
            .hint("See that this is the right database.")
    })
}
