//! On SQLite: the connection's switch for foreign keys, and `PRAGMA foreign_key_check`.

use serde::Deserialize;

use crate::base::key_encoding::digest;
use crate::base::{Dialect, Result, Value};
use crate::engine::migrations::{BrokenReference, ForeignKeys, MissingParent};
use crate::engine::sqlite::Sqlite;
use crate::engine::{Backend, Database, Row, SqlOrigin};
use crate::sql::quote;

#[derive(Deserialize)]
struct ListedTable {
    schema: String,
    name: String,
}

/// A row of `PRAGMA foreign_key_check`.
#[derive(Deserialize)]
struct FailedCheck {
    /// `None` in a table WITHOUT ROWID.
    rowid: Option<i64>,
    parent: String,
    #[serde(rename = "fkid")]
    foreign_key: i64,
}

/// A row of `PRAGMA foreign_key_list`.
#[derive(Deserialize)]
struct KeyColumn {
    #[serde(rename = "id")]
    foreign_key: i64,
    #[serde(rename = "from")]
    name: String,
}

impl ForeignKeys for Sqlite {
    fn foreign_key_switch(&self, db: &dyn Database) -> Result<Option<bool>> {
        db.query_one("PRAGMA foreign_keys", &[]).map(Some)
    }

    fn switch_foreign_keys(&self, db: &dyn Database, on: bool) {
        if let Backend::Sqlite(sqlite) = db.backend() {
            sqlite.enforce_foreign_keys(on);
        }
    }

    fn broken_references(&self, db: &dyn Database) -> Result<Vec<BrokenReference>> {
        let tables: Vec<ListedTable> = db.query(
            "SELECT schema AS schema, name AS name FROM pragma_table_list WHERE type = 'table'",
            &[],
        )?;
        let mut broken = Vec::new();
        for table in tables {
            for parent in missing_parents(db, &table)? {
                broken.push(BrokenReference { child_table: table.name.clone(), parent });
            }
        }
        Ok(broken)
    }
}

/// One for each row of the table and each foreign key that it breaks.
fn missing_parents(db: &dyn Database, table: &ListedTable) -> Result<Vec<MissingParent>> {
    let schema = quote(Dialect::Sqlite, &table.schema);
    let name = quote(Dialect::Sqlite, &table.name);
    let failures: Vec<FailedCheck> =
        match db.query(&format!("PRAGMA {schema}.foreign_key_check({name})"), &[]) {
            // SQLite has no code for this, and never translates its messages.
            Err(error) if error.message.starts_with("foreign key mismatch") => {
                return Ok(vec![MissingParent { table: error.message, key: String::new() }]);
            }
            failures => failures?,
        };
    if failures.is_empty() {
        return Ok(Vec::new());
    }
    let key_columns: Vec<KeyColumn> = db.query(&format!("PRAGMA {schema}.foreign_key_list({name})"), &[])?;
    let mut parents = Vec::new();
    for failure in failures {
        let key = key_values(db, &format!("{schema}.{name}"), &key_columns, &failure)?;
        parents.push(MissingParent { table: failure.parent.to_ascii_lowercase(), key: digest(&key) });
    }
    Ok(parents)
}

/// What the row points at; nothing if the row has no rowid to be found by.
fn key_values(
    db: &dyn Database,
    table: &str,
    key_columns: &[KeyColumn],
    failure: &FailedCheck,
) -> Result<Vec<Value>> {
    let Some(rowid) = failure.rowid else { return Ok(Vec::new()) };
    let columns: Vec<_> = key_columns
        .iter()
        .filter(|column| column.foreign_key == failure.foreign_key)
        .map(|column| quote(Dialect::Sqlite, &column.name))
        .collect();
    let sql = format!("SELECT {} FROM {table} WHERE _rowid_ = $1", columns.join(", "));
    let mut values = Vec::new();
    db.run(SqlOrigin::Canary, &sql, &[rowid.into()], &mut |row: &dyn Row| {
        values.extend(row.values()?);
        Ok(())
    })?;
    Ok(values)
}
