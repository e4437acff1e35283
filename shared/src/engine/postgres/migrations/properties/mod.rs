//! On Postgres: a setting writes cells of the catalog, such as one column's default or one role's one
//! privilege. Its query gives a row for each: the `cell`, named by OIDs, and whether it `holds` the value.
//! So the server tells when two statements write the same cell, however they spell the names.

mod columns;
mod privileges;
mod targets;

pub(super) use targets::role_oid;
use targets::{Rows, exists, oid_of};

use super::printed::text;
use crate::base::{Error, Result};
use crate::engine::Sandbox;
use crate::engine::migrations::{Properties, ScriptedSetting};
use crate::engine::postgres::Postgres;
use crate::sql::ast::{FiringMode, Property, ReplicaIdentity, Setting, Target};
use crate::sql::write::join_conditions;

impl Properties for Postgres {
    fn unsettled(&self, sandbox: &Sandbox, settings: &[ScriptedSetting]) -> Result<String> {
        let mut conditions = Vec::new();
        for scripted in settings {
            let is_missing = format!("NOT {}", exists(&scripted.setting.target));
            let mut all = vec![format!("({is_missing} OR EXISTS ({}))", wrong_cells(sandbox, scripted)?)];
            all.extend(scripted.done_without.iter().map(exists));
            conditions.push(join_conditions(&all, "AND"));
        }
        Ok(format!("SELECT 1 WHERE {}", join_conditions(&conditions, "OR")))
    }
}

/// A query for those of the setting's cells that aren't as the script leaves them.
fn wrong_cells(sandbox: &Sandbox, scripted: &ScriptedSetting) -> Result<String> {
    let own = cells(sandbox, scripted.setting)?;
    let mut is_right = "(pg_catalog.array_agg(holds ORDER BY place DESC))[1]";
    if let Property::Type(wanted) = &scripted.setting.property {
        columns::refuse_lossy_casts(sandbox, wanted)?;
        // Going back to a type that the column has left behind could round or cut its values.
        is_right = "pg_catalog.bool_or(holds)";
    }
    if scripted.later.is_empty() {
        return Ok(format!("SELECT FROM ({own}) cells WHERE holds IS NOT TRUE"));
    }
    let mut all = format!("SELECT 0 AS place, * FROM ({own}) cells");
    for (index, later) in scripted.later.iter().enumerate() {
        all += &format!(" UNION ALL SELECT {}, * FROM ({}) cells", index + 1, cells(sandbox, later)?);
    }
    Ok(format!(
        "SELECT FROM ({all}) cells GROUP BY cell HAVING pg_catalog.min(place) = 0 AND {is_right} IS NOT TRUE"
    ))
}

fn cells(sandbox: &Sandbox, Setting { target, property, .. }: &Setting) -> Result<String> {
    let mut rows = Rows::of(target);
    let holds = match property {
        Property::Privileges(privileges) => return privileges::cells(target, privileges),
        Property::Comment(comment) => {
            format!("COALESCE({}, '') = COALESCE({comment}, '')", stored_comment(target, &rows))
        }
        Property::Owner(role) => {
            let owner = rows.owner.ok_or_else(|| Error::input("this kind of object has no owner to set"))?;
            format!("{owner} = {}", role_oid(role))
        }
        Property::RowSecurity(is_on) => format!("o.relrowsecurity = {is_on}"),
        Property::ForcedRowSecurity(is_on) => format!("o.relforcerowsecurity = {is_on}"),
        Property::ReplicaIdentity(identity) => has_replica_identity(identity),
        Property::Type(wanted) => columns::has_type(sandbox, &rows, wanted)?,
        Property::Default { expression, only } => {
            if !only {
                rows = Rows::with_descendants(target);
            }
            columns::has_default(sandbox, &rows, expression.as_deref())?
        }
        Property::Firing(firing) => {
            rows = Rows::triggers(target, firing);
            format!("o.tgenabled = '{}'", firing_letter(firing.mode))
        }
        Property::Identity { always } => format!("a.attidentity = '{}'", if *always { 'a' } else { 'd' }),
        Property::OwnedBy(column) => is_owned_by(column.as_ref()),
        Property::Partition(partition) => format!(
            "EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhparent = o.oid AND inhrelid = {}) \
             AND o.relkind IN ('p', 'I')",
            oid_of("to_regclass", partition)
        ),
    };
    let Rows { from, column, .. } = rows;
    Ok(format!(
        "SELECT pg_catalog.concat_ws(' ', o.tableoid, o.oid, {column}) AS cell, {holds} AS holds FROM {from}"
    ))
}

fn firing_letter(mode: FiringMode) -> char {
    match mode {
        FiringMode::Disabled => 'D',
        FiringMode::Enabled => 'O',
        FiringMode::Replica => 'R',
        FiringMode::Always => 'A',
    }
}

fn stored_comment(target: &Target, rows: &Rows) -> String {
    let is_its = "objoid = o.oid AND classoid = o.tableoid";
    match target {
        Target::Database(_) => {
            format!("(SELECT description FROM pg_catalog.pg_shdescription WHERE {is_its})")
        }
        _ => format!(
            "(SELECT description FROM pg_catalog.pg_description WHERE {is_its} AND objsubid = {})",
            rows.column
        ),
    }
}

fn has_replica_identity(identity: &ReplicaIdentity) -> String {
    match identity {
        ReplicaIdentity::Default => "o.relreplident = 'd'".into(),
        ReplicaIdentity::Full => "o.relreplident = 'f'".into(),
        ReplicaIdentity::Nothing => "o.relreplident = 'n'".into(),
        ReplicaIdentity::Index(name) => format!(
            "o.relreplident = 'i' AND EXISTS (SELECT FROM pg_catalog.pg_index JOIN pg_catalog.pg_class i \
             ON i.oid = indexrelid WHERE indrelid = o.oid AND indisreplident AND i.relname = {})",
            text(name)
        ),
    }
}

fn is_owned_by(column: Option<&Target>) -> String {
    let owners = "SELECT refobjid, refobjsubid FROM pg_catalog.pg_depend \
                  WHERE classid = o.tableoid AND objid = o.oid AND refclassid = o.tableoid AND deptype IN ('a', 'i')";
    match column {
        Some(column) => {
            format!("EXISTS ({owners} INTERSECT SELECT o.oid, a.attnum FROM {})", Rows::of(column).from)
        }
        None => format!("NOT EXISTS ({owners})"),
    }
}
