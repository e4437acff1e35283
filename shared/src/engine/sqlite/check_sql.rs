//! On SQLite: the SQL that judges a check.

use super::Sqlite;
use crate::base::Value;
use crate::engine::check_sql::{BoundRows, CheckSql, ColumnType};
use crate::sql::Relation;

const PURE_TABLE_FUNCTIONS: [&str; 5] =
    ["json_each", "json_tree", "jsonb_each", "jsonb_tree", "generate_series"];

impl CheckSql for Sqlite {
    /// They come from a virtual table, and are materialized so that SQLite can build an index.
    fn bound_rows(&self, bound: &BoundRows, _: &mut Vec<Value>) -> String {
        let columns: Vec<_> =
            bound.types.iter().enumerate().map(|(position, kind)| bound_column(position, *kind)).collect();
        format!("MATERIALIZED (SELECT {} FROM canary_bound_rows({}))", columns.join(", "), bound.index)
    }

    fn typed_parameter(&self, number: usize, _: &str) -> String {
        format!("${number}")
    }

    fn is_pure_table_function(&self, name: &str) -> bool {
        PURE_TABLE_FUNCTIONS.contains(&name)
    }

    fn clause_sees_itself(&self) -> bool {
        true
    }

    fn is_temporary(&self, located: &Relation) -> bool {
        located.schema.as_deref() == Some("temp")
    }

    fn never_temporary(&self, name: &str) -> Relation {
        Relation { schema: Some("main".into()), name: name.into() }
    }

    /// Under NOCASE, `a` and `A` could alternate.
    fn sort_key(&self, column: &str) -> String {
        format!("{column} COLLATE BINARY")
    }

    /// A foreign key uses the parent's affinity alone, and a plus sign takes away the child's.
    fn foreign_key_operand(&self, column: &str) -> String {
        format!("+{column}")
    }

    fn has_time_types(&self) -> bool {
        false
    }

    /// Any column may hold text, whose spellings don't sort as their instants do.
    fn sorts_by_time(&self, _: &str) -> bool {
        false
    }

    fn has_column_privileges(&self) -> bool {
        false
    }

    fn failed_assertion_hint(&self) -> &'static str {
        "Roll back: SQLite would still commit. canary_check shows why."
    }
}

/// The cast gives the column the affinity that a table's would have.
fn bound_column(position: usize, kind: ColumnType) -> String {
    match kind {
        ColumnType::Text => format!("CAST(c{position} AS TEXT)"),
        ColumnType::Integer | ColumnType::Boolean => format!("CAST(c{position} AS INTEGER)"),
        ColumnType::Real => format!("CAST(c{position} AS REAL)"),
        // A cast would round digits that SQLite's numbers can't hold.
        ColumnType::Numeric => format!("c{position}"),
    }
}
