//! When two names are the same.

use crate::base::json::Map;

/// Ids and pack names match whatever their letter case.
pub fn fold(id: &str) -> String {
    id.to_lowercase()
}

/// Whether a name that a pack gives to a fact, a view or a table is that of `relation`, which is
/// folded as the engine folds it. SQL may spell the pack's name bare, or exactly and in quotes.
pub fn names_relation(written: &str, relation: &str) -> bool {
    let is_lower_case = || !relation.bytes().any(|byte| byte.is_ascii_uppercase());
    written == relation || (written.eq_ignore_ascii_case(relation) && is_lower_case())
}

/// What a pack says about this relation. The exact spelling comes first.
pub fn entry_for<'a, T>(by_name: &'a Map<T>, relation: &str) -> Option<&'a T> {
    let in_another_case = || by_name.iter().find(|(written, _)| names_relation(written, relation));
    by_name.get(relation).or_else(|| in_another_case().map(|(_, entry)| entry))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_name_on_postgres_matches_only_its_own_spelling() {
        assert!(names_relation("Stock", "stock"));
        assert!(names_relation("Stock", "Stock"));
        assert!(!names_relation("stock", "Stock"));
        assert!(!names_relation("stock", "stocks"));
    }
}
