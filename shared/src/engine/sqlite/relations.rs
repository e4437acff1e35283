//! On SQLite: the connection's files, and the columns of their tables.

use serde::Deserialize;

use super::Sqlite;
use crate::base::{Dialect, Result, Value};
use crate::engine::relations::{Located, LocatedColumn, Location, Relations};
use crate::engine::{Database, SqlOrigin};
use crate::sql::{Relation, quote};

pub struct AttachedFile {
    /// As ATTACH spelled it.
    pub schema: String,
    /// `None` for a database in memory, or a temporary one.
    pub path: Option<String>,
}

/// `main` first.
pub fn attached_files(db: &dyn Database) -> Result<Vec<AttachedFile>> {
    #[derive(Deserialize)]
    struct Listed {
        name: String,
        /// Bytes, if the path isn't UTF-8.
        file: Value,
    }
    let attached = |listed: Listed| AttachedFile {
        schema: listed.name,
        path: listed.file.text().filter(|path| !path.is_empty()).map(String::from),
    };
    Ok(db.query("PRAGMA database_list", &[])?.into_iter().map(attached).collect())
}

pub struct Column {
    /// In lower case.
    pub name: String,
    pub declared_type: String,
    /// Its place in the primary key, from 1.
    pub key_position: Option<u32>,
    /// It is generated, or is a virtual table's hidden column.
    pub is_hidden: bool,
}

/// Of a table or a view; none if `schema` has no such relation.
pub fn columns(db: &dyn Database, schema: &str, table: &str) -> Result<Vec<Column>> {
    #[derive(Deserialize)]
    struct Listed {
        /// SQLite stores any bytes for a name or a type.
        name: Value,
        r#type: Value,
        pk: u32,
        hidden: u32,
    }
    let column = |listed: Listed| Column {
        name: listed.name.text().unwrap_or_default().to_ascii_lowercase(),
        declared_type: listed.r#type.text().unwrap_or_default().into(),
        key_position: (listed.pk > 0).then_some(listed.pk),
        is_hidden: listed.hidden > 0,
    };
    let sql =
        format!("PRAGMA {}.table_xinfo({})", quote(Dialect::Sqlite, schema), quote(Dialect::Sqlite, table));
    Ok(db.query(&sql, &[])?.into_iter().map(column).collect())
}

impl Relations for Sqlite {
    fn location(&self, db: &dyn Database) -> Result<Location> {
        let files = attached_files(db)?;
        let main_path = files.first().and_then(|main| main.path.clone());
        Ok(Location {
            database: main_path.unwrap_or_else(|| ":memory:".into()),
            attached: files.iter().map(|file| file.schema.to_ascii_lowercase()).collect(),
        })
    }

    fn locate(
        &self,
        db: &dyn Database,
        location: &Location,
        _: SqlOrigin,
        relation: &Relation,
    ) -> Result<Option<Located>> {
        let is_searched = |schema: &&String| relation.schema.as_ref().is_none_or(|named| named == *schema);
        let mut schemas: Vec<_> = location.attached.iter().filter(is_searched).collect();
        schemas.sort_by_key(|schema| *schema == "temp");
        for schema in schemas {
            let columns = columns(db, schema, &relation.name)?;
            if columns.is_empty() {
                continue;
            }
            let column = |Column { name, declared_type, key_position, .. }| LocatedColumn {
                name,
                declared_type,
                key_position,
            };
            return Ok(Some(Located {
                relation: Relation { schema: Some(schema.clone()), name: relation.name.clone() },
                columns: columns.into_iter().map(column).collect(),
            }));
        }
        Ok(None)
    }

    fn relation_names(
        &self,
        db: &dyn Database,
        location: &Location,
        _: SqlOrigin,
        schema: Option<&str>,
    ) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for attached in &location.attached {
            if schema.map_or(attached != "temp", |named| named == attached) {
                let sql = format!(
                    "SELECT lower(name) FROM {}.sqlite_master
                     WHERE type IN ('table', 'view') AND substr(name, 1, 8) <> '_canary_' ORDER BY 1",
                    quote(Dialect::Sqlite, attached)
                );
                names.extend(db.query::<String>(&sql, &[])?);
            }
        }
        Ok(names)
    }
}
