//! The cells of a GRANT or a REVOKE: for each object, role and privilege, whether the ACL has it, and
//! whether it has its grant option. What a role gets through another, or from another grantor, is no part of it.

use super::targets::{Rows, role_oid};
use crate::base::{Error, Result};
use crate::sql::ast::{Grantee, Plural, PrivilegeVerb, Privileges, Target};

const OF_COLUMNS: &str = "ARRAY['SELECT', 'INSERT', 'UPDATE', 'REFERENCES']";

pub fn cells(target: &Target, privileges: &Privileges) -> Result<String> {
    let mut objects = acls(&Rows::of(target))?;
    let has_columns = matches!(target, Target::Relation(_) | Target::All { kind: Plural::Tables, .. });
    // What is revoked on a table is revoked on each of its columns too.
    if has_columns && !privileges.verb.grants() {
        objects += &format!(" UNION ALL {}", acls(&Rows::columns_of(target))?);
    }
    let possible = format!(
        "CASE x.kind WHEN 'c' THEN {OF_COLUMNS} ELSE \
         ARRAY(SELECT DISTINCT privilege_type FROM pg_catalog.aclexplode(pg_catalog.acldefault(x.kind, x.owner))) END"
    );
    let (names, filter) = match &privileges.names {
        None => (possible, String::new()),
        // A statement about a table passes over what doesn't apply to its columns, or to a sequence.
        Some(names) if has_columns => (
            format!("ARRAY['{}']", names.join("', '")),
            format!(" WHERE x.kind = 'r' OR p.name = ANY ({possible})"),
        ),
        Some(names) => (format!("ARRAY['{}']", names.join("', '")), String::new()),
    };
    let options = match privileges.verb {
        PrivilegeVerb::Grant => "(false)",
        PrivilegeVerb::RevokeOption => "(true)",
        PrivilegeVerb::GrantWithOption | PrivilegeVerb::Revoke => "(false), (true)",
    };
    // A statement about all objects passes over, with a warning, those that it has no say in.
    let is_passed_over = match target {
        Target::All { .. } => {
            format!("NOT pg_catalog.pg_has_role(x.owner, 'USAGE') AND NOT {}", has_option())
        }
        _ => "false".into(),
    };
    let roles: Vec<_> = privileges.grantees.iter().map(role_oid).collect();
    Ok(format!(
        "SELECT pg_catalog.concat_ws(' ', x.object, r.oid, p.name, g.is_option) AS cell, \
         r.oid IS NOT NULL AND ({is_passed_over} OR {wanted} = EXISTS (SELECT FROM pg_catalog.aclexplode(x.acl) e \
         WHERE e.grantee = r.oid AND e.privilege_type = p.name AND (e.is_grantable OR NOT g.is_option) \
         AND {is_ours})) AS holds \
         FROM ({objects}) x, pg_catalog.unnest({names}) p(name), (VALUES ({roles})) r(oid), \
         (VALUES {options}) g(is_option){filter}",
        wanted = privileges.verb.grants(),
        is_ours = is_by_our_grantor(),
        roles = roles.join("), ("),
    ))
}

/// An ACL that is NULL is the default one. `whole_acl` is that of a column's table.
fn acls(rows: &Rows) -> Result<String> {
    let Rows { from, column, owner: Some(owner), acl: Some(acl) } = rows else {
        return Err(Error::internal("this kind of object has no privileges"));
    };
    let kind = format!("({})::pg_catalog.\"char\"", acl.kind);
    let (own, whole) = match *column {
        "0" => (format!("COALESCE({}, pg_catalog.acldefault({kind}, {owner}))", acl.stored), acl.stored),
        _ => (acl.stored.into(), "o.relacl"),
    };
    Ok(format!(
        "SELECT pg_catalog.concat_ws(' ', o.tableoid, o.oid, {column}) AS object, {kind} AS kind, \
         {owner} AS owner, {own} AS acl, {whole} AS whole_acl FROM {from}"
    ))
}

/// A condition on the entry `e`. A statement acts in the owner's name, unless its role is another, is
/// no superuser, and has the grant option itself or through a role that it belongs to.
fn is_by_our_grantor() -> String {
    let user = role_oid(&Grantee::CurrentUser);
    format!(
        "CASE WHEN x.owner <> {user} AND NOT (SELECT rolsuper FROM pg_catalog.pg_roles WHERE oid = {user}) \
         AND {} THEN pg_catalog.pg_has_role(e.grantor, 'USAGE') ELSE e.grantor = x.owner END",
        has_option()
    )
}

/// That the role may pass on the privilege `p` on the object `x`, by a grant option.
fn has_option() -> String {
    let is_in = |acl: &str| {
        format!(
            "EXISTS (SELECT FROM pg_catalog.aclexplode({acl}) h \
             WHERE h.is_grantable AND h.privilege_type = p.name AND pg_catalog.pg_has_role(h.grantee, 'USAGE'))"
        )
    };
    format!("({} OR {})", is_in("x.acl"), is_in("x.whole_acl"))
}
