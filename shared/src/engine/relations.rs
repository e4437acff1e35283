//! Finding a table or a view by its name, and what its columns are.

use super::{Database, SqlOrigin};
use crate::base::Result;
use crate::sql::Relation;

/// What a connection really reads.
#[derive(Clone, Debug)]
pub struct Location {
    /// The real path of SQLite's main file, or the name of the Postgres database.
    pub database: String,
    /// The schemas of a SQLite connection, in lower case, `main` first. Empty on Postgres.
    pub attached: Vec<String>,
}

impl Location {
    pub fn is_attached(&self, schema: &str) -> bool {
        self.attached.iter().any(|attached| attached == schema)
    }
}

/// A table or view that exists.
#[derive(Debug)]
pub struct Located {
    /// With its schema, so that no WITH clause of the same name can be taken for it.
    pub relation: Relation,
    pub columns: Vec<LocatedColumn>,
}

#[derive(Debug)]
pub struct LocatedColumn {
    /// Folded as the engine folds it.
    pub name: String,
    pub declared_type: String,
    /// Its place in the primary key, from 1.
    pub key_position: Option<u32>,
}

impl Located {
    pub fn column(&self, name: &str) -> Option<&LocatedColumn> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub fn primary_key(&self) -> Vec<&str> {
        let mut key: Vec<_> = self.columns.iter().filter(|column| column.key_position.is_some()).collect();
        key.sort_by_key(|column| column.key_position);
        key.into_iter().map(|column| column.name.as_str()).collect()
    }
}

pub trait Relations {
    /// It reads no table.
    fn location(&self, db: &dyn Database) -> Result<Location>;

    /// The relation that a check means by this name. A temporary one is found only if no other is.
    /// A SQLite view over a missing table is an error, and so is never taken for absent.
    fn locate(
        &self,
        db: &dyn Database,
        location: &Location,
        origin: SqlOrigin,
        relation: &Relation,
    ) -> Result<Option<Located>>;

    /// The tables and views of this schema, or else all that a name without one can mean. They are
    /// in order, and folded as the engine folds them.
    fn relation_names(
        &self,
        db: &dyn Database,
        location: &Location,
        origin: SqlOrigin,
        schema: Option<&str>,
    ) -> Result<Vec<String>>;
}
