//! An index as an artifact, with what both engines' CREATE INDEX can say.

use super::expression::Canonicalizer;
use super::fields::Artifact;
use super::model::{CatalogTable, Item};
use crate::base::Result;
use crate::sql::ast::{Index, IndexKey};

/// Makes the indexes that one statement defines on a table.
pub struct IndexBuilder<'a> {
    canonicalizer: Canonicalizer<'a>,
    table: &'a CatalogTable,
    source: &'a str,
}

impl<'a> IndexBuilder<'a> {
    pub fn new(canonicalizer: Canonicalizer<'a>, table: &'a CatalogTable, source: &'a str) -> Self {
        Self { canonicalizer: canonicalizer.with_columns(&table.types), table, source }
    }

    /// The index that a unique constraint on these keys makes.
    pub fn of_constraint(&self, keys: &[IndexKey]) -> Result<Item> {
        let collations = self.table.collations();
        let mut printed = Vec::new();
        for key in keys {
            printed.push(self.canonicalizer.key(self.source, key, &collations)?);
        }
        let mut item = Item::new(Artifact::Index, self.canonicalizer.dialect);
        item.set("keys", printed);
        item.set("unique", true);
        Ok(item)
    }

    pub fn of_statement(&self, name: Option<&str>, is_unique: bool, index: &Index) -> Result<Item> {
        let mut item = self.of_constraint(&index.keys)?;
        item.set("name", name.filter(|name| !could_be_made_up(name)));
        item.set("unique", is_unique);
        item.set_names("include", &index.include);
        item.set("nulls_not_distinct", index.nulls_not_distinct);
        if let Some(predicate) = &index.predicate {
            item.set("predicate", self.canonicalizer.clause(self.source, predicate)?);
        }
        if let Some(method) = &index.method {
            item.set("method", method.folded.as_str());
        }
        Ok(item)
    }
}

/// The keys that are plain columns.
pub fn columns(keys: &[IndexKey]) -> Vec<String> {
    keys.iter().filter_map(IndexKey::column).map(String::from).collect()
}

/// Postgres makes up names such as `job_state_idx` and `job_name_key1`.
fn could_be_made_up(name: &str) -> bool {
    let unnumbered = name.trim_end_matches(|c: char| c.is_ascii_digit());
    unnumbered.ends_with("_idx") || unnumbered.ends_with("_key")
}

#[cfg(test)]
mod tests {
    use super::could_be_made_up;

    #[test]
    fn only_the_endings_that_postgres_uses_are_made_up() {
        assert!(could_be_made_up("job_state_idx"));
        assert!(could_be_made_up("job_name_key12"));
        assert!(!could_be_made_up("idx_job_state"));
    }
}
