//! Which table a column refers to, going by its name and its type.

use super::names::Words;
use super::tables::{SurveyedColumn, SurveyedTable};

/// A table, with the column that is its primary key.
#[derive(Clone, Copy)]
pub struct Parent<'a> {
    pub table: &'a SurveyedTable,
    pub key: &'a SurveyedColumn,
}

/// The table that `column` of `child` most likely refers to. In order of preference, that is
/// - the one that it names, as `order_id` and `first_order_id` name `orders`;
/// - its own, for `parent_id`;
/// - one whose key has the column's very name.
pub fn parent_of<'a>(
    tables: &'a [SurveyedTable],
    child: &SurveyedTable,
    column: &SurveyedColumn,
) -> Option<Parent<'a>> {
    let words = with_id_parted(&column.words);
    let (last_word, stem) = words.split_last()?;
    if stem.is_empty() {
        return None;
    }
    let candidates = candidates(tables, child, column);
    let ends_alike = |parent: &Parent| parent.key.name.to_lowercase().ends_with(last_word);
    let find = |test: &dyn Fn(&Parent) -> bool| candidates.iter().copied().find(test);

    for start in 0..stem.len() {
        let names = table_names(&stem[start..].concat(), child);
        let is_named = |parent: &Parent| names.contains(&Words::of(&parent.table.relation.name).0.concat());
        if let Some(parent) = find(&|parent| ends_alike(parent) && is_named(parent)) {
            return Some(parent);
        }
    }
    if stem == ["parent"]
        && let Some(itself) = find(&|parent| ends_alike(parent) && parent.table.key == child.key)
    {
        return Some(itself);
    }
    if column.is_primary_key {
        return None;
    }
    find(&|parent| parent.key.name.eq_ignore_ascii_case(&column.name))
}

/// The tables whose key is another column of the same type.
fn candidates<'a>(
    tables: &'a [SurveyedTable],
    child: &SurveyedTable,
    column: &SurveyedColumn,
) -> Vec<Parent<'a>> {
    let mut candidates = Vec::new();
    for table in tables {
        let Some(key) = table.primary_key() else { continue };
        let is_itself = column.is_primary_key && table.key == child.key;
        if !is_itself && key.portable_type == column.portable_type {
            candidates.push(Parent { table, key });
        }
    }
    candidates
}

/// `orderid` is `order`, `id`.
fn with_id_parted(words: &Words) -> Vec<String> {
    if let [word] = &words.0[..]
        && let Some(stem) = word.strip_suffix("id")
        && !stem.is_empty()
    {
        return vec![stem.into(), "id".into()];
    }
    words.0.clone()
}

/// What the table of these things may be called, with nothing between its words.
fn table_names(thing: &str, child: &SurveyedTable) -> [String; 5] {
    let plural = match thing.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None => format!("{thing}es"),
    };
    // Django puts its application's name in front of each table's.
    let application = Words::of(&child.key).0.into_iter().next().unwrap_or_default();
    [thing.into(), format!("{thing}s"), plural, thing.replace("person", "people"), application + thing]
}

#[cfg(test)]
mod tests {
    use super::super::tables::tests::table;
    use super::*;

    #[test]
    fn a_column_finds_the_table_that_it_names() {
        let cases = [
            ("order_id", Some("orders")),
            ("first_order_id", Some("orders")),
            ("orderid", Some("orders")),
            ("CategoryId", Some("categories")),
            ("person_id", Some("people")),
            ("till_id", Some("shop_till")),
            ("parent_id", Some("shop_item")),
            ("part_no", Some("stock")),
            ("order_total", None),
            ("customer_id", None),
            ("id", None),
        ];
        for (name, expected) in cases {
            let catalog = [
                table("shop_item", &["item_id", name]),
                table("orders", &["id"]),
                table("categories", &["id"]),
                table("people", &["id"]),
                table("shop_till", &["id"]),
                table("stock", &["part_no"]),
            ];
            let tables = catalog.each_ref().map(SurveyedTable::of);
            let parent = parent_of(&tables, &tables[0], &tables[0].columns[1]);
            assert_eq!(parent.map(|parent| parent.table.key.as_str()), expected, "{name}");
        }
    }

    #[test]
    fn a_key_refers_neither_to_itself_nor_to_its_namesake() {
        let catalog = [table("orders", &["order_id"]), table("archive", &["order_id"])];
        let tables = catalog.each_ref().map(SurveyedTable::of);
        assert!(parent_of(&tables, &tables[0], &tables[0].columns[0]).is_none());
    }
}
