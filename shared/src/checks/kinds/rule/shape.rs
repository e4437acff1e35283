//! A table's columns: which identify a row, and which a rule's evidence shows.

use super::text::RuleSql;
use crate::base::{Error, Kind, Result};
use crate::checks::columns::position;
use crate::checks::compose::Composer;
use crate::engine::relations::Located;
use crate::model::pack::kinds::Test;
use crate::model::pack::{Check, Sql};
use crate::sql::resolve::Origin;

#[derive(Default)]
pub struct Shape {
    columns: Vec<String>,
    /// The primary key, or else the first column.
    default_key: Vec<String>,
}

/// The columns of a violation's evidence, by their real names.
pub struct Shown {
    pub columns: Vec<String>,
    /// So many of the first are its key.
    pub key_length: usize,
}

/// The rule's table, unless something of its pack's has that name.
pub fn real_table(sql: RuleSql, composer: &Composer) -> Result<Option<Located>> {
    let table = sql.relation()?;
    if table.schema.is_none() && composer.is_packs_own(&table.name) {
        return Ok(None);
    }
    composer.sandbox.locate(&table)
}

impl Shape {
    pub fn read(sql: RuleSql, composer: &Composer) -> Result<Self> {
        let real = real_table(sql, composer)?;
        let mut shape = Self::default();
        // The role may be denied some columns, so the catalog is asked, unless the pack may add to them.
        let asks_catalog = composer.sandbox.db.engine().has_column_privileges()
            && composer.entry.scope().optional_columns.is_empty();
        match &real {
            Some(real) if asks_catalog => {
                shape.columns = real.columns.iter().map(|column| column.name.clone()).collect();
            }
            _ => {
                let every_column = Sql::portable(&format!("SELECT * FROM {}", sql.table()?));
                shape.columns = composer.columns_of(&every_column)?;
            }
        }
        let primary_key: Option<Vec<_>> =
            real.iter().flat_map(Located::primary_key).map(|name| shape.real_name(name)).collect();
        shape.default_key = match primary_key {
            Some(key) if !key.is_empty() => key,
            _ => shape.columns.iter().take(1).cloned().collect(),
        };
        Ok(shape)
    }

    /// The key, and the columns that the rule names. The rest of a row may be private.
    pub fn shown(&self, check: &Check, sql: RuleSql, composer: &Composer) -> Result<Shown> {
        let mut columns = match check.key_columns() {
            [] => self.default_key.clone(),
            written => self.real_names(written, sql)?,
        };
        let key_length = columns.len();
        let named = match &sql.rule.test {
            Test::Holds(condition) => {
                let names = columns_read_by(condition, sql, composer)?;
                names.iter().filter_map(|name| self.real_name(name)).collect()
            }
            Test::NotNull(columns) | Test::References { columns, .. } => self.real_names(columns, sql)?,
            Test::OneOf { column, .. } => self.real_names(std::slice::from_ref(column), sql)?,
            Test::Unique(_) | Test::Fresh { .. } | Test::RowCount(_) => Vec::new(),
        };
        for name in named {
            if !columns.contains(&name) {
                columns.push(name);
            }
        }
        Ok(Shown { columns, key_length })
    }

    fn real_name(&self, name: &str) -> Option<String> {
        position(&self.columns, name).map(|column| self.columns[column].clone())
    }

    fn real_names(&self, written: &[String], sql: RuleSql) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for text in written {
            let name = sql.name(text)?.name;
            match self.real_name(&name) {
                Some(real) => names.push(real),
                None if name == "rowid" => names.push(name),
                None => {
                    let message = format!("{} has no column {name:?}", sql.rule.table);
                    return Err(
                        Error::new(Kind::MissingColumn, message).suggest_if_near(&name, &self.columns)
                    );
                }
            }
        }
        Ok(names)
    }
}

/// The names that a condition may read as columns of the rule's table.
fn columns_read_by(condition: &Sql, sql: RuleSql, composer: &Composer) -> Result<Vec<String>> {
    let select = format!("SELECT 1 FROM {} WHERE {}", sql.table()?, sql.condition(condition)?);
    let query = composer.read(&Sql::portable(&select))?;
    let Ok(reads) = &query.reads else { return Ok(query.names.iter().cloned().collect()) };
    let table = (0..reads.relations.len()).min_by_key(|index| reads.relations[*index].span);
    let is_of_table = |origin: &Origin| match origin {
        Origin::Relation(index) => Some(*index) == table,
        Origin::Undecided(candidates) => table.is_some_and(|table| candidates.contains(&table)),
        Origin::Derived | Origin::Excluded | Origin::Missing => false,
    };
    let mut columns: Vec<_> = reads.columns.iter().filter(|column| is_of_table(&column.origin)).collect();
    columns.sort_by_key(|column| column.span);
    Ok(columns.into_iter().map(|column| column.name.clone()).collect())
}
