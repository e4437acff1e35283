//! The indexes without which each key would cost a scan of a table.

use crate::base::{Dialect, Error, Kind, Result};
use crate::engine::Database;
use crate::engine::triggers::{Guard, Mode};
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

/// The first table that lacks one of these indexes, and is too large for that.
pub fn large_table_scanned(
    db: &dyn Database,
    guard: &Guard,
    missing: &[MissingIndex],
) -> Result<Option<Relation>> {
    for MissingIndex { table, .. } in missing {
        let sql = format!("SELECT 1 FROM {} LIMIT 1 OFFSET {SMALL_TABLE}", table.sql(db.dialect()));
        if db.has_rows(guard.origin(), &sql, &[])? {
            return Ok(Some(table.clone()));
        }
    }
    Ok(None)
}

pub fn refuse_scans_of_large_tables(
    db: &dyn Database,
    guard: &Guard,
    missing: &[MissingIndex],
) -> Result<()> {
    let Some(table) = large_table_scanned(db, guard, missing)? else { return Ok(()) };
    let statements: Vec<_> = missing.iter().map(|index| index.statement.as_str()).collect();
    let message =
        format!("{} would scan {}; first run: {}", scanner(guard), table.name, statements.join("; "));
    Err(Error::new(Kind::Unsupported, message))
}

/// What would scan a table for want of an index.
pub fn scanner(guard: &Guard) -> &'static str {
    match guard.mode {
        Mode::Enforce => "each write",
        Mode::Track => "each recheck of a key",
    }
}
