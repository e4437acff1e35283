//! A table's columns: which identify a row, and which a rule's evidence shows.

use crate::base::{Dialect, Error, Kind, Result};
use crate::checks::compose::Composer;
use crate::checks::rows::position;
use crate::engine::Sandbox;
use crate::engine::relations::Located;
use crate::engine::{Row, Sink};
use crate::model::pack::{Check, Rule, Sql, Test};
use crate::sql::{lexer, quote};

#[derive(Default)]
pub struct Shape {
    columns: Vec<String>,
    primary_key: Vec<String>,
}

/// Columns by their real names: those of the key first.
pub struct Shown {
    pub columns: Vec<String>,
    pub key_length: usize,
}

impl Sink for Shape {
    fn columns(&mut self, names: Vec<String>) -> Result<()> {
        self.columns = names;
        Ok(())
    }

    fn row(&mut self, _: &dyn Row) -> Result<()> {
        Ok(())
    }
}

/// The rule's table, unless something of its pack's has that name.
pub fn real_table(rule: &Rule, composer: &Composer, sandbox: &Sandbox) -> Result<Option<Located>> {
    let table = lexer::relation(composer.db.dialect(), rule.table)?;
    let mut own = composer
        .entry
        .shared
        .views
        .keys()
        .map(String::as_str)
        .chain(composer.readings.iter().map(|reading| reading.name));
    if own.any(|name| name.eq_ignore_ascii_case(&table.name)) { Ok(None) } else { sandbox.locate(&table) }
}

impl Shape {
    pub fn read(rule: &Rule, composer: &Composer, sandbox: &Sandbox) -> Result<Self> {
        let (dialect, mut shape) = (composer.db.dialect(), Self::default());
        let real = real_table(rule, composer, sandbox)?;
        // Where it can be, the catalog is asked: the role may be denied some columns.
        match real
            .as_ref()
            .filter(|_| dialect == Dialect::Postgres && composer.entry.shared.optional_columns.is_empty())
        {
            Some(real) => shape.columns = real.columns.iter().map(|column| column.name.clone()).collect(),
            None => {
                let select = Sql::portable(&format!("SELECT * FROM {} LIMIT 0", rule.table(dialect)?));
                sandbox.run(&composer.compose(&select)?, &mut shape)?
            }
        }
        let key = real
            .iter()
            .flat_map(Located::primary_key)
            .map(|name| shape.real(name))
            .collect::<Option<Vec<_>>>();
        shape.primary_key = key
            .filter(|key| !key.is_empty())
            .unwrap_or_else(|| shape.columns.iter().take(1).cloned().collect());
        Ok(shape)
    }

    fn real(&self, name: &str) -> Option<String> {
        position(&self.columns, name).map(|column| self.columns[column].clone())
    }

    /// The key, and the columns that the rule names. The rest of a row may be private.
    pub fn shown(&self, check: &Check, rule: &Rule, dialect: Dialect) -> Result<Shown> {
        let own = |written: &String| {
            let name = lexer::relation(dialect, written)?.name;
            let missing =
                || Error::new(Kind::MissingColumn, format!("{} has no column {name:?}", rule.table));
            self.real(&name).or((name == "rowid").then(|| name.clone())).ok_or_else(missing)
        };
        let mut columns = if check.key.is_empty() {
            self.primary_key.clone()
        } else {
            check.key.iter().map(own).collect::<Result<_>>()?
        };
        let key_length = columns.len();
        let named: Vec<_> = match rule.test {
            Test::Holds(sql) => {
                let tokens = lexer::code(dialect, sql.on(dialect)?)?;
                let words = tokens.iter().filter(|token| token.class != lexer::Class::String);
                words.filter_map(|token| self.real(&token.name(dialect)?)).collect()
            }
            Test::NotNull(names) => names.iter().map(own).collect::<Result<_>>()?,
            Test::Fresh(..) => Vec::new(),
            _ => check.column.iter().map(own).collect::<Result<_>>()?,
        };
        for name in named {
            columns.extend((!columns.contains(&name)).then_some(name));
        }
        Ok(Shown { columns, key_length })
    }
}

impl Shown {
    pub fn quoted(&self, dialect: Dialect) -> Vec<String> {
        self.columns.iter().map(|column| quote(dialect, column)).collect()
    }
}
