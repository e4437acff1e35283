//! Postgres's statements that set a property of an object. These hold their own text, since a script
//! keeps them without the tree.

use super::Signature;
use crate::sql::Relation;

/// That this property of this object has this value.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub target: Target,
    pub property: Property,
    /// The statement says IF EXISTS of its relation.
    pub if_exists: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// A table, an index, a sequence or a view of either kind. ALTER TABLE and GRANT take one for another.
    Relation(Relation),
    Part {
        kind: PartKind,
        name: String,
        /// Its table or its domain.
        owner: Relation,
    },
    /// A type or a domain.
    Type(Relation),
    Routine(Signature),
    Schema(String),
    Extension(String),
    Database(String),
    /// `ALL … IN SCHEMA`.
    All {
        kind: Plural,
        schema: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PartKind {
    Column,
    Constraint,
    DomainConstraint,
    Trigger,
    Policy,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Plural {
    Tables,
    Sequences,
    Functions,
    Procedures,
    Routines,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Property {
    /// A string constant as it is written, or NULL.
    Comment(String),
    Owner(Grantee),
    Privileges(Privileges),
    RowSecurity(bool),
    ForcedRowSecurity(bool),
    ReplicaIdentity(ReplicaIdentity),
    Type(ColumnType),
    Default {
        /// `None` for DROP DEFAULT.
        expression: Option<String>,
        /// It leaves the table's descendants as they are.
        only: bool,
    },
    /// `ADD GENERATED … AS IDENTITY`.
    Identity {
        always: bool,
    },
    /// The column that a sequence belongs to.
    OwnedBy(Option<Target>),
    /// That this table or index is attached to the target.
    Partition(Relation),
    Firing(Firing),
}

/// `ENABLE TRIGGER` or `DISABLE TRIGGER`.
#[derive(Clone, Debug, PartialEq)]
pub struct Firing {
    pub triggers: Triggers,
    pub mode: FiringMode,
    /// It leaves the table's partitions as they are.
    pub only: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Triggers {
    Named(String),
    User,
    /// Those of foreign keys too.
    All,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FiringMode {
    Disabled,
    Enabled,
    Replica,
    Always,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Grantee {
    Named(String),
    Public,
    CurrentUser,
    SessionUser,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Privileges {
    pub verb: PrivilegeVerb,
    /// In capitals, as `aclexplode` gives them. `None` for ALL.
    pub names: Option<Vec<&'static str>>,
    pub grantees: Vec<Grantee>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PrivilegeVerb {
    Grant,
    GrantWithOption,
    Revoke,
    RevokeOption,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ReplicaIdentity {
    Default,
    Full,
    Nothing,
    Index(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ColumnType {
    /// As it is written.
    pub name: String,
    pub collation: Option<Relation>,
    /// The types that its USING casts the column to. `None` if the USING does anything else.
    pub casts: Option<Vec<String>>,
}

impl Setting {
    pub fn new(target: Target, property: Property) -> Self {
        Self { target, property, if_exists: false }
    }

    /// The other object that the value names.
    pub fn referent(&self) -> Option<Target> {
        match &self.property {
            Property::OwnedBy(column) => column.clone(),
            Property::Partition(partition) => Some(Target::Relation(partition.clone())),
            Property::ReplicaIdentity(ReplicaIdentity::Index(name)) => {
                let schema = self.target.relation()?.schema.clone();
                Some(Target::Relation(Relation { schema, name: name.clone() }))
            }
            _ => None,
        }
    }
}

impl Target {
    pub fn column(table: &Relation, name: &str) -> Self {
        Self::Part { kind: PartKind::Column, name: name.into(), owner: table.clone() }
    }

    /// The name of the object in a schema that it is, or is a part of.
    pub fn relation(&self) -> Option<&Relation> {
        match self {
            Self::Relation(name) | Self::Type(name) | Self::Part { owner: name, .. } => Some(name),
            Self::Routine(signature) => Some(&signature.name),
            Self::Schema(_) | Self::Extension(_) | Self::Database(_) | Self::All { .. } => None,
        }
    }
}

impl PrivilegeVerb {
    pub fn grants(self) -> bool {
        matches!(self, Self::Grant | Self::GrantWithOption)
    }
}
