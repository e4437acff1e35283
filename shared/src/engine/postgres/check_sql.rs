//! On Postgres: the SQL that judges a check.

use super::{Postgres, bound_rows};
use crate::base::{Result, Value};
use crate::engine::Database;
use crate::engine::check_sql::{BoundRows, CheckSql, ComparedAs, ForeignKey};
use crate::sql::Relation;

const FIX_SETTINGS: &str = include_str!("../../../../sql/postgres/fixed-settings.sql");

impl CheckSql for Postgres {
    fn group_alike(&self, left_type: &str, right_type: &str) -> bool {
        const FAMILIES: [&[&str]; 7] = [
            &["smallint", "integer", "bigint", "numeric"],
            &["text", "character varying"],
            &["uuid"],
            &["date"],
            &["timestamp with time zone"],
            &["timestamp without time zone"],
            &["bytea"],
        ];
        FAMILIES.iter().any(|family| family.contains(&left_type) && family.contains(&right_type))
    }

    fn comparable(&self, value: &str, type_name: &str) -> (String, ComparedAs) {
        match type_name {
            "smallint" | "integer" | "bigint" | "numeric" => {
                (format!("{value}::numeric"), ComparedAs::Number)
            }
            // By way of its shortest digits, which a direct cast would round.
            "real" | "double precision" | "oid" => (format!("{value}::text::numeric"), ComparedAs::Number),
            "boolean" => (format!("{value}::int::numeric"), ComparedAs::Number),
            "timestamp with time zone" => (value.into(), ComparedAs::Instant),
            "timestamp without time zone" => (format!("({value} AT TIME ZONE 'UTC')"), ComparedAs::Instant),
            _ => (format!("{value}::text COLLATE \"C\""), ComparedAs::Text),
        }
    }

    fn bound_rows(&self, bound: &BoundRows, params: &mut Vec<Value>) -> String {
        bound_rows::relation(bound, params)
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

    fn fix_settings(&self, db: &dyn Database) -> Result<()> {
        db.send(FIX_SETTINGS, &[])
    }

    /// `IS NOT NULL` would look at each field of a composite value.
    fn has_value(&self, column: &str) -> String {
        format!("({column} IS DISTINCT FROM NULL)")
    }

    /// The time to plan a join grows as the cube of its equalities, so those past the most that an index
    /// can have are made into one condition.
    fn lacks_parent(&self, key: &ForeignKey) -> String {
        const MOST_JOIN_KEYS: usize = 32;
        let pairs = key.parent_columns.iter().zip(key.columns);
        let mut matches: Vec<_> =
            pairs.map(|(parents, own)| format!("canary_parent.{parents} = {own}")).collect();
        if matches.len() > MOST_JOIN_KEYS {
            let rest = matches.split_off(MOST_JOIN_KEYS);
            matches.push(format!("({}) IS TRUE", rest.join(" AND ")));
        }
        format!("NOT EXISTS (SELECT 1 FROM {} AS canary_parent WHERE {})", key.parent, matches.join(" AND "))
    }

    fn has_affinities(&self) -> bool {
        false
    }

    fn with_affinity(&self, value: &str, _: &str) -> String {
        value.into()
    }

    fn union_all(&self, selects: &[String]) -> String {
        selects.join("\nUNION ALL\n")
    }

    fn sorts_by_time(&self, declared_type: &str) -> bool {
        declared_type == "date"
            || (declared_type.starts_with("timestamp") && declared_type.ends_with(" time zone"))
    }

    fn has_column_privileges(&self) -> bool {
        true
    }

    fn failed_assertion_hint(&self) -> &'static str {
        "canary_check shows why."
    }
}
