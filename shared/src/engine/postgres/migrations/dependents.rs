//! On Postgres: the objects that a DROP would take along.

use serde::Deserialize;

use super::objects::select_object;
use crate::base::Result;
use crate::engine::Sandbox;
use crate::engine::migrations::{Lookup, ObjectClass, SchemaObject};
use crate::sql::Relation;

const DEPENDENTS: &str = include_str!("../../../../../sql/postgres/dependents.sql");

#[derive(Deserialize)]
struct Dependent {
    kind: String,
    schema: String,
    name: String,
    /// That of an index, a trigger, a policy or a constraint.
    of_table: Option<String>,
}

pub fn taken_along(sandbox: &Sandbox, dropped: &SchemaObject, cascade: bool) -> Result<Vec<SchemaObject>> {
    let dropped = select_object("tableoid, oid", dropped, Lookup::AsUsed);
    let sql = format!("WITH RECURSIVE dropped(classid, objid) AS ({dropped}),\n{DEPENDENTS}");
    let mut objects = Vec::new();
    for dependent in sandbox.db.query_by::<Dependent>(sandbox.origin(), &sql, &[cascade.into()])? {
        let class = match &*dependent.kind {
            "v" => ObjectClass::View,
            "m" => ObjectClass::MaterializedView,
            "i" | "I" => ObjectClass::Index { must_be_valid: false },
            "trigger" => ObjectClass::Trigger,
            "policy" => ObjectClass::Policy,
            "constraint" => ObjectClass::Constraint { is_foreign_key: false },
            "routine" => ObjectClass::Routine,
            _ => ObjectClass::Domain,
        };
        let in_schema = |name| Relation { schema: Some(dependent.schema.clone()), name };
        let owner = dependent.of_table.map(in_schema);
        objects.push(SchemaObject { owner, ..SchemaObject::named(class, in_schema(dependent.name)) });
    }
    Ok(objects)
}
