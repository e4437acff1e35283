//! On SQLite: the connection's switch for foreign keys, and `PRAGMA foreign_key_check`.

use serde::Deserialize;

use crate::base::key_encoding::digest;
use crate::base::{Dialect, Result, Value};
use crate::engine::migrations::{BrokenReference, ForeignKeys, MissingParent};
use crate::engine::sqlite::{Sqlite, relations};
use crate::engine::{Backend, Database, Row, Sandbox, SqlOrigin};
use crate::sql::{Relation, quote};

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

    fn children_changed_by_drop(&self, sandbox: &Sandbox, table: &Relation) -> Result<Vec<String>> {
        let db = sandbox.db;
        let mut children = Vec::new();
        if self.foreign_key_switch(db)? != Some(true) {
            return Ok(children);
        }
        for schema in &sandbox.location.attached {
            let parent = Relation { schema: Some(schema.clone()), name: table.name.clone() };
            if table.schema.as_ref().is_some_and(|named| named != schema)
                || relations::columns(db, schema, &table.name)?.is_empty()
                || !db.has_rows(SqlOrigin::Canary, &any_row(&parent, "true"), &[])?
            {
                continue;
            }
            for ActingKey { child, is_set } in acting_keys(db, schema, &table.name)? {
                let rows = any_row(&Relation { schema: Some(schema.clone()), name: child.clone() }, &is_set);
                if child != table.name && db.has_rows(SqlOrigin::Canary, &rows, &[])? {
                    children.push(child);
                }
            }
        }
        Ok(children)
    }

    fn has_tables(&self, db: &dyn Database) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM pragma_table_list WHERE type = 'table' \
                   AND name NOT GLOB 'sqlite_*' AND name NOT GLOB '_canary_*')";
        db.query_one(sql, &[])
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

/// A foreign key that changes its own table's row when the parent's is deleted.
#[derive(Deserialize)]
pub struct ActingKey {
    /// In lower case.
    pub child: String,
    /// A condition that holds if a row of the child points at a parent.
    is_set: String,
}

pub fn acting_keys(db: &dyn Database, schema: &str, parent: &str) -> Result<Vec<ActingKey>> {
    let sql = format!(
        "SELECT lower(t.name) AS child,
                group_concat('`' || replace(k.\"from\", '`', '``') || '` NOT NULL', ' AND ') AS is_set
         FROM {}.sqlite_master t, pragma_foreign_key_list(t.name, $2) k
         WHERE t.type = 'table' AND instr(lower(t.sql), 'references') AND k.\"table\" = $1 COLLATE NOCASE
           AND k.on_delete NOT IN ('NO ACTION', 'RESTRICT')
         GROUP BY t.name, k.id",
        quote(Dialect::Sqlite, schema)
    );
    db.query(&sql, &[parent.into(), schema.into()])
}

fn any_row(table: &Relation, condition: &str) -> String {
    format!("SELECT 1 FROM {} WHERE {condition} LIMIT 1", table.sql(Dialect::Sqlite))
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
