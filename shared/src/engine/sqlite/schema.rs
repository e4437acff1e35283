//! On SQLite: reading the whole schema, which is the DDL that made it.

use serde::Deserialize;

use super::Sqlite;
use super::relations::{self, Column};
use crate::base::{Dialect, Result, Value};
use crate::engine::Database;
use crate::engine::schema::{
    Constant, ExistingSchema, Numbering, RawCatalog, SchemaReader, SchemaRules, Selection,
};
use crate::sql::quote;

pub struct SqliteCatalog {
    pub files: Vec<FileSchema>,
}

/// What one attached file holds, without SQLite's internals, shadow tables and canary's own state.
pub struct FileSchema {
    pub schema: String,
    /// Tables come first.
    pub objects: Vec<StoredObject>,
}

pub struct StoredObject {
    pub kind: MasterKind,
    /// In lower case.
    pub name: String,
    /// In lower case: what an index or a trigger is on, and otherwise the object itself.
    pub table: String,
    pub sql: String,
    /// For a virtual table, the columns that its module declares, or why it failed to.
    pub virtual_columns: Option<Result<Vec<Column>>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MasterKind {
    Table,
    Index,
    View,
    Trigger,
}

impl MasterKind {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Table, Self::Index, Self::View, Self::Trigger].into_iter().find(|kind| kind.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Index => "index",
            Self::View => "view",
            Self::Trigger => "trigger",
        }
    }
}

/// A row of `sqlite_master`. SQLite stores any bytes for a name, and so for the SQL that holds it.
#[derive(Deserialize)]
struct MasterRow {
    kind: MasterKind,
    name: Value,
    table_name: Value,
    sql: Value,
    is_virtual: bool,
}

impl SchemaRules for Sqlite {
    fn has_optional_artifacts(&self) -> bool {
        false
    }

    fn names_have_case(&self) -> bool {
        false
    }

    fn cuts_long_names(&self) -> bool {
        false
    }

    fn rewrites_sql(&self) -> bool {
        false
    }

    fn has_numbering(&self, numbering: Numbering) -> bool {
        matches!(numbering, Numbering::Rowid | Numbering::Autoincrement)
    }

    fn default_schema(&self) -> &'static str {
        "main"
    }
}

impl SchemaReader for Sqlite {
    fn spelling(&self, _: &dyn Database, constant: &Constant) -> Result<Option<String>> {
        Ok(Some(constant.text.clone()))
    }

    fn schemas(&self, db: &dyn Database, default_schema: &str) -> Result<Vec<ExistingSchema>> {
        let mut schemas = Vec::new();
        for file in relations::attached_files(db)? {
            schemas.push(ExistingSchema {
                is_read_by_default: file.schema == default_schema,
                name: file.schema,
            });
        }
        Ok(schemas)
    }

    /// A lock is on a whole file, so nothing is gained by leaving a table out.
    fn raw_catalog(&self, db: &dyn Database, selection: &Selection) -> Result<RawCatalog> {
        let mut files = Vec::new();
        for schema in selection.schemas {
            files.push(FileSchema { schema: schema.clone(), objects: objects(db, schema)? });
        }
        Ok(RawCatalog::Sqlite(SqliteCatalog { files }))
    }
}

fn objects(db: &dyn Database, schema: &str) -> Result<Vec<StoredObject>> {
    let sql = format!(
        "SELECT type AS kind, name, tbl_name AS table_name, sql, type = 'table' AND (rootpage = 0 OR rootpage ISNULL) AS is_virtual
         FROM {}.sqlite_master
         WHERE sql NOT NULL AND tbl_name NOT GLOB 'sqlite_*' AND tbl_name NOT GLOB '_canary_*'
           AND NOT (type = 'trigger' AND name GLOB '_canary_*')
         ORDER BY type <> 'table'",
        quote(Dialect::Sqlite, schema)
    );
    let mut rows: Vec<MasterRow> = db.query(&sql, &[])?;
    // Listing the shadow tables compiles every view, so it is done only if there can be one.
    if rows.iter().any(|row| row.is_virtual) {
        let sql = "SELECT name FROM pragma_table_list WHERE type = 'shadow' AND schema = $1";
        let shadows: Vec<Value> = db.query(sql, &[schema.into()])?;
        rows.retain(|row| !shadows.contains(&row.table_name));
    }

    let mut objects = Vec::new();
    for row in rows {
        let name = row.name.text().unwrap_or_default().to_ascii_lowercase();
        let virtual_columns = if row.is_virtual { Some(virtual_columns(db, schema, &name)) } else { None };
        if let Some(Err(error)) = &virtual_columns
            && error.fatal
        {
            return Err(error.clone());
        }
        objects.push(StoredObject {
            kind: row.kind,
            name,
            table: row.table_name.text().unwrap_or_default().to_ascii_lowercase(),
            sql: row.sql.text().unwrap_or_default().into(),
            virtual_columns,
        });
    }
    Ok(objects)
}

/// Without its module loaded, a virtual table is known only by its arguments.
fn virtual_columns(db: &dyn Database, schema: &str, table: &str) -> Result<Vec<Column>> {
    match relations::columns(db, schema, table) {
        Ok(columns) => Ok(columns.into_iter().filter(|column| !column.is_hidden).collect()),
        // SQLite has no result code for this.
        Err(error) if error.message.starts_with("no such module") => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}
