//! Which table a column refers to, going by its name and its type.

use std::collections::BTreeMap;

use super::names::Words;
use super::tables::{SurveyedColumn, SurveyedTable};

/// A table, with the column that is its primary key.
#[derive(Clone, Copy)]
pub struct Parent<'a> {
    pub table: &'a SurveyedTable,
    pub key: &'a SurveyedColumn,
}

/// The tables that have a primary key of one column. Each list holds positions in `all`, in order.
#[derive(Default)]
pub struct Parents<'a> {
    all: Vec<Parent<'a>>,
    /// By the words of the table's name, with nothing between them.
    by_table_name: BTreeMap<String, Vec<usize>>,
    /// By the key's name in lower case.
    by_key_name: BTreeMap<String, Vec<usize>>,
}

impl<'a> Parents<'a> {
    pub fn among(tables: &'a [SurveyedTable]) -> Self {
        let mut parents = Self::default();
        for table in tables {
            let Some(key) = table.primary_key() else { continue };
            let position = parents.all.len();
            parents.all.push(Parent { table, key });
            parents
                .by_table_name
                .entry(Words::of(&table.relation.name).0.concat())
                .or_default()
                .push(position);
            parents.by_key_name.entry(key.name.to_ascii_lowercase()).or_default().push(position);
        }
        parents
    }

    /// The table that `column` of `child` most likely refers to. Its key is another column of the same
    /// type. In order of preference, it is
    /// - the one that the column names, as `order_id` and `first_order_id` name `orders`;
    /// - its own, for `parent_id`;
    /// - one whose key has the column's very name.
    pub fn of(&self, child: &'a SurveyedTable, column: &SurveyedColumn) -> Option<Parent<'a>> {
        let words = with_id_parted(&column.words);
        let (last_word, stem) = words.split_last()?;
        if stem.is_empty() {
            return None;
        }
        let fits = |parent: &Parent| {
            let is_itself = column.is_primary_key && parent.table.key == child.key;
            !is_itself && parent.key.portable_type == column.portable_type
        };
        let fits_and_ends_alike =
            |parent: &Parent| fits(parent) && parent.key.name.to_lowercase().ends_with(last_word);

        for start in 0..stem.len() {
            let names = table_names(&stem[start..].concat(), child);
            let named = names.iter().filter_map(|name| self.by_table_name.get(name)).flatten();
            if let Some(&first) = named.filter(|&&position| fits_and_ends_alike(&self.all[position])).min() {
                return Some(self.all[first]);
            }
        }
        if stem == ["parent"]
            && let Some(key) = child.primary_key()
            && fits_and_ends_alike(&Parent { table: child, key })
        {
            return Some(Parent { table: child, key });
        }
        if column.is_primary_key {
            return None;
        }
        let namesakes = self.by_key_name.get(&column.name.to_ascii_lowercase())?;
        namesakes.iter().map(|&position| self.all[position]).find(fits)
    }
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
            let parent = Parents::among(&tables).of(&tables[0], &tables[0].columns[1]);
            assert_eq!(parent.map(|parent| parent.table.key.as_str()), expected, "{name}");
        }
    }

    #[test]
    fn a_key_refers_neither_to_itself_nor_to_its_namesake() {
        let catalog = [table("orders", &["order_id"]), table("archive", &["order_id"])];
        let tables = catalog.each_ref().map(SurveyedTable::of);
        assert!(Parents::among(&tables).of(&tables[0], &tables[0].columns[0]).is_none());
    }
}
