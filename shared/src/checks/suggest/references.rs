//! Which table a column refers to: by a foreign key, or else going by its name and its type.

use std::collections::BTreeMap;

use super::guess::{Guess, few_among};
use super::names::Words;
use super::spelling::{self, name_in_rule, string};
use super::tables::{SurveyedColumn, SurveyedTable};

/// With fewer values than this, a name that only hints at a table matches it by chance.
const ENOUGH_FOR_A_HINT: i64 = 3;
/// The parts that a user plays, as in `author_id` and `created_by`.
const ROLES: &[&str] = &[
    "author",
    "owner",
    "creator",
    "assignee",
    "assignedto",
    "reviewer",
    "approver",
    "sender",
    "recipient",
    "follower",
    "followee",
    "actor",
];
/// What a row calls another of its own table.
const RELATIVES: &[&str] = &["parent", "manager", "supervisor", "reportsto", "replyto", "inreplyto"];

/// A table, with the column that is its primary key.
#[derive(Clone, Copy)]
pub struct Parent<'a> {
    pub table: &'a SurveyedTable,
    pub key: &'a SurveyedColumn,
    /// The child's column has its very name, and doesn't just hint at it.
    is_named: bool,
}

/// The tables that have a primary key of one column. Each list holds positions in `all`, in order.
#[derive(Default)]
pub struct Parents<'a> {
    all: Vec<Parent<'a>>,
    /// By the words of the table's name, with nothing between them.
    by_table_name: BTreeMap<String, Vec<usize>>,
    /// Likewise without the first word, which in Django is the application's name.
    by_model_name: BTreeMap<String, Vec<usize>>,
    /// By the key's name in lower case.
    by_key_name: BTreeMap<String, Vec<usize>>,
}

impl<'a> Parents<'a> {
    pub fn among(tables: &'a [SurveyedTable]) -> Self {
        let mut parents = Self::default();
        for table in tables {
            let Some(key) = table.primary_key() else { continue };
            let position = parents.all.len();
            parents.all.push(Parent { table, key, is_named: true });
            let words = Words::of(&table.relation.name);
            parents.by_table_name.entry(words.joined()).or_default().push(position);
            if let [_, model] = &words.0[..] {
                parents.by_model_name.entry(model.clone()).or_default().push(position);
            }
            parents.by_key_name.entry(key.name.to_ascii_lowercase()).or_default().push(position);
        }
        parents
    }

    /// The table that `column` of `child` most likely refers to. Its key is another column of the same
    /// type. In order of preference, it is
    /// - the one that the column names, as `order_id` names `orders`;
    /// - its own, for `parent_id`;
    /// - one whose key has the column's very name;
    /// - one that it hints at, if it has values that can bear that out.
    pub fn of(&self, child: &'a SurveyedTable, column: &SurveyedColumn) -> Option<Parent<'a>> {
        let name = column.words.joined();
        let (thing, ending) = match &column.words.0[..] {
            [_, .., last] if last != "by" && last != "to" => name.split_at(name.len() - last.len()),
            _ => name.split_at(name.strip_suffix("id").map_or(name.len(), str::len)),
        };
        if thing.is_empty() || is_polymorphic(child, thing) {
            return None;
        }
        let fits = |parent: &Parent| {
            let is_itself = column.is_primary_key && parent.table.key == child.key;
            !is_itself && parent.key.portable_type == column.portable_type
        };
        let ends_alike = |parent: &Parent| fits(parent) && parent.key.name.to_lowercase().ends_with(ending);
        let called =
            |thing: &str| self.first(&self.by_table_name, &table_names(thing, child), child, &ends_alike);

        if !ending.is_empty()
            && let Some(parent) = called(thing)
        {
            // `tunnel_id` in `tunnels` is more often a number from outside.
            let is_named = parent.table.key != child.key;
            if is_named || column.values >= ENOUGH_FOR_A_HINT {
                return Some(Parent { is_named, ..parent });
            }
        }
        if RELATIVES.contains(&thing)
            && let Some(key) = child.primary_key()
        {
            let itself = Parent { table: child, key, is_named: thing == "parent" && !ending.is_empty() };
            if ends_alike(&itself) && (itself.is_named || column.values >= ENOUGH_FOR_A_HINT) {
                return Some(itself);
            }
        }
        if !ending.is_empty()
            && !column.is_primary_key
            && let Some(namesake) =
                self.first(&self.by_key_name, &[column.name.to_ascii_lowercase()], child, &fits)
        {
            return Some(namesake);
        }
        if column.values < ENOUGH_FOR_A_HINT {
            return None;
        }

        let model = |thing: &str| {
            let is_only_one = self.by_model_name.get(thing)?.len() == 1;
            if is_only_one {
                self.first(&self.by_model_name, &[thing.into()], child, &ends_alike)
            } else {
                None
            }
        };
        let is_role = thing.ends_with("edby") || (!ending.is_empty() && ROLES.contains(&thing));
        let hinted = if is_role {
            called("user").or_else(|| model("user"))
        } else if ending.is_empty() {
            None
        } else {
            endings_of(thing, &column.words).into_iter().find_map(called).or_else(|| model(thing))
        };
        hinted.map(|parent| Parent { is_named: false, ..parent })
    }

    /// The first that fits under any of these names. One in the child's own schema comes before the others.
    fn first(
        &self,
        index: &BTreeMap<String, Vec<usize>>,
        names: &[String],
        child: &SurveyedTable,
        fits: &dyn Fn(&Parent) -> bool,
    ) -> Option<Parent<'a>> {
        let named = names.iter().filter_map(|name| index.get(name)).flatten();
        let fitting = named.map(|&position| self.all[position]).filter(fits);
        fitting.min_by_key(|parent| parent.table.relation.schema != child.relation.schema)
    }
}

/// Beside `owner_type`, `owner_id` refers to whichever table that names.
fn is_polymorphic(table: &SurveyedTable, thing: &str) -> bool {
    let names_table = |column: &SurveyedColumn| {
        let Some((last, others)) = column.words.0.split_last() else { return false };
        last.ends_with("type") && column.is_free_text && others.concat() + last == format!("{thing}type")
    };
    table.columns.iter().any(names_table)
}

/// `order`, for the `firstorder` of `first_order_id`; the longest first. SQLite has lost the case that
/// parts the words of `firstOrderId`, so there a word may begin anywhere.
fn endings_of<'t>(thing: &'t str, words: &Words) -> Vec<&'t str> {
    const SHORTEST_WORD: usize = 4;
    let starts: Vec<_> = match words.0.len() {
        1 => (SHORTEST_WORD - 1..=thing.len().saturating_sub(SHORTEST_WORD)).collect(),
        count => (1..count - 1).map(|skipped| words.0[..skipped].concat().len()).collect(),
    };
    starts.into_iter().filter_map(|start| thing.get(start..)).collect()
}

/// What the table of these things may be called, with nothing between its words. The likeliest is first.
fn table_names(thing: &str, child: &SurveyedTable) -> Vec<String> {
    let plural = match thing.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None => format!("{thing}es"),
    };
    let irregular = thing.replace("person", "people").replace("child", "children");
    let forms = [thing.into(), format!("{thing}s"), plural, irregular];
    // Django puts its application's name in front of each table's, and `issues` has `issue_statuses`.
    let first_word = Words::of(&child.relation.name).0.into_iter().next().unwrap_or_default();
    let mut names = Vec::new();
    for prefix in ["", &first_word, first_word.trim_end_matches('s')] {
        names.extend(forms.iter().map(|form| format!("{prefix}{form}")));
    }
    names
}

/// The guesses are alternatives.
pub fn guess(table: &SurveyedTable, column: &SurveyedColumn, parent: Parent) -> Vec<Guess> {
    let target = format!(
        "{}({})",
        spelling::table(&parent.table.relation, name_in_rule),
        name_in_rule(&parent.key.name)
    );
    let mut why = format!(
        "{} looks like a reference to {}, but no foreign key says so.",
        column.name, parent.table.key
    );
    if column.values == 0 {
        why += " It has no value yet.";
    }
    // A parent that is gone leaves many rows behind, so a clear name excuses more than a few.
    let most_exceptions =
        if parent.is_named { column.values.unsigned_abs() / 2 } else { few_among(column.values) };
    let shown = if column.has_type(&["integer"]) { vec![column.name.as_str()] } else { Vec::new() };
    let rule = |why| {
        let mut guess = Guess::rule(table, Some(column), "references", why)
            .with_column(column)
            .with("references", &string(&target))
            .resting_on(column.values, "with a value")
            .excusing(most_exceptions, &shown);
        guess.is_hunch = !parent.is_named;
        guess
    };
    let mut guesses = vec![rule(why.clone())];
    if column.has_type(&["integer"]) && column.defaults_to_zero {
        guesses.push(
            rule(why + " Its default, 0, means none.").only_where(Some(&format!("{} <> 0", column.sql()))),
        );
    }
    guesses
}

/// A column of `child` that refers to one of `parent`, whether or not a foreign key says so.
#[derive(Clone, Copy)]
pub struct Link<'a> {
    pub child: &'a SurveyedTable,
    pub reference: &'a SurveyedColumn,
    pub parent: &'a SurveyedTable,
    pub key: &'a SurveyedColumn,
}

/// Those that some row makes use of, by the catalog's key of the parent.
pub struct Links<'a>(BTreeMap<&'a str, Vec<Link<'a>>>);

impl<'a> Links<'a> {
    pub fn among(tables: &'a [SurveyedTable], parents: &Parents<'a>) -> Self {
        let by_key: BTreeMap<_, _> = tables.iter().map(|table| (table.key.as_str(), table)).collect();
        let mut links: BTreeMap<&str, Vec<Link>> = BTreeMap::new();
        for child in tables {
            for reference in child.columns.iter().filter(|column| column.values > 0) {
                let target = match &reference.declared_parent {
                    Some(declared) => by_key.get(declared.table.as_str()).and_then(|&table| {
                        Some((table, table.columns.iter().find(|column| column.name == declared.column)?))
                    }),
                    None => parents.of(child, reference).map(|parent| (parent.table, parent.key)),
                };
                if let Some((parent, key)) = target {
                    links.entry(&parent.key).or_default().push(Link { child, reference, parent, key });
                }
            }
        }
        Self(links)
    }

    pub fn to(&self, parent: &SurveyedTable) -> &[Link<'a>] {
        self.0.get(parent.key.as_str()).map_or(&[], Vec::as_slice)
    }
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
            ("firstorderid", Some("orders")),
            ("created_by", Some("auth_user")),
            ("authorId", Some("auth_user")),
            ("user_id", Some("auth_user")),
            ("reports_to", Some("shop_item")),
            ("order", None),
            ("paid", None),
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
                table("auth_user", &["id"]),
            ];
            let mut tables = catalog.each_ref().map(SurveyedTable::of);
            tables[0].columns[1].values = ENOUGH_FOR_A_HINT;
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
