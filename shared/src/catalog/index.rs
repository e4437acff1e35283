//! An index as an artifact, with what both engines' CREATE INDEX can say.

use super::expression::Canonicalizer;
use super::fields::Artifact;
use super::model::{CatalogTable, Item};
use crate::sql::create::{Index, Key};

/// The index that a unique constraint on these keys makes.
pub fn of_constraint(canonicalizer: &Canonicalizer, table: &CatalogTable, keys: &[Key]) -> Item {
    let canonicalizer = canonicalizer.with_columns(&table.types);
    let collations = table.collations();
    let mut item = Item::new(Artifact::Index, canonicalizer.dialect);
    item.set("keys", keys.iter().map(|key| canonicalizer.key(key, &collations)).collect::<Vec<_>>());
    item.set("unique", true);
    item
}

pub fn of_statement(
    canonicalizer: &Canonicalizer,
    table: &CatalogTable,
    name: Option<&str>,
    index: &Index,
) -> Item {
    let mut item = of_constraint(canonicalizer, table, &index.keys);
    let canonicalizer = canonicalizer.with_columns(&table.types);
    item.set("name", name.filter(|name| !could_be_made_up(name)));
    item.set("predicate", index.predicate.map(|sql| canonicalizer.expression(sql)));
    item.set("include", index.include.clone());
    item.set("nulls_not_distinct", index.nulls_not_distinct);
    item.set("method", index.method.as_str());
    item
}

/// Postgres makes up names such as `job_state_idx` and `job_name_key1`.
fn could_be_made_up(name: &str) -> bool {
    let unnumbered = name.trim_end_matches(|c: char| c.is_ascii_digit());
    unnumbered.ends_with("_idx") || unnumbered.ends_with("_key")
}
