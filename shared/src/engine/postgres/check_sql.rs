//! On Postgres: the SQL that judges a check.

use super::Postgres;
use crate::base::Value;
use crate::engine::check_sql::{BoundRows, CheckSql};
use crate::sql::Relation;
use crate::sql::write::array_text;

impl CheckSql for Postgres {
    /// They come from an array for each column, whose length the planner can see.
    fn bound_rows(&self, bound: &BoundRows, params: &mut Vec<Value>) -> String {
        let mut arrays = Vec::new();
        for (position, kind) in bound.types.iter().enumerate() {
            params.push(array_text(bound.rows.iter().map(|row| &row[position])).into());
            arrays.push(format!("pg_catalog.unnest(${}::pg_catalog.{}[])", params.len(), kind.sql_name()));
        }
        format!("(SELECT * FROM ROWS FROM ({}))", arrays.join(", "))
    }

    fn typed_parameter(&self, number: usize, declared_type: &str) -> String {
        format!("CAST(${number} AS {declared_type})")
    }

    /// Functions and tables have separate names.
    fn is_pure_table_function(&self, _: &str) -> bool {
        false
    }

    /// Only under WITH RECURSIVE, which canary doesn't write.
    fn clause_sees_itself(&self) -> bool {
        false
    }

    /// The sandbox lists none, since `pg_temp` is at the end of its `search_path`.
    fn is_temporary(&self, _: &Relation) -> bool {
        false
    }

    fn never_temporary(&self, name: &str) -> Relation {
        Relation::unqualified(name)
    }

    fn sort_key(&self, column: &str) -> String {
        column.into()
    }

    fn foreign_key_operand(&self, column: &str) -> String {
        column.into()
    }

    fn has_time_types(&self) -> bool {
        true
    }

    fn sorts_by_time(&self, declared_type: &str) -> bool {
        declared_type.starts_with("timestamp") || declared_type == "date"
    }

    fn has_column_privileges(&self) -> bool {
        true
    }

    fn failed_assertion_hint(&self) -> &'static str {
        "canary_check shows why."
    }
}
