//! On Postgres: finding the routine that a signature names.
//!
//! `to_regprocedure` takes neither names, modes nor `%TYPE`, and before version 16 it raises for a type
//! that doesn't exist yet. `to_regtype` raises only for what the statement itself would be refused for.

use super::printed::text;
use crate::base::Dialect;
use crate::engine::migrations::Lookup;
use crate::sql::ast::{RoutineType, Signature};

/// An expression for the routine's OID. It is NULL if there is none, or if a name alone fits several.
pub fn routine_oid(signature: &Signature, lookup: Lookup) -> String {
    let rows = routine_rows(signature, lookup);
    format!("(SELECT pg_catalog.min(p.oid) FROM pg_catalog.{rows} HAVING pg_catalog.count(*) = 1)")
}

/// `pg_proc p WHERE …`, for all the routines that fit.
pub fn routine_rows(signature: &Signature, lookup: Lookup) -> String {
    let in_schema = |name: &str| {
        format!("p.pronamespace = (SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = {name})")
    };
    let place = match (signature.name.schema.as_deref(), lookup) {
        (Some("pg_temp"), _) => "p.pronamespace = pg_catalog.pg_my_temp_schema()".into(),
        (Some(schema), _) => in_schema(&text(schema)),
        (None, Lookup::AsCreated) => in_schema("pg_catalog.current_schema()"),
        (None, Lookup::AsUsed) => "pg_catalog.pg_function_is_visible(p.oid)".into(),
    };
    let named = format!("pg_proc p WHERE p.proname = {} AND {place}", text(&signature.name.name));
    let Some(inputs) = &signature.inputs else { return named };
    let types = type_oids(inputs.iter());
    // The subscripts of an `oidvector` begin at 0, and those of its slice at 1.
    let mut fits = format!("(p.proargtypes::pg_catalog.oid[])[:] = {types}");
    if signature.may_list_outputs && lookup == Lookup::AsUsed {
        fits += &format!(" OR p.prokind = 'p' AND p.proallargtypes = {types}");
    }
    format!("{named} AND ({fits})")
}

/// An array with the OID of each type, or NULL in its place.
pub fn type_oids<'a>(types: impl Iterator<Item = &'a RoutineType>) -> String {
    let oids: Vec<_> = types.map(type_oid).collect();
    format!("ARRAY[{}]::pg_catalog.oid[]", oids.join(", "))
}

pub fn type_oid(of_type: &RoutineType) -> String {
    match of_type {
        RoutineType::Named(name) => format!("pg_catalog.to_regtype({})::pg_catalog.oid", text(name)),
        RoutineType::OfColumn { table, column } => format!(
            "(SELECT atttypid FROM pg_catalog.pg_attribute \
             WHERE attrelid = pg_catalog.to_regclass({}) AND attname = {})",
            text(&table.sql(Dialect::Postgres)),
            text(column)
        ),
    }
}
