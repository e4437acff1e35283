//! What guessing needs from the catalog: each table's columns, and what the schema already enforces.

use super::names::Words;
use crate::base::Dialect;
use crate::catalog::fields::Artifact;
use crate::catalog::model::{CatalogTable, Item};
use crate::sql::{Relation, grammar, resolve};

/// Migration tools keep tables with these in their names.
const TOOLS: [&str; 2] = ["migration", "alembic_version"];

pub struct SurveyedTable {
    /// What the catalog calls it.
    pub key: String,
    pub relation: Relation,
    /// False for a virtual or a foreign table, a partition, and a migration tool's table.
    pub is_applications_own: bool,
    pub columns: Vec<SurveyedColumn>,
}

pub struct SurveyedColumn {
    pub name: String,
    pub words: Words,
    /// Its type in the catalog's portable spelling.
    pub portable_type: String,
    /// It takes any text, unlike an enum or a uuid.
    pub is_free_text: bool,
    pub is_nullable: bool,
    /// It is the whole primary key.
    pub is_primary_key: bool,
    /// It is the only key of a unique index.
    pub has_unique_index: bool,
    pub is_in_foreign_key: bool,
    /// A CHECK constraint reads it.
    pub is_checked: bool,
}

impl SurveyedTable {
    pub fn of(table: &CatalogTable) -> Self {
        let key = table.name();
        let relation = relation_of(key);
        let primary_key = table.item.list("primary_key");
        let unique: Vec<_> = table.each(Artifact::Index).filter_map(unique_column).collect();
        let referring: Vec<_> =
            table.each(Artifact::ForeignKey).flat_map(|key| key.list("columns")).collect();
        let checked: Vec<_> =
            table.each(Artifact::Check).flat_map(|check| columns_read(check, &relation)).collect();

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
                is_primary_key: primary_key == [name],
                has_unique_index: unique.iter().any(|other| other.eq_ignore_ascii_case(name)),
                is_in_foreign_key: referring.contains(&name),
                is_checked: checked.iter().any(|other| other.eq_ignore_ascii_case(name)),
            });
        }
        let is_plain = ["virtual", "foreign_server", "partition_bound"]
            .iter()
            .all(|field| table.item.get(field).is_null());
        let is_applications_own = is_plain && !TOOLS.iter().any(|tool| key.contains(tool));
        Self { key: key.into(), relation, is_applications_own, columns }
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
}

fn unique_column(index: &Item) -> Option<String> {
    match index.list("keys")[..] {
        [key] if index.is("unique") => grammar::portable_index_key(key).ok()?.column().map(String::from),
        _ => None,
    }
}

/// None if the constraint is not understood. At worst, a suggestion then repeats it.
fn columns_read(check: &Item, table: &Relation) -> Vec<String> {
    let Ok(expression) = grammar::portable_expression(Dialect::Postgres, check.text("expression")) else {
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
