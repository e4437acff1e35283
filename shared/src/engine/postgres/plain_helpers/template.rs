//! The expressions in `sql/postgres/helpers`, of which the forms are put together.
//!
//! In one, `$1` and so on stand for other expressions, and `canary_read_iso(x)` for `read-iso.sql` with `x`
//! as its `$1`. They run under a user's `search_path`, so each function, operator, type and collation
//! is given its schema here. NULLIF and `CASE x WHEN` have no place for one, and so compare only
//! values for which `pg_catalog` has an exact operator.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::edits::NestedEdits;
use crate::base::time::zone_offsets;
use crate::base::{Dialect, Error, Result, json};
use crate::sql::ast::{Call, Expr, ExprKind, Span};
use crate::sql::{grammar, literal, resolve};

/// Comes before the digit of a parameter in a prepared template. No SQL has it.
const HOLE: char = '\0';

/// They look like functions, but are syntax.
const KEYWORDS: [&str; 4] = ["coalesce", "greatest", "least", "nullif"];

struct Template {
    name: &'static str,
    source: &'static str,
    prepared: OnceLock<String>,
}

macro_rules! templates {
    ($($name:literal)*) => {
        static TEMPLATES: [Template; [$($name),*].len()] = [$(Template {
            name: $name,
            source: include_str!(concat!("../../../../../sql/postgres/helpers/", $name, ".sql")),
            prepared: OnceLock::new(),
        }),*];
    };
}

templates! {
    "age" "any-age" "any-epoch" "any-iso" "ask" "between" "clock" "day" "decoded" "epoch" "fewest-digits" "in-unicode" "iso"
    "json-remove" "json-valid" "native-time" "noted-time" "odd-kind" "print-time" "printed-words"
    "quick-time-text" "raise" "read-count" "read-iso" "read-printed" "read-real" "read-time" "rounded" "run-query"
    "space" "special-text" "text" "trimmed" "usual-date" "usual-json" "usual-seconds" "usual-time"
    "usual-time-text" "without-element" "without-member"
}

/// The template of this name with these expressions in it, in parentheses.
pub fn fill(name: &str, arguments: &[&str]) -> Result<String> {
    let missing = || Error::internal(format_args!("the template {name} or an argument of it is missing"));
    let template = TEMPLATES.iter().find(|template| template.name == name).ok_or_else(missing)?;
    let prepared = match template.prepared.get() {
        Some(prepared) => prepared,
        None => {
            let prepared = prepare(template.source).map_err(|error| error.at(name))?;
            template.prepared.get_or_init(|| prepared)
        }
    };
    let mut pieces = prepared.split(HOLE);
    let mut filled = format!("({}", pieces.next().unwrap_or_default());
    for piece in pieces {
        let argument = arguments.get(usize::from(piece.as_bytes()[0] - b'1')).ok_or_else(missing)?;
        filled.extend(["(", argument, ")", &piece[1..]]);
    }
    Ok(filled + ")")
}

/// On one line, with every name qualified and every other template in place.
fn prepare(source: &str) -> Result<String> {
    let lines: Vec<_> = source.lines().map(str::trim).filter(|line| !line.starts_with("--")).collect();
    let expression = lines.join(" ");
    let sql = format!("SELECT {expression}");
    let query = grammar::query(Dialect::Postgres, &sql).map_err(Error::internal)?;
    let (_, parts) = resolve::query_with_parts(Dialect::Postgres, &query, resolve::UNKNOWN_SCHEMA);
    let mut nodes: Vec<_> = parts.expressions.iter().flat_map(|expr| expr.descendants()).collect();
    nodes.sort_by_key(|node| node.span.end - node.span.start);

    let mut edits = NestedEdits::new(&sql);
    for node in nodes {
        qualify(node, &sql, &mut edits)?;
    }
    edits.take(Span { start: sql.len() - expression.len(), end: sql.len() })
}

fn qualify(node: &Expr, sql: &str, edits: &mut NestedEdits) -> Result<()> {
    let in_catalog = |span: Span| format!("pg_catalog.{}", span.text(sql));
    match &node.kind {
        ExprKind::Parameter => edits.replace(node.span, format!("{HOLE}{}", &node.span.text(sql)[1..])),
        ExprKind::Binary { left, right, .. } => {
            let operator = sql[left.span.end..right.span.start].trim();
            let left = edits.take(left.span)?;
            let right = edits.take(right.span)?;
            edits.replace(node.span, format!("({left} OPERATOR(pg_catalog.{operator}) {right})"));
        }
        ExprKind::Cast { operand, type_name, .. } => {
            edits.replace(*type_name, in_catalog(*type_name));
            if type_name.text(sql).starts_with("regtype") {
                let names = operand.span.text(sql).split_inclusive(|c: char| !c.is_ascii_alphanumeric());
                let qualified =
                    |name: &str| format!("{}{name}", if name.len() > 1 { "pg_catalog." } else { "" });
                edits.replace(operand.span, names.map(qualified).collect());
            }
        }
        ExprKind::Collate { collation, .. } => edits.replace(collation.span(), in_catalog(collation.span())),
        ExprKind::Call(call) => match call.name.unqualified() {
            Some(name) if name.starts_with("canary_") => {
                let included = include(&name["canary_".len()..], call, edits)?;
                edits.replace(node.span, included);
            }
            Some(name) if !KEYWORDS.contains(&name) => {
                edits.replace(call.name.span(), in_catalog(call.name.span()));
            }
            _ => {}
        },
        _ => {}
    }
    Ok(())
}

fn include(name: &str, call: &Call, edits: &mut NestedEdits) -> Result<String> {
    if name == "zone_offsets" {
        let offsets: BTreeMap<_, _> = zone_offsets().collect();
        return Ok(format!("{}::pg_catalog.jsonb", literal(Dialect::Postgres, &json::write(&offsets))));
    }
    let arguments: Vec<_> = call.values().map(|value| edits.take(value.span)).collect::<Result<_>>()?;
    fill(&name.replace('_', "-"), &arguments.iter().map(String::as_str).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_gets_its_schema() {
        assert_eq!(
            prepare("-- Why.\ncoalesce(abs($1) + 1,\n  '{a1,b2}'::regtype[] COLLATE \"C\")").unwrap(),
            "coalesce((pg_catalog.abs(\u{0}1) OPERATOR(pg_catalog.+) 1), \
             '{pg_catalog.a1,pg_catalog.b2}'::pg_catalog.regtype[] COLLATE pg_catalog.\"C\")"
        );
    }

    #[test]
    fn no_template_leaves_a_function_to_the_search_path() {
        for template in &TEMPLATES {
            let sql = format!("SELECT {}", fill(template.name, &["a"; 4]).unwrap());
            let query = grammar::query(Dialect::Postgres, &sql).unwrap();
            for used in resolve::query(Dialect::Postgres, &query, resolve::UNKNOWN_SCHEMA).functions {
                let name = used.function.name.as_str();
                assert!(
                    used.function.schema.is_some() || KEYWORDS.contains(&name),
                    "{}: {name}",
                    template.name
                );
            }
        }
    }
}
