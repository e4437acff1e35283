//! The indexes without which each write would scan a table.

use crate::base::{Dialect, Error, Kind, Result};
use crate::engine::Database;
use crate::engine::triggers::Guard;
use crate::sql::slices::Table;
use crate::sql::write::quote_portably;
use crate::sql::{POSTGRES_NAME_BYTES, Relation, grammar};

/// A scan of no more rows than this is tolerated.
const SMALL_TABLE: usize = 1000;

pub struct MissingIndex {
    table: Relation,
    pub statement: String,
}

pub fn missing(dialect: Dialect, guard: &Guard) -> Vec<MissingIndex> {
    let mut missing: Vec<MissingIndex> = Vec::new();
    for (table, columns) in guard.slicing.lookups() {
        let mut guarded = guard.tables.iter().filter(|guarded| guarded.table.relation == table.relation);
        let is_indexed = guarded.any(|guarded| columns.iter().any(|column| guarded.indexed.contains(column)));
        let statement = create_index(dialect, table, columns);
        if !is_indexed && missing.iter().all(|known| known.statement != statement) {
            missing.push(MissingIndex { table: table.relation.clone(), statement });
        }
    }
    missing
}

fn create_index(dialect: Dialect, table: &Table, columns: &[usize]) -> String {
    let written = |name: &str| {
        let is_word = name.starts_with(char::is_alphabetic)
            && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'));
        if is_word && grammar::can_be_a_name(dialect, name) { name.into() } else { quote_portably(name) }
    };
    let names = table.names(columns);
    let index = format!("{}_{}_idx", table.relation.name, names.join("_"));
    let schema = table.relation.schema.as_deref().filter(|schema| *schema != "public");
    format!(
        "CREATE INDEX {} ON {}{} ({})",
        written(&index[..index.floor_char_boundary(POSTGRES_NAME_BYTES)]),
        schema.map(|schema| written(schema) + ".").unwrap_or_default(),
        written(&table.relation.name),
        names.into_iter().map(written).collect::<Vec<_>>().join(", ")
    )
}

pub fn refuse_scans_of_large_tables(
    db: &dyn Database,
    guard: &Guard,
    missing: &[MissingIndex],
) -> Result<()> {
    for MissingIndex { table, .. } in missing {
        let sql = format!("SELECT 1 FROM {} LIMIT 1 OFFSET {SMALL_TABLE}", table.sql(db.dialect()));
        if db.has_rows(guard.origin(), &sql, &[])? {
            let statements: Vec<_> = missing.iter().map(|index| index.statement.as_str()).collect();
            let message =
                format!("each write would scan {}; first run: {}", table.name, statements.join("; "));
            return Err(Error::new(Kind::Unsupported, message));
        }
    }
    Ok(())
}
