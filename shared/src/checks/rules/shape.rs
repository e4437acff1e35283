//! A table's columns: which identify a row, and which a rule's evidence shows.

use crate::checks::compose::Composer;
use crate::checks::overlay::locate;
use crate::checks::rows::position;
use crate::checks::sandbox::Sandbox;
use crate::db::{Row, Sink};
use crate::pack::{Check, Rule, Sql, Test};
use crate::sql::{lexer, quote};
use crate::store::text;
use crate::{Dialect, Error, Kind, Result};

const PRIMARY_KEY: &str = "SELECT a.attname FROM pg_index i, unnest(i.indkey[0 : i.indnkeyatts - 1]) WITH ORDINALITY k (number, place), pg_attribute a
    WHERE i.indrelid = $1::oid AND i.indisprimary AND a.attrelid = i.indrelid AND a.attnum = k.number ORDER BY k.place";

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

impl Shape {
    pub fn read(rule: &Rule, composer: &Composer, sandbox: &Sandbox) -> Result<Self> {
        let (db, dialect, mut shape) = (composer.db, composer.db.dialect(), Self::default());
        let select = Sql::portable(&format!("SELECT * FROM {} LIMIT 0", rule.table(dialect)?));
        sandbox.run(&composer.compose(&select)?, &mut shape)?;
        let rows = match locate(sandbox, lexer::relation(dialect, rule.table)?)? {
            None => Vec::new(),
            Some(real) if dialect == Dialect::Postgres => db.rows(PRIMARY_KEY, &[real.oid])?,
            Some(real) => db.rows(
                "SELECT name FROM pragma_table_info($1, $2) WHERE pk ORDER BY pk",
                &[real.relation.name.into(), real.relation.schema.into()],
            )?,
        };
        let key = rows.iter().map(|row| shape.real(&text(&row[0]))).collect::<Option<Vec<_>>>();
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
