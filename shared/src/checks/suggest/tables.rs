//! What guessing needs from the catalog: each table's columns, and what the schema already enforces.

use super::names::Words;
use super::spelling;
use crate::base::Dialect;
use crate::catalog::fields::Artifact;
use crate::catalog::model::{CatalogTable, Item};
use crate::sql::{Relation, grammar, resolve};

/// Migration tools keep tables with these in their names.
const TOOLS: [&str; 6] = [
    "migration",
    "alembic_version",
    "ar_internal_metadata",
    "flyway_schema",
    "goose_db_version",
    "databasechangelog",
];
/// A row with a time or a true in such a column is kept, but counts as gone.
const DELETION_TIMES: [&str; 5] = ["deletedat", "deletedon", "datedeleted", "discardedat", "removedat"];
const DELETION_FLAGS: [&str; 3] = ["deleted", "isdeleted", "isremoved"];

pub struct SurveyedTable {
    /// What the catalog calls it.
    pub key: String,
    pub relation: Relation,
    /// False for a virtual or a foreign table, a partition, one that inherits, and a migration tool's table.
    pub is_applications_own: bool,
    pub columns: Vec<SurveyedColumn>,
    /// It is the application's own, and could be read.
    pub is_sampled: bool,
    /// How many rows its sample has.
    pub rows: i64,
    /// The column that marks a row as deleted, by its position, and the SQL that is true of the other rows.
    deletion: Option<(usize, String)>,
}

/// What a foreign key of one column refers to.
pub struct DeclaredParent {
    /// The catalog's key of the table.
    pub table: String,
    pub column: String,
}

pub struct SurveyedColumn {
    pub name: String,
    pub words: Words,
    /// Its type in the catalog's portable spelling.
    pub portable_type: String,
    /// It takes any text, unlike an enum or a uuid.
    pub is_free_text: bool,
    pub is_nullable: bool,
    pub defaults_to_zero: bool,
    /// It is the whole primary key.
    pub is_primary_key: bool,
    pub is_in_primary_key: bool,
    /// It is the only key of a unique index, or one has it without its letter case.
    pub has_unique_index: bool,
    /// Alone or with others, so the schema says how far it is unique.
    pub is_in_unique_index: bool,
    /// Its type, its collation or a unique index takes `Ann` and `ann` for the same.
    pub ignores_case: bool,
    pub is_in_foreign_key: bool,
    pub declared_parent: Option<DeclaredParent>,
    /// A CHECK constraint reads it.
    pub is_checked: bool,
    /// How many rows of the sample have a value in it.
    pub values: i64,
}

impl SurveyedTable {
    pub fn of(table: &CatalogTable) -> Self {
        let key = table.name();
        let relation = relation_of(key);
        let primary_key = table.item.list("primary_key");
        let unique: Vec<_> = table.each(Artifact::Index).filter_map(unique_column).collect();
        let in_unique: Vec<_> =
            table.each(Artifact::Index).flat_map(unique_keys).filter_map(column_of_key).collect();
        let referring: Vec<_> =
            table.each(Artifact::ForeignKey).flat_map(|key| key.list("columns")).collect();
        let checked: Vec<_> = table
            .each(Artifact::Check)
            .flat_map(|check| columns_read(check.text("expression"), &relation))
            .collect();

        let caseless: Vec<_> =
            table.each(Artifact::Index).flat_map(|index| caseless_columns(index, &relation)).collect();

        let mut columns = Vec::new();
        for column in table.each(Artifact::Column) {
            let name = column.text("name");
            let portable_type = column.text("type");
            let native_type = column.text("native_type");
            columns.push(SurveyedColumn {
                name: name.into(),
                words: Words::of(name),
                portable_type: portable_type.into(),
                is_free_text: portable_type == "any"
                    || ["text", "var", "char"].iter().any(|part| native_type.contains(part)),
                is_nullable: column.is("nullable") || *column.get("validated") == false,
                defaults_to_zero: column.text("default").trim_matches('\'') == "0",
                is_primary_key: primary_key == [name],
                has_unique_index: unique
                    .iter()
                    .chain(&caseless)
                    .any(|other| other.eq_ignore_ascii_case(name)),
                is_in_unique_index: in_unique.iter().any(|other| other.eq_ignore_ascii_case(name)),
                is_in_primary_key: primary_key.contains(&name),
                ignores_case: native_type.contains("citext")
                    || column.text("collation").eq_ignore_ascii_case("nocase")
                    || caseless.iter().any(|other| other.eq_ignore_ascii_case(name)),
                is_in_foreign_key: referring.contains(&name),
                declared_parent: table.each(Artifact::ForeignKey).find_map(|key| declared_parent(key, name)),
                values: 0,
                is_checked: checked.iter().any(|other| other.eq_ignore_ascii_case(name)),
            });
        }
        let is_plain = ["virtual", "foreign_server", "partition_bound"]
            .iter()
            .all(|field| table.item.get(field).is_null());
        let is_applications_own =
            is_plain && table.item.list("parents").is_empty() && !TOOLS.iter().any(|tool| key.contains(tool));
        let deletion =
            columns.iter().enumerate().find_map(|(position, column)| Some((position, column.not_deleted()?)));
        Self { key: key.into(), relation, is_applications_own, columns, is_sampled: false, rows: 0, deletion }
    }

    pub fn sql(&self) -> String {
        spelling::table(&self.relation, spelling::name)
    }

    /// The column that marks a row as deleted, if the table keeps such rows.
    pub fn deletion_mark(&self) -> Option<&SurveyedColumn> {
        self.deletion.as_ref().map(|(position, _)| &self.columns[*position])
    }

    /// The condition that leaves those rows out.
    pub fn not_deleted(&self) -> Option<&str> {
        self.deletion.as_ref().map(|(_, condition)| condition.as_str())
    }

    /// The condition that leaves out the rows with a NULL in this column, if the sample has any.
    pub fn without_nulls(&self, column: &SurveyedColumn) -> Option<String> {
        if column.values < self.rows { Some(format!("{} IS NOT NULL", column.sql())) } else { None }
    }

    /// The columns of its primary key that can be written into a pack. An address or a session's id can't.
    pub fn harmless_key(&self) -> Vec<String> {
        let name = Words::of(&self.relation.name);
        let holds_secrets =
            name.is_transient() || ["token", "key", "secret"].iter().any(|word| name.joined().contains(word));
        let is_harmless = |column: &&SurveyedColumn| {
            let is_id = column.words.joined().ends_with("id");
            (is_id && column.has_type(&["integer"]))
                || (!holds_secrets && (is_id || !column.words.is_private()))
        };
        let key = self.columns.iter().filter(|column| column.is_in_primary_key);
        key.filter(is_harmless).map(|column| column.name.clone()).collect()
    }

    /// `None` if it has no primary key, or one of several columns.
    pub fn primary_key(&self) -> Option<&SurveyedColumn> {
        self.columns.iter().find(|column| column.is_primary_key)
    }
}

impl SurveyedColumn {
    pub fn has_type(&self, portable_types: &[&str]) -> bool {
        portable_types.contains(&self.portable_type.as_str())
    }

    pub fn is_number(&self) -> bool {
        self.has_type(&["integer", "numeric", "real"])
    }

    pub fn sql(&self) -> String {
        spelling::name(&self.name)
    }

    /// If it marks rows as deleted, what is true of the others.
    fn not_deleted(&self) -> Option<String> {
        let name = self.words.joined();
        let is_flag = DELETION_FLAGS.contains(&name.as_str());
        if is_flag && self.has_type(&["boolean"]) {
            Some(format!("{} IS NOT TRUE", self.sql()))
        } else if is_flag && self.has_type(&["integer"]) {
            Some(format!("coalesce({}, 0) = 0", self.sql()))
        } else if self.is_nullable && (is_flag || DELETION_TIMES.contains(&name.as_str())) {
            Some(format!("{} IS NULL", self.sql()))
        } else {
            None
        }
    }
}

fn declared_parent(key: &Item, column: &str) -> Option<DeclaredParent> {
    match key.list("referenced_columns")[..] {
        [parent] if key.list("columns") == [column] => {
            Some(DeclaredParent { table: key.text("references").into(), column: parent.into() })
        }
        _ => None,
    }
}

/// Those that a unique index reads through `lower`, `upper` or NOCASE.
fn caseless_columns(index: &Item, table: &Relation) -> Vec<String> {
    let is_caseless =
        |key: &&str| ["lower(", "upper(", "nocase"].iter().any(|sign| key.to_lowercase().contains(sign));
    unique_keys(index).into_iter().filter(is_caseless).flat_map(|key| columns_read(key, table)).collect()
}

fn unique_keys(index: &Item) -> Vec<&str> {
    if index.is("unique") { index.list("keys") } else { Vec::new() }
}

fn column_of_key(key: &str) -> Option<String> {
    grammar::portable_index_key(key).ok()?.column().map(String::from)
}

fn unique_column(index: &Item) -> Option<String> {
    match unique_keys(index)[..] {
        [key] => column_of_key(key),
        _ => None,
    }
}

/// Empty if the expression is not understood. At worst, a suggestion then repeats it.
fn columns_read(expression: &str, table: &Relation) -> Vec<String> {
    let Ok(expression) = grammar::portable_expression(Dialect::Postgres, expression) else {
        return Vec::new();
    };
    let reads = resolve::expression(Dialect::Postgres, &expression, table, resolve::UNKNOWN_SCHEMA);
    reads.columns.into_iter().map(|column| column.name).collect()
}

/// Reads a catalog key. It is not SQL: a part is quoted only if it could be taken for two or for a wildcard.
fn relation_of(key: &str) -> Relation {
    let mut is_quoted = false;
    for (position, character) in key.char_indices() {
        if character == '"' {
            is_quoted = !is_quoted;
        } else if character == '.' && !is_quoted {
            return Relation {
                schema: Some(unquoted(&key[..position])),
                name: unquoted(&key[position + 1..]),
            };
        }
    }
    Relation::unqualified(unquoted(key))
}

fn unquoted(part: &str) -> String {
    match part.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) => inner.replace("\"\"", "\""),
        None => part.into(),
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::catalog::model::key_part;

    /// A table of integer columns, of which the first is the primary key.
    pub fn table(name: &str, columns: &[&str]) -> CatalogTable {
        let mut table = CatalogTable::new(Item::new(Artifact::Table, Dialect::Postgres));
        table.item.set("name", name);
        table.item.set("primary_key", &columns[..1]);
        for name in columns {
            let mut column = Item::new(Artifact::Column, Dialect::Postgres);
            column.set("name", *name);
            column.set("type", "integer");
            table.parts.push(column);
        }
        table
    }

    fn columns_where(table: &CatalogTable, test: fn(&SurveyedColumn) -> bool) -> Vec<String> {
        SurveyedTable::of(table).columns.into_iter().filter(test).map(|column| column.name).collect()
    }

    #[test]
    fn a_catalog_key_gives_back_its_schema_and_its_name() {
        for name in ["Job list", "a.b", r#"a."b" *"#] {
            assert_eq!(relation_of(&key_part(name)), Relation::unqualified(name));
            let qualified = relation_of(&format!("{0}.{0}", key_part(name)));
            assert_eq!(qualified, Relation { schema: Some(name.into()), name: name.into() });
        }
    }

    #[test]
    fn a_check_covers_the_columns_that_it_reads_and_not_those_in_its_strings() {
        let mut orders = table("orders", &["id", "kind", "status", "unit price"]);
        let mut check = Item::new(Artifact::Check, Dialect::Postgres);
        check.set("expression", r#"kind <> 'status' AND "unit price" > 0"#);
        orders.parts.push(check);
        assert_eq!(columns_where(&orders, |column| column.is_checked), ["kind", "unit price"]);
    }

    #[test]
    fn only_an_index_on_the_column_alone_makes_it_unique() {
        let mut users = table("users", &["id", "email", "login", "code", "slug"]);
        for keys in [&["email COLLATE nocase"][..], &["login", "id"], &["code + 1"]] {
            let mut index = Item::new(Artifact::Index, Dialect::Postgres);
            index.set("keys", keys);
            index.set("unique", true);
            users.parts.push(index);
        }
        assert_eq!(columns_where(&users, |column| column.has_unique_index), ["email"]);
    }
}
