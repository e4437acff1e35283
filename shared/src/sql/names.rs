//! The names of relations, as the engine compares them and as people write them in a pack.

use super::lexer;
use super::write::quote;
use crate::base::{Dialect, Error, Result};

/// The name of a table, a view or anything else in a schema, folded as the engine folds it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Relation {
    pub schema: Option<String>,
    pub name: String,
}

impl Relation {
    pub fn unqualified(name: impl Into<String>) -> Self {
        Self { schema: None, name: name.into() }
    }

    /// Reads `name` or `schema.name`, each part bare or quoted as in SQL. Even a keyword is a name here.
    pub fn read(dialect: Dialect, text: &str) -> Result<Self> {
        let relation = match &lexer::code(dialect, text)?[..] {
            [name] => name.name(dialect).map(Self::unqualified),
            [schema, dot, name] if dot.is(".") => {
                let parts = schema.name(dialect).zip(name.name(dialect));
                parts.map(|(schema, name)| Self { schema: Some(schema), name })
            }
            _ => None,
        };
        relation.ok_or_else(|| {
            Error::input(format!("{text:?} is not the name of a table"))
                .hint("Put an unusual name in double quotes.")
        })
    }

    pub fn sql(&self, dialect: Dialect) -> String {
        match &self.schema {
            Some(schema) => format!("{}.{}", quote(dialect, schema), quote(dialect, &self.name)),
            None => quote(dialect, &self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_postgres_keeps_the_case_of_a_quoted_name() {
        let read = |dialect| Relation::read(dialect, r#"App . "Order""#).unwrap().sql(dialect);
        assert_eq!(read(Dialect::Sqlite), "`app`.`order`");
        assert_eq!(read(Dialect::Postgres), r#""app"."Order""#);
    }

    #[test]
    fn anything_but_a_name_is_refused() {
        for text in ["", "a b", "a.b.c", "a; DROP TABLE b", "'a'"] {
            assert!(Relation::read(Dialect::Sqlite, text).is_err(), "{text}");
        }
    }
}
