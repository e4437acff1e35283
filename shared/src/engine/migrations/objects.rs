//! Things in a schema that a statement can make or remove, and how to ask the catalog for them.

use std::mem::discriminant;
use std::rc::Rc;

use super::Condition;
use super::routine_types::may_have_same_inputs;
use crate::base::Result;
use crate::engine::relations::Location;
use crate::engine::{Sandbox, SqlOrigin};
use crate::sql::Relation;
use crate::sql::ast::Signature;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ObjectClass {
    Table,
    View,
    MaterializedView,
    Sequence,
    /// With `must_be_valid`, an index that a failed build left behind doesn't count.
    Index {
        must_be_valid: bool,
    },
    Trigger,
    Schema,
    Type,
    Extension,
    Domain,
    Policy,
    /// A function or a procedure.
    Routine,
    /// Those of a routine that an ALTER sets.
    RoutineAttributes,
    Column,
    /// Unless `only`, of the table's descendants too.
    NotNull {
        only: bool,
    },
    Constraint {
        is_foreign_key: bool,
    },
    PrimaryKey,
    /// That a constraint has been validated.
    Validation,
    /// A value of an enum.
    Label,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SchemaObject {
    pub class: ObjectClass,
    pub name: Relation,
    /// The table that it belongs to, if the statement says. For a label, its enum.
    pub owner: Option<Relation>,
    /// It is named by `ALTER TABLE IF EXISTS`.
    pub is_optional: bool,
    /// That of a routine, if the statement says.
    pub signature: Option<Rc<Signature>>,
}

/// Where an unqualified name is looked for.
#[derive(Clone, Copy, PartialEq)]
pub enum Lookup {
    /// Where a CREATE would put it.
    AsCreated,
    /// Wherever any other statement would find it.
    AsUsed,
}

/// The SQL reads only raw catalogs, and so waits for no table's lock.
pub trait ObjectQueries {
    /// Call it inside the sandbox.
    fn holds(&self, sandbox: &Sandbox, origin: SqlOrigin, condition: &Condition) -> Result<bool>;

    /// A condition that holds if the object exists.
    fn object_exists(&self, location: &Location, object: &SchemaObject, lookup: Lookup) -> String;

    /// A condition that holds if the relation is a view.
    fn object_is_view(&self, location: &Location, relation: &SchemaObject) -> String;

    /// What has the name that a CREATE of this object wants, if that is of another kind or on another
    /// table: "an index on the table old". Call it inside the sandbox.
    fn other_of_that_name(&self, sandbox: &Sandbox, object: &SchemaObject) -> Result<Option<String>>;

    /// The columns of the relation that a statement means by this name; `None` if there is none.
    /// Call it inside the sandbox.
    fn columns_as_used(&self, sandbox: &Sandbox, relation: &Relation) -> Result<Option<Vec<String>>>;

    /// The relations that this one may show or share rows of, one level deep: those that a view reads,
    /// and a table's parents and children. Call it inside the sandbox.
    fn relations_behind(&self, sandbox: &Sandbox, relation: &Relation) -> Result<Vec<Relation>>;

    /// The tables whose foreign keys change their rows when a key of this one is updated or deleted.
    /// Call it inside the sandbox.
    fn cascading_children(&self, sandbox: &Sandbox, table: &Relation) -> Result<Vec<Relation>>;

    /// Statements that remove what a failed attempt to make the object has left under its name.
    fn clear_failed_attempt(&self, sandbox: &Sandbox, object: &SchemaObject) -> Result<Vec<String>>;
}

/// Whether the names can stand for one thing. An unqualified name can be in any schema.
pub fn may_be_same(a: &Relation, b: &Relation) -> bool {
    let schemas_differ = matches!((&a.schema, &b.schema), (Some(a), Some(b)) if a != b);
    a.name == b.name && !schemas_differ
}

impl SchemaObject {
    /// The relation that it is, or that it belongs to.
    pub fn relation(&self) -> &Relation {
        self.owner.as_ref().unwrap_or(&self.name)
    }

    pub fn named(class: ObjectClass, name: Relation) -> Self {
        Self { class, name, owner: None, is_optional: false, signature: None }
    }

    pub fn routine(class: ObjectClass, signature: Signature) -> Self {
        let named = Self::named(class, signature.name.clone());
        Self { signature: Some(Rc::new(signature)), ..named }
    }

    pub fn owned(class: ObjectClass, name: Relation, owner: Relation) -> Self {
        Self { owner: Some(owner), ..Self::named(class, name) }
    }

    /// A column, a constraint or a label, whose name has no schema.
    pub fn part(class: ObjectClass, name: &str, owner: &Relation) -> Self {
        Self::owned(class, Relation { schema: None, name: name.into() }, owner.clone())
    }

    pub fn may_be(&self, other: &Self) -> bool {
        if discriminant(&self.class) != discriminant(&other.class) || !may_be_same(&self.name, &other.name) {
            return false;
        }
        if let (Some(own), Some(others)) = (&self.signature, &other.signature) {
            return may_have_same_inputs(own, others);
        }
        match (&self.owner, &other.owner) {
            // An index's name is unique in its schema, whatever its table.
            _ if matches!(self.class, ObjectClass::Index { .. }) => true,
            (Some(own), Some(others)) => may_be_same(own, others),
            _ => true,
        }
    }

    /// Whether both are written with the very same names.
    pub fn is_named_like(&self, other: &Self) -> bool {
        let has_same_owner = other.owner.is_none() || self.owner.is_none() || self.owner == other.owner;
        let [own_inputs, other_inputs] =
            [self, other].map(|own| own.signature.as_ref().map(|own| &own.inputs));
        self.name == other.name && has_same_owner && own_inputs == other_inputs
    }

    /// The table that it belongs to, if the statement says.
    pub fn table(&self) -> Option<Self> {
        let table = self.owner.as_ref().filter(|_| self.class != ObjectClass::Label)?;
        Some(Self::named(ObjectClass::Table, table.clone()))
    }

    /// Whether a statement can read rows from it.
    pub fn has_rows(&self) -> bool {
        matches!(self.class, ObjectClass::Table | ObjectClass::View | ObjectClass::MaterializedView)
    }

    /// Whether ALTER TABLE makes and removes it. Its table must then exist for the statement to run.
    pub fn is_part_of_table(&self) -> bool {
        use ObjectClass::{Column, Constraint, NotNull, PrimaryKey, Validation};
        matches!(self.class, Column | NotNull { .. } | Constraint { .. } | PrimaryKey | Validation)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn relation(schema: Option<&str>, name: &str) -> Relation {
        Relation { schema: schema.map(String::from), name: name.into() }
    }

    #[test]
    fn an_unqualified_name_may_be_in_any_schema() {
        assert!(may_be_same(&relation(None, "t"), &relation(Some("a"), "t")));
        assert!(!may_be_same(&relation(Some("b"), "t"), &relation(Some("a"), "t")));
        assert!(!may_be_same(&relation(None, "t"), &relation(None, "u")));
    }

    #[test]
    fn its_table_tells_a_column_from_another_but_not_an_index() {
        let on = |class, table| SchemaObject::part(class, "x", &relation(None, table));
        let index = |must_be_valid| ObjectClass::Index { must_be_valid };
        assert!(!on(ObjectClass::Column, "t").may_be(&on(ObjectClass::Column, "u")));
        assert!(on(index(true), "t").may_be(&on(index(false), "u")));
        assert!(!on(index(true), "t").may_be(&on(ObjectClass::Column, "t")));
    }
}
