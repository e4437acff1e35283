//! Telling one overload of a routine from another by the script's text alone.

use super::may_be_same;
use crate::base::Dialect;
use crate::sql::ast::{RoutineType, Signature};
use crate::sql::{Relation, words};

/// The spellings that Postgres's grammar has for its own types, and their names in the catalog.
const ALIASES: [(&str, &str); 25] = [
    ("int", "int4"),
    ("integer", "int4"),
    ("smallint", "int2"),
    ("bigint", "int8"),
    ("real", "float4"),
    ("float", "float8"),
    ("double precision", "float8"),
    ("decimal", "numeric"),
    ("dec", "numeric"),
    ("boolean", "bool"),
    ("char", "bpchar"),
    ("character", "bpchar"),
    ("nchar", "bpchar"),
    ("national char", "bpchar"),
    ("national character", "bpchar"),
    ("char varying", "varchar"),
    ("character varying", "varchar"),
    ("nchar varying", "varchar"),
    ("national char varying", "varchar"),
    ("national character varying", "varchar"),
    ("bit varying", "varbit"),
    ("time without time zone", "time"),
    ("time with time zone", "timetz"),
    ("timestamp without time zone", "timestamp"),
    ("timestamp with time zone", "timestamptz"),
];

/// Whether the argument lists can be one. If this takes one list for two, the script doesn't converge.
pub fn may_have_same_inputs(a: &Signature, b: &Signature) -> bool {
    let (Some(a), Some(b)) = (&a.inputs, &b.inputs) else { return true };
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| may_be_same_type(a, b))
}

fn may_be_same_type(a: &RoutineType, b: &RoutineType) -> bool {
    match (a, b) {
        (RoutineType::Named(a), RoutineType::Named(b)) => may_be_same(&catalog_name(a), &catalog_name(b)),
        _ => a == b,
    }
}

/// Without its modifiers, which a routine doesn't keep. An array's name begins with an underscore.
fn catalog_name(written: &str) -> Relation {
    let normalized = words::normalized(Dialect::Postgres, written).unwrap_or_default();
    let mut schema = None;
    let mut parts = Vec::new();
    let mut is_array = false;
    let mut in_modifiers = false;
    for word in normalized.split(' ') {
        match word {
            "(" | ")" => in_modifiers = word == "(",
            "[" | "array" => is_array = true,
            "." => schema = Some(std::mem::take(&mut parts).join(" ")),
            _ if in_modifiers || is_array => {}
            _ => parts.push(word),
        }
    }
    let spelt = parts.join(" ");
    let name = ALIASES.iter().find(|(alias, _)| *alias == spelt).map_or(&*spelt, |(_, name)| name);
    Relation { schema, name: if is_array { format!("_{name}") } else { name.into() } }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::grammar;

    fn may_be_one(a: &str, b: &str) -> bool {
        let read = |text| grammar::routine_signature(Dialect::Postgres, text).unwrap();
        may_have_same_inputs(&read(a), &read(b))
    }

    #[test]
    fn a_type_has_many_spellings() {
        assert!(may_be_one("f(INT, varchar(3)[])", "f(a pg_catalog.int4, b character varying ARRAY)"));
        assert!(may_be_one("f(timestamp(3) with time zone, OUT int)", "f(timestamptz)"));
        assert!(may_be_one("f", "f(int)"));
    }

    #[test]
    fn other_types_make_another_overload() {
        for other in ["f()", "f(text)", "f(int[])", "f(int, int)"] {
            assert!(!may_be_one("f(int)", other), "{other}");
        }
    }
}
