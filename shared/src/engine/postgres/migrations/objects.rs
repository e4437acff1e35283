//! On Postgres: asking `pg_catalog` for an object. The queries run under the caller's `search_path`.

use serde::Deserialize;

use super::printed::text;
use super::routine_names::routine_rows;
use crate::base::{Dialect, Result};
use crate::engine::migrations::{Condition, Lookup, ObjectClass, ObjectQueries, SchemaObject};
use crate::engine::postgres::Postgres;
use crate::engine::relations::Location;
use crate::engine::{Sandbox, SqlOrigin};
use crate::sql::Relation;
use crate::sql::ast::Signature;

/// A condition on the row `c` of `pg_class`.
const IS_INVALID_INDEX: &str =
    "EXISTS (SELECT FROM pg_catalog.pg_index WHERE indexrelid = c.oid AND NOT indisvalid)";

/// A condition on a row of `pg_attribute`. From version 18 a NOT NULL can be NOT VALID: DROP NOT NULL still
/// has it to drop, but SET NOT NULL has yet to validate it.
const IS_NEVER_NULL: &str = "attnotnull AND NOT EXISTS (SELECT FROM pg_catalog.pg_constraint \
     WHERE conrelid = attrelid AND contype = 'n' AND conkey[1] = attnum AND NOT convalidated)";

impl ObjectQueries for Postgres {
    fn holds(&self, sandbox: &Sandbox, origin: SqlOrigin, condition: &Condition) -> Result<bool> {
        sandbox.db.has_rows(origin, &condition.query(self, sandbox.location), &[])
    }

    fn object_exists(&self, _: &Location, object: &SchemaObject, lookup: Lookup) -> String {
        format!("EXISTS ({})", select_object("1", object, lookup))
    }

    fn object_is_view(&self, _: &Location, relation: &SchemaObject) -> String {
        format!("'v' IN ({})", select_object("relkind", relation, Lookup::AsUsed))
    }

    /// Tables, views, sequences and indexes share their names.
    fn other_of_that_name(&self, sandbox: &Sandbox, object: &SchemaObject) -> Result<Option<String>> {
        let is_it = match (object.class, &object.owner) {
            (ObjectClass::Table, _) => "relkind IN ('r', 'p', 'f')".into(),
            (ObjectClass::View, _) => "relkind = 'v'".into(),
            (ObjectClass::MaterializedView, _) => "relkind = 'm'".into(),
            (ObjectClass::Sequence, _) => "relkind = 'S'".into(),
            (ObjectClass::Index { .. }, Some(table)) => {
                format!("(indrelid = {}) IS TRUE", oid("to_regclass", table, Lookup::AsUsed))
            }
            _ => return Ok(None),
        };
        let class = match object.class {
            ObjectClass::Index { .. } => ObjectClass::Index { must_be_valid: false },
            other => other,
        };
        let named =
            select_object("oid, relkind", &SchemaObject { class, ..object.clone() }, Lookup::AsCreated);
        let sql = format!(
            "SELECT COALESCE('an index on the table ' || indrelid::pg_catalog.regclass::pg_catalog.text, \
                    'a ' || (pg_catalog.pg_identify_object('pg_catalog.pg_class'::pg_catalog.regclass, named.oid, 0)).type) \
             FROM ({named}) AS named LEFT JOIN pg_catalog.pg_index ON indexrelid = named.oid WHERE NOT ({is_it})"
        );
        let others: Vec<Option<String>> = sandbox.db.query_by(sandbox.origin(), &sql, &[])?;
        Ok(others.into_iter().next().flatten())
    }

    fn columns_as_used(&self, sandbox: &Sandbox, relation: &Relation) -> Result<Option<Vec<String>>> {
        let located = sandbox.locate(relation)?;
        Ok(located.map(|located| located.columns.into_iter().map(|column| column.name).collect()))
    }

    fn relations_behind(&self, sandbox: &Sandbox, relation: &Relation) -> Result<Vec<Relation>> {
        let own = oid("to_regclass", relation, Lookup::AsUsed);
        let oids = format!(
            "SELECT d.refobjid FROM pg_catalog.pg_rewrite r JOIN pg_catalog.pg_depend d ON d.objid = r.oid \
             WHERE r.ev_class = {own} AND d.refobjid <> r.ev_class AND d.classid = r.tableoid \
             AND d.refclassid = 'pg_catalog.pg_class'::pg_catalog.regclass \
             UNION SELECT inhrelid FROM pg_catalog.pg_inherits WHERE inhparent = {own} \
             UNION SELECT inhparent FROM pg_catalog.pg_inherits WHERE inhrelid = {own}"
        );
        relations_of(sandbox, &oids)
    }

    fn cascading_children(&self, sandbox: &Sandbox, table: &Relation) -> Result<Vec<Relation>> {
        let oids = format!(
            "SELECT conrelid FROM pg_catalog.pg_constraint WHERE confrelid = {} \
             AND (confdeltype NOT IN ('a', 'r') OR confupdtype NOT IN ('a', 'r'))",
            oid("to_regclass", table, Lookup::AsUsed)
        );
        relations_of(sandbox, &oids)
    }

    /// A concurrent build that fails leaves an invalid index, which would make IF NOT EXISTS skip the next.
    fn clear_failed_attempt(&self, sandbox: &Sandbox, object: &SchemaObject) -> Result<Vec<String>> {
        if !matches!(object.class, ObjectClass::Index { .. }) {
            return Ok(Vec::new());
        }
        let any_index = SchemaObject { class: ObjectClass::Index { must_be_valid: false }, ..object.clone() };
        let named = select_object("oid::pg_catalog.regclass::pg_catalog.text", &any_index, Lookup::AsCreated);
        let invalid: Vec<String> =
            sandbox.db.query_by(sandbox.origin(), &format!("{named} AND {IS_INVALID_INDEX}"), &[])?;
        Ok(invalid.iter().map(|index| format!("DROP INDEX {index}")).collect())
    }
}

/// The relations whose OIDs the query `oids` gives.
fn relations_of(sandbox: &Sandbox, oids: &str) -> Result<Vec<Relation>> {
    #[derive(Deserialize)]
    struct Named {
        schema: String,
        name: String,
    }
    let sql = format!(
        "SELECT n.nspname::pg_catalog.text AS schema, c.relname::pg_catalog.text AS name \
         FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace \
         WHERE c.oid IN ({oids})"
    );
    let found: Vec<Named> = sandbox.db.query_by(sandbox.origin(), &sql, &[])?;
    Ok(found.into_iter().map(|Named { schema, name }| Relation { schema: Some(schema), name }).collect())
}

/// The OID that `function`, such as `to_regclass`, gives for a name.
fn oid(function: &str, name: &Relation, lookup: Lookup) -> String {
    let quoted = name.sql(Dialect::Postgres);
    if name.schema.is_some() || lookup == Lookup::AsUsed {
        return format!("pg_catalog.{function}({})", text(&quoted));
    }
    // A new object goes into the first schema of the path, whatever the later ones hold.
    let suffix = text(&format!(".{quoted}"));
    format!("pg_catalog.{function}(pg_catalog.quote_ident(pg_catalog.current_schema()) || {suffix})")
}

/// A query for these `columns` of the object's row in its catalog.
pub fn select_object(columns: &str, object: &SchemaObject, lookup: Lookup) -> String {
    let name = text(&object.name.name);
    let owner_function = if object.class == ObjectClass::Label { "to_regtype" } else { "to_regclass" };
    let owner = match &object.owner {
        Some(owner) => oid(owner_function, owner, Lookup::AsUsed),
        None => "NULL".into(),
    };
    let constraint = || format!("pg_constraint WHERE conrelid = {owner} AND conname = {name}");
    let rows = match object.class {
        ObjectClass::Index { must_be_valid } if object.owner.is_some() => {
            index_beside(&owner, &name, must_be_valid)
        }
        ObjectClass::Table
        | ObjectClass::View
        | ObjectClass::MaterializedView
        | ObjectClass::Sequence
        | ObjectClass::Index { .. } => {
            format!("pg_class WHERE oid = {}", oid("to_regclass", &object.name, lookup))
        }
        ObjectClass::Type | ObjectClass::Domain => {
            format!("pg_type WHERE oid = {}", oid("to_regtype", &object.name, lookup))
        }
        ObjectClass::Trigger => format!("pg_trigger WHERE tgrelid = {owner} AND tgname = {name}"),
        ObjectClass::Policy => format!("pg_policy WHERE polrelid = {owner} AND polname = {name}"),
        ObjectClass::Routine | ObjectClass::RoutineAttributes => match &object.signature {
            Some(signature) => routine_rows(signature, lookup),
            None => routine_rows(
                &Signature { name: object.name.clone(), inputs: None, may_list_outputs: false },
                lookup,
            ),
        },
        ObjectClass::Schema => format!("pg_namespace WHERE nspname = {name}"),
        ObjectClass::Extension => format!("pg_extension WHERE extname = {name}"),
        ObjectClass::Column => column(&owner, &name),
        ObjectClass::NotNull { only: true } => match lookup {
            Lookup::AsCreated => format!("{} AND {IS_NEVER_NULL}", column(&owner, &name)),
            Lookup::AsUsed => column(&owner, &name) + " AND attnotnull",
        },
        ObjectClass::NotNull { only: false } => inherited_not_null(&owner, &name, lookup),
        ObjectClass::Constraint { .. } if object.name.name.is_empty() => {
            format!("pg_constraint WHERE conrelid = {owner}")
        }
        ObjectClass::Constraint { .. } => constraint(),
        ObjectClass::Validation => constraint() + " AND convalidated",
        ObjectClass::PrimaryKey => format!("pg_constraint WHERE conrelid = {owner} AND contype = 'p'"),
        ObjectClass::Label => format!("pg_enum WHERE enumtypid = {owner} AND enumlabel = {name}"),
    };
    format!("SELECT {columns} FROM pg_catalog.{rows}")
}

/// An index is made in the schema of its table.
fn index_beside(table: &str, name: &str, must_be_valid: bool) -> String {
    let schema = format!("(SELECT relnamespace FROM pg_catalog.pg_class WHERE oid = {table})");
    let rows = format!("pg_class c WHERE relname = {name} AND relnamespace = {schema}");
    if must_be_valid { format!("{rows} AND NOT {IS_INVALID_INDEX}") } else { rows }
}

fn column(table: &str, name: &str) -> String {
    format!("pg_attribute WHERE attrelid = {table} AND attname = {name} AND NOT attisdropped")
}

/// It has been set once the table and all its descendants have it, and dropped once none has.
fn inherited_not_null(table: &str, name: &str, lookup: Lookup) -> String {
    let family = format!(
        "pg_attribute WHERE attname = {name} AND attrelid = ANY (ARRAY(\
         WITH RECURSIVE f(oid) AS (SELECT {table}::pg_catalog.oid \
         UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN f ON inhparent = f.oid) SELECT oid FROM f))"
    );
    match lookup {
        Lookup::AsCreated => format!(
            "{} AND NOT EXISTS (SELECT FROM pg_catalog.{family} AND NOT ({IS_NEVER_NULL}))",
            column(table, name)
        ),
        // From version 18, a child keeps a NOT NULL of its own when its parent's is dropped.
        Lookup::AsUsed => format!(
            "{family} AND attnotnull \
             AND (attrelid = {table} OR pg_catalog.current_setting('server_version_num') < '18')"
        ),
    }
}
