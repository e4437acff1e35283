//! What the options of a call mean for the names in a catalog, and for what is left out of it.

use std::time::Duration;

use super::expression::Canonicalizer;
use super::fields::Artifact;
use super::long_names;
use super::model::{Item, Schema, key_part};

use crate::base::{Dialect, Error, Kind, Result, Subject};
use crate::engine;
use crate::engine::schema::ExistingSchema;
use crate::model::catalog_options::{CatalogOptions, IncludedKind};

const LOCK_TIMEOUT: Duration = Duration::from_secs(1);

impl IncludedKind {
    pub(super) const ALL: [Self; 2] = [Self::Functions, Self::Policies];

    pub(super) fn artifact(self) -> Artifact {
        match self {
            Self::Functions => Artifact::Function,
            Self::Policies => Artifact::Policy,
        }
    }
}

impl CatalogOptions {
    pub(super) fn lock_timeout(&self) -> Duration {
        self.lock_timeout_ms.map_or(LOCK_TIMEOUT, |ms| Duration::from_millis(ms.into()))
    }

    pub(super) fn default_schema(&self, dialect: Dialect) -> &str {
        self.default_schema.as_deref().unwrap_or(engine::of(dialect).default_schema())
    }

    /// What a table, a view or a type goes by.
    pub(super) fn key(&self, dialect: Dialect, schema: &str, name: &str) -> String {
        if schema == self.default_schema(dialect) {
            key_part(name)
        } else {
            format!("{}.{}", key_part(schema), key_part(name))
        }
    }

    /// For the SQL of a live view or trigger.
    pub(super) fn canonicalizer(&self, dialect: Dialect) -> Canonicalizer<'_> {
        Canonicalizer {
            dialect,
            default_schema: self.default_schema(dialect),
            columns: None,
            folds_names: false,
            tells_more_apart: false,
            spellings: None,
        }
    }

    /// The schemas to read. Naming one that doesn't exist is an error.
    pub(super) fn choose_schemas(&self, existing: Vec<ExistingSchema>) -> Result<Vec<String>> {
        for name in self.schemas.iter().flatten().chain(&self.default_schema) {
            if !existing.iter().any(|schema| schema.name == *name) {
                let error = Error::new(Kind::MissingTable, format!("there is no schema {name:?}"))
                    .about(Subject::Schema(name.clone()));
                return Err(error.suggest(name, existing.iter().map(|schema| schema.name.as_str())));
            }
        }
        if let Some(named) = &self.schemas {
            return Ok(named.clone());
        }
        Ok(existing
            .into_iter()
            .filter(|schema| schema.is_read_by_default)
            .map(|schema| schema.name)
            .collect())
    }

    pub(super) fn excludes(&self, key: &str) -> bool {
        self.exclude.iter().any(|excluded| excluded.eq_ignore_ascii_case(key))
            || self.excludes_by_long_name(key)
    }

    /// Whether the key is what Postgres keeps of a longer one that is excluded.
    pub(super) fn excludes_by_long_name(&self, key: &str) -> bool {
        let is_longer = |excluded: &&String| excluded.len() > key.len();
        self.exclude
            .iter()
            .filter(is_longer)
            .any(|excluded| long_names::cut_key(excluded).eq_ignore_ascii_case(key))
    }

    /// A trigger or a policy is left out with its table. A function that has the name of a table isn't.
    pub(super) fn leave_out(&self, schema: &mut Schema) {
        let is_kept = |item: &Item| match item.artifact {
            Artifact::Trigger | Artifact::Policy => !self.excludes(item.text("table")),
            _ => !self.excludes(&item.key("")),
        };
        schema.tables.retain(|table| is_kept(&table.item));
        schema.others.retain(is_kept);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn existing() -> Vec<ExistingSchema> {
        let schema =
            |name: &str, is_read_by_default| ExistingSchema { name: name.into(), is_read_by_default };
        vec![schema("public", true), schema("pg_catalog", false)]
    }

    #[test]
    fn only_the_default_schema_goes_without_saying() {
        let options = CatalogOptions { default_schema: Some("app".into()), ..Default::default() };
        assert_eq!(options.key(Dialect::Postgres, "app", "job"), "job");
        assert_eq!(options.key(Dialect::Postgres, "public", "a.b"), r#"public."a.b""#);
    }

    #[test]
    fn a_schema_that_does_not_exist_is_an_error() {
        assert_eq!(CatalogOptions::default().choose_schemas(existing()).unwrap(), ["public"]);
        let misspelt = CatalogOptions { schemas: Some(vec!["publik".into()]), ..Default::default() };
        assert_eq!(misspelt.choose_schemas(existing()).unwrap_err().kind, Kind::MissingTable);
    }
}
