//! On Postgres: whether a domain is stored as a CREATE would make it.

use super::objects::select_object;
use super::printed::{Printed, Server, text};
use crate::base::{Dialect, Result};
use crate::engine::migrations::{Definition, Lookup, SchemaObject};
use crate::engine::{Sandbox, SqlOrigin};
use crate::sql::ast::Domain;

impl Definition for Domain {
    fn is_stored(&self, sandbox: &Sandbox, origin: SqlOrigin, object: &SchemaObject) -> Result<bool> {
        let server = Server { sandbox, origin };
        let oid = format!("({})", select_object("oid", object, Lookup::AsCreated));
        let [with_modifiers, plain] = &base_and_defaults(server, self, &oid)?[..] else { return Ok(false) };
        let null_of = |of_type| format!("SELECT CAST(NULL AS {of_type}) AS value");
        if !server.is_same_query(&null_of(&self.base), &null_of(&with_modifiers.about))? {
            return Ok(false);
        }
        // With no default of its own it has that of its base type. A default of NULL isn't stored.
        let wanted_default = self.default.as_ref().or(plain.text.as_ref()).map_or("NULL", String::as_str);
        let stored_default = with_modifiers.text.as_deref().unwrap_or("NULL");
        Ok(server.is_same_value(&plain.about, wanted_default, stored_default)?
            && has_same_checks(server, self, &oid, &format!("({} OFFSET 0) AS domain", null_of(&self.base)))?)
    }
}

/// The base type with its modifiers, and the domain's default; then without them, and its own default.
/// Nothing if the domain differs in what needs no printing.
fn base_and_defaults(server: Server, wanted: &Domain, oid: &str) -> Result<Vec<Printed>> {
    let collation = match &wanted.collation {
        Some(name) => format!("pg_catalog.to_regcollation({})", text(&name.sql(Dialect::Postgres))),
        None => "base.typcollation".into(),
    };
    // A NOT NULL has a name from version 17.
    let not_null_name = wanted.not_null_name.as_deref().map_or("conname".into(), text);
    server.printed(&format!(
        "SELECT pg_catalog.format_type(base.oid, part.modifier) AS about, \
         pg_catalog.pg_get_expr(part.tree, 0) AS text \
         FROM pg_catalog.pg_type own JOIN pg_catalog.pg_type base ON base.oid = own.typbasetype, \
         LATERAL (VALUES (1, own.typtypmod, own.typdefaultbin), (2, -1, base.typdefaultbin)) \
         part(place, modifier, tree) \
         WHERE own.oid = {oid} AND own.typnotnull = {} AND own.typcollation = {collation} \
         AND NOT EXISTS (SELECT FROM pg_catalog.pg_constraint WHERE contypid = own.oid \
         AND (NOT convalidated OR contype = 'n' AND conname <> {not_null_name})) ORDER BY part.place",
        wanted.is_not_null
    ))
}

/// `source` has the column VALUE, behind an OFFSET that keeps the planner from putting NULL for it.
fn has_same_checks(server: Server, wanted: &Domain, oid: &str, source: &str) -> Result<bool> {
    let mut unmatched = server.printed(&format!(
        "SELECT conname::pg_catalog.text AS about, pg_catalog.pg_get_expr(conbin, 0) AS text \
         FROM pg_catalog.pg_constraint WHERE contypid = {oid} AND contype = 'c' ORDER BY oid"
    ))?;
    let is_chosen_by_server = |name: &str| {
        name.trim_end_matches(|last: char| last.is_ascii_digit()).ends_with("_check")
            && wanted.checks.iter().all(|check| check.name.as_deref() != Some(name))
    };
    'wanted: for check in &wanted.checks {
        for (place, stored) in unmatched.iter().enumerate() {
            let has_name = match &check.name {
                Some(name) => *name == stored.about,
                None => is_chosen_by_server(&stored.about),
            };
            let expression = stored.text.as_deref().unwrap_or_default();
            if has_name && server.is_same_condition(source, &check.expression, expression)? {
                unmatched.remove(place);
                continue 'wanted;
            }
        }
        return Ok(false);
    }
    Ok(unmatched.is_empty())
}
