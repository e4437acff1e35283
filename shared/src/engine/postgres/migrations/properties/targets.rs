//! Finding a setting's objects and roles in the catalog.

use super::text;
use crate::base::Dialect;
use crate::engine::migrations::Lookup;
use crate::engine::postgres::migrations::routine_names::routine_oid;
use crate::sql::Relation;
use crate::sql::ast::{Firing, Grantee, PartKind, Plural, Target, Triggers};

/// The catalog's rows for a target. Each is `o`; for a column, `o` is its table's and `a` its own.
pub struct Rows {
    /// What follows FROM, with a WHERE.
    pub from: String,
    /// The column's number, or 0 for anything else.
    pub column: &'static str,
    pub owner: Option<&'static str>,
    pub acl: Option<Acl>,
}

#[derive(Clone, Copy)]
pub struct Acl {
    pub stored: &'static str,
    /// The letter by which `acldefault` knows the kind of object.
    pub kind: &'static str,
}

impl Rows {
    pub fn of(target: &Target) -> Self {
        match target {
            Target::Relation(name) => Self::relations(&format!("o.oid = {}", oid_of("to_regclass", name))),
            Target::Part { kind, name, owner } => Self::part(*kind, &text(name), owner),
            Target::Type(name) => {
                let from = format!("pg_type o WHERE o.oid = {}", oid_of("to_regtype", name));
                Self::owned(&from, "o.typowner", Acl { stored: "o.typacl", kind: "'T'" })
            }
            Target::Routine(signature) => {
                Self::routines(&format!("o.oid = {}", routine_oid(signature, Lookup::AsUsed)))
            }
            Target::Schema(name) => {
                let from = format!("pg_namespace o WHERE o.nspname = {}", text(name));
                Self::owned(&from, "o.nspowner", Acl { stored: "o.nspacl", kind: "'n'" })
            }
            Target::Database(name) => {
                let from = format!("pg_database o WHERE o.datname = {}", text(name));
                Self::owned(&from, "o.datdba", Acl { stored: "o.datacl", kind: "'d'" })
            }
            Target::Extension(name) => {
                Self::plain(&format!("pg_extension o WHERE o.extname = {}", text(name)))
            }
            Target::All { kind, schema } => Self::all(*kind, schema),
        }
    }

    /// A column, and those of its name in the descendants of its table.
    pub fn with_descendants(target: &Target) -> Self {
        let Target::Part { name, owner, .. } = target else { return Self::of(target) };
        let family = format!(
            "WITH RECURSIVE f(oid) AS (SELECT {} UNION SELECT inhrelid FROM pg_catalog.pg_inherits \
             JOIN f ON inhparent = f.oid) SELECT oid FROM f",
            oid_of("to_regclass", owner)
        );
        Self::columns(&format!("o.oid = ANY (ARRAY({family})) AND a.attname = {}", text(name)))
    }

    /// The triggers that a statement switches on the target's table, with their copies on its partitions.
    pub fn triggers(target: &Target, firing: &Firing) -> Self {
        let Some(table) = target.relation() else { return Self::of(target) };
        let is_chosen = match &firing.triggers {
            Triggers::Named(name) => format!("tgname = {}", text(name)),
            Triggers::User => "NOT tgisinternal".into(),
            Triggers::All => "true".into(),
        };
        let family = format!(
            "WITH RECURSIVE f(oid) AS (SELECT oid FROM pg_catalog.pg_trigger WHERE tgrelid = {} AND {is_chosen} \
             UNION SELECT t.oid FROM pg_catalog.pg_trigger t JOIN f ON t.tgparentid = f.oid WHERE {}) \
             SELECT oid FROM f",
            oid_of("to_regclass", table),
            !firing.only
        );
        Self::plain(&format!("pg_trigger o WHERE o.oid = ANY (ARRAY({family}))"))
    }

    /// Every column of a target that is one relation or more.
    pub fn columns_of(target: &Target) -> Self {
        Self::columns(&format!("o.oid = ANY (ARRAY(SELECT o.oid FROM {}))", Self::of(target).from))
    }

    fn plain(from: &str) -> Self {
        Self { from: format!("pg_catalog.{from}"), column: "0", owner: None, acl: None }
    }

    fn owned(from: &str, owner: &'static str, acl: Acl) -> Self {
        Self { owner: Some(owner), acl: Some(acl), ..Self::plain(from) }
    }

    fn relations(filter: &str) -> Self {
        let acl = Acl { stored: "o.relacl", kind: "CASE o.relkind WHEN 'S' THEN 's' ELSE 'r' END" };
        Self::owned(&format!("pg_class o WHERE {filter}"), "o.relowner", acl)
    }

    fn columns(filter: &str) -> Self {
        let from = format!(
            "pg_class o JOIN pg_catalog.pg_attribute a ON a.attrelid = o.oid WHERE {filter} AND NOT a.attisdropped"
        );
        Self {
            column: "a.attnum",
            ..Self::owned(&from, "o.relowner", Acl { stored: "a.attacl", kind: "'c'" })
        }
    }

    fn routines(filter: &str) -> Self {
        Self::owned(
            &format!("pg_proc o WHERE {filter}"),
            "o.proowner",
            Acl { stored: "o.proacl", kind: "'f'" },
        )
    }

    fn part(kind: PartKind, name: &str, owner: &Relation) -> Self {
        let owner =
            oid_of(if kind == PartKind::DomainConstraint { "to_regtype" } else { "to_regclass" }, owner);
        Self::plain(&match kind {
            PartKind::Column => return Self::columns(&format!("o.oid = {owner} AND a.attname = {name}")),
            PartKind::Constraint => {
                format!("pg_constraint o WHERE o.conrelid = {owner} AND o.conname = {name}")
            }
            PartKind::DomainConstraint => {
                format!("pg_constraint o WHERE o.contypid = {owner} AND o.conname = {name}")
            }
            PartKind::Trigger => format!("pg_trigger o WHERE o.tgrelid = {owner} AND o.tgname = {name}"),
            PartKind::Policy => format!("pg_policy o WHERE o.polrelid = {owner} AND o.polname = {name}"),
        })
    }

    fn all(kind: Plural, schema: &str) -> Self {
        let schema = format!("(SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = {})", text(schema));
        let relations =
            |kinds| Self::relations(&format!("o.relnamespace = {schema} AND o.relkind IN ({kinds})"));
        let routines =
            |kinds| Self::routines(&format!("o.pronamespace = {schema} AND o.prokind IN ({kinds})"));
        match kind {
            Plural::Tables => relations("'r', 'p', 'v', 'm', 'f'"),
            Plural::Sequences => relations("'S'"),
            Plural::Functions => routines("'f', 'a', 'w'"),
            Plural::Procedures => routines("'p'"),
            Plural::Routines => routines("'f', 'a', 'w', 'p'"),
        }
    }
}

/// A condition that holds if a statement would find the target.
pub fn exists(target: &Target) -> String {
    match target {
        Target::All { schema, .. } => exists(&Target::Schema(schema.clone())),
        _ => format!("EXISTS (SELECT FROM {})", Rows::of(target).from),
    }
}

/// The OID that `function`, such as `to_regclass`, gives for a name.
pub fn oid_of(function: &str, name: &Relation) -> String {
    format!("pg_catalog.{function}({})::pg_catalog.oid", text(&name.sql(Dialect::Postgres)))
}

/// It is NULL if there is no such role.
pub fn role_oid(role: &Grantee) -> String {
    let name = match role {
        Grantee::Public => return "0::pg_catalog.oid".into(),
        Grantee::Named(name) => text(name),
        Grantee::CurrentUser => "CURRENT_USER".into(),
        Grantee::SessionUser => "SESSION_USER".into(),
    };
    format!("pg_catalog.to_regrole(pg_catalog.quote_ident({name}))::pg_catalog.oid")
}
