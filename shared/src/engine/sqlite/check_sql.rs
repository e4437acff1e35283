//! On SQLite: the SQL that judges a check.

use super::Sqlite;
use crate::base::{Result, Value};
use crate::engine::Database;
use crate::engine::check_sql::{BoundRows, CheckSql, ColumnType, ComparedAs, ForeignKey};
use crate::sql::{Affinity, Relation};

const PURE_TABLE_FUNCTIONS: [&str; 5] =
    ["json_each", "json_tree", "jsonb_each", "jsonb_tree", "generate_series"];

/// SQLite allows 500.
const MOST_IN_A_UNION: usize = 100;

impl CheckSql for Sqlite {
    /// It goes by the column's collation.
    fn group_alike(&self, _: &str, _: &str) -> bool {
        false
    }

    /// A call takes away a column's affinity and its collation.
    fn comparable(&self, value: &str, _: &str) -> (String, ComparedAs) {
        (format!("coalesce({value}, NULL)"), ComparedAs::AnyValue)
    }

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

    /// There is only `case_sensitive_like`, which can't be changed while a statement runs.
    fn fix_settings(&self, _: &dyn Database) -> Result<()> {
        Ok(())
    }

    fn has_value(&self, column: &str) -> String {
        format!("({column} IS NOT NULL)")
    }

    /// IN builds the index that the parent may lack. NOT EXISTS never does, and a join only sometimes.
    /// A foreign key uses the parent's affinity and collation alone, and a call takes away the child's.
    fn lacks_parent(&self, key: &ForeignKey) -> String {
        let own: Vec<_> = key.columns.iter().map(|column| format!("coalesce({column}, NULL)")).collect();
        let parents: Vec<_> =
            key.parent_columns.iter().map(|column| format!("canary_parent.{column}")).collect();
        format!(
            "CASE WHEN ({}) IN (SELECT {} FROM {} AS canary_parent) THEN 0 ELSE 1 END",
            own.join(", "),
            parents.join(", "),
            key.parent
        )
    }

    fn has_affinities(&self) -> bool {
        true
    }

    /// A cast converts anything, but equals the bare value only if the affinity converts that too.
    fn with_affinity(&self, value: &str, declared_type: &str) -> String {
        // Only for a STRICT table does anyone write ANY.
        let stored_type = match Affinity::of(declared_type, true) {
            Affinity::Blob => return format!("+{value}"),
            Affinity::Text => "TEXT",
            Affinity::Integer | Affinity::Real | Affinity::Numeric => "NUMERIC",
        };
        let cast = format!("CAST({value} AS {stored_type})");
        format!("CASE WHEN {cast} = +{value} THEN {cast} ELSE {value} END")
    }

    /// The OFFSET keeps SQLite from merging the union into the query around it, after which older
    /// versions give each SELECT's rows that SELECT's collation.
    fn union_all(&self, selects: &[String]) -> String {
        if selects.len() <= MOST_IN_A_UNION {
            return format!("{}\nLIMIT -1 OFFSET 0", selects.join("\nUNION ALL\n"));
        }
        let select_group = |group| format!("SELECT * FROM ({})", self.union_all(group));
        let groups: Vec<_> = selects.chunks(MOST_IN_A_UNION).map(select_group).collect();
        self.union_all(&groups)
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
