//! On Postgres: whether a table's constraint is stored as an ADD would make it.

use super::objects::select_object;
use super::printed::{Server, is_kept_as, text, text_array};
use crate::base::{Dialect, Error, Result};
use crate::engine::migrations::{Definition, Lookup, SchemaObject};
use crate::engine::{Sandbox, SqlOrigin};
use crate::sql::ast::{Constraint, ConstraintRule};
use crate::sql::{grammar, words};

pub struct WantedConstraint {
    pub constraint: Constraint,
    /// A later statement validates it, so it may be stored either way.
    pub is_validated_later: bool,
}

impl Definition for WantedConstraint {
    /// If the object has no name, any of its table's constraints may be the one.
    fn is_stored(&self, sandbox: &Sandbox, origin: SqlOrigin, object: &SchemaObject) -> Result<bool> {
        let server = Server { sandbox, origin };
        let table = object.owner.as_ref().ok_or_else(|| Error::internal("a constraint has no table"))?;
        let table = format!("ONLY {}", table.sql(Dialect::Postgres));
        let sql = format!(
            "SELECT conname::pg_catalog.text AS about, pg_catalog.pg_get_constraintdef(own.oid) AS text \
             FROM ({}) own WHERE {}",
            select_object("*", object, Lookup::AsCreated),
            self.condition()
        );
        for printed in server.printed(&sql)? {
            if let Ok(stored) = grammar::constraint(Dialect::Postgres, &printed.text.unwrap_or_default())
                && self.has_same_flags(&stored, object)
                && has_same_rule(server, &table, &self.constraint.rule, &stored.rule)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn leave_to(&mut self, _: &str) {
        self.is_validated_later = true;
    }

    fn would_be_named(&self, object: &SchemaObject) -> bool {
        let table = object.owner.as_ref().map_or("", |table| &table.name);
        let is_named = |middle: &[String], end: &str| {
            let middle: String = middle.iter().map(|column| format!("_{column}")).collect();
            object.name.name == format!("{table}{middle}_{end}")
        };
        match &self.constraint.rule {
            ConstraintRule::Key(key) if key.is_primary => is_named(&[], "pkey"),
            ConstraintRule::Key(key) => is_named(&[&key.columns[..], &key.include].concat(), "key"),
            ConstraintRule::Reference { rule, .. } => is_named(&rule.columns, "fkey"),
            // It has the name of its column, if it reads just one.
            ConstraintRule::Check(expression) => {
                let names = words::names(Dialect::Postgres, expression).unwrap_or_default();
                is_named(&[], "check") || names.chunks(1).any(|column| is_named(column, "check"))
            }
        }
    }
}

impl WantedConstraint {
    /// On the row `own` of `pg_constraint`, for what its printed form doesn't settle.
    fn condition(&self) -> String {
        match &self.constraint.rule {
            ConstraintRule::Check(_) => "contype = 'c'".into(),
            ConstraintRule::Key(_) => format!(
                "contype IN ('p', 'u') AND EXISTS (SELECT FROM pg_catalog.pg_class c WHERE c.oid = conindid AND {})",
                is_kept_as(&self.constraint.index)
            ),
            ConstraintRule::Reference { parent, parent_columns, .. } => {
                let keys = if parent_columns.is_empty() {
                    "(SELECT conkey FROM pg_catalog.pg_constraint WHERE conrelid = own.confrelid AND contype = 'p')"
                        .into()
                } else {
                    format!(
                        "ARRAY(SELECT attnum FROM pg_catalog.unnest({}) WITH ORDINALITY listed(name, place) \
                         LEFT JOIN pg_catalog.pg_attribute ON attrelid = own.confrelid AND attname = name \
                         ORDER BY place)",
                        text_array(parent_columns)
                    )
                };
                let parent = text(&parent.sql(Dialect::Postgres));
                format!("confrelid = pg_catalog.to_regclass({parent}) AND confkey = {keys}")
            }
        }
    }

    fn has_same_flags(&self, stored: &Constraint, object: &SchemaObject) -> bool {
        let wanted = &self.constraint;
        // Whoever validates one that has no name must look its name up, so the script can't show that.
        let is_unnamed = object.name.name.is_empty();
        let may_be_validated = self.is_validated_later || is_unnamed;
        (wanted.is_valid == stored.is_valid || (stored.is_valid && may_be_validated))
            && wanted.is_deferrable == stored.is_deferrable
            && wanted.is_deferred == stored.is_deferred
            && wanted.is_enforced == stored.is_enforced
            && wanted.is_inherited == stored.is_inherited
    }
}

fn has_same_rule(
    server: Server,
    table: &str,
    wanted: &ConstraintRule,
    stored: &ConstraintRule,
) -> Result<bool> {
    use ConstraintRule::{Check, Key, Reference};
    match (wanted, stored) {
        (Check(wanted), Check(stored)) => server.is_same_condition(table, wanted, stored),
        (Key(wanted), Key(stored)) => Ok(wanted == stored),
        (Reference { rule: wanted, .. }, Reference { rule: stored, .. }) => Ok(wanted == stored),
        _ => Ok(false),
    }
}
