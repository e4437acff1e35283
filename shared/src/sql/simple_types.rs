//! Whether a Postgres query keeps to types that mean the same under any session's settings.
//!
//! Times, floats, money and enums don't: a setting or a label decides how they are read and printed.

use super::ast::{BinaryOperator, Expr, ExprKind, UnaryOperator};
use super::resolve::{Parts, Reads};

#[rustfmt::skip]
const TYPES: &[&str] = &[
    "smallint", "int", "integer", "bigint", "int2", "int4", "int8", "numeric", "decimal",
    "bool", "boolean", "text", "varchar", "character varying", "bpchar", "uuid",
];
/// Given those types, these give nothing else.
#[rustfmt::skip]
const FUNCTIONS: &[&str] = &[
    "count", "sum", "avg", "min", "max", "bool_and", "bool_or", "every", "row_number", "rank", "lag", "lead",
    "coalesce", "nullif", "greatest", "least", "num_nulls", "num_nonnulls", "abs",
    "length", "char_length", "lower", "upper", "trim", "btrim", "substr", "substring", "replace", "strpos",
];

pub fn is_simple_type(name: &str) -> bool {
    TYPES.iter().any(|simple| simple.eq_ignore_ascii_case(name))
}

/// Whether the query makes only simple values out of simple columns. What isn't known to do so, doesn't.
pub fn makes_only_simple_values(sql: &str, reads: &Reads, parts: &Parts) -> bool {
    let is_simple = |expr: &Expr| match &expr.kind {
        ExprKind::Cast { type_name, .. } => is_simple_type(type_name.text(sql)),
        ExprKind::Binary { operator: BinaryOperator::Other(_) | BinaryOperator::Overlaps, .. }
        | ExprKind::Unary { operator: UnaryOperator::Other(_), .. }
        | ExprKind::AtTimeZone { .. }
        | ExprKind::Clock => false,
        _ => true,
    };
    reads.functions.iter().all(|call| FUNCTIONS.contains(&call.function.name.as_str()))
        && parts.expressions.iter().flat_map(|expr| expr.descendants()).all(is_simple)
}
